"""Views of one row of a struct's arrays, which read the same in Python and in compiled code.

In machine code a view is just a struct's address and an index.
"""

import functools
import operator
from collections.abc import Collection, Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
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
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import models, register_model, type_callable

from swaynet.primitives.compiling.fields import SLOT, FieldArray, StructType, array_at, read_field
from swaynet.primitives.compiling.pipeline import Method, as_callee, call_kernel
from swaynet.primitives.jit import Function
from swaynet.primitives.user_compiler.refusals import UserFunction

ALL_FIELDS = "all_fields"
ASSIGNED = "assigned_"
ENTRY_OF = "entry_of_"


def may_allocate(method: Function) -> Function:
    """Marks a view's method that takes the full route in users' code, where it can copy arrays."""
    vars(method)["may_allocate"] = True
    return method


def unshared(vector: Any) -> Any:
    """Returns a copy. Our own kernels cannot allocate, and get the vector itself."""
    return vector.copy()


class RowView:
    """`row.name` is entry `at` of the table's array `prefix + name`, or else a property of the class.

    A vector is a view, and assigning to one copies into it. Assigning to `all_fields` fills every one.
    If the table has an array `ASSIGNED + prefix + name`, assigning to that field alone sets its first entry.
    If it has an array `ENTRY_OF + prefix`, that gives the entry for each `at`, so views can share one.
    """

    __slots__ = ("at", "table")
    prefix: ClassVar[str] = "-"
    noun: ClassVar[str] = "it"
    table: Any
    at: int

    def __init_subclass__(cls) -> None:
        _register(cls)

    def __init__(self, table: Any, at: int) -> None:
        object.__setattr__(self, "table", table)
        object.__setattr__(self, "at", at)

    @classmethod
    def fields_in(cls, names: Iterable[str]) -> list[str]:
        return [name.removeprefix(cls.prefix) for name in names if name.startswith(cls.prefix)]

    @classmethod
    def variant_for(cls, names: Collection[str]) -> Any:
        """Returns the class that compiled code makes in its place, for a table with these fields."""
        return cls

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self.table, self.prefix + name):
            raise AttributeError(f"{self.noun} has no {name!r}. Declare it in the rule's layout")
        return getattr(self.table, self.prefix + name)[self._entry()]

    def _entry(self) -> int:
        entries = vars(self.table).get(ENTRY_OF + self.prefix)
        return self.at if entries is None else entries[self.at]

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(type(self), name):
            object.__setattr__(self, name, value)
            return
        if name == ALL_FIELDS:
            for field in self.fields_in(vars(self.table)):
                getattr(self.table, self.prefix + field)[self._entry()] = value
            return
        held = self.__getattr__(name)
        if value is None or np.shape(value) not in ((), np.shape(held)):
            given = "None" if value is None else f"shape {np.shape(value)}"
            raise ValueError(f"{name} takes a number or shape {np.shape(held)}, and is given {given}")
        getattr(self.table, self.prefix + name)[self._entry()] = value
        if ASSIGNED + self.prefix + name in vars(self.table):
            getattr(self.table, ASSIGNED + self.prefix + name)[0] = 1


def _result_of(function: Any, *arguments: Any) -> Any:
    return as_callee(function).get_call_type(None, arguments, {}).return_type


class RowType(types.Type):
    def __init__(self, owner: Any, table: StructType) -> None:
        self.owner, self.table = owner, table
        super().__init__(f"{owner.__name__}[{table}]")

    def column(self, name: str) -> Any:
        field = self.table.fields.get(self.owner.prefix + name)
        return field and field.type

    def assigned_type(self, name: str, value: Any) -> Any:
        column, setter = self.column(name), getattr(getattr(self.owner, name, None), "fset", None)
        if column is None and setter is None and name != ALL_FIELDS:
            raise TypingError(f"{self.owner.noun} has no {name!r} to assign. Declare it in the rule's layout")
        takes_vector = column is not None and column.ndim == 2
        is_vector = isinstance(value, types.Array) and value.ndim == 1
        if not (isinstance(value, types.Number | types.Boolean) or (takes_vector and is_vector)):
            wanted = "a number or a vector" if takes_vector else "a number"
            raise TypingError(f"{name} takes {wanted}, and is given {value}")
        return types.unliteral(value)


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


