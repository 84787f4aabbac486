"""How runs rank, which of a key's values is best, and whether choosing it reads the test rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from swaynet.metrics import BUILT_IN_NAMES, METRICS
from swaynet.records.sweep import FAILED
from swaynet.tables.goals import COSTS, MET, UNMET, Goal, Objective

_COUNTS = (*COSTS, "updates", "delivered", "dropped", "in_flight", "late", "resent", "theta_mean")


class Rank(NamedTuple):
    """How some runs rank, where less is better. Shares of runs without a result count before any mean."""

    diverged: float
    goal_missed: float
    time_to_goal: float
    stalled: float  # such a run has spent little, which would flatter it
    without_value: float
    mean: float


class Best(NamedTuple):
    """The first run with a cell's best values. It is `hopeless` if none gave a value."""

    run: dict[str, object]
    at_edge: list[str]  # the keys whose value is the least or the greatest that was tried
    hopeless: bool


def soonest(runs: pl.DataFrame) -> str:
    """Returns the column that decides between runs that meet a goal equally often."""
    return UNMET if UNMET in runs.columns else "time_to_goal"


def ranks_of(runs: pl.DataFrame, keys: Sequence[str], objective: Objective, by_goal: bool) -> list[Rank]:
    """Returns the rank of each group of runs that share these keys, in the order of the runs."""
    status, goal = pl.col("status"), [-pl.col(MET).fill_null(False).mean(), pl.col(soonest(runs)).mean()]
    values = pl.when(~status.is_in(["diverged", FAILED])).then(pl.col(objective.metric).cast(pl.Float64))
    fields = [
        status.eq("diverged").mean(),
        *(goal if by_goal else [pl.lit(0.0)] * 2),
        status.eq("stalled").mean(),
        values.is_null().mean(),
        values.mean() * objective.sign,
    ]
    ranks = runs.group_by(pl.lit(0).alias("cell"), *keys, maintain_order=True).agg(
        field.fill_null(math.inf).alias(f" {name}") for name, field in zip(Rank._fields, fields, strict=True)
    )
    return [Rank(*row[-len(fields) :]) for row in ranks.rows()]


def best_of(cell: pl.DataFrame, tuned: Sequence[str], objective: Objective, by_goal: bool) -> Best:
    """Chooses among the values that one cell's runs have for the `tuned` keys."""
    firsts = cell.unique(tuned, keep="first", maintain_order=True)
    ranks = ranks_of(cell, tuned, objective, by_goal)
    top = min(ranks)
    equals, hopeless = firsts.filter(pl.Series([rank == top for rank in ranks])), top.mean == math.inf
    is_clear = len(equals) < len(ranks) and not hopeless
    at_edge = [key for key in tuned if is_clear and _are_ends(equals[key], cell[key])]
    return Best(equals.row(0, named=True), at_edge, hopeless)


def scores_at_stake(metric: str | None, goals: Sequence[Goal]) -> list[str]:
    """Returns what a choice by the `metric`, or without one by the goals, may take from the test rows.

    A user's own number is among them, since nobody knows what it reads.
    """
    is_by_goal = metric is None or metric in (MET, UNMET) or metric.endswith("_to_goal")
    names = [goal.metric for goal in goals] if is_by_goal else [str(metric)]
    return [
        name
        for name in names
        if not (name in BUILT_IN_NAMES or name in _COUNTS or (name in METRICS and name.startswith("train_")))
    ]


def _are_ends(values: pl.Series, tried: pl.Series) -> bool:
    # The column is text if another arm's values are no numbers.
    numbers = tried.cast(pl.Float64, strict=False)
    if numbers.has_nulls() or numbers.n_unique() < 2 or numbers.is_infinite().any():
        return False
    best = set(values.cast(pl.Float64))  # if all values are among the best, the key makes no difference
    return best <= {numbers.min(), numbers.max()} and best != set(numbers)
