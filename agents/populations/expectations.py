"""Exact expectations for a logistic population when every agent deploys one decision."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.populations.rows import BinaryRows
from swaynet.primitives.structs import FloatRows, Floats, Ints

SCORES = ("train_loss", "train_accuracy", "test_accuracy")

MANY_FEATURES = 200  # above it, work that grows with their square and cube outweighs the rest
_CHUNK = 1 << 20


class _Terms(NamedTuple):
    """Rows of the sum over agents and their rows, each with its agent's gain and its weight."""

    rows: Ints
    gains: Floats
    weights: Floats


class Expectations:
    """A `Logistic` population's averages over agents, by `say` if given. Agent i's shift is gains[i]·θ."""

    def __init__(self, population: BinaryRows, gains: Floats, say: Floats | None = None) -> None:
        self._population = population
        self.has_ridge = bool(population.ridge.any())
        # Agents with the same rows and gain count once, which matters when rows are pooled.
        alike = np.column_stack([population.start, population.stop, gains])
        groups, group_of = np.unique(alike, axis=0, return_inverse=True)
        self._start, self._stop = groups[:, :2].astype(np.int64).T
        self._gains = groups[:, 2]
        shares = np.full(len(gains), 1 / len(gains)) if say is None else say
        if (population.weights != 1).any():
            shares = shares * population.weights / np.average(population.weights, weights=shares)
        self._shares = np.bincount(group_of.ravel(), shares)

    def scores(self, theta: Floats) -> dict[str, float | None]:
        population, loss, accuracy = self._population, 0.0, 0.0
        for terms, margins in self._margins(theta):
            labels = population.labels[terms.rows]
            loss += float(terms.weights @ (np.logaddexp(0, margins) - labels * margins))
            accuracy += terms.weights @ ((margins > 0) == labels)
        loss += float(population.ridge @ theta**2 / 2)
        return dict(zip(SCORES, (loss, float(accuracy), self._test_accuracy(theta)), strict=True))

    def risk_and_slope(self, theta: Floats) -> tuple[float, Floats]:
        """Returns the training loss, and its gradient where the deployed decision moves too."""
        population = self._population
        risk, slope = float(population.ridge @ theta**2 / 2), population.ridge * theta
        for terms, margins in self._margins(theta):
            labels = population.labels[terms.rows]
            risk += float(terms.weights @ (np.logaddexp(0, margins) - labels * margins))
            error = terms.weights * ((1 + np.tanh(margins / 2)) / 2 - labels)
            slope += np.bincount(terms.rows, error, len(population.features)) @ population.features
            slope += 2 * (error @ terms.gains) * population.direction * theta
        return risk, slope

    def derivatives(self, theta: Floats) -> tuple[Floats, FloatRows, FloatRows]:
        """Returns the gradient, and its Jacobians in the decision that is judged and in the deployed one."""
        features, direction, ridge = (
            self._population.features,
            self._population.direction,
            self._population.ridge,
        )
        size, shift = len(features), direction * theta
        errors, curvatures, gained = np.zeros((3, size))
        gained_error = twice_gained = 0.0
        for terms, margins in self._margins(theta):
            chance = (1 + np.tanh(margins / 2)) / 2
            error = terms.weights * (chance - self._population.labels[terms.rows])
            curvature = terms.weights * chance * (1 - chance)
            errors += np.bincount(terms.rows, error, size)
            curvatures += np.bincount(terms.rows, curvature, size)
            gained += np.bincount(terms.rows, curvature * terms.gains, size)
            gained_error += error @ terms.gains
            twice_gained += curvature @ terms.gains**2
        gradient = errors @ features + gained_error * shift + ridge * theta
        cross = np.outer(gained @ features, shift)
        shared = cross + twice_gained * np.outer(shift, shift)
        hessian = self._weighted_products(curvatures) + shared + cross.T + np.diag(ridge)
        return gradient, hessian, shared + np.diag(gained_error * direction)

    def _weighted_products(self, weights: Floats) -> FloatRows:
        """Returns Σ weight·x·xᵀ over the rows."""
        features = self._population.features
        if self._sparse is None:
            return features.T @ (features * weights[:, None])
        usual, rest = self._sparse
        cross = np.outer(weights @ rest + weights.sum() * usual / 2, usual)
        return (rest.T @ (rest * weights[:, None])).toarray() + cross + cross.T

    @cached_property
    def _sparse(self) -> tuple[Floats, Any] | None:
        """Many features as their usual values and the few departures from them, as a category makes."""
        features = self._population.features
        if features.shape[1] <= MANY_FEATURES:
            return None
        usual = np.median(features[:: len(features) // 100 + 1], axis=0)
        rows, columns = np.nonzero(features != usual)
        if len(rows) > features.size / 20:
            return None
        from scipy.sparse import csr_array

        return usual, csr_array((features[rows, columns] - usual[columns], (rows, columns)), features.shape)

    def _margins(self, theta: Floats) -> Iterator[tuple[_Terms, Floats]]:
        plain, lift = self._population.features @ theta, self._population.direction @ theta**2
        sizes = self._stop - self._start
        step = max(_CHUNK // int(sizes.max()), 1)
        for first in range(0, len(sizes), step):
            group = slice(first, first + step)
            counts = sizes[group]
            rows = np.arange(counts.sum()) + np.repeat(self._stop[group] - np.cumsum(counts), counts)
            terms = _Terms(
                rows, np.repeat(self._gains[group], counts), np.repeat(self._shares[group] / counts, counts)
            )
            yield terms, plain[rows] + terms.gains * lift

    def _test_accuracy(self, theta: Floats) -> float | None:
        population = self._population
        if not len(population.test_labels):
            return None
        plain, cutoffs = population.test_features @ theta, -self._gains * (population.direction @ theta**2)
        negatives, positives = (np.sort(plain[population.test_labels == label]) for label in (0, 1))
        right = (
            np.searchsorted(negatives, cutoffs, "right")
            + len(positives)
            - np.searchsorted(positives, cutoffs, "right")
        )
        return float(self._shares @ right / len(plain))
