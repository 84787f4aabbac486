"""Graph files as they are published: GML, GraphML, node-link JSON and edge lists."""

import functools
import io
import json
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from swaynet.network.graph import natural_key
from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.structs import FloatRows, Floats, IntRows
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.files.node_pairs import (
    RECEIVER_WORD,
    SENDER_WORD,
    named_column,
    node_pairs,
    without_commented_rows,
)
from swaynet.scenarios.files.numerals import mostly_numbers
from swaynet.scenarios.files.sheet import Sheet, read_sheet, split_header

Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class GraphRecords:
    """A graph before it is made simple. Attributes have a value for each pair, NaN where it lacks one."""

    names: list[str]
    pairs: IntRows
    directed: bool | None = None  # None where the file cannot say, as an edge list
    edge_attributes: dict[str, Floats] = field(default_factory=dict)
    coordinates: FloatRows | None = None  # latitude and longitude, in degrees
    notes: tuple[str, ...] = ()
    reading: str = ""  # a sentence on how the file was read
    unreadable: dict[str, str] = field(default_factory=dict)  # why an attribute cannot be used

    def attribute(self, wanted: int | str, key: str) -> Floats:
        """Letter case matters only between names that differ by it alone."""
        known = [*self.edge_attributes, *self.unreadable]
        alike = [name for name in known if name.casefold() == str(wanted).casefold()]
        if not alike:
            hint = suggest(str(wanted), known) if known else "Use a graph whose edges carry numbers."
            raise InputError(f"{key}: the edges have no numeric attribute {str(wanted)!r}. {hint}")
        name = str(wanted) if wanted in alike else alike[-1]
        if name in self.unreadable:
            raise InputError(self.unreadable[name])
        return self.edge_attributes[name]


@functools.lru_cache(maxsize=2)
def read_graph(source: Source) -> GraphRecords:
    file, header, case_sensitive = source.file, source.header, source.case_sensitive
    start, suffix = file.data[:2000].lstrip(b"\xef\xbb\xbf \t\r\n"), Path(file.path).suffix.lower()
    if suffix == ".graphml" or start.startswith(b"<"):
        return _read_with_networkx(file, "GraphML")
    if suffix == ".gml" or re.search(rb"^\s*graph\s*\[", start, re.MULTILINE):
        return _read_with_networkx(file, "GML")
    if suffix == ".json" or start.startswith(b"{"):
        return _read_node_link(file)
    return _read_edge_list(file, header, case_sensitive)


def from_networkx(graph: Any) -> GraphRecords:
    return _records(dict(graph.nodes(data=True)), graph.edges(data=True), graph.is_directed())


