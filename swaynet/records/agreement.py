"""Whether a run that was made again agrees with the stored one."""

import numpy as np

from swaynet.records.run import Run
from swaynet.records.summary import ENDED_BY_ITSELF, Why

# By the bits of a decision's numbers. Other processors and libraries round their sums otherwise.
TOLERANCES = {64: 1e-9, 32: 1e-4}
_LAST_DIGITS = 1e-6  # of 32 bits
_EXACT = ("status", "updates", "time", "messages")


def precision_of(run: Run) -> int:
    return getattr(run.scenario.settings.population, "precision", 64)


def distance(one: object, other: object) -> float:
    """Returns the largest difference between two arrays, which for numbers above 1 is relative."""
    old, new = np.array(one, float), np.array(other, float)
    if old.shape != new.shape or (np.isfinite(old) != np.isfinite(new)).any():
        return np.inf
    old, new = old[np.isfinite(old)], new[np.isfinite(new)]
    return float((abs(old - new) / np.maximum(abs(old), 1)).max(initial=0))


def differing_results(stored: Run, again: Run, tolerance: float | None = None) -> list[str]:
    """Returns the names of the results that differ between two runs that have ended."""
    old, new, tolerance = stored.summary, again.summary, tolerance or TOLERANCES[precision_of(stored)]
    known = {
        **new,
        "messages": {
            name: None if count is None else new.messages[name] for name, count in old.messages.items()
        },
    }
    pairs = {"theta": (stored.decisions, again.decisions), "theta_mean": (old.theta_mean, new.theta_mean)}
    pairs |= {name: (old[name], new.get(name)) for name in old.own_metrics}
    if "returned" in new:
        before, after = old.get("returned", {}), new["returned"]
        pairs |= {name: (before.get(name), after.get(name)) for name in before | after}
    inexact = [name for name, pair in pairs.items() if distance(*pair) > tolerance]
    return [key for key in _EXACT if old[key] != known[key]] + inexact


def part_by_rounding(stored: Run, again: Run) -> bool:
    """Tells whether the rows of metrics of two runs with 32 bits begin to differ in their last digits.

    Training can let that grow to any size, so only its beginning tells it from a real difference.
    """
    names: list[str] = [name for name in ("theta_norm", "consensus_error") if name in stored.metrics.columns]
    if precision_of(stored) != 32 or not set(names) <= set(again.metrics.columns):
        return False
    apart = (distance(*np.split(row, 2)) for row in _side_by_side(stored, again, names))
    return next(filter(None, apart), np.inf) <= _LAST_DIGITS


def have_same_past(stored: Run, again: Run) -> bool:
    """Tells whether two runs agree as far as the second has gone, which may be as far as the first."""
    tolerance = TOLERANCES[precision_of(stored)]
    names = ["time", "gap", "consensus_error", *stored.summary.own_metrics]
    if not set(names) <= set(again.metrics.columns):
        return False
    apart = distance(*np.hsplit(_side_by_side(stored, again, names), 2))
    if apart > 10 * tolerance:  # most are sums of squares
        return False
    if again.summary.updates < stored.summary.updates or stored.decisions is None:
        return True
    if stored.summary.status in ENDED_BY_ITSELF:
        return not differing_results(stored, again)
    level = (stored.agents["updates"] == again.agents["updates"]).to_numpy()
    assert again.decisions is not None
    return bool(level.any()) and distance(stored.decisions[level], again.decisions[level]) <= tolerance


def _side_by_side(stored: Run, again: Run, names: list[str]) -> np.ndarray:
    """Returns the rows that both have, but their last, which may have been taken within an instant."""
    old, new = (
        run.metrics.filter(why=Why.STEPS.value)[:-1].unique("updates", keep="first").select("updates", *names)
        for run in (stored, again)
    )
    return old.join(new, on="updates").sort("updates").drop("updates").to_numpy()
