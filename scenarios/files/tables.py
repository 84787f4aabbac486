"""Labelled tables as typed columns: delimited text, Parquet, ARFF, LIBSVM, or data from Python."""

import functools
import io
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_STATE, refuse_above
from swaynet.primitives.threads import require_polars_threads
from swaynet.scenarios.files.accounting import HEADER, TITLE, USED, Reading
from swaynet.scenarios.files.document import Document, read
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.headers import FirstRow, split_header, without_totals
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.files.numerals import each_cell, is_number, numeric_columns
from swaynet.scenarios.files.sheet import Sheet, find_column, read_sheet

# What Weka and KEEL write, but the library refuses or, as with a fraction in an integer column, cuts off.
_ARFF_RESPELLINGS = (
    (r"^[ \t]*@relation\b.*", "@relation table"),
    (r"""^[ \t]*@attribute[ \t]+('[^']*'|"[^"]*"|[^\s{]+)[ \t]*(.*?)[ \t]*$""", r"@attribute \1 \2"),
    (r"""^(@attribute ('[^']*'|"[^"]*"|\S+)) (integer|real|numeric)\b.*""", r"\1 numeric"),
    (r"""^(@attribute ('[^']*'|"[^"]*"|\S+)) date\b.*""", r"\1 string"),
)


@dataclass(frozen=True)
class Table(Reading):
    """Columns of floats (NaN where empty) or of text. `names` are empty without a header."""

    file: InputFile
    names: list[str]
    columns: list[np.ndarray | pl.Series]
    lines: np.ndarray | None = None
    categorical: frozenset[int] = frozenset()  # the columns that the file or the scenario says are categories

    def sizes(self) -> dict[str, int]:
        return {"rows": len(self.columns[0]), "columns": len(self.columns), "features": len(self.columns) - 1}

    def find(self, wanted: int | str, key: str) -> int:
        return find_column(self.file, self.names, wanted, key)

    def title(self, column: int) -> str:
        return repr(self.names[column]) if self.names[column] else str(column)

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"


@functools.lru_cache(maxsize=2)
def read_table(source: Source) -> Table:
    readers = {PLAIN: _read_cells, "parquet": _read_parquet, "arff": _read_arff, "libsvm": _read_libsvm}
    return read(source, readers, "a table")


def table_as_file(data: Any) -> InputFile:
    """Returns a frame, an array whose last column is the label, or (features, labels), as a Parquet file."""
    require_polars_threads()
    stream = io.BytesIO()
    try:
        if isinstance(data, tuple):
            features, labels = data
            frame = _frame(features).with_columns(label=pl.Series(np.asarray(labels).ravel().tolist()))
        else:
            frame = _frame(data)
        frame.write_parquet(stream)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"population.data: {str(error).splitlines()[0]}. "
            "Give a data frame, an array whose last column is "
            "the label, or a pair (features, labels) of equal length."
        ) from None
    file = InputFile.of("", stream.getvalue())
    return InputFile(f"inputs/table-{file.sha256[:12]}.parquet", file.sha256, file.data)


