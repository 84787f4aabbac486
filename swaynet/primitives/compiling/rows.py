"""Teaches Numba `Row` and `Rows`. In machine code a row is just a struct's address and an index."""

import functools
import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import (
    RefType,
    iternext_impl,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
)
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import models, register_model, type_callable

from swaynet.primitives.compiling.fields import SLOT, FieldArray, StructType, array_at, read_field
from swaynet.primitives.compiling.pipeline import Kernel, KernelType, Method

ALL_FIELDS = "all_fields"


@functools.cache
def as_callee(function: Any, checked: bool = False) -> KernelType:
    return KernelType(Kernel(function, checked=checked))


def _result_of(function: Any, *arguments: Any) -> Any:
    return as_callee(function).get_call_type(None, arguments, {}).return_type


def _call(context: Any, builder: Any, function: Any, argument_types: Any, values: Any) -> Any:
    callee = as_callee(function)
    return context.get_function(callee, callee.get_call_type(None, argument_types, {}))(builder, values)


class RowType(types.Type):
    def __init__(self, owner: Any, table: StructType) -> None:
        self.owner, self.table = owner, table
        super().__init__(f"{owner.__name__}[{table}]")

    def column(self, name: str) -> Any:
        field = self.table.fields.get(self.owner.prefix + name)
        return field and field.type


class RowsType(RowType, types.IterableType):
    @property
    def iterator_type(self) -> Any:
        return _Iterator(self)


class _Iterator(types.SimpleIteratorType):
    def __init__(self, rows: RowsType) -> None:
        self.rows = rows
        super().__init__(f"iterator({rows})", _result_of(rows.owner.row, rows, types.int64))


@register_model(RowType)
@register_model(RowsType)
class _RowModel(models.StructModel):
    def __init__(self, manager: Any, row: RowType) -> None:
        super().__init__(manager, row, [("table", row.table), ("at", types.int64)])


@register_model(_Iterator)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, iterator: _Iterator) -> None:
        members = [
            ("rows", iterator.rows),
            ("count", types.int64),
            ("next", types.EphemeralPointer(types.int64)),
        ]
        super().__init__(manager, iterator, members)


def register_row_class(owner: type) -> None:
    """Lets kernels call `owner(table, at)`."""
    kind = RowsType if hasattr(owner, "__len__") else RowType
    type_callable(owner)(lambda _: lambda table, at: kind(owner, table))

    @lower_builtin(owner, StructType, types.Integer)
    def make(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = context.cast(builder, arguments[1], signature.args[1], types.int64)
        return cgutils.make_anonymous_struct(builder, [arguments[0], at])


@infer_getattr
class _Attributes(AttributeTemplate):
    key = RowType

    def generic_resolve(self, row: RowType, name: str) -> Any:
        if name in ("table", "at"):
            return row.table if name == "table" else types.int64
        column, member = row.column(name), getattr(row.owner, name, None)
        if column is not None:
            return column.dtype if column.ndim == 1 else _row_of(column)
        if isinstance(member, property):
            return _result_of(member.fget, row)
        if not callable(member):
            raise TypingError(f"{row.owner.noun} has no {name!r}. Declare it in the rule's layout")
        return Method(as_callee(member, row.table.for_users), row)


def _row_of(column: Any) -> Any:
    return FieldArray(column.dtype, 1) if isinstance(column, FieldArray) else column.copy(ndim=1)


def _cells(context: Any, builder: Any, row_type: RowType, row: Any, name: str) -> tuple[Any, Any]:
    """Where the row's entry of a column starts, and how many numbers it has."""
    table, at = (builder.extract_value(row, place) for place in range(2))
    value = read_field(context, builder, row_type.table, table, row_type.owner.prefix + name)
    column = context.make_array(row_type.column(name))(context, builder, value)
    length = SLOT(1) if row_type.column(name).ndim == 1 else builder.extract_value(column.shape, 1)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, at, builder.extract_value(column.shape, 0))
    return builder.gep(column.data, [builder.mul(at, length)]), length


@lower_getattr_generic(RowType)
def _read(context: Any, builder: Any, row_type: RowType, row: Any, name: str) -> Any:
    if name in ("table", "at"):
        return builder.extract_value(row, int(name == "at"))
    column = row_type.column(name)
    if column is None:
        return _call(context, builder, getattr(row_type.owner, name).fget, (row_type,), (row,))
    start, length = _cells(context, builder, row_type, row, name)
    if column.ndim == 1:
        return builder.load(start)
    return array_at(context, builder, _row_of(column), start, [length])


