"""Numbers as people and spreadsheets write them."""

import numpy as np
import polars as pl

from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.document import Document

EMPTY = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"]
_SPACES = "'’ \u00a0\u202f"
_COMMA_THOUSANDS = r"^[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?%?$"
_POINT_THOUSANDS = r"^[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?%?$"
_THOUSANDS = {",": _COMMA_THOUSANDS, ".": _POINT_THOUSANDS}
_NUMBER = "|".join(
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


def is_empty(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(EMPTY)


def is_number(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_NUMBER)


def is_word(cells: pl.Series) -> pl.Series:
    """Neither a number nor what stands in for one."""
    return ~(is_number(cells) | is_empty(cells) | cells.str.contains(_FAILED_NUMBER))


def mostly_numbers(cells: pl.Series) -> bool:
    return 2 * int(is_number(cells).sum()) > int((~is_empty(cells)).sum())


def parse_numbers(document: Document, columns: list[pl.Series], lines: np.ndarray) -> list[Floats]:
    """Each column as floats, with NaN for an empty cell. One decimal mark holds for all of them."""
    if not columns:
        return []
    decimal = document.chosen["decimal"] = document.source.decimal or _decimal_mark(document, columns, lines)
    grouping = "." if decimal == "," else ","
    spelling = {grouping: "", decimal: ".", "−": "-", "%": "e-2", **dict.fromkeys(_SPACES, "")}
    parsed = []
    for cells in columns:
        empty = is_empty(cells).to_numpy()
        values = cells.str.replace_many(spelling).cast(pl.Float64, strict=False).to_numpy(writable=True)
        grouped = ~cells.str.contains(grouping, literal=True) | cells.str.contains(_THOUSANDS[grouping])
        if document.is_workbook and decimal == ",":  # a cell that is stored as a number has a decimal point
            grouped &= ~cells.str.contains(r"^[^,]*\.[^,]*$")
        bad = ~(np.isfinite(values) & (is_number(cells) & grouped).to_numpy()) & ~empty
        if bad.any():
            row = int(bad.argmax())
            given = f' with decimal = "{decimal}"' if document.source.decimal else ""
            raise document.error(
                f"column {cells.name} holds numbers, but {cells[row]!r} is not a finite number{given}. "
                "Correct the cell.",
                lines[row],
            )
        values[empty] = np.nan
        parsed.append(values)
    return parsed


def _decimal_mark(document: Document, columns: list[pl.Series], lines: np.ndarray) -> str:
    """Of the comma and the point, one marks decimals and the other groups thousands."""
    semicolons = document.chosen.get("separator") == ";"
    if not semicolons and not any(cells.str.contains(",", literal=True).any() for cells in columns):
        return "."

    def first(pattern: str, unless: str = "$^") -> tuple[str, int] | None:
        for cells in columns:
            found = (is_number(cells) & cells.str.contains(pattern) & ~cells.str.contains(unless)).arg_true()
            if len(found):
                return cells[found[0]], lines[found[0]]
        return None

    comma, point = first(",", unless=_COMMA_THOUSANDS), first(r"\.", unless=_POINT_THOUSANDS)
    if comma and point:
        raise document.error(
            f"{comma[0]!r} has a decimal comma, but {point[0]!r} on line {point[1]} has a decimal point. "
            "Use one of the two throughout.",
            comma[1],
        )
    if comma or point or first(r",.*[,.]|\..*\."):
        return "," if comma or first(r"\..*\.") else "."
    # Semicolons come from places where 1.787 among whole numbers is a thousand and more.
    among_whole = any(
        cells.str.contains(r"\.").any() and cells.str.contains(r"^-?[1-9]\d*$").any() for cells in columns
    )
    unsure = first(",") or (first(r"\.") if semicolons and among_whole else None)
    if unsure:
        raise document.error(
            f"the {'comma' if ',' in unsure[0] else 'point'} in {unsure[0]!r} "
            'could mark decimals or thousands. Set decimal = "," or decimal = "." beside file.',
            unsure[1],
        )
    return "."
