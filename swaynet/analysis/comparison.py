"""Comparing the cells of a sweep: means over seeds with 95% intervals, and paired differences."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from swaynet.primitives.errors import InputError, suggest
from swaynet.records.sweep import FAILED, Sweep, SweepLike, open_sweep

RULE_KEY = "agents.algorithm"
_HEADLINE = ("gap", "consensus_error", "test_accuracy", "time_to_gap")
_STATUS = pl.col("status")
_ONE_CELL = pl.lit(0).alias("cell")  # so that a sweep over seeds alone still has a group


def cell_means(sweep: SweepLike, metrics: Sequence[str] | None = None) -> pl.DataFrame:
    """A row for each cell: its counts of runs, and each metric's mean with `_low` and `_high`.

    Diverged and failed runs are counted, and left out of the means. The interval is Student's.
    """
    opened = open_sweep(sweep)
    names = _metric_names(opened, metrics)
    counts = {status: _STATUS.eq(status).sum() for status in ("diverged", "stalled", FAILED)}
    if "time_to_gap" in opened.results.columns:
        counts["reached"] = pl.col("time_to_gap").count()
    return _with_intervals(_usable(opened, names), opened.keys, names, runs=pl.len(), **counts)


def paired_differences(
    sweep: SweepLike, key: str = RULE_KEY, baseline: Any = None, metrics: Sequence[str] | None = None
) -> pl.DataFrame:
    """Each value of `key` less the `baseline`, seed by seed, as a mean with `_low` and `_high`.

    Runs with one seed share their noise and outages, so this is sharper than comparing two intervals.
    The baseline is by default "dsgd-gd" if the sweep has it, and else the first value.
    """
    opened = open_sweep(sweep)
    if key not in opened.keys:
        raise InputError(f"{key}: the sweep does not vary it. {suggest(key, opened.keys)}")
    names, values = _metric_names(opened, metrics), opened.results[key].unique(maintain_order=True).to_list()
    if baseline is None:
        baseline = "dsgd-gd" if "dsgd-gd" in values else next(iter(values), None)
    elif baseline not in values:
        raise InputError(f"baseline: {key} is never {baseline!r}. {suggest(str(baseline), map(str, values))}")
    results, shared = _usable(opened, names), [*(other for other in opened.keys if other != key), "seed"]
    is_baseline = pl.col(key).eq_missing(baseline)
    pairs = results.filter(~is_baseline).join(
        results.filter(is_baseline).select(*shared, *names), on=shared, maintain_order="left"
    )
    differences = pairs.with_columns(pl.col(name) - pl.col(f"{name}_right") for name in names)
    counted = pl.any_horizontal(pl.col(names).is_not_null()).sum()
    return _with_intervals(differences, opened.keys, names, baseline=pl.lit(baseline), pairs=counted)


def cell_curves(sweep: SweepLike, metric: str = "gap", against: str = "steps") -> pl.DataFrame:
    """For each cell, a metric's mean and interval along `against`: "steps", "time" or "sent".

    Row k of one run is averaged with row k of the others, since metrics fall on the same counts of
    updates. Diverged runs are left out, unless all of a cell's diverged.
    """
    opened = open_sweep(sweep)
    for name in (metric, against):
        if name not in opened.metrics.columns:
            raise InputError(f"{name!r} is not among the metrics. {suggest(name, opened.metrics.columns)}")
    diverged = _STATUS == "diverged"
    wanted = opened.results.filter(~diverged | diverged.all().over(_ONE_CELL, *opened.keys))["run"]
    curves = []
    for cell in split_cells(opened.metrics.filter(pl.col("run").is_in(wanted.implode())), opened.keys):
        runs = cell.partition_by("run")
        # With random timing, rows can still differ a little between runs, so each is read off at the first's.
        end = min(run["updates"][-1] for run in runs)
        updates = runs[0]["updates"].filter(runs[0]["updates"] <= end).unique().sort().to_numpy()
        aligned = pl.concat(
            pl.DataFrame(
                {
                    "row": updates,
                    **{name: np.interp(updates, run["updates"], run[name]) for name in (against, metric)},
                }
            )
            for run in runs
        ).fill_nan(None)
        curve = _with_intervals(aligned, ["row"], [metric], **{against: pl.col(against).mean()}).drop("row")
        labels = [pl.lit(cell[key][0], cell.schema[key]).alias(key) for key in opened.keys if key != against]
        curves.append(curve.select(*labels, pl.all()))
    return pl.concat(curves)


def half_width(deviation: Any, count: Any) -> Any:
    """Of Student's 95% interval for a mean. NaN for a single value."""
    from scipy.special import stdtrit

    with np.errstate(all="ignore"):
        return stdtrit(np.asarray(count, float) - 1, 0.975) * deviation / np.sqrt(count)


def split_cells(frame: pl.DataFrame, keys: list[str]) -> list[pl.DataFrame]:
    return frame.partition_by(keys) if keys else [frame]


def _metric_names(sweep: Sweep, metrics: Sequence[str] | None) -> list[str]:
    numeric = [
        name for name, dtype in sweep.results.schema.items() if dtype.is_numeric() and name not in sweep.keys
    ]
    for name in metrics or ():
        if name not in numeric:
            raise InputError(f"--metric: the results have no {name!r}. {suggest(name, numeric)}")
    return list(metrics or (name for name in _HEADLINE if name in numeric))


def _usable(sweep: Sweep, names: list[str]) -> pl.DataFrame:
    return sweep.results.with_columns(
        pl.when(_STATUS != "diverged").then(pl.col(name).cast(pl.Float64).fill_nan(None)).alias(name)
        for name in names
    )


def _with_intervals(
    frame: pl.DataFrame, keys: list[str], names: list[str], **others: pl.Expr
) -> pl.DataFrame:
    moments = [
        statistic
        for name in names
        for statistic in (
            pl.col(name).mean(),
            pl.col(name).std().alias(f"{name}_low"),
            pl.col(name).count().alias(f"{name}_high"),
        )
    ]
    extra = [column.alias(name) for name, column in others.items()]
    table = frame.group_by(_ONE_CELL, *keys, maintain_order=True).agg(*extra, *moments).drop("cell")
    for name in names:
        half = pl.Series(
            half_width(table[f"{name}_low"].to_numpy(), table[f"{name}_high"].to_numpy())
        ).fill_nan(None)
        table = table.with_columns(
            (table[name] - half).alias(f"{name}_low"), (table[name] + half).alias(f"{name}_high")
        )
    return table
