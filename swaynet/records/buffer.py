"""The columns into which kernels write events, and their conversion to a frame."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from swaynet.network.links import DROP_REASONS
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Counter, FloatRows, Floats, IntRows, Struct
from swaynet.primitives.ticks import to_time

MODEL_EVENTS = ("send", "deliver", "drop", "update", "timeout", "crash", "recover", "cut", "restore")
SEND, DELIVER, DROP, UPDATE, TIMEOUT = range(5)
ABSENT = -1

EVENT_SCHEMA = pl.Schema(
    {
        "time": pl.Float64(),
        "tick": pl.Int64(),
        "event": pl.String(),
        "agent": pl.Int32(),
        "sender": pl.Int32(),
        "receiver": pl.Int32(),
        "version": pl.Int64(),
        "sent_at": pl.Float64(),
        "reason": pl.String(),
        "step_size": pl.Float64(),
        "waited": pl.Float64(),
        "used_peers": pl.List(pl.Int32),
        "used_versions": pl.List(pl.Int64),
        "used_weights": pl.List(pl.Float64),
        "theta": pl.List(pl.Float64),
        "details": pl.String(),
    }
)
_PART_ROWS = 100_000
_PART_NUMBERS = 1_000_000


class EventBuffer(Struct):
    """`rows` holds tick, kind, agent or sender, receiver, version, a span of ticks, and a small number.

    The span is the sending tick of a message or the wait of an update. The small number is the
    reason for a drop or the count of values that an update used.
    """

    logs_traffic: bool
    logs_faults: bool
    margin: int  # the most that one agent's turn can add
    count: Counter
    rows: IntRows
    update_count: Counter
    step_sizes: Floats
    thetas: FloatRows
    used_count: Counter
    used: IntRows  # peer, version
    used_weights: Floats

    @classmethod
    def of(cls, level: str, max_degree: int, theta_width: int) -> Self:
        margin = 2 * max_degree + 4
        size = 0 if level == "off" else _PART_ROWS + margin
        updates = min(size, _PART_NUMBERS // max(theta_width, 1) + 2)
        return cls(
            logs_traffic=level == "all",
            logs_faults=level != "off",
            margin=margin,
            rows=np.empty((size, 7), np.int64),
            step_sizes=np.empty(updates),
            thetas=np.empty((updates, theta_width)),
            used=np.empty((size, 2), np.int64),
            used_weights=np.empty(size),
        )

    def take(self, names: Sequence[str], details: Mapping[int, str]) -> pl.DataFrame:
        """Empties the buffer into a frame. `names` gives each kind's name, and `details` are by row."""
        tick, kind, who, receiver, version, span, small = self.rows[: self.count].T.copy()
        is_update, on_link = kind == UPDATE, receiver != ABSENT
        # Polars gathers several times as fast from one chunk, and with its own type of index.
        update_number = _where(is_update, np.cumsum(is_update, dtype=np.uint32) - 1)
        columns: dict[str, Any] = {
            "time": to_time(tick),
            "tick": tick,
            "event": pl.Series(names).gather(kind),
            "agent": _where(~on_link & (who != ABSENT), who),
            "sender": _where(on_link, who),
            "receiver": _where(on_link, receiver),
            "version": _where(version != ABSENT, version),
            "sent_at": _where((kind == DELIVER) | (kind == DROP), to_time(span)),
            "reason": pl.Series(DROP_REASONS).gather(_where(kind == DROP, small)),
            "waited": _where(is_update, to_time(span)),
            "details": pl.Series(dtype=pl.String).extend_constant(None, self.count),
        }
        for name, column in self._updates(small[is_update]).items():
            columns[name] = column.rechunk().gather(update_number)
        if details:
            columns["details"].scatter(list(details), list(details.values()))
        self.count = self.update_count = self.used_count = 0
        return pl.DataFrame({name: columns[name] for name in EVENT_SCHEMA}).cast(EVENT_SCHEMA)

    def _updates(self, lengths: np.ndarray) -> dict[str, pl.Series]:
        """The columns that only updates have, with a row for each update."""
        peers, versions = self.used[: self.used_count].T.copy()
        used = pl.DataFrame(
            {
                "update": pl.Series(np.repeat(np.arange(len(lengths)), lengths)).set_sorted(),
                "used_peers": peers.astype(np.int32),
                "used_versions": versions,
                "used_weights": self.used_weights[: self.used_count].copy(),
            }
        )
        lists = used.group_by("update", maintain_order=True).agg(pl.all()).drop("update")
        # Updates that used nothing share one empty list, added at the end.
        lists = pl.concat([lists, pl.DataFrame({name: [[]] for name in lists.columns}, schema=lists.schema)])
        rows = np.where(lengths > 0, np.cumsum(lengths > 0) - 1, len(lists) - 1)
        thetas = self.thetas[: len(lengths)]
        return {
            **{column.name: column.rechunk().gather(rows) for column in lists},
            "step_size": pl.Series(self.step_sizes[: len(lengths)].copy()),
            "theta": pl.Series(thetas.copy()).cast(pl.List(pl.Float64))
            if thetas.size
            else pl.Series(dtype=pl.List(pl.Float64)).extend_constant(None, len(lengths)),
        }


def _where(present: np.ndarray, values: Any) -> pl.Series:
    return pl.select(pl.when(pl.Series(present)).then(pl.Series(values))).to_series()


@kernel
def note(
    buffer: EventBuffer, tick: int, kind: int, who: int, receiver: int, version: int, span: int, small: int
) -> None:
    row = buffer.count
    buffer.count = row + 1
    buffer.rows[row, 0] = tick
    buffer.rows[row, 1] = kind
    buffer.rows[row, 2] = who
    buffer.rows[row, 3] = receiver
    buffer.rows[row, 4] = version
    buffer.rows[row, 5] = span
    buffer.rows[row, 6] = small


@kernel
def note_used(buffer: EventBuffer, peer: int, version: int, weight: float) -> None:
    buffer.used[buffer.used_count, 0] = peer
    buffer.used[buffer.used_count, 1] = version
    buffer.used_weights[buffer.used_count] = weight
    buffer.used_count += 1


@kernel
def note_decision(buffer: EventBuffer, step_size: float, state: FloatRows, agent: int) -> None:
    buffer.step_sizes[buffer.update_count] = step_size
    for k in range(buffer.thetas.shape[1]):
        buffer.thetas[buffer.update_count, k] = state[agent, k]
    buffer.update_count += 1


@kernel
def is_nearly_full(buffer: EventBuffer) -> bool:
    return buffer.logs_faults and (
        max(buffer.count, buffer.used_count) + buffer.margin > len(buffer.rows)
        or buffer.update_count + 1 >= len(buffer.step_sizes)
    )
