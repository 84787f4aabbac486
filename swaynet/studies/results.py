"""A sweep's table of results. Every number in a run's summary becomes a column, whatever its name."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from swaynet.comparison.statistics import COUNTED, SURVIVORS
from swaynet.metrics import METRICS
from swaynet.records.overflows import status_in_a_study
from swaynet.records.run import Run
from swaynet.records.summary import numbers_of
from swaynet.records.sweep import FAILED, RENAMED
from swaynet.studies.batches import Failure
from swaynet.tables.goals import COSTS, MET, Goal, are_met

RETURNED = "returned"
# These columns are there even if every run fails.
_FLOATS = ("time", "steps", "gap", "consensus_error", "theta_mean")
_COUNTS = ("updates", "sent", "delivered", "dropped", "in_flight", "late")
_TEXTS = ("engine", "warnings", "error", "traceback")
_TO_GAP = ("time", "steps", "sent")
DERIVED = (MET, *(f"{cost}_to_goal" for cost in COSTS), *(f"{cost}_to_gap" for cost in _TO_GAP))


class Row(NamedTuple):
    status: str
    texts: dict[str, str | None]
    numbers: dict[str, Any]
    own: Sequence[str] = ()  # the names of a script's, a rule's or a population's own numbers
    seeks: str | None = None


def row_of(run: Run | Failure, goals: Sequence[Goal] = (), target_gap: float | None = None) -> Row:
    if isinstance(run, Failure):
        return Row(FAILED, {"error": run.message, "traceback": run.details}, {})
    summary, status = run.summary, status_in_a_study(run.summary)
    numbers = numbers_of(summary)
    numbers["theta_mean"] = (
        None if summary.has_large_decisions or len(summary.theta_mean) > 1 else summary.theta_mean[0]
    )
    taken = {*numbers, *summary.get("own_metrics", ()), *DERIVED}
    returned = {
        f"{RETURNED}_{name}" if name in taken else name: value
        for name, value in summary.get(RETURNED, {}).items()
    }
    numbers |= returned
    if target_gap is not None:
        costs = Goal("gap", False, target_gap).costs(run.metrics)
        numbers |= {f"{name}_to_gap": costs[name] for name in _TO_GAP}
    if goals:
        met = are_met(goals, {**numbers, "status": status})
        each = [goal.costs(_ending_as_the_summary(run, goal.metric)) for goal in goals] if met else []
        numbers[MET] = met
        for name in COSTS:
            spent: list[Any] = [costs.get(name) for costs in each]
            numbers[f"{name}_to_goal"] = max(spent) if spent and None not in spent else None
    texts = {"engine": summary.get("engine"), "warnings": " ".join(summary.warnings) or None}
    own = [*summary.get("own_metrics", ()), *returned]
    return Row(status, texts, numbers, own, summary.built_in("seeks") or "stable")


def _ending_as_the_summary(run: Run, metric: str) -> pl.DataFrame:
    """The metrics with the value that decides a goal in their last row, which may have a sample's."""
    if metric not in run.metrics.columns or run.summary.get(metric) in (None, run.metrics[metric][-1]):
        return run.metrics
    is_last = pl.int_range(pl.len()) == pl.len() - 1
    last = pl.lit(run.summary.get(metric))
    return run.metrics.with_columns(pl.when(is_last).then(last).otherwise(pl.col(metric)).alias(metric))


def is_usual_metric(name: str) -> bool:
    """Whether every run has it."""
    return name in (*_FLOATS, *_COUNTS) or (name in METRICS and METRICS[name].needs is None)


def results_table(
    runs: Sequence[tuple[str, Mapping[str, Any], int, Row]],
    keys: Sequence[str],
    has_goal: bool,
    has_target: bool,
) -> pl.DataFrame:
    """The table of `runs`, each a name, labels, seed and row. A varied key hides the metric of its name."""
    rows = [row for *_, row in runs]
    leading = [
        *(_key_column(key, [labels[key] for _, labels, _, _ in runs]) for key in keys),
        pl.Series("seed", [seed for _, _, seed, _ in runs], pl.Int64),
        pl.Series("run", [name for name, *_ in runs], pl.String),
        pl.Series("status", [row.status for row in rows], pl.String),
    ]
    measured = {name for row in rows for name in row.numbers}
    asked = [f"{name}_to_gap" for name in _TO_GAP] if has_target else []
    if has_goal:
        asked += [MET, *(f"{name}_to_goal" for name in COSTS)]
    numbers = [
        _number_column(name, [row.numbers.get(name) for row in rows])
        for name in dict.fromkeys([*_FLOATS, *asked, *_COUNTS, *sorted(measured)])
        if name not in keys
    ]
    texts = [pl.Series(name, [row.texts.get(name) for row in rows], pl.String) for name in _TEXTS]
    taken = {column.name for column in (*leading, *texts)} | _named_like_a_statistic(measured)
    renamed = [column.alias(RENAMED + column.name) if column.name in taken else column for column in numbers]
    return pl.DataFrame([*leading, *renamed, *texts])


def _named_like_a_statistic(names: set[str]) -> set[str]:
    """The names that a statistic's column has too, or that Polars would take for a pattern."""
    ends = {name + end for name in names for end in ("_low", "_high", "_right", SURVIVORS)}
    return {name for name in names if name in ends or name in COUNTED or name.startswith(("^", "*"))}


def _number_column(name: str, values: list[Any]) -> pl.Series:
    if name == MET:
        return pl.Series(name, values, pl.Boolean, strict=False)
    known = [value for value in values if value is not None]
    if (known or name in _COUNTS) and all(type(value) is int and abs(value) < 2**63 for value in known):
        return pl.Series(name, values, pl.Int64)
    return pl.Series(name, [None if value is None else float(value) for value in values], pl.Float64)


def _key_column(key: str, labels: list[Any]) -> pl.Series:
    if any(isinstance(label, str) for label in labels):
        return pl.Series(key, [str(label) for label in labels])
    return pl.Series(key, labels, pl.Int64 if all(isinstance(label, int) for label in labels) else pl.Float64)
