"""Mixing rates: ρ of a fixed graph (A4), and ρ̄ of a schedule (A7)."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from swaynet.network.description import Network
from swaynet.network.schedules import Cycle, OnePeer
from swaynet.network.weights import mixing_matrix
from swaynet.primitives.structs import Floats

_MOST_DENSE = 1000
_MOST_FACTOR_NUMBERS = 30_000_000
_WORK = 6e9  # multiplications, about; a product with a sparse matrix also costs a fixed _CALL
_CALL = 20_000
_MOST_ITERATIONS = 5000
_MOST_CYCLE_ENTRIES = 5_000_000


class Rate(NamedTuple):
    """A mixing rate: `value` is the rate if `exact`, and else a bound on it from above."""

    value: float
    exact: bool


def cycle_of(network: Network) -> Cycle | None:
    """Returns the schedule as one that repeats.

    None if there is none, or it is random or too long to list.
    """
    schedule, graph = network.schedule, network.graph
    if not isinstance(schedule, OnePeer):
        return schedule if isinstance(schedule, Cycle) else None
    rounds = graph.degree[graph.sender]
    length = math.lcm(*np.unique(rounds).tolist())
    if length * graph.count > _MOST_CYCLE_ENTRIES:
        return None
    turns = length // rounds
    arcs = np.repeat(np.arange(graph.arc_count), turns)
    turn = np.arange(len(arcs)) - np.repeat(np.cumsum(turns) - turns, turns)
    return Cycle.of(length, arcs, schedule.ranks(graph)[arcs] + turn * rounds[arcs])


class SlotMatrices:
    """The mixing matrix of each slot of a repeating schedule, or of a fixed graph."""

    def __init__(self, network: Network) -> None:
        self._network, graph, cycle = network, network.graph, cycle_of(network)
        self.length = cycle.length if cycle else 1
        self.in_slot = functools.lru_cache(maxsize=max(10_000_000 // (graph.count + 200), 8))(self._build)
        if cycle:
            order = np.argsort(cycle.slots, kind="stable")
            self._slots, self._arcs = cycle.slots[order], graph.arcs(*graph.edges[cycle.edges[order]].T)
            self._weights = cycle.slot_weights(graph)[order] if network.reweight else None

    def _build(self, slot: int) -> Any:
        network = self._network
        if network.schedule is None:
            return mixing_matrix(network.graph, network.weights)
        entries = slice(*np.searchsorted(self._slots, [slot, slot + 1]))
        weights = np.zeros(network.graph.arc_count)
        arcs = network.graph.whole_edges(self._arcs[entries])
        weights[arcs] = (
            network.weights[arcs] if self._weights is None else np.resize(self._weights[entries], len(arcs))
        )
        return mixing_matrix(network.graph, weights)


def rho(network: Network) -> Rate:
    """Returns 1 − ‖W − 11ᵀ/n‖₂ for the base graph, or 0 if unbalanced weights take the norm past 1."""
    if len(network.graph.parts()) > 1:
        return Rate(0.0, True)
    return _rate([mixing_matrix(network.graph, network.weights)], _WORK)


def rho_bar(network: Network, b: int) -> Rate:
    """Returns the mixing rate of the product of B slots in a row, from the worst starting slot."""
    cycle = cycle_of(network)
    assert cycle is not None
    matrices, length, count = SlotMatrices(network), cycle.length, network.graph.count
    busy = np.unique(cycle.slots)
    twice = np.concatenate([busy, busy + length])
    # An empty slot changes nothing, so windows differ only where a busy slot leaves or enters them.
    starts = np.unique(np.concatenate([busy + 1, busy + 1 - b]) % length) if len(busy) else [0]
    windows = np.unique(np.searchsorted(twice, np.add.outer([0, b], starts)), axis=1).T
    per_slot = count * min(count, _MOST_DENSE) * 3 + 5 * _CALL
    cost = per_slot * int(np.diff(windows).max() + 1) + min(count, _MOST_DENSE) ** 3
    affordable = min(max(int(2 * _WORK // cost), 8 if count > _MOST_DENSE else 1), len(windows))
    tried = windows[np.linspace(0, len(windows) - 1, affordable).astype(int)]
    rates = [
        _rate([matrices.in_slot(int(slot) % length) for slot in twice[first:stop]], _WORK / affordable)
        if stop > first
        else Rate(float(count == 1), True)
        for first, stop in tried
    ]
    return Rate(
        min(rate.value for rate in rates), len(tried) == len(windows) and all(rate.exact for rate in rates)
    )


def _rate(factors: Sequence[Any], work: float) -> Rate:
    count = factors[0].shape[0]
    if count <= _MOST_DENSE:
        product = functools.reduce(lambda done, factor: factor @ done, factors, np.eye(count) - 1 / count)
        return Rate(_clean(1 - float(np.linalg.norm(product, 2))), True)
    inverse = _inverse_if_narrow(factors)
    if inverse is not None:
        largest, exact = _largest_eigenvalue(inverse, count, 300, lambda value: value)
        gap = 1 / largest
    else:

        def there_and_back(vector: Floats) -> Floats:
            for factor in (*factors, *(factor.T for factor in reversed(factors))):
                vector = factor @ vector
            return vector

        cost = sum(2 * factor.nnz + _CALL for factor in factors) + 6 * count
        iterations = min(max(int(work // cost), 5), _MOST_ITERATIONS)
        largest, exact = _largest_eigenvalue(there_and_back, count, iterations, lambda value: 1 - value)
        gap = 1 - largest
    return Rate(_clean(gap / (1 + math.sqrt(max(1 - gap, 0)))), exact)  # 1 − √(1 − gap), without cancelling


def _clean(rate: float) -> float:
    return rate if rate > 1e-14 else 0.0


def _inverse_if_narrow(factors: Sequence[Any]) -> Callable[[Floats], Floats] | None:
    """Solves with I − PᵀP. Long thin graphs, whose tiny gap defeats plain iteration, factorise cheaply."""
    from scipy import sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    if any(np.abs(factor.sum(axis=0) - 1).max() > 1e-9 for factor in factors):
        return None  # the constant vector would not be the one on which the matrix is singular
    union = functools.reduce(lambda one, other: one + other, factors)
    count, order = union.shape[0], reverse_cuthill_mckee(union)
    rows, columns = union[order][:, order].nonzero()
    if 2 * len(factors) * int(np.abs(rows - columns).max()) * count > _MOST_FACTOR_NUMBERS:
        return None
    product = functools.reduce(lambda done, factor: factor @ done, factors)[order][:, order]
    try:
        # Holding one agent at 0 removes the constant vector, on which the matrix is singular.
        solver = splu((sparse.eye_array(count) - product.T @ product).tocsc()[1:, 1:], "NATURAL", 0)
    except RuntimeError:
        return None
    return lambda vector: np.append(0.0, solver.solve(vector[1:]))


def _largest_eigenvalue(
    apply: Callable[[Floats], Floats], count: int, iterations: int, scale: Callable[[float], float]
) -> tuple[float, bool]:
    """Lanczos, among vectors that sum to zero. It never overshoots, so stopping early gives a bound.

    The value is exact once its residual is a millionth of `scale(value)`.
    """
    from scipy.linalg import eigh_tridiagonal

    vector = np.random.default_rng(0).normal(size=count)
    vector -= vector.mean()
    vector /= np.linalg.norm(vector)
    before, length, value = np.zeros(count), 0.0, 0.0
    diagonal: list[float] = []
    beside: list[float] = []
    for step in range(iterations):
        image = apply(vector) - length * before
        diagonal.append(float(image @ vector))
        image -= diagonal[-1] * vector
        image -= image.mean()  # last of all, or rounding errors along the constant vector would grow
        length = float(np.linalg.norm(image))
        if step % 5 == 4 or step == iterations - 1 or length < 1e-12:
            values, vectors = eigh_tridiagonal(diagonal, beside, select="i", select_range=(step, step))
            value = float(values[0])
            if length * abs(vectors[-1, 0]) <= max(1e-6 * abs(scale(value)), 1e-12):
                return abs(value), True
        beside.append(length)
        before, vector = vector, image / length
    return abs(value), False
