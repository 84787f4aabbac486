"""State that Python and compiled kernels share.

A `Struct` keeps its scalars, and the addresses of its arrays, in one row of 64-bit slots. A kernel
receives the address of that row, so a call from Python costs the same however many arrays there are.
Python owns the arrays and may swap one for a larger one between calls.
"""

import copy
import ctypes
import functools
import hashlib
import inspect
from array import array
from collections.abc import Callable, Mapping
from struct import pack_into
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    NoReturn,
    Self,
    TypeAlias,
    TypeVar,
    cast,
    get_args,
)

import numba
import numpy as np
from numba import types
from numba.extending import typeof_impl
from numpy.typing import NDArray

from swaynet.primitives.compiling.fields import Field, FieldArray, HookType, StructType
from swaynet.primitives.jit import COMPILES, bind, compiled, quietly

Floats: TypeAlias = Annotated[NDArray[np.float64], FieldArray(types.float64, 1)]
FloatRows: TypeAlias = Annotated[NDArray[np.float64], FieldArray(types.float64, 2)]
Ints: TypeAlias = Annotated[NDArray[np.int64], FieldArray(types.int64, 1)]
IntRows: TypeAlias = Annotated[NDArray[np.int64], FieldArray(types.int64, 2)]
# Decisions, and what is made from them. A struct that is given them in 32 bits has them all so.
_EITHER = "32 or 64 bits"
Reals: TypeAlias = Annotated[NDArray[Any], FieldArray(types.float64, 1), _EITHER]
RealRows: TypeAlias = Annotated[NDArray[Any], FieldArray(types.float64, 2), _EITHER]
# Scalars that kernels may assign. Every other field is constant for the length of a call.
Counter: TypeAlias = Annotated[int, types.int64]
Register: TypeAlias = Annotated[float, types.float64]
# A `BoundKernel`, which kernels call with whole numbers. It is false while it is None.
Hook: TypeAlias = Annotated[Any, HookType(types.none)]
IntHook: TypeAlias = Annotated[Any, HookType(types.int64)]
FloatHook: TypeAlias = Annotated[Any, HookType(types.float64)]

# An attribute that only Python sees.
_Value = TypeVar("_Value")
_IN_PYTHON = "no field"
InPython: TypeAlias = Annotated[_Value, _IN_PYTHON]

_Setter: TypeAlias = Callable[["Struct", Any], None]
_NARROW = "one column"
_CONSTANT_TYPES = {int: types.int64, bool: types.int64, float: types.float64}


class Pack(NamedTuple):
    """Makes arrays of one length the columns of one table, when written `Annotated[Ints, Pack("name")]`.

    Kernels then need one address for them all, and find an entry's numbers in one line of the cache.
    Those that are not given start at zero.
    """

    name: str


class BoundKernel:
    """A kernel with the struct that it takes first. It is compiled alone, when a run turns out to need it.

    `route` compiles it for some arguments. Python can call one that returns nothing, with 1 or 3 numbers.
    """

    def __init__(self, function: Callable[..., Any], struct: Any, route: Any = None) -> None:
        self.function, self.struct = function, struct
        self._route = route or functools.partial(compiled, from_python=False)

    def address(self, returns: Any) -> int:
        result = self._route(self.function, (self.struct, *self._examples))
        if types.unliteral(result.signature.return_type) != returns:
            raise TypeError(f"{result.fndesc.qualname} returns {result.signature.return_type}, not {returns}")
        return _address_of(result.library, result.fndesc.llvm_func_name)

    def __call__(self, *numbers: int) -> None:
        self._from_python(*numbers)

    @property
    def _examples(self) -> list[int]:
        return [0] * (inspect.unwrap(self.function).__code__.co_argcount - 1)

    @functools.cached_property
    def _from_python(self) -> Callable[..., None]:
        caller = _call_hook if len(self._examples) == 1 else _call_hook_with_three
        # With a copy, since a cycle would keep all the struct's arrays until the garbage collector comes.
        return bind(caller, _Caller(hook=copy.copy(self)), *self._examples)


@functools.cache
def _address_of(library: Any, name: str) -> int:
    return library.get_pointer_to_function(name)


class Specialised(NamedTuple):
    """A struct to `bind`, with the promise that these fields stay zero. Code that tests them vanishes."""

    struct: Any
    unused: frozenset[str]

    @property
    def _type(self) -> StructType:
        return _without(self.struct._type, self.unused)

    def __index__(self) -> int:
        return self.struct._address


_without = functools.cache(StructType.without)


