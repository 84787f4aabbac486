"""Numbers as people and spreadsheets write them."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from swaynet.primitives.structs import FloatRows, Ints
from swaynet.scenarios.files.document import Document

EMPTY = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"]
_SPACES = "'’ \u00a0\u202f"
_COMMA_THOUSANDS = r"^[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?%?$"
_POINT_THOUSANDS = r"^[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?%?$"
_THOUSANDS = {",": _COMMA_THOUSANDS, ".": _POINT_THOUSANDS}
NUMBER = "|".join(
    [
        r"^[-+−]?(\d+\.?|\d*[.,]\d+)([eE][-+]?\d+)?%?$",
        rf"^[-+−]?\d{{1,3}}([{_SPACES}]\d{{3}})+([.,]\d+)?$",
        *_THOUSANDS.values(),
    ]
)
_DATE = r"\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}"
CLOCK_OR_DATE = rf"^(({_DATE})([ T]\d\d?:[\d:.+Z-]+)?|\d\d?:\d\d(:[\d.]+)?)$"
SPREADSHEET_ERROR = r"(?i)^#((div/0|value|ref|num|name)[!?]|n/a)$"
_FAILED_NUMBER = rf"{SPREADSHEET_ERROR}|^[-+]?inf(inity)?$"
CELLS_AT_ONCE = 500_000


def is_empty(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(EMPTY)


def is_number(cells: pl.Series) -> pl.Series:
    return cells.str.contains(NUMBER)


def is_word(cells: pl.Series) -> pl.Series:
    """Marks the cells that are neither a number nor what stands in for one."""
    return ~(is_number(cells) | is_empty(cells) | cells.str.contains(_FAILED_NUMBER))


def mostly_numbers(cells: pl.Series) -> bool:
    return bool(numeric_columns(cells.to_frame())[0])


def numeric_columns(cells: pl.DataFrame) -> np.ndarray:
    """Marks the columns in which most of the cells that are not empty are numbers."""
    return 2 * each_cell(cells, is_number).sum(axis=1) > (~each_cell(cells, is_empty)).sum(axis=1)


def each_cell(cells: pl.DataFrame, work: Callable[[pl.Series], pl.Series]) -> np.ndarray:
    """Returns `work`'s result for every cell, with a row for each column. Short columns share a call."""
    columns, step = cells.get_columns(), max(CELLS_AT_ONCE // max(len(cells), 1), 1)
    blocks = (
        pl.concat(columns[first : first + step], rechunk=True) for first in range(0, len(columns), step)
    )
    return np.concatenate([work(block).to_numpy() for block in blocks]).reshape(len(columns), len(cells))


def parse_numbers(document: Document, cells: pl.DataFrame, titles: Sequence[str], lines: Ints) -> FloatRows:
    """Returns a row of floats for each column, with NaN where empty. One decimal mark holds for all."""
    decimal = document.chosen["decimal"] = document.source.decimal or _decimal_mark(document, cells, lines)
    grouping = "." if decimal == "," else ","
    spelling = {grouping: "", decimal: ".", "−": "-", "%": "e-2", **dict.fromkeys(_SPACES, "")}

    def parsed(block: pl.Series) -> pl.Series:
        grouped = ~block.str.contains(grouping, literal=True) | block.str.contains(_THOUSANDS[grouping])
        if document.is_workbook and decimal == ",":  # a cell that is stored as a number has a decimal point
            grouped &= ~block.str.contains(r"^[^,]*\.[^,]*$")
        floats = block.str.replace_many(spelling).cast(pl.Float64, strict=False)
        return floats.set(~(is_number(block) & grouped), None)

    values = each_cell(cells, parsed)
    for column, row in np.argwhere(~np.isfinite(values) & ~each_cell(cells, is_empty))[:1].tolist():
        given = f' with decimal = "{decimal}"' if document.source.decimal else ""
        raise document.error(
            f"column {titles[column]} holds numbers, but {cells[row, column]!r} is not a finite "
            f"number{given}. Correct the cell.",
            lines[row],
        )
    return values


def _decimal_mark(document: Document, cells: pl.DataFrame, lines: Ints) -> str:
    """Finds which of the comma and the point marks decimals. The other groups thousands."""

    def holding(pattern: str) -> np.ndarray:
        return each_cell(cells, lambda block: block.str.contains(pattern))

    def first(marked: np.ndarray) -> tuple[str, int] | None:
        found = np.argwhere(marked & numbers)[:1].tolist()
        return next(((cells[row, column], lines[row]) for column, row in found), None)

    semicolons, commas = document.chosen.get("separator") == ";", holding(",")
    if not semicolons and not commas.any():
        return "."
    numbers, points = each_cell(cells, is_number), holding(r"\.")
    comma, point = first(commas & ~holding(_COMMA_THOUSANDS)), first(points & ~holding(_POINT_THOUSANDS))
    if comma and point:
        raise document.error(
            f"{comma[0]!r} has a decimal comma, but {point[0]!r} on line {point[1]} has a decimal point. "
            "Use one of the two throughout.",
            comma[1],
        )
    # Whatever writes 1.500 for one and a half does not write a whole number without a point beside it.
    wholes = holding(r"^-?\d+$").any(axis=1) & ~(points & ~holding(_POINT_THOUSANDS)).any(axis=1)
    padded = first(holding(r"^[^.,]*\.\d\d0$") & wholes[:, None]) if semicolons and not comma else None
    if comma or (point and not padded) or first(holding(r",.*[,.]|\..*\.")):
        return "," if comma or first(holding(r"\..*\.")) else "."
    # Semicolons come from places where 1.787 among whole numbers is a thousand and more.
    among_whole = semicolons and (points.any(axis=1) & holding(r"^-?[1-9]\d*$").any(axis=1)).any()
    if unsure := first(commas) or padded or (first(points) if among_whole else None):
        mark = "comma" if "," in unsure[0] else "point"
        raise document.ambiguity(
            f"the {mark} in {unsure[0]!r} could mark decimals or thousands.",
            unsure[1],
            {"for a decimal comma": {"decimal": ","}, "for a decimal point": {"decimal": "."}},
        )
    return "."
