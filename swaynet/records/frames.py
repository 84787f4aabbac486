"""Turning the buffer that kernels fill into events: a frame of them, or one at a time.

Lists are laid out as Arrow keeps them, and handed over through arro3. Polars alone is far slower.
"""

import functools
import json
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from arro3.core import Array, list_array

from swaynet.network.transmission import DROP_REASONS
from swaynet.primitives.arguments import in_python_types
from swaynet.primitives.ticks import to_time
from swaynet.records.buffer import (
    ABSENT,
    ASSIGN,
    DELIVER,
    DROP,
    LIE,
    RECEIVE,
    SEND,
    TIMEOUT,
    UPDATE,
    WAIT,
    WAIT_REASONS,
    EventBuffer,
    Label,
    log_schema,
)
from swaynet.records.summary import Record

_ROWS_IN_CACHE = 4096


class Position(NamedTuple):
    """How far a buffer is filled."""

    rows: int = 0
    updates: int = 0
    used: int = 0
    missing: int = 0

    @classmethod
    def of(cls, buffer: EventBuffer) -> Self:
        return cls(buffer.count, buffer.update_count, buffer.used_count, buffer.missing_count)


class _Column(NamedTuple):
    """With `starts`, row i holds the list of the values from starts[i] up to starts[i + 1]."""

    present: np.ndarray | None
    values: np.ndarray
    starts: np.ndarray | None = None


class Block:
    """A copy of the buffer's events from `start` on. `first` counts the run's events before these.

    `names` gives each kind's name, and `details` are by the buffer's row. A protocol's run has `labels`.
    """

    def __init__(
        self,
        buffer: EventBuffer,
        start: Position,
        first: int,
        names: Sequence[str],
        details: Mapping[int, str],
        labels: Sequence[Label] | None,
    ) -> None:
        self.first, self._columns = first, _columns(buffer, start, labels is not None)
        self._words = {"event": names, "reason": (*DROP_REASONS, LIE, *WAIT_REASONS)}
        self._details, self._offset = details, start.rows
        self._schema = log_schema("pipe" in self._columns, labels is not None)
        if labels is not None:
            self._add_labels(labels[bisect_left(labels, (start.rows,)) :])
        if "pipe" in self._columns:
            present, pipes, _ = self._columns["pipe"]
            is_named = np.bincount(pipes, minlength=1) > 0
            self._words["pipe"] = [*map(buffer.pipe_name, np.flatnonzero(is_named).tolist())]
            self._columns["pipe"] = _Column(present, (np.cumsum(is_named) - 1).astype(np.uint32)[pipes])

    def _add_labels(self, labels: Sequence[Label]) -> None:
        rows, processes, numbers, tags = zip(*labels, strict=True) if labels else [()] * 4
        places, codes = (
            np.array(rows, np.int64) - self._offset,
            {tag: code for code, tag in enumerate(set(tags))},
        )
        self._words["tag"] = [*map(tag_text, codes)] or [""]
        of_tags = [*map((codes | {None: ABSENT}).__getitem__, tags)]
        for name, values, kind in (
            ("process", processes, np.int32),
            ("message", numbers, np.int64),
            ("tag", of_tags, np.int32),
        ):
            column = np.full(len(self._columns["tick"].values), ABSENT, kind)
            column[places] = values
            self._columns[name] = _Column(column != ABSENT, np.maximum(column, 0))

    @functools.cached_property
    def events(self) -> list[str]:
        return [self._words["event"][kind] for kind in self._columns["event"].values.tolist()]

    def value(self, name: str, row: int) -> Any:
        """Returns an event's value in a column or, where that is empty, in its details."""
        present, values, starts = self._columns.get(name, (None, None, None))
        if values is None or (present is not None and not present[row]):
            text = self._details.get(self._offset + row)
            details = None if text is None else json.loads(text)
            return details if details is None or name == "details" else details.get(name)
        value = (values[row] if starts is None else values[starts[row] : starts[row + 1]]).tolist()
        return self._words[name][value] if name in self._words else value

    def record(self, row: int) -> Record:
        return Record({name: self.value(name, row) for name in self._schema})

    def frame(self) -> pl.DataFrame:
        columns = {name: _series(column) for name, column in self._columns.items()}
        for name, words in self._words.items():
            columns[name] = pl.Series(words, dtype=pl.String).gather(columns[name])
        columns["details"] = pl.Series(dtype=pl.String).clear(len(columns["tick"]))
        if self._details:
            rows = [row - self._offset for row in self._details]
            columns["details"].scatter(rows, list(self._details.values()))
        return pl.DataFrame({name: columns[name] for name in self._schema})


def tag_text(tag: object) -> str:
    return (
        str(tuple(in_python_types(tag)) if isinstance(tag, tuple) else tag)
        .encode(errors="backslashreplace")
        .decode()
    )


