"""State that Python and compiled kernels share.

A `Struct` keeps its scalars, and the addresses of its arrays, in one row of 64-bit slots. A kernel
receives the address of that row, so a call from Python costs the same however many arrays there are.
Python owns the arrays and may swap one for a larger one between calls.
"""

from typing import Annotated, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

Floats: TypeAlias = Annotated[NDArray[np.float64], types.float64[::1]]
FloatRows: TypeAlias = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Ints: TypeAlias = Annotated[NDArray[np.int64], types.int64[::1]]
IntRows: TypeAlias = Annotated[NDArray[np.int64], types.int64[:, ::1]]
# Scalars that kernels may assign. Every other field is constant for the length of a call.
Counter: TypeAlias = Annotated[int, types.int64]
Register: TypeAlias = Annotated[float, types.float64]

_CONSTANT_TYPES = {int: types.int64, bool: types.int64, float: types.float64}
_SLOT = ir.IntType(64)


class _Field(NamedTuple):
    slot: int
    type: Any
    assignable: bool


class _StructType(types.Type):
    def __init__(self, name: str, fields: dict[str, _Field]) -> None:
        self.fields = fields
        super().__init__(name)


class Struct:
    """Subclass it with annotated fields. Scalars that are not given start at zero."""

    _type: ClassVar[_StructType]
    _size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, slot = {}, 0
        for name, hint in cls.__annotations__.items():
            if hasattr(hint, "__metadata__"):
                field_type = hint.__metadata__[0]
                assignable = isinstance(field_type, types.Number)
            else:
                field_type, assignable = _CONSTANT_TYPES.get(hint) or hint._type, False
            fields[name] = _Field(slot, field_type, assignable)
            slot += 1 + getattr(field_type, "ndim", 0)
        cls._type, cls._size = _StructType(f"{cls.__module__}.{cls.__name__}", fields), slot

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
        elif isinstance(field_type, _StructType):
            vars(self)[name] = value
            self._slots[slot] = value._address
        else:
            self._views[field_type][slot] = value

    def __getattr__(self, name: str) -> Any:
        field = self._type.fields.get(name)
        if field is None:
            raise AttributeError(name)
        return self._views[field.type][field.slot]

    def cell(self, name: str) -> memoryview:
        """A scalar field as `cell[0]`, for Python loops where attribute access is too slow."""
        slot, field_type, _ = self._type.fields[name]
        return self._views[field_type][slot : slot + 1]


def grown(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """A copy with more rows, the new ones zero."""
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


register_model(_StructType)(models.OpaqueModel)
typeof_impl.register(Struct)(lambda struct, _: struct._type)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return struct.fields[name].type if name in struct.fields else None


@unbox(_StructType)
def _unbox(_: _StructType, struct: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr_string(struct, "_address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(pointer)


def _slot_pointer(builder: Any, struct: Any, slot: int, value_type: Any) -> Any:
    slots = builder.bitcast(struct, _SLOT.as_pointer())
    return builder.bitcast(builder.gep(slots, [_SLOT(slot)]), value_type.as_pointer())


@lower_getattr_generic(_StructType)
def _read_field(context: Any, builder: Any, struct_type: _StructType, struct: Any, name: str) -> Any:
    field = struct_type.fields[name]

    def load(offset: int, value_type: Any) -> Any:
        value = builder.load(_slot_pointer(builder, struct, field.slot + offset, value_type))
        if not field.assignable:
            # Without this promise LLVM reloads every address after every store.
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if not isinstance(field.type, types.Array):
        return load(0, context.get_value_type(field.type))
    shape = [load(1 + axis, _SLOT) for axis in range(field.type.ndim)]
    strides = [builder.mul(length, _SLOT(8)) for length in shape[1:]] + [_SLOT(8)]
    array = context.make_array(field.type)(context, builder)
    data = load(0, array.data.type)
    shape_tuple, stride_tuple = cgutils.pack_array(builder, shape), cgutils.pack_array(builder, strides)
    populate_array(array, data=data, shape=shape_tuple, strides=stride_tuple, itemsize=_SLOT(8), meminfo=None)
    return array._getvalue()


@lower_setattr_generic(_StructType)
def _write_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = signature.args[0].fields[name]
    if not field.assignable:
        raise TypeError(f"kernels may assign only a Counter or a Register, and {name!r} is neither")
    value = context.cast(builder, arguments[1], signature.args[1], field.type)
    builder.store(value, _slot_pointer(builder, arguments[0], field.slot, value.type))
