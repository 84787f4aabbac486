"""The event log in the Trace Event Format, which Perfetto and Chrome's trace viewer open.

Each agent is a thread with a slice for each spell of computing, waiting or being down, and each message that
arrived is a flow between two slices of no length: Perfetto draws an arrow from the start of a slice, and so
would draw one from a spell at the wrong time. One unit of time is shown as a second.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from swaynet.primitives.ticks import TICKS_PER_UNIT, to_ticks
from swaynet.records.buffer import PROTOCOL_EVENTS
from swaynet.records.run import Run

_TICK, _EVENT = pl.col("tick"), pl.col("event")
_LIFE = ["update", "crash", "recover"]
_WAITS = {"message": "waiting", "compute": "computing", "sleep": "asleep", "other": "blocked"}
_TICKS_IN_A_MICROSECOND = TICKS_PER_UNIT / 1e6


def trace_events(run: Run, agents: Sequence[int], between: tuple[float, float] | None) -> Iterator[str]:
    """Yields the pieces of one JSON object."""
    names = run.summary.agents
    shown = list(agents) or list(range(len(names)))
    first, last = (
        int(to_ticks(min(max(time, 0), run.summary.time))) for time in between or (0, run.summary.time)
    )
    tracks = [{"name": "process_name", "ph": "M", "pid": 1, "args": {"name": run.summary["name"]}}]
    for agent in shown:
        for name, args in (
            ("name", {"name": f"agent {names[agent]}"}),
            ("sort_index", {"sort_index": agent}),
        ):
            tracks.append({"name": f"thread_{name}", "ph": "M", "pid": 1, "tid": agent + 1, "args": args})
    yield '{"displayTimeUnit": "ms", "traceEvents": [\n' + ",\n".join(map(json.dumps, tracks))
    for spells in (_protocol_spells if run.has_protocol else _spells)(run):
        kept = spells.filter(pl.col("agent").is_in(shown), pl.col("end") > pl.col("start"))
        yield _lines(
            kept.filter(pl.col("end") >= first, pl.col("start") <= last),
            "agent",
            pl.col("start"),
            ph=pl.lit("X"),
            cat=pl.lit("agent"),
            name=pl.col("name"),
            dur=(pl.col("end") - pl.col("start")) / _TICKS_IN_A_MICROSECOND,
            args=pl.struct("version", "waited_for", waited_for_name=name_of(run, pl.col("waited_for"))),
        )
    yield from _messages_and_marks(run, shown, first, last)
    yield "\n]}\n"


def name_of(run: Run, agent: pl.Expr) -> pl.Expr:
    names = run.summary.agents
    return agent.replace_strict(range(len(names)), names, default=None, return_dtype=pl.String)


def _spells(run: Run) -> Iterator[pl.DataFrame]:
    """Yields the agents' spells. Each update, crash or recovery ends the one that came before it."""
    count, settings = len(run.summary.agents), run.settings.agents
    unfinished = (
        "computing or waiting"
        if settings.mode == "sync" or settings.max_staleness is not None
        else "computing"
    )
    columns = ["agent", "tick", "event", "version", "waited", "waited_for"]
    latest = pl.select(
        agent=pl.int_range(count, dtype=pl.Int32), tick=pl.lit(0, pl.Int64), event=pl.lit("start")
    )
    end = latest.with_columns(tick=pl.lit(int(to_ticks(run.summary.time)), pl.Int64), event=pl.lit("end"))
    ends = pl.concat([run.events.select(columns).clear().collect(), end], how="diagonal")
    for parts in (run.event_parts(columns), [ends]):
        for part in parts:
            rows = pl.concat(
                [latest, part.filter(_EVENT.is_in([*_LIFE, "end"]), pl.col("agent").is_not_null())],
                how="diagonal",
            )
            latest = rows.select("agent", "tick", "event").unique("agent", keep="last")
            waited = (pl.col("waited").fill_null(0) * TICKS_PER_UNIT).round().cast(pl.Int64)
            spells = rows.with_columns(
                start=_TICK.shift().over("agent"), since=_EVENT.shift().over("agent"), computed=_TICK - waited
            )
            spells = spells.drop_nulls("start")
            name = (
                pl.when(pl.col("since") == "crash")
                .then(pl.lit("down"))
                .when(_EVENT == "update")
                .then(pl.lit("computing"))
                .otherwise(pl.lit(unfinished))
            )
            yield spells.with_columns(name=name, end="computed", waited_for=pl.lit(None, pl.Int32))
            yield spells.with_columns(name=pl.lit("waiting"), start="computed", end="tick")


