"""A column of quantities, whose unit stands in each cell, in its heading, or in a row or column of units."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.primitives.units import WITH_UNIT, Quantity, quantity_of
from swaynet.scenarios.files.numerals import each_cell, is_empty, parse_numbers
from swaynet.scenarios.files.sheet import Sheet

_WITH_UNIT = WITH_UNIT.replace("µμ/]*)$", "µμ/]*|%)$")
_BRACKETED = re.compile(r"(.*?)\s*[\[(（]\s*(?:in )?([^()\[\]]*?)\s*[\])）]")
_LAST_WORD = re.compile(
    r"(.+?)(?:[\s_,./-]+(?:(?i:in)[\s_])?|(?<=[a-z])(?=[A-Z%]))([^\s_,./-]+(?:/\w+|_(?i:per_\w+))?)"
)
_INNER_UNITS = (r"[nµm]s|[nµum]sec|(?<=[(\[])u?s(?=[)\]])|[kmgt]i?b(?:ps|it|/s)", "us|min")  # sure, and not
WORDS_LIKE_UNITS = ("US", "GB", "min", "week", "day", "hour", "b", "B", "d", "D", "h", "H", "S")
_NO_UNITS = ("", "utc", "gmt", "rate", "share", "probability")


@dataclass(frozen=True)
class Quantities:
    """Numbers with their units. `numbers` are as they were written, and NaN where empty.

    `own` has each unit that a cell has, and `stated` each that stands above the cells, with the words that
    say where. `codes` count a cell's place in `own` from 1, and are 0 for a bare cell, one without a unit.
    `bare` says where the first of those is that is not 0.
    """

    numbers: np.ndarray
    stated: Mapping[str, str] = field(default_factory=dict)
    own: Mapping[str, str] = field(default_factory=dict)
    codes: np.ndarray | None = None
    bare: str | None = None

    def __getitem__(self, index: Any) -> "Quantities":
        codes = None if self.codes is None else self.codes[index]
        return replace(self, numbers=self.numbers[index], codes=codes)

    def values(self, quantity: Quantity | None = None, scale: float | None = None) -> np.ndarray:
        """Returns them in seconds, bits a second or shares. With no `quantity`, each unit tells its own.

        A `scale` takes the place of the stated unit. Where all cells have their own, it multiplies those.
        """
        if scale is not None and not self.own:
            return self.numbers * scale
        factors = self.factors(quantity)
        # 9 / 1000 is the float nearest to 0.009, and 9 * 0.001 is not.
        values = self.numbers * np.maximum(factors, 1) / np.rint(np.maximum(1 / factors, 1))
        return values if scale is None else values * (scale / self.stated_factor(quantity))

    def factors(self, quantity: Quantity | None) -> np.ndarray:
        """Returns what each number is to be multiplied by."""
        own = [_factor(unit, place, quantity) for unit, place in self.own.items()]
        if self.bare and not self.stated:
            raise InputError(f"{self.bare} has no unit, but other cells have one. Give all one, or none.")
        return np.array([self.stated_factor(quantity), *own])[0 if self.codes is None else self.codes]

    def stated_factor(self, quantity: Quantity | None) -> float:
        """Returns the factor of the stated unit, or 1 if no cell needs one."""
        if self.own and not self.bare:
            return 1.0
        factors = {
            _factor(unit, place, quantity): unit
            for unit, place in self.stated.items()
            if quantity or quantity_of(unit)
        }
        if len(factors) > 1:
            one, other, *_ = factors.values()
            raise InputError(
                f"{self.stated[other]}, the unit is both {one!r} and {other!r}. "
                "Give one, or put each in its cell."
            )
        return next(iter(factors), 1.0)

    def written(self) -> list[Any]:
        """Returns each number, as a text where it has a unit of its own."""
        if self.codes is None:
            return list(self.numbers.tolist())
        units, cells = ["", *self.own], zip(self.numbers.tolist(), self.codes, strict=True)
        return [f"{number!r} {units[code]}" if code else number for number, code in cells]


def _factor(unit: str, place: str, quantity: Quantity | None) -> float:
    try:
        if unit.endswith("?"):
            raise ValueError(f"{unit[:-1]!r} may be a unit or a word. Put one in brackets, as in delay (ms).")
        if (quantity := quantity or quantity_of(unit)) is None:
            raise ValueError(f"{unit!r} is no unit of a time, a size or a rate. Correct it.")
        return float(quantity.factor(unit))
    except ValueError as error:
        raise InputError(f"{place}, {error}") from None


def split_heading(heading: str) -> tuple[str, str]:
    """Returns a heading's name and what may be its unit, as in "delay (ms)", "sent_at_ms" or "delayMs"."""
    parts = _BRACKETED.fullmatch(heading) or _LAST_WORD.fullmatch(heading)
    return (parts[1], re.sub("(?i)[_ ]per[_ ]", "/", parts[2])) if parts else (heading, "")


def unit_in(heading: str) -> str:
    """Returns what a heading ends with in brackets, or a unit among its words: with a "?" if in doubt."""
    name, unit = split_heading(heading)
    if _BRACKETED.fullmatch(heading):
        return unit
    if len(heading) > 1 and quantity_of(whole := re.sub("(?i)[_ ]per[_ ]", "/", heading)):
        unit = whole
    elif unit == "s" and quantity_of(rate := f"{split_heading(name)[1]}/s"):
        unit = rate
    if quantity_of(unit) and unit.casefold() != "min" and (len(unit) > 1 or unit in "sS%"):
        return unit
    inner, unsure = (re.search(rf"(?i)(?<![a-z])({words})(?![a-z])", heading) for words in _INNER_UNITS)
    return inner[1] if inner else f"{unsure[1]}?" if unsure else ""


