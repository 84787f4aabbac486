"""Traces: a link's bandwidth, delay and loss as they change over time, which is known beforehand."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.structs import Counter, FloatRows, IntRows, Ints, Register, Struct
from swaynet.primitives.ticks import NEVER, TICKS_PER_UNIT, after, rounded_ticks

TRACED = ("bandwidth", "delay", "loss")
BANDWIDTH, DELAY, LOSS = range(3)
UNTRACED = -1.0
_MOST_IDLE_TURNS = 1_000_000  # beyond the rows. A trace that repeats with no rate at all has no other end


class Track(NamedTuple):
    """One trace. Arc `arcs[k]` follows the rows from `low[k]` up to `high[k]` of `ticks` and `values`.

    It holds from `begins` for `length`, and again after each `every`. Meanwhile its rows start over after
    each `period`. Those two are 0 if it does not repeat.
    """

    arcs: Ints
    low: Ints
    high: Ints
    ticks: Ints
    values: FloatRows
    begins: int
    length: int
    every: int
    period: int

    @property
    def gives(self) -> np.ndarray:
        """For each of its arcs, whether any row has a bandwidth, a delay and a loss."""
        counts = np.cumsum(np.vstack([np.zeros(3, bool), self.values != UNTRACED]), axis=0)
        return counts[self.high] > counts[self.low]


class Traces(Struct):
    first: Ints  # each arc's entries, the latest fault's first
    entries: IntRows  # track, low, high
    timing: IntRows  # for each track: begins, length, every, period
    ticks: Ints
    values: FloatRows
    holds_until: Counter  # of the value that was last looked up
    bits_left: Register  # where the last try that was followed stopped

    @classmethod
    def of(cls, tracks: Sequence[Track], arc_count: int) -> Self:
        offsets = np.cumsum([0, *(len(track.ticks) for track in tracks)])
        each = [
            np.column_stack(
                [track.arcs, np.full(len(track.arcs), k), track.low + offsets[k], track.high + offsets[k]]
            )
            for k, track in enumerate(tracks)
        ]
        entries = np.concatenate([np.zeros((0, 4), np.int64), *each])
        entries = entries[np.lexsort((-entries[:, 1], entries[:, 0]))]
        return cls(
            first=np.searchsorted(entries[:, 0], np.arange(arc_count + 1)),
            entries=entries[:, 1:],
            timing=np.array([track[-4:] for track in tracks], np.int64).reshape(-1, 4),
            ticks=np.concatenate([np.zeros(0, np.int64), *(track.ticks for track in tracks)]),
            values=np.concatenate([np.zeros((0, 3)), *(track.values for track in tracks)]),
        )


def traced_value(traces: Traces, quantity: int, arc: int, now: int) -> float:
    """Returns the value of the latest trace that gives one, or UNTRACED."""
    return _look_up(traces, quantity, arc, now)


@outlined_kernel
def _look_up(traces: Traces, quantity: int, arc: int, now: int) -> float:
    traces.holds_until = NEVER
    for entry in range(traces.first[arc], traces.first[arc + 1]):
        track, first_row, last_row = (
            traces.entries[entry, 0],
            traces.entries[entry, 1],
            traces.entries[entry, 2],
        )
        passed, length = now - traces.timing[track, 0], traces.timing[track, 1]
        every, period = traces.timing[track, 2], traces.timing[track, 3]
        if passed < 0:
            _changes_in(traces, now, -passed)
            continue
        if every:
            passed %= every
            _changes_in(traces, now, every - passed)
        if passed >= length:
            continue
        _changes_in(traces, now, length - passed)
        if period:
            passed %= period
            _changes_in(traces, now, period - passed)
        low, high = first_row, last_row
        while low < high:  # to the first row that is still to come
            middle = (low + high) >> 1
            if traces.ticks[middle] <= passed:
                low = middle + 1
            else:
                high = middle
        if low < last_row:
            _changes_in(traces, now, traces.ticks[low] - passed)
        if low > first_row and traces.values[low - 1, quantity] != UNTRACED:
            return traces.values[low - 1, quantity]
    return UNTRACED


@outlined_kernel
def _changes_in(traces: Traces, now: int, ticks: int) -> None:
    if after(now, ticks) < traces.holds_until:
        traces.holds_until = after(now, ticks)


@outlined_kernel
def traced_rate(traces: Traces, arc: int, now: int, usual: float) -> float:
    """Returns an arc's rate, which is the `usual` one where no trace gives any. A 0 holds until it ends."""
    rate = _rate(traces, arc, now, usual)
    for _ in range(_MOST_IDLE_TURNS + len(traces.ticks)):
        later = traces.holds_until
        if rate > 0 or later == NEVER or _rate(traces, arc, later, usual) > 0:
            traces.holds_until = later
            return rate
    traces.holds_until = NEVER
    return rate


@kernel
def _rate(traces: Traces, arc: int, now: int, usual: float) -> float:
    rate = _look_up(traces, BANDWIDTH, arc, now)
    return usual if rate == UNTRACED else rate


@outlined_kernel
def end_of_try(traces: Traces, arc: int, start: int, stop: int, bits: float, usual: float) -> int:
    """Returns when the integral of the arc's rate from `start` reaches `bits`, or NEVER if not by `stop`."""
    now, idle_turns, traces.bits_left = start, 0, 0.0
    while now < stop and idle_turns < _MOST_IDLE_TURNS + len(traces.ticks):
        rate = _rate(traces, arc, now, usual)
        until = traces.holds_until if traces.holds_until < stop else stop
        # Half a tick spares a try that just fits a wait, over a rounding error, through an outage after it.
        if rate > 0 and (until == NEVER or bits / rate * TICKS_PER_UNIT <= until - now + 0.5):
            return after(now, rounded_ticks(bits / rate))
        bits, idle_turns = bits - rate * ((until - now) / TICKS_PER_UNIT), 0 if rate > 0 else idle_turns + 1
        now = until
    traces.bits_left = bits
    return NEVER