def _protocol_spells(run: Run) -> Iterator[pl.DataFrame]:
    """Yields the spells of each agent's `live`. Each lasts from a wait or a crash to its next event."""
    columns = ["agent", "tick", "event", "version", "reason", "process", "sender", "receiver"]
    actor = (
        pl.when(_EVENT == "receive").then("receiver").when(_EVENT == "send").then("sender").otherwise("agent")
    )
    name = (
        pl.when(_EVENT == "crash")
        .then(pl.lit("down"))
        .otherwise(pl.col("reason").replace_strict(_WAITS, default=None))
    )
    latest, end = run.events.select(columns).clear().collect(), int(to_ticks(run.summary.time))
    for part in chain(run.event_parts(columns), [None]):
        own = (
            []
            if part is None
            else [part.filter((pl.col("process") == 0) | _EVENT.is_in(_LIFE[1:])).with_columns(agent=actor)]
        )
        rows = pl.concat([latest, *own])
        latest = rows.unique("agent", keep="last", maintain_order=True)
        following = pl.when(_EVENT == "receive").then("sender").shift(-1).over("agent")
        spells = rows.with_columns(
            name=name, start=_TICK, end=_TICK.shift(-1).over("agent"), waited_for=following
        )
        yield spells.with_columns(pl.col("end").fill_null(end if part is None else _TICK)).drop_nulls("name")


def _messages_and_marks(run: Run, shown: list[int], first: int, last: int) -> Iterator[str]:
    columns = ["tick", "event", "agent", "sender", "receiver", "version", "sent_at", "reason", "late"]
    sent = (pl.col("sent_at") * TICKS_PER_UNIT).round().cast(pl.Int64)
    flows, ends = 0, [name_of(run, pl.col(end)).alias(f"{end}_name") for end in ("sender", "receiver")]
    for part in run.event_parts(columns):
        inside = part.filter(_TICK.is_between(first, last))
        arrived = inside.filter(
            _EVENT == "deliver", sent >= first, pl.col("sender").is_in(shown), pl.col("receiver").is_in(shown)
        ).with_columns(id=pl.int_range(pl.len()) + flows + 1)
        flows += len(arrived)
        name = (
            pl.when(pl.col("late").fill_null(False)).then(pl.lit("late message")).otherwise(pl.lit("message"))
        )
        flow = {"ph": pl.lit("X"), "dur": pl.lit(0), "cat": pl.lit("message"), "name": name}
        yield _lines(arrived, "sender", sent, **flow, bind_id=pl.col("id"), flow_out=pl.lit(True))
        yield _lines(arrived, "receiver", _TICK, **flow, bind_id=pl.col("id"), flow_in=pl.lit(True))
        marks = inside.filter(
            ~_EVENT.is_in(["send", "deliver", *_LIFE, *(PROTOCOL_EVENTS if run.has_protocol else ())])
        ).with_columns(
            track=pl.coalesce(
                "agent", pl.when(pl.col("reason") == "crashed").then("receiver"), "sender", shown[0]
            )
        )
        yield _lines(
            marks.filter(pl.col("track").is_in(shown)),
            "track",
            _TICK,
            ph=pl.lit("i"),
            cat=pl.lit("event"),
            name=_EVENT,
            s=pl.when(pl.coalesce("agent", "sender").is_null()).then(pl.lit("g")).otherwise(pl.lit("t")),
            args=pl.struct("sender", "receiver", "version", "reason", *ends),
        )


def _lines(rows: pl.DataFrame, track: str, tick: pl.Expr, **fields: pl.Expr) -> str:
    """Returns the rows as trace events, each after a comma. Thread 0 would mean idle."""
    if rows.is_empty():
        return ""
    events = rows.select(**fields, ts=tick / _TICKS_IN_A_MICROSECOND, pid=pl.lit(1), tid=pl.col(track) + 1)
    return ",\n" + events.write_ndjson().rstrip("\n").replace("\n", ",\n")
