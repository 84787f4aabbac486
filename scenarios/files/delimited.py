"""Splitting text into rows of cells, and finding the mark that separates them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from swaynet.primitives.structs import Ints
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.files.numerals import CELLS_AT_ONCE, is_number
from swaynet.scenarios.schema.files import SEPARATORS

COMMENT_LINE = re.compile(r"^\s*(#(\s|#|$)|%(\s|%|$)|//\s)")
_QUOTED = r'"((?:[^"]|"")*)"'
_HEADING = r"\p{L}\S* [(\[](?i:[nµum]?s(ec)?|min|days|%|[kmgt]?i?b(it|ps|/s|it/s))[)\]](\s|$)"
# A tuple is one word, as are a closing comment and a heading with its unit.
_WORD = rf"{_QUOTED}\S*|\([^()]*, [^()]*\)\S*|#(\s.*)?$|{_HEADING}|\S+"
_SAMPLE_LINES, _SAMPLE_LETTERS = 50, 100_000
_MARK_NAMES = {mark: name for name, mark in SEPARATORS.items()}
_CUT_OFF = r'^[^"]*"[^"]*$|^[^)]*\([^)]*$'  # half of a quotation or of a tuple


@dataclass(frozen=True)
class Rows:
    """All cells in one series, stripped. `widths` and `lines` give each row's count of cells and its line."""

    cells: pl.Series
    widths: Ints
    lines: Ints
    continued: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # further lines of quoted cells

    @classmethod
    def of(cls, numbered: Iterable[tuple[int, list[str]]]) -> Self:
        chunks, cells, widths, lines = [], [], [], []
        for line, row in numbered:
            cells += row
            widths.append(len(row))
            lines.append(line)
            if len(cells) > CELLS_AT_ONCE:
                chunks.append(pl.Series(cells, dtype=pl.String))
                cells = []
        joined = pl.concat([*chunks, pl.Series(cells, dtype=pl.String)], rechunk=True)
        return cls(joined.str.strip_chars(), np.array(widths, np.int64), np.array(lines, np.int64))

    def count(self, marked: pl.Series) -> Ints:
        """Counts the marked cells of each row."""
        totals = np.zeros(len(marked) + 1, np.int32)
        totals[1:] = marked.to_numpy()
        np.cumsum(totals, out=totals)
        return np.diff(totals[np.cumsum(self.widths)], prepend=0).astype(np.int64, copy=False)


