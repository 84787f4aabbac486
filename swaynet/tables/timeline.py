"""When faults held and agents were down, for tables and plots."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from swaynet.primitives.structs import FloatRows, Floats
from swaynet.records.buffer import event_kinds
from swaynet.records.run import Run
from swaynet.records.summary import aim_in
from swaynet.scenarios.impairments import Trait
from swaynet.tables.log_pass import Piece, Tally
from swaynet.tables.reading import faults_of

_WHO = "agent", "sender", "receiver"
_SWITCHES = {"cut": 1, "crash": 1, "restore": -1, "recover": -1}


@dataclass(frozen=True)
class FaultSpans:
    """When a fault held: `spans` has a row of start and end for each time, equal for a moment."""

    key: str
    kind: str
    title: str
    spans: FloatRows


def fault_spells(run: Run) -> list[FaultSpans]:
    """Returns the scenario's faults that began within the run, and then what a script changed."""
    end = run.summary.time
    spells = [
        FaultSpans(one.key, one.fault.kind, one.title, one.fault.spans(end))
        for one in faults_of(run)
        if one.fault.at <= end
    ]
    return spells + (_scripted(run, spells) if run.summary.scripted or run.is_measured else [])


class FaultEvents(Tally):
    """The log's events that are neither messages nor updates."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._pieces = [
            pl.DataFrame(schema={"time": pl.Float64, "event": pl.String, **dict.fromkeys(_WHO, pl.Int32)})
        ]
        self._traffic = [name for name, kind in event_kinds(run.has_protocol).items() if not kind.is_fault]
        if run.settings.faults or run.summary.scripted or run.is_measured:
            self.columns = "time", *_WHO

    def add(self, piece: Piece) -> None:
        events = piece.events.select(self._pieces[0].columns)
        self._pieces.append(events.filter(~pl.col("event").is_in(self._traffic)))

    def table(self) -> pl.DataFrame:
        return pl.concat(self._pieces)


def last_change(run: Run) -> float:
    return max(
        (float(spell.spans[spell.spans < run.summary.time].max(initial=0)) for spell in fault_spells(run)),
        default=0,
    )


def down_spells(run: Run) -> pl.DataFrame:
    """Returns a row for each time that an `agent` was down. `end` is null if it never came back."""
    return logged_spells(run).drop_nulls("agent").select("agent", "start", "end")


def logged_spells(run: Run) -> pl.DataFrame:
    """Returns the `start` and `end` of each time that an `agent` was down, or an edge was cut."""
    switches = FaultEvents.of(run).table().filter(pl.col("event").is_in(list(_SWITCHES)))
    ended = switches.with_columns(end=pl.col("time").shift(-1).over(_WHO))
    spells = ended.filter(pl.col("event").is_in(["crash", "cut"])).select(*_WHO, start="time", end="end")
    edge = pl.struct("agent", "start", low=pl.min_horizontal(_WHO[1:]), high=pl.max_horizontal(_WHO[1:]))
    return spells.filter(edge.is_first_distinct() | pl.col("agent").is_not_null())


def sought_points(run: Run) -> tuple[Floats, FloatRows]:
    """Returns the times from which the point that is sought had each of its places, and those, or NaN."""
    if len(run.points):
        return run.points["time"].to_numpy(), np.array(run.points["point"].to_list(), float)
    last = np.array([run.summary[aim_in(run.summary).key]], float)
    kept_all = run.summary["format_version"] >= 4 and not run.summary.has_large_decisions
    could_move = run.summary.scripted or any(
        fault.traits & (Trait.MOVES_TARGET | Trait.CHANGES_MEMBERS) for fault in run.settings.faults
    )
    if could_move and not kept_all and (since := last_change(run)):
        return np.array([0, since]), np.vstack([last * np.nan, last])
    return np.zeros(1), last


def cables_ever_cut(run: Run) -> set[str]:
    """Returns the names of those that the log has as cut, and of those that were cut at the end."""
    logged = run.events.filter(event="cut_cable").select(pl.col("details").str.json_path_match("$.cable"))
    at_the_end = run.pipes.filter(kind="cable", cut=True).select(pl.format("{}–{}", "start", "end"))
    return {*logged.collect().to_series(), *at_the_end.to_series()}


def _scripted(run: Run, known: list[FaultSpans]) -> list[FaultSpans]:
    events = FaultEvents.of(run).table()
    holding = (
        events.filter(pl.col("event").is_in(list(_SWITCHES)))
        .group_by("time", maintain_order=True)
        .agg(change=pl.col("event").replace_strict(_SWITCHES, return_dtype=pl.Int64).sum())
        .select("time", down=pl.col("change").cum_sum() > 0)
        .filter(pl.col("down").ne_missing(pl.col("down").shift()))
        .with_columns(end=pl.col("time").shift(-1).fill_null(run.summary.time))
    )
    listed = {tuple(span) for spell in known for span in spell.spans.tolist()}
    spans = [span for span in holding.filter("down").select("time", "end").rows() if span not in listed]
    # Format 1 has a script's changes only in the log, and a run without a log only among its changes.
    called = events.select("time", call="event") if run.changes is None else run.changes
    unshown = (
        ~pl.col("call").is_in(["stop"])
        if events.is_empty()
        else pl.col("call").str.contains("set_|^set$|connect$|_cable$")
    )
    moments = called.filter(unshown)["time"].unique().sort().to_numpy()
    spells = [
        FaultSpans("script", "script", "an outage in the log", np.array(spans).reshape(-1, 2)),
        FaultSpans("script", "script", "a change in mid-run", np.column_stack([moments, moments])),
    ]
    return [spell for spell in spells if len(spell.spans)]
