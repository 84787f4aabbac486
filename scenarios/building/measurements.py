"""A delay, a loss or a bandwidth for each arc, measured: from a matrix, an edge attribute or coordinates."""

from typing import NamedTuple

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives import units
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_NUMBER, MAX_TIME, MIN_RATE
from swaynet.primitives.structs import Floats, IntRows
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.files.quantities import Quantities
from swaynet.scenarios.lookup import square_matrix
from swaynet.scenarios.schema.network import EdgeAttribute, GreatCircle, MeasuredMatrix, NodeAttribute
from swaynet.scenarios.schema.values import InlineMatrix

_EARTH_RADIUS_KM = 6371.0088


Measured = InlineMatrix | MeasuredMatrix | EdgeAttribute | GreatCircle


class LinkQuantity(NamedTuple):
    name: str
    kind: units.Quantity
    lowest: float
    highest: float
    span: str
    best: np.ufunc  # of repeated edges the fastest counts


DELAY = LinkQuantity("delay", units.TIME, 0, MAX_TIME, "0 to 9e9", np.fmin)
LOSS = LinkQuantity("loss", units.SHARE, 0, 1, "0 to 1", np.fmin)
BANDWIDTH = LinkQuantity("bandwidth", units.RATE, 1e-300, MAX_NUMBER, "above 0 to 1e30", np.fmax)


def measured(
    quantity: LinkQuantity,
    source: Measured,
    graph: Graph,
    records: GraphRecords | None,
    inputs: Inputs,
    section: str = "network",
) -> Floats:
    key = origin = f"{section}.{quantity.name}"
    remedy = "Correct that cell: rows are senders, and columns receivers."
    if isinstance(source, InlineMatrix):
        values = square_matrix(source, graph, inputs, key)[graph.sender, graph.receiver]
    elif isinstance(source, MeasuredMatrix):
        matrix = inputs.load(read_matrix, source, key)
        cells = matrix.ordered_for(graph.names, key, inputs.notes)[graph.sender, graph.receiver]
        values = _scaled(cells, quantity.kind, source.scale, key, inputs)
        origin = matrix.file.name
        if source.fallback is not None:
            values[np.isnan(values)] = source.fallback
        remedy += f" For cells that were not measured, set {key}.fallback."
    else:
        values = (
            _attribute(quantity, source, graph, records, inputs, key)
            if isinstance(source, EdgeAttribute)
            else source.scale * _lengths(source, graph, records, key)
        )
        if source.fallback is not None:
            values[np.isnan(values)] = source.fallback
        remedy = f"Correct it, or set {key}.fallback to a {quantity.name} for edges that have none."
    bad = np.flatnonzero(~((values >= quantity.lowest) & (values <= quantity.highest)))
    if len(bad):
        value = "missing" if np.isnan(values[bad[0]]) else f"{values[bad[0]]:g}, outside {quantity.span}"
        raise InputError(f"{origin}: the {quantity.name} of {graph.arc_name(bad[0])} is {value}. {remedy}")
    return values


def port_rates(
    source: NodeAttribute, graph: Graph, records: GraphRecords | None, inputs: Inputs, key: str
) -> list[float]:
    """Returns the rate of each agent's port, from an attribute of the graph's nodes."""
    records = records or GraphRecords(graph.names[: graph.learners], graph.edges[:0])
    cells = records.node_attribute(source.attribute, f"{key}.attribute")
    rates = _scaled(cells, units.RATE, source.scale, key, inputs)
    rates[np.isnan(rates)] = source.fallback or np.nan
    for agent in np.flatnonzero(~((rates >= MIN_RATE) & (rates <= MAX_NUMBER)))[:1]:
        raise InputError(
            f"{key}: the node {graph.names[agent]} has no {source.attribute} above 0. Correct it, or set "
            f"{key}.fallback to a rate for nodes that have none."
        )
    return list(rates.tolist())


def _scaled(cells: Quantities, kind: units.Quantity, scale: float | None, key: str, inputs: Inputs) -> Floats:
    try:
        values = cells.values(kind, scale)
    except InputError as error:
        raise InputError(f"{error}{'' if cells.own else f' Or set {key}.scale.'}") from None
    if (scale is None or cells.own) and cells.stated_factor(kind) != 1:
        inputs.read_differently.append(f"{key} takes the unit that stands above its numbers")
        if scale is None:
            inputs.notes.append(f"{key}: the numbers are in {next(iter(cells.stated))}.")
    return values


def _attribute(
    quantity: LinkQuantity,
    source: EdgeAttribute,
    graph: Graph,
    records: GraphRecords | None,
    inputs: Inputs,
    key: str,
) -> Floats:
    """Returns each arc's value of an edge attribute. A direction without one takes the other's."""
    records = records or GraphRecords(graph.names, graph.edges)
    cells = records.attribute(source.attribute, f"{key}.attribute")
    given = _scaled(cells, quantity.kind, source.scale, key, inputs)
    per_direction = records.directed is not False if source.per_direction is None else source.per_direction
    if example := records.disagreement(given, by_direction=source.per_direction is not None or per_direction):
        inputs.warnings.append(f"{key}: repeated edges differ, and the fastest counts: {example}.")
    forward, backward = np.full(graph.arc_count, np.nan), np.full(graph.arc_count, np.nan)
    for values, arcs in (
        (forward, graph.arcs(*records.pairs.T)),
        (backward, graph.arcs(*records.pairs.T[::-1])),
    ):
        quantity.best.at(values, arcs[arcs >= 0], given[arcs >= 0])
    best, own = quantity.best(forward, backward), np.where(np.isnan(forward), backward, forward)
    is_open = source.per_direction is None and records.directed is None and not graph.directed
    if is_open and not np.array_equal(best, own, equal_nan=True):
        inputs.read_differently.append(f"{key} gives each direction of an edge the value of its own row")
    return np.asarray(own if per_direction else best, float)


def _lengths(source: GreatCircle, graph: Graph, records: GraphRecords | None, key: str) -> Floats:
    lengths = kilometres(np.column_stack([graph.sender, graph.receiver]), graph, records, key)
    assert records is not None and records.coordinates is not None
    lacking = np.flatnonzero(np.isnan(records.coordinates).any(axis=1) & (graph.degree + graph.in_degree > 0))
    if len(lacking) and source.fallback is None:
        raise InputError(
            f"{key}: {len(lacking)} nodes have no Latitude and Longitude: "
            f"{first_few(graph.names[node] for node in lacking)}. "
            f"Add them, or set {key}.fallback to the delay of those nodes' edges."
        )
    return lengths


def kilometres(pairs: IntRows, graph: Graph, records: GraphRecords | None, key: str) -> Floats:
    """Returns the distance on the globe for each pair of agents, or NaN if one has no coordinates."""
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
