"""Square matrices of latencies, weights or influence, with or without labels."""

import functools
import io
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from swaynet.primitives.limits import MAX_AGENTS, MAX_EDGES, MAX_STATE, refuse_above
from swaynet.primitives.structs import FloatRows
from swaynet.primitives.units import quantity_of
from swaynet.scenarios.files.accounting import HEADER, TITLE, USED, Reading, counts_up, match_names
from swaynet.scenarios.files.document import Document, read
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.headers import are_units, heads_edges
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.files.numerals import each_cell, is_empty, is_number, is_word, mostly_numbers
from swaynet.scenarios.files.quantities import WORDS_LIKE_UNITS, Quantities, has_unit, read_block, unit_in
from swaynet.scenarios.files.sheet import Sheet, read_sheet

_MARKET_ENTRY = r"(?im)^(?![ \t]*%|([ \t]*[-+]?(\d++\.?\d*+|\.\d+|inf\w*|nan)(e[-+]?\d+)?(?!\S))*[ \t]*$)"


@dataclass(frozen=True)
class Matrix(Reading):
    """A square of numbers from a file. An empty cell is NaN."""

    file: InputFile
    cells: Quantities
    labels: list[str] | None
    heading: list[str] | None = None  # above a small matrix, words may be labels or a title

    @property
    def values(self) -> FloatRows:
        """The numbers as they are written."""
        return self.cells.numbers

    def sizes(self) -> dict[str, int]:
        return {"rows": len(self.values)}

    def ordered_for(self, names: list[str], key: str, notes: list[str] | None = None) -> Quantities:
        """Returns the cells with a row and a column for each agent, in order. Adds to `notes`."""
        labels, size, what = self.labels or self.heading or [], len(self.values), f"{self.file.name}: {key}"
        notes, order = [] if notes is None else notes, match_names(labels, names, what)
        if order is not None:
            if size > len(names):
                notes.append(f"{what} has {size - len(names):,} rows of no agent, which are not used.")
            return self.cells[np.ix_(order, order)]
        if size != len(names):
            raise self.file.error(
                f"{key} is {size}×{size}, but there are {len(names)} agents. "
                f"Set agents.count = {size}, or give a matrix of that size."
            )
        if self.labels and not (counts_up(self.labels) or names == [str(k) for k in range(size)]):
            raise self.file.error(
                f"no label of {key} is an agent's name, such as {names[0]}. "
                "Label the rows with the agents' names, or remove the labels."
            )
        if labels or not counts_up(names):
            notes.append(f"{what} goes to the agents by position, so its first row is {names[0]}'s.")
        return self.cells


@functools.lru_cache(maxsize=2)
def read_matrix(source: Source) -> Matrix:
    readers = {
        PLAIN: lambda document: sheet_matrix(read_sheet(document)),
        "matrix-market": _read_market,
    }
    matrix = read(source, readers, "a matrix")
    size, labelled = len(matrix.values), "with" if matrix.labels else "without"
    summary = f"{source.file.name}: a {size}×{size} matrix {labelled} labels. {matrix.describe()}"
    return replace(matrix, notes=(*matrix.notes, summary))


def _read_market(document: Document) -> Matrix:
    entries = market_entries(document)
    refuse_above(MAX_STATE, entries.shape[0] ** 2, document.name, "cells", "Use an edge attribute.")
    if unlisted := entries.shape[0] ** 2 - entries.nnz:
        document.note(f"{unlisted:,} of its cells are not listed, and so are 0.")
    if repeats := entries.nnz - entries.tocsr().nnz:
        raise document.error(f"{repeats:,} entries repeat a cell. List each cell once.")
    return Matrix(document.source.file, Quantities(entries.toarray()), None)


