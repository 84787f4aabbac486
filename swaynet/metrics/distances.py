"""Squared distances: to the stable point, and between the agents."""

import numpy as np

from swaynet.metrics.base import DISTANCE, Metric, Snapshot
from swaynet.primitives.structs import FloatRows, Floats

_sum = np.add.reduce  # on a few numbers, the method takes twice as long
_NUMBERS_AT_ONCE = 100_000


def squared_distances(theta: FloatRows, point: Floats) -> Floats:
    """Returns that of each decision from the point."""
    rows = theta - point
    return np.square(rows[:, 0]) if rows.shape[1] == 1 else np.einsum("ij,ij->i", rows, rows)


def gap(now: Snapshot) -> float | None:
    return None if now.stable_point is None else float(_sum(np.square(now.mean - now.stable_point), None))


def consensus_error(now: Snapshot) -> float:
    if now.theta.dtype == np.float32:  # such decisions may be huge, so they go a few at a time
        parts = np.array_split(now.theta, min(now.theta.size // _NUMBERS_AT_ONCE + 1, len(now.theta)))
        return sum(float(_sum(np.square(part - now.mean), None)) for part in parts) / len(now.theta)
    return float(_sum(np.square(now.theta - now.mean), None)) / len(now.theta)


def error(now: Snapshot) -> float | None:
    return float(_sum(now.gaps)) / len(now.gaps) if now.gaps is not None and len(now.gaps) else None


def worst_gap(now: Snapshot) -> float | None:
    return float(np.maximum.reduce(now.gaps)) if now.gaps is not None and len(now.gaps) else None


METRICS = (
    Metric(
        "gap",
        "The squared distance from the mean decision to the stable point.",
        gap,
        DISTANCE,
        "gap",
        headline=True,
    ),
    Metric(
        "consensus_error",
        "The agents' mean squared distance to their mean decision.",
        consensus_error,
        DISTANCE,
        "consensus error",
        headline=True,
    ),
    Metric("error", "The running agents' mean squared distance to the stable point.", error, DISTANCE),
    Metric(
        "worst_gap",
        "The largest squared distance of a running agent to the stable point.",
        worst_gap,
        DISTANCE,
        "worst gap",
    ),
    Metric(
        "equilibrium_gap",
        "For agents that compete, their mean squared distance to their equilibrium.",
        lambda now: now.equilibrium.gap(now.theta) if now.equilibrium else None,
        DISTANCE,
        needs="equilibrium",
    ),
)
