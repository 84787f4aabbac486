"""Views of one row of a struct's arrays, which read the same in Python and in compiled code."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np

from swaynet.primitives.compiling.rows import ALL_FIELDS, register_row_class


class Row:
    """`row.name` is entry `at` of the table's array `prefix + name`, or else a property of the class.

    A vector is a view, and assigning to one copies into it. Assigning to `all_fields` fills every one.
    """

    __slots__ = ("at", "table")
    prefix: ClassVar[str] = "-"
    noun: ClassVar[str] = "it"
    table: Any
    at: int

    def __init_subclass__(cls) -> None:
        register_row_class(cls)

    def __init__(self, table: Any, at: int) -> None:
        object.__setattr__(self, "table", table)
        object.__setattr__(self, "at", at)

    @classmethod
    def fields_in(cls, names: Iterable[str]) -> list[str]:
        return [name.removeprefix(cls.prefix) for name in names if name.startswith(cls.prefix)]

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self.table, self.prefix + name):
            raise AttributeError(f"{self.noun} has no {name!r}. Declare it in the rule's layout")
        return getattr(self.table, self.prefix + name)[self.at]

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(type(self), name):
            object.__setattr__(self, name, value)
            return
        if name == ALL_FIELDS:
            for field in self.fields_in(vars(self.table)):
                setattr(self, field, value)
            return
        held = self.__getattr__(name)
        if value is None or np.shape(value) not in ((), np.shape(held)):
            given = "None" if value is None else f"shape {np.shape(value)}"
            raise ValueError(f"{name} takes a number or shape {np.shape(held)}, and is given {given}")
        getattr(self.table, self.prefix + name)[self.at] = value


class Rows(Row):
    """A sequence of rows."""

    __slots__ = ()

    def __len__(self) -> int:
        raise NotImplementedError

    def row(self, place: int) -> Any:
        raise NotImplementedError

    def __getitem__(self, place: int) -> Any:
        return self.row(range(len(self))[place])

    def __iter__(self) -> Iterator[Any]:
        return map(self.row, range(len(self)))
