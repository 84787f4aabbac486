"""The [network] table on its base graph: weights, link overrides, dropout and the schedule."""

import numpy as np

from swaynet.network.dropout import Dropout
from swaynet.network.graph import Graph
from swaynet.network.links import Network
from swaynet.network.schedules import Cycle, Matching
from swaynet.network.weights import named_weights
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats, Ints
from swaynet.scenarios.building.delays import build_delays
from swaynet.scenarios.building.graph import trace_of
from swaynet.scenarios.building.lookup import find_agents, find_arcs, square_matrix
from swaynet.scenarios.files.graphs import GraphRecords
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.schema.network import (
    BConnected,
    Bursty,
    LinkOverride,
    NetworkSection,
    Periodic,
    TraceSchedule,
)
from swaynet.scenarios.schema.values import duration_of

_SUM_TOLERANCE = 1e-6


def build_network(
    section: NetworkSection, graph: Graph, records: GraphRecords | None, period: int, inputs: Inputs
) -> Network:
    delays = build_delays(section, graph, records, inputs)
    loss = np.full(graph.arc_count, section.loss)
    for number, link in enumerate(section.links):
        arcs = overridden_arcs(link, graph, f"network.links.{number}")
        if link.delay is not None:
            delays.assign(arcs, duration_of(link.delay))
        if link.loss is not None:
            loss[arcs] = link.loss
    bursts = section.dropout
    return Network(
        graph=graph,
        weights=_weights(section, graph, inputs),
        delays=delays,
        loss=loss,
        dropout=Dropout.bursty(bursts.mean_up, bursts.mean_down)
        if isinstance(bursts, Bursty)
        else Dropout.independent(bursts),
        schedule=_schedule(section, graph, inputs),
        reweight=section.reweight and section.schedule is not None,
        period=period,
    )


def overridden_arcs(link: LinkOverride, graph: Graph, key: str) -> Ints:
    if link.delay is None and link.loss is None:
        raise InputError(f"{key}: it changes nothing. Give it a delay or a loss.")
    if link.sender is None and link.receiver is None:
        return np.arange(graph.arc_count)
    side, given = ("receiver", link.receiver) if link.sender is None else ("sender", link.sender)
    rows = [
        np.arange(graph.first[agent], graph.first[agent + 1])
        for agent in find_agents(graph, given, f"{key}.{side}")
    ]
    arcs = np.concatenate([np.zeros(0, np.int64), *rows])
    if link.sender is None:
        arcs = graph.reverse[arcs]
    elif link.receiver is not None:
        arcs = arcs[np.isin(graph.receiver[arcs], find_agents(graph, link.receiver, f"{key}.receiver"))]
    if not len(arcs):
        raise InputError(f"{key}: no edge joins this sender and receiver. Name two neighbours.")
    return arcs


def _weights(section: NetworkSection, graph: Graph, inputs: Inputs) -> Floats:
    key, given = "network.weights", section.weights
    if isinstance(given, str):
        return named_weights(graph, given)
    if isinstance(given, float):
        degree = int(graph.degree.max())
        if given * degree > 1 + _SUM_TOLERANCE:
            raise InputError(
                f"{key}: an agent with {degree} neighbours would give away {given * degree:g}, so the "
                f"weights are not doubly stochastic. Use at most 1/{degree}."
            )
        return np.full(graph.arc_count, given)
    matrix = square_matrix(given, graph, inputs, key)
    if (matrix < 0).any():
        row, column = np.argwhere(matrix < 0)[0]
        raise InputError(f"{key}: row {row}, column {column} is negative. Give weights of 0 or more.")
    for axis, line in enumerate(("column", "row")):
        sums = matrix.sum(axis=axis)
        worst = int(np.abs(sums - 1).argmax())
        if abs(sums[worst] - 1) > _SUM_TOLERANCE:
            raise InputError(
                f"{key}: {line} {worst} sums to {sums[worst]:.9g}, so the weights are not doubly stochastic. "
                "Make every row and column sum to 1."
            )
    rows, columns = np.nonzero(matrix)
    stray = np.flatnonzero((rows != columns) & (graph.arcs(rows, columns) < 0))
    if len(stray):
        raise InputError(
            f"{key}: row {rows[stray[0]]}, column {columns[stray[0]]} has weight, but those agents have no "
            "edge. Make it 0, or add the edge to network.topology."
        )
    return matrix[graph.receiver, graph.sender]


def _schedule(section: NetworkSection, graph: Graph, inputs: Inputs) -> Cycle | Matching | None:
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
        return Cycle.of(int(slots.max()) + 1, graph.edge_of_arc[graph.arcs(*agents[kept].T)], slots[kept])
    return None if schedule is None else Matching()
