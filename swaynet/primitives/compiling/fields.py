"""Teaches Numba to read and write a `Struct`'s fields, with the promises that let LLVM make it fast."""

import hashlib
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import NativeValue, models, register_model, type_callable, unbox
from numba.np.arrayobj import populate_array

SLOT = ir.IntType(64)
OWN = "self."  # before the fields of a rule or population, which may be named like anything of ours


class Field(NamedTuple):
    slot: int
    type: Any
    assignable: bool
    is_narrow: bool = False  # an array that is known to have one column, so that loops over a row vanish
    column: int = 0  # its place among the arrays that are packed with it
    is_zero: bool = False  # for as long as the code that is compiled with this type is used


class StructType(types.Type):
    """A struct's type. `member(name, this type)` gives the type of its method or function, or None."""

    def __init__(
        self, name: str, fields: dict[str, Field], member: Callable[..., Any] | None, for_users: bool
    ) -> None:
        self.fields, self.member, self.for_users = fields, member, for_users
        super().__init__(name)

    def field(self, name: str) -> Field | None:
        return self.fields.get(name) or self.fields.get(OWN + name)

    def assigned_type(self, name: str, value: Any) -> Any:
        field = self.field(name)
        if field is None or not field.assignable:
            raise TypingError(
                f"{name!r} is constant during a run. Keep what changes in the layout's fields, or in an array"
            )
        return field.type

    def without(self, unused: frozenset[str]) -> "StructType":
        """Returns the same struct, in which the fields of these names, at any depth, are known to be zero."""
        fields = {
            name: field._replace(
                is_zero=name in unused,
                type=field.type.without(unused) if isinstance(field.type, StructType) else field.type,
            )
            for name, field in self.fields.items()
        }
        changed = [f"{name}:{field.type}" for name, field in fields.items() if field != self.fields[name]]
        mark = hashlib.sha256(repr(changed).encode()).hexdigest()[:12]
        return StructType(f"{self.name}_{mark}", fields, self.member, self.for_users) if changed else self

    def __reduce__(self) -> tuple[Any, ...]:
        # Numba keeps one type for each name, and the real one is alive whenever its cached code is read.
        return StructType, (self.name, {}, None, False)


class FieldArray(types.Array):
    """An array whose indices are never negative, which spares each access a test."""

    def __init__(self, dtype: Any, ndim: int, stride: int = 1) -> None:
        self.stride = stride  # above 1 for an array that is packed with others, which can only be indexed
        super().__init__(dtype, ndim, "C" if stride == 1 else "A", name=f"field({dtype}, {ndim}d, {stride})")

    @property
    def key(self) -> str:
        return self.name


class HookType(types.Callable):
    """Two addresses: of a function that was compiled alone, and of the struct that it takes first."""

    def __init__(self, returns: Any) -> None:
        self.returns = returns
        super().__init__(f"hook({returns})")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return signature(self.returns, *[types.int64] * len(arguments), recvr=self)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return HookType


register_model(StructType)(models.OpaqueModel)
register_model(FieldArray)(models.ArrayModel)
register_model(HookType)(lambda manager, _: manager[types.UniTuple(types.int64, 2)])


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        if field := struct.field(name):
            return field.type
        return struct.member and struct.member(name, struct)


@unbox(StructType)
def _unbox(_: StructType, struct: Any, unboxer: Any) -> Any:
    """Takes a struct from Python, or its address, which is quicker."""
    address = unboxer.pyapi.number_long(struct)
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(pointer)


def _slot_pointer(builder: Any, struct: Any, slot: int, value_type: Any) -> Any:
    slots = builder.bitcast(struct, SLOT.as_pointer())
    return builder.bitcast(builder.gep(slots, [SLOT(slot)]), value_type.as_pointer())


