"""Resolving what a scenario says per agent: indices, names, edges, vectors and matrices."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from swaynet.network.description import Network
from swaynet.network.graph import SERVER, Graph
from swaynet.network.underlay import Underlay
from swaynet.primitives.errors import InputError, first_few, suggest
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.schema.values import ByName, InlineMatrix, MatrixFile


class NoServer(InputError):
    """A key names the server, and the run has none."""


def find_agent(names: Sequence[str], index_of: dict[str, int], agent: Any, key: str) -> int:
    """Returns the index of an agent that is given by its index or, as a string, by its name."""
    if isinstance(agent, str):
        if agent in index_of:
            return index_of[agent]
        alike = [index for index, name in enumerate(names) if name.casefold() == agent.strip().casefold()]
        if not alike and agent.strip().casefold() == SERVER:
            raise NoServer(
                f"{key}: there is no server. Use an agents.algorithm that has one, such as fedavg."
            )
        if len(alike) != 1:
            raise InputError(f"{key}: no agent is named {agent!r}. {suggest(agent, names[:10_000])}")
        return alike[0]
    if not isinstance(agent, int | np.integer) or not 0 <= agent < len(names):
        raise InputError(
            f"{key}: there is no agent {agent}. Use an index from 0 to {len(names) - 1}, or a name in quotes."
        )
    return int(agent)


def find_agents(graph: Graph, agents: Any, key: str) -> Ints:
    listed = agents if isinstance(agents, Iterable) and not isinstance(agents, str) else [agents]
    return np.array([find_agent(graph.names, graph.index_of, agent, key) for agent in listed], np.int64)


def find_learners(graph: Graph, agents: Any, key: str) -> Ints:
    """Returns agents that have a population. None stands for all of those."""
    found = np.arange(graph.learners) if agents is None else find_agents(graph, agents, key)
    if graph.learners in found:
        raise InputError(f"{key}: the server has no population, and does not compute. Name other agents.")
    return found


def find_arcs(graph: Graph, edges: Sequence[Sequence[Any]], key: str) -> Ints:
    """Returns the arc from the first agent of each pair to the second."""
    ends = find_agents(graph, [end for edge in edges for end in edge], key).reshape(-1, 2)
    arcs = graph.arcs(ends[:, 0], ends[:, 1])
    if (arcs < 0).any():
        one, other = edges[int(arcs.argmin())]
        if graph.directed:
            raise InputError(
                f"{key}: the graph has no arc from {one!r} to {other!r}. Name a sender, then its receiver."
            )
        raise InputError(f"{key}: the graph has no edge between {one!r} and {other!r}. Name two neighbours.")
    return arcs


def matching_arcs(graph: Graph, senders: Any, receivers: Any, key: str) -> Ints:
    """Returns the arcs from any of the senders to any of the receivers. None stands for everyone."""
    if senders is None and receivers is None:
        return np.arange(graph.arc_count)
    side, given, first = (
        ("receiver", receivers, graph.first_inbox) if senders is None else ("sender", senders, graph.first)
    )
    rows = [np.arange(first[agent], first[agent + 1]) for agent in find_agents(graph, given, f"{key}.{side}")]
    arcs = np.concatenate([np.zeros(0, np.int64), *rows])
    if senders is None:
        arcs = graph.arc_of_inbox[arcs]
    elif receivers is not None:
        arcs = arcs[np.isin(graph.receiver[arcs], find_agents(graph, receivers, f"{key}.receiver"))]
    if not len(arcs):
        raise InputError(f"{key}: no edge joins this sender and receiver. Name two neighbours.")
    return arcs


def underlay_of(network: Network, key: str) -> Underlay:
    if network.underlay is None:
        raise InputError(f"{key}: the network has no cables. Add network.underlay, or name edges of agents.")
    return network.underlay


def find_node(nodes: Graph, node: Any, key: str) -> int:
    """Returns the index of an underlay's node, which is always given by its name."""
    name = str(node).strip()
    alike = (
        [name]
        if name in nodes.index_of
        else [one for one in nodes.names if one.casefold() == name.casefold()]
    )
    if len(alike) != 1:
        raise InputError(f"{key}: the underlay has no node {name!r}. {suggest(name, nodes.names[:10_000])}")
    return nodes.index_of[alike[0]]


