"""Graph files: each format's reader."""

import functools
from collections.abc import Callable
from dataclasses import replace

from swaynet.scenarios.files.adjacency import as_adjacency, from_matrix, read_matrix_market
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.edge_lists import (
    has_dictionaries,
    read_dictionaries,
    read_edge_list,
    read_konect,
)
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.inputs import Source
from swaynet.scenarios.files.markup import read_gexf, read_gml, read_graphml
from swaynet.scenarios.files.matrices import sheet_matrix
from swaynet.scenarios.files.node_link import read_node_link
from swaynet.scenarios.files.pajek import read_pajek
from swaynet.scenarios.files.records import GraphRecords, from_networkx
from swaynet.scenarios.files.sheet import read_sheet

__all__ = ["GRAPH_READERS", "GraphRecords", "from_networkx", "read_graph"]


@functools.lru_cache(maxsize=2)
def read_graph(source: Source) -> GraphRecords:
    document = Document(source)
    records = GRAPH_READERS[document.format_among(GRAPH_READERS, "a graph")](document)
    notes, chosen = document.close()
    return replace(records, notes=(*notes, *records.notes), chosen=chosen)


def _read_cells(document: Document) -> GraphRecords:
    """An edge list or, unless a key says that it is one, perhaps an adjacency matrix."""
    document.chosen["format"] = "edgelist"
    if has_dictionaries(document):
        return read_dictionaries(document)
    sheet = read_sheet(document)
    matrix = as_adjacency(sheet) if document.format == PLAIN and not document.source.columns else None
    if matrix is None:
        return read_edge_list(sheet)
    document.chosen["format"] = "adjacency"
    return from_matrix(matrix)


GRAPH_READERS: dict[str, Callable[[Document], GraphRecords]] = {
    PLAIN: _read_cells,
    "edgelist": _read_cells,
    "adjacency": lambda document: from_matrix(sheet_matrix(read_sheet(document))),
    "konect": read_konect,
    "matrix-market": read_matrix_market,
    "gml": read_gml,
    "graphml": read_graphml,
    "gexf": read_gexf,
    "pajek": read_pajek,
    "node-link": read_node_link,
}
