"""Square matrices of latencies, weights or influence, with or without labels."""

import functools
import io
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from swaynet.primitives.errors import first_few
from swaynet.primitives.limits import MAX_AGENTS, MAX_EDGES, MAX_STATE, refuse_above
from swaynet.primitives.structs import FloatRows
from swaynet.scenarios.files.document import Document, reading
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.headers import are_units, heads_edges
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.files.numerals import is_empty, is_number, is_word, mostly_numbers
from swaynet.scenarios.files.sheet import Sheet, read_sheet

_MARKET_ENTRY = r"(?im)^(?![ \t]*%|([ \t]*[-+]?(\d++\.?\d*+|\.\d+|inf\w*|nan)(e[-+]?\d+)?(?!\S))*[ \t]*$)"


@dataclass(frozen=True)
class Matrix:
    """An empty cell is NaN."""

    file: InputFile
    values: FloatRows
    labels: list[str] | None
    heading: list[str] | None = None  # above a small matrix, words may be labels or a title
    notes: tuple[str, ...] = ()
    chosen: dict[str, Any] = field(default_factory=dict)  # how the file was read

    def ordered_for(self, names: list[str], key: str) -> FloatRows:
        """With a row and a column for each agent, in the agents' order."""
        position = {label.casefold(): index for index, label in enumerate(self.labels or self.heading or [])}
        unlabelled = [name for name in names if name.casefold() not in position]
        if not unlabelled:
            order = [position[name.casefold()] for name in names]
            return self.values[np.ix_(order, order)]
        if len(self.values) != len(names):
            size = len(self.values)
            raise self.file.error(
                f"{key} is {size}×{size}, but there are {len(names)} agents. "
                f"Set agents.count = {size}, or give a matrix of that size."
            )
        if self.labels and not (_counts_up(self.labels) or names == [str(k) for k in range(len(names))]):
            raise self.file.error(
                f"{key} has no row for the agents {first_few(unlabelled)}. "
                "Label the rows with the agents' names, or remove the labels."
            )
        return self.values


@functools.lru_cache(maxsize=2)
def read_matrix(source: Source) -> Matrix:
    document = Document(source)
    if document.format_among((PLAIN, "matrix-market"), "a matrix") == PLAIN:
        matrix = sheet_matrix(read_sheet(document))
    else:
        entries = market_entries(document)
        refuse_above(MAX_STATE, entries.shape[0] ** 2, document.name, "cells", "Use an edge attribute.")
        matrix = Matrix(source.file, entries.toarray(), None)
        if unlisted := matrix.values.size - entries.nnz:
            document.note(f"{unlisted:,} of its cells are not listed, and so are 0.")
    size, labelled = len(matrix.values), "with" if matrix.labels else "without"
    notes, chosen = document.close()
    summary = f"{document.name}: a {size}×{size} matrix {labelled} labels. {reading(chosen)}"
    return replace(matrix, notes=(*notes, summary), chosen=chosen)


def market_entries(document: Document) -> Any:
    """A square Matrix Market file as a sparse array of coordinates."""
    from scipy import io as scipy_io
    from scipy import sparse

    text = re.sub(r"(?i)\A\s*%+ ?matrixmarket", "%%MatrixMarket", document.text)
    if bad := re.search(_MARKET_ENTRY, document.text):  # SciPy would read 1,5 as 1
        line = document.text.count("\n", 0, bad.start()) + 1
        raise document.error("Matrix Market has only numbers here, with a decimal point. Correct it.", line)
    try:
        rows, columns, entries, _, kind, _ = scipy_io.mminfo(io.BytesIO(text.encode()))
        if rows != columns or kind == "complex":
            raise ValueError(f"it is {kind} and {rows}×{columns}, not real and square")
        if rows > MAX_AGENTS or entries > 2 * MAX_EDGES:
            raise ValueError(f"it is above the limit of {MAX_AGENTS:,} rows or {2 * MAX_EDGES:,} entries")
        text = text.replace(" integer ", " real ", 1)  # or a fraction would be cut off
        return sparse.coo_array(scipy_io.mmread(io.BytesIO(text.encode())), dtype=float)
    except (ValueError, OverflowError) as error:
        raise document.error(f"it cannot be read as Matrix Market ({error}). Correct it.") from None