def find_cables(nodes: Graph, pairs: Sequence[Sequence[Any]], key: str) -> Ints:
    """Returns both directions of the cable between each pair of nodes."""
    ends = np.array([[find_node(nodes, node, key) for node in pair] for pair in pairs])
    cables = nodes.arcs(ends[:, 0], ends[:, 1])
    for one, other in ends[cables < 0][:1]:
        near = first_few((nodes.names[node] for node in nodes.receivers_of(one)), 12) or "no node"
        raise InputError(
            f"{key}: no cable joins {nodes.names[one]!r} and {nodes.names[other]!r}. Name one that exists: "
            f"{nodes.names[one]} has cables to {near}."
        )
    return nodes.whole_edges(cables)


def each_agents_value(value: Any, graph: Graph, key: str, usual: Any) -> Iterator[tuple[Any, Any, str]]:
    """Yields a key's values for the agents, as (agents, their value, its key) to be assigned in turn.

    `usual` is for those that a table of names leaves out, if it has no default. None refuses that.
    """
    if isinstance(value, ByName):
        named = {
            name: find_agent(graph.names, graph.index_of, name, f"{key}.agents") for name in value.agents
        }
        if len(set(named.values())) < len(named):
            raise InputError(f"{key}.agents: one agent is named twice. Keep one of its values.")
        if value.default is not None or usual is not None:
            yield from each_agents_value(usual if value.default is None else value.default, graph, key, usual)
        elif len(named) < graph.count:
            raise InputError(
                f"{key}.default: this key is missing. Give a value for the agents that are not named."
            )
        yield from ((agent, value.agents[name], f"{key}.agents.{name}") for name, agent in named.items())
    elif isinstance(value, list):
        if len(value) == graph.learners < graph.count:  # a list may leave the server out
            value = [*value, usual]
        require_one_each(value, graph.count, key)
        yield from ((agent, item, f"{key}.{agent}") for agent, item in enumerate(value))
    else:
        yield slice(None), value, key


def require_one_each(values: Sequence[Any], count: int, key: str) -> None:
    if len(values) != count:
        raise InputError(
            f"{key}: {len(values)} values for {count} agents. Give one for each agent, or one number for all."
        )


def vector_length(values: Any) -> int | None:
    """Returns the dimension that a value implies, if it holds vectors."""
    if isinstance(values, ByName):
        return vector_length(values.default) or next(
            filter(None, (vector_length([v]) for v in values.agents.values())), None
        )
    return (
        len(values[0]) or None
        if isinstance(values, list) and values and isinstance(values[0], list)
        else None
    )


def initial_vectors(values: Any, graph: Graph, dimension: int) -> FloatRows:
    """Reads `agents.initial`, where a list of just one vector is for all."""
    is_shared = isinstance(values, list) and len(values) == 1 and isinstance(values[0], list)
    return per_agent_vectors(
        values * graph.learners if is_shared else values, graph, dimension, "agents.initial", 0.0
    )


def per_agent_vectors(values: Any, graph: Graph, dimension: int, key: str, usual: float | None) -> FloatRows:
    vectors = np.empty((graph.count, dimension))
    for agents, value, own_key in each_agents_value(values, graph, key, usual):
        if isinstance(value, list) and len(value) != dimension:
            raise InputError(
                f"{own_key}: {len(value)} numbers, where a decision has {dimension}. Give that many."
            )
        vectors[agents] = value
    return vectors


def square_matrix(source: InlineMatrix | MatrixFile, graph: Graph, inputs: Inputs, key: str) -> FloatRows:
    if isinstance(source, MatrixFile):
        matrix = inputs.load(read_matrix, source, key)
        values = matrix.ordered_for(graph.names, key, inputs.notes).values(scale=1)
        if np.isnan(values).any():
            row, column = np.argwhere(np.isnan(values))[0]
            raise matrix.file.error(f"row {row}, column {column} is empty. Write 0 if that is what it means.")
        return values
    if len(source.matrix) != graph.count or any(len(row) != graph.count for row in source.matrix):
        raise InputError(
            f"{key}.matrix: the shape is wrong. Give {graph.count} rows of {graph.count} numbers."
        )
    return np.array(source.matrix, float)
