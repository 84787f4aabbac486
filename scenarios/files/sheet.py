"""Delimited text or a workbook as a grid of cells."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from swaynet.primitives.errors import suggest
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.primitives.threads import require_polars_threads
from swaynet.scenarios.files.accounting import HEADER, USED
from swaynet.scenarios.files.delimited import find_separator, split
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.files.numerals import CELLS_AT_ONCE, each_cell, parse_numbers
from swaynet.scenarios.files.workbooks import workbook_rows

_EXCEL_HINT = re.compile(r'\A\s*"?sep=(.)"?.*', re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """Stripped text cells. `lines` and `widths` give each row's line in the file and its count of cells."""

    document: Document
    cells: pl.DataFrame
    lines: Ints
    widths: Ints
    continued: Ints  # the further lines of cells in quotes
    header: tuple[str, ...] | None = None
    claimed: Mapping[str, Ints] = field(default_factory=dict)  # lines that are no rows, by reason
    units: tuple[str, ...] = ()  # the row of units below the header

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def separator(self) -> str | None:
        return self.document.chosen.get("separator")

    @property
    def usual_width(self) -> int:
        return int(np.bincount(self.widths).argmax())

    def leave_out(self, rows: np.ndarray | pl.Series, reason: str) -> "Sheet":
        """Returns the sheet without the marked rows, whose lines are counted under `reason`."""
        marked = np.asarray(rows)
        if not marked.any():
            return self
        return replace(
            self,
            cells=self.cells.filter(~marked),
            lines=self.lines[~marked],
            widths=self.widths[~marked],
            claimed={
                **self.claimed,
                reason: np.r_[self.claimed.get(reason, self.lines[:0]), self.lines[marked]],
            },
        )

    def below(self, rows: int, reason: str) -> "Sheet":
        return self.leave_out(np.arange(len(self)) < rows, reason)

    def below_units(self) -> "Sheet":
        """Returns the sheet with its first row as the row of units."""
        return replace(self.below(1, "units"), units=self.cells.row(0))

    def use(self) -> None:
        """Tells the document that the rows which are left are its data."""
        self.document.claimed = {USED: np.r_[self.lines, self.continued], **self.claimed}

    def title(self, index: int) -> str:
        """Returns a column as a message names it."""
        return repr(self.header[index]) if self.header and self.header[index] else str(index)

    def column(self, index: int) -> pl.Series:
        return self.cells.to_series(index)

    def find(self, wanted: int | str, key: str) -> int:
        source = self.document.source
        return find_column(source.file, self.header or [""] * self.cells.width, wanted, f"{source.key}.{key}")

    @property
    def named_width(self) -> int:
        """How many cells a row should have."""
        return max(k + 1 for k, name in enumerate(self.header) if name) if self.header else self.usual_width

    def numbers(self, indices: list[int]) -> FloatRows:
        """Returns these columns as floats, each as a row."""
        if not indices:
            return np.zeros((0, len(self)))
        return parse_numbers(
            self.document, self.cells[:, indices], list(map(self.title, indices)), self.lines
        )

    def refuse(self, rows: np.ndarray | pl.Series, problem: str) -> None:
        """Refuses the file if a row is marked, and names the first."""
        if rows.any():
            raise self.document.error(problem, self.lines[np.asarray(rows).argmax()])

    def without_margins(self) -> "Sheet":
        """Returns the sheet without the empty columns with which spreadsheets pad a table."""
        filled = np.flatnonzero(each_cell(self.cells, lambda cells: cells != "").any(axis=1))
        cells = self.cells[:, int(filled[0]) : int(filled[-1]) + 1]
        return replace(self, cells=cells, widths=np.minimum(self.widths - filled[0], cells.width))


def read_sheet(document: Document, text: str | None = None) -> Sheet:
    """Returns the document's rows, or those of `text` in its place."""
    require_polars_threads()
    claimed = {}
    if document.is_workbook:
        rows = workbook_rows(document)
    else:
        text, separator = text or document.text, document.source.separator
        if hint := _EXCEL_HINT.match(text):
            above = hint[0].count("\n")
            text, separator = "\n" * above + text[hint.end() :], separator or hint[1]
            claimed[HEADER] = np.array([above + 1])
        document.chosen["separator"] = separator = separator or find_separator(document, text)
        rows = split(text, separator, document.source.file)
    used = rows.count(rows.cells != "") > 0
    if not used.any():
        raise document.error("the file has no rows. Give a file with data in it.")
    starts, widths = (np.cumsum(rows.widths) - rows.widths)[used], rows.widths[used]
    # One very long row, such as a paragraph of title, must not make every row that long.
    width = min(widths.max(), (4 * len(rows.cells) + 1_000_000) // len(widths))
    # macOS keeps accents apart from letters.
    cells = rows.cells if text and text.isascii() else rows.cells.str.normalize("NFC")
    columns: dict[str, pl.Series] = {}
    for block in np.array_split(np.arange(width), min(width, 1 + width * len(widths) // CELLS_AT_ONCE)):
        places = block[:, None]
        indices = pl.Series((starts + places).ravel(), dtype=pl.UInt32)
        gathered = cells.gather(indices.scatter(np.flatnonzero(places >= widths), None)).fill_null("")
        columns |= {str(k): gathered.slice((k - block[0]) * len(widths), len(widths)) for k in block}
    sheet = Sheet(
        document, pl.DataFrame(columns), rows.lines[used], widths, rows.continued, None, claimed
    ).without_margins()
    return replace(sheet, widths=np.full(len(sheet), sheet.cells.width)) if document.is_workbook else sheet


def normalised(name: str) -> str:
    """Returns a name without its letter case, width and final full stop."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def find_column(file: InputFile, names: Iterable[str], wanted: int | str, key: str) -> int:
    """Finds a column by index or name. Letter case matters only between names that differ by it alone."""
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


def unlike_spellings(names: Iterable[str]) -> Iterator[str]:
    """Yields a problem for each name that an earlier one spells in another way."""
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(normalised(name), name)) != name:
            yield (
                f"{name!r} and {other!r} differ only in letter case, width or a full stop. Spell them alike."
            )
