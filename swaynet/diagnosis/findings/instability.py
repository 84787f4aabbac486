"""Runs that would not settle on perfect links either."""

from itertools import chain

import numpy as np

from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.findings.finding import Finding
from swaynet.diagnosis.remedies import best_remedy, other_rules, smaller_start
from swaynet.network.weights import mixing_matrix
from swaynet.primitives.wording import number, point, rounded

_MOST_AGENTS = 500
_SAFE_GAIN = 0.9


def unstable_in_itself(evidence: Evidence) -> Finding | None:
    if not evidence.is_unstable_in_itself or (evidence.rule is not None and not evidence.rule.sees_shift):
        return None
    gain, given = float(evidence.gains.mean()), evidence.run.scenario.get("population.sensitivity")
    lower = {}
    if isinstance(given, int | float) or (isinstance(given, dict) and "mean" in given):
        key, value = (".mean", given["mean"]) if isinstance(given, dict) else ("", given)
        lower = {f"population.sensitivity{key}": rounded(value * _SAFE_GAIN / gain, 3)}
    lines = [
        "The populations move away at least as fast as the agents follow, on perfect links too.",
        f"The mean decision has reached {point(evidence.summary.theta_mean)}.",
    ]
    headline = f"Unstable in itself: the average gain is {number(gain)}, and a stable point needs it below 1."
    return Finding("unstable", headline, lines).with_remedy(evidence, best_remedy(evidence, [lower]))


def unstable_steps(evidence: Evidence) -> Finding | None:
    """Too large a step overshoots, or lets agents with a gain above 1 outrun the mixing."""
    inquiry, step = evidence.inquiry, evidence.step_size
    outcome = inquiry.twin or evidence.outcome
    diverged = outcome.status == "diverged"
    if not diverged and (outcome.stable_point is None or inquiry.distance(outcome) < 10):
        return None
    gamma = float(step.at(max(outcome.time if step.by_time else outcome.time / outcome.step_time, 1)))
    growth = _fastest_mode(evidence, gamma) or 0
    rate = [f"On perfect links too, each step multiplies a deviation by {number(abs(growth), 5)}."]
    if growth < -1:
        finding = Finding(
            "unstable", f"Unstable in itself: a step size of {number(gamma, 3)} overshoots.", rate
        )
    elif growth > 1:
        headline = (
            f"Made unstable by the graph: at a step size of {number(gamma, 3)} it mixes too slowly to "
            f"hold the {np.count_nonzero(evidence.gains > 1)} agents whose gain is above 1."
        )
        finding = Finding("unstable-by-network", headline, rate)
    elif diverged:
        also = ["It diverges with equal agents on perfect links too."] * bool(
            inquiry.twin and inquiry.suspects
        )
        headline = f"Diverged at time {number(outcome.time)}, with a step size of {number(gamma, 3)}."
        finding = Finding("diverged", headline, also)
    else:
        return None
    first = float(step.at(1))
    smaller = (smaller_start(evidence, max(first, 1) * factor) for factor in (4, 16, 64, 256))
    return finding.with_remedy(evidence, best_remedy(evidence, chain(smaller, other_rules(evidence))))


def _fastest_mode(evidence: Evidence, gamma: float) -> float | None:
    """The size of the largest eigenvalue of a lock-step Gaussian step, negative if it alternates."""
    if not evidence.is_dsgd_gd or "mean" not in evidence.run.agents.columns:
        return None
    if evidence.model is None or evidence.is_changed_by_script or evidence.graph.count > _MOST_AGENTS:
        return None
    weights = mixing_matrix(evidence.graph, evidence.model.network.weights).toarray()
    slopes = evidence.model.influence.dense() - np.eye(len(weights))
    values = np.linalg.eigvals(weights + min(gamma, 1e100) * slopes)
    largest = values[np.abs(values).argmax()]
    return float(np.copysign(abs(largest), largest.real))
