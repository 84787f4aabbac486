"""State that Python and compiled kernels share.

A `Struct` keeps its scalars, and the addresses of its arrays, in one row of 64-bit slots. A kernel
receives the address of that row, so a call from Python costs the same however many arrays there are.
Python owns the arrays and may swap one for a larger one between calls.
"""

from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np
from numba import types
from numba.extending import typeof_impl
from numpy.typing import NDArray

from swaynet.primitives.lowering import Field, FieldArray, StructType

Floats: TypeAlias = Annotated[NDArray[np.float64], FieldArray(types.float64, 1)]
FloatRows: TypeAlias = Annotated[NDArray[np.float64], FieldArray(types.float64, 2)]
Ints: TypeAlias = Annotated[NDArray[np.int64], FieldArray(types.int64, 1)]
IntRows: TypeAlias = Annotated[NDArray[np.int64], FieldArray(types.int64, 2)]
# Scalars that kernels may assign. Every other field is constant for the length of a call.
Counter: TypeAlias = Annotated[int, types.int64]
Register: TypeAlias = Annotated[float, types.float64]

_CONSTANT_TYPES = {int: types.int64, bool: types.int64, float: types.float64}


class Struct:
    """Subclass it with annotated fields. Scalars that are not given start at zero."""

    _type: ClassVar[StructType]
    _size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, slot = {}, 0
        for name, hint in cls.__annotations__.items():
            if hasattr(hint, "__metadata__"):
                field_type = hint.__metadata__[0]
                assignable = isinstance(field_type, types.Number)
            else:
                field_type, assignable = _CONSTANT_TYPES.get(hint) or hint._type, False
            fields[name] = Field(slot, field_type, assignable)
            slot += 1 + getattr(field_type, "ndim", 0)
        cls._type, cls._size = StructType(f"{cls.__module__}.{cls.__name__}", fields), slot

    def __init__(self, **values: Any) -> None:
        slots = np.zeros(self._size, np.int64)
        views = {types.int64: slots.data, types.float64: slots.view(np.float64).data}
        vars(self).update(_slots=slots, _views=views, _address=slots.ctypes.data)
        for name, field in self._type.fields.items():
            # A missing array would be a null pointer, so only scalars have a default.
            setattr(self, name, values.pop(name, 0) if field.type in views else values.pop(name))
        if values:
            raise TypeError(f"{type(self).__name__} has no field {next(iter(values))!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        slot, field_type, _ = self._type.fields[name]
        if isinstance(field_type, types.Array):
            array = vars(self)[name] = np.ascontiguousarray(value, field_type.dtype.name)
            self._slots[slot : slot + 1 + field_type.ndim] = (array.ctypes.data, *array.shape)
        elif isinstance(field_type, StructType):
            vars(self)[name] = value
            self._slots[slot] = value._address
        else:
            self._views[field_type][slot] = value

    def __getattr__(self, name: str) -> Any:
        field = self._type.fields.get(name)
        if field is None:
            raise AttributeError(name)
        return self._views[field.type][field.slot]

    def __index__(self) -> int:
        return self._address

    def cell(self, name: str) -> memoryview:
        """A scalar field as `cell[0]`, for Python loops where attribute access is too slow."""
        slot, field_type, _ = self._type.fields[name]
        return self._views[field_type][slot : slot + 1]


def grown(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """A copy with more rows, the new ones zero."""
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


typeof_impl.register(Struct)(lambda struct, _: struct._type)
