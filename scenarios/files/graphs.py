"""Reading a graph: each format's reader, and matrices as graphs."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from swaynet.network.graph import natural_key
from swaynet.primitives.errors import InputError
from swaynet.scenarios.files.document import Document, read
from swaynet.scenarios.files.edge_lists import (
    has_dictionaries,
    read_dictionaries,
    read_edge_list,
    read_konect,
)
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.graph_formats import (
    read_gexf,
    read_gml,
    read_graphml,
    read_node_link,
    read_pajek,
)
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.headers import heads_edges
from swaynet.scenarios.files.inputs import Source
from swaynet.scenarios.files.matrices import Matrix, label_column, market_entries, sheet_matrix
from swaynet.scenarios.files.numerals import numeric_columns
from swaynet.scenarios.files.quantities import Quantities
from swaynet.scenarios.files.sheet import Sheet, read_sheet


@functools.lru_cache(maxsize=2)
def read_graph(source: Source) -> GraphRecords:
    return read(source, _GRAPH_READERS, "a graph")


def _read_cells(document: Document) -> GraphRecords:
    """Returns an edge list or, unless a key says that it is one, perhaps an adjacency matrix."""
    document.chosen["format"] = "edgelist"
    if has_dictionaries(document):
        return read_dictionaries(document)
    sheet = read_sheet(document)
    matrix = _as_adjacency(sheet) if document.format == PLAIN and not document.source.columns else None
    if matrix is None:
        return read_edge_list(sheet)
    document.chosen["format"] = "adjacency"
    return _from_matrix(matrix)


def _from_matrix(matrix: Matrix) -> GraphRecords:
    """Returns the graph in which each cell that is not 0 is an edge from its row to its column."""
    from scipy import sparse

    labels = matrix.labels or matrix.heading or [str(node) for node in range(len(matrix.values))]
    order = sorted(range(len(labels)), key=lambda node: natural_key(labels[node]))
    cells = matrix.cells[np.ix_(order, order)]
    records = _from_entries([labels[node] for node in order], sparse.coo_array(np.nan_to_num(cells.values())))
    return replace(records, edge_attributes={"weight": cells[tuple(records.pairs.T)]})


def _read_matrix_market(document: Document) -> GraphRecords:
    entries = market_entries(document)
    records = _from_entries([str(node + 1) for node in range(entries.shape[0])], entries)
    records.edge_attributes["2"] = records.edge_attributes["weight"]  # its column, as in an edge list
    return records


def _as_adjacency(sheet: Sheet) -> Matrix | None:
    """Returns the matrix, if the sheet is plainly no edge list. If it could be either, it is refused."""
    document, width = sheet.document, sheet.cells.width
    if label_column(sheet) is not None:
        return sheet_matrix(sheet)
    if any(map(heads_edges, sheet.cells[:5].iter_rows())):
        return None
    matrix, before = None, (dict(document.chosen), list(document.notes))
    if len(sheet) <= width + 10:
        with contextlib.suppress(InputError):
            matrix = sheet_matrix(sheet)
    ends = np.sort(sheet.cells[: width + 200, :2].cast(pl.Float64, strict=False).drop_nulls().to_numpy())
    is_simple = (ends == ends.round()).all() and len(
        np.unique(ends[ends[:, 0] < ends[:, -1]], axis=0)
    ) == len(ends)
    if matrix is not None and len(matrix.values) > 1:
        values = np.nan_to_num(matrix.values)
        hollow, labelled = not values.diagonal().any(), matrix.labels and matrix.heading
        if (hollow and (values == values.T).all() and len(values) > 2) or (labelled and len(values) < width):
            return matrix
        could_be = hollow or len(values) > 5 or (len(values) > 2 and not is_simple)
    else:  # a matrix with a fault in it, or one of another shape
        nearly_square = width > 3 and abs(len(sheet) - width) <= 1 and numeric_columns(sheet.cells).all()
        binary = width > 2 and set(ends.flat) == {0, 1} and len(ends) > 2 and (ends[:, 0] == ends[:, 1]).any()
        could_be = (nearly_square and not is_simple) or binary
    if could_be:
        raise document.ambiguity(
            "this could be a matrix or a list of edges.",
            sheet.lines[0],
            {"for a matrix": {"format": "adjacency"}, "for a list": {"format": "edgelist"}},
        )
    document.chosen, document.notes = before
    return None


def _from_entries(names: list[str], entries: Any) -> GraphRecords:
    pairs = np.column_stack([entries.row, entries.col]).astype(np.int64)
    forward, backward = (np.lexsort((entries.data, *ends.T)) for ends in (pairs, pairs[:, ::-1]))
    symmetric = np.array_equal(pairs[forward], pairs[backward, ::-1]) and np.array_equal(
        entries.data[forward], entries.data[backward], equal_nan=True
    )
    kept = (pairs[:, 0] <= pairs[:, 1]) | (not symmetric)
    return GraphRecords(names, pairs[kept], not symmetric, {"weight": Quantities(entries.data[kept])})


_GRAPH_READERS: dict[str, Callable[[Document], GraphRecords]] = {
    PLAIN: _read_cells,
    "edgelist": _read_cells,
    "adjacency": lambda document: _from_matrix(sheet_matrix(read_sheet(document))),
    "konect": read_konect,
    "matrix-market": _read_matrix_market,
    "gml": read_gml,
    "graphml": read_graphml,
    "gexf": read_gexf,
    "pajek": read_pajek,
    "node-link": read_node_link,
}
