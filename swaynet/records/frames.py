"""Turning the buffer that kernels fill into a frame of events."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from swaynet.network.links import DROP_REASONS
from swaynet.primitives.ticks import to_time
from swaynet.records.buffer import ABSENT, DELIVER, DROP, EVENT_SCHEMA, SEND, TIMEOUT, UPDATE, EventBuffer


def take_frame(buffer: EventBuffer, names: Sequence[str], details: Mapping[int, str]) -> pl.DataFrame:
    """Empties the buffer. `names` gives each kind's name, and `details` are by row."""
    tick, kind, who, receiver, version, ticks, small, extra = buffer.rows[: buffer.count].T.copy()
    is_send, is_update, is_timeout, on_link = (
        kind == SEND,
        kind == UPDATE,
        kind == TIMEOUT,
        receiver != ABSENT,
    )
    peers, versions = buffer.used[: buffer.used_count].T.copy()
    used = {
        "used_peers": peers.astype(np.int32),
        "used_versions": versions,
        "used_weights": buffer.used_weights[: buffer.used_count].copy(),
    }
    missing = {"missing_peers": buffer.missing[: buffer.missing_count].astype(np.int32)}
    thetas = buffer.thetas[: buffer.update_count]
    of_updates = {
        **_lists(used, small[is_update]),
        "step_size": pl.Series(buffer.step_sizes[: buffer.update_count].copy()),
        "theta": pl.Series(thetas.copy()).cast(pl.List(pl.Float64))
        if thetas.size
        else pl.Series(dtype=pl.List(pl.Float64)).extend_constant(None, len(thetas)),
    }
    columns: dict[str, Any] = {
        "time": to_time(tick),
        "tick": tick,
        "event": pl.Series(names).gather(kind),
        "agent": _where(~on_link & (who != ABSENT), who),
        "sender": _where(on_link, who),
        "receiver": _where(on_link, receiver),
        "version": _where(version != ABSENT, version),
        "sent_at": _where((kind == DELIVER) | (kind == DROP), to_time(ticks)),
        "reason": pl.Series(DROP_REASONS).gather(_where(kind == DROP, small)),
        "waited": _where(is_update, to_time(ticks)),
        "details": pl.Series(dtype=pl.String).extend_constant(None, buffer.count),
        "waited_for": _where(is_update & (extra != ABSENT), extra),
        "late": _where(kind == DELIVER, small != 0),
        "bits": _where(is_send, extra),
        "queued": _where(is_send, to_time(ticks)),
        "tries": _where(is_send, small),
        **_spread(of_updates, is_update),
        **_spread(_lists(missing, small[is_timeout]), is_timeout),
    }
    if details:
        columns["details"].scatter(list(details), list(details.values()))
    buffer.count = buffer.update_count = buffer.used_count = buffer.missing_count = 0
    return pl.DataFrame({name: columns[name] for name in EVENT_SCHEMA}).cast(EVENT_SCHEMA)


def _lists(items: dict[str, np.ndarray], lengths: np.ndarray) -> dict[str, pl.Series]:
    """Cuts flat columns into lists of these lengths."""
    owner = pl.Series(np.repeat(np.arange(len(lengths)), lengths)).set_sorted()
    grouped = pl.DataFrame({"owner": owner, **items}).group_by("owner", maintain_order=True)
    lists = grouped.agg(pl.all()).drop("owner")
    # Those without items share one empty list, added at the end.
    lists = pl.concat([lists, pl.DataFrame({name: [[]] for name in lists.columns}, schema=lists.schema)])
    rows = np.where(lengths > 0, np.cumsum(lengths > 0) - 1, len(lists) - 1)
    return {column.name: column.rechunk().gather(rows) for column in lists}


def _spread(columns: dict[str, pl.Series], present: np.ndarray) -> dict[str, pl.Series]:
    # Polars gathers several times as fast from one chunk, and with its own type of index.
    rows = _where(present, np.cumsum(present, dtype=np.uint32) - 1)
    return {name: column.rechunk().gather(rows) for name, column in columns.items()}


def _where(present: np.ndarray, values: Any) -> pl.Series:
    return pl.select(pl.when(pl.Series(present)).then(pl.Series(values))).to_series()
