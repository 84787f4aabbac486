"""Delimited text as a grid of cells, whatever its separator, quoting, titles, comments and empty rows."""

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from swaynet.primitives.errors import suggest
from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.files.numerals import is_empty, is_number, mostly_numbers, parse_numbers

_COMMENT = re.compile(r"\s*(#(\s|#|$)|%(\s|%|$)|//\s)")
_WORD = re.compile(r'"((?:[^"]|"")*)"|(\S+)')
_SAMPLE_ROWS = 200
_CHUNK_CELLS = 500_000


@dataclass(frozen=True)
class Sheet:
    """Stripped text cells. `lines` and `widths` give each row's line in the file and its count of cells."""

    file: InputFile
    cells: pl.DataFrame
    lines: np.ndarray
    widths: np.ndarray
    header: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, rows: np.ndarray) -> "Sheet":
        return replace(self, cells=self.cells.filter(rows), lines=self.lines[rows], widths=self.widths[rows])

    def column(self, index: int) -> pl.Series:
        """Named as a message would name it."""
        named = self.header is not None and self.header[index]
        return self.cells.to_series(index).alias(repr(named) if named else str(index))

    def numbers(self, indices: Iterable[int]) -> list[Floats]:
        return parse_numbers(
            self.file, [self.column(index) for index in indices], self.lines, self.separator == ";"
        )

    def require_rectangle(self) -> None:
        width = self.cells.width
        expected = _most_common(np.minimum(self.widths, width).tolist())
        odd = np.minimum(self.widths, width) != expected
        if odd.any():
            row = int(odd.argmax())
            raise self.file.error(
                f"this row has {self.widths[row]} cells where the others have {expected}. "
                "Correct or remove it.",
                self.lines[row],
            )


def loosely(name: str) -> str:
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


def read_sheet(file: InputFile) -> Sheet:
    text = unicodedata.normalize("NFC", file.text())  # macOS stores an accent apart from its letter
    sample = itertools.islice((line for line in _lines(text) if line.strip()), _SAMPLE_ROWS)
    separator = _separator(file, list(sample))
    rows = _rows(file, _lines(text), separator)
    widths: list[int] = []
    chunks, lines = [], []
    while chunk := list(
        itertools.islice(rows, _CHUNK_CELLS // max(widths[-1:] or [_CHUNK_CELLS // 100]) + 1)
    ):
        lines += [line for line, _ in chunk]
        widths += [len(cells) for _, cells in chunk]
        columns = itertools.zip_longest(*(cells for _, cells in chunk), fillvalue="")
        chunks.append(pl.DataFrame({str(index): column for index, column in enumerate(columns)}))
    if not chunks:
        raise file.error("the file has no rows. Give a file with data in it.")
    cells = pl.concat(chunks, how="diagonal").fill_null("")
    return _without_margins(Sheet(file, cells, np.array(lines), np.array(widths), separator=separator))


def split_header(sheet: Sheet, given: bool | None, guess: Callable[[Sheet], bool]) -> Sheet:
    """Takes titles and the header off the top. `guess` decides where no column of numbers can."""
    top = sheet.cells.head(_SAMPLE_ROWS)
    numeric = [cells for cells in top if mostly_numbers(cells[1:]) or mostly_numbers(cells[2:])]
    width = _most_common(sheet.widths[:_SAMPLE_ROWS].tolist()[::-1])
    filled = top.select(pl.sum_horizontal(pl.all() != "")).to_series().to_numpy()
    words = sum(((~is_number(cells) & ~is_empty(cells)).to_numpy() for cells in numeric), np.zeros(len(top)))
    numbers = sum((is_number(cells).to_numpy() for cells in numeric), np.zeros(len(top)))
    wordy = (words > 0) & (words >= numbers)
    starts_with_word = ~(is_number(top.to_series()) | is_empty(top.to_series())).to_numpy()

    def is_title(row: int) -> bool:
        if filled[row] == 1 and (starts_with_word[row] or sheet.widths[row] == 1):
            return width > 1
        if numeric and starts_with_word[row] and (wordy[row + 1] and not numbers[row + 1]):
            return True
        misfit = sheet.widths[row] != width and filled[row] != width
        return bool(misfit and starts_with_word[row] and numbers[row] < max(width - 2, 1) and width > 1)

    titles = sum(1 for _ in itertools.takewhile(is_title, range(len(top) - 1)))
    if titles:
        note = f"{sheet.file.name}: read the text down to line {sheet.lines[titles - 1]} as a title."
        sheet = _without_margins(replace(sheet.keep(np.arange(len(sheet)) >= titles), notes=(note,)))
    if given is None:
        given = bool(wordy[titles]) or guess(sheet)
    if not given:
        return sheet
    header = sheet.cells.row(0)
    is_header = pl.all_horizontal(pl.nth(index) == name for index, name in enumerate(header))
    body = sheet.keep(~sheet.cells.select(is_header).to_series().to_numpy())  # joined files repeat it
    if not len(body):
        raise sheet.file.error("the file has a header and no rows. Give a file with data in it.")
    return replace(body, header=header)


def _without_margins(sheet: Sheet) -> Sheet:
    """Spreadsheets pad a table with empty columns on either side."""
    filled = [index for index, cells in enumerate(sheet.cells) if (cells != "").any()]
    cells = sheet.cells[:, filled[0] : filled[-1] + 1]
    return replace(sheet, cells=cells, widths=np.minimum(sheet.widths - filled[0], cells.width))


def _lines(text: str) -> Iterator[str]:
    """Comments become empty lines, so that line numbers stay true."""
    return ("\n" if _COMMENT.match(line) else line for line in io.StringIO(text, newline=None))


def _rows(file: InputFile, lines: Iterable[str], separator: str | None) -> Iterator[tuple[int, list[str]]]:
    if separator is None:
        for number, line in enumerate(lines, 1):
            line = line.rstrip(",; \t\n")
            words = _WORD.findall(re.split(r"\s#(?:\s|$)", line)[0] if '"' not in line else line)
            if words:
                yield number, [quoted.replace('""', '"').strip() or bare for quoted, bare in words]
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if reader.line_num > start and any(cell.count(separator) > 1 and "\n" in cell for cell in row):
                raise file.error("a quote opens here and swallows the rows below. Close it.", start)
            if any(cells):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise file.error(f"{error}. Look for a quote that is never closed.", start) from None


def _separator(file: InputFile, sample: list[str]) -> str | None:
    """The first separator that splits most lines, or None for runs of spaces.

    The comma comes last, because files with another separator may use it as their decimal mark.
    """
    for separator in "\t;|,":
        split = [
            sum(map(bool, map(str.strip, next(csv.reader([line[:100_000]], delimiter=separator))))) > 1
            for line in sample
        ]
        if sample and 2 * sum(split) >= len(split) and split[-1] | (sum(split) > 1):
            spaced_alike = len({len(cells) for _, cells in _rows(file, sample, None)}) == 1
            return None if separator == "\t" and not all(split) and spaced_alike else separator
    return None


def _most_common(values: list[int]) -> int:
    return Counter(values).most_common(1)[0][0]
