"""The process's own random generators: those of `random`, of NumPy and, once it is imported, of PyTorch."""

import ctypes
import pickle
import random
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_NUMPY_TWISTER_BYTES = 4 * 625  # its 624 words, and its place among them


class Generator(NamedTuple):
    """A glance is quick, changes with each draw, and can be gone back to. It may lack a spare normal draw."""

    state: Callable[[], Any]
    restore: Callable[[Any], object]
    glance: Callable[[], bytes]
    go_back: Callable[[bytes], object]
    seed: Callable[[int], object]


def global_generators() -> dict[str, Generator]:
    if "torch" not in _GENERATORS and hasattr(torch := sys.modules.get("torch"), "default_generator"):
        _GENERATORS["torch"] = _of_torch(torch)
    return _GENERATORS


def _of_torch(torch: Any) -> Generator:
    own = torch.default_generator
    return Generator(
        own.get_state,
        own.set_state,
        lambda: own.get_state().numpy().tobytes(),
        lambda glance: own.set_state(torch.frombuffer(bytearray(glance), dtype=torch.uint8)),
        own.manual_seed,
    )


# The other two are glanced at in memory. Asking them for their states would slow a small model by a fifth.


def _of_random() -> Generator:
    (in_c,) = random.Random.__bases__  # whose fields are plain numbers
    address = id(random.random.__self__) + object.__basicsize__  # type: ignore[attr-defined]
    size = in_c.__basicsize__ - object.__basicsize__
    return Generator(
        random.getstate,
        random.setstate,
        lambda: ctypes.string_at(address, size),
        lambda glance: ctypes.memmove(address, glance, size),
        random.seed,
    )


def _of_numpy() -> Generator:
    legacy: Any = np.random

    def glance() -> bytes:
        if type(bits := legacy.get_bit_generator()) is np.random.MT19937:
            return ctypes.string_at(bits.ctypes.state_address, _NUMPY_TWISTER_BYTES)
        return pickle.dumps(bits.state)

    def go_back(glance: bytes) -> None:
        if type(bits := legacy.get_bit_generator()) is np.random.MT19937:
            words = np.frombuffer(glance, np.uint32)
            legacy.set_state(("MT19937", words[:-1], int(words[-1])))
        else:
            bits.state = pickle.loads(glance)

    return Generator(
        lambda: legacy.get_state(legacy=False),
        legacy.set_state,
        glance,
        go_back,
        lambda key: legacy.seed(divmod(key, 2**32)),
    )


_GENERATORS = {"random": _of_random(), "numpy": _of_numpy()}
