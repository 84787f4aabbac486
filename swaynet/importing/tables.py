"""The metrics and the tables of agents and links, added up over a deployment's events in order."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from swaynet.agents.populations.scorer import USERS
from swaynet.primitives.divergence import DIVERGENCE, has_run_away
from swaynet.primitives.limits import MOST_AGENTS_FOLLOWED
from swaynet.primitives.ticks import TICKS_PER_UNIT, to_time
from swaynet.primitives.wording import counted
from swaynet.records.summary import Why
from swaynet.tables.agents import COMPUTED, SKIPS_VERSIONS

_EVENT = pl.col("event")
_ROWS_IN_TIME, _ROWS_A_DECADE = 200, 20
_UNTOLD = ("gap", "error", "worst_gap")  # since a log does not tell the stable point


class Tables:
    """`own` has the name of each of the user's metrics, by its column."""

    def __init__(
        self, names: list[str], given: set[str], own: dict[str, str], end: float, has_server: bool
    ) -> None:
        self._names, self._given, self._own, self._has_server = names, given, own, has_server
        self._grid = np.unique(
            np.rint(np.linspace(0, end, _ROWS_IN_TIME + 1)[1:-1] * TICKS_PER_UNIT).astype(np.int64)
        )
        self._marks = np.unique(np.rint(10 ** (np.arange(12 * _ROWS_A_DECADE) / _ROWS_A_DECADE)))
        self.theta: np.ndarray | None = None
        self._values, self._is_down = np.full((len(names), len(own)), np.nan), np.zeros(len(names), bool)
        self._updates, self._sent, self._bits, self.tick = 0, 0, 0, 0
        self._agents, self._links = list[pl.DataFrame](), list[pl.DataFrame]()
        self._lives = pl.DataFrame(
            schema={"agent": pl.Int32, "time": pl.Float64, "event": pl.String, "waited": pl.Float64}
            | {"version": pl.Int64}
        )
        self._skipping = 0  # updates whose version is more than one above the agent's last
        self._of_agents: dict[float, pl.DataFrame] = {}
        self.rows = [self._row(Why.STEPS)]

    def add(self, events: pl.DataFrame) -> None:
        """Takes events with all columns of the log."""
        self._add_links(events)
        self._add_agents(events)
        made = events.filter(event="update")["tick"].to_numpy()
        marks = self._marks[
            (self._marks > self._updates) & (self._marks <= self._updates + len(made))
        ].astype(int)
        due = {(int(tick), Why.STEPS) for tick in made[marks - self._updates - 1]}
        due |= {(int(tick), Why.GRID) for tick in self._grid[self._grid < events["tick"][-1]]}
        self._grid, start = self._grid[self._grid >= events["tick"][-1]], 0
        for tick, why in sorted(due):
            stop = int(events["tick"].search_sorted(tick, "right"))
            self._take(events[start:stop], tick)
            self.rows.append(self._row(why))
            start = stop
        self._take(events[start:], events["tick"][-1])

    def finish(self) -> None:
        self.rows[1:] = [row for row in self.rows[1:] if row["time"] < to_time(self.tick)]
        self.rows.append(self._row(Why.STEPS))

    @property
    def warnings(self) -> Iterator[str]:
        if self._skipping and not self._given & {"tries", "process"}:  # a simulated agent may jump ahead
            yield (
                f"The version jumps at {counted(self._skipping, 'update')}, so some are not in the log. "
                "Counts and times of updates go by those that are."
            )
        if self.theta is not None and has_run_away(np.nan_to_num(self.theta)).any():
            yield f"The program has diverged: an agent's last decision is past {DIVERGENCE:g}."

    @property
    def metrics(self) -> pl.DataFrame:
        floats = ("time", "steps", "bits", "consensus_error", *_UNTOLD, *self._own.values())
        kinds: dict[str, Any] = {**dict.fromkeys(floats, pl.Float64), "theta_mean": pl.List(pl.Float64)}
        return pl.DataFrame(self.rows, schema_overrides=kinds, infer_schema_length=None)

    @property
    def agent_metrics(self) -> pl.DataFrame | None:
        return pl.concat(self._of_agents.values()) if self._of_agents else None

    @property
    def agents(self) -> pl.DataFrame:
        sums = pl.concat(self._agents).group_by("agent").sum()
        nothing = pl.lit(None, pl.Float64)
        return (
            pl.DataFrame({"agent": np.arange(len(self._names), dtype=np.int32), "name": self._names})
            .join(sums, "agent", "left", maintain_order="left")
            .select(
                "agent",
                "name",
                pl.col("updates").fill_null(0).cast(pl.Int64),
                step_total="step_total" if "step_size" in self._given else nothing,
                compute_time=(pl.col("computed") / pl.col("timed")).fill_nan(None).round(9),
                crashed=self._is_down,
                gain=nothing,
                gap=nothing,
            )
        )

    @property
    def links(self) -> pl.DataFrame:
        summed = pl.all().exclude("cut").sum(), pl.col("cut").drop_nulls().last()
        table = pl.concat(self._links).group_by("sender", "receiver").agg(*summed).filter(pl.col("sent") > 0)
        counts = pl.col("sent", "dropped", "delivered", "late", "transfers").cast(pl.Int64)
        table = table.sort("sender", "receiver").with_columns(counts)
        return table.with_columns(
            weight=pl.lit(None, pl.Float64),
            loss=(pl.col("dropped") / (pl.col("dropped") + pl.col("delivered"))).fill_nan(0),
            delay=(pl.col("delay") / pl.col("delivered")).fill_nan(0),
            cut=pl.col("cut").fill_null(False),
            used=pl.lit(None, pl.Int64),
            late="late" if "late" in self._given else pl.lit(None, pl.Int64),
            bits="bits" if "bits" in self._given else pl.lit(None, pl.Float64),
            bandwidth=np.inf,
            oldest=0.0,
            backlog=0.0,
            pipe=pl.lit(""),
        )

    def _add_links(self, events: pl.DataFrame) -> None:
        arrives, in_line = _EVENT == "deliver", (pl.col("queued") + pl.col("transfer")).fill_null(0)
        self._links.append(
            events.drop_nulls(["sender", "receiver"])
            .group_by("sender", "receiver")
            .agg(
                sent=(_EVENT == "send").sum(),
                dropped=(_EVENT == "drop").sum(),
                delivered=arrives.sum(),
                late=pl.col("late").sum(),
                bits=self._on_the_link.sum().cast(pl.Float64),
                delay=(pl.col("time") - pl.col("sent_at") - in_line).filter(arrives).sum(),
                transfers=pl.col("transfer").count(),
                queued=pl.col("queued").sum(),
                transfer=pl.col("transfer").sum(),
                cut=(_EVENT == "cut").filter(_EVENT.is_in(["cut", "restore"])).last(),
            )
        )

    @property
    def _on_the_link(self) -> pl.Expr:
        if "tries" in self._given:
            return pl.col("bits") * pl.col("tries")
        return pl.when(_EVENT == "send").then("bits")

    def _add_agents(self, events: pl.DataFrame) -> None:
        lives = events.filter(_EVENT.is_in(["update", "crash", "recover"])).select(self._lives.columns)
        known, lives = len(self._lives), pl.concat([self._lives, lives])
        self._lives = lives.unique("agent", keep="last", maintain_order=True)
        timed = lives.with_columns(computed=COMPUTED, skips=SKIPS_VERSIONS)[known:].filter(event="update")
        self._skipping += int(timed["skips"].sum())
        timed = timed.with_columns(events.filter(event="update")["step_size"])
        self._agents.append(
            timed.group_by("agent").agg(
                updates=pl.len(),
                step_total=pl.col("step_size").sum(),
                computed=pl.col("computed").sum(),
                timed=pl.col("computed").count(),
            )
        )

    def _take(self, events: pl.DataFrame, tick: int) -> None:
        self.tick = tick
        self._updates += int((events["event"] == "update").sum())
        self._sent += int((events["event"] == "send").sum())
        self._bits += events.select(self._on_the_link.sum()).item()
        own = events.drop_nulls("agent")
        for agent, event in own.filter(_EVENT.is_in(["crash", "recover"])).select("agent", "event").rows():
            self._is_down[agent] = event == "crash"
        for place, column in enumerate(self._own):
            last = own.select("agent", column).drop_nulls().unique("agent", keep="last")
            self._values[last["agent"].to_numpy(), place] = last[column].to_numpy()
        if len(last := own.select("agent", "theta").drop_nulls().unique("agent", keep="last")):
            if self.theta is None:
                self.theta = np.full((len(self._names), len(last["theta"][0])), np.nan)
            self.theta[last["agent"].to_numpy()] = last["theta"].list.to_array(self.theta.shape[1]).to_numpy()

    def _row(self, why: Why) -> dict[str, Any]:
        """The mean decision has a value once all that are running have logged theirs."""
        learners = len(self._names) - self._has_server
        running = ~self._is_down if not self._is_down.all() else self._is_down
        theta = None if self.theta is None else self.theta[-1:] if self._has_server else self.theta[running]
        with np.errstate(all="ignore"):
            mean = None if theta is None or np.isnan(theta).any() else theta.mean(axis=0)
            spread = (
                None if theta is None or mean is None else float(((theta - mean) ** 2).sum(axis=1).mean())
            )
        if self._own and len(self._names) <= MOST_AGENTS_FOLLOWED:
            counts = {"time": to_time(self.tick), "steps": self._updates / max(learners, 1)}
            scores = {USERS + name: self._values[:, k].copy() for k, name in enumerate(self._own.values())}
            agents = np.arange(len(self._names), dtype=np.int32)
            self._of_agents[counts["time"]] = pl.DataFrame(counts | {"agent": agents} | scores)
        values = (column[~np.isnan(column)] for column in self._values[running].T)
        return {
            "time": to_time(self.tick),
            "updates": self._updates,
            "steps": self._updates / max(learners, 1),
            "sent": self._sent,
            "bits": float(self._bits) if "bits" in self._given else None,
            **dict.fromkeys(_UNTOLD),
            "consensus_error": spread,
            **{
                name: float(own.mean()) if len(own) else None
                for name, own in zip(self._own.values(), values, strict=True)
            },
            "theta_mean": None if mean is None else mean.tolist(),
            "why": why.value,
        }
