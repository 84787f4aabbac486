"""Labelled tables as typed columns: delimited text, Parquet, LIBSVM, or arrays and frames from Python."""

import functools
import io
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_STATE, refuse_above
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.files.numerals import is_number, mostly_numbers
from swaynet.scenarios.files.sheet import Sheet, find_column, read_sheet, split_header

_LIBSVM_ROW = re.compile(rb"^[ \t]*[-+\d.]+([ \t]+\d+:[-+\d.eE]+)+[ \t]*(#.*)?$", re.MULTILINE)


@dataclass(frozen=True)
class Table:
    """A column is floats (NaN where empty) or text. `names` are empty without a header."""

    file: InputFile
    names: list[str]
    columns: list[np.ndarray | pl.Series]
    lines: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def find(self, wanted: int | str, key: str) -> int:
        return find_column(self.file, self.names, wanted, key)

    def title(self, column: int) -> str:
        return repr(self.names[column]) if self.names[column] else str(column)

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"


@functools.lru_cache(maxsize=2)
def read_table(source: Source) -> Table:
    file, header, categorical = source.file, source.header, source.categorical or ()
    if file.data.startswith(b"PAR1"):
        return _read_parquet(file, categorical)
    if _LIBSVM_ROW.search(file.data[:1_000_000].replace(b"\r", b"\n")):
        return _read_libsvm(file)
    sheet = split_header(read_sheet(file), header, _starts_with_header)
    sheet.require_rectangle()
    names = [name.lstrip("#").strip() or name for name in sheet.header or [""] * sheet.cells.width]
    as_text = {find_column(file, names, column, "population.categorical") for column in categorical}
    kept, notes = list(range(len(names))), sheet.notes
    if sheet.header and names[0].casefold() in ("", "unnamed: 0") and sheet.column(0).is_unique().all():
        kept, notes = (
            kept[1:],
            (*notes, f"{file.name}: left out the first column, which only names the rows."),
        )
    numeric = [index for index in kept if index not in as_text and _holds_numbers(sheet.column(index))]
    numbers = dict(zip(numeric, sheet.numbers(numeric), strict=True))
    columns = [numbers.get(index, sheet.column(index)) for index in kept]
    return Table(file, [names[index] for index in kept], columns, sheet.lines, notes)


def table_as_file(data: Any) -> InputFile:
    """A frame, an array whose last column is the label, or (features, labels), as a Parquet file."""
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


def _holds_numbers(cells: pl.Series) -> bool:
    return mostly_numbers(cells) or bool((cells == "").all())


def _starts_with_header(sheet: Sheet) -> bool:
    """For a first row that is not words above numbers."""
    first = sheet.cells.row(0)
    if len(first) > 3 and [cell for cell in first if cell] == [
        str(k) for k in range(len(first) - (not first[0]))
    ]:
        return True  # the column numbers that pandas writes
    texts = [cells for cells in sheet.cells if not mostly_numbers(cells[1:])]
    return len(texts) == len(first) and not any(
        is_number(cells)[0] or cells[0] in cells[1:] for cells in texts
    )


def _read_parquet(file: InputFile, categorical: tuple[int | str, ...]) -> Table:
    try:
        scan = pl.scan_parquet(io.BytesIO(file.data))
        cells = scan.select(pl.len()).collect().item() * scan.collect_schema().len()
        refuse_above(MAX_STATE, cells, file.name, "cells", "Use a part of the table.")
        frame = scan.drop("__index_level_0__", strict=False).collect()
    except pl.exceptions.PolarsError as error:
        raise file.error(f"this Parquet file is damaged ({error}). Export it again.") from None
    as_text = {find_column(file, frame.columns, column, "population.categorical") for column in categorical}
    columns: list[np.ndarray | pl.Series] = []
    for index, column in enumerate(frame):
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            raise file.error(f"column {column.name!r} holds {column.dtype}. Keep only numbers and text.")
        if index in as_text or not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            columns.append(column.cast(pl.String).fill_null("").str.strip_chars())
        elif column.cast(pl.Float64).is_infinite().any():
            raise file.error(f"column {column.name!r} holds an infinite value. Correct it.")
        else:
            columns.append(column.cast(pl.Float64).to_numpy())
    return Table(file, frame.columns, columns)


def _read_libsvm(file: InputFile) -> Table:
    """The label becomes the last column, as in other tables."""
    labels: list[float] = []
    indices: list[int] = []
    values: list[float] = []
    lines, rows = [], []
    for number, line in enumerate(file.text().splitlines(), 1):
        words = line.partition("#")[0].split()
        if not words or (not labels and not re.match(r"[-+\d.]+$", words[0])):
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
    first = min(1, *indices[:1], min(indices))
    width = max(indices) + 1 - first
    refuse_above(MAX_STATE, len(labels) * width, file.name, "cells", "Use fewer rows or features.")
    features = np.zeros((width, len(labels)))
    features[np.array(indices) - first, rows] = values
    return Table(file, [""] * (width + 1), [*features, np.array(labels)], np.array(lines))