def label_column(sheet: Sheet) -> int | None:
    """The first or last column, if a row at the top repeats its words above columns of numbers."""
    width = sheet.cells.width
    for index in (0, width - 1) if width > 3 and mostly_numbers(sheet.column(width // 2)) else ():
        side = set(sheet.column(index).filter(is_word(sheet.column(index))))
        for cells in sheet.cells[:5].iter_rows():
            repeated = len(side.intersection(cells) - {cells[index]})
            if repeated > max(width / 2, 2):
                return index
    return None


def _labels_first(sheet: Sheet) -> Sheet:
    """Other columns of words, such as remarks, are left out."""
    side = label_column(sheet)
    if side is None:
        return sheet
    kept = [k for k, cells in enumerate(sheet.cells) if is_number(cells).any() or is_word(cells).sum() < 3]
    if len({side, *kept}) < sheet.cells.width:
        sheet.document.note("left out a column of words beside the matrix.")
    return replace(sheet, cells=sheet.cells[:, [side, *(k for k in kept if k != side)]])


def sheet_matrix(sheet: Sheet) -> Matrix:
    sheet, document, file = _labels_first(sheet), sheet.document, sheet.document.source.file
    counts = sum(is_number(cells).to_numpy().astype(int) for cells in sheet.cells)
    is_data = np.cumsum(2 * np.asarray(counts) >= max(np.median(counts), 1)) > 0
    above, body = sheet.keep(~is_data), sheet.keep(is_data)
    if not len(body):
        raise file.error("the file has no rows of numbers. Give a square matrix.")
    used = [index for index, cells in enumerate(body.cells) if (cells != "").any()]
    columns = list(range(used[0], used[-1] + 1))
    if len(above) > 1 and are_units(above.cells.row(-1)):
        document.note(f"read line {above.lines[-1]} as units, and left it out.")
        above = above.keep(above.lines < above.lines[-1])
    top = [cell for cell in above.cells.row(-1) if cell] if len(above) else []
    if heads_edges(top):
        raise file.error(
            "this is a list of edges, not a matrix. Give it as the topology, and name its "
            "column as an attribute.",
            above.lines[-1],
        )

    first_row = [cell for cell in body.cells.row(0)[columns[0] :] if cell]
    if _is_numbered_header(body, first_row, columns):
        top, body = first_row, body.keep(np.arange(len(body)) > 0)
    side = body.column(columns[0])
    labels = None
    worded = (~is_number(side) & ~is_empty(side)).sum() > len(side) / 2
    if worded or (len(columns) == len(body) + 1 and (top or _counts_up(side.to_list()))):
        labels, columns = side.to_list(), columns[1:]
    short = np.flatnonzero(body.widths < used[-1])  # the last row's diagonal may be left out
    if len(short):
        raise file.error("this row is shorter than the others. Complete it.", body.lines[short[0]])
    if len(columns) != len(body):
        raise file.error(
            f"from here on, the matrix has {len(body)} rows and {len(columns)} columns. "
            "It needs one of each for every agent.",
            body.lines[0],
        )
    values = np.column_stack(body.numbers(columns))
    header = top[-len(body) :] if len(top) in (len(body), len(body) + 1) else None
    if labels and header:
        values = _columns_in_row_order(file, values, labels, header)
    labels = labels or (header if len(above) and len(body) > 3 else None)
    if labels and len({label.casefold() for label in labels}) < len(labels):
        raise file.error("two rows or columns have the same label. Give each its own.")
    titles = above.lines[: -1 if header and len(above) else None]
    if len(titles):
        document.note(f"read the text down to line {titles[-1]} as a title.")
    return Matrix(file, values, labels, header)


def _is_numbered_header(body: Sheet, first_row: list[str], columns: list[int]) -> bool:
    """Labels that are numbers show themselves by an extra row, or by repeating down the side."""
    side = body.column(columns[0]).to_list()[1:]
    if len(body) == len(columns) + 1:
        return _counts_up(first_row)
    has_corner = len(first_row) == len(side) or not is_number(body.column(columns[0]))[0]
    return (
        len(body) > 2
        and has_corner
        and sorted(first_row[-len(side) :]) == sorted(side)
        and len(set(side)) == len(side)
        and all(cell.isdigit() for cell in side)
    )


def _counts_up(labels: list[str]) -> bool:
    return any(labels == [str(start + k) for k in range(len(labels))] for start in (0, 1))


def _columns_in_row_order(
    file: InputFile, values: FloatRows, rows: list[str], header: list[str]
) -> FloatRows:
    position = {label.casefold(): index for index, label in enumerate(header)}
    missing = [label for label in rows if label.casefold() not in position]
    if missing:
        raise file.error(f"no column is labelled {missing[0]!r}. Label the rows and the columns alike.")
    return values[:, [position[label.casefold()] for label in rows]]