def stating(units: Iterable[str], place: str) -> dict[str, str]:
    """Returns those of some headings' units, or cells of a row of units, that say something."""
    stripped = (unit.strip("[]()（）:-– ") for unit in units)
    return {unit: place for unit in stripped if unit.casefold() not in _NO_UNITS}


def has_unit(cells: pl.Series) -> pl.Series:
    """Marks the numbers that have a known unit."""
    units = _units(cells)
    return units.is_in([unit for unit in units.drop_nulls().unique() if quantity_of(unit)]).fill_null(False)


def units_beside(sheet: Sheet, index: int) -> list[str]:
    """Returns the units in the next column, if it is headed so, or has no heading and nothing else."""
    if index + 1 == sheet.cells.width:
        return []
    cells, heading = sheet.column(index + 1), sheet.header[index + 1] if sheet.header else ""
    if heading:
        is_one = bool(re.search("(?i)units?$", heading))
    else:
        is_one = all(quantity_of(cell) and cell not in WORDS_LIKE_UNITS for cell in cells[:20])
    return cells.unique(maintain_order=True)[:20].to_list() if is_one else []


def read_columns(sheet: Sheet, units: Mapping[int, str], nouns: Sequence[str] = ()) -> list[Quantities]:
    """Reads these columns, each with the unit of its heading. One decimal mark holds for all."""
    found = []
    for k, (index, numbers) in enumerate(zip(units, _numbers(sheet, list(units)), strict=True)):
        title = f"the column of the {nouns[k]}" if nouns else f"column {sheet.title(index)}"
        stated = stating(
            [units[index], *sheet.units[index : index + 1], *units_beside(sheet, index)],
            f"{sheet.document.name}: in {title}",
        )
        found.append(_quantities(sheet.column(index), numbers, stated, _places(sheet, title)))
    return found


def read_block(sheet: Sheet, columns: list[int], units: Iterable[str]) -> Quantities:
    """Reads these columns as a matrix of one quantity, above which these `units` are stated."""
    cells, numbers = pl.concat(sheet.cells[:, columns].get_columns()), _numbers(sheet, columns)
    stated = stating(units, f"{sheet.document.name}: above the matrix")
    flat = _quantities(cells, numbers.ravel(), stated, _places(sheet, "the matrix"))
    return flat[np.arange(numbers.size).reshape(numbers.shape).T]


def read_attribute(
    name: str, values: Sequence[object], place: Callable[[int], str], units: Iterable[str] = ()
) -> Quantities | None:
    """Reads what each edge or node has under this name. Returns None if none has a number."""
    stated = stating([unit_in(name), *units], f"In the attribute {name!r}")
    if all(value is None or isinstance(value, float) for value in values):
        numbers = np.array(values, float)
        return None if np.isnan(numbers).all() else Quantities(numbers, stated)
    cells = pl.Series([_text(value) for value in values])
    numbers = _without_units(cells).cast(pl.Float64, strict=False).to_numpy()
    if not (cells.cast(pl.Float64, strict=False).is_not_nan().any() or has_unit(cells).any()):
        return None
    is_known = ~is_empty(cells) & (cells.str.to_lowercase() != "unknown")
    for row in np.flatnonzero(np.isnan(numbers) & is_known.to_numpy())[:1].tolist():
        raise InputError(f"{place(row)} has {name} = {values[row]!r:.60}, which is not a number. Correct it.")
    return _quantities(cells, numbers, stated, lambda row: f"{place(row)}: in {name!r}")


def _text(value: Any) -> str:
    try:
        return value.strip() if isinstance(value, str) else repr(float(value))
    except (TypeError, ValueError, OverflowError):
        return str(value)


def _places(sheet: Sheet, title: str) -> Callable[[int], str]:
    return lambda cell: str(sheet.document.error(f"in {title}", int(sheet.lines[cell % len(sheet)])))


def _may_have_unit(cells: pl.Series) -> pl.Series:
    return cells.str.contains(r"[A-Za-z%]$")


def _units(cells: pl.Series) -> pl.Series:
    return cells.str.extract(_WITH_UNIT, 2)


def _without_units(cells: pl.Series) -> pl.Series:
    return cells.str.replace(_WITH_UNIT, "$1")


def _numbers(sheet: Sheet, columns: list[int]) -> np.ndarray:
    if not columns:
        return np.zeros((0, len(sheet)))
    cells = sheet.cells[:, columns]
    lettered = np.flatnonzero(each_cell(cells, _may_have_unit).any(axis=1)).tolist()
    cells = cells.with_columns(_without_units(cells.to_series(k)) for k in lettered)
    return parse_numbers(sheet.document, cells, list(map(sheet.title, columns)), sheet.lines)


def _quantities(
    cells: pl.Series, numbers: np.ndarray, stated: dict[str, str], place: Callable[[int], str]
) -> Quantities:
    if not _may_have_unit(cells).any() or (units := _units(cells)).is_null().all():
        return Quantities(numbers, stated)
    own = {units[first]: place(first) for first in units.arg_unique() if units[first]}
    codes = units.cast(pl.Enum(["", *own])).to_physical().fill_null(0).to_numpy()
    bare = np.flatnonzero((codes == 0) & (np.nan_to_num(numbers) != 0))[:1].tolist()
    return Quantities(numbers, stated, own, codes, next((f"{place(k)}, {cells[k]!r}" for k in bare), None))
