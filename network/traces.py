"""Traces: a link's bandwidth, delay and loss as they change over time, which is known beforehand."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from swaynet.network.description import UNLIMITED, Network
from swaynet.primitives.jit import outlined_kernel
from swaynet.primitives.structs import Counter, FloatRows, Floats, IntRows, Ints, Struct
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
    sender: Ints
    bandwidth: Floats
    uplink: Floats
    holds_until: Counter  # of the value that was last looked up

    @classmethod
    def of(cls, tracks: Sequence[Track], network: Network) -> Self:
        offsets = np.cumsum([0, *(len(track.ticks) for track in tracks)])
        entries = np.concatenate(
            [
                np.column_stack(
                    [track.arcs, np.full(len(track.arcs), k), track.low + offsets[k], track.high + offsets[k]]
                )
                for k, track in enumerate(tracks)
            ]
        )
        entries = entries[np.lexsort((-entries[:, 1], entries[:, 0]))]
        rows = [np.concatenate([getattr(track, name) for track in tracks]) for name in ("ticks", "values")]
        return cls(
            first=np.searchsorted(entries[:, 0], np.arange(network.graph.arc_count + 1)),
            entries=entries[:, 1:],
            timing=[track[-4:] for track in tracks],
            ticks=rows[0],
            values=rows[1],
            sender=network.graph.sender,
            bandwidth=network.bandwidth,
            uplink=network.uplink,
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


def end_of_try(traces: Traces, arc: int, start: int, bits: int) -> int:
    """Returns when the integral of the arc's rate from `start` reaches `bits`, or NEVER."""
    left, now, idle_turns, uplink = float(bits), start, 0, traces.uplink[traces.sender[arc]]
    while now != NEVER and idle_turns < _MOST_IDLE_TURNS + len(traces.ticks):
        rate = _look_up(traces, BANDWIDTH, arc, now)
        if rate == UNTRACED:
            rate = np.inf if traces.bandwidth[arc] == UNLIMITED else traces.bandwidth[arc]
        if uplink != UNLIMITED and uplink < rate:
            rate = uplink
        if rate == np.inf:
            return now
        span = traces.holds_until - now
        # Half a tick spares a try that just fits a wait, over a rounding error, through an outage after it.
        if rate > 0 and (traces.holds_until == NEVER or left / rate * TICKS_PER_UNIT <= span + 0.5):
            return after(now, rounded_ticks(left / rate))
        left, idle_turns = left - rate * (span / TICKS_PER_UNIT), 0 if rate > 0 else idle_turns + 1
        now = traces.holds_until
    return NEVER
