"""Puts a deployment's events on one clock and in order, as swaynet's own log has them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from swaynet.importing.clocks import clock_offsets
from swaynet.importing.matching import Matcher, lead
from swaynet.importing.sources import Sources
from swaynet.importing.spill import ROWS_IN_A_BUCKET, Spill
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.ticks import TICKS_PER_UNIT
from swaynet.primitives.wording import counted, number
from swaynet.scenarios.files.log_columns import PEERS, ROLES
from swaynet.scenarios.files.times import CALENDAR, start_of_a_log

_EVENT = pl.col("event")
_IN_AN_INSTANT = {"timeout": 1, "deliver": 2, "update": 3, "send": 4, "drop": 5}


class Timeline:
    """`offsets` are each clock's lead, and `origin` the logged time that becomes 0."""

    def __init__(self, sources: Sources, scratch: Path) -> None:
        self._sources, self._spill = sources, Spill(scratch)
        self.notes, self.warnings = list[str](), list[str]()
        delays, spans, sample = self._survey()
        shortest = {
            (one, other): least for one, other, least in delays.select("sender", "receiver", "least").rows()
        }
        self.offsets = clock_offsets(sources.ids, shortest)
        delays = delays.with_columns(lead=self._lead("receiver") - self._lead("sender"))
        self._refuse_unknown_offsets(delays)
        spans = spans.select("clock", pl.col("first", "last") - self._lead("clock"))
        first, last = float(spans["first"].to_numpy().min()), float(spans["last"].to_numpy().max())
        self.origin = 0.0 if sources.is_export and first >= 0 else start_of_a_log(first, last)
        self.in_seconds = sources.in_seconds or first > CALENDAR
        if last - self.origin > MAX_TIME:
            raise InputError(
                f"`files`: the log lasts from {first:g} to {last:g}. "
                "Give all its times one unit and one start."
            )
        self.end = last - self.origin
        self._told_until = self.end - float((delays["most"] - delays["lead"]).to_numpy().max(initial=0))
        self._silent = sorted({*sources.ids} - {*spans["clock"]})
        self._shortest = delays.select(
            "sender", "receiver", flight=(pl.col("least") - pl.col("lead")).clip(0)
        )
        edges = np.sort(sample)[:: max(ROWS_IN_A_BUCKET // 100, 1)][1:] - self.origin
        self._matcher, self._counts = Matcher(sources, self.offsets), Counter[str]()
        for bucket in sources.buckets():
            rows, no_fate = map(self._on_one_clock, self._matcher.match(bucket))
            self._counts["unsure"] += len(rows.filter(~pl.col("is_sure"), event="deliver"))
            rows = self._as_logged(pl.concat([rows.drop("is_sure"), self._drops(no_fate)], how="diagonal"))
            self._spill.add(rows, pl.Series(np.searchsorted(edges, rows["time"].to_numpy())))
        self._remark()

    @property
    def left_out(self) -> Counter[tuple[int, str]]:
        return self._matcher.left_out

    def pieces(self) -> Iterator[pl.DataFrame]:
        """Yields the events in order. A protocol's keep the order of their lines within an instant."""
        rank = [] if "process" in self._sources.given else [_EVENT.replace_strict(_IN_AN_INSTANT, default=0)]
        for rows in self._spill.buckets():
            yield rows.sort("tick", *rank, "file", "line")

    def _survey(self) -> tuple[pl.DataFrame, pl.DataFrame, np.ndarray]:
        """Returns each direction's least and most delay, each clock's first and last time, and some times.

        Until the clocks are known, only a message that is sure of its sending tells its delay.
        """
        matcher, delays, spans, sample = Matcher(self._sources, {}), [], [], []
        for bucket in self._sources.buckets():
            rows, delay = matcher.match(bucket).rows, pl.col("time") - pl.col("sent_at")
            delays.append(
                rows.filter(event="deliver")
                .group_by("sender", "receiver", "is_sure")
                .agg(pl.col("file", "line").get(delay.arg_min()), least=delay.min(), most=delay.max())
            )
            spans.append(rows.group_by("clock").agg(first=pl.col("time").min(), last=pl.col("time").max()))
            sample.append(rows["time"].to_numpy()[::100].copy())
        ends = [pl.col("file", "line", "least").first(), pl.col("most").max()]
        told = pl.concat(delays).filter(
            pl.col("is_sure") == pl.col("is_sure").any().over("sender", "receiver")
        )
        return (
            told.sort("least").group_by("sender", "receiver", maintain_order=True).agg(ends),
            pl.concat(spans).group_by("clock").agg(pl.col("first").min(), pl.col("last").max()),
            np.concatenate(sample),
        )

    def _lead(self, role: str) -> pl.Expr:
        return lead(role, self.offsets)

    def _refuse_unknown_offsets(self, delays: pl.DataFrame) -> None:
        one_way = delays.join(
            delays.select(sender="receiver", receiver="sender"), ["sender", "receiver"], "anti"
        )
        for row in one_way.filter(pl.col("least") < pl.col("lead") - 1e-9).iter_rows(named=True):
            raise InputError(
                f"{self._sources.place(row['file'], row['line'])}: the message arrives {-row['least']:g} "
                "before it is sent, so the clocks differ, and the log does not tell by how much. Give both "
                "times by one clock, or log the way back too."
            )

    def _on_one_clock(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(
            time=pl.col("time") - self.origin - self._lead("clock"),
            sent_at=pl.col("sent_at") - self.origin - self._lead("sender"),
        )
        self._counts["early"] += len(rows.filter(pl.col("time") < pl.col("sent_at") - 1e-9, event="deliver"))
        return rows.with_columns(time=pl.max_horizontal("time", "sent_at"))

    def _drops(self, no_fate: pl.DataFrame) -> pl.DataFrame:
        """Returns the drops of the messages that would have arrived by the log's end."""
        can_tell = (pl.col("time") < self._told_until) & ~pl.col("receiver").is_in(self._silent)
        lost = no_fate.filter(can_tell & (not self._sources.is_export)).join(
            self._shortest, ["sender", "receiver"], "left"
        )
        self._counts["inferred"] += len(lost)
        switches = self._sources.switches.select(
            receiver="agent",
            due=pl.col("time") - self.origin - self._lead("agent"),
            is_down=_EVENT == "crash",
        )
        lost = lost.with_columns(due=pl.col("time") + pl.col("flight").fill_null(0)).sort("due")
        lost = lost.join_asof(switches.sort("due"), on="due", by="receiver", check_sortedness=False)
        return lost.select(
            *("sender", "receiver", "version", "file", "line"),
            time=pl.when("is_down").then("due").otherwise("time"),
            sent_at="time",
            event=pl.lit("drop"),
            reason=pl.when("is_down").then(pl.lit("crashed")),
        )

    def _as_logged(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Gives the agents their indices, and the times their ticks."""
        indices = {name: index for index, name in enumerate(self._sources.ids)}

        def index(name: pl.Expr) -> pl.Expr:
            return name.replace_strict(indices, default=None, return_dtype=pl.Int32)

        for name in (name for name in (*PEERS, "waited_for") if name in rows):
            named = rows.select("file", "line", name).explode(name) if name in PEERS else rows
            for file, line, peer in (
                named.filter(~pl.col(name).is_in(list(indices))).select("file", "line", name).rows()[:1]
            ):
                raise InputError(
                    f"{self._sources.place(file, line)}: {name} has {peer!r}, "
                    "who is no agent of this log. Spell the names alike."
                )
        ticks = {name: (pl.col(name) * TICKS_PER_UNIT).round() for name in ("time", "sent_at")}
        return rows.drop("clock").with_columns(
            *(index(pl.col(role)) for role in ROLES if role in rows),
            *(pl.col(peers).list.eval(index(pl.element())) for peers in PEERS if peers in rows),
            *(
                pl.Series(name, rows.select(tick).to_series().to_numpy() / TICKS_PER_UNIT).fill_nan(None)
                for name, tick in ticks.items()
            ),
            tick=ticks["time"].cast(pl.Int64),
            reason=pl.coalesce("reason", pl.when(_EVENT == "drop").then(pl.lit("loss"))),
        )

    def _remark(self) -> None:
        names = dict(zip(self._sources.ids, self._sources.names, strict=True))
        if self.origin:
            self.notes.append(f"Time 0 is {self.origin:.6f} in the log.")
        if any(self.offsets.values()):
            leads = first_few(
                (f"{names[agent]} {number(ahead, 3)}" for agent, ahead in self.offsets.items()), 12
            )
            self.notes.append(
                "Some messages seemed to arrive before they were sent. So each clock is taken as this far "
                f"ahead, which makes the two directions of an edge alike at their best: {leads}."
            )
        if early := self._counts["early"]:
            self.warnings.append(
                f"{counted(early, 'message')} still arrived before being sent, and now take no time. "
                "A clock may have drifted or jumped."
            )
        if unsure := self._counts["unsure"]:
            self.notes.append(
                f"For {counted(unsure, 'message')} that arrived, the same version was sent more than once. "
                "The last sending before it is taken, unless you log the time `sent` on a delivery."
            )
        if inferred := self._counts["inferred"]:
            self.notes.append(
                f"{counted(inferred, 'message')} never arrived. The log does not say why, so each is "
                "dropped as a loss unless its receiver had crashed."
            )
        if self._silent and not self._sources.is_export:
            self.warnings.append(
                f"No line is from {first_few(map(names.get, self._silent))}, so what was sent there "
                "counts as under way. Give each node's file."
            )
