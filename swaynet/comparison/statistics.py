"""Comparing the cells of a sweep: means over seeds with 95% intervals, and paired differences."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from swaynet.comparison.selection import RULE_KEY, Selection, find_key, select
from swaynet.metrics import is_share
from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.structs import Floats
from swaynet.primitives.wording import cell_label
from swaynet.records.summary import Why
from swaynet.records.sweep import ARM, FAILED, SweepLike
from swaynet.tables.goals import MET

# The columns that the tables below have beside their metrics.
COUNTED = ("cell", "runs", "diverged", "stalled", FAILED, "met", "judged", "at_edge", "baseline", "pairs")
SURVIVORS = "_survivors"  # ends the name of a mean that leaves diverged runs out
_STATUS = pl.col("status")
_ONE_CELL = pl.lit(0).alias("cell")  # so that a sweep over seeds alone still has a group
_SIGNED = ("theta_mean", "risk")
_NORMAL_QUANTILE = NormalDist().inv_cdf(0.975)


def cell_means(sweep: SweepLike, metrics: Sequence[str] | None = None) -> pl.DataFrame:
    """Returns a row for each cell: its counts of runs, and each metric's mean with `_low` and `_high`.

    A cell in which runs diverged has no mean: that of its other runs is in a further column, `_survivors`.
    Failed runs are counted, and left out. The interval is Student's; where that would reach 0 for a metric
    that is never negative, its lower end is taken on a log scale.
    `goal_met` is the share of runs that meet the goal, with Wilson's interval. With `best_over`,
    `at_edge` says whether the best value is the least or the greatest that was tried.

    Args:
        sweep: a sweep, its folder, or a part of it from `select`.
        metrics: the names of the metrics. By default all.

    >>> import swaynet as sw
    >>> study = sw.sweep(sw.load("ring").set({"steps": 10}), {"network.loss": [0, 1]}, seeds=3, workers=1)
    >>> cell_means(study, ["dropped"]).select("network.loss", "runs", "dropped").rows()
    [(0, 3, 0.0), (1, 3, 550.0)]
    """
    chosen = select(sweep)
    names, columns = _metric_names(chosen, metrics), chosen.results.columns
    counts = {key: pl.col(key).first() for key in chosen.tuned} | {"runs": pl.len()}
    counts |= {status: _STATUS.eq(status).sum() for status in ("diverged", "stalled", FAILED)}
    if MET in columns:
        counts |= {"met": pl.col(MET).cast(pl.Int64).sum(), "judged": pl.col(MET).count()}
    table = _with_intervals(_usable(chosen, names), chosen.keys, names, counts, bounded=True)
    table = _survivors_apart(table, names)
    if chosen.tuned:
        cells = (tuple(cell[key] for key in chosen.keys) for cell in table.iter_rows(named=True))
        table = table.with_columns(
            at_edge=pl.Series([cell in chosen.at_edge for cell in cells], dtype=pl.Boolean)
        )
    return table


def paired_differences(
    sweep: SweepLike,
    key: str | None = None,
    baseline: str | float | None = None,
    metrics: Sequence[str] | None = None,
) -> pl.DataFrame:
    """Returns each value of `key` less the `baseline`, seed by seed, as a mean with `_low` and `_high`.

    Runs with one seed share their noise and outages, so this is sharper than comparing two intervals.
    `diverged` counts the seeds with which either run did. They leave only `_survivors`, as in `cell_means`.
    Where arms vary a key differently, each is compared with the baseline's first value of it.

    Args:
        sweep: a sweep, its folder, or a part of it from `select`.
        key: the varied key whose values are compared. By default the arm, or else the rule.
        baseline: one of its values. By default "dsgd-gd" if the sweep has it, and else the first.
        metrics: the names of the metrics. By default all.

    >>> import swaynet as sw
    >>> study = sw.sweep(sw.load("ring").set({"steps": 10}), {"network.loss": [0, 1]}, seeds=3, workers=1)
    >>> paired_differences(study, "network.loss").select("network.loss", "pairs", "dropped").rows()
    [(1, 3, 550.0)]
    """
    chosen = select(sweep)
    key, names = find_key(key or chosen.rival or RULE_KEY, chosen.keys, "key"), _metric_names(chosen, metrics)
    results = _usable(chosen, names).drop_nulls(key)
    values = results[key].unique(maintain_order=True).to_list()
    if baseline is None:
        baseline = "dsgd-gd" if "dsgd-gd" in values else next(iter(values), None)
    elif baseline not in values:
        raise InputError(
            f"`baseline`: {key} is never {baseline!r}. {suggest(str(baseline), map(str, values))}"
        )
    own, is_baseline = chosen.arm_keys if key == ARM else [], pl.col(key).eq_missing(baseline)
    for other in own:
        first = results.filter(is_baseline)[other][0]
        is_baseline &= pl.col(other).eq_missing(first)
        baseline = baseline if first is None else f"{baseline}, {other} = {cell_label(first)}"
    shared = [*(other for other in chosen.keys if other not in (key, *own)), "seed"]
    against = results.filter(is_baseline).select(*shared, "status", *names)
    pairs = results.filter(~is_baseline).join(against, on=shared, nulls_equal=True, maintain_order="left")
    differences = pairs.with_columns(pl.col(name) - pl.col(f"{name}_right") for name in names)
    measured = [name for name in names if name != MET] or names
    counts = {"baseline": pl.lit(baseline), "pairs": pl.any_horizontal(pl.col(measured).is_not_null()).sum()}
    counts["diverged"] = pl.any_horizontal(pl.col("status", "status_right").eq("diverged")).sum()
    return _survivors_apart(_with_intervals(differences, chosen.keys, names, counts, bounded=False), names)


def cell_curves(sweep: SweepLike, metric: str = "gap", against: str = "steps") -> pl.DataFrame:
    """Returns each cell's mean and interval of a metric, over the course of its runs.

    Runs are averaged at equal counts of updates, or against time at the rows of `record.every` if they
    have any. Where some of a cell's runs diverged it has only `_survivors`, as in `cell_means`. Where all
    did, it has their curve.

    Args:
        sweep: a sweep, its folder, or a part of it from `select`.
        metric: a column of the runs' metrics.
        against: another, such as "steps", "time", messages "sent" or "bits".

    >>> import swaynet as sw
    >>> study = sw.sweep(sw.load("ring").set({"steps": 10}), seeds=3, workers=1)
    >>> cell_curves(study, "sent", "time").select("time", "sent").row(-1)
    (10.0, 550.0)
    """
    chosen = select(sweep)
    types = {
        key: chosen.results.schema[key] for key in chosen.keys + chosen.tuned if key not in (against, metric)
    }
    curves = pl.concat(
        curve.select(
            *(pl.lit(cell[key], dtype).alias(key) for key, dtype in types.items()),
            pl.all(),
            diverged=0 < cell["diverged"] < cell["runs"],
        )
        for cell, curve in curves_of(chosen, metric, against)
    )
    return _survivors_apart(curves, [metric]).drop("diverged")


def cell_deviations(chosen: Selection, metric: str) -> pl.DataFrame:
    """Returns `_low` and `_high` for the rows of `cell_means`, one standard deviation from the mean."""
    counts = {"diverged": _STATUS.eq("diverged").sum()}
    table = _with_intervals(
        _usable(chosen, [metric]), chosen.keys, [metric], counts, bounded=False, deviations=True
    )
    return _survivors_apart(table, [metric]).select(f"{metric}_low", f"{metric}_high")


def curves_of(
    chosen: Selection, metric: str, against: str, deviations: bool = False
) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
    """Yields each cell that has the metric: its first row with `runs` and `diverged`, and its curve."""
    if metric == against:
        raise InputError(f"`against`: {metric!r} is the metric itself. Give another, such as steps.")
    diverged, tables = _STATUS == "diverged", chosen.run_metrics
    if against == "bytes" and all("bits" in table and against not in table for table in tables.values()):
        tables = {name: table.with_columns(bytes=pl.col("bits") / 8) for name, table in tables.items()}
    known = list(dict.fromkeys(name for table in tables.values() for name in table.columns if name != "why"))
    for name in (metric, against):
        if name not in known:
            at_end = "Runs record it only at their end: plot means." if name in chosen.metric_names else ""
            raise InputError(f"{name!r} is not among the metrics. {at_end or suggest(name, known)}")
    if not any(against in table and table[against].count() for table in tables.values()):
        raise InputError(f"`against`: these runs have no value of {against}. Give another, such as steps.")
    for cell in split_cells(chosen.results.filter(_STATUS != FAILED), chosen.keys):
        counts = {"runs": len(cell), "diverged": len(cell.filter(diverged))}
        drawn = cell.filter(~diverged | diverged.all())["run"]
        runs = [tables[name] for name in drawn if {metric, against} <= set(tables[name].columns)]
        if runs:
            yield cell.row(0, named=True) | counts, _mean_curve(runs, metric, against, deviations)


def half_width(deviation: float | Floats, count: int | Floats) -> Floats:
    """Returns half the width of Student's 95% interval for a mean. NaN for a single value."""
    from scipy.special import stdtrit

    with np.errstate(all="ignore"):
        return stdtrit(np.asarray(count, float) - 1, 0.975) * deviation / np.sqrt(count)


