"""What each agent did: its updates and waits, how old its information was, and its decisions."""

import numpy as np
import polars as pl

from swaynet.analysis.reading import logged_run, quantile_of_counts, summed
from swaynet.primitives.errors import InputError
from swaynet.records.run import RunLike

_IS_UPDATE = pl.col("event") == "update"


def agent_statistics(run: RunLike) -> pl.DataFrame:
    """A row for each agent: updates, time spent waiting, timeouts, values used and their staleness."""
    opened = logged_run(run, "Describing the agents")
    totals = {"updates": _IS_UPDATE, "waited": pl.col("waited"), "timeouts": pl.col("event") == "timeout"}
    activity = summed(
        (
            part.drop_nulls("agent")
            .group_by("agent")
            .agg(**{name: column.sum() for name, column in totals.items()})
            for part in opened.event_parts(["event", "agent", "waited"])
        ),
        ["agent"],
        {"agent": pl.Int32, "updates": pl.Int64, "waited": pl.Float64, "timeouts": pl.Int64},
    )
    ages = (
        staleness(opened)
        .group_by("agent")
        .agg(
            values_used=pl.col("count").sum(),
            staleness_mean=(pl.col("staleness") * pl.col("count")).sum() / pl.col("count").sum(),
            staleness_p90=quantile_of_counts("staleness", 0.9),
            staleness_max=pl.col("staleness").max(),
        )
    )
    return (
        pl.DataFrame({"name": opened.summary.agents})
        .select(pl.int_range(pl.len(), dtype=pl.Int32).alias("agent"), "name")
        .join(activity, on="agent", how="left", maintain_order="left")
        .join(ages, on="agent", how="left", maintain_order="left")
        .with_columns(pl.col(*totals, "values_used").fill_null(0))
    )


def staleness(run: RunLike) -> pl.DataFrame:
    """How often each agent used a value of each staleness.

    When update k uses version v, the staleness is k − 1 − v: 0 in lock-step, and below 0 for a
    neighbour that is ahead.
    """
    pieces = (
        part.drop_nulls("used_versions")
        .explode("used_versions")
        .drop_nulls("used_versions")
        .group_by("agent", staleness=pl.col("version") - 1 - pl.col("used_versions"))
        .len("count")
        for part in logged_run(run, "Staleness").event_parts(["agent", "version", "used_versions"])
    )
    return summed(
        pieces, ["agent", "staleness"], {"agent": pl.Int32, "staleness": pl.Int64, "count": pl.Int64}
    )


def decisions(run: RunLike, coordinate: int = 0, points: int = 500) -> pl.DataFrame:
    """One coordinate of each agent's decision: its last value in each of `points` equal spans of time."""
    opened = logged_run(run, "Following the decisions")
    dimension = len(opened.summary.theta_mean)
    if not opened.scenario.settings.record.theta:
        raise InputError("This run's log holds no decisions: run it again with --set record.theta=true.")
    if not 0 <= coordinate < dimension:
        raise InputError(f"--coordinate: got {coordinate}. Give one from 0 to {dimension - 1}.")
    span = (
        (pl.col("time") * points / max(opened.summary.time, np.finfo(float).tiny * points))
        .ceil()
        .alias("span")
    )
    thinned = pl.DataFrame(
        schema={"agent": pl.Int32, "time": pl.Float64, "theta": pl.Float64, "span": pl.Float64}
    )
    pieces = [
        part.drop_nulls("theta")
        .select("agent", "time", pl.col("theta").list.get(coordinate), span)
        .unique(["agent", "span"], keep="last", maintain_order=True)
        for part in opened.event_parts(["agent", "time", "theta"])
    ]
    merged = pl.concat([thinned, *pieces]).unique(["agent", "span"], keep="last", maintain_order=True)
    return merged.drop("span").sort("agent", "time")
