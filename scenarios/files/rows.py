"""Text as rows of cells, at a given separator."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from swaynet.primitives.structs import Ints
from swaynet.scenarios.files.inputs import InputFile

COMMENT = re.compile(r"^\s*(#(\s|#|$)|%(\s|%|$)|//\s)")
_QUOTED = r'"((?:[^"]|"")*)"'
_WORD = rf"{_QUOTED}\S*|\([^()]*, [^()]*\)\S*|#(\s.*)?$|\S+"  # a tuple is one word, as is a closing comment
_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Rows:
    """All cells in one series, stripped. `widths` and `lines` give each row's count of cells and its line."""

    cells: pl.Series
    widths: Ints
    lines: Ints

    @classmethod
    def of(cls, numbered: Iterable[tuple[int, list[str]]]) -> Self:
        chunks, cells, widths, lines = [], [], [], []
        for line, row in numbered:
            cells += row
            widths.append(len(row))
            lines.append(line)
            if len(cells) > _CELLS_AT_ONCE:
                chunks.append(pl.Series(cells, dtype=pl.String))
                cells = []
        joined = pl.concat([*chunks, pl.Series(cells, dtype=pl.String)], rechunk=True)
        return cls(joined.str.strip_chars(), np.array(widths, np.int64), np.array(lines, np.int64))

    def count(self, marked: pl.Series) -> Ints:
        """How many cells of each row are marked."""
        totals = np.concatenate([[0], np.cumsum(marked.to_numpy())])
        return np.diff(totals[np.cumsum(self.widths)], prepend=0)


def in_quotes(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def split(text: str, separator: str, file: InputFile | None = None) -> Rows:
    """RFC 4180, or runs of blanks if the separator is a space. Bad quoting is refused if `file` is given."""
    if separator != " " and '"' in text:
        return Rows.of(_records(text.split("\n"), separator, file))
    lines = pl.Series([text]).str.split("\n").explode()
    kept = ~lines.str.contains(COMMENT.pattern) & (lines.str.strip_chars(",; \t") != "")
    if separator == " ":
        rows = lines.filter(kept).str.strip_chars_end(",; \t").str.extract_all(_WORD)
    else:
        rows = lines.filter(kept).str.split(separator)
    widths = rows.list.len().to_numpy().astype(np.int64)
    cells = rows.filter(widths > 0).explode()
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
    return Rows(cells.str.strip_chars(), widths, numbers)


def _records(lines: list[str], separator: str, file: InputFile | None) -> Iterator[tuple[int, list[str]]]:
    start = 0

    def fed() -> Iterator[str]:
        # A comment may hold a lone quote, and a quoted cell a line that starts like a comment.
        return ("" if n == start and COMMENT.match(line) else line + "\n" for n, line in enumerate(lines))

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
