"""Named topologies, each as the pairs of agents that it joins."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from swaynet.primitives.structs import IntRows


class Family(NamedTuple):
    """A kind of graph. `pairs` builds it from (count, seed, parameters), and `edges` estimates its size.

    In a directed graph a pair goes both ways, unless the family `is_one_way`.
    """

    pairs: Callable[..., IntRows]
    edges: Callable[..., float]
    is_one_way: bool = False


# The regular families are made as arrays: a NetworkX graph costs about 300 bytes an edge.
def _lattice(count: int, rows: int, wrap: bool) -> IntRows:
    cells = np.arange(count).reshape(rows, -1)
    if wrap:
        sides = [(cells, np.roll(cells, 1, axis)) for axis in (0, 1)]
    else:
        sides = [(cells[1:], cells[:-1]), (cells[:, 1:], cells[:, :-1])]
    return np.concatenate([np.column_stack([one.ravel(), other.ravel()]) for one, other in sides])


def _hops(count: int, lengths: Any) -> IntRows:
    starts = np.repeat(np.arange(count), len(lengths))
    return np.column_stack([starts, (starts + np.tile(lengths, count)) % count])


def _networkx(generator: str, *arguments: Any, seed: int) -> IntRows:
    import networkx as nx

    return np.array(getattr(nx, generator)(*arguments, seed=seed).edges, np.int64)


FAMILIES = {
    "ring": Family(lambda n, seed: _hops(n, [1]), lambda n: n, is_one_way=True),
    "exponential": Family(
        lambda n, seed: _hops(n, 2 ** np.arange((n - 1).bit_length())),
        lambda n: n * (n - 1).bit_length(),
        is_one_way=True,
    ),
    "path": Family(lambda n, seed: _lattice(n, 1, wrap=False), lambda n: n),
    "star": Family(lambda n, seed: np.column_stack([np.zeros(n, int), np.arange(n)]), lambda n: n),
    "complete": Family(lambda n, seed: np.column_stack(np.triu_indices(n, 1)), lambda n: n * (n - 1) / 2),
    "grid": Family(lambda n, seed, rows: _lattice(n, rows, wrap=False), lambda n, rows: 2 * n),
    "torus": Family(lambda n, seed, rows: _lattice(n, rows, wrap=True), lambda n, rows: 2 * n),
    "erdos-renyi": Family(
        lambda n, seed, p: _networkx("fast_gnp_random_graph", n, p, seed=seed),
        lambda n, p: p * n * (n - 1) / 2,
    ),
    "random-regular": Family(
        lambda n, seed, degree: _networkx("random_regular_graph", degree, n, seed=seed),
        lambda n, degree: n * degree / 2,
    ),
    "small-world": Family(
        lambda n, seed, degree, p: _networkx("watts_strogatz_graph", n, degree, p, seed=seed),
        lambda n, degree, p: n * degree / 2,
    ),
    "scale-free": Family(
        lambda n, seed, m: _networkx("barabasi_albert_graph", n, m, seed=seed),
        lambda n, m: n * m,
    ),
    "geometric": Family(
        lambda n, seed, radius: _networkx("random_geometric_graph", n, radius, seed=seed),
        lambda n, radius: min(1, math.pi * radius**2) * n * (n - 1) / 2,
    ),
}
