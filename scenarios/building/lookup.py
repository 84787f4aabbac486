"""Resolving what a scenario says per agent: indices, names, edges, vectors and matrices."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.schema.values import InlineMatrix, MatrixFile


def find_agent(names: Sequence[str], index_of: dict[str, int], agent: Any, key: str) -> int:
    """An integer is an index, and a string is a name."""
    if isinstance(agent, str):
        if agent in index_of:
            return index_of[agent]
        alike = [index for index, name in enumerate(names) if name.casefold() == agent.strip().casefold()]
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


def find_arcs(graph: Graph, edges: Sequence[Sequence[Any]], key: str) -> Ints:
    """The arc from the first agent of each pair to the second."""
    ends = find_agents(graph, [end for edge in edges for end in edge], key).reshape(-1, 2)
    arcs = graph.arcs(ends[:, 0], ends[:, 1])
    if (arcs < 0).any():
        one, other = edges[int(arcs.argmin())]
        raise InputError(f"{key}: the graph has no edge between {one!r} and {other!r}. Name two neighbours.")
    return arcs


def require_one_each(values: Sequence[Any], count: int, key: str) -> None:
    if len(values) != count:
        raise InputError(
            f"{key}: {len(values)} values for {count} agents. Give one for each agent, or one number for all."
        )


def vector_length(values: Any) -> int | None:
    """The dimension that a value implies, if it holds vectors."""
    return (
        len(values[0]) or None
        if isinstance(values, list) and values and isinstance(values[0], list)
        else None
    )


def per_agent_vectors(values: Any, count: int, dimension: int, key: str) -> FloatRows:
    if not isinstance(values, list):
        return np.full((count, dimension), values, float)
    require_one_each(values, count, key)
    vectors = np.empty((count, dimension))
    for agent, value in enumerate(values):
        if isinstance(value, list) and len(value) != dimension:
            raise InputError(
                f"{key}.{agent}: {len(value)} numbers, where a decision has {dimension}. Give that many."
            )
        vectors[agent] = value
    return vectors


def square_matrix(source: InlineMatrix | MatrixFile, graph: Graph, inputs: Inputs, key: str) -> FloatRows:
    if isinstance(source, MatrixFile):
        matrix = inputs.load(read_matrix, source, key)
        values = matrix.ordered_for(graph.names, key)
        if np.isnan(values).any():
            row, column = np.argwhere(np.isnan(values))[0]
            raise matrix.file.error(f"row {row}, column {column} is empty. Write 0 if that is what it means.")
        return values
    if len(source.matrix) != graph.count or any(len(row) != graph.count for row in source.matrix):
        raise InputError(
            f"{key}.matrix: the shape is wrong. Give {graph.count} rows of {graph.count} numbers."
        )
    return np.array(source.matrix, float)
