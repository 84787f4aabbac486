"""What each agent did: its updates and waits, how old its information was, and its decisions."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from swaynet.agents.populations.scorer import USERS
from swaynet.primitives.arguments import as_count
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.ticks import ONE_TICK
from swaynet.records.buffer import EVENT_SCHEMA
from swaynet.records.run import Run, RunLike
from swaynet.scenarios.lookup import initial_vectors
from swaynet.tables.log_pass import Piece, Sums, Tally, quantile_of_counts, read_log, wait_columns
from swaynet.tables.reading import (
    agents_wait,
    graph_of,
    learners_of,
    logged_run,
    require_column,
    require_coordinate,
)
from swaynet.tables.timeline import FaultEvents, down_spells

# Of rows with each agent's updates, crashes and recoveries in order: how long an update computed.
COMPUTED = (pl.col("time").diff().over("agent") - pl.col("waited").fill_null(0)).clip(0)
SKIPS_VERSIONS = (pl.col("version").diff().over("agent") > 1).fill_null(False)


class Waits(Tally):
    """Each agent's own waits and timeouts, how long it was `awaited`, and how often it was `missed`."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.own_waits, self.awaited = np.zeros((2, len(run.summary.agents)))
        self.own_timeouts, self.missed = np.zeros((2, len(run.summary.agents)), np.int64)
        if agents_wait(run) or run.summary.scripted:
            self.columns = wait_columns(run)

    @property
    def waited(self) -> float:
        return float(self.own_waits.sum())

    @property
    def timeouts(self) -> int:
        return int(self.own_timeouts.sum())

    def add(self, piece: Piece) -> None:
        count, timeouts, waits = len(self.own_waits), piece.of("timeout"), piece.waits()
        for total, column in ((self.own_waits, "agent"), (self.awaited, "waited_for")):
            known = waits.select(column, "waited").drop_nulls()
            total += np.bincount(known[column], known["waited"], count)
        self.own_timeouts += np.bincount(timeouts["agent"].drop_nulls(), None, count)
        self.missed += np.bincount(timeouts["missing_peers"].explode().drop_nulls(), None, count)


class Staleness(Tally):
    """How many `updates` each agent made, and the `counts` of the values that it used, by their staleness."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        uses = ("sender", "receiver", "late") if run.has_protocol else ("used_peers", "used_versions")
        self.columns, self._has_protocol = ("tick", "agent", "version", *uses), run.has_protocol
        self.updates, self._latest = np.zeros((2, len(run.summary.agents)), np.int64)
        schema = {"agent": pl.Int32, "staleness": pl.Int64, "count": pl.Int64}
        self.counts = Sums(["agent", "staleness"], schema)

    def add(self, piece: Piece) -> None:
        self.updates += np.bincount(piece.of("update")["agent"].drop_nulls(), None, len(self.updates))
        if self._has_protocol:
            updates = piece.decisions().drop_nulls("agent")
            taken = piece.of("receive").filter(late=False)
            uses = taken.select("tick", agent="receiver", used_peers="sender", used_versions="version")
        else:
            updates = piece.of("update").select(self.columns).drop_nulls()
            uses = updates.explode("used_peers", "used_versions").drop_nulls()
        made = updates.select("tick", used_peers="agent", newest="version")
        known = uses.join_asof(
            made, on="tick", by="used_peers", allow_exact_matches=False, check_sortedness=False
        )
        newest = pl.coalesce("newest", pl.Series(self._latest[known["used_peers"].to_numpy()]))
        behind = (newest - pl.col("used_versions")).clip(0)
        self.counts.add(known.group_by("agent", staleness=behind).len("count"))
        np.maximum.at(self._latest, updates["agent"].to_numpy(), updates["version"].to_numpy())


class Decisions(Tally):
    """One coordinate of these agents' decisions: the first update, and the last in each of some spans."""

    columns = "agent", "time", "version", "theta"

    def __init__(self, run: Run, coordinate: int, points: int, agents: tuple[int, ...] | None) -> None:
        super().__init__(run, coordinate, points, agents)
        position = pl.col("time") * points / max(run.summary.time, ONE_TICK)
        span = pl.when(pl.col("version") > 1).then(position.ceil()).otherwise(0).alias("span")
        self._is_followed = agents is None or pl.col("agent").is_in(agents)
        self._kept = pl.col("agent", "time"), pl.col("theta").list.get(coordinate), span
        self._pieces = [pl.DataFrame(schema=EVENT_SCHEMA).select(self._kept)]

    def add(self, piece: Piece) -> None:
        followed = piece.decisions().select(self.columns).filter(self._is_followed).drop_nulls("theta")
        self._pieces.append(_last_in_each_span(followed.select(self._kept)))

    def table(self) -> pl.DataFrame:
        return _last_in_each_span(pl.concat(self._pieces)).drop("span").sort("agent", "time")