def _frame(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if hasattr(data, "columns"):  # pandas, which Polars converts only with pyarrow
        data = {
            name: data[name].astype(object).where(data[name].notna(), None).tolist() for name in data.columns
        }
    if isinstance(data, dict):
        return pl.DataFrame({str(name): values for name, values in data.items()}, strict=False)
    array = np.asarray(data, float)
    return pl.DataFrame(array.reshape(len(array), -1), orient="row")


def _read_cells(document: Document) -> Table:
    sheet = without_totals(split_header(read_sheet(document), _is_header))
    sheet.use()
    odd = sheet.widths != sheet.usual_width
    sheet.refuse(
        odd,
        f"this row has {sheet.widths[odd.argmax()]} cells where the others have {sheet.usual_width}. "
        "Correct or remove it.",
    )
    is_guessed = sheet.separator in (",", " ") and document.source.separator is None
    if sheet.header and sheet.named_width < sheet.cells.width and is_guessed:
        raise document.ambiguity(
            f"the header names only {sheet.named_width} of {sheet.cells.width} columns, so a cell may have "
            "been split, as at a decimal comma. Put such cells in quotes.",
            sheet.lines[0],
            {"to take the cells as they are": {"separator": sheet.separator}},
        )
    names = [name.lstrip("#").strip() or name for name in sheet.header or [""] * sheet.cells.width]
    kept, as_text = list(range(len(names))), _categorical(document, names)
    if sheet.header and names[0].casefold() in ("", "unnamed: 0") and sheet.column(0).is_unique().all():
        kept = kept[1:]
        document.note("left out the first column, which only names the rows.")
    quoted = [name for name, cell in sheet.cells.row(0, named=True).items() if cell.startswith("'")]
    unquoted = pl.col(quoted).str.replace(r"^'([-+\d.eE]+)'$", "$1")
    sheet = replace(sheet, cells=sheet.cells.with_columns(unquoted))
    holds_numbers = numeric_columns(sheet.cells) | each_cell(sheet.cells, lambda cells: cells == "").all(
        axis=1
    )
    numeric = [index for index in kept if index not in as_text and holds_numbers[index]]
    numbers = dict(zip(numeric, sheet.numbers(numeric), strict=True))
    columns = [numbers.get(index, sheet.column(index)) for index in kept]
    declared = frozenset(place for place, index in enumerate(kept) if index in as_text)
    return Table(document.source.file, [names[index] for index in kept], columns, sheet.lines, declared)


def _categorical(document: Document, names: list[str]) -> frozenset[int]:
    source = document.source
    return frozenset(
        find_column(source.file, names, one, "population.categorical") for one in source.categorical or ()
    )


def _is_header(sheet: Sheet, first: FirstRow) -> bool | None:
    if first.is_wordy:
        return True if first.words >= first.recurring else None
    # pandas numbers the columns that have no name.
    counted = [cell == str(k) for k, cell in enumerate(first.cells[not first.cells[0] :])]
    if len(first.cells) > 3 and all(counted[:-1]) and (counted[-1] or first.words):
        return True
    label = sheet.cells.to_series(-1)
    is_new = len(sheet) > 6 and label[1:].n_unique() == 2 and label[0] not in label[1:]
    if numeric_columns(sheet.cells[1:]).any():
        return None if is_new and not first.recurring and not is_number(label)[0] and label[0] else False
    return is_new or not any(is_number(cells)[0] or cells[0] in cells[1:] for cells in sheet.cells)


def _read_parquet(document: Document) -> Table:
    require_polars_threads()
    file = document.source.file
    try:
        scan = pl.scan_parquet(io.BytesIO(document.data))
        cells = scan.select(pl.len()).collect().item() * scan.collect_schema().len()
        refuse_above(MAX_STATE, cells, file.name, "cells", "Use a part of the table.")
        frame = scan.drop("__index_level_0__", strict=False).collect()
    except pl.exceptions.PolarsError as error:
        raise file.error(f"this Parquet file is damaged ({error}). Export it again.") from None
    as_text = _categorical(document, frame.columns)
    columns: list[np.ndarray | pl.Series] = []
    for index, column in enumerate(frame):
        if column.dtype == pl.Duration:
            column = column.dt.total_seconds(fractional=True)
            document.note(f"read the durations in column {column.name!r} as seconds.")
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            raise file.error(f"column {column.name!r} holds {column.dtype}. Keep only numbers and text.")
        if index in as_text or not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            columns.append(column.cast(pl.String).fill_null("").str.strip_chars())
        elif column.cast(pl.Float64).is_infinite().any():
            raise file.error(f"column {column.name!r} holds an infinite value. Correct it.")
        else:
            columns.append(column.cast(pl.Float64).to_numpy())
    return Table(file, frame.columns, columns, None, as_text)


def _read_arff(document: Document) -> Table:
    """Reads ARFF. SciPy's reader refuses strings, accents and Weka's quoting, and drops extra cells."""
    import arff

    text = document.text
    for pattern, replacement in _ARFF_RESPELLINGS:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE | re.MULTILINE)
    try:
        found = arff.load(io.StringIO(text))
    except (arff.ArffException, ValueError) as error:
        raise document.error(f"it cannot be read as ARFF ({error}). Correct it.") from None
    declarations, rows = document.lines_matching(r"^\s*@"), document.lines_matching(r"^\s*[^%\s]")
    lines = rows[len(rows) - len(found["data"]) :]
    if not len(lines):
        raise document.error("the file has a header and no rows. Give a file with data in it.")
    document.claimed = {USED: lines, HEADER: declarations[declarations < lines[0]]}
    names, kinds = map(list, zip(*found["attributes"], strict=True))
    as_text = _categorical(document, names) | {k for k, kind in enumerate(kinds) if isinstance(kind, list)}
    columns: list[np.ndarray | pl.Series] = []
    for index, values in enumerate(zip(*found["data"], strict=True)):
        if kinds[index] != "NUMERIC" or index in as_text:
            columns.append(pl.Series(["" if value is None else str(value) for value in values]))
        elif np.isinf(numbers := np.array(values, float)).any():
            raise document.error(f"column {names[index]!r} holds an infinite value. Correct it.")
        else:
            columns.append(numbers)
    return Table(document.source.file, names, columns, lines, as_text)


def _read_libsvm(document: Document) -> Table:
    """Returns a LIBSVM file, with its label as the last column."""
    file = document.source.file
    labels: list[float] = []
    indices: list[int] = []
    values: list[float] = []
    lines, titles, rows = [], [], []
    for number, line in enumerate(document.text.split("\n"), 1):
        words = [word for word in line.partition("#")[0].split() if not word.startswith("qid:")]
        if not words:
            continue
        if not labels and words[0][0].isalpha() and not re.search(r"^\s*\S+\s+\d+:[-+\d.]", line):
            titles.append(number)
            continue
        try:
            entries = {int(index): float(value) for index, value in (word.split(":") for word in words[1:])}
            labels.append(float(words[0]))
            if (
                len(entries) < len(words) - 1
                or min(entries, default=0) < 0
                or np.isinf([*entries.values()]).any()
            ):
                raise ValueError
        except ValueError:
            raise file.error(
                "this is not a LIBSVM row. Write: label index:value index:value …", number
            ) from None
        lines.append(number)
        rows += [len(labels) - 1] * len(entries)
        indices += entries
        values += entries.values()
    if not indices:
        raise file.error("no row has a feature. Write: label index:value index:value …")
    document.claimed = {USED: np.array(lines), TITLE: np.array(titles, np.int64)}
    first = min(1, min(indices))
    width = max(indices) + 1 - first
    refuse_above(MAX_STATE, len(labels) * width, file.name, "cells", "Use fewer rows or features.")
    features = np.zeros((width, len(labels)))
    features[np.array(indices) - first, rows] = values
    return Table(file, [""] * (width + 1), [*features, np.array(labels)], np.array(lines))
