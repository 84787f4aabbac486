"""What every reader of graphs gives."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swaynet.network.graph import Graph, natural_key
from swaynet.primitives.errors import InputError, first_few, suggest
from swaynet.primitives.structs import FloatRows, Floats, IntRows
from swaynet.primitives.units import quantity_of
from swaynet.scenarios.files.accounting import Reading
from swaynet.scenarios.files.quantities import Quantities, read_attribute, split_heading, unit_in

Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class GraphRecords(Reading):
    """A graph before it is made simple. Attributes have a value for each pair, NaN where it lacks one."""

    names: list[str]
    pairs: IntRows
    directed: bool | None = None  # None where the file cannot say, as an edge list
    edge_attributes: dict[str, Quantities] = field(default_factory=dict)
    coordinates: FloatRows | None = None  # latitude and longitude, in degrees
    unreadable: dict[str, str] = field(default_factory=dict)  # why an attribute with numbers cannot be used
    one_to_a_line: bool = False  # whether each pair is a line of the file
    nodes: Sequence[Attributes] = ()  # each node's attributes, where the format has any

    def sizes(self) -> dict[str, int]:
        edges = len(Graph(len(self.names), self.pairs).edges)
        return {"nodes": len(self.names), "edges": edges, "rows": len(self.pairs)}

    def merged(self, edges: int | None) -> dict[str, int]:
        """Counts the pairs that are self-loops, and the repeats if the others make this many edges."""
        loops = int((self.pairs[:, 0] == self.pairs[:, 1]).sum())
        return {"repeat": 0 if edges is None else len(self.pairs) - loops - edges, "self-loop": loops}

    def disagreement(self, values: Floats, by_direction: bool) -> str | None:
        """Returns an example of pairs that make one edge but have different values, if there is one."""
        ends = self.pairs if by_direction else np.sort(self.pairs, axis=1)
        rows = np.flatnonzero((ends[:, 0] != ends[:, 1]) & ~np.isnan(values))
        rows = rows[np.argsort(ends[rows] @ [len(self.names), 1], kind="stable")]
        differ = (ends[rows[1:]] == ends[rows[:-1]]).all(axis=1) & (values[rows[1:]] != values[rows[:-1]])
        if not differ.any():
            return None
        return " but ".join(
            f"{'→'.join(self.names[end] for end in self.pairs[row])} is {values[row]:g}"
            for row in rows[differ.argmax() :][:2]
        )

    def attribute(self, wanted: int | str, key: str) -> Quantities:
        return find_attribute(self.edge_attributes, self.unreadable, str(wanted), key, "edges")

    def node_attribute(self, wanted: str, key: str) -> Quantities:
        found = read_attributes(self.nodes, lambda node: f"The node {self.names[node]}")
        return find_attribute(*found, wanted, key, "nodes")


def from_networkx(graph: Any) -> GraphRecords:
    return from_items(dict(graph.nodes(data=True)), graph.edges(data=True), graph.is_directed())


def from_items(
    nodes: Mapping[Any, Attributes], edges: Iterable[tuple[Any, Any, Attributes]], directed: bool
) -> GraphRecords:
    ids = sorted(nodes, key=natural_key)
    index_of = {node: index for index, node in enumerate(ids)}
    described = [folded(nodes[node]) for node in ids]
    names, notes = _names(ids, described)
    listed = list(edges)
    pairs = np.array([(index_of[one], index_of[other]) for one, other, _ in listed], np.int64).reshape(-1, 2)
    attributes, unreadable = read_attributes(
        [values for _, _, values in listed],
        lambda row: f"The edge {'–'.join(names[end] for end in pairs[row])}",
    )
    coordinates = np.array(
        [
            [_coordinate(node, "latitude", "lat"), _coordinate(node, "longitude", "lon", "lng", "long")]
            for node in described
        ]
    )
    placed = None if np.isnan(coordinates).all() else coordinates
    return GraphRecords(
        names,
        pairs,
        directed,
        attributes,
        placed,
        unreadable,
        nodes=[nodes[node] for node in ids],
        notes=notes,
    )


def read_attributes(
    owners: Sequence[Attributes], place: Callable[[int], str]
) -> tuple[dict[str, Quantities], dict[str, str]]:
    """Returns the numeric attributes, and for each unreadable one the error to raise if it is used."""
    attributes, unreadable = {}, {}
    keys = sorted({key for values in owners for key in values}, key=str)
    of_units = {found[1]: key for key in keys if (found := re.fullmatch(r"(?i)(.+?)_?units?", str(key)))}
    for key in keys:
        units = sorted({str(values.get(of_units[key], "")) for values in owners}) if key in of_units else []
        try:
            if len({_size_of(unit) for unit in units if unit}) > 1:  # which no one scale can mend
                raise InputError(
                    f"The attribute {key!r} is in several units, as {of_units[key]!r} says: "
                    f"{first_few(filter(None, units))}. Use an attribute that has one unit throughout, or "
                    "put each unit beside its number."
                )
            if found_values := read_attribute(str(key), [values.get(key) for values in owners], place, units):
                attributes[str(key)] = found_values
        except InputError as error:
            unreadable[str(key)] = str(error)
    return attributes, unreadable


def _size_of(unit: str) -> object:
    return quantity.factor(unit) if (quantity := quantity_of(unit)) else unit


def find_attribute(
    attributes: Mapping[str, Quantities], unreadable: Mapping[str, str], wanted: str, key: str, owners: str
) -> Quantities:
    """Finds an attribute. Letter case and unit matter only between names that differ in them."""
    known, folded = [*attributes, *unreadable], wanted.casefold()
    alike = (
        [name for name in known if name == wanted]
        or [name for name in known if name.casefold() == folded][-1:]
        or [name for name in known if unit_in(name) and split_heading(name)[0].casefold() == folded]
    )
    if len(alike) != 1:
        hint = suggest(wanted, known) if known else f"Use a graph file whose {owners} carry numbers."
        raise InputError(f"{key}: the {owners} have no numeric attribute {wanted!r}. {hint}")
    if alike[0] in unreadable:
        raise InputError(unreadable[alike[0]])
    return attributes[alike[0]]


def folded(attributes: Attributes) -> dict[str, Any]:
    return {str(key).casefold(): value for key, value in attributes.items() if value is not None}


def _names(ids: Sequence[object], nodes: Sequence[Attributes]) -> tuple[list[str], tuple[str, ...]]:
    """Returns the nodes' names, and notes. A missing or shared label is made unique with the id."""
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


def _coordinate(attributes: Attributes, *keys: str) -> float:
    try:
        return float(next(attributes[key] for key in keys if key in attributes))
    except (StopIteration, TypeError, ValueError):
        return math.nan