def agent_statistics(run: RunLike) -> pl.DataFrame:
    """Returns a row for each agent: its updates, its waits, and how old the values were that it used.

    Columns:
        agent, name, updates: its index, its name, and its count of updates.
        waited, timeouts, down: the time that it waited, how often it gave up, and the time that it was down.
        values_used, staleness_mean, staleness_p90, staleness_max: of its neighbours' values; see `staleness`.
        gap, accuracy, liar, starved: as in `run.agents`, if the run has them.
        awaited, missed: how long others waited until its message came, and how often they gave up on it.

    Args:
        run: a run or its folder, with the full log.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> agent_statistics(run).select("updates", "values_used", "waited").row(0)
    (4, 8, 0.0)
    """
    opened = logged_run(run, "Describing the agents")
    read_log(opened, [Waits(opened), Staleness(opened), FaultEvents(opened)])
    ages = (
        Staleness.of(opened)
        .counts.table()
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
    waits, updates = Waits.of(opened), Staleness.of(opened).updates
    return (
        pl.DataFrame({"name": opened.summary.agents})
        .select(pl.int_range(pl.len(), dtype=pl.Int32).alias("agent"), "name")
        .with_columns(
            updates=updates,
            waited=waits.own_waits if opened.logs("waited") else None,
            timeouts=waits.own_timeouts,
        )
        .join(ages, on="agent", how="left", maintain_order="left")
        .join(down, on="agent", how="left", maintain_order="left")
        .with_columns(
            pl.col("down").fill_null(0),
            pl.col("values_used").fill_null(
                0 if opened.has_protocol or opened.logs("used_versions") else pl.lit(None)
            ),
            *(
                opened.agents[name]
                for name in (
                    "gap",
                    "accuracy" if "accuracy" in opened.agents.columns else "test_loss",
                    "liar",
                    "starved",
                )
                if name in opened.agents.columns
            ),
            awaited=waits.awaited if opened.logs_waits else None,
            missed=waits.missed
            if opened.logs("missing_peers") or (opened.logs_waits and not waits.timeouts)
            else None,
        )
    )


def staleness(run: RunLike) -> pl.DataFrame:
    """Returns the `count` of values that each `agent` used, for each `staleness`.

    A value's staleness is how many newer versions its sender had made by then: 0 in lock-step. Unlike a
    difference of version numbers, it keeps its meaning when speeds differ or an agent has been down.

    Args:
        run: a run or its folder, with the full log.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> staleness(run).row(0)
    (0, 0, 8)
    """
    opened = logged_run(run, "Staleness")
    for column in () if opened.has_protocol else ("used_peers", "used_versions"):
        require_column(opened, column, "Staleness")
    return Staleness.of(opened).counts.table()


def decisions(
    run: RunLike, coordinate: int = 0, points: int = 500, agents: Sequence[int] | None = None
) -> pl.DataFrame:
    """Returns one coordinate `theta` of each `agent`'s decision over `time`, thinned for plotting.

    Args:
        run: a run or its folder, with the full log.
        coordinate: which number of a decision, from 0.
        points: it keeps an agent's first update, and its last in each of this many spans of time.
        agents: the indices of those to follow. By default all.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> decisions(run).filter(agent=0)["time"].to_list()
    [1.0, 2.0, 3.0, 4.0]
    """
    opened = logged_run(run, "Following the decisions")
    require_column(opened, "theta", "Following the decisions")
    if not opened.settings.record.theta:
        raise InputError("This run's log holds no decisions: run it again with `record.theta=true`.")
    coordinate, points = require_coordinate(opened, coordinate), as_count(points, "points")
    return Decisions.of(opened, coordinate, points, None if agents is None else tuple(agents)).table()


def _last_in_each_span(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.unique(["agent", "span"], keep="last", maintain_order=True)


def scores_of_agents(run: Run) -> list[str]:
    """Returns the names of the scores that it has for each agent, over time or at the end."""
    names = (
        column.name
        for column in (*run.agent_metrics, *run.agents)
        if (column.name in ("accuracy", "test_loss") or column.name.startswith(USERS))
        and column.cast(pl.Float64).fill_nan(None).count()
    )
    return list(dict.fromkeys(names))


def agent_courses(run: Run, name: str) -> tuple[Floats, FloatRows]:
    """Returns the times at which a column of `run.agent_metrics` was taken, and a row for each."""
    count = len(run.summary.agents)
    values = run.agent_metrics[name].to_numpy().reshape(-1, count)
    is_taken = ~np.isnan(values).all(axis=1)
    return run.agent_metrics["time"].to_numpy()[::count][is_taken], values[is_taken]


def initial_decisions(run: Run) -> FloatRows:
    """Returns each agent's. Where the scenario does not list them, the first mean stands in, or NaN."""
    first = run.metrics["theta_mean"][0] if "theta_mean" in run.metrics else None
    theta = np.full(
        (len(run.summary.agents), len(run.summary.theta_mean)), np.nan if first is None else first
    )
    if (given := run.settings.agents.initial) != "model" and not run.is_measured:
        learners = len(learners_of(run))
        theta[:learners] = initial_vectors(given, graph_of(run), theta.shape[1])[:learners]
    return theta
