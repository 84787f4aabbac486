"""A NumPy generator that compiled code can set to any key. It draws what `draws.generator` would."""

import ctypes
from typing import Any, Self

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from swaynet.primitives.compiling.fields import StructType, read_field
from swaynet.primitives.draws import seed_key
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Counter, InPython, Ints, Struct

# The words of NumPy's `philox_state`. Asking NumPy to set them would cost more than a whole update.
_COUNTER, _KEY, _BUFFER_PLACE, _HALF_DRAW, _WORDS = 0, 1, 2, 7, 8
_EMPTY_BUFFER = 4
_FUNCTIONS = ("next_uint64", "next_uint32", "next_double")  # in `bitgen_t`, after the state's address
_ANY_SEED = np.random.SeedSequence(0)
_ANY_KEY = _ANY_SEED.generate_state(2, np.uint64).view(np.int64).tolist()
_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Stream(Struct):
    rng: InPython[np.random.Generator]
    seed: InPython[int]
    key: InPython[Ints]
    is_set: Counter
    state: Ints
    counter: Ints
    state_address: int
    next_uint64: int
    next_uint32: int
    next_double: int

    @classmethod
    def of(cls, seed: int, purpose: int) -> Self:
        philox = np.random.Philox(_ANY_SEED)
        address, *functions = _words(_open_capsule(philox.capsule, b"BitGenerator"), 4).tolist()
        state = _words(address, _WORDS)
        if state[_BUFFER_PLACE] != _EMPTY_BUFFER or (key := _words(state[_KEY], 2)).tolist() != _ANY_KEY:
            raise RuntimeError(f"NumPy {np.__version__} lays out its Philox generator in an unknown way")
        key[0], key[1] = seed_key(seed), purpose
        return cls(
            rng=np.random.Generator(philox),
            seed=seed,
            key=key,
            state=state,
            counter=_words(state[_COUNTER], 4),
            state_address=address,
            **dict(zip(_FUNCTIONS, functions, strict=True)),
        )

    def reseed(self, seed: int) -> None:
        self.seed, self.key[0], self.is_set = seed, seed_key(seed), 0


def _words(address: int, count: int) -> Ints:
    return np.frombuffer(memoryview((ctypes.c_int64 * count).from_address(int(address))), np.int64)


@kernel
def keyed_rng(stream: Stream, owner: int, counter: int) -> np.random.Generator:
    """Returns the generator, set to this key unless it was asked for since `is_set` was cleared."""
    if not stream.is_set:
        stream.is_set = 1
        stream.counter[0] = stream.counter[1] = 0
        stream.counter[2], stream.counter[3] = owner, counter
        stream.state[_BUFFER_PLACE], stream.state[_HALF_DRAW] = _EMPTY_BUFFER, 0
    return _generator_of(stream)


def _generator_of(stream: Stream) -> np.random.Generator:
    return stream.rng


@type_callable(_generator_of)
def _generator_type(context: Any) -> Any:
    return lambda stream: types.npy_rng


@lower_builtin(_generator_of, StructType)
def _make_generator(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    rng = cgutils.create_struct_proxy(types.npy_rng)(context, builder)
    source = cgutils.create_struct_proxy(rng._datamodel.get_member_fe_type("bit_generator"))(context, builder)
    for member, name in {"state": "state_address", **{f"fnptr_{name}": name for name in _FUNCTIONS}}.items():
        setattr(source, member, read_field(context, builder, signature.args[0], arguments[0], name))
    rng.bit_generator = source._getvalue()
    return rng._getvalue()