def _register(owner: Any) -> None:
    """Lets kernels call `owner(table, at)`."""
    kind = RowsType if hasattr(owner, "__len__") else RowType
    type_callable(owner)(lambda _: lambda table, at: kind(owner.variant_for(table.fields), table))

    @lower_builtin(owner, StructType, types.Integer)
    def make(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = context.cast(builder, arguments[1], signature.args[1], types.int64)
        return cgutils.make_anonymous_struct(builder, [arguments[0], at])


class RowViews(RowView):
    """A sequence of views."""

    __slots__ = ()

    def __len__(self) -> int:
        raise NotImplementedError

    def row(self, place: int) -> Any:
        raise NotImplementedError

    def __getitem__(self, place: int) -> Any:
        return self.row(range(len(self))[place])

    def __iter__(self) -> Iterator[Any]:
        return map(self.row, range(len(self)))


@infer_getattr
class _Attributes(AttributeTemplate):
    key = RowType

    def generic_resolve(self, row: RowType, name: str) -> Any:
        if name in ("table", "at"):
            return row.table if name == "table" else types.int64
        column, member = row.column(name), getattr(row.owner, name, None)
        if column is not None:
            return column.dtype if column.ndim == 1 else _row_of(column)
        if hasattr(member, "may_allocate") and row.table.for_users:
            return Method(types.Dispatcher(_compiler_of(member)), row)
        if isinstance(member, property):
            return _result_of(member.fget, row)
        if not callable(member):
            raise TypingError(f"{row.owner.noun} has no {name!r}. Declare it in the rule's layout")
        return Method(as_callee(member, row.table.for_users), row)


@functools.cache
def _compiler_of(method: Any) -> UserFunction:
    return UserFunction(method)  # its type holds it only weakly


type_callable(unshared)(lambda _: lambda vector: vector)


@lower_builtin(unshared, types.Array)
def _copy(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    if isinstance(call.args[0], FieldArray):
        return arguments[0]
    return context.compile_internal(builder, lambda array: array.copy(), call, arguments)


def _row_of(column: Any) -> Any:
    return FieldArray(column.dtype, 1) if isinstance(column, FieldArray) else column.copy(ndim=1)


def _cells(context: Any, builder: Any, row_type: RowType, row: Any, name: str) -> tuple[Any, Any]:
    """Emits where the row's entry of a column starts, and how many numbers it has."""
    table, at = (builder.extract_value(row, place) for place in range(2))
    if entries := row_type.table.fields.get(entries_name := ENTRY_OF + row_type.owner.prefix):
        array = read_field(context, builder, row_type.table, table, entries_name)
        at = builder.load(builder.gep(context.make_array(entries.type)(context, builder, array).data, [at]))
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
        return call_kernel(context, builder, getattr(row_type.owner, name).fget, (row_type,), (row,))
    start, length = _cells(context, builder, row_type, row, name)
    if column.ndim == 1:
        return builder.load(start)
    return array_at(context, builder, _row_of(column), start, [length])


@lower_setattr_generic(RowType)
def _write(context: Any, builder: Any, call: Any, arguments: Any, name: str) -> None:
    row_type, row = call.args[0], arguments[0]
    if name == ALL_FIELDS:
        for field in row_type.owner.fields_in(row_type.table.fields):
            _write_column(context, builder, call, arguments, field)
        return
    if row_type.column(name) is None:
        call_kernel(context, builder, getattr(row_type.owner, name).fset, call.args, arguments)
        return
    _write_column(context, builder, call, arguments, name)
    if flag := row_type.table.fields.get(flag_name := ASSIGNED + row_type.owner.prefix + name):
        flags = read_field(context, builder, row_type.table, builder.extract_value(row, 0), flag_name)
        builder.store(SLOT(1), context.make_array(flag.type)(context, builder, flags).data)


def _write_column(context: Any, builder: Any, call: Any, arguments: Any, name: str) -> None:
    (row_type, value_type), (row, value) = call.args, arguments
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
    # A rule often returns the very vector that it is to replace, and a copy onto itself is not vectorised.
    is_other = builder.icmp_unsigned("!=", builder.bitcast(source.data, start.type), start)
    with builder.if_then(is_other), cgutils.for_range(builder, length) as loop:
        item = context.unpack_value(builder, value_type.dtype, builder.gep(source.data, [loop.index]))
        builder.store(context.cast(builder, item, value_type.dtype, dtype), builder.gep(start, [loop.index]))
    if is_strided:
        context.nrt.decref(builder, value_type, value)


@type_callable(len)
def _type_of_length(context: Any) -> Any:
    return lambda rows: types.int64 if isinstance(rows, RowsType) else None


@lower_builtin(len, RowsType)
def _length(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    return call_kernel(context, builder, call.args[0].owner.__len__, call.args, arguments)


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
    count = call_kernel(context, builder, rows_type.owner.__len__, (rows_type,), (rows,))
    place = context.cast(builder, arguments[1], call.args[1], types.int64)
    place = builder.select(builder.icmp_signed("<", place, SLOT(0)), builder.add(place, count), place)
    cgutils.do_boundscheck(context, builder, place, count)
    return call_kernel(context, builder, rows_type.owner.row, (rows_type, types.int64), (rows, place))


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
        result.yield_(call_kernel(context, builder, row, (rows_type, types.int64), (iterator.rows, place)))
        builder.store(builder.add(place, SLOT(1)), iterator.next)
