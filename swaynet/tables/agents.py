"""What each agent did: its updates and waits, how old its information was, and its decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from swaynet.primitives.arguments import as_count
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import ONE_TICK
from swaynet.records.run import Run, RunLike
from swaynet.tables.reading import logged_run, quantile_of_counts, require_coordinate, summed
from swaynet.tables.timeline import down_spells

_IS_UPDATE = pl.col("event") == "update"


@dataclass(frozen=True)
class Waits:
    """How long others waited for each agent's messages, and how often they gave up on them."""

    awaited: Floats
    missed: Ints
    waited: float
    timeouts: int

    @classmethod
    def of(cls, run: Run) -> "Waits":
        count, agents = len(run.summary.agents), run.scenario.settings.agents
        awaited, missed, waited, timeouts = np.zeros(count), np.zeros(count, np.int64), 0.0, 0
        if agents.waits:
            for part in run.event_parts(["event", "waited", "waited_for", "missing_peers"]):
                ended = part.drop_nulls("waited_for")
                awaited += np.bincount(ended["waited_for"], ended["waited"], count)
                missed += np.bincount(part["missing_peers"].drop_nulls().explode().drop_nulls(), None, count)
                waited += float(part["waited"].sum())
                timeouts += int((part["event"] == "timeout").sum())
        return cls(awaited, missed, waited, timeouts)


def agent_statistics(run: RunLike) -> pl.DataFrame:
    """A row for each agent of `run`: its updates, waits and time down, and the values that it used.

    `awaited` is how long others waited until its message came, and `missed` how often they gave up on it.
    `gap` and a classifier's `accuracy` are those of its own last decision.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> agent_statistics(run).select("updates", "values_used", "waited").row(0)
    (4, 8, 0.0)
    """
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
    lengths = pl.col("end").fill_null(opened.summary.time) - pl.col("start")
    down = down_spells(opened).group_by("agent").agg(down=lengths.sum())
    waits, knows_waits = Waits.of(opened), "late" in opened.links.columns  # format 1 does not say for whom
    return (
        pl.DataFrame({"name": opened.summary.agents})
        .select(pl.int_range(pl.len(), dtype=pl.Int32).alias("agent"), "name")
        .join(activity, on="agent", how="left", maintain_order="left")
        .join(ages, on="agent", how="left", maintain_order="left")
        .join(down, on="agent", how="left", maintain_order="left")
        .with_columns(
            pl.col(*totals, "values_used", "down").fill_null(0),
            *(
                opened.agents[name]
                for name in ("gap", "accuracy", "liar", "starved")
                if name in opened.agents.columns
            ),
            awaited=waits.awaited if knows_waits else None,
            missed=waits.missed if knows_waits else None,
        )
    )


def staleness(run: RunLike) -> pl.DataFrame:
    """How often each agent of `run` used a value of each staleness.

    A value's staleness is how many newer versions its sender had made by then: 0 in lock-step. Unlike a
    difference of version numbers, it keeps its meaning when speeds differ or an agent has been down.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> staleness(run).row(0)
    (0, 0, 8)
    """
    schema = {"agent": pl.Int32, "staleness": pl.Int64, "count": pl.Int64}
    return summed(_staleness_counts(logged_run(run, "Staleness")), ["agent", "staleness"], schema)


def _staleness_counts(run: Run) -> Iterator[pl.DataFrame]:
    latest = np.zeros(len(run.summary.agents), np.int64)  # each agent's version before the piece in hand
    for piece in run.instants(["tick", "agent", "version", "used_peers", "used_versions"]):
        updates = piece.drop_nulls()
        uses = updates.explode("used_peers", "used_versions").drop_nulls()
        made = updates.select("tick", used_peers="agent", newest="version")
        known = uses.join_asof(
            made, on="tick", by="used_peers", allow_exact_matches=False, check_sortedness=False
        )
        newest = pl.coalesce("newest", pl.Series(latest[known["used_peers"].to_numpy()]))
        yield known.group_by("agent", staleness=(newest - pl.col("used_versions")).clip(0)).len("count")
        np.maximum.at(latest, updates["agent"].to_numpy(), updates["version"].to_numpy())


def decisions(
    run: RunLike, coordinate: int = 0, points: int = 500, agents: Sequence[int] | None = None
) -> pl.DataFrame:
    """One `coordinate` of each decision in `run`: an agent's first update, and its last in `points` spans.

    With `agents`, a list of indices, it follows only those.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> decisions(run).filter(agent=0)["time"].to_list()
    [1.0, 2.0, 3.0, 4.0]
    """
    opened = logged_run(run, "Following the decisions")
    if not opened.scenario.settings.record.theta:
        raise InputError("This run's log holds no decisions: run it again with --set record.theta=true.")
    coordinate, points = require_coordinate(opened, coordinate), as_count(points, "points")
    position = pl.col("time") * points / max(opened.summary.time, ONE_TICK)
    span = pl.when(pl.col("version") > 1).then(position.ceil()).otherwise(0).alias("span")
    thinned = pl.DataFrame(
        schema={"agent": pl.Int32, "time": pl.Float64, "theta": pl.Float64, "span": pl.Float64}
    )
    pieces = [
        part.filter(agents is None or pl.col("agent").is_in(agents))
        .drop_nulls("theta")
        .select("agent", "time", pl.col("theta").list.get(coordinate), span)
        .unique(["agent", "span"], keep="last", maintain_order=True)
        for part in opened.event_parts(["agent", "time", "version", "theta"])
    ]
    merged = pl.concat([thinned, *pieces]).unique(["agent", "span"], keep="last", maintain_order=True)
    return merged.drop("span").sort("agent", "time")
