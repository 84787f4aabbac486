"""Teaches Numba to read and write a `Struct`'s fields, with the promises that let LLVM make it fast."""

import operator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, unbox
from numba.np.arrayobj import populate_array

_SLOT = ir.IntType(64)


class Field(NamedTuple):
    slot: int
    type: Any
    assignable: bool


class StructType(types.Type):
    def __init__(self, name: str, fields: dict[str, Field]) -> None:
        self.fields = fields
        super().__init__(name)


class FieldArray(types.Array):
    """Its indices are never negative, which spares each access a test for counting from the end."""

    def __init__(self, dtype: Any, ndim: int) -> None:
        super().__init__(dtype, ndim, "C", name=f"field({dtype}, {ndim}d)")

    @property
    def key(self) -> str:
        return self.name


register_model(StructType)(models.OpaqueModel)
register_model(FieldArray)(models.ArrayModel)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.fields[name].type if name in struct.fields else None


@unbox(StructType)
def _unbox(_: StructType, struct: Any, unboxer: Any) -> Any:
    """From a struct, or from its address, which is quicker."""
    address = unboxer.pyapi.number_long(struct)
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(pointer)


def _slot_pointer(builder: Any, struct: Any, slot: int, value_type: Any) -> Any:
    slots = builder.bitcast(struct, _SLOT.as_pointer())
    return builder.bitcast(builder.gep(slots, [_SLOT(slot)]), value_type.as_pointer())


@lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, struct_type: StructType, struct: Any, name: str) -> Any:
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


@lower_setattr_generic(StructType)
def _write_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = signature.args[0].fields[name]
    if not field.assignable:
        raise TypeError(f"kernels may assign only a Counter or a Register, and {name!r} is neither")
    value = context.cast(builder, arguments[1], signature.args[1], field.type)
    builder.store(value, _slot_pointer(builder, arguments[0], field.slot, value.type))


def _item_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    given = [(arguments[1], index_type)]
    if isinstance(index_type, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True))
    if len(given) != array_type.ndim:
        raise TypeError("kernels index single items of a field, and not its rows")
    indices = [context.cast(builder, value, value_type, types.intp) for value, value_type in given]
    return cgutils.get_item_pointer(context, builder, array_type, array, indices, wraparound=False)


@lower_builtin(operator.getitem, FieldArray, types.Integer)
@lower_builtin(operator.getitem, FieldArray, types.BaseTuple)
def _read_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_item_pointer(context, builder, signature, arguments))


@lower_builtin(operator.setitem, FieldArray, types.Integer, types.Any)
@lower_builtin(operator.setitem, FieldArray, types.BaseTuple, types.Any)
def _write_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    value = context.cast(builder, arguments[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, _item_pointer(context, builder, signature, arguments))
