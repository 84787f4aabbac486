"""Searching a run's log backwards and forwards from a tick, in only the parts that it takes."""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from swaynet.primitives.ticks import NEVER
from swaynet.records.run import Run

Event = dict[str, Any]
_PARTS_KEPT = 8
_TICK = pl.col("tick")


class LogSearch:
    """Finds events with these `columns`. A condition may use only those."""

    def __init__(self, run: Run, columns: Sequence[str]) -> None:
        self._run, self._names = run, run.store.parts()
        self._part = functools.lru_cache(_PARTS_KEPT)(
            lambda place: run.event_part(self._names[place], columns)
        )
        self._span = functools.cache(self._read_span)

    @property
    def last_tick(self) -> int:
        return self._span(len(self._names) - 1)[1] if self._names else 0

    def backwards(self, condition: pl.Expr, tick: int) -> Iterator[Event]:
        """Yields the events at or before `tick`, the latest first."""
        stop = bisect_right(range(len(self._names)), tick, key=lambda place: self._span(place)[0])
        for place in reversed(range(stop)):
            yield from (
                self._part(place)
                .filter(condition, tick >= _TICK)
                .reverse()
                .iter_rows(named=True, buffer_size=4)
            )

    def forwards(self, condition: pl.Expr, tick: int, last: int = NEVER) -> Iterator[Event]:
        """Yields the events from `tick` to `last`, both included."""
        start = bisect_left(range(len(self._names)), tick, key=lambda place: self._span(place)[1])
        for place in range(start, len(self._names)):
            if (part := self._part(place))["tick"][0] > last:
                return
            yield from part.filter(condition, _TICK.is_between(tick, last)).iter_rows(
                named=True, buffer_size=4
            )

    def _read_span(self, place: int) -> tuple[int, int]:
        ticks = self._run.event_part(self._names[place], ["tick"])["tick"]
        return ticks[0], ticks[-1]
