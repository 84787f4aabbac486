"""When whole edges carried nothing."""

from collections.abc import Sequence

import polars as pl

from swaynet.network.transmission import DROP_REASONS
from swaynet.primitives.arguments import as_choice
from swaynet.records.buffer import EVENT_SCHEMA
from swaynet.records.run import Run, RunLike
from swaynet.tables.log_pass import Piece, Sums, Tally, read_log
from swaynet.tables.reading import logged_run
from swaynet.tables.timeline import FaultEvents, down_spells

_EDGE = {"low": pl.min_horizontal("sender", "receiver"), "high": pl.max_horizontal("sender", "receiver")}
_MESSAGE = ("sender", "receiver", "version")
_SCHEMA = pl.Schema(
    {
        "low": pl.Int32,
        "high": pl.Int32,
        "start": pl.Float64,
        "end": pl.Float64,
        "drops": pl.Int64,
        "reason": pl.String,
    }
)


class EdgeOutages(Tally):
    """The `spells` in which edges were up or down for some reasons, and the `drops_in_crashes`."""

    columns = "tick", "time", "agent", "sender", "receiver", "reason", "version", "tries"

    def __init__(self, run: Run, reasons: tuple[str, ...]) -> None:
        super().__init__(run, reasons)
        self._is_dropped = pl.col("reason").is_in(list({*reasons} - {"crashed"})).fill_null(False)
        nothing = pl.DataFrame(schema=EVENT_SCHEMA)
        self._still_down, self._last_crashes = nothing.select(**_EDGE), nothing.select("agent", start="time")
        self.spells = [self._spells_in(nothing.with_columns(**_EDGE))]
        keys = {"agent": pl.Int32, "other": pl.Int32, "start": pl.Float64}
        self.drops_in_crashes = Sums(list(keys), keys | {"drops": pl.Int64})
        # Where there is a pipe these drops come later. They count at their sending, as they do elsewhere.
        self._is_late = (
            pl.col("reason").is_in([*{*reasons} & {"loss", "congestion"}]) & pl.col("tries").is_not_null()
        )
        late = (
            run.events.filter(self._is_late)
            if "pipe" in run.event_schema
            else pl.LazyFrame(schema=EVENT_SCHEMA)
        )
        self._late = late.select(*_MESSAGE, time="sent_at", later_reason="reason").collect()

    def add(self, piece: Piece) -> None:
        if len(self._late):
            moved = piece.of("send").join(self._late, on=[*_MESSAGE, "time"])
            moved = moved.with_columns(event=pl.lit("drop"), reason="later_reason").drop("later_reason")
            piece = piece.with_events(
                pl.concat([piece.events.filter(~self._is_late.fill_null(False)), moved])
            )
        drops = piece.of("drop").filter(self._is_dropped).select(**_EDGE)
        if len(troubled := pl.concat([self._still_down, drops]).unique()):
            events = piece.events.select("event", *self.columns).with_columns(**_EDGE)
            self.spells.append(self._spells_in(events.join(troubled, on=list(_EDGE), how="semi")))
            states = pl.concat([self._still_down.with_columns(down=True), self.spells[-1][*_EDGE, "down"]])
            self._still_down = states.unique(list(_EDGE), keep="last").filter("down").drop("down")
        crashes = pl.concat([self._last_crashes, piece.of("crash").select("agent", start="time")])
        self._last_crashes = crashes.unique("agent", keep="last", maintain_order=True)
        self.drops_in_crashes.add(
            piece.of("drop")
            .filter(reason="crashed")
            .with_columns(agent=pl.coalesce("agent", "receiver"))
            .select("time", "agent", other=pl.col("sender") + pl.col("receiver") - pl.col("agent"))
            .join_asof(crashes, left_on="time", right_on="start", by="agent", check_sortedness=False)
            .group_by("agent", "other", "start")
            .len("drops")
        )

    def _spells_in(self, events: pl.DataFrame) -> pl.DataFrame:
        dropped = self._is_dropped
        return _merged(
            events.filter((pl.col("event") == "send") | dropped)
            .group_by("tick", *_EDGE)
            .agg(
                start=pl.col("time").first(),
                down=2 * dropped.sum() >= pl.len(),
                drops=dropped.sum(),
                reason=pl.col("reason").min(),
            )
            .sort("tick")
        )


def outages(run: RunLike, reasons: Sequence[str] = ("cut", "edge_down", "loss", "crashed")) -> pl.DataFrame:
    """Returns a row for each stretch of time in which all that was sent on an edge was dropped.

    Columns:
        low, high: the edge's ends.
        start, end: the first drop, for loss at its sending, and the next message that set off, if one did.
        drops, reason: how many there were, and the reason of the first.

    Args:
        run: a run or its folder, with the full log.
        reasons: the drops that count. With "crashed", each crash has a row for each of its agent's edges,
            from the crash to the recovery.

    >>> import swaynet as sw
    >>> crash = {"kind": "crash", "agents": 1, "at": 2, "until": 5}
    >>> outages(sw.run(sw.load("ring").set({"steps": 8, "faults": [crash]}))).row(0)
    (0, 1, 2.0, 5.0, 3, 'crashed')
    """
    opened = logged_run(run, "Finding outages")
    listed = [reasons] if isinstance(reasons, str) else reasons
    chosen = tuple(as_choice(reason, "reasons", DROP_REASONS) for reason in listed)
    read_log(opened, [EdgeOutages(opened, chosen), FaultEvents(opened)])
    tally = EdgeOutages.of(opened, chosen)
    ended = _merged(pl.concat(tally.spells)).with_columns(end=pl.col("start").shift(-1).over(*_EDGE))
    found = [ended.filter("down"), *([_crashed_edges(opened, tally)] if "crashed" in chosen else [])]
    return pl.concat(one.select(list(_SCHEMA)).cast(_SCHEMA) for one in found).sort(
        "start", *_EDGE, "reason", "end", "drops"
    )


def _crashed_edges(run: Run, tally: EdgeOutages) -> pl.DataFrame:
    """Returns a row for each edge of each crash. `drops` counts what the crash dropped."""
    ends = run.links.select(agent="receiver", other="sender")
    edges = pl.concat([ends, ends.select(agent="other", other="agent")]).unique()
    return (
        edges.join(down_spells(run), on="agent")
        .join(tally.drops_in_crashes.table(), on=["agent", "other", "start"], how="left")
        .with_columns(
            pl.col("drops").fill_null(0),
            low=pl.min_horizontal("agent", "other"),
            high=pl.max_horizontal("agent", "other"),
            reason=pl.lit("crashed"),
        )
    )


def _merged(states: pl.DataFrame) -> pl.DataFrame:
    """Turns rows in order of time into one for each spell in which an edge stays up or down."""
    return (
        states.sort("low", "high", maintain_order=True)
        .group_by(spell=pl.struct("low", "high", "down").rle_id(), maintain_order=True)
        .agg(pl.col("low", "high", "down", "start", "reason").first(), pl.col("drops").sum())
        .drop("spell")
    )
