"""What a study wants of a metric: a goal to meet, or an objective to make as good as it can be."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl

from swaynet.metrics import is_share
from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.units import in_base_units
from swaynet.records.course import Course

MET, UNMET = "goal_met", "time_unmet"
COSTS = ("time", "steps", "sent", "bits")
GoalsLike: TypeAlias = str | Sequence[str] | None
_GOAL = re.compile(r"([^<>=≤≥]+)(>=|<=|≥|≤)([^<>=≤≥]+)")


class Goal(NamedTuple):
    metric: str
    at_least: bool
    bound: float

    @classmethod
    def parse(cls, text: object) -> Self:
        match = _GOAL.fullmatch(text.strip()) if isinstance(text, str) else None
        try:
            bound = float(in_base_units(match[3])) if match else math.nan
        except ValueError:
            bound = math.nan
        if not (match and math.isfinite(bound)):
            raise InputError(
                f"`goal`: got {text!r}. Write a metric, >= or <=, and a number, as in 'worst_accuracy>=0.9'. "
                "A shell needs the quotes."
            )
        return cls(match[1].strip(), match[2] in (">=", "≥"), bound)

    def __str__(self) -> str:
        return f"{self.metric}{'>=' if self.at_least else '<='}{self.bound!r}".removesuffix(".0")

    def holds(self, value: Any) -> Any:
        return value >= self.bound if self.at_least else value <= self.bound

    def costs(self, metrics: pl.DataFrame) -> dict[str, float | None]:
        """Returns what had been spent when the goal was met for good, and not only for a while."""
        names = [name for name in (*COSTS, "updates") if metrics[name].count()]
        rows = metrics.drop_nulls(self.metric) if self.metric in metrics.columns else metrics.clear()
        values = rows[self.metric].to_numpy() if len(rows) else np.array([math.nan])
        outside = np.flatnonzero(~self.holds(values))
        if not len(outside):
            return {name: float(rows[name][0]) for name in names}
        row = int(outside[-1])
        if row == len(values) - 1:
            return dict.fromkeys(names)
        before, after = values[row : row + 2]
        positive = 0 < min(before, after) <= max(before, after) < math.inf and before > 0
        share = math.log(before / self.bound) / math.log(before / after) if positive else 1.0
        return {name: float(np.interp(share, [0, 1], rows[name][row : row + 2])) for name in names}


def parse_goals(goals: GoalsLike) -> list[Goal]:
    listed = goals if isinstance(goals, list | tuple) else [] if goals is None else [goals]
    return [Goal.parse(text) for text in listed]


def spell_goals(goals: Sequence[Goal]) -> str:
    return " and ".join(map(str, goals))


def are_met(goals: Sequence[Goal], status: str, numbers: Mapping[str, float | None]) -> bool | None:
    """Tells whether a run ended within all goals. A diverged one did not. None: a value is missing."""
    values = [numbers.get(goal.metric) for goal in goals]
    missed = (value is not None and not goal.holds(value) for goal, value in zip(goals, values, strict=True))
    if status == "diverged" or any(missed):
        return False
    return None if None in values else True


def hold_throughout(goals: Sequence[Goal], status: str, course: Course) -> bool | None:
    """Tells the same of a run's whole course. A row without a value, as while all are down, misses."""
    known = [goal for goal in goals if goal.metric in course.known]
    if status == "diverged" or not all(goal.holds(course.values(goal.metric)).all() for goal in known):
        return False
    return True if len(known) == len(goals) else None


def time_unmet(goals: Sequence[Goal], course: Course) -> float:
    """Returns for how long some goal did not hold. Between two rows, each metric goes in a straight line."""
    first, last = (
        np.zeros(len(course.times))[1:],
        np.ones(len(course.times))[1:],
    )  # of a step, all hold between
    for goal in goals:
        holds = goal.holds(values := course.values(goal.metric))
        with np.errstate(all="ignore"):
            crossing = np.nan_to_num((goal.bound - values[:-1]) / np.diff(values), nan=1).clip(0, 1)
        first = np.maximum(first, np.where(holds[:-1], 0, np.where(holds[1:], crossing, 1)))
        last = np.minimum(last, np.where(holds[1:], 1, np.where(holds[:-1], crossing, 0)))
    return float(np.diff(course.times) @ (1 - np.maximum(last - first, 0)))


class Objective(NamedTuple):
    metric: str
    more_is_better: bool

    @classmethod
    def parse(cls, text: object, goals: Sequence[Goal] = ()) -> Self:
        """Reads `max:NAME` or `min:NAME`. A bare name goes by its goal, or else by the metric itself."""
        if not isinstance(text, str):
            raise InputError(f"`metric`: got {text!r}. Give the name of a metric.")
        way, _, name = text.strip().partition(":")
        if way in ("max", "min") and name:
            return cls(name, way == "max")
        name = text.strip()
        return cls(name, next((goal.at_least for goal in goals if goal.metric == name), is_share(name)))

    def __str__(self) -> str:
        return f"the {'highest' if self.more_is_better else 'lowest'} {self.metric}"

    @property
    def sign(self) -> int:
        """The factor that turns the metric into a number of which less is better."""
        return -1 if self.more_is_better else 1


def require_metric(name: str, known: Iterable[str], argument: str) -> None:
    if name not in (known := list(known)):
        raise InputError(f"`{argument}`: the results have no {name!r}. {suggest(name, known)}")


def worst_numbers(
    course: Course | None, goals: Sequence[Goal], metrics: Sequence[str]
) -> dict[str, float | None]:
    """Returns each metric's worst value. The `goals` and `metrics` say which way that is."""
    if course is None:
        return {}
    objectives = (Objective.parse(name, goals) for name in (*course.names, *metrics))
    return {one.metric: course.worst(*one)[0] for one in objectives if one.metric in course.names}
