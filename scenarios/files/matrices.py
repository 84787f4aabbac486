"""Square matrices of latencies, weights or influence, with or without labels."""

import functools
from dataclasses import dataclass

import numpy as np

from swaynet.primitives.errors import first_few
from swaynet.primitives.structs import FloatRows
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.files.numerals import is_empty, is_number
from swaynet.scenarios.files.sheet import Sheet, read_sheet


@dataclass(frozen=True)
class Matrix:
    """An empty cell is NaN."""

    file: InputFile
    values: FloatRows
    labels: list[str] | None
    notes: tuple[str, ...] = ()

    def ordered_for(self, names: list[str], key: str) -> FloatRows:
        """With a row and a column for each agent, in the agents' order."""
        position = {label.casefold(): index for index, label in enumerate(self.labels or [])}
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
    file = source.file
    sheet = read_sheet(file)
    counts = sum(is_number(cells).to_numpy().astype(int) for cells in sheet.cells)
    is_data = np.cumsum(2 * np.asarray(counts) >= max(np.median(counts), 1)) > 0
    above, body = sheet.keep(~is_data), sheet.keep(is_data)
    if not len(body):
        raise file.error("the file has no rows of numbers. Give a square matrix.")
    used = [index for index, cells in enumerate(body.cells) if (cells != "").any()]
    columns = list(range(used[0], used[-1] + 1))
    top = [cell for cell in above.cells.row(-1) if cell] if len(above) else []

    first_row = [cell for cell in body.cells.row(0)[columns[0] :] if cell]
    if _is_numbered_header(body, first_row, columns):
        top, body = first_row, body.keep(np.arange(len(body)) > 0)
    side = body.column(columns[0])
    labels = None
    worded = (~is_number(side) & ~is_empty(side)).sum() > len(side) / 2
    if worded or (len(columns) == len(body) + 1 and (top or _counts_up(side.to_list()))):
        labels, columns = side.to_list(), columns[1:]
    short = np.flatnonzero(body.widths < columns[-1])  # the last row's diagonal may be left out
    if len(short):
        raise file.error("this row is shorter than the others. Complete it.", body.lines[short[0]])
    if len(columns) != len(body):
        raise file.error(
            f"the matrix has {len(body)} rows and {len(columns)} columns. "
            "It needs one of each for every agent."
        )
    values = np.column_stack(body.numbers(columns))
    header = top[-len(body) :] if len(top) in (len(body), len(body) + 1) else None
    if labels and header:
        values = _columns_in_row_order(file, values, labels, header)
    labels = labels or (header if len(above) and len(body) > 3 else None)
    if labels and len({label.casefold() for label in labels}) < len(labels):
        raise file.error("two rows or columns have the same label. Give each its own.")
    return Matrix(file, values, labels)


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
