"""Spare edges: links that the graph could have, and lacks until they are connected."""

from typing import Any

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_EDGES, refuse_above
from swaynet.primitives.structs import IntRows
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.lookup import find_agents
from swaynet.scenarios.schema.network import GraphFile, NetworkSection

_KEY = "network.spare"


def listed_pairs(given: Any, graph: Graph, key: str, inputs: Inputs) -> IntRows:
    """Returns the pairs of agents in a list or a graph file, in their order, or "all" that lack an edge."""
    if isinstance(given, GraphFile):
        records = inputs.load(read_graph, given, key)
        return find_agents(graph, records.names, key)[records.pairs]
    if given == "all":
        refuse_above(MAX_EDGES, graph.count**2 / 2, key, "edges", "List the spare edges.")
        pairs = np.argwhere(np.triu(np.ones((graph.count, graph.count), bool), 1))
        pairs = np.concatenate([pairs, pairs[:, ::-1]]) if graph.directed else pairs
        return pairs[graph.arcs(*pairs.T) < 0]
    return find_agents(graph, [end for edge in given or () for end in edge], key).reshape(-1, 2)


def with_spares(section: NetworkSection, base: Graph, inputs: Inputs) -> tuple[Graph, np.ndarray | None]:
    """Returns the graph with the edges that are or may be connected, and a mark on each arc that is not."""
    if section.spare is None and not section.connected:
        return base, None
    if not isinstance(section.weights, str):
        raise InputError(
            f'{_KEY}: a further edge needs a weight. Give network.weights a name, such as "metropolis".'
        )
    if section.spare != "all":
        _require_new(listed_pairs(section.spare, base, _KEY, inputs), base, _KEY)
    if not (section.connected or section.wired):
        return base, None
    if section.schedule is not None:
        raise InputError(
            "network.connected: a further edge is in no slot of network.schedule. Remove one of the two."
        )
    connected = listed_pairs(section.connected, base, "network.connected", inputs)
    _require_new(connected, base, "network.connected")
    wired = listed_pairs(section.spare if section.wired is True else section.wired, base, _KEY, inputs)
    present = Graph(base.count, np.concatenate([base.edges, connected]), base.names, base.directed)
    graph = Graph(base.count, np.concatenate([present.edges, wired]), base.names, base.directed)
    is_spare = present.arcs(graph.sender, graph.receiver) < 0
    return graph, is_spare if is_spare.any() else None


def _require_new(pairs: IntRows, graph: Graph, key: str) -> None:
    for one, other in pairs[(graph.arcs(*pairs.T) >= 0) | (pairs[:, 0] == pairs[:, 1])][:1]:
        problem = "an agent cannot be joined to itself" if one == other else "the graph has that edge"
        raise InputError(
            f"{key}: for {graph.names[one]} and {graph.names[other]}, {problem}. Remove it here."
        )