def _resolve_setattr(target: Any, name: str, value: Any, usual: Any = None) -> Any:
    """A vector takes a number or any array. Numba has no public way to say that of an attribute."""
    if isinstance(target, StructType) and not getattr(target.field(name), "assignable", False):
        raise TypingError(f"{name!r} is constant during a run, and cannot be assigned")
    if not isinstance(target, RowType):
        return usual(target, name, value)
    column = target.column(name)
    if (
        column is None
        and name != ALL_FIELDS
        and getattr(getattr(target.owner, name, None), "fset", None) is None
    ):
        raise TypingError(f"{target.owner.noun} has no {name!r} to assign. Declare it in the rule's layout")
    takes_array = column is not None and column.ndim == 2
    is_vector = isinstance(value, types.Array) and value.ndim == 1
    if not (isinstance(value, types.Number | types.Boolean) or (takes_array and is_vector)):
        raise TypingError(f"{name} takes a number{' or a vector' * takes_array}, and is given {value}")
    return signature(types.none, target, types.unliteral(value))


_typing = cpu_target.typing_context
_typing.resolve_setattr = functools.partial(_resolve_setattr, usual=_typing.resolve_setattr)


@lower_setattr_generic(RowType)
def _write(context: Any, builder: Any, call: Any, arguments: Any, name: str) -> None:
    (row_type, value_type), (row, value) = call.args, arguments
    if name == ALL_FIELDS:
        for field in row_type.owner.fields_in(row_type.table.fields):
            _write(context, builder, call, arguments, field)
        return
    if row_type.column(name) is None:
        _call(context, builder, getattr(row_type.owner, name).fset, call.args, arguments)
        return
    dtype = row_type.column(name).dtype
    start, length = _cells(context, builder, row_type, row, name)
    if not isinstance(value_type, types.Array):
        with cgutils.for_range(builder, length) as loop:
            builder.store(context.cast(builder, value, value_type, dtype), builder.gep(start, [loop.index]))
        return
    is_strided = value_type.layout != "C"
    if is_strided:  # it may be the same numbers in another order
        copied = signature(value_type.copy(layout="C", readonly=False), value_type)
        value_type = copied.return_type
        value = context.compile_internal(builder, lambda array: array.copy(), copied, [value])
    source = context.make_array(value_type)(context, builder, value)
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", source.nitems, length)):
        context.call_conv.return_user_exc(
            builder, ValueError, (f"{name} is given a vector of another length",)
        )
    with cgutils.for_range(builder, length) as loop:
        item = context.unpack_value(builder, value_type.dtype, builder.gep(source.data, [loop.index]))
        builder.store(context.cast(builder, item, value_type.dtype, dtype), builder.gep(start, [loop.index]))
    if is_strided:
        context.nrt.decref(builder, value_type, value)


@type_callable(len)
def _type_of_length(context: Any) -> Any:
    return lambda rows: types.int64 if isinstance(rows, RowsType) else None


@lower_builtin(len, RowsType)
def _length(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    return _call(context, builder, call.args[0].owner.__len__, call.args, arguments)


@type_callable(bool)
def _type_of_truth(context: Any) -> Any:
    return lambda rows: types.boolean if isinstance(rows, RowsType) else None


@lower_builtin(bool, RowsType)
def _has_any(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    return builder.icmp_signed(">", _length(context, builder, call, arguments), SLOT(0))


@type_callable(operator.getitem)
def _type_of_item(context: Any) -> Any:
    def item(rows: Any, place: Any) -> Any:
        indexed = isinstance(rows, RowsType) and isinstance(place, types.Integer)
        return rows.iterator_type.yield_type if indexed else None

    return item


@lower_builtin(operator.getitem, RowsType, types.Integer)
def _item(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    rows_type, rows = call.args[0], arguments[0]
    count = _call(context, builder, rows_type.owner.__len__, (rows_type,), (rows,))
    place = context.cast(builder, arguments[1], call.args[1], types.int64)
    place = builder.select(builder.icmp_signed("<", place, SLOT(0)), builder.add(place, count), place)
    cgutils.do_boundscheck(context, builder, place, count)
    return _call(context, builder, rows_type.owner.row, (rows_type, types.int64), (rows, place))


@lower_builtin("getiter", RowsType)
def _iterate(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    iterator = context.make_helper(builder, call.return_type)
    iterator.rows, iterator.count = arguments[0], _length(context, builder, call, arguments)
    iterator.next = cgutils.alloca_once_value(builder, SLOT(0))
    return iterator._getvalue()


@lower_builtin("iternext", _Iterator)
@iternext_impl(RefType.UNTRACKED)
def _advance(context: Any, builder: Any, call: Any, arguments: Any, result: Any) -> None:
    rows_type, iterator = call.args[0].rows, context.make_helper(builder, call.args[0], arguments[0])
    place = builder.load(iterator.next)
    remains = builder.icmp_signed("<", place, iterator.count)
    result.set_valid(remains)
    with builder.if_then(remains):
        row = rows_type.owner.row
        result.yield_(_call(context, builder, row, (rows_type, types.int64), (iterator.rows, place)))
        builder.store(builder.add(place, SLOT(1)), iterator.next)
