"""Each arc's delay: a duration, or a measurement from a matrix, an edge attribute or coordinates."""

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.durations import Durations
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.graphs import GraphRecords
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.schema.network import DelayAttribute, DelayMatrix, GreatCircle, NetworkSection
from swaynet.scenarios.schema.values import duration_of

_KEY = "network.delay"
_EARTH_RADIUS_KM = 6371.0088


def build_delays(
    section: NetworkSection, graph: Graph, records: GraphRecords | None, inputs: Inputs
) -> Durations:
    source, delays = section.delay, Durations(graph.arc_count)
    if isinstance(source, DelayMatrix):
        matrix = inputs.load(read_matrix, source, _KEY)
        times = matrix.ordered_for(graph.names, _KEY)[graph.sender, graph.receiver] * source.scale
        origin, remedy = matrix.file.name, "Correct that cell: rows are senders, and columns receivers."
    elif isinstance(source, DelayAttribute | GreatCircle):
        measure = (
            _attribute(source, graph, records)
            if isinstance(source, DelayAttribute)
            else _kilometres(source, graph, records)
        )
        times = measure * source.scale
        if source.fallback is not None:
            times[np.isnan(times)] = source.fallback
        origin, remedy = _KEY, f"Correct it, or set {_KEY}.fallback to a delay for edges that have none."
    else:
        delays.assign(slice(None), duration_of(source))
        return delays
    bad = np.flatnonzero(~((times >= 0) & (times <= MAX_TIME)))
    if len(bad):
        value = "missing" if np.isnan(times[bad[0]]) else f"{times[bad[0]]:g}, outside 0 to 9e9"
        raise InputError(f"{origin}: the delay of {graph.arc_name(bad[0])} is {value}. {remedy}")
    delays.assign(slice(None), times)
    return delays


def _attribute(source: DelayAttribute, graph: Graph, records: GraphRecords | None) -> Floats:
    """Of repeated edges the fastest counts. A directed file may give each direction its own value."""
    records = records or GraphRecords(graph.names, graph.edges)
    given = records.attribute(source.attribute, f"{_KEY}.attribute")
    arcs = graph.arcs(*records.pairs.T)
    values = np.full(graph.arc_count, np.nan)
    np.fmin.at(values, arcs[arcs >= 0], given[arcs >= 0])
    if records.directed:
        return np.where(np.isnan(values), values[graph.reverse], values)
    return np.fmin(values, values[graph.reverse])


def _kilometres(source: GreatCircle, graph: Graph, records: GraphRecords | None) -> Floats:
    if records is None or records.coordinates is None:
        raise InputError(
            f"{_KEY}: no node has coordinates. Use a graph whose nodes have a Latitude and a Longitude."
        )
    degrees = records.coordinates
    lacking = np.flatnonzero(np.isnan(degrees).any(axis=1) & (graph.degree > 0))
    if len(lacking) and source.fallback is None:
        raise InputError(
            f"{_KEY}: {len(lacking)} nodes have no Latitude and Longitude: "
            f"{first_few(graph.names[node] for node in lacking)}. "
            f"Add them, or set {_KEY}.fallback to the delay of those nodes' edges."
        )
    off_globe = np.flatnonzero((np.abs(degrees) > [90, 360]).any(axis=1))
    if len(off_globe):
        raise InputError(
            f"{_KEY}: the coordinates of {graph.names[off_globe[0]]} are off the globe. Give degrees."
        )
    one, other = np.radians(degrees[graph.sender]), np.radians(degrees[graph.receiver])
    north, east = (np.sin((one - other) / 2) ** 2).T
    haversine = north + np.cos(one[:, 0]) * np.cos(other[:, 0]) * east
    return 2 * _EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))
