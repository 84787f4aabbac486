"""Exact moments of lock-step runs of a linear model.

With E the matrix of the shift and ξ the samples' noise, Θ ← AΘ + γ(means + ξ), where
A = W − γ(curvature·I − E). So the mean of Θ, and the covariance between agents, follow
linear recursions.
"""

from typing import NamedTuple

import numpy as np

from swaynet.agents.influence import Influence
from swaynet.agents.populations.base import LinearModel
from swaynet.primitives.divergence import DIVERGENCE
from swaynet.primitives.structs import FloatRows, Floats, Ints
from swaynet.theory.mixing import SlotMatrices

MOST_STEPS = 1_000_000
MOST_WORK = 2e11  # steps × agents² × (agents + dimension)
MOST_AGENTS = 2000


class Moments(NamedTuple):
    """Expectations after each of `steps`. `variance` is E‖θ̄ − E θ̄‖²."""

    steps: Ints
    theta_mean: FloatRows
    variance: Floats
    consensus_error: Floats

    def gap(self, stable_point: Floats) -> Floats:
        return np.square(self.theta_mean - stable_point).sum(axis=1) + self.variance


def is_affordable(steps: int, count: int, dimension: int) -> bool:
    return (
        steps <= MOST_STEPS and count <= MOST_AGENTS and steps * count**2 * (count + dimension) <= MOST_WORK
    )


def exact_moments(
    population: LinearModel,
    influence: Influence,
    matrices: SlotMatrices,
    initial: FloatRows,
    step_sizes: Floats,
    batch: int,
    marks: Ints,
) -> Moments:
    """Returns the moments at the steps in `marks`. They end early where the expected decisions diverge."""
    count, dimension = initial.shape
    pull, noise = influence.dense() - population.curvature * np.eye(count), population.variance / batch
    mean, covariance = initial.copy(), np.zeros((count, count))
    diagonal = covariance.reshape(-1)[:: count + 1]
    cached = min(matrices.length, 10_000_000 // count**2)
    dense: dict[int, FloatRows] = {}
    rows, done = [], 0
    for mark in marks.tolist():
        with np.errstate(all="ignore"):
            for step, gamma in enumerate(step_sizes[done:mark].tolist(), done):
                slot = step % matrices.length
                weights = dense.get(slot)
                if weights is None:
                    weights = matrices.in_slot(slot).toarray()
                    if slot < cached:
                        dense[slot] = weights
                change = weights + gamma * pull
                mean = change.dot(mean) + gamma * population.means
                if noise:
                    change.dot(covariance).dot(change.T, out=covariance)
                    diagonal += gamma * gamma * noise
        if not (np.abs(mean).max() <= DIVERGENCE and diagonal.max() <= DIVERGENCE**2):
            break
        done, centre, common = mark, mean.mean(axis=0), covariance.mean()
        spread = np.square(mean - centre).sum() / count + dimension * max(diagonal.mean() - common, 0)
        rows.append((mark, centre, dimension * common, spread))
    return Moments(*map(np.array, zip(*rows, strict=True)))
