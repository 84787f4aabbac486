"""Delimited text or a workbook as a grid of cells."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from swaynet.primitives.errors import suggest
from swaynet.primitives.structs import Floats, Ints
from swaynet.scenarios.files.delimited import Rows, find_separator, split
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.files.numerals import parse_numbers
from swaynet.scenarios.files.workbooks import workbook_rows

_EXCEL_HINT = re.compile(r'\A\s*"?sep=(.)"?.*', re.IGNORECASE)
_ARFF_PREAMBLE = re.compile(r"\A(?:[ \t]*(?:[%@].*)?\n)*?@data[ \t]*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Sheet:
    """Stripped text cells. `lines` and `widths` give each row's line in the file and its count of cells."""

    document: Document
    cells: pl.DataFrame
    lines: Ints
    widths: Ints
    header: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def separator(self) -> str | None:
        return self.document.chosen.get("separator")

    @property
    def usual_width(self) -> int:
        return int(np.bincount(self.widths).argmax())

    def keep(self, rows: np.ndarray) -> "Sheet":
        return replace(self, cells=self.cells.filter(rows), lines=self.lines[rows], widths=self.widths[rows])

    def below(self, rows: int) -> "Sheet":
        return replace(self, cells=self.cells[rows:], lines=self.lines[rows:], widths=self.widths[rows:])

    def column(self, index: int) -> pl.Series:
        """Named as a message would name it."""
        named = self.header is not None and self.header[index]
        return self.cells.to_series(index).alias(repr(named) if named else str(index))

    def find(self, wanted: int | str, key: str) -> int:
        source = self.document.source
        return find_column(source.file, self.header or [""] * self.cells.width, wanted, f"{source.key}.{key}")

    @property
    def named_width(self) -> int:
        """How many cells a row should have."""
        return max(k + 1 for k, name in enumerate(self.header) if name) if self.header else self.usual_width

    def numbers(self, indices: Iterable[int]) -> list[Floats]:
        return parse_numbers(self.document, [self.column(index) for index in indices], self.lines)

    def refuse(self, rows: np.ndarray | pl.Series, problem: str) -> None:
        """Names the first of the marked rows, if there is one."""
        if rows.any():
            raise self.document.error(problem, self.lines[np.asarray(rows).argmax()])

    def without_margins(self) -> "Sheet":
        """Spreadsheets pad a table with empty columns on either side."""
        filled = np.flatnonzero(self.cells.select((pl.all() != "").any()).row(0))
        cells = self.cells[:, int(filled[0]) : int(filled[-1]) + 1]
        return replace(self, cells=cells, widths=np.minimum(self.widths - filled[0], cells.width))


def read_sheet(document: Document, text: str | None = None) -> Sheet:
    """`text` takes the place of the document's own."""
    rows = workbook_rows(document) if document.is_workbook else _text_rows(document, text or document.text)
    used = rows.count(rows.cells != "") > 0
    if not used.any():
        raise document.error("the file has no rows. Give a file with data in it.")
    starts, widths = (np.cumsum(rows.widths) - rows.widths)[used], rows.widths[used]
    # One very long row, such as a paragraph of title, must not make every row that long.
    width = min(widths.max(), (4 * len(rows.cells) + 1_000_000) // len(widths))
    cells = rows.cells.str.normalize("NFC").append(pl.Series([""]))  # macOS keeps accents apart from letters
    columns = {str(k): cells.gather(np.where(k < widths, starts + k, len(cells) - 1)) for k in range(width)}
    sheet = Sheet(document, pl.DataFrame(columns), rows.lines[used], widths).without_margins()
    return replace(sheet, widths=np.full(len(sheet), sheet.cells.width)) if document.is_workbook else sheet


def _text_rows(document: Document, text: str) -> Rows:
    hint = _EXCEL_HINT.match(text)
    if preamble := hint or _ARFF_PREAMBLE.match(text):
        text = "\n" * preamble[0].count("\n") + text[preamble.end() :]
    separator = document.source.separator or (hint[1] if hint else find_separator(document, text))
    document.chosen["separator"] = separator
    return split(text, separator, document.source.file)


def normalised(name: str) -> str:
    """What is left of a name without its letter case, width and final full stop."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def find_column(file: InputFile, names: Iterable[str], wanted: int | str, key: str) -> int:
    """A column by index or by name. Letter case matters only between names that differ by it alone."""
    listed = list(names)
    if isinstance(wanted, int):
        if not -len(listed) <= wanted < len(listed):
            raise file.error(f"{key} is {wanted}, but the columns are numbered 0 to {len(listed) - 1}.")
        return wanted % len(listed)
    folded = wanted.strip().casefold()
    matches = [index for index, name in enumerate(listed) if name == wanted]
    matches = matches or [index for index, name in enumerate(listed) if name.casefold() == folded]
    if len(matches) > 1:
        raise file.error(f"{key}: {len(matches)} columns are named {wanted!r}. Give an index from 0.")
    if not matches:
        hint = suggest(wanted, listed) if any(listed) else "The file has no header: give an index from 0."
        raise file.error(f"{key}: there is no column {wanted!r}. {hint}")
    return matches[0]
