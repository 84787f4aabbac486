"""The stable point: where the agents' expected gradients sum to zero when all deploy it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from swaynet.agents.parameters import own_copy
from swaynet.agents.populations.base import LinearModel, Population, mean_gradient
from swaynet.agents.populations.expectations import MANY_FEATURES, Expectations
from swaynet.agents.populations.rows import BinaryRows
from swaynet.agents.user_code import as_vector, ask
from swaynet.primitives.draws import ESTIMATE, generator
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.threads import one_blas_thread

MOST_LOGISTIC_DIMENSIONS = 2000
MOST_CUSTOM_DIMENSIONS = 50
_RESIDUAL = 1e-11
_ESTIMATE_SAMPLES = 4000
_ROUNDING = 1e-12


@dataclass(frozen=True)
class StablePoint:
    """A stable point. `remark` says how it was found, or why not. `error` is its standard error."""

    theta: Floats | None
    remark: str | None = None
    residual: float | None = None
    error: float | None = None


def stable_point(population: Population, gains: Floats, say: Floats | None = None) -> StablePoint:
    """Finds the stable point. Agents count equally, or by `say` where the population has an exact form."""
    if linear := population.linear_model():
        return _closed_form(linear, gains, say)
    if reason := population.why_no_points():
        return StablePoint(None, reason)
    if rows := population.labelled_rows():
        return _by_newton(rows, gains, say)
    return stated_or_estimated(population, gains, "stable_point", _estimated)


def stated_or_estimated(
    population: Population, gains: Floats, method: str, estimate: Callable[[Population, Floats], StablePoint]
) -> StablePoint:
    """Returns the point that a user's population states by this `method`, or else an estimate."""
    population = own_copy(population)  # its methods may change it
    try:
        stated = ask(population, method, gains.copy())
        if stated is not None:
            theta = as_vector(np.array(stated, float), population.dimension, method)
            return StablePoint(np.asarray_chkfinite(theta), f"as {type(population).__name__} states it")
    except Exception as error:
        found = estimate(population, gains)
        return replace(found, remark=f"{found.remark} ({method}() met {type(error).__name__}: {error})")
    return estimate(population, gains)


def repels(gain: float, curvature: float = 1.0) -> bool:
    """Tells whether a linear model with this mean gain has no stable point. 1 − 1e-16 counts as 1."""
    return gain >= curvature - _ROUNDING


def _closed_form(population: LinearModel, gains: Floats, say: Floats | None) -> StablePoint:
    gain, curvature = float(np.average(gains, weights=say)), population.curvature
    if repels(gain, curvature):
        return StablePoint(
            None,
            f"the average gain (the shift per unit of a common decision) is {gain:.4g}. At {curvature:g} or "
            "more, the populations move away at least as fast as the agents follow",
        )
    return StablePoint(np.average(population.means, axis=0, weights=say) / (curvature - gain), residual=0.0)


@one_blas_thread()
def _by_newton(rows: BinaryRows, gains: Floats, say: Floats | None) -> StablePoint:
    """Follows the root from no shift to the full one, in smaller strides where Newton's method fails."""
    dimension = rows.features.shape[1]
    if dimension > MOST_LOGISTIC_DIMENSIONS:
        return StablePoint(None, f"it is sought only for up to {MOST_LOGISTIC_DIMENSIONS:,} features")
    theta, reached, stride, residual = np.zeros(dimension), 0.0, 1.0, np.inf
    for _ in range(24):
        target = min(reached + stride, 1.0)
        found, residual = _newton(Expectations(rows, gains * target, say), theta)
        if found is None:
            stride /= 4
        elif target == 1.0:
            return StablePoint(found, residual=residual)
        else:
            theta, reached, stride = found, target, stride * 2
        if stride < 1e-4:
            break
    return StablePoint(None, f"the root finder found none (it stopped with a residual of {residual:.2g})")


def _solved(matrix: FloatRows, vector: Floats, has_ridge: bool) -> np.ndarray:
    """Solves a linear system: by least squares without a ridge, as categories' columns are dependent."""
    if has_ridge and len(vector) > MANY_FEATURES:
        with suppress(np.linalg.LinAlgError):
            return np.linalg.solve(matrix, vector)
    return np.linalg.lstsq(matrix, vector)[0]


