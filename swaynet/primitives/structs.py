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
from collections.abc import Callable, Mapping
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

    `route` compiles it for some arguments. Python can call one that takes an agent and returns nothing.
    """

    def __init__(self, function: Callable[..., Any], struct: Any, route: Any = None) -> None:
        self.function, self.struct = function, struct
        self._route = route or functools.partial(compiled, from_python=False)

    def address(self, returns: Any) -> int:
        whole_numbers = [0] * (inspect.unwrap(self.function).__code__.co_argcount - 1)
        result = self._route(self.function, (self.struct, *whole_numbers))
        if types.unliteral(result.signature.return_type) != returns:
            raise TypeError(f"{result.fndesc.qualname} returns {result.signature.return_type}, not {returns}")
        return _address_of(result.library, result.fndesc.llvm_func_name)

    def __call__(self, agent: int) -> None:
        self._from_python(agent)

    @functools.cached_property
    def _from_python(self) -> Callable[[int], None]:
        # With a copy, since a cycle would keep all the struct's arrays until the garbage collector comes.
        return bind(_call_hook, _Caller(hook=copy.copy(self)), 0)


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
    _setters: ClassVar[dict[str, Callable[..., None]]]
    _dtypes: ClassVar[dict[str, np.dtype[Any]]]
    _mates: ClassVar[dict[str, list[str]]]
    _of_either_precision: ClassVar[list[str]]
    _is_32_bit: ClassVar[bool] = False
    _slots: NDArray[np.int64]
    _ints: Any  # the slots as memoryviews, which are quicker to index
    _floats: Any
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
            {name: np.dtype(array.dtype.name) for name, array in arrays.items()},
        )
        cls._setters = dict.fromkeys(cls.__annotations__, Struct._set_constant)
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
        slots = np.zeros(self._size, np.int64)
        vars(self).update(_slots=slots, _ints=slots.data, _floats=slots.view(np.float64).data)
        vars(self)["_address"] = _address_of_array(slots)
        setters, fields = self._setters, self._type.fields
        if unknown := values.keys() - setters.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)!r}")
        for name, value in values.items():
            setters[name](self, name, fields.get(name), value)
        if missing := self._required - vars(self).keys():  # each would be a null pointer
            raise TypeError(f"{type(self).__name__} needs its field {min(missing)!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._setters:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        self._setters[name](self, name, self._type.fields.get(name), value)

    def _set_int(self, name: str, field: Field, value: Any) -> None:
        self._ints[field.slot] = int(value) if type(value) is np.bool_ else value

    def _set_float(self, name: str, field: Field, value: Any) -> None:
        self._floats[field.slot] = value

    def _set_array(self, name: str, field: Field, value: Any) -> None:
        array = np.ascontiguousarray(value, self._dtypes[name])
        if array.ndim != field.type.ndim or (field.is_narrow and array.shape[1] != 1):
            raise TypeError(f"{name} cannot hold an array of shape {array.shape}")
        vars(self)[name] = array
        ints = self._ints
        ints[field.slot] = _address_of_array(array)
        for slot, length in enumerate(array.shape, field.slot + 1):
            ints[slot] = length

    def _set_struct(self, name: str, field: Field, value: Any) -> None:
        if getattr(value, "_type", None) is not field.type:
            raise TypeError(f"{name} is a {field.type}, and is given {type(value).__name__}")
        self._ints[field.slot], vars(self)[name] = value._address, value

    def _set_constant(self, name: str, field: Field | None, value: Any) -> None:
        vars(self)[name] = value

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
        self._ints[slot], self._ints[slot + 1] = _address_of_array(table), length

    def _set_column(self, name: str, field: Field, values: Any) -> None:
        if name not in vars(self) or len(vars(self)[name]) != len(values):
            self.resize(name, len(values))
        vars(self)[name][:] = values

    def _set_hook(self, name: str, field: Field, kernel: BoundKernel | None) -> None:
        slot, returns = field.slot, field.type.returns
        if kernel is None:
            self._slots[slot], vars(self)[name] = 0, None
        elif not COMPILES:
            vars(self)[name] = functools.partial(quietly, kernel.function, kernel.struct)
        else:
            self._slots[slot : slot + 2] = kernel.address(returns), kernel.struct._address
            # A struct that held itself would wait for the garbage collector, with all its arrays.
            vars(self)[name] = True if kernel.struct is self else kernel

    def __index__(self) -> int:
        return self._address

    def __reduce__(self) -> NoReturn:
        raise TypeError("a running simulation holds addresses of memory, so it cannot be copied or pickled")

    def cell(self, name: str) -> memoryview:
        """Returns a view of a `Counter` as `cell[0]`, for Python loops where attribute access is too slow."""
        slot = self._type.fields[name].slot
        return self._ints[slot : slot + 1]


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


def _address_of_array(array: NDArray[Any]) -> int:
    if not array.size:
        return 0
    if array.flags.writeable:  # five times as quick
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data


def _access(cls: type[Struct], name: str, field: Field) -> Callable[..., None]:
    """Makes a field readable, and returns what writes it. Arrays and structs are read as plain attributes."""
    slot = field.slot
    if field.type in (types.int64, types.float64):
        is_int = field.type == types.int64
        setattr(
            cls,
            name,
            property((lambda self: self._ints[slot]) if is_int else lambda self: self._floats[slot]),
        )
        return Struct._set_int if is_int else Struct._set_float
    if isinstance(field.type, HookType):
        setattr(cls, name, None)
        return Struct._set_hook
    cls._required.add(name)
    if isinstance(field.type, types.Array):
        return Struct._set_column if name in cls._mates else Struct._set_array
    return Struct._set_struct if isinstance(field.type, StructType) else Struct._set_constant


class _Caller(Struct):
    hook: Hook


def _call_hook(caller: _Caller, agent: int) -> None:
    caller.hook(agent)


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