def _columns(buffer: EventBuffer, start: Position, has_protocol: bool) -> dict[str, _Column]:
    stop = Position.of(buffer)
    tick, kind, who, receiver, version, ticks, count, extra = _by_columns(
        buffer.rows[start.rows : stop.rows], narrow=(1, 2, 3, 6)
    )
    is_send, is_deliver, is_drop, is_update, is_timeout = (
        kind == one for one in (SEND, DELIVER, DROP, UPDATE, TIMEOUT)
    )
    is_wait, is_receive, is_assign = ((kind == one) & has_protocol for one in (WAIT, RECEIVE, ASSIGN))
    decides, names_peers = is_update | is_assign, is_timeout | is_wait
    is_lie, has_tries = is_send & (ticks != 0), is_send & (count != ABSENT)
    updates, used = slice(start.updates, stop.updates), slice(start.used, stop.used)
    on_link, times, thetas = receiver != ABSENT, to_time(ticks), buffer.thetas[updates]
    step_sizes, used_starts = np.zeros(len(tick)), _starts(count * is_update)
    step_sizes[np.flatnonzero(decides)] = buffer.step_sizes[updates]
    missing = buffer.missing[start.missing : stop.missing].astype(np.int32)
    reasons = np.where(is_lie, len(DROP_REASONS), count * is_drop)
    reasons[is_wait] = len(DROP_REASONS) + 1 + extra[is_wait]
    columns = {
        "time": _Column(None, to_time(tick)),
        "tick": _Column(None, tick),
        "event": _Column(None, kind.view(np.uint32)),
        "agent": _Column(~on_link & (who != ABSENT), who),
        "sender": _Column(on_link, who),
        "receiver": _Column(on_link, receiver),
        "version": _Column(version != ABSENT, version),
        "sent_at": _Column(is_deliver | is_drop, times),
        "reason": _Column(is_drop | is_lie | is_wait, reasons.view(np.uint32)),
        "step_size": _Column(is_update, step_sizes),
        "waited": _Column(is_update | is_receive | (is_timeout & has_protocol), times),
        "used_peers": _Column(is_update, buffer.used[used, 0].astype(np.int32), used_starts),
        "used_versions": _Column(is_update, buffer.used[used, 1].copy(), used_starts),
        "used_weights": _Column(is_update, buffer.used_weights[used].copy(), used_starts),
        "theta": _Column(decides & bool(thetas.size), thetas.flatten(), _starts(decides * thetas.shape[1])),
        "missing_peers": _Column(names_peers, missing, _starts(count * names_peers)),
        "waited_for": _Column(is_update & (extra != ABSENT), extra.astype(np.int32)),
        "late": _Column(is_deliver | is_receive, count != 0),
        "bits": _Column(is_send, extra),
        "queued": _Column(has_tries, np.zeros(len(tick))),
        "tries": _Column(has_tries, count),
    }
    if not len(buffer.passages):
        return columns
    passed = (is_deliver | is_drop) & (extra != 0)
    bits, queued, tries, transfer, pipe, crashed = _by_columns(
        buffer.passages[start.rows : stop.rows], narrow=(2, 5)
    )
    return columns | {
        "agent": _Column((~on_link & (who != ABSENT)) | (passed & (crashed != ABSENT)), who),
        "bits": _Column(is_send | passed, np.where(passed, bits, extra)),
        "queued": _Column(has_tries | passed, to_time(queued) * passed),
        "tries": _Column(has_tries | passed, np.where(passed, tries, count)),
        "transfer": _Column(passed, to_time(transfer)),
        "pipe": _Column(passed & (pipe != ABSENT), np.maximum(pipe, 0)),
    }


def _by_columns(rows: np.ndarray, narrow: tuple[int, ...]) -> list[np.ndarray]:
    """Copies out the columns, the `narrow` ones in 32 bits. Piece by piece, memory is read only once."""
    columns = [
        np.empty(len(rows), np.int32 if place in narrow else np.int64) for place in range(rows.shape[1])
    ]
    for first in range(0, len(rows), _ROWS_IN_CACHE):
        for column, piece in zip(columns, rows[first : first + _ROWS_IN_CACHE].T, strict=True):
            column[first : first + _ROWS_IN_CACHE] = piece
    return columns


def _starts(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int64)
    if lengths.any():
        np.cumsum(lengths, out=starts[1:])
    return starts


def _series(column: _Column) -> pl.Series:
    present, values, starts = column
    series = pl.Series(values)
    if present is None:
        return series
    if starts is None:
        return series.zip_with(pl.Series(present), pl.Series([None], dtype=series.dtype))
    if not present.any():  # as with timeouts in most runs
        return pl.Series(dtype=pl.List(series.dtype)).clear(len(present))
    absent = Array.from_arrow(pl.Series(~present))
    return pl.Series(list_array(Array.from_numpy(starts), Array.from_numpy(values), mask=absent))