def _read_with_networkx(file: InputFile, form: str) -> GraphRecords:
    import networkx as nx

    text = file.text() if form == "GML" else ""
    try:
        with warnings.catch_warnings(action="ignore"):
            if form == "GraphML":
                return from_networkx(nx.read_graphml(io.BytesIO(file.data.lstrip()), force_multigraph=True))
            # Published files repeat edges without declaring a multigraph, which NetworkX refuses.
            text = re.sub(r"(?m)^(\s*graph\s*\[)", r"\1 multigraph 1 ", text, count=1)
            return from_networkx(nx.parse_gml(text.splitlines(), label=None))
    except (
        nx.NetworkXError,
        SyntaxError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise file.error(f"this is not valid {form} ({error}). Correct it, or export it again.") from None


def _read_node_link(file: InputFile) -> GraphRecords:
    try:
        document = _folded(json.loads(file.text()))
        listed = [_folded(node) if isinstance(node, dict) else {"id": node} for node in document["nodes"]]
        nodes = {str(node.get("id", index)): node for index, node in enumerate(listed)}
        links = [_folded(link) for link in document["links" if "links" in document else "edges"]]
        edges = [(str(link.pop("source")), str(link.pop("target")), link) for link in links]
    except json.JSONDecodeError as error:
        raise file.error(f"this is not valid JSON ({error.msg}). Correct it.", error.lineno) from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise file.error(
            "this is not node-link JSON. "
            'It needs "nodes", and "links" or "edges" with a "source" and a "target".'
        ) from None
    if len(nodes) < len(listed):
        raise file.error("two nodes have the same id. Give each its own.")
    ends = {end for edge in edges for end in edge[:2]}
    if not ends <= nodes.keys():
        # D3 and older NetworkX refer to nodes by their position in the list.
        by_position = {str(index): node for index, node in enumerate(nodes)}
        by_name = {str(node.get("name")): node_id for node_id, node in nodes.items()}
        ids = by_name if ends <= by_name.keys() else by_position
        if not ends <= ids.keys() or (ids is by_position and ends & nodes.keys()):
            raise file.error(
                f"a link names the node {min(ends - nodes.keys())!r}, which is not listed. Add it."
            )
        edges = [(ids[one], ids[other], link) for one, other, link in edges]
    return _records(nodes, edges, str(document.get("directed")).casefold() in ("true", "1"))


def _read_edge_list(file: InputFile, header: bool | None, case_sensitive: bool) -> GraphRecords:
    sheet = split_header(without_commented_rows(read_sheet(file)), header, _starts_with_header)
    if sheet.cells.width < 2:
        raise file.error("an edge list needs two nodes on each row. Separate them by a space, tab or comma.")
    source, target = named_column(sheet.header, SENDER_WORD), named_column(sheet.header, RECEIVER_WORD)
    if source is None or target is None:
        indexed = sheet.header is not None and not sheet.header[0] and sheet.cells.width > 2
        source, target = int(indexed), int(indexed) + 1
    names, pairs = node_pairs(sheet, (source, target), case_sensitive)
    others = [index for index in range(sheet.cells.width) if index not in (source, target)]
    numeric = [index for index in others if mostly_numbers(sheet.column(index))]
    titles = [sheet.header[index] if sheet.header else str(index) for index in numeric]
    attributes = dict(zip(titles, sheet.numbers(numeric), strict=True))
    return GraphRecords(names, pairs, edge_attributes=attributes, notes=sheet.notes)


def _starts_with_header(sheet: Sheet) -> bool:
    if len(sheet) < 2 or sheet.cells.width < 2:
        return False
    first = sheet.cells.row(0)
    recurs = any(cells[1:].is_in(first[:2]).any() for cells in sheet.cells[:, :2])
    if recurs or any(mostly_numbers(cells) for cells in sheet.cells):
        return False
    if (
        named_column(first, SENDER_WORD) is None
        or named_column(first, RECEIVER_WORD) is None
        or len(first[0]) == 1
    ):
        raise sheet.file.error(
            f"{first[0]!r} and {first[1]!r} appear on no other row, so this could be a header or an edge. "
            "Set header = true or header = false beside file.",
            sheet.lines[0],
        )
    return True


def _records(
    nodes: Mapping[Any, Attributes], edges: Iterable[tuple[Any, Any, Attributes]], directed: bool
) -> GraphRecords:
    ids = sorted(nodes, key=natural_key)
    index_of = {node: index for index, node in enumerate(ids)}
    described = [_folded(nodes[node]) for node in ids]
    names, notes = _names(ids, described)
    listed = list(edges)
    pairs = np.array([(index_of[one], index_of[other]) for one, other, _ in listed], np.int64).reshape(-1, 2)
    keys = sorted({key for _, _, values in listed for key in values}, key=str)
    attributes = {str(key): np.array([_number(values, key) for _, _, values in listed]) for key in keys}
    coordinates = np.array(
        [
            [_number(node, "latitude", "lat"), _number(node, "longitude", "lon", "lng", "long")]
            for node in described
        ]
    )
    return GraphRecords(
        names,
        pairs,
        directed,
        {key: values for key, values in attributes.items() if not np.isnan(values).all()},
        None if np.isnan(coordinates).all() else coordinates,
        notes,
    )


def _names(ids: list[Any], nodes: list[dict[str, Any]]) -> tuple[list[str], tuple[str, ...]]:
    """A node's label is its name. One that is missing or shared is made unique with the node's id."""
    labels = [str(node.get("label", node.get("name", ""))).strip() for node in nodes]
    names = [label or str(node) for label, node in zip(labels, ids, strict=True)]
    uses = Counter(names)
    shared = sum(uses[name] > 1 for name in names)
    names = [
        name if uses[name] == 1 else f"{name} ({node!r})".replace("'", "")
        for name, node in zip(names, ids, strict=True)
    ]
    notes = [f"{shared} nodes share a label, so their ids were added to their names."] if shared else []
    if any(labels) and not all(labels):
        notes.append(f"{labels.count('')} nodes have no label, so their ids are their names.")
    return names, tuple(notes)


def _folded(attributes: Attributes) -> dict[str, Any]:
    return {str(key).casefold(): value for key, value in attributes.items()}


def _number(attributes: Attributes, *keys: str) -> float:
    try:
        return float(next(attributes[key] for key in keys if key in attributes))
    except (StopIteration, TypeError, ValueError):
        return math.nan
