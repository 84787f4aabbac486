"""The columns into which kernels write events."""

import functools
from collections.abc import Callable, Hashable
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl

from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Counter, FloatRows, Floats, InPython, IntRows, Ints, Struct, grown


class EventKind(NamedTuple):
    """The `columns` by which a script can pick such events. A log of faults leaves the routine ones out."""

    columns: tuple[str, ...]
    is_routine: bool = False
    is_fault: bool = False


_MESSAGE = ("sender", "receiver", "version")
_PASSAGE = ("bits", "queued", "tries", "transfer")
MODEL_EVENTS = {
    "send": EventKind((*_MESSAGE, "bits", "queued", "tries"), is_routine=True),
    "deliver": EventKind((*_MESSAGE, "sent_at", "late", *_PASSAGE), is_routine=True),
    "drop": EventKind((*_MESSAGE, "sent_at", "reason", *_PASSAGE)),
    "update": EventKind(("agent", "version", "step_size", "waited", "waited_for"), is_routine=True),
    "timeout": EventKind(("agent", "version")),
    **dict.fromkeys(("crash", "recover"), EventKind(("agent",), is_fault=True)),
    **dict.fromkeys(("cut", "restore"), EventKind(("sender", "receiver"), is_fault=True)),
}
SEND, DELIVER, DROP, UPDATE, TIMEOUT, CRASH, RECOVER, CUT, RESTORE = range(len(MODEL_EVENTS))
# Only in a protocol's run. In any other, a script's own events may have these names.
PROTOCOL_EVENTS = {
    "wait": EventKind(("agent", "version", "reason"), is_routine=True),
    "receive": EventKind((*_MESSAGE, "waited", "late"), is_routine=True),
    "assign": EventKind(("agent", "version"), is_routine=True),
}
WAIT, RECEIVE, ASSIGN = range(len(MODEL_EVENTS), len(MODEL_EVENTS) + len(PROTOCOL_EVENTS))
WAIT_REASONS = ("message", "compute", "sleep", "other")
# For the other kinds of fault. A script's own events may have these names too.
FAULT_START, FAULT_END = "fault_start", "fault_end"
ABSENT = -1
LIE = "lie"  # the `reason` of a send that is one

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
        "missing_peers": pl.List(pl.Int32),
        "waited_for": pl.Int32(),
        "late": pl.Boolean(),
        "bits": pl.Int64(),
        "queued": pl.Float64(),
        "tries": pl.Int32(),
    }
)
# The log of a run with pipes has more columns, and so has that of a protocol's.
PIPE_COLUMNS = {"transfer": pl.Float64(), "pipe": pl.String()}
PROTOCOL_COLUMNS = {"process": pl.Int32(), "message": pl.Int64(), "tag": pl.String()}
FULL_SCHEMA = pl.Schema({**EVENT_SCHEMA, **PIPE_COLUMNS, **PROTOCOL_COLUMNS})
Label: TypeAlias = tuple[int, int, int, Hashable]  # a row of the buffer, and those three for it
_TICKS, _COUNT, _EXTRA = 5, 6, 7
_PART_ROWS = 100_000
_PART_NUMBERS = 1_000_000


def event_kinds(has_protocol: bool) -> dict[str, EventKind]:
    return MODEL_EVENTS | PROTOCOL_EVENTS if has_protocol else MODEL_EVENTS


def log_schema(has_pipes: bool, has_protocol: bool) -> pl.Schema:
    further = (PIPE_COLUMNS if has_pipes else {}) | (PROTOCOL_COLUMNS if has_protocol else {})
    return pl.Schema({**EVENT_SCHEMA, **further})


