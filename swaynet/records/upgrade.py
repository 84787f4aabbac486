"""Makes what an earlier release stored look like today's format, so that readers need not ask its age.

Nothing on the disk changes. What a release did not record cannot be made up: it is null.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from swaynet.metrics import BUILT_IN_NAMES
from swaynet.records.summary import OPTIMUM_NAMES, OWN, Record, Summary, Why, bias_warning

_LOGGED_SINCE_2 = ("missing_peers", "waited_for", "late", "bits", "queued", "tries")
_NO_NUMBER = pl.lit(None, pl.Float64)
# The columns that came after format 1, each with its value in a folder that lacks it.
_LATER_COLUMNS = {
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
        "transfer": (pl.col("bits") / pl.col("bandwidth")).fill_null(0),
        "oldest": pl.lit(0.0),
        "transfers": (pl.col("sent") - pl.col("dropped")) * pl.col("bandwidth").is_finite(),
        "pipe": pl.lit(""),
    },
}
_CODE_OF_FORMAT_1 = "your code"  # a digest of the source alone, which proves nothing


def has_digests(marker: Mapping[str, object]) -> bool:
    """Tells whether a folder's release recorded checksums of its files, and all that a user's code reads."""
    return marker["format_version"] != 1


def unlogged_columns(summary: Summary) -> tuple[str, ...]:
    """Returns the columns of the log that the run's release did not fill."""
    return _LOGGED_SINCE_2 if summary["format_version"] == 1 else ()


def settles_at_sending(summary: Summary) -> bool:
    """Tells whether the run's release logged `bits`, `queued` and `tries` on every send, and nowhere else."""
    return summary["format_version"] < 4


def keeps_changes(summary: Summary) -> bool:
    """Tells whether the run's release stored what a script changed."""
    return summary["format_version"] > 1


def upgrade_summary(summary: Summary, agents: Callable[[], pl.DataFrame]) -> None:
    """Adds the keys that came later, and puts OWN before a user's number whose name is now taken."""
    own = summary.setdefault("own_metrics", [])
    for name in BUILT_IN_NAMES.intersection(own):
        summary[OWN + name] = summary.pop(name, None)
        own[own.index(name)] = OWN + name
    summary.setdefault("seeks", "stable")
    if summary["format_version"] == 1:
        suspicion = bias_warning(summary.get("imbalances") or [])
        summary["bias_warning"] = suspicion if suspicion in summary.warnings else None
        summary.update(stable_point_error=None, gap_unresolved=False, **_distances(summary, agents))
        summary.messages.update(resent=0, bits=None)


def upgraded_table(name: str, table: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    """Returns one of a run's tables with today's columns."""
    for column, value in _LATER_COLUMNS.get(name, {}).items():
        table = table if column in table else table.with_columns(value.alias(column))
    return _with_own_names(table, summary["own_metrics"])


def upgraded_sweep_marker(stored: Mapping[str, object]) -> Record:
    """Returns sweep.json as it is written today. A target gap becomes the goal, unless there is one."""
    marker = Record(goals=None, metrics=None, best_over=None, notes=[], own_metrics=[], seeks=["stable"])
    marker.update(arms={}, tuning=None, tune_seeds=0 if stored.get("best_over") else None)
    marker.update({"missing": 0, "inputs": {}, "fingerprint": {}, "code": {}, "versions": {}}, **stored)
    if (target := marker.pop("target_gap", None)) is not None and not marker.goals:
        marker["goals"] = [f"gap<={target!r}".removesuffix(".0")]
    if marker.fingerprint.pop(_CODE_OF_FORMAT_1, None):
        marker.code[_CODE_OF_FORMAT_1] = None
    moved = {name: OWN + name for name in OPTIMUM_NAMES.intersection(marker.own_metrics)}
    for key in ("own_metrics", "goals", "metrics"):  # such as "risk", "risk>=7" and "max:risk"
        marker[key] = marker[key] and [
            re.sub(r"[^\s:<>=]+", lambda name: moved.get(name[0], name[0]), text) for text in marker[key]
        ]
    return marker


def upgraded_results(table: pl.DataFrame, marker: Record) -> pl.DataFrame:
    """Returns a sweep's table of results with today's columns.

    In older ones `error` is a failure's text, a number whose name is taken has `final_` in front, and a
    target gap has columns of its own. Those become the goal's, unless there is a goal too.
    """
    if table.schema.get("error") != pl.String:
        return table
    own = marker.own_metrics
    names = {f"final_{name}": OWN + name for name in own if f"final_{name}" not in own}
    names |= {"failure": OWN + "failure", "error": "failure", "final_error": "error"}
    if "time_to_gap" in table.columns and "goal_met" not in table.columns:
        is_judged = pl.col("gap").is_not_null() | (pl.col("status") == "diverged")
        is_met = pl.col("time_to_gap").is_not_null() & (pl.col("status") != "diverged")
        table = table.with_columns(goal_met=pl.when(is_judged).then(is_met))
        names |= {f"{cost}_to_gap": f"{cost}_to_goal" for cost in ("time", "steps", "sent")}
    return _with_own_names(table.rename(names, strict=False), own)


def _with_own_names(table: pl.DataFrame, own: Sequence[str]) -> pl.DataFrame:
    """Renames the columns of the user's numbers that have moved, as `own` already names them."""
    lacking = set(own).difference(table.columns)
    return table.rename({old: OWN + old for old in BUILT_IN_NAMES if OWN + old in lacking}, strict=False)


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