def array_at(context: Any, builder: Any, array_type: Any, data: Any, shape: list[Any]) -> Any:
    """Emits a view of memory that Python owns."""
    size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
    strides = [SLOT(size * getattr(array_type, "stride", 1))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(length, strides[0]))
    array = context.make_array(array_type)(context, builder)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=SLOT(size), meminfo=None)
    return array._getvalue()


@lower_getattr_generic(StructType)
def read_field(context: Any, builder: Any, struct_type: StructType, struct: Any, name: str) -> Any:
    field = struct_type.field(name)
    if field is None:  # a function, of which only the type matters
        return context.get_dummy_value()
    if field.is_zero:
        return context.get_value_type(field.type)(None)
    if isinstance(field.type, types.Optional):
        return context.make_optional_none(builder, field.type.type)

    def load(offset: int, value_type: Any) -> Any:
        value = builder.load(_slot_pointer(builder, struct, field.slot + offset, value_type))
        if not field.assignable:
            # Without this promise LLVM reloads every address after every store.
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(field.type, types.StringLiteral):
        return context.get_constant_generic(builder, field.type, field.type.literal_value)
    if not isinstance(field.type, types.Array):
        return load(0, context.get_value_type(field.type))
    pointer_type = context.get_data_type(field.type.dtype).as_pointer()
    data = builder.gep(load(0, pointer_type), [SLOT(field.column)], inbounds=True)
    shape = [SLOT(1) if axis and field.is_narrow else load(1 + axis, SLOT) for axis in range(field.type.ndim)]
    return array_at(context, builder, field.type, data, shape)


@lower_setattr_generic(StructType)
def _write_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = signature.args[0].field(name)
    value = context.cast(builder, arguments[1], signature.args[1], field.type)
    builder.store(value, _slot_pointer(builder, arguments[0], field.slot, value.type))


def _item_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    given = [(arguments[1], index_type)]
    if isinstance(index_type, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True))
    if len(given) != array_type.ndim:
        raise TypingError("kernels index single items of a field, and not its rows")
    indices = [context.cast(builder, value, value_type, types.intp) for value, value_type in given]
    place = SLOT(0)
    for axis, (index, length) in enumerate(
        zip(indices, cgutils.unpack_tuple(builder, array.shape), strict=True)
    ):
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, index, length, axis)
        place = builder.add(builder.mul(place, length), index)
    return builder.gep(array.data, [builder.mul(place, SLOT(array_type.stride))])


@lower_builtin(operator.getitem, FieldArray, types.Integer)
@lower_builtin(operator.getitem, FieldArray, types.BaseTuple)
def _read_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_item_pointer(context, builder, signature, arguments))


@lower_builtin(operator.setitem, FieldArray, types.Integer, types.Any)
@lower_builtin(operator.setitem, FieldArray, types.BaseTuple, types.Any)
def _write_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    value = context.cast(builder, arguments[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, _item_pointer(context, builder, signature, arguments))


@type_callable(bool)
def _hook_as_condition(context: Any) -> Any:
    return lambda hook: types.boolean if isinstance(hook, HookType) else None


@lower_builtin(bool, HookType)
def _is_set(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.extract_value(arguments[0], 0), SLOT(0))


@lower_builtin(HookType, HookType, types.VarArg(types.Any))
def _call_hook(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Calls a hook by Numba's own convention, so that an exception finds its way back to Python."""
    convention, argument_types = context.call_conv, (types.voidptr, *signature.args[1:])
    address, struct = cgutils.unpack_tuple(builder, arguments[0], 2)
    function_type = convention.get_function_type(signature.return_type, argument_types)
    function = builder.inttoptr(address, function_type.as_pointer())
    # Numba's own call would clear these two at every entry to a kernel, whether or not the hook is set.
    with builder.goto_entry_block():
        result, error = (builder.alloca(pointer.pointee) for pointer in function_type.args[:2])
    code = builder.call(
        function, [result, error, builder.inttoptr(struct, cgutils.voidptr_t), *arguments[1:]]
    )
    status = convention._get_return_status(builder, code, builder.load(error))
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return builder.load(result)
