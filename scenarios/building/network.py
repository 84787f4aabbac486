"""The [network] table on its base graph: weights, link overrides, dropout and the schedule."""

import numpy as np

from swaynet.network.description import Network
from swaynet.network.graph import Graph
from swaynet.network.pipes import PipeKind
from swaynet.network.schedules import Cycle, Matching, OnePeer, Schedule
from swaynet.network.weights import WEIGHT_TOLERANCE, named_weights
from swaynet.primitives.durations import Durations
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats
from swaynet.scenarios.building.graph import trace_of
from swaynet.scenarios.building.measurements import BANDWIDTH, DELAY, LOSS, Measured, measured, port_rates
from swaynet.scenarios.building.underlay import build_underlay
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.lookup import find_arcs, matching_arcs, square_matrix
from swaynet.scenarios.network_keys import NETWORK_KEYS, keys_of
from swaynet.scenarios.schema.network import (
    BConnected,
    NetworkSection,
    NodeAttribute,
    OnePeerSchedule,
    Periodic,
    TraceSchedule,
)
from swaynet.scenarios.settings import Settings

_QUANTITIES = {quantity.name: quantity for quantity in (DELAY, LOSS, BANDWIDTH)}


def build_network(
    settings: Settings,
    graph: Graph,
    records: GraphRecords | None,
    period: int,
    model_bits: int,
    inputs: Inputs,
) -> Network:
    section = settings.network
    weights, schedule = _weights(section, graph, inputs), _schedule(section, graph, inputs)
    reweight = section.reweight and schedule is not None
    underlay, cable_rates = (
        build_underlay(section.underlay, graph, inputs) if section.underlay else (None, np.zeros(0))
    )
    network = Network(graph, weights, schedule, reweight, period, model_bits, underlay)
    network.rates_of(PipeKind.CABLE)[:] = cable_rates
    network.weights_name = section.weights if isinstance(section.weights, str) else None
    if any(Setting.JITTER in fault.effects() for fault in settings.faults):
        network.jitter = Durations(graph.arc_count)
    for key in NETWORK_KEYS:
        if key.is_set(value := key.value_in(section)):
            if key.name in _QUANTITIES and isinstance(value, Measured):
                value = measured(_QUANTITIES[key.name], value, graph, records, inputs)
            elif isinstance(value, NodeAttribute):
                value = port_rates(value, graph, records, inputs, f"network.{key.name}")
            key.apply(network, slice(None), value)
    for number, link in enumerate(section.links):
        if not (given := keys_of(link)):
            raise InputError(
                f"network.links.{number}: it changes nothing. "
                "Give it a delay, jitter, loss, dropout or bandwidth."
            )
        arcs = matching_arcs(graph, link.sender, link.receiver, f"network.links.{number}")
        for key in given:
            key.apply(network, arcs, getattr(link, key.name))
    return network


def _weights(section: NetworkSection, graph: Graph, inputs: Inputs) -> Floats:
    key, given = "network.weights", section.weights
    sums_to_one = "stochastic" if graph.directed else "doubly stochastic"
    if isinstance(given, str):
        if graph.directed and given != "uniform":
            raise InputError(
                f'{key}: "{given}" needs an undirected graph. Set {key} = "uniform", or give a matrix.'
            )
        return named_weights(graph, given)
    if isinstance(given, float):
        degree = int(graph.in_degree.max())
        if given * degree > 1 + WEIGHT_TOLERANCE:
            raise InputError(
                f"{key}: an agent with {degree} neighbours would give away {given * degree:g}, so the "
                f"weights are not {sums_to_one}. Use at most 1/{degree}."
            )
        return np.full(graph.arc_count, given)
    matrix = square_matrix(given, graph, inputs, key)
    if (matrix < 0).any():
        row, column = np.argwhere(matrix < 0)[0]
        raise InputError(f"{key}: row {row}, column {column} is negative. Give weights of 0 or more.")
    for axis, line in ((1, "row"),) if graph.directed else enumerate(("column", "row")):
        sums = matrix.sum(axis=axis)
        worst = int(np.abs(sums - 1).argmax())
        if abs(sums[worst] - 1) > WEIGHT_TOLERANCE:
            raise InputError(
                f"{key}: {line} {worst} sums to {sums[worst]:.9g}, so the weights are not {sums_to_one}. "
                f"Make every row{'' if graph.directed else ' and column'} sum to 1."
            )
    rows, columns = np.nonzero(matrix)
    stray = np.flatnonzero((rows != columns) & (graph.arcs(columns, rows) < 0))
    if len(stray):
        edge = "edge from column to row" if graph.directed else "edge"
        raise InputError(
            f"{key}: row {rows[stray[0]]}, column {columns[stray[0]]} has weight, but those agents have no "
            f"{edge}. Make it 0, or add the edge to network.topology."
        )
    return matrix[graph.receiver, graph.sender]


def _schedule(section: NetworkSection, graph: Graph, inputs: Inputs) -> Schedule | None:
    schedule = section.schedule
    if isinstance(schedule, BConnected):
        return Cycle.b_connected(graph, schedule.b)
    if isinstance(schedule, Periodic):
        arcs = [
            find_arcs(graph, edges, f"network.schedule.slots.{slot}")
            for slot, edges in enumerate(schedule.slots)
        ]
        slots = np.repeat(np.arange(len(arcs)), [len(listed) for listed in arcs])
        return Cycle.of(len(arcs), graph.edge_of_arc[np.concatenate(arcs)], slots)
    if isinstance(schedule, TraceSchedule):
        trace = trace_of(schedule, inputs)
        contacts, slots = trace.slots(schedule.window)
        numbers = np.array([graph.index_of.get(name, -1) for name in trace.graph.names])
        agents = numbers[trace.graph.pairs[contacts]]
        kept = (agents >= 0).all(axis=1) & (agents[:, 0] != agents[:, 1])
        both_ways = np.concatenate([graph.arcs(*agents[kept].T), graph.arcs(*agents[kept].T[::-1])])
        return Cycle.of(int(slots.max()) + 1, graph.edge_of_arc[both_ways], np.tile(slots[kept], 2))
    if schedule is not None and graph.directed != isinstance(schedule, OnePeerSchedule):
        needed, remedy = (
            ("an undirected", 'Use "one-peer"')
            if graph.directed
            else ("a directed", "Set network.directed = true")
        )
        raise InputError(f'network.schedule: "{schedule.kind}" needs {needed} graph. {remedy}.')
    return None if schedule is None else OnePeer() if graph.directed else Matching()
