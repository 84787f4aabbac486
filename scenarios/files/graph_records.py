"""What every reader of graphs gives."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swaynet.network.graph import Graph, natural_key
from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.structs import FloatRows, Floats, IntRows
from swaynet.primitives.units import in_base_units
from swaynet.scenarios.files.accounting import Reading
from swaynet.scenarios.files.numerals import EMPTY

Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class GraphRecords(Reading):
    """A graph before it is made simple. Attributes have a value for each pair, NaN where it lacks one."""

    names: list[str]
    pairs: IntRows
    directed: bool | None = None  # None where the file cannot say, as an edge list
    edge_attributes: dict[str, Floats] = field(default_factory=dict)
    coordinates: FloatRows | None = None  # latitude and longitude, in degrees
    unreadable: dict[str, str] = field(default_factory=dict)  # why an attribute with numbers cannot be used
    one_to_a_line: bool = False  # whether each pair is a line of the file

    def sizes(self) -> dict[str, int]:
        edges = len(Graph(len(self.names), self.pairs).edges)
        return {"nodes": len(self.names), "edges": edges, "rows": len(self.pairs)}

    def merged(self, edges: int | None) -> dict[str, int]:
        """How many pairs are self-loops, and how many repeats if the others make this many edges."""
        loops = int((self.pairs[:, 0] == self.pairs[:, 1]).sum())
        return {"repeat": 0 if edges is None else len(self.pairs) - loops - edges, "self-loop": loops}

    def disagreement(self, values: Floats, by_direction: bool) -> str | None:
        """An example of pairs that make one edge but have different values, if there is one."""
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

    def attribute(self, wanted: int | str, key: str) -> Floats:
        """An attribute's values. Letter case matters only between names that differ by it alone."""
        known = [*self.edge_attributes, *self.unreadable]
        alike = [name for name in known if name.casefold() == str(wanted).casefold()]
        if not alike:
            hint = suggest(str(wanted), known) if known else "Use a graph whose edges carry numbers."
            raise InputError(f"{key}: the edges have no numeric attribute {str(wanted)!r}. {hint}")
        name = str(wanted) if wanted in alike else alike[-1]
        if name in self.unreadable:
            raise InputError(self.unreadable[name])
        return self.edge_attributes[name]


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
    attributes, faults = numeric_attributes([values for _, _, values in listed])
    unreadable = {
        key: f"The edge {'–'.join(names[end] for end in pairs[row])} has {fault}"
        for key, (row, fault) in faults.items()
    }
    coordinates = np.array(
        [
            [_coordinate(node, "latitude", "lat"), _coordinate(node, "longitude", "lon", "lng", "long")]
            for node in described
        ]
    )
    placed = None if np.isnan(coordinates).all() else coordinates
    return GraphRecords(names, pairs, directed, attributes, placed, unreadable, notes=notes)


def numeric_attributes(edges: list[Attributes]) -> tuple[dict[str, Floats], dict[str, tuple[int, str]]]:
    """Each attribute's numbers. For one that also holds something else, the first such row and its fault."""
    numbers: dict[str, Floats] = {}
    faults: dict[str, tuple[int, str]] = {}
    has_units: dict[str, bool] = {}
    for row, values in enumerate(edges):
        for key, value in values.items():
            try:
                number = float(plain := in_base_units(value))
            except (TypeError, ValueError, OverflowError):
                if str(key) not in faults and str(value).strip().casefold() not in (*EMPTY, "unknown"):
                    faults[str(key)] = row, f"{key} = {value!r:.60}, which is not a number. Correct it."
                continue
            if not math.isnan(number):
                if str(key) not in numbers:
                    numbers[str(key)] = np.full(len(edges), np.nan)
                numbers[str(key)][row] = number
                if number and has_units.setdefault(str(key), plain is not value) != (plain is not value):
                    problem = f"{key} = {value!r:.60}, but only some have a unit. Give all one, or none."
                    faults.setdefault(str(key), (row, problem))
    return dict(sorted(numbers.items())), {key: fault for key, fault in faults.items() if key in numbers}


def folded(attributes: Attributes) -> dict[str, Any]:
    return {str(key).casefold(): value for key, value in attributes.items() if value is not None}


def _names(ids: list[Any], nodes: list[dict[str, Any]]) -> tuple[list[str], tuple[str, ...]]:
    """The nodes' names, and notes on them. A label that is missing or shared is made unique with the id."""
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
