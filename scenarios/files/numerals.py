"""Numbers as people and spreadsheets write them."""

import numpy as np
import polars as pl

from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.inputs import InputFile

_EMPTY = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"]
_NUMBER = r"^[-+−]?(\d[\d.,'’ \u{a0}\u{202f}]*|[.,]\d+)([eE][-+]?\d+)?%?$"
_SPACED_THOUSANDS = r"^[-+−]?\d{1,3}(['’ \u{a0}\u{202f}]\d{3})+([.,]\d+)?$"
_COMMA_THOUSANDS = r"^[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_POINT_THOUSANDS = r"^[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"


def is_empty(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(_EMPTY)


def is_number(cells: pl.Series) -> pl.Series:
    one_mark = cells.str.contains(r"^[^.,'’ \u{a0}\u{202f}]*[.,]?[^.,'’ \u{a0}\u{202f}]*$")
    grouped = cells.str.contains(f"{_SPACED_THOUSANDS}|{_COMMA_THOUSANDS}|{_POINT_THOUSANDS}")
    return cells.str.contains(_NUMBER) & (one_mark | grouped)


def mostly_numbers(cells: pl.Series) -> bool:
    return 2 * int(is_number(cells).sum()) > int((~is_empty(cells)).sum())


def parse_numbers(
    file: InputFile, columns: list[pl.Series], lines: np.ndarray, semicolons: bool
) -> list[Floats]:
    """Each column as floats, with NaN for an empty cell. One decimal mark holds for all of them."""
    marks = _marks(file, columns, lines, semicolons)
    parsed = []
    for cells in columns:
        empty = is_empty(cells)
        plain = cells.str.replace_many(
            {**marks, "−": "-", "%": "e-2", **dict.fromkeys("'’ \u00a0\u202f", "")}
        )
        values = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
        bad = ~(np.isfinite(values) & is_number(cells).to_numpy()) & ~empty.to_numpy()
        if bad.any():
            row = int(bad.argmax())
            raise file.error(
                f"column {cells.name} holds numbers, but {cells[row]!r} is not a finite number. "
                "Correct the cell.",
                lines[row],
            )
        values[empty.to_numpy()] = np.nan
        parsed.append(values)
    return parsed


def _marks(file: InputFile, columns: list[pl.Series], lines: np.ndarray, semicolons: bool) -> dict[str, str]:
    """What to do with commas and points: one is the decimal mark, and the other groups thousands."""
    if not semicolons and not any(cells.str.contains(",", literal=True).any() for cells in columns):
        return {}

    def first(pattern: str, unless: str = "$^") -> tuple[str, int] | None:
        for cells in columns:
            found = (is_number(cells) & cells.str.contains(pattern) & ~cells.str.contains(unless)).arg_true()
            if len(found):
                return cells[found[0]], lines[found[0]]
        return None

    comma, point = first(",", unless=_COMMA_THOUSANDS), first(r"\.", unless=_POINT_THOUSANDS)
    if comma and point:
        raise file.error(
            f"{comma[0]!r} has a decimal comma, but {point[0]!r} on line {point[1]} has a decimal point. "
            "Use one of the two throughout.",
            comma[1],
        )
    if comma:
        return {".": "", ",": "."}
    unsure = first(",")
    if unsure and not point and not first(r",.*[,.]"):
        raise file.error(
            f"the comma in {unsure[0]!r} could mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator.",
            unsure[1],
        )
    # Semicolons come from places where 1.787 among whole numbers is a thousand and more.
    unsure = first(r"\.") if semicolons and not point and not first(",") else None
    if unsure and any(
        cells.str.contains(r"\.").any() and cells.str.contains(r"^-?[1-9]\d*$").any() for cells in columns
    ):
        raise file.error(
            f"the point in {unsure[0]!r} could mark decimals or thousands. "
            "Save the numbers without a thousands separator, or with commas between the cells.",
            unsure[1],
        )
    return {",": ""}
