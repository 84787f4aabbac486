"""Turning the buffer that kernels fill into a frame of events.

Columns are laid out as Arrow keeps them (values, a bit for each that is present, and where each list
starts), so that Polars takes them without another pass.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import nanoarrow
import numpy as np
import polars as pl

from swaynet.network.links import DROP_REASONS
from swaynet.primitives.ticks import to_time
from swaynet.records.buffer import ABSENT, DELIVER, DROP, EVENT_SCHEMA, SEND, TIMEOUT, UPDATE, EventBuffer

_ARROW_TYPES = {
    np.dtype(np.bool_): nanoarrow.bool_(),
    np.dtype(np.int32): nanoarrow.int32(),
    np.dtype(np.uint32): nanoarrow.uint32(),
    np.dtype(np.int64): nanoarrow.int64(),
    np.dtype(np.float64): nanoarrow.float64(),
}
_ROWS_IN_THE_CACHE = 4096


def take_frame(buffer: EventBuffer, names: Sequence[str], details: Mapping[int, str]) -> pl.DataFrame:
    """Empties the buffer. `names` gives each kind's name, and `details` are by row."""
    count, used, thetas = buffer.count, slice(buffer.used_count), buffer.thetas[: buffer.update_count]
    tick, kind, who, receiver, version, ticks, small, extra = _transposed(buffer.rows[:count])
    kind, who, receiver, small = (column.astype(np.int32) for column in (kind, who, receiver, small))
    is_send, is_deliver, is_drop, is_update, is_timeout = (
        kind == one for one in (SEND, DELIVER, DROP, UPDATE, TIMEOUT)
    )
    on_link, span, updates = receiver != ABSENT, to_time(ticks), np.flatnonzero(is_update)
    step_sizes = np.zeros(count)
    step_sizes[updates] = buffer.step_sizes[: len(updates)]
    used_starts = _starts(small * is_update)
    columns = {
        "time": to_time(tick),
        "tick": tick,
        "event": pl.Series(names).gather(pl.Series(kind.view(np.uint32))),
        "agent": _where(~on_link & (who != ABSENT), who),
        "sender": _where(on_link, who),
        "receiver": _where(on_link, receiver),
        "version": _where(version != ABSENT, version),
        "sent_at": _where(is_deliver | is_drop, span),
        "reason": pl.Series(DROP_REASONS).gather(_where(is_drop, (small * is_drop).view(np.uint32))),
        "step_size": _where(is_update, step_sizes),
        "waited": _where(is_update, span),
        "used_peers": _lists(is_update, used_starts, buffer.used[used, 0].astype(np.int32)),
        "used_versions": _lists(is_update, used_starts, buffer.used[used, 1].copy()),
        "used_weights": _lists(is_update, used_starts, buffer.used_weights[used].copy()),
        "theta": _lists(
            is_update & bool(thetas.size), _starts(is_update * thetas.shape[1]), thetas.flatten()
        ),
        "details": pl.Series(dtype=pl.String).clear(count),
        "missing_peers": _lists(
            is_timeout, _starts(small * is_timeout), buffer.missing[: buffer.missing_count].astype(np.int32)
        ),
        "waited_for": _where(is_update & (extra != ABSENT), extra.astype(np.int32)),
        "late": _where(is_deliver, small != 0),
        "bits": _where(is_send, extra),
        "queued": _where(is_send, span),
        "tries": _where(is_send, small),
    }
    if details:
        columns["details"].scatter(list(details), list(details.values()))
    buffer.count = buffer.update_count = buffer.used_count = buffer.missing_count = 0
    return pl.DataFrame({name: columns[name] for name in EVENT_SCHEMA})


def as_lists(rows: np.ndarray) -> pl.Series:
    """A list for each row of a matrix."""
    return _lists(np.ones(len(rows), bool), np.arange(len(rows) + 1) * rows.shape[1], rows.flatten())


def _transposed(rows: np.ndarray) -> np.ndarray:
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for first in range(0, len(rows), _ROWS_IN_THE_CACHE):
        block = slice(first, first + _ROWS_IN_THE_CACHE)
        columns[:, block] = rows[block].T
    return columns


def _starts(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int64)
    if lengths.any():
        np.cumsum(lengths, out=starts[1:])
    return starts


def _where(present: np.ndarray, values: np.ndarray) -> pl.Series:
    return pl.Series(_array(values, _bits(present)))


def _lists(present: np.ndarray, starts: np.ndarray, items: np.ndarray) -> pl.Series:
    schema, buffers = nanoarrow.large_list(_ARROW_TYPES[items.dtype]), [_bits(present), starts]
    return pl.Series(nanoarrow.c_array_from_buffers(schema, len(present), buffers, children=[_array(items)]))


def _array(values: np.ndarray, present: np.ndarray | None = None) -> Any:
    buffers = [present, _bits(values) if values.dtype == bool else values]
    return nanoarrow.c_array_from_buffers(_ARROW_TYPES[values.dtype], len(values), buffers)


def _bits(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, bitorder="little")
