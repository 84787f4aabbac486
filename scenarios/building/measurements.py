"""A delay, a loss or a bandwidth for each arc, measured: from a matrix, an edge attribute or coordinates."""

from typing import NamedTuple

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_NUMBER, MAX_TIME
from swaynet.primitives.structs import Floats, IntRows
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.lookup import square_matrix
from swaynet.scenarios.schema.network import EdgeAttribute, GreatCircle, MeasuredMatrix
from swaynet.scenarios.schema.values import InlineMatrix

_KEY = "network.delay"
_EARTH_RADIUS_KM = 6371.0088


Measured = InlineMatrix | MeasuredMatrix | EdgeAttribute | GreatCircle


class Quantity(NamedTuple):
    name: str
    lowest: float
    highest: float
    span: str
    best: np.ufunc  # of repeated edges the fastest counts


DELAY = Quantity("delay", 0, MAX_TIME, "0 to 9e9", np.fmin)
LOSS = Quantity("loss", 0, 1, "0 to 1", np.fmin)
BANDWIDTH = Quantity("bandwidth", 1e-300, MAX_NUMBER, "above 0 to 1e30", np.fmax)


def measured(
    quantity: Quantity, source: Measured, graph: Graph, records: GraphRecords | None, inputs: Inputs
) -> Floats:
    key = origin = f"network.{quantity.name}"
    remedy = "Correct that cell: rows are senders, and columns receivers."
    if isinstance(source, InlineMatrix):
        values = square_matrix(source, graph, inputs, key)[graph.sender, graph.receiver]
    elif isinstance(source, MeasuredMatrix):
        matrix = inputs.load(read_matrix, source, key)
        values = (
            matrix.ordered_for(graph.names, key, inputs.notes)[graph.sender, graph.receiver] * source.scale
        )
        origin = matrix.file.name
        if source.fallback is not None:
            values[np.isnan(values)] = source.fallback
        remedy += f" For cells that were not measured, set {key}.fallback."
    else:
        values = source.scale * (
            _attribute(quantity, source, graph, records, inputs.warnings)
            if isinstance(source, EdgeAttribute)
            else _lengths(source, graph, records)
        )
        if source.fallback is not None:
            values[np.isnan(values)] = source.fallback
        remedy = f"Correct it, or set {key}.fallback to a {quantity.name} for edges that have none."
    bad = np.flatnonzero(~((values >= quantity.lowest) & (values <= quantity.highest)))
    if len(bad):
        value = "missing" if np.isnan(values[bad[0]]) else f"{values[bad[0]]:g}, outside {quantity.span}"
        raise InputError(f"{origin}: the {quantity.name} of {graph.arc_name(bad[0])} is {value}. {remedy}")
    return values


def _attribute(
    quantity: Quantity, source: EdgeAttribute, graph: Graph, records: GraphRecords | None, warnings: list[str]
) -> Floats:
    """Each arc's value of an edge attribute. A direction without one takes the other's."""
    records, key = records or GraphRecords(graph.names, graph.edges), f"network.{quantity.name}"
    given = records.attribute(source.attribute, f"{key}.attribute")
    per_direction = source.per_direction
    if per_direction is None:
        per_direction = records.directed or (graph.directed and records.directed is None)
    if example := records.disagreement(given, by_direction=True):
        warnings.append(f"{key}: repeated edges differ, and the fastest counts: {example}.")
    elif not per_direction and (example := records.disagreement(given, by_direction=False)):
        warnings.append(
            f"{key}: the two directions of an edge differ, and the faster counts for both: {example}. "
            "To give each its own, set per_direction = true beside attribute."
        )
    forward, backward = np.full(graph.arc_count, np.nan), np.full(graph.arc_count, np.nan)
    for values, arcs in (
        (forward, graph.arcs(*records.pairs.T)),
        (backward, graph.arcs(*records.pairs.T[::-1])),
    ):
        quantity.best.at(values, arcs[arcs >= 0], given[arcs >= 0])
    if per_direction:
        return np.where(np.isnan(forward), backward, forward).astype(float)
    return quantity.best(forward, backward)


def _lengths(source: GreatCircle, graph: Graph, records: GraphRecords | None) -> Floats:
    lengths = kilometres(np.column_stack([graph.sender, graph.receiver]), graph, records, _KEY)
    assert records is not None and records.coordinates is not None
    lacking = np.flatnonzero(np.isnan(records.coordinates).any(axis=1) & (graph.degree + graph.in_degree > 0))
    if len(lacking) and source.fallback is None:
        raise InputError(
            f"{_KEY}: {len(lacking)} nodes have no Latitude and Longitude: "
            f"{first_few(graph.names[node] for node in lacking)}. "
            f"Add them, or set {_KEY}.fallback to the delay of those nodes' edges."
        )
    return lengths


def kilometres(pairs: IntRows, graph: Graph, records: GraphRecords | None, key: str) -> Floats:
    """The distance on the globe between the agents of each pair, or NaN where one has no coordinates."""
    if records is None or records.coordinates is None:
        raise InputError(
            f"{key}: no node has coordinates. Use a graph whose nodes have a Latitude and a Longitude."
        )
    degrees = records.coordinates
    off_globe = np.flatnonzero((np.abs(degrees) > [90, 360]).any(axis=1))
    if len(off_globe):
        raise InputError(
            f"{key}: the coordinates of {graph.names[off_globe[0]]} are off the globe. Give degrees."
        )
    one, other = np.radians(degrees[pairs.T])
    north, east = (np.sin((one - other) / 2) ** 2).T
    haversine = north + np.cos(one[:, 0]) * np.cos(other[:, 0]) * east
    return 2 * _EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))
