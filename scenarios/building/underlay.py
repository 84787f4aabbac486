"""[network.underlay]: its nodes and cables, where the agents stand, and their routes."""

from pathlib import Path
from typing import Any

import numpy as np

from swaynet.network.graph import Graph, natural_key
from swaynet.network.pipes import UNLIMITED
from swaynet.network.underlay import Underlay
from swaynet.primitives.durations import Durations, Law
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_AGENTS, MAX_EDGES, MAX_ROUTING, MAX_TIME, refuse_above
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import to_ticks
from swaynet.scenarios.building.graph import listed_graph, simple_graph
from swaynet.scenarios.building.measurements import BANDWIDTH, DELAY, Measured, measured
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.lookup import find_agent, find_node, require_one_each
from swaynet.scenarios.schema.network import CableList, UnderlayFile, UnderlayGraph, UnderlaySection
from swaynet.scenarios.schema.values import duration_of

_KEY = "network.underlay"


def build_underlay(section: UnderlaySection, agents: Graph, inputs: Inputs) -> tuple[Underlay, Floats]:
    """Returns it, and the rate of each direction of each cable."""
    records = _records(section, inputs)
    graph = Graph(len(records.names), records.pairs, records.names)
    place = _places(section.place, agents, graph)
    work = len(np.unique(place)) * graph.arc_count
    refuse_above(MAX_ROUTING, work, _KEY, "pairs of a place and a cable", "Use fewer places or cables.")

    def value_of(given: Any, quantity: Any) -> Any:
        return (
            measured(quantity, given, graph, records, inputs, _KEY) if isinstance(given, Measured) else given
        )

    delays, rates = Durations(graph.arc_count), np.full(graph.arc_count, UNLIMITED)
    given: list[tuple[Any, Any, Any]] = [
        (slice(None), value_of(section.delay, DELAY), value_of(section.bandwidth, BANDWIDTH))
    ]
    for cable, ends in zip(getattr(section, "cables", ()), records.pairs, strict=False):
        given.append((graph.arcs(ends, ends[::-1]), cable.delay, cable.bandwidth))
    for cables, delay, rate in given:
        if delay is not None:
            delays.assign(cables, _scaled(duration_of(delay), section.delay_scale))
        if rate is not None:
            rates[cables] = rate
    reroute_after = None if section.reroute_after is None else to_ticks(section.reroute_after)
    underlay = Underlay(
        graph, agents, place, delays, reroute_after, records.coordinates, _routing(given, graph)
    )
    for arc in np.flatnonzero(underlay.severed(underlay.routes, underlay.is_cut))[:1]:
        ends = [
            f"{graph.names[place[agent]]} (agent {agents.names[agent]})"
            for agent in (agents.sender[arc], agents.receiver[arc])
        ]
        raise InputError(
            f"{_KEY}: no cables lead from {ends[0]} to {ends[1]}, which are neighbours. Add a cable, or give "
            f"them other nodes in {_KEY}.place."
        )
    return underlay, rates


def _scaled(delay: Any, scale: float | None) -> Any:
    if scale is None:
        return delay
    return delay.scaled(scale) if isinstance(delay, Law) else np.minimum(delay * scale, MAX_TIME)


def _routing(given: list[tuple[Any, Any, Any]], graph: Graph) -> Floats:
    """Returns the mean delays by which routes go, which `delay_scale` leaves as they are."""
    delays = Durations(graph.arc_count)
    for cables, delay, _ in given:
        if delay is not None:
            delays.assign(cables, duration_of(delay))
    return delays.means


def _records(section: UnderlaySection, inputs: Inputs) -> GraphRecords:
    if isinstance(section, CableList):
        return _listed_cables(section)
    assert isinstance(section, UnderlayFile | UnderlayGraph)
    if isinstance(section, UnderlayFile):
        records, origin = inputs.load(read_graph, section, _KEY), Path(section.file).name
    else:
        records, origin = listed_graph(section, None, _KEY), _KEY
    return simple_graph(records, section, None, origin, _KEY, inputs)


def _listed_cables(section: CableList) -> GraphRecords:
    refuse_above(MAX_EDGES, len(section.cables), f"{_KEY}.cables", "cables", "Use fewer.")
    ends = [[str(end).strip() for end in cable.ends] for cable in section.cables]
    names = sorted({name for pair in ends for name in pair}, key=natural_key)
    refuse_above(MAX_AGENTS, len(names), f"{_KEY}.cables", "nodes", "Use fewer.")
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(f"{_KEY}.cables: {name!r} and {other!r} differ only in case. Spell them alike.")
    index_of, seen = {name: index for index, name in enumerate(names)}, set[frozenset[str]]()
    for number, (one, other) in enumerate(ends):
        if one == other:
            raise InputError(f"{_KEY}.cables.{number}: both ends are {one!r}. Name two nodes.")
        if (pair := frozenset((one, other))) in seen:
            raise InputError(
                f"{_KEY}.cables.{number}: another cable joins {one!r} and {other!r}, and each serves both "
                "ways. Keep one, with their summed bandwidth if there really are two."
            )
        seen.add(pair)
    return GraphRecords(names, np.array([[index_of[name] for name in pair] for pair in ends]), False)


def _places(given: Any, agents: Graph, nodes: Graph) -> Ints:
    key, place = f"{_KEY}.place", np.full(agents.count, -1)
    if isinstance(given, list) and len(given) == agents.learners < agents.count:
        given = dict(zip(agents.names, given, strict=False))  # the server's place is then asked for below
    if isinstance(given, list):
        require_one_each(given, agents.count, key)
        return np.array([find_node(nodes, node, f"{key}.{agent}") for agent, node in enumerate(given)])
    for name, node in (given or {}).items():
        is_index = name.isdecimal() and name not in agents.index_of
        agent = find_agent(agents.names, agents.index_of, int(name) if is_index else name, key)
        if place[agent] >= 0:
            raise InputError(f"{key}: agent {agents.names[agent]} is named twice. Keep one of its nodes.")
        place[agent] = find_node(nodes, node, f"{key}.{name}")
    by_folded = {name.casefold(): node for node, name in enumerate(nodes.names)}
    for agent in np.flatnonzero(place < 0).tolist():
        name = agents.names[agent]
        place[agent] = nodes.index_of.get(name, by_folded.get(name.casefold(), -1))
    if len(homeless := np.flatnonzero(place < 0)):
        raise InputError(
            f"{key}: {agents.named(homeless)} {'has' if len(homeless) == 1 else 'have'} no place, as no node "
            f'is so named. Give one, as in place = {{ "{agents.names[homeless[0]]}" = "{nodes.names[0]}" }}. '
            f"The nodes are {first_few(nodes.names, 8)}."
        )
    return place
