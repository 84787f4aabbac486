"""The risk, which is the agents' mean expected loss when all deploy one decision, and its lowest point."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from swaynet.agents.parameters import own_copy
from swaynet.agents.populations.base import LinearModel, Population, mean_loss
from swaynet.agents.populations.expectations import Expectations
from swaynet.agents.populations.rows import BinaryRows
from swaynet.primitives.draws import ESTIMATE, generator
from swaynet.primitives.streams import Stream, keyed_rng
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.threads import one_blas_thread
from swaynet.theory.stable_point import MOST_LOGISTIC_DIMENSIONS, StablePoint, repels, stated_or_estimated

MOST_ESTIMATED_DIMENSIONS = 10
_SAMPLES, _SAMPLES_IN_A_ROW = 4000, 200
_MOST_STEPS = 30


class Landscape:
    """A population's risk under some gains. The `optimum` is sought from the stable point."""

    notes: tuple[str, ...] = ()
    can_spare = False  # whether a row of the metrics takes the risk from fewer samples

    def __init__(self, population: Population, gains: Floats, stable: Floats | None) -> None:
        self._population, self._gains, self._stable = population, gains, stable

    def risk(self, theta: Floats) -> float:
        raise NotImplementedError

    def risk_in_a_run(
        self, theta: Floats, gap: float | None, train_loss: float | None, sparing: bool
    ) -> float:
        """Returns the risk for a row of metrics, whose `gap` to the optimum or `train_loss` may give it."""
        return self.risk(theta)

    def _seek(self) -> StablePoint:
        raise NotImplementedError

    @cached_property
    def optimum(self) -> StablePoint:
        with np.errstate(all="ignore"):
            return self._seek()

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What `check` and a summary say of it."""
        best = self.optimum
        with np.errstate(all="ignore"):
            risks = [None if theta is None else self.risk(theta) for theta in (best.theta, self._stable)]
        return {
            "optimum": None if best.theta is None else best.theta.tolist(),
            "optimum_remark": best.remark,
            "optimum_standard_error": best.error,
            "risk_at_optimum": risks[0],
            "risk_at_stable_point": risks[1],
        }


def landscape_of(
    population: Population, gains: Floats, stable: Floats | None, is_sought: bool = True
) -> Landscape | None:
    """Returns its risk, or None if it has none. The optimum of rows is found only if `is_sought`."""
    if linear := population.linear_model():
        return _Quadratic(population, gains, stable, linear)
    if rows := population.labelled_rows():
        return _Classifying(population, gains, stable, rows, is_sought)
    has_risk = population.has_loss() and not population.why_no_points()
    return _Sampled(population, gains, stable) if has_risk else None


class _Quadratic(Landscape):
    def __init__(
        self, population: Population, gains: Floats, stable: Floats | None, model: LinearModel
    ) -> None:
        super().__init__(population, gains, stable)
        self._model = model
        self._weights, curvatures = self._model.risk_slopes(gains)
        self._curvature = float(self._weights @ (curvatures - gains)) / len(gains)

    def risk(self, theta: Floats) -> float:
        return self._model.risk(theta, self._gains)

    def risk_in_a_run(
        self, theta: Floats, gap: float | None, train_loss: float | None, sparing: bool
    ) -> float:
        return self.risk(theta) if gap is None else self.facts["risk_at_optimum"] + self._curvature * gap / 2

    def _seek(self) -> StablePoint:
        if not self._weights.any():
            return StablePoint(None, "the risk has no lowest point, as it is the same everywhere")
        if repels(0.0, self._curvature):
            return StablePoint(
                None, f"the risk has no lowest point, as its curvature is {self._curvature:.4g}"
            )
        total = np.einsum("i,ij->j", self._weights, self._model.means)
        return StablePoint(total / (len(self._gains) * self._curvature))


class _Classifying(Landscape):
    def __init__(
        self, population: Population, gains: Floats, stable: Floats | None, rows: BinaryRows, is_sought: bool
    ) -> None:
        super().__init__(population, gains, stable)
        self._expectations, self._is_sought = Expectations(rows, gains), is_sought
        self._features = rows.features

    @one_blas_thread()
    def risk(self, theta: Floats) -> float:
        return self._expectations.risk_and_slope(theta)[0]

    def risk_in_a_run(
        self, theta: Floats, gap: float | None, train_loss: float | None, sparing: bool
    ) -> float:
        return self.risk(theta) if train_loss is None else train_loss

    @one_blas_thread()
    def _seek(self) -> StablePoint:
        """Descends from the stable point, on columns that are scaled to one size."""
        if not self._is_sought:
            return StablePoint(
                None, "it is unknown: this rule does not seek it, so only `swaynet check` does"
            )
        dimension, features = self._population.dimension, self._features
        if dimension > MOST_LOGISTIC_DIMENSIONS:
            return StablePoint(
                None, f"it is unknown: it is sought for up to {MOST_LOGISTIC_DIMENSIONS:,} features"
            )
        from scipy.optimize import minimize

        units = 1 / np.sqrt(np.einsum("ij,ij->j", features, features) / len(features) + 1e-3)

        def scaled(point: Floats) -> tuple[float, Floats]:
            risk, slope = self._expectations.risk_and_slope(point * units)
            return risk, slope * units

        start = np.zeros(dimension) if self._stable is None else self._stable / units
        options = {"ftol": 0, "gtol": 1e-8, "maxiter": 2000, "maxcor": 30}
        found = minimize(scaled, start, jac=True, method="L-BFGS-B", options=options)
        residual = float(np.abs(found.jac).max())
        # On separable rows without a ridge, the slope fades while θ runs off to infinity.
        if not (residual < 1e-6 and scaled(2 * found.x)[0] >= found.fun):
            return StablePoint(None, "it is unknown: the minimiser found no lowest point")
        return StablePoint(found.x * units, "a local optimum", residual)


class _Sampled(Landscape):
    """A user's population, averaged over the same draws at every θ."""

    notes = (
        f"The risk is estimated: in the metrics from about {_SAMPLES_IN_A_ROW} samples, and in the summary "
        f"from about {_SAMPLES:,}.",
    )
    can_spare = True

    def __init__(self, population: Population, gains: Floats, stable: Floats | None) -> None:
        super().__init__(own_copy(population), gains, stable)  # its methods may change it
        self._stream, self._in_batches = Stream.of(0, ESTIMATE), bool(population.batch_evaluator())

    def risk(self, theta: Floats, samples: int = _SAMPLES) -> float:
        try:
            return float(self._losses(theta, samples).mean())
        except Exception:  # a decision that the user's class does not allow
            return math.nan

    def risk_in_a_run(
        self, theta: Floats, gap: float | None, train_loss: float | None, sparing: bool
    ) -> float:
        return self.risk(theta, _SAMPLES_IN_A_ROW if sparing else _SAMPLES)

    def _losses(self, theta: Floats, samples: int = _SAMPLES) -> FloatRows:
        """Returns a row for each agent, or for as many as there are `samples`."""
        count, rows = len(self._gains), []
        each = -(-samples // count)
        agents = generator(0, ESTIMATE).choice(count, samples, False) if samples < count else np.arange(count)
        for agent in agents.tolist():
            shift = self._gains[agent] * theta
            # Only the search for an optimum needs each sample's own loss.
            in_one = self._in_batches and len(theta) > MOST_ESTIMATED_DIMENSIONS
            sizes = enumerate([each] if in_one else [1] * each)
            rows.append([self._loss(agent, theta, shift, draw, size) for draw, size in sizes])
        return np.array(rows)

    def _loss(self, agent: int, theta: Floats, shift: Floats, draw: int, size: int) -> float:
        """Takes one loss, under a key of its own, since how many draws it uses may depend on the shift."""
        self._stream.is_set = 0
        return mean_loss(self._population, agent, theta, shift, size, keyed_rng(self._stream, agent, draw))

    def _seek(self) -> StablePoint:
        return stated_or_estimated(self._population, self._gains, "optimum", lambda *_: self._estimated())

    def _estimated(self) -> StablePoint:
        if self._population.dimension > MOST_ESTIMATED_DIMENSIONS:
            return StablePoint(
                None, f"it is unknown: it is sought in up to {MOST_ESTIMATED_DIMENSIONS} dimensions"
            )
        try:
            return self._descend()
        except Exception as error:  # the search visits decisions that the user's class may not allow
            return StablePoint(
                None, f"it is unknown: the numerical search met {type(error).__name__}: {error}"
            )

    def _descend(self) -> StablePoint:
        """Takes Newton's steps with wide differences, since samples such as counts make the average jump."""
        dimension = self._population.dimension
        theta = np.zeros(dimension) if self._stable is None else self._stable
        for _ in range(_MOST_STEPS):
            reach = 1 + float(np.linalg.norm(theta))
            risk, slopes, curvature = self._derivatives(theta, 0.03 * reach)
            sizes, axes = np.linalg.eigh(curvature)
            inverse = (axes / np.maximum(np.abs(sizes), 1e-12)) @ axes.T
            steps = slopes @ inverse
            step, error = steps.mean(axis=(0, 1)), _standard_error(steps)
            length = float(np.linalg.norm(step))
            is_settled = length <= max(error / 2, 1e-7 * reach)
            shares = () if is_settled else min(1, 10 * reach / length) * 0.5 ** np.arange(8)
            share = next((share for share in shares if self.risk(theta - share * step) < risk), None)
            if share is not None:
                theta = theta - share * step
            elif sizes.min() > 1e-12 and (is_settled or length <= 0.03 * reach):
                error = error if is_settled else max(error, length)
                remark = f"a local optimum, estimated from {slopes[..., 0].size:,} samples"
                return StablePoint(theta, f"{remark}, with a standard error of {error:.2g}", error=error)
            else:
                break
        return StablePoint(None, "it is unknown: the numerical search found no lowest point")

    def _derivatives(self, theta: Floats, nudge: float) -> tuple[float, np.ndarray, FloatRows]:
        """Returns the risk, each sample's slope by agent, sample and coordinate, and the Hessian."""
        nudges, risk = nudge * np.eye(len(theta)), self._losses(theta).mean()
        up, down = (np.stack([self._losses(theta + side * axis) for axis in nudges], -1) for side in (1, -1))
        rises = up.mean(axis=(0, 1)) - risk
        curvature = np.diag(rises + down.mean(axis=(0, 1)) - risk)
        for one, other in zip(*np.triu_indices(len(theta), 1), strict=True):
            both = self._losses(theta + nudges[one] + nudges[other]).mean() - risk
            curvature[one, other] = curvature[other, one] = both - rises[one] - rises[other]
        return risk, (up - down) / (2 * nudge), curvature / nudge**2


def _standard_error(draws: np.ndarray) -> float:
    """Returns that of the mean of vectors by agent and sample.

    With one sample each, agents' differences are noise.
    """
    spread = draws.var(axis=1 if draws.shape[1] > 1 else 0, ddof=1).mean(axis=0).sum()
    return math.sqrt(spread / draws[..., 0].size)
