"""One pass over a run's log, which feeds any number of tallies."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Self
from weakref import WeakKeyDictionary

import polars as pl

from swaynet.network.graph import Graph
from swaynet.records.run import Run
from swaynet.tables.reading import graph_of

_ROWS_BEFORE_MERGING = 500_000
_FINISHED = WeakKeyDictionary[Run, dict[object, "Tally"]]()


class Piece:
    """Some of the log's events, in order. Tallies that ask for the same kind share the work."""

    def __init__(self, events: pl.DataFrame, graph: Callable[[], Graph]) -> None:
        self.events, self._graph = events, graph
        self._kinds: dict[str, pl.DataFrame] = {}

    def with_events(self, events: pl.DataFrame) -> "Piece":
        return Piece(events, self._graph)

    def of(self, event: str) -> pl.DataFrame:
        if event not in self._kinds:
            self._kinds[event] = self.events.filter(event=event)
        return self._kinds[event]

    def decisions(self) -> pl.DataFrame:
        """Returns the events that give an agent a new decision. A script's own `assign` has no version."""
        assigns = (pl.col("event") == "assign") & pl.col("version").is_not_null()
        return (
            self.events.filter((pl.col("event") == "update") | assigns)
            if len(self.of("assign"))
            else self.of("update")
        )

    def waits(self) -> pl.DataFrame:
        """Returns each wait that ended: its `agent`, `tick`, `time`, how long it `waited`, and on whom.

        That is `waited_for`, if a message ended it, and else perhaps one who was `missing`. Of a protocol's
        processes only `live` counts, since one that answers others waits all the time.
        """
        timeouts = self.of("timeout").with_columns(missing=pl.col("missing_peers").list.first())
        if "process" in self.events.columns:
            taken = self.of("receive").with_columns(agent="receiver", waited_for="sender")
            ended = pl.concat([taken, timeouts], how="diagonal").filter(process=0)
        else:
            ended = self.of("update").join(
                timeouts.select("tick", "agent", "missing"), ["tick", "agent"], "left", maintain_order="left"
            )
        return ended.filter(pl.col("waited") > 0).select(
            "agent", "tick", "time", "waited", "waited_for", "missing"
        )

    def on_arcs(self, event: str) -> pl.DataFrame:
        """Returns the events of a kind, with the `arc` from their `sender` to their `receiver`."""
        if "arc" not in (rows := self.of(event)):
            self._kinds[event] = rows.with_columns(arc=self._graph().arcs(rows["sender"], rows["receiver"]))
        return self._kinds[event]


class Tally:
    """Adds something up over a run's log, piece by piece. A subclass keeps no reference to the run.

    It names the `columns` that it reads beside `event`, and none if this run's log has nothing for it.
    With `tick` among them, no instant is split between two pieces.
    """

    columns: Sequence[str] = ()
    key: tuple[object, ...] | None = None  # by which it is kept for later calls, if it is

    def __init__(self, run: Run, *options: Hashable) -> None:
        self.key = type(self), options

    def add(self, piece: Piece) -> None:
        raise NotImplementedError

    @classmethod
    def of(cls, run: Run, *options: Hashable) -> Self:
        """Returns the finished tally, from an earlier pass over this run's log or else from a new one."""
        if (cls, options) not in _FINISHED.get(run, ()):
            read_log(run, [cls(run, *options)])
        found = _FINISHED[run][cls, options]
        assert isinstance(found, cls)
        return found


def wait_columns(run: Run) -> list[str]:
    """Returns those that `Piece.waits` reads."""
    further = ["sender", "receiver", "process"] if run.has_protocol else []
    return ["agent", "tick", "time", "waited", "waited_for", "missing_peers", *further]


def read_log(run: Run, tallies: Sequence[Tally]) -> None:
    """Feeds the whole log to the tallies, and keeps them for as long as the run is open."""
    finished = _FINISHED.setdefault(run, {})
    reading = [tally for tally in tallies if tally.columns and tally.key not in finished]
    graph = functools.cache(lambda: graph_of(run))
    columns = sorted({"event", *(name for tally in reading for name in tally.columns)})
    if reading:
        for events in run.instants(columns) if "tick" in columns else run.event_parts(columns):
            piece = Piece(events, graph)
            for tally in reading:
                tally.add(piece)
    for tally in tallies:
        if tally.key is not None:
            finished.setdefault(tally.key, tally)


class Sums:
    """A table whose other columns are added up by its `keys`, in memory that grows only with the keys."""

    def __init__(self, keys: Sequence[str], schema: Mapping[str, type[pl.DataType]]) -> None:
        self._keys, self._schema = keys, pl.Schema(schema)
        self._held, self._rows, self._limit = [pl.DataFrame(schema=schema)], 0, _ROWS_BEFORE_MERGING

    def add(self, rows: pl.DataFrame) -> None:
        self._held.append(rows.select(list(self._schema)).cast(self._schema))
        self._rows += len(rows)
        if self._rows > self._limit:
            self._held = [self.table()]
            self._rows = len(self._held[0])
            self._limit = max(self._limit, 2 * self._rows)

    def table(self) -> pl.DataFrame:
        return pl.concat(self._held).group_by(self._keys).sum().select(list(self._schema)).sort(self._keys)


def quantile_of_counts(value: str, share: float) -> pl.Expr:
    """Returns a quantile of `value`, for rows in its order that each stand for `count` observations."""
    return pl.col(value).filter(pl.col("count").cum_sum() >= share * pl.col("count").sum()).first()
