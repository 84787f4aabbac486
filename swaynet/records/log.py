"""The event log: from the buffer, through structlog, into Parquet parts."""

import json
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

import polars as pl

from swaynet.primitives.jit import in_python
from swaynet.records.buffer import ABSENT, EVENT_SCHEMA, MODEL_EVENTS, EventBuffer, is_nearly_full, note
from swaynet.records.frames import take_frame
from swaynet.records.store import Store, parquet_bytes, strict_json

Processor = Callable[[Any, str, MutableMapping[str, Any]], Any]


class EventLog:
    """Has loggers of its own, so the host program's structlog configuration is neither read nor changed.

    Events pass as whole blocks of columns. They become one dict each only if a script adds processors,
    because a dict costs several times more than the simulation of its event.
    """

    def __init__(self, buffer: EventBuffer, store: Store, processors: Sequence[Processor] = ()) -> None:
        self._buffer = buffer
        self._names = list(MODEL_EVENTS)
        self._details: dict[int, str] = {}
        block_processors = [_EachEvent(processors)] if processors else []
        self._logger: Any = _logger(_PartWriter(store), *block_processors) if buffer.logs_faults else None

    def add(
        self,
        tick: int,
        event: str,
        who: int = ABSENT,
        receiver: int = ABSENT,
        details: dict[str, Any] | None = None,
    ) -> None:
        """An event that does not come from a kernel: a fault, or a script's."""
        if not self._buffer.logs_faults:
            return
        if event not in self._names:
            self._names.append(event)
        if details:
            self._details[self._buffer.count] = strict_json(details)
        in_python(note)(self._buffer, tick, self._names.index(event), who, receiver, ABSENT, 0, 0, 0)
        if in_python(is_nearly_full)(self._buffer):
            self.flush()

    def flush(self) -> None:
        if self._buffer.count:
            details, self._details = self._details, {}
            self._logger.info("events", block=take_frame(self._buffer, self._names, details))


def _logger(sink: object, *processors: Processor) -> Any:
    import structlog  # slow to import, and not needed while the log is off

    return structlog.BoundLogger(sink, [*processors, lambda _, __, event: ((event,), {})], {})


class _PartWriter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._written = 0

    def info(self, event: dict[str, Any]) -> None:
        self._store.write(f"events/part-{self._written:07}.parquet", parquet_bytes(event["block"]))
        self._written += 1


class _EachEvent:
    """Runs the user's processors on each event of a block. Keys that they add join `details`."""

    def __init__(self, processors: Sequence[Processor]) -> None:
        self._kept: list[dict[str, Any]] = []
        self._logger = _logger(self, *processors)

    def __call__(self, logger: Any, method: str, event: MutableMapping[str, Any]) -> Any:
        self._kept = []
        for row in event["block"].iter_rows(named=True):
            details = json.loads(row.pop("details") or "{}")
            self._logger.info(
                **{**details, **{name: value for name, value in row.items() if value is not None}}
            )
        return {**event, "block": pl.DataFrame(self._kept, schema=EVENT_SCHEMA, strict=False)}

    def info(self, event: dict[str, Any]) -> None:
        if not isinstance(event, dict):
            raise TypeError(
                f"a processor must return the event's dict, and one returned {type(event).__name__}"
            )
        details = {name: value for name, value in event.items() if name not in EVENT_SCHEMA}
        self._kept.append({**event, "details": strict_json(details) if details else None})
