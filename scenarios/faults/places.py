"""The edges, or the underlay's cables, that a fault names."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from swaynet.network.description import Network
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults.base import Subject
from swaynet.scenarios.impairments import NOBODY
from swaynet.scenarios.lookup import find_agents, find_arcs, find_cables, find_node, underlay_of
from swaynet.scenarios.schema.validation import either, problem, word
from swaynet.scenarios.schema.values import Edge, NodePair, NodeRef

_ALL = Annotated[str, word("all")]
Edges = Annotated[
    str | list[Edge],
    either(
        'a list of pairs of agents, or "all"', text=_ALL, listed=Annotated[list[Edge], Field(min_length=1)]
    ),
]
Cables = Annotated[
    str | list[NodePair],
    either(
        'a list of pairs of nodes, or "all"', text=_ALL, listed=Annotated[list[NodePair], Field(min_length=1)]
    ),
]
Nodes = Annotated[
    int | str | list[int | str],
    either(
        "a node's name, or a list of them",
        number=NodeRef,
        text=str,
        listed=Annotated[list[NodeRef], Field(min_length=1)],
    ),
]


def require_one_of(fault: Any, *keys: str, or_none: bool = False) -> None:
    given = [key for key in keys if getattr(fault, key) is not None]
    if len(given) > 1:
        raise problem(f"it cannot go with {given[0]}. For both, give two faults.", given[1])
    if not (given or or_none):
        raise problem(f"it needs either {', '.join(keys[:-1])} or {keys[-1]}. Add one of these keys.")


def refuse_cables_as_edges(edges: Any, network: Network, key: str) -> None:
    nodes = network.underlay.graph.index_of if network.underlay and edges != "all" else {}
    for name in (end for edge in edges for end in edge if end in nodes and end not in network.graph.index_of):
        raise InputError(
            f"{key}.edges: {name!r} is a node of the underlay, and no agent. Give cables instead."
        )


def arcs_of_edges(edges: Any, graph: Graph, key: str) -> Ints:
    if edges == "all":
        return np.arange(graph.arc_count)
    return graph.whole_edges(find_arcs(graph, edges, f"{key}.edges"))


def about_edges(edges: Any, graph: Graph, key: str) -> Subject:
    if edges == "all":
        return Subject("all edges", NOBODY, np.arange(graph.arc_count))
    ends = find_agents(graph, [end for edge in edges for end in edge], key).reshape(-1, 2)
    dash = "→" if graph.directed else "–"
    words = first_few(f"{graph.names[one]}{dash}{graph.names[other]}" for one, other in ends)
    return Subject(words, np.unique(ends), arcs_of_edges(edges, graph, key))


def named_cables(cables: Any, network: Network, key: str) -> Ints:
    """Returns both directions of each."""
    graph = underlay_of(network, f"{key}.cables").graph
    return np.arange(graph.arc_count) if cables == "all" else find_cables(graph, cables, f"{key}.cables")


def about_cables(cables: Any) -> Subject:
    if cables == "all":
        return Subject("all cables", NOBODY)
    names = first_few(f"{one}–{other}" for one, other in cables)
    return Subject(f"the cable{'s' * (len(cables) > 1)} {names}", NOBODY)


def cables_at(nodes: Any, network: Network, key: str) -> Ints:
    graph = underlay_of(network, f"{key}.nodes").graph
    found = [find_node(graph, node, f"{key}.nodes") for node in listed(nodes)]
    return np.flatnonzero(np.isin(graph.sender, found) | np.isin(graph.receiver, found))


def about_nodes(nodes: Any) -> Subject:
    return Subject(f"the cables at {first_few(listed(nodes))}", NOBODY)


def listed(nodes: Any) -> list[int | str]:
    return nodes if isinstance(nodes, list) else [nodes]
