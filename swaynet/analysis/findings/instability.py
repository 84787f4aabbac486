"""Runs that would not settle on perfect links either."""

import numpy as np

from swaynet.analysis.evidence import Evidence
from swaynet.analysis.findings.finding import Finding, Remedy, smaller_step
from swaynet.network.weights import mixing_matrix
from swaynet.primitives.wording import number, point, rounded
from swaynet.scenarios.schema.population import Spread

_MOST_AGENTS = 500
_SAFE_GAIN = 0.9


def unstable_in_itself(evidence: Evidence) -> Finding | None:
    if not evidence.is_unstable_in_itself or (evidence.rule is not None and not evidence.rule.sees_shift):
        return None
    gain, given = float(evidence.gains.mean()), evidence.settings.population.sensitivity
    remedy: Remedy = {}
    if not isinstance(given, list) and not evidence.summary.get("scripted"):
        key, value = (".mean", given.mean) if isinstance(given, Spread) else ("", given)
        remedy = {f"population.sensitivity{key}": rounded(value * _SAFE_GAIN / gain, 3)}
    text = (
        f"Unstable in itself: the average gain is {number(gain)}, and a stable point needs it below 1. The "
        "populations move away at least as fast as the agents follow, on perfect links too. "
        f"The mean decision has reached {point(evidence.mean)}."
    )
    return Finding("unstable", text, remedy)


def unstable_steps(evidence: Evidence) -> Finding | None:
    """Too large a step overshoots, or lets agents with a gain above 1 outrun the mixing."""
    diverged, gamma = evidence.summary.status == "diverged", evidence.last_step_size
    grew = (
        evidence.stable_point is not None and not evidence.distance(evidence.mean, evidence.stable_point) < 10
    )
    growth = _fastest_mode(evidence, gamma) if diverged or grew else None
    if growth is None or abs(growth) <= 1:
        if not diverged:
            return None
        text = (
            f"Diverged at time {number(evidence.summary.time)}, with a step size of {number(gamma, 3)}. "
            "Nothing in the scenario's averages explains it; the usual cause is too large a step."
        )
        return Finding("diverged", text, smaller_step(evidence, 10))
    factor = next(
        (2.0**k for k in range(1, 40) if abs(_fastest_mode(evidence, gamma / 2 ** (k - 1)) or 0) <= 1), 10
    )
    first = float(evidence.step_size.at(1))
    remedy = smaller_step(evidence, factor * first / gamma)
    rate = f"on perfect links too, each step multiplies a deviation by {number(abs(growth), 5)}."
    if growth < 0:
        return Finding(
            "unstable",
            f"Unstable in itself: a step size of {number(gamma, 3)} overshoots, and {rate}",
            remedy,
        )
    text = (
        f"Made unstable by the network: at a step size of {number(gamma, 3)} the graph mixes too slowly to "
        f"hold the {np.count_nonzero(evidence.gains > 1)} agents whose gain is above 1, and {rate}"
    )
    return Finding("unstable-by-network", text, remedy)


def _fastest_mode(evidence: Evidence, gamma: float) -> float | None:
    """The size of the largest eigenvalue of a lock-step Gaussian step, negative if it alternates."""
    if not evidence.is_dsgd_gd or evidence.gaussian is None or evidence.graph.count > _MOST_AGENTS:
        return None
    if evidence.model is None or evidence.summary.get("scripted"):
        return None
    weights = mixing_matrix(evidence.graph, evidence.model.network.weights).toarray()
    values = np.linalg.eigvals(weights + gamma * (evidence.model.influence.dense() - np.eye(len(weights))))
    largest = values[np.abs(values).argmax()]
    return float(np.copysign(abs(largest), largest.real))
