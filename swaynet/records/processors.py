"""Passing each event through a user's structlog processors."""

import contextvars
import itertools
import json
import logging
from collections.abc import Callable, Iterable, MutableMapping
from typing import Any

import polars as pl

from swaynet.primitives.arguments import refusal
from swaynet.records.buffer import EVENT_SCHEMA
from swaynet.records.store import strict_json

Processor = Callable[[Any, str, MutableMapping[str, Any]], Any]
_CLOCK = ("time", "tick")
_WITHHELD = {"details": None, "theta": None}


class Processors:
    """A user's chain of structlog processors, as one processor of whole blocks of events.

    The last may be a renderer. Its text goes to `logger`, and the event is stored as it got it.
    After a processor has raised, `error` holds what it raised. Events then pass without their details and
    decisions, which it may have been there to hide.
    """

    def __init__(self, processors: Iterable[Processor] = (), logger: Any = None) -> None:
        self._chain = list(processors) if isinstance(processors, Iterable) else [None]
        if not all(map(callable, self._chain)):
            raise refusal(processors, "processors", "a list of structlog processors")
        if logger is not None and not callable(getattr(logger, "info", None)):
            raise refusal(logger, "logger", "a logger, such as structlog.WriteLogger(file)")
        self._sink = logger
        # Processors for the standard library ask the logger for its name and its level.
        self._shown = (
            logger if isinstance(logger, logging.Logger) else logging.Logger("swaynet", logging.INFO)
        )
        self._contexts: dict[int, contextvars.Context] = {}
        self.error: Exception | None = None

    def __bool__(self) -> bool:
        return bool(self._chain)

    def note_context(self, row: int) -> None:
        """Keeps the context variables for the events from `row` on, which are processed later."""
        self._contexts[row] = contextvars.copy_context()

    def keep_rows(self, kept: pl.Series) -> None:
        """Renumbers the contexts for a block of which only these rows are kept."""
        before = [0, *kept.cum_sum()] if self._contexts else []
        self._contexts = {before[row]: context for row, context in self._contexts.items()}

    def __call__(self, logger: Any, method: str, event: MutableMapping[str, Any]) -> Any:
        block, rows, kept = event["block"], event["block"].iter_rows(named=True), []
        contexts, self._contexts = {0: contextvars.copy_context(), **self._contexts}, {}
        for (start, context), stop in zip(contexts.items(), [*list(contexts)[1:], len(block)], strict=True):
            kept += context.run(self._process_all, itertools.islice(rows, stop - start))
        return {**event, "block": pl.DataFrame(kept, schema=block.schema, strict=False)}

    def _process_all(self, rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
        from structlog import DropEvent

        kept = []
        for row in rows:
            try:
                kept.append(self._process(row) if self.error is None else row | _WITHHELD)
            except DropEvent:
                pass
            except Exception as error:
                self.error = error
                kept.append(row | _WITHHELD)
        return kept

    def _process(self, row: dict[str, Any]) -> dict[str, Any]:
        details = json.loads(row["details"]) if row["details"] else {}
        columns = {name: value for name, value in row.items() if value is not None and name != "details"}
        event: Any = details | columns
        for place, processor in enumerate(self._chain, 1):
            is_last = place == len(self._chain)
            result = processor(self._shown, "info", dict(event) if is_last else event)
            if isinstance(result, MutableMapping) and (not is_last or result.keys() & {"event", *_CLOCK}):
                event = result
            elif is_last and isinstance(result, str | bytes | bytearray | tuple | dict):
                self._emit(result)
            else:
                raise TypeError(
                    f"processor {place} returned {type(result).__name__}. Each must return the event's dict, "
                    "and only the last may render it."
                )
        return _as_row(event, columns, details)

    def _emit(self, rendered: object) -> None:
        if self._sink is None:
            import structlog

            self._sink = structlog.get_config()["logger_factory"]("swaynet")
        if isinstance(rendered, dict):
            self._sink.info(**rendered)
        elif isinstance(rendered, tuple):
            self._sink.info(*rendered[0], **rendered[1])
        else:
            self._sink.info(rendered)


def _as_row(
    event: MutableMapping[str, Any], columns: dict[str, Any], given: dict[str, Any]
) -> dict[str, Any]:
    """Makes a processed event a row. It keeps its time and a name, and what fits no column is a detail."""
    row = {name: columns[name] for name in ("event", *_CLOCK)}
    details = {name: value for name, value in given.items() if name in columns}
    for name, value in event.items():
        if (name in columns and value is columns[name]) or (
            (name in columns or name not in given) and _fits(name, value)
        ):
            row[name] = value
        else:
            details[name] = value
            if name in columns:
                row[name] = columns[name]
    return row | {"details": strict_json(details) if details else None}


def _fits(name: str, value: object) -> bool:
    if name not in EVENT_SCHEMA or name in (*_CLOCK, "details"):
        return False
    if EVENT_SCHEMA[name] == pl.String:
        return isinstance(value, str) or (value is None and name != "event")
    try:
        pl.Series([value], dtype=EVENT_SCHEMA[name])
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        return False
    return True