def split_cells(frame: pl.DataFrame, keys: list[str]) -> list[pl.DataFrame]:
    return frame.partition_by(keys) if keys else [frame]


def is_on_grid(runs: Sequence[pl.DataFrame], against: str) -> bool:
    return against == "time" and all((run["why"] == Why.GRID.value).any() for run in runs)


def _mean_curve(runs: list[pl.DataFrame], metric: str, against: str, deviations: bool) -> pl.DataFrame:
    why, along = (Why.GRID, "time") if is_on_grid(runs, against) else (Why.STEPS, "updates")
    runs = [run.filter(why=why.value) for run in runs]
    # With random timing, rows can still differ a little between runs, so each is read off at the first's.
    first = runs[0][along]
    places = first.filter(first <= min(run[along][-1] for run in runs)).unique().sort().to_numpy()

    def read_off(run: pl.DataFrame, name: str) -> np.ndarray:
        rows = run if run[name].null_count() in (0, len(run)) else run.drop_nulls(name)
        return np.interp(places, rows[along], rows[name].cast(pl.Float64), left=np.nan, right=np.nan)

    aligned = pl.concat(
        pl.DataFrame({"run": places, **{name: read_off(run, name) for name in (against, metric)}})
        for run in runs
    ).fill_nan(None)
    along_axis = {against: pl.col(against).mean()}
    return _with_intervals(aligned, ["run"], [metric], along_axis, not deviations, deviations).drop("run")