def in_quotes(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def split(text: str, separator: str, file: InputFile | None = None) -> Rows:
    """Splits by RFC 4180, or for a space at runs of blanks. Bad quoting is refused if `file` is given."""
    if separator != " " and '"' in text:
        quoted = Rows.of(_records(text.split("\n"), separator, file))
        return replace(quoted, continued=np.flatnonzero(np.bincount(quoted.lines) == 0)[1:])
    lines = pl.Series(text.split("\n"))
    kept = ~lines.str.contains(COMMENT_LINE.pattern) & (lines.str.strip_chars(",; \t") != "")
    if separator == " ":
        rows = lines.filter(kept).str.strip_chars_end(",; \t").str.extract_all(_WORD)
    else:
        rows = lines.filter(kept).str.split(separator)
    widths = rows.list.len().to_numpy().astype(np.int64)
    cells = rows.filter(widths > 0).explode()
    del lines, rows
    if separator == " " and "#" in text:
        comments = cells.str.contains(r"^#(\s|$)")
        widths, cells = widths - Rows(cells, widths, widths).count(comments), cells.filter(~comments)
    numbers = np.flatnonzero(kept.to_numpy()) + 1
    if separator == " " and '"' in text:
        unclosed = Rows(cells, widths, numbers).count(cells.str.contains(r'^"[^"]*$')) > 0
        if file and unclosed.any():
            raise file.error(
                "a quote opens here and is not closed on this line. Close it.", numbers[unclosed][0]
            )
        inner = cells.str.extract(f"^{_QUOTED}$").str.replace_all('""', '"', literal=True)
        cells = inner.zip_with(inner.is_not_null(), cells)
    has_blanks = re.search(r"[^\S\n]", text)  # stripping copies every cell
    return Rows(cells.str.strip_chars() if has_blanks else cells, widths, numbers)


def _records(lines: list[str], separator: str, file: InputFile | None) -> Iterator[tuple[int, list[str]]]:
    start = 0

    def fed() -> Iterator[str]:
        # A comment may hold a lone quote, and a quoted cell a line that starts like a comment.
        return (
            "" if n == start and COMMENT_LINE.match(line) else line + "\n" for n, line in enumerate(lines)
        )

    reader = csv.reader(fed(), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if file and reader.line_num > start + 1:  # only here can a lenient reading swallow rows
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield start + 1, row
            start = reader.line_num
    except csv.Error as error:
        if file:
            raise file.error(
                f"a quote opens here and is not closed ({error}). Close it.", start + 1
            ) from None


@dataclass(frozen=True)
class _Fit:
    """How well one separator splits a sample of the text."""

    separator: str
    line: int
    width: int
    misfits: int  # rows of another width
    ragged: bool  # some of them are below the top, and so are no titles
    cuts_cells: bool  # most rows have a cell that was cut out of something larger
    plausible: float  # the share of cells that are numbers or times, or stand in two columns as nodes do
    decimal_commas: bool  # every comma stands in a number

    def beats(self, other: "_Fit", suffix: str) -> bool:
        if self.cuts_cells != other.cuts_cells:
            return other.cuts_cells
        if "," in (self.separator, other.separator) and (self.decimal_commas or other.decimal_commas):
            return self.decimal_commas
        fewer_misfits, likelier = self.misfits < other.misfits, self.plausible > other.plausible
        if self.separator == " ":  # text is full of spaces, so they need more to speak for them
            mixed_blanks = other.separator == "\t" and other.ragged and not self.ragged
            far_likelier = self.plausible > 0.5 >= other.plausible or self.plausible == 1 > other.plausible
            return mixed_blanks or (far_likelier and self.misfits <= other.misfits)
        if other.separator == " ":
            expected = self.separator == "\t" or suffix == ".csv"
            likelier = self.plausible > 0.5 or (
                likelier and (self.misfits <= other.misfits or other.plausible <= 0)
            )
            return (fewer_misfits or likelier or expected) and not other.beats(self, suffix)
        if self.plausible > 0.5 >= other.plausible or (
            fewer_misfits and self.plausible > 0 and other.plausible <= 0.5
        ):
            return True
        return (
            (fewer_misfits or likelier)
            and self.misfits <= other.misfits
            and self.plausible >= other.plausible
        )


def find_separator(document: Document, text: str) -> str:
    """Returns the separator that fits the top of the text better than every other."""
    top = re.match(rf"(\s*\S.*\n){{0,{_SAMPLE_LINES}}}", text)
    sample = text[: max(text.rfind("\n", 0, _SAMPLE_LETTERS), top.end() if top else 0) + 1]
    tried = (_fit(sample, mark) for mark in "\t;|, " if mark in sample)
    candidates = [fit for fit in tried if fit]
    best = [
        one
        for one in candidates
        if not any(
            other.beats(one, document.suffix) and not one.beats(other, document.suffix)
            for other in candidates
        )
    ] or candidates
    if len(best) > 1:
        choices = {
            f"for {fit.width} cells between {_MARK_NAMES[fit.separator]}s": {"separator": fit.separator}
            for fit in best
        }
        raise document.ambiguity("several marks could separate the cells.", best[0].line, choices)
    return best[0].separator if best else " "


def _fit(sample: str, separator: str) -> _Fit | None:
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
    is_plausible = pl.col("number") | paired | pl.col("cell").str.contains(r"^[\d/.-]+ \d\d?:[\d:.+Z-]+$")
    commas = grid.filter(pl.col("cell").str.contains(",", literal=True))["number"]
    # Spaces tear "site 1" and "site 2" into a column that says only site.
    last_words = (
        grid[width * int(fits.sum() > 3) :]
        .select("column", word=pl.col("cell").str.extract(r"(\p{L}+)$"))
        .unique()
    )
    constant = last_words.filter(pl.col("column").is_unique()).drop_nulls()
    prefixed = separator == " " and fits.sum() > 1 and (constant["column"] < width - 1).any()
    return _Fit(
        separator,
        line=int(rows.lines[fits.argmax()]),
        width=width,
        misfits=len(is_split) - int(fits.sum()),
        ragged=bool(((filled > 0) & ~fits)[fits.argmax() :].any()),
        cuts_cells=bool(2 * (cut[fits] > 0).sum() > fits.sum()),
        plausible=-1 if prefixed else grid.filter(pl.col("cell") != "").select(is_plausible.mean()).item(),
        decimal_commas=separator != "," and commas.any() and commas.all() and (separator != " " or width > 2),
    )
