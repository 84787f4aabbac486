"""The event log: from the buffer, through structlog, into Parquet parts."""

import functools
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import polars as pl

from swaynet.primitives.threads import require_polars_threads
from swaynet.records.buffer import ABSENT, EventBuffer, Label, event_kinds, is_nearly_full, note
from swaynet.records.frames import Block, Position
from swaynet.records.parquet import parquet_bytes
from swaynet.records.processors import Processors
from swaynet.records.store import Writer, part_name, strict_json


class EventLog:
    """Takes events from the buffer to the store, through a structlog logger of its own.

    Events pass as whole blocks of columns. They become one dict each only if a script adds processors,
    because a dict costs several times more than the simulation of its event.
    """

    def __init__(
        self, buffer: EventBuffer, level: str, store: Writer, processors: Processors, has_protocol: bool
    ) -> None:
        if buffer.logs_faults:  # it keeps a log, or a script's changes
            require_polars_threads()
        self._level = level
        self._buffer, self._processors = buffer, processors
        self.model_events, self._has_protocol = event_kinds(has_protocol), has_protocol
        self._kinds = {name: kind for kind, name in enumerate(self.model_events)}
        self.labels: list[Label] = []  # in the order of their rows
        self._details: dict[int, str] = {}
        self._parts = _PartWriter(store)
        self._flushed = 0
        self._read_to: Position | None = None  # while somebody listens
        self._unread: list[Block] = []
        self._has_extra_events = False
        self.is_flushing = False
        self.is_whole = True  # until events leave the buffer and fail to reach the store
        self.listen(False)

    @property
    def names(self) -> list[str]:
        return list(self._kinds)

    @property
    def total(self) -> int:
        return self._flushed + self._buffer.count

    @property
    def extent(self) -> tuple[int, int]:
        """How many parts and events have been flushed."""
        return self._parts.written, self._flushed

    def go_on_from(self, extent: Sequence[int], parts: Iterable[bytes]) -> None:
        """Puts an earlier run's `parts` in place of the events so far."""
        if self._buffer.count:
            self._take()
        self._parts.copy(parts)
        self._flushed = extent[1]

    @property
    def has_unread(self) -> bool:
        return self._read_to is not None and (bool(self._unread) or self._read_to.rows < self._buffer.count)

    def listen(self, listens: bool) -> None:
        """Starts or stops keeping every event for `read`, also those that the log's level leaves out."""
        self._buffer.logs_traffic = listens or self._level == "all"
        self._buffer.logs_faults = listens or self._level != "off"
        self._has_extra_events |= listens and self._level != "all"
        self._read_to, self._unread = None, []
        if listens:
            self.make_room()
            self._read_to = Position.of(self._buffer)

    def read(self, wanted: Collection[str]) -> list[Block]:
        """Returns the events since the last call, or none if none of them has a name that is `wanted`."""
        assert self._read_to is not None
        blocks, start = self._unread, self._read_to
        self._unread, self._read_to = [], Position.of(self._buffer)
        kinds = self._buffer.rows[start.rows : self._buffer.count, 1].tolist()
        if blocks or any(self._kinds.get(name) in kinds for name in wanted):
            blocks.append(self._block(start))
        return blocks

    def add(
        self,
        tick: int,
        event: str,
        who: int = ABSENT,
        receiver: int = ABSENT,
        details: dict[str, Any] | None = None,
    ) -> None:
        """Adds an event that does not come from a kernel: a fault, or a script's."""
        row, kind = self._buffer.count, self._kinds.setdefault(event, len(self._kinds))
        if not self._buffer.logs_faults:
            return
        try:
            if details:
                self._details[row] = strict_json(details)
            self.note_context()
            note(self._buffer, tick, kind, who, receiver, ABSENT)
        except BaseException:  # an interrupt must not leave half a row
            self._buffer.count = row
            self._details.pop(row, None)
            raise
        self.make_room()

    def note_context(self) -> None:
        if self._processors:
            self._processors.note_context(self._buffer.count)

    def make_room(self) -> None:
        if is_nearly_full(self._buffer):
            self.flush(wait=False)

    def flush(self, wait: bool = True) -> None:
        """Writes the buffer as a part. Without `wait`, the run goes on, and a failure shows next time."""
        was_whole = self.is_whole
        try:
            self.is_flushing, self.is_whole = True, False
            if self._buffer.count:
                frame = self._take()
                if was_whole and len(frame):  # a log may end early, but it has no hole
                    self._logger.info("events", block=frame)
            if wait and was_whole:
                self._parts.wait()
            self.is_whole = was_whole
        finally:
            self.is_flushing = False
        self.note_context()

    def close(self) -> None:
        self._parts.close()

    def _block(self, start: Position) -> Block:
        labels = self.labels if self._has_protocol else None
        return Block(self._buffer, start, self._flushed + start.rows, self.names, self._details, labels)

    def _take(self) -> pl.DataFrame:
        """Empties the buffer, and returns those of its events that are to be stored."""
        buffer, frame = self._buffer, self._block(Position()).frame()
        if self._read_to is not None:
            self._unread.append(self._block(self._read_to))
            self._read_to = Position()
        self._flushed, self._details, self.labels = self.total, {}, []
        buffer.count = buffer.update_count = buffer.used_count = buffer.missing_count = 0
        if not self._has_extra_events:
            return frame
        routine = [name for name, kind in self.model_events.items() if kind.is_routine]
        kept = ~frame["event"].is_in(routine) & (self._level != "off")
        self._processors.keep_rows(kept)
        return frame.filter(kept)

    @functools.cached_property
    def _logger(self) -> Any:
        import structlog  # slow to import, and not needed while the log is off

        chain: list[Any] = [self._processors] if self._processors else []
        return structlog.BoundLogger(self._parts, [*chain, lambda _, __, event: ((event,), {})], {})


class _PartWriter:
    """Writes parts on a thread of its own, since encoding one takes longer than simulating its events."""

    def __init__(self, store: Writer) -> None:
        self._store, self.written = store, 0
        self._thread = ThreadPoolExecutor(1)
        self._under_way: Future[None] | None = None

    def info(self, event: dict[str, Any]) -> None:
        self.wait()
        self._under_way = self._thread.submit(_write, self._store, part_name(self.written), event["block"])
        self.written += 1

    def copy(self, parts: Iterable[bytes]) -> None:
        self.wait()
        self.written = 0
        for part in parts:
            self._store.write(part_name(self.written), part)
            self.written += 1

    def wait(self) -> None:
        if self._under_way is not None:
            self._under_way.result()

    def close(self) -> None:
        self._thread.shutdown()


def _write(store: Writer, name: str, block: pl.DataFrame) -> None:
    store.write(name, parquet_bytes(block))