def market_entries(document: Document) -> Any:
    """Returns a square Matrix Market file as a sparse array of coordinates."""
    from scipy import io as scipy_io
    from scipy import sparse

    text = re.sub(r"(?i)\A\s*%+ ?matrixmarket", "%%MatrixMarket", document.text)
    if bad := re.search(_MARKET_ENTRY, document.text):  # SciPy would read 1,5 as 1
        line = document.text.count("\n", 0, bad.start()) + 1
        raise document.error("Matrix Market has only numbers here, with a decimal point. Correct it.", line)
    numbers = document.lines_matching(r"^\s*[^%\s]")
    document.claimed = {USED: numbers[1:], HEADER: np.r_[document.lines_matching(r"\S")[:1], numbers[:1]]}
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
    """Returns the first or last column, if a row at the top repeats its words above columns of numbers."""
    width = sheet.cells.width
    for index in (0, width - 1) if width > 3 and mostly_numbers(sheet.column(width // 2)) else ():
        side = set(sheet.column(index).filter(is_word(sheet.column(index))))
        for cells in sheet.cells[:5].iter_rows():
            repeated = len(side.intersection(cells) - {cells[index]})
            if repeated > max(width / 2, 2):
                return index
    return None


def _labels_first(sheet: Sheet) -> Sheet:
    """Returns the sheet with its labels in the first column, and without other columns of words."""
    side = label_column(sheet)
    if side is None:
        return sheet
    kept = [k for k, cells in enumerate(sheet.cells) if is_number(cells).any() or is_word(cells).sum() < 3]
    if len({side, *kept}) < sheet.cells.width:
        sheet.document.note("left out a column of words beside the matrix.")
    return replace(sheet, cells=sheet.cells[:, [side, *(k for k in kept if k != side)]])


def _as_plain_numbers(sheet: Sheet) -> Sheet:
    """Puts a plain number in the place of each that has a unit, to tell labels from values."""
    if not (marked := each_cell(sheet.cells, lambda cells: has_unit(cells) & ~is_number(cells))).any():
        return sheet
    labels = sheet.column(0).filter(sheet.column(0).str.contains(r"^\d+[bBdDhH]$")).implode()  # such as 3b
    columns = zip(sheet.cells, marked, strict=True)
    plain = [cells.set(pl.Series(has_one) & ~cells.is_in(labels), "0.5") for cells, has_one in columns]
    return replace(sheet, cells=pl.DataFrame(plain))


def _units_above(titles: list[tuple[str, ...]]) -> list[str]:
    """Returns the units that titles such as "Latency (ms)" or "Delays in ms" give."""
    found = re.findall(r"(?:[\[(（]|\bin )([^\s()）\[\].,]+)", " ".join(map(" ".join, titles)))
    return [unit for unit in found if quantity_of(unit) and unit not in WORDS_LIKE_UNITS]


def sheet_matrix(sheet: Sheet) -> Matrix:
    """Returns the sheet's square of numbers, with the labels above it and beside it."""
    written, document, file = sheet, sheet.document, sheet.document.source.file
    sheet = _labels_first(_as_plain_numbers(sheet))
    written = replace(sheet, cells=written.cells[sheet.cells.columns])
    counts = each_cell(sheet.cells, is_number).sum(axis=0)
    above = int((np.cumsum(2 * counts >= max(np.median(counts), 1)) == 0).sum())
    body = sheet.below(above, TITLE)
    if not len(body):
        raise file.error("the file has no rows of numbers. Give a square matrix.")
    used = [index for index, cells in enumerate(body.cells) if (cells != "").any()]
    columns = list(range(used[0], used[-1] + 1))
    has_units = above > 1 and are_units(sheet.cells.row(above - 1))
    top_row = above - 1 - has_units  # where labels would be
    top = [cell for cell in written.cells.row(top_row) if cell] if above else []
    if heads_edges(top):
        raise file.error(
            "this is a list of edges, not a matrix. Give it as the topology, and name its "
            "column as an attribute.",
            sheet.lines[top_row],
        )

    first_row = [cell for cell in body.cells.row(0)[columns[0] :] if cell]
    if _is_numbered_header(body, first_row, columns):
        top, top_row, body = first_row, above, body.below(1, HEADER)
    side, cells = body.column(columns[0]), written.cells[len(sheet) - len(body) :]
    labels = None
    worded = (~is_number(side) & ~is_empty(side)).sum() > len(side) / 2
    if worded or (len(columns) == len(body) + 1 and (top or counts_up(side.to_list()))):
        labels, columns = cells.to_series(columns[0]).to_list(), columns[1:]
    short = np.flatnonzero(body.widths < used[-1])  # the last row's diagonal may be left out
    if len(short):
        raise file.error("this row is shorter than the others. Complete it.", body.lines[short[0]])
    if len(columns) != len(body):
        raise file.error(
            f"from here on, the matrix has {len(body)} rows and {len(columns)} columns. "
            "It needs one of each for every agent.",
            body.lines[0],
        )
    header = top[-len(body) :] if len(top) in (len(body), len(body) + 1) else None
    units = _units_above(sheet.cells[:top_row].rows() + ([] if header else [tuple(top)]))
    if header and len(top) > len(body) and quantity_of(unit := unit_in(top[0])):
        units.append(unit)
    units += [sheet.cells[above - 1, k] for k in columns] if has_units else []
    values = read_block(replace(body, cells=cells), columns, units)
    if labels and header:
        values = _columns_in_row_order(file, values, labels, header)
    elif labels:  # rows with few numbers, as at the top of a triangle, were taken for titles
        names_two = np.array([len({*labels} & {*row}) > 1 for row in sheet.cells[:top_row].iter_rows()])
        sheet.refuse(
            names_two, "this row labels the columns, but the next is nearly empty. Fill in the matrix."
        )
    labels = labels or (header if above and len(body) > 3 else None)
    if labels and len({label.casefold() for label in labels}) < len(labels):
        raise file.error("two rows or columns have the same label. Give each its own.")
    body.use()
    if header:
        document.claimed[HEADER] = np.r_[body.claimed.get(HEADER, body.lines[:0]), sheet.lines[top_row]]
    if has_units:
        document.claimed["units"] = sheet.lines[above - 1 : above]
    return Matrix(file, values, labels, header)


def _is_numbered_header(body: Sheet, first_row: list[str], columns: list[int]) -> bool:
    """Tells whether the first row of numbers is labels: one row too many, or repeated down the side."""
    side = body.column(columns[0]).to_list()[1:]
    if len(body) == len(columns) + 1:
        return counts_up(first_row)
    has_corner = len(first_row) == len(side) or not is_number(body.column(columns[0]))[0]
    return (
        len(body) > 2
        and has_corner
        and sorted(first_row[-len(side) :]) == sorted(side)
        and len(set(side)) == len(side)
        and all(cell.isdigit() for cell in side)
    )


def _columns_in_row_order(
    file: InputFile, values: Quantities, rows: list[str], header: list[str]
) -> Quantities:
    position = {label.casefold(): index for index, label in enumerate(header)}
    missing = [label for label in rows if label.casefold() not in position]
    if missing:
        raise file.error(f"no column is labelled {missing[0]!r}. Label the rows and the columns alike.")
    return values[:, [position[label.casefold()] for label in rows]]
