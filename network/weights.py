"""Mixing weights, one for each arc: what the arc's receiver gives to the value from its sender."""

from typing import Any

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Floats

WEIGHT_TOLERANCE = 1e-6  # for sums of weights that users type


def metropolis(one_degree: Any, other_degree: Any) -> Any:
    return 1.0 / (1.0 + np.maximum(one_degree, other_degree))


@kernel
def uniform(senders: Any) -> Any:
    return 1.0 / (1.0 + senders)


def named_weights(graph: Graph, name: str) -> Floats:
    if name == "uniform":
        return uniform(graph.in_degree[graph.receiver])
    if name == "max-degree":
        return np.full(graph.arc_count, 1.0 / (1 + graph.degree.max()))
    weights = metropolis(graph.degree[graph.sender], graph.degree[graph.receiver])
    return weights / 2 if name == "lazy-metropolis" else weights


def present_weights(graph: Graph, name: str, is_present: np.ndarray) -> Floats:
    """The named weights of the graph of these arcs alone, and 0 for the others."""
    pairs, weights = np.column_stack([graph.sender, graph.receiver])[is_present], np.zeros(graph.arc_count)
    weights[is_present] = named_weights(Graph(graph.count, pairs, graph.names, graph.directed), name)
    return weights


def mixing_matrix(graph: Graph, weights: Floats) -> Any:
    """Returns W as a sparse matrix. What an agent does not give to neighbours stays with it."""
    from scipy import sparse

    given = sparse.csr_array((weights, (graph.receiver, graph.sender)), shape=(graph.count, graph.count))
    given.eliminate_zeros()
    return (given + sparse.diags_array(1.0 - given.sum(axis=1))).tocsr()