class Struct:
    """The base of structs, whose fields are annotations. Numbers start at zero, and hooks as None."""

    _type: ClassVar[StructType]
    _size: ClassVar[int]
    _required: ClassVar[set[str]]
    _setters: ClassVar[dict[str, _Setter]]
    _dtypes: ClassVar[dict[str, np.dtype[Any]]]
    _mates: ClassVar[dict[str, list[str]]]
    _of_either_precision: ClassVar[list[str]]
    _is_32_bit: ClassVar[bool] = False
    _ints: "array[int]"  # the slots
    _floats: "memoryview[float]"  # and the same memory again
    _address: int

    def __init_subclass__(cls, member: Callable[..., Any] | None = None, for_users: bool = False) -> None:
        fields: dict[str, Field] = {}
        hints = {name: hint for name, hint in cls.__annotations__.items() if _IN_PYTHON not in get_args(hint)}
        slot = 0
        packs = {
            name: mark for name, hint in hints.items() for mark in get_args(hint) if isinstance(mark, Pack)
        }
        cls._mates = {
            name: [other for other in packs if packs[other] == pack] for name, pack in packs.items()
        }
        for name, hint in hints.items():
            if hasattr(hint, "__metadata__"):
                field_type = hint.__metadata__[0]
                assignable = isinstance(field_type, types.Number)
            else:
                field_type, assignable = _CONSTANT_TYPES.get(hint) or hint._type, False
            if name in packs:
                mates = cls._mates[name]
                shared = fields[mates[0]].slot if name != mates[0] else slot
                packed_type = FieldArray(field_type.dtype, 1, stride=len(mates))
                fields[name] = Field(shared, packed_type, False, column=mates.index(name))
            else:
                fields[name] = Field(slot, field_type, assignable, _NARROW in get_args(hint)[2:])
            slot += 1 + getattr(field_type, "ndim", isinstance(field_type, HookType))
        cls._type, cls._size = StructType(f"{cls.__module__}.{cls.__name__}", fields, member, for_users), slot
        arrays = {name: field.type for name, field in fields.items() if isinstance(field.type, types.Array)}
        cls._required, cls._dtypes = (
            set(),
            {name: np.dtype(kind.dtype.name) for name, kind in arrays.items()},
        )
        cls._setters = {name: _constant_setter(name) for name in cls.__annotations__}
        cls._setters |= {name: _access(cls, name, field) for name, field in fields.items()}
        cls._of_either_precision = [
            name
            for name, hint in hints.items()
            if _EITHER in get_args(hint)[2:] or getattr(hint, "_of_either_precision", None)
        ]

    def __new__(cls, /, **values: Any) -> Self:
        for name in cls._of_either_precision:
            value = values.get(name)
            if getattr(value, "_is_32_bit", False) or getattr(value, "dtype", None) == np.float32:
                return super().__new__(_in_32_bits(cast(Any, cls)))
        return super().__new__(cls)

    def __init__(self, /, **values: Any) -> None:
        slots, held, setters = array("q", bytes(8 * self._size)), vars(self), self._setters
        held["_ints"], held["_floats"] = slots, memoryview(slots).cast("B").cast("d")
        held["_address"] = slots.buffer_info()[0]
        if not values.keys() <= setters.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(values.keys() - setters.keys())!r}")
        for name, value in values.items():
            setters[name](self, value)
        if not self._required <= held.keys():  # each would be a null pointer
            raise TypeError(f"{type(self).__name__} needs its field {min(self._required - held.keys())!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._setters:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        self._setters[name](self, value)

    def resize(self, name: str, length: int) -> None:
        """Gives this length to an array and to all that are packed with it. New entries are zero."""
        mates, held = self._mates[name], vars(self)
        table = np.zeros((length, len(mates)), np.int64)
        if name in held:
            kept = held[f"_table_of_{mates[0]}"][:length]
            table[: len(kept)] = kept
        held[f"_table_of_{mates[0]}"], floats = table, table.view(np.float64)
        for place, mate in enumerate(mates):
            held[mate] = (floats if self._dtypes[mate].kind == "f" else table)[:, place]
        slot = self._type.fields[name].slot
        self._ints[slot], self._ints[slot + 1] = _address_of_data(table), length

    def __index__(self) -> int:
        return self._address

    def __reduce__(self) -> NoReturn:
        raise TypeError("a running simulation holds addresses of memory, so it cannot be copied or pickled")

    def cell(self, name: str) -> memoryview:
        """Returns a view of a `Counter` as `cell[0]`, for Python loops where attribute access is too slow."""
        slot = self._type.fields[name].slot
        return memoryview(self._ints)[slot : slot + 1]


@functools.cache
def _in_32_bits(cls: Any) -> Any:
    """Returns the subclass whose `Reals`, at any depth, have 32 bits."""
    hints = dict(cls.__annotations__)
    for name in cls._of_either_precision:
        kind = cls._type.fields[name].type
        is_array = isinstance(kind, FieldArray)
        hints[name] = (
            Annotated[Any, FieldArray(types.float32, kind.ndim)] if is_array else _in_32_bits(hints[name])
        )
    body = {"__annotations__": hints, "__module__": cls.__module__, "_is_32_bit": True}
    subclass: Any = type(f"{cls.__name__}32", (cls,), body)
    subclass._of_either_precision = []
    return subclass


def _address_of_data(values: NDArray[Any]) -> int:
    """Returns `values.ctypes.data` in a tenth of the time. NumPy's C API has it after the object's head."""
    return ctypes.c_ssize_t.from_address(id(values) + object.__basicsize__).value


def _access(cls: type[Struct], name: str, field: Field) -> _Setter:
    """Makes a field readable, and returns what writes it. Arrays and structs are read as plain attributes."""
    slot = field.slot

    def set_int(struct: Struct, value: Any) -> None:
        struct._ints[slot] = int(value) if type(value) is np.bool_ else value

    def set_float(struct: Struct, value: float) -> None:
        struct._floats[slot] = value

    def set_struct(struct: Struct, value: Struct) -> None:
        if getattr(value, "_type", None) is not field.type:
            raise TypeError(f"{name} is a {field.type}, and is given {type(value).__name__}")
        struct._ints[slot], vars(struct)[name] = value._address, value

    def set_column(struct: Struct, values: Any) -> None:
        if name not in vars(struct) or len(vars(struct)[name]) != len(values):
            struct.resize(name, len(values))
        vars(struct)[name][:] = values

    if field.type == types.int64:
        setattr(cls, name, property(lambda struct: struct._ints[slot]))
        return set_int
    if field.type == types.float64:
        setattr(cls, name, property(lambda struct: struct._floats[slot]))
        return set_float
    if isinstance(field.type, HookType):
        setattr(cls, name, None)
        return _hook_setter(name, slot, field.type.returns)
    cls._required.add(name)
    if isinstance(field.type, types.Array):
        return set_column if name in cls._mates else _array_setter(name, field, cls._dtypes[name])
    return set_struct if isinstance(field.type, StructType) else _constant_setter(name)


def _constant_setter(name: str) -> _Setter:
    return lambda struct, value: object.__setattr__(struct, name, value)


def _array_setter(name: str, field: Field, dtype: np.dtype[Any]) -> _Setter:
    offset, ndim, is_narrow = 8 * field.slot, field.type.ndim, field.is_narrow
    address_and_shape = f"{1 + ndim}q"

    def set_array(struct: Struct, given: Any) -> None:
        values = np.ascontiguousarray(given, dtype)
        if values.ndim != ndim or (is_narrow and values.shape[1] != 1):
            raise TypeError(f"{name} cannot hold an array of shape {values.shape}")
        struct.__dict__[name] = values
        pack_into(address_and_shape, struct._ints, offset, _address_of_data(values), *values.shape)

    return set_array


def _hook_setter(name: str, slot: int, returns: Any) -> _Setter:
    def set_hook(struct: Struct, kernel: BoundKernel | None) -> None:
        if kernel is None:
            struct._ints[slot], vars(struct)[name] = 0, None
        elif not COMPILES:
            vars(struct)[name] = functools.partial(quietly, kernel.function, kernel.struct)
        else:
            struct._ints[slot], struct._ints[slot + 1] = kernel.address(returns), kernel.struct._address
            # A struct that held itself would wait for the garbage collector, with all its arrays.
            vars(struct)[name] = True if kernel.struct is struct else kernel

    return set_hook


class _Caller(Struct):
    hook: Hook


def _call_hook(caller: _Caller, agent: int) -> None:
    caller.hook(agent)


def _call_hook_with_three(caller: _Caller, first: int, second: int, third: int) -> None:
    caller.hook(first, second, third)


class DynamicStruct(Struct):
    """A struct that `struct_of` made, whose fields are known only while the program runs."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


_SHAPES: dict[Any, type[DynamicStruct]] = {}


def struct_of(title: str, values: Mapping[str, Any], for_users: bool, members: Any = None) -> DynamicStruct:
    """Returns a struct whose fields are these numbers, texts, arrays and structs.

    `members()` gives its type's `member`. It is called only for a new type, so `title` must identify it.
    Users' code gets Numba's ordinary arrays, which count from the end and can be sliced.
    """
    key = title, for_users, *((name, *_shape_of(value)) for name, value in values.items())
    if key not in _SHAPES:
        name = f"{title.partition(':')[0]}_{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
        body = {
            "__annotations__": {field: _hint(values[field], for_users) for field in values},
            "__module__": "made",
        }
        _SHAPES[key] = type(name, (DynamicStruct,), body, member=members and members(), for_users=for_users)
    return _SHAPES[key](**values)


def _shape_of(value: Any) -> tuple[Any, ...]:
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.shape[1:] == (1,)
    return (value if isinstance(value, str) else type(value),)


def _hint(value: Any, for_users: bool) -> Any:
    if isinstance(value, np.ndarray):
        dtype = numba.from_dtype(value.dtype)
        kind = types.Array(dtype, value.ndim, "C") if for_users else FieldArray(dtype, value.ndim)
        return Annotated[Any, kind, _NARROW if value.shape[1:] == (1,) else None]
    if value is None:  # as a number that is not given, so that code which uses it if it is given compiles
        return Annotated[Any, types.Optional(types.float64)]
    return Annotated[str, types.literal(value)] if isinstance(value, str) else type(value)


def grown(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """Returns a copy with more rows, the new ones zero."""
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


typeof_impl.register(Struct)(lambda struct, _: struct._type)