class EventBuffer(Struct):
    """Events that are not yet in the log. `note` adds a row, and the functions below it complete that row.

    `rows` holds tick, kind, agent or sender, receiver and version. To keep it narrow, kinds share the rest:

    kind      _TICKS               _COUNT               _EXTRA
    send      whether it is a lie  its tries, if known  its bits
    deliver   when it was sent     whether it is late   whether it has a row in `passages`
    drop      when it was sent     the reason           the same
    update    its wait             the values it used   whose message ended the wait
    timeout   a protocol's wait    the peers it lacks
    wait                           the peers it names   the reason
    receive   its wait             whether it is late
    """

    logs_traffic: bool
    logs_faults: bool
    margin: int  # the most that one agent's turn can add
    most_used: int  # by one update
    count: Counter
    rows: IntRows
    passages: IntRows  # beside `rows`, in a run with pipes
    pipe_name: InPython[Callable[[int], str]]
    update_count: Counter
    step_sizes: Floats
    thetas: FloatRows
    used_count: Counter
    used: IntRows  # peer, version
    used_weights: Floats
    missing_count: Counter
    missing: Ints

    @classmethod
    def of(cls, level: str, most_at_once: int, theta_width: int) -> Self:
        margin = 2 * most_at_once + 4
        size = 0 if level == "off" else _PART_ROWS + margin
        updates = min(size, _PART_NUMBERS // max(theta_width, 1) + 2)
        return cls(
            logs_traffic=level == "all",
            logs_faults=level != "off",
            margin=margin,
            most_used=margin,
            rows=np.empty((size, 8), np.int64),
            passages=np.empty((0, 6), np.int64),
            step_sizes=np.empty(updates),
            thetas=np.empty((updates, theta_width)),
            used=np.empty((size, 2), np.int64),
            used_weights=np.empty(size),
            missing=np.empty(size, np.int64),
        )

    def allow_passages(self, pipe_name: Callable[[int], str]) -> None:
        if not len(self.passages):
            self.passages, self.pipe_name = (
                np.zeros((len(self.rows), 6), np.int64),
                functools.cache(pipe_name),
            )

    def allow_updates_to_use(self, messages: int) -> None:
        if self.logs_faults and messages > self.most_used:
            size, self.most_used = len(self.used) + messages - self.most_used, messages
            self.used, self.used_weights = grown(self.used, size), grown(self.used_weights, size)


@kernel
def note(buffer: EventBuffer, tick: int, kind: int, who: int, receiver: int, version: int) -> None:
    row = buffer.count
    buffer.count = row + 1
    buffer.rows[row, 0] = tick
    buffer.rows[row, 1] = kind
    buffer.rows[row, 2] = who
    buffer.rows[row, 3] = receiver
    buffer.rows[row, 4] = version
    buffer.rows[row, _TICKS] = 0
    buffer.rows[row, _COUNT] = 0
    buffer.rows[row, _EXTRA] = 0


@kernel
def note_transmission(buffer: EventBuffer, tries: int, bits: int) -> None:
    buffer.rows[buffer.count - 1, _COUNT] = tries
    buffer.rows[buffer.count - 1, _EXTRA] = bits


@kernel
def note_lie(buffer: EventBuffer) -> None:
    buffer.rows[buffer.count - 1, _TICKS] = 1


@kernel
def note_passage(buffer: EventBuffer, bits: int, queued: int, tries: int, transfer: int, pipe: int) -> None:
    row = buffer.count - 1
    buffer.rows[row, _EXTRA] = 1
    buffer.passages[row, 0] = bits
    buffer.passages[row, 1] = queued
    buffer.passages[row, 2] = tries
    buffer.passages[row, 3] = transfer
    buffer.passages[row, 4] = pipe
    buffer.passages[row, 5] = ABSENT


@kernel
def note_crashed_sender(buffer: EventBuffer) -> None:
    buffer.passages[buffer.count - 1, 5] = buffer.rows[buffer.count - 1, 2]


@kernel
def note_arrival(buffer: EventBuffer, sent_at: int, is_late: bool) -> None:
    buffer.rows[buffer.count - 1, _TICKS] = sent_at
    buffer.rows[buffer.count - 1, _COUNT] = 1 if is_late else 0


@kernel
def note_drop(buffer: EventBuffer, sent_at: int, reason: int) -> None:
    buffer.rows[buffer.count - 1, _TICKS] = sent_at
    buffer.rows[buffer.count - 1, _COUNT] = reason


@kernel
def note_wait(buffer: EventBuffer, waited: int, waited_for: int) -> None:
    buffer.rows[buffer.count - 1, _TICKS] = waited
    buffer.rows[buffer.count - 1, _EXTRA] = waited_for


@kernel
def note_missing(buffer: EventBuffer, peer: int) -> None:
    buffer.rows[buffer.count - 1, _COUNT] += 1
    buffer.missing[buffer.missing_count] = peer
    buffer.missing_count += 1


@kernel
def note_used(buffer: EventBuffer, peer: int, version: int, weight: float) -> None:
    buffer.rows[buffer.count - 1, _COUNT] += 1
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
        buffer.count + buffer.margin > len(buffer.rows)
        or buffer.missing_count + buffer.margin > len(buffer.missing)
        or buffer.used_count + buffer.most_used > len(buffer.used)
        or buffer.update_count + 1 >= len(buffer.step_sizes)
    )
