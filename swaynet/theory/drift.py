"""Where the agents' common decision drifts under small steps: dθ/dt = −Σ_i weight_i(t) ∇f_i(θ; θ)."""

import math

import numpy as np

from swaynet.agents.influence import Influence
from swaynet.agents.populations.base import LinearModel, Population
from swaynet.agents.populations.expectations import Expectations
from swaynet.agents.populations.rows import BinaryRows
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.theory.stable_point import repels, stable_point

MOST_WITH_OFFSETS = 100
_MOST_WORK = 2e8  # rows × dimension², for one derivative


class LinearDrift:
    """The drift of a linear model. The field is linear, so each stretch is exact."""

    def __init__(self, population: LinearModel, influence: Influence) -> None:
        self._means, self._gains = population.means, influence.gains
        self._curvature = population.curvature
        self.allows_for_offsets = len(self._gains) <= MOST_WITH_OFFSETS
        self._slopes = None
        if self.allows_for_offsets:
            self._slopes = self._curvature * np.eye(len(self._gains)) - influence.dense()

    def with_offsets(self, weights: FloatRows, leads: FloatRows, step_sizes: Floats) -> FloatRows | None:
        """Returns the weights that allow for the agents' staying a little apart, or None if they fly apart.

        A steady gradient g_i keeps agent a at −leads[a, i]·γ_i·g_i from the common decision, which
        changes the gradients in turn.
        """
        if self._slopes is None:
            return weights
        feedback = np.eye(len(leads)) + self._slopes @ (leads * step_sizes)
        if not np.isfinite(feedback).all() or np.linalg.eigvals(feedback).real.min() <= 0:
            return None
        return np.asarray(np.linalg.solve(feedback.T, weights.T).T, float)

    def limit(self, say: Floats) -> tuple[Floats | None, bool]:
        """Returns the field's root, and whether it attracts."""
        gain = float(say @ self._gains / say.sum())
        if repels(gain, self._curvature):
            return None, False
        return say @ self._means / say.sum() / (self._curvature - gain), True

    def newton_steps(self, theta: Floats, say: Floats, others: FloatRows) -> FloatRows:
        """Returns to first order how the root `theta` moves if each row of `others` replaces `say`."""
        pulls = self._means - np.outer(self._curvature - self._gains, theta)
        return others @ pulls / (say @ (self._curvature - self._gains))

    def follow(self, theta: Floats, weights: Floats) -> Floats:
        """Returns where `theta` drifts over a stretch in which the agents' weights add up to `weights`."""
        decay = float(weights @ (self._curvature - self._gains))
        with np.errstate(all="ignore"):
            reach = -np.expm1(-decay) / decay if abs(decay) > 1e-12 else 1.0
            return theta + reach * (weights @ self._means - decay * theta)


class CurvedDrift:
    """The drift of a classifier. The field is stiff, so each stretch is one linearly implicit step."""

    allows_for_offsets = False

    def __init__(self, population: Population, rows: BinaryRows, gains: Floats) -> None:
        self._population, self._rows, self._gains = population, rows, gains

    def with_offsets(self, weights: FloatRows, leads: FloatRows, step_sizes: Floats) -> FloatRows:
        return weights

    def limit(self, say: Floats) -> tuple[Floats | None, bool | None]:
        theta = stable_point(self._population, self._gains, say).theta
        if theta is None:
            return None, None
        attracts = bool(np.linalg.eigvals(self._field(theta, say)[1]).real.min() > -1e-12)
        return theta if attracts else None, attracts

    def newton_steps(self, theta: Floats, say: Floats, others: FloatRows) -> FloatRows:
        gradients = np.array([self._field(theta, other)[0] for other in others])
        return -np.linalg.lstsq(self._field(theta, say)[1], gradients.T)[0].T

    def follow(self, theta: Floats, weights: Floats) -> Floats:
        total = float(weights.sum())
        if not total > 0:
            return theta
        gradient, jacobian = self._field(theta, weights / total)
        # This share of the Jacobian gives nearly second order, and still damps the fast directions.
        return theta - np.linalg.solve(np.eye(len(theta)) / total + 0.6 * jacobian, gradient)

    def _field(self, theta: Floats, say: Floats) -> tuple[Floats, FloatRows]:
        gradient, hessian, response = Expectations(self._rows, self._gains, say).derivatives(theta)
        return gradient, hessian + response


Drift = LinearDrift | CurvedDrift


def drift_of(population: Population, influence: Influence) -> Drift | str:
    """Returns the population's drift, or the reason why its expected gradients cannot be followed."""
    if linear := population.linear_model():
        return LinearDrift(linear, influence)
    if not (rows := population.labelled_rows()):
        return "the expected gradients of this population are not known"
    if math.prod(rows.features.shape) * population.dimension > _MOST_WORK:
        return f"it follows classifiers up to rows × features² = {_MOST_WORK:.0e}"
    return CurvedDrift(population, rows, influence.gains)
