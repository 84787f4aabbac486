"""Makes what an earlier release stored look like today's format, so that no other code asks for its age.

Nothing on the disk changes. What a release did not record cannot be made up: it is null.
"""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from swaynet.metrics import optimum
from swaynet.records.summary import Summary, Why, bias_warning

_LOGGED_SINCE_2 = ("missing_peers", "waited_for", "late", "bits", "queued", "tries")
_NO_NUMBER = pl.lit(None, pl.Float64)
_COLUMNS_SINCE_2 = {
    "metrics": {
        "bits": _NO_NUMBER,
        "error": _NO_NUMBER,
        "worst_gap": _NO_NUMBER,
        "why": pl.lit(Why.STEPS.value),
    },
    "links": {
        "late": pl.lit(None, pl.Int64),
        "bits": _NO_NUMBER,
        "bandwidth": pl.lit(math.inf),
        "queued": pl.lit(0.0),
        "backlog": pl.lit(0.0),
    },
}
# A user's number could once have one of these names. It now has _USERS in front.
_TAKEN_SINCE_4 = {*optimum.FACTS, *(metric.name for metric in optimum.METRICS)}
_USERS = "own_"


def unlogged_columns(summary: Summary) -> tuple[str, ...]:
    """Returns the columns of the log that the run's release did not fill."""
    return _LOGGED_SINCE_2 if summary["format_version"] == 1 else ()


def keeps_changes(summary: Summary) -> bool:
    """Whether the run's release stored what a script changed."""
    return summary["format_version"] > 1


def upgrade_summary(summary: Summary, agents: Callable[[], pl.DataFrame]) -> None:
    """Adds the keys that came later, and moves a user's numbers out of their way."""
    own = summary.setdefault("own_metrics", [])
    for name in _TAKEN_SINCE_4.intersection(own):
        summary[_USERS + name] = summary.pop(name, None)
        own[own.index(name)] = _USERS + name
    summary.setdefault("seeks", "stable")
    if summary["format_version"] == 1:
        suspicion = bias_warning(summary.get("imbalances") or [])
        summary["bias_warning"] = suspicion if suspicion in summary.warnings else None
        summary.update(stable_point_error=None, gap_unresolved=False, **_distances(summary, agents))
        summary.messages.update(resent=0, bits=None)


def upgraded_table(name: str, table: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    """Returns one of a run's tables with today's columns."""
    if summary["format_version"] == 1:
        return table.with_columns(**_COLUMNS_SINCE_2.get(name, {}))
    moved = (old for old in _TAKEN_SINCE_4 if _USERS + old in {*summary["own_metrics"]} - {*table.columns})
    return table.rename({old: _USERS + old for old in moved}, strict=False)


def _distances(summary: Summary, agents: Callable[[], pl.DataFrame]) -> dict[str, float | None]:
    if summary.stable_point is None or summary.theta is None:
        return {"error": None, "worst_gap": None}
    with np.errstate(all="ignore"):
        gaps = np.square(np.array(summary.theta, float) - np.array(summary.stable_point, float)).sum(axis=1)
    gaps = gaps[~agents()["crashed"].to_numpy()]
    has_value = len(gaps) and np.isfinite(gaps).all()
    return {
        "error": float(gaps.mean()) if has_value else None,
        "worst_gap": float(gaps.max()) if has_value else None,
    }