def _newton(expectations: Expectations, theta: Floats) -> tuple[Floats | None, float]:
    gradient, hessian, response = expectations.derivatives(theta)
    scale = max(1.0, float(np.sqrt(np.abs(hessian).max())))
    residual = float(np.linalg.norm(gradient))
    for _ in range(60):
        jacobian = hessian + response
        # Columns may differ in size by many orders, so the system is scaled to a unit diagonal.
        units = 1 / np.sqrt(np.maximum(np.abs(np.diag(hessian)), 1e-300))
        step = units * _solved(jacobian * np.outer(units, units), gradient * units, expectations.has_ridge)
        if residual < _RESIDUAL * scale:
            # On separable rows without a ridge the gradient fades while θ runs off to infinity.
            settled = np.linalg.norm(step) < 1e-4 * (1 + np.linalg.norm(theta))
            return (theta if settled else None), residual
        for length in 0.5 ** np.arange(12):
            trial = expectations.derivatives(theta - length * step)
            if np.linalg.norm(trial[0] * units) < np.linalg.norm(gradient * units):
                break
        else:
            break
        theta, (gradient, hessian, response) = theta - length * step, trial
        residual = float(np.linalg.norm(gradient))
    return None, residual


def _estimated(population: Population, gains: Floats) -> StablePoint:
    """Finds the root of a sample average that uses the same draws at every θ."""
    from scipy.optimize import root

    if population.dimension > MOST_CUSTOM_DIMENSIONS:
        return StablePoint(
            None, f"it is unknown: it is sought only in up to {MOST_CUSTOM_DIMENSIONS} dimensions"
        )
    batch = -(-_ESTIMATE_SAMPLES // len(gains))

    def gradient(theta: Floats) -> Floats:
        each = [
            mean_gradient(population, agent, theta, gain * theta, batch, generator(0, ESTIMATE, agent)).copy()
            for agent, gain in enumerate(gains)
        ]
        return np.mean(each, axis=0)

    def spread(theta: Floats, covariance: np.ndarray, nudge: float) -> float | None:
        """Returns a root's standard error, or None if it does not attract."""
        steps = nudge * np.eye(len(theta))
        slopes = [(gradient(theta + step) - gradient(theta - step)) / (2 * nudge) for step in steps]
        if not np.isfinite(slopes).all() or np.linalg.eigvals(slopes).real.min() <= 0:
            return None
        inverse = np.linalg.inv(np.transpose(slopes))
        return float(np.sqrt(max(np.trace(inverse @ covariance @ inverse.T), 0)))

    start = np.zeros(population.dimension)
    try:
        with np.errstate(all="ignore"):
            found = root(gradient, start, options={"eps": 1e-4, "xtol": 1e-8, "maxfev": 30 + 3 * len(start)})
            residual = float(np.linalg.norm(found.fun))
            if not residual <= 1e-3 * np.linalg.norm(gradient(start)):
                return StablePoint(
                    None, f"a numerical search found none, at a mean gain of {gains.mean():.3g}"
                )
            covariance = _covariance(population, gains, found.x, batch)
            nudge = 1e-2 * (1 + float(np.linalg.norm(found.x)))
            standard_error = spread(found.x, covariance, nudge)
            if standard_error is not None and 2 * standard_error > nudge:
                # Where the gradient jumps, too few samples lie within so short a nudge to tell its slope.
                standard_error = spread(found.x, covariance, 2 * standard_error)
    except Exception as error:  # the search visits decisions that the user's class may not allow
        return StablePoint(None, f"it is unknown: the numerical search met {type(error).__name__}: {error}")
    if standard_error is None:
        return StablePoint(
            None, "it is unknown: the only root that the numerical search found does not attract"
        )
    remark = f"estimated from {batch * len(gains):,} samples, with a standard error of {standard_error:.2g}"
    return StablePoint(found.x, remark, residual, standard_error)


def _covariance(population: Population, gains: Floats, theta: Floats, batch: int) -> np.ndarray:
    """Returns the sample average's covariance. With one sample each, agents' differences count as noise."""
    each = np.empty((len(gains), batch, len(theta)))
    for agent, gain in enumerate(gains):
        rng = generator(0, ESTIMATE, agent)
        for draw in range(batch):
            each[agent, draw] = mean_gradient(population, agent, theta, gain * theta, 1, rng)
    centred = (each - each.mean(axis=1 if batch > 1 else 0, keepdims=True)).reshape(-1, len(theta))
    return centred.T @ centred / (len(centred) * (len(centred) - (len(gains) if batch > 1 else 1)))