def _metric_names(chosen: Selection, metrics: Sequence[str] | None) -> list[str]:
    return [one.metric for one in chosen.objectives(metrics)] if metrics else chosen.metric_names


def _usable(chosen: Selection, names: list[str]) -> pl.DataFrame:
    """Returns the values that count. A diverged run has missed the goal, and has no other result."""
    return chosen.results.with_columns(
        pl.when((_STATUS != "diverged") | (name == MET))
        .then(pl.col(name).cast(pl.Float64).fill_nan(None))
        .alias(name)
        for name in names
    )


def _survivors_apart(table: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Moves the means that leave diverged runs out to columns of their own, since they flatter."""
    is_whole, measured = pl.col("diverged").cast(pl.Int64) == 0, [name for name in names if name != MET]
    lossy = table.filter(~is_whole)
    moved = [name for name in measured if lossy[name].count()]
    return table.with_columns(
        *(pl.when(~is_whole).then(pl.col(name)).alias(name + SURVIVORS) for name in moved),
        *(pl.when(is_whole).then(pl.col(name + end)) for name in moved for end in ("", "_low", "_high")),
    )


def _with_intervals(
    frame: pl.DataFrame,
    keys: list[str],
    names: list[str],
    others: dict[str, pl.Expr],
    bounded: bool,
    deviations: bool = False,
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
    ends = []
    for name in names:
        mean, deviation, count = (
            table[name + end].cast(pl.Float64).to_numpy() for end in ("", "_low", "_high")
        )
        half = deviation if deviations else half_width(deviation, count)
        low, high = mean - half, mean + half
        with np.errstate(all="ignore"):
            if bounded and name == MET:
                low, high = _wilson(mean, count)
            elif bounded and name not in _SIGNED and not (frame[name] < 0).any():
                low = np.where((low <= 0) & (mean > 0), mean * np.exp(-half / mean), low)
                high = np.minimum(high, 1) if is_share(name) and not (frame[name] > 1).any() else high
        ends += [
            pl.Series(name + end, values, nan_to_null=True)
            for end, values in (("_low", low), ("_high", high))
        ]
    return table.with_columns(ends)


def _wilson(share: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for a share. Unlike Student's, it is not empty when every seed agrees."""
    weight = _NORMAL_QUANTILE**2 / count
    middle, half = share + weight / 2, np.sqrt(weight * share * (1 - share) + weight**2 / 4)
    return np.clip((middle - half) / (1 + weight), 0, share), np.clip(
        (middle + half) / (1 + weight), share, 1
    )
