"""Searching a run's log backwards and forwards from a tick, in only the parts that it takes."""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from swaynet.primitives.limits import MAX_AGENTS
from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import NEVER
from swaynet.records.run import Run

Event = dict[str, Any]
_PARTS_KEPT = 8
_ROWS_LIKE_AN_EVENT = 20  # to read and index so many costs as much as to hand one out
_EVENT = pl.col("event")
_ROLES = {
    **{role: pl.col(role) for role in ("agent", "sender", "receiver")},
    "arc": pl.col("sender").cast(pl.Int64) * (MAX_AGENTS + 1) + pl.col("receiver"),
    "actor": pl.when(_EVENT == "receive")
    .then("receiver")
    .when(_EVENT == "send")
    .then("sender")
    .otherwise("agent"),
}


class Query(NamedTuple):
    """The `events`, or all, that have `who` in a `role`, have a `tag` if one is given, and pass a `test`."""

    role: str
    who: int
    events: tuple[str, ...] = ()
    tag: str | None = None
    test: Callable[[Event], object] | None = None

    def tagged(self, tag: str | None) -> "Query":
        return self._replace(tag=tag)

    def where(self, test: Callable[[Event], object]) -> "Query":
        return self._replace(test=test)


def on(sender: int, receiver: int, *events: str) -> Query:
    return Query("arc", sender * (MAX_AGENTS + 1) + receiver, events)


def of(agent: int, *events: str) -> Query:
    return Query("agent", agent, events)


class _Part:
    """A part of the log, with an index for each kind of query. A page asks many thousands."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows, self.ticks = rows, rows["tick"].to_numpy()
        self.events: dict[int, Event] = {}
        self.indices: dict[tuple[str, tuple[str, ...]], Ints] = {}

    def places(self, query: Query, first: int, last: int) -> Ints:
        """Returns its rows from tick `first` to `last`, before the test."""
        count = len(self.ticks)
        if (index := self.indices.get((query.role, query.events))) is None:
            # Who, and then the row, in one number.
            keys = _ROLES[query.role].cast(pl.Int64) * count + pl.int_range(count)
            keys = keys.filter(_EVENT.is_in(query.events)) if query.events else keys
            index = self.rows.select(keys.drop_nulls().sort()).to_series().to_numpy()
            self.indices[query.role, query.events] = index
        base = query.who * count
        start, stop = self.ticks.searchsorted(first), self.ticks.searchsorted(last, "right")
        places = index[index.searchsorted(base + start) : index.searchsorted(base + stop)] - base
        if query.tag is None:
            return places
        numbers, of_rows = self._tags
        return places[of_rows[places] == numbers.get(query.tag, 0)]

    @functools.cached_property
    def _tags(self) -> tuple[dict[str, int], Ints]:
        """A number from 1 for each tag, and that of each row."""
        tags = self.rows.select("tag", number=pl.col("tag").rank("dense").cast(pl.Int64).fill_null(-1))
        return dict(tags.unique().rows()), tags["number"].to_numpy()

    def event(self, place: int) -> Event:
        if place not in self.events:
            self.events[place] = self.rows.row(place, named=True)
        return self.events[place]


class LogSearch:
    """Finds events with these `columns`. `work` counts its effort so far, in events handed out."""

    def __init__(self, run: Run, columns: Sequence[str]) -> None:
        self._run, self._names, self._columns, self.work = run, run.store.parts(), columns, 0
        self._part = functools.lru_cache(_PARTS_KEPT)(self._read_part)
        # Who has such events in each part, so that a long search need not read it again.
        self._present: dict[tuple[int, str, tuple[str, ...]], Ints] = {}
        self._span = functools.cache(self._read_span)

    @property
    def last_tick(self) -> int:
        return self._span(len(self._names) - 1)[1] if self._names else 0

    def backwards(self, query: Query, tick: int) -> Iterator[Event]:
        """Yields the events at or before `tick`, the latest first."""
        stop = bisect_right(range(len(self._names)), tick, key=lambda place: self._span(place)[0])
        return self._search(query, range(stop)[::-1], 0, tick, -1)

    def forwards(self, query: Query, tick: int, last: int = NEVER) -> Iterator[Event]:
        """Yields the events from `tick` to `last`, both included."""
        start = bisect_left(range(len(self._names)), tick, key=lambda place: self._span(place)[1])
        return self._search(query, range(start, len(self._names)), tick, last, 1)

    def _search(self, query: Query, parts: range, first: int, last: int, way: int) -> Iterator[Event]:
        for number in parts:
            if self._span(number)[0] > last:
                return
            known = self._present.get(kind := (number, query.role, query.events))
            if known is not None and known[known.searchsorted(query.who)] != query.who:
                continue
            part = self._part(number)
            places, self.work = part.places(query, first, last), self.work + 1
            if known is None:
                self._present[kind] = np.append(np.unique(part.indices[kind[1:]] // len(part.ticks)), NEVER)
            for place in places[::way]:
                self.work += 1
                event = part.event(int(place))
                if query.test is None or query.test(event):
                    yield event

    def _read_part(self, place: int) -> _Part:
        rows = self._run.event_part(self._names[place], self._columns).rechunk()
        self.work += len(rows) // _ROWS_LIKE_AN_EVENT
        return _Part(rows)

    def _read_span(self, place: int) -> tuple[int, int]:
        ticks = self._run.event_part(self._names[place], ["tick"])["tick"]
        return ticks[0], ticks[-1]
