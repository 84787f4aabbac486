"""Which mark separates a text's cells. Each is tried, and one must do better than all the others."""

import json
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.numerals import is_number
from swaynet.scenarios.files.rows import in_quotes, split

_SAMPLE_LINES, _SAMPLE_LETTERS = 50, 100_000
_CUT_OFF = r'^[^"]*"[^"]*$|^[^)]*\([^)]*$'  # half of a quotation or of a tuple


@dataclass(frozen=True)
class _Reading:
    separator: str
    line: int
    width: int
    misfits: int  # rows of another width
    ragged: bool  # some of them are below the top, and so are no titles
    torn: bool  # most rows have a cell that was cut out of something larger
    sense: float  # the share of cells that are numbers or times, or stand in two columns as nodes do
    decimal_commas: bool  # every comma stands in a number

    def beats(self, other: "_Reading", suffix: str) -> bool:
        if self.torn != other.torn:
            return other.torn
        if "," in (self.separator, other.separator) and (self.decimal_commas or other.decimal_commas):
            return self.decimal_commas
        neater, plainer = self.misfits < other.misfits, self.sense > other.sense
        if self.separator == " ":  # text is full of spaces, so they need more to speak for them
            mixed_blanks = other.separator == "\t" and other.ragged and not self.ragged
            much_plainer = self.sense > 0.5 >= other.sense or self.sense == 1 > other.sense
            return mixed_blanks or (much_plainer and self.misfits <= other.misfits)
        if other.separator == " ":
            expected = self.separator == "\t" or suffix == ".csv"
            plainer = self.sense > 0.5 or (plainer and (self.misfits <= other.misfits or other.sense <= 0))
            return (neater or plainer or expected) and not other.beats(self, suffix)
        if self.sense > 0.5 >= other.sense or (neater and self.sense > 0 and other.sense <= 0.5):
            return True
        return (neater or plainer) and self.misfits <= other.misfits and self.sense >= other.sense


def find_separator(document: Document, text: str) -> str:
    """Judged on the top of the text. The readers then hold every row to it."""
    top = re.match(rf"(\s*\S.*\n){{0,{_SAMPLE_LINES}}}", text)
    sample = text[: max(text.rfind("\n", 0, _SAMPLE_LETTERS), top.end() if top else 0) + 1]
    tried = (_reading(sample, mark) for mark in "\t;|, " if mark in sample)
    readings = [reading for reading in tried if reading]
    best = [
        one
        for one in readings
        if not any(
            other.beats(one, document.suffix) and not one.beats(other, document.suffix) for other in readings
        )
    ] or readings
    if len(best) > 1:
        choices = " or ".join(
            f"{one.width} cells with separator = {json.dumps(one.separator)}" for one in best
        )
        raise document.error(f"the rows could have {choices}. Set one beside file.", best[0].line)
    return best[0].separator if best else " "


def _reading(sample: str, separator: str) -> _Reading | None:
    rows = split(sample, separator)
    filled = rows.count(rows.cells != "")
    is_split = filled[filled > 0] > 1
    if not is_split.any() or 2 * is_split.sum() < len(is_split) or not (is_split[-1] or is_split.sum() > 1):
        return None
    width = int(np.bincount(rows.widths[filled > 1]).argmax())
    fits = (rows.widths == width) & (filled > 0)
    pieces = rows.cells.str.contains(_CUT_OFF + (r"|^[,;|]|[,;|]$" if separator == " " else ""))
    whole = [cell for cell in rows.cells.filter(pieces).unique() if in_quotes(cell) in sample]
    cut = rows.count(pieces & ~rows.cells.is_in(whole))
    cells = rows.cells.filter(np.repeat(fits, rows.widths))
    grid = pl.DataFrame({"cell": cells, "column": np.arange(len(cells)) % width, "number": is_number(cells)})
    paired = pl.col("column").n_unique().over("cell") > 1
    sensible = pl.col("number") | paired | pl.col("cell").str.contains(r"^[\d/.-]+ \d\d?:[\d:.+Z-]+$")
    commas = grid.filter(pl.col("cell").str.contains(",", literal=True))["number"]
    # Spaces tear "site 1" and "site 2" into a column that says only site.
    last_words = (
        grid[width * int(fits.sum() > 3) :]
        .select("column", word=pl.col("cell").str.extract(r"(\p{L}+)$"))
        .unique()
    )
    constant = last_words.filter(pl.col("column").is_unique()).drop_nulls()
    prefixed = separator == " " and fits.sum() > 1 and (constant["column"] < width - 1).any()
    return _Reading(
        separator,
        line=int(rows.lines[fits.argmax()]),
        width=width,
        misfits=len(is_split) - int(fits.sum()),
        ragged=bool(((filled > 0) & ~fits)[fits.argmax() :].any()),
        torn=bool(2 * (cut[fits] > 0).sum() > fits.sum()),
        sense=-1 if prefixed else grid.filter(pl.col("cell") != "").select(sensible.mean()).item(),
        decimal_commas=separator != "," and commas.any() and commas.all() and (separator != " " or width > 2),
    )
