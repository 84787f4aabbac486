"""[[faults]] as the arcs or agents that they hold."""

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import to_ticks
from swaynet.scenarios.building.lookup import find_agents, find_arcs
from swaynet.scenarios.model import Fault
from swaynet.scenarios.schema.root import Crash, Cut, Partition


def build_fault(section: Cut | Partition | Crash, graph: Graph, key: str) -> Fault:
    if isinstance(section, Crash):
        targets = find_agents(graph, section.agents, f"{key}.agents")
    elif isinstance(section, Cut):
        arcs = find_arcs(graph, section.edges, f"{key}.edges")
        targets = np.concatenate([arcs, graph.reverse[arcs]])
    else:
        targets = _arcs_between_groups(section, graph, f"{key}.groups")
    ends = None if section.until is None else to_ticks(section.until)
    return Fault(isinstance(section, Crash), np.unique(targets), to_ticks(section.at), ends)


def _arcs_between_groups(section: Partition, graph: Graph, key: str) -> Ints:
    """An agent that is in no group keeps all its edges."""
    group_of = np.full(graph.count, -1)
    for number, group in enumerate(section.groups):
        members = find_agents(graph, group, key)
        twice = members[group_of[members] >= 0]
        if len(twice):
            raise InputError(f"{key}: agent {graph.names[twice[0]]} is in two groups. Keep it in one.")
        group_of[members] = number
    one, other = group_of[graph.sender], group_of[graph.receiver]
    return np.flatnonzero((one != other) & (one >= 0) & (other >= 0))
