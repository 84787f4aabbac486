"""A run's result, and a sweep's table of them. Every number in a summary becomes a column."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from swaynet.comparison.statistics import COUNTED, SURVIVORS
from swaynet.evaluation.labels import Label
from swaynet.evaluation.trials import Failure
from swaynet.metrics import METRICS
from swaynet.primitives.errors import InputError, first_few
from swaynet.records.course import Course
from swaynet.records.overflows import status_in_a_study
from swaynet.records.run import Run
from swaynet.records.store import MemoryStore, Store
from swaynet.records.summary import OPTIMUM_NAMES, OWN, Summary, numbers_of
from swaynet.records.sweep import ARM, FAILED
from swaynet.tables.goals import (
    COSTS,
    MET,
    UNMET,
    Goal,
    Objective,
    are_met,
    hold_throughout,
    require_metric,
    time_unmet,
    worst_numbers,
)

RETURNED = "returned"
DERIVED = (MET, *(f"{cost}_to_goal" for cost in COSTS))
# These columns are there even if every run fails.
_FLOATS = ("time", "steps", "gap", "consensus_error", "theta_mean")
_COUNTS = ("updates", "sent", "delivered", "dropped", "in_flight", "late")
AT_THE_END = {"time", "steps", "bits", "resent", "theta_mean", *_COUNTS}
_TEXTS = ("engine", "warnings", "failure", "traceback")


class Result(NamedTuple):
    """How a run ended. `numbers` are those of its summary, and those that `setup` returned."""

    status: str  # "diverged" also where a score overflowed
    numbers: dict[str, Any]
    own: Sequence[str] = ()  # the names of a script's, a rule's or a population's own numbers
    seeks: str | None = None
    engine: str | None = None
    warnings: str | None = None
    failure: str | None = None
    traceback: str | None = None
    observed: Any = None
    has_course: bool = False  # its metrics are then the worst in a span
    files: Callable[[], Store] = MemoryStore

    @property
    def summary(self) -> Summary:
        return Run(self.files()).summary

    @property
    def metrics(self) -> pl.DataFrame:
        """Rows over the course of the run."""
        return Run(self.files()).metrics

    @property
    def course(self) -> Course | None:
        return Run(self.files()).course if self.has_course else None

    def meets(self, goals: Sequence[Goal]) -> bool | None:
        if course := self.course:
            return hold_throughout(goals, self.status, course)
        return are_met(goals, self.status, self.numbers)

    def value(self, objective: Objective) -> float | None:
        course = self.course
        return course.worst(*objective)[0] if course else self.numbers.get(objective.metric)


def failed_result(failure: Failure) -> Result:
    return Result(FAILED, {}, failure=failure.message, traceback=failure.details)


def result_of(
    run: Run,
    files: Callable[[], Store],
    goals: Sequence[Goal] = (),
    observed: object = None,
    metrics: Sequence[str] = (),
) -> Result:
    """Returns a run's result. `files` opens it again, so that a result is small."""
    summary, status = run.summary, status_in_a_study(run.summary)
    numbers = numbers_of(summary)
    numbers["theta_mean"] = (
        None if summary.has_large_decisions or len(summary.theta_mean) > 1 else summary.theta_mean[0]
    )
    prefixes = dict.fromkeys((*numbers, *DERIVED, UNMET), f"{RETURNED}_") | dict.fromkeys(OPTIMUM_NAMES, OWN)
    returned = {prefixes.get(name, "") + name: value for name, value in summary.get(RETURNED, {}).items()}
    numbers |= returned
    numbers |= worst_numbers(course := run.course, goals, metrics)
    if goals:
        met = hold_throughout(goals, status, course) if course else are_met(goals, status, numbers)
        numbers |= {UNMET: None if met is None else time_unmet(goals, course)} if course else {}
        each = [goal.costs(_ending_as_the_summary(run, goal.metric)) for goal in goals if met and not course]
        numbers[MET] = met
        for name in COSTS:
            spent = [cost for costs in each if (cost := costs.get(name)) is not None]
            numbers[f"{name}_to_goal"] = max(spent) if len(spent) == len(goals) else None
    return Result(
        status,
        numbers,
        own=[*summary.own_metrics, *returned],
        seeks=summary.seeks,
        engine=summary.engine,
        warnings=" ".join(summary.warnings) or None,
        observed=observed,
        has_course=bool(course),
        files=files,
    )


def require_metrics(wanted: Mapping[str, str], results: Iterable[Result]) -> None:
    """Refuses a metric that no result has. `wanted` gives the argument that names each."""
    known: dict[str, Any] = {}
    for result in results:
        known |= result.numbers
        if wanted.keys() <= known.keys():
            return
    for name, argument in wanted.items() if known else ():
        require_metric(name, known, argument)


def require_courses(wanted: Mapping[str, str], results: Iterable[Result]) -> None:
    """Refuses to judge runs by their course if they end before it, or if a metric has none."""
    names, last = set[str](), None
    for result in (result for result in results if result.has_course):
        if (course := result.course) and len(course.times):
            names.update(course.names)
            if wanted.keys() <= names:
                return
        last = max(last or 0, result.numbers["time"])
    if last is not None and not names:
        raise InputError(f"`during`: the run ends at time {last:g}, before it begins. Give an earlier span.")
    for name in wanted.keys() - names if names else ():
        raise no_course(name, wanted[name], sorted(names))


def no_course(name: str, argument: str, others: Sequence[str]) -> InputError:
    return InputError(
        f"`{argument}`: {name} has no course, so it cannot be judged over a span of time. "
        f"Give one such as {first_few(others, 8)}."
    )


def _ending_as_the_summary(run: Run, metric: str) -> pl.DataFrame:
    """Returns the metrics with the value that decides a goal in their last row, in place of a sample's."""
    if metric not in run.metrics.columns or run.summary.get(metric) in (None, run.metrics[metric][-1]):
        return run.metrics
    is_last = pl.int_range(pl.len()) == pl.len() - 1
    last = pl.lit(run.summary.get(metric))
    return run.metrics.with_columns(pl.when(is_last).then(last).otherwise(pl.col(metric)).alias(metric))


def is_usual_metric(name: str) -> bool:
    """Tells whether every run has it."""
    return name in (*_FLOATS, *_COUNTS) or (name in METRICS and METRICS[name].needs is None)


def results_table(
    runs: Sequence[tuple[str, Mapping[str, Label], int, Result]], keys: Sequence[str], has_goal: bool
) -> pl.DataFrame:
    """Returns a row for each name, labels, seed and result. A varied key hides the metric of its name."""
    rows = [row for *_, row in runs]
    leading = [
        *(_key_column(key, [labels.get(key) for _, labels, _, _ in runs]) for key in keys),
        pl.Series("seed", [seed for _, _, seed, _ in runs], pl.Int64),
        pl.Series("run", [name for name, *_ in runs], pl.String),
        pl.Series("status", [row.status for row in rows], pl.String),
    ]
    measured = {name for row in rows for name in row.numbers}
    numbers = [
        _number_column(name, [row.numbers.get(name) for row in rows])
        for name in dict.fromkeys([*_FLOATS, *(DERIVED if has_goal else ()), *_COUNTS, *sorted(measured)])
        if name not in keys
    ]
    texts = [pl.Series(name, [getattr(row, name) for row in rows], pl.String) for name in _TEXTS]
    taken = {column.name for column in (*leading, *texts)} | _named_like_a_statistic(measured)
    renamed = [column.alias(OWN + column.name) if column.name in taken else column for column in numbers]
    return pl.DataFrame([*leading, *renamed, *texts])


def _named_like_a_statistic(names: set[str]) -> set[str]:
    """Returns the names that a statistic's column has too, or that Polars would take for a pattern."""
    ends = {name + end for name in names for end in ("_low", "_high", "_right", SURVIVORS)}
    return {name for name in names if name in ends or name in COUNTED or name.startswith(("^", "*"))}


def _number_column(name: str, values: list[float | None]) -> pl.Series:
    if name == MET:
        return pl.Series(name, values, pl.Boolean, strict=False)
    known = [value for value in values if value is not None]
    if (known or name in _COUNTS) and all(type(value) is int and abs(value) < 2**63 for value in known):
        return pl.Series(name, values, pl.Int64)
    return pl.Series(name, [None if value is None else float(value) for value in values], pl.Float64)


def _key_column(key: str, labels: list[Label | None]) -> pl.Series:
    if key == ARM or any(isinstance(label, str) for label in labels):
        return pl.Series(key, [None if label is None else str(label) for label in labels], pl.String)
    return pl.Series(key, labels, pl.Float64 if any(isinstance(one, float) for one in labels) else pl.Int64)
