"""The lines of the directions that have a pipe. The first message in each is in transfer, try after try."""

from typing import Annotated, Self, TypeAlias

import numpy as np

from swaynet.network.messages import NONE, Messages
from swaynet.network.pipes import UNLIMITED, Paths
from swaynet.network.sharing import FIXED, Sharing, join, leave, set_capacity, share_out
from swaynet.network.traces import BANDWIDTH, Traces, end_of_try, traced_rate
from swaynet.network.transmission import (
    CONGESTED,
    IN_LINE,
    LOST,
    NO_LINE,
    REPLACED,
    TRAVELS,
    Transmitter,
    follows_trace,
    is_try_lost,
    losses_now,
    scaled_size,
)
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.structs import Counter, Floats, Ints, Pack, Struct
from swaynet.primitives.ticks import NEVER, TICKS_PER_UNIT, after, rounded_ticks
from swaynet.primitives.timers import Timers, first_item, first_tick, set_timer

EMPTY, TRYING, PAUSING = range(3)
_PerLine: TypeAlias = Annotated[Ints, Pack("line")]
_BitsPerLine: TypeAlias = Annotated[Floats, Pack("line")]
_PerMessage: TypeAlias = Annotated[Ints, Pack("message")]
_ChancePerMessage: TypeAlias = Annotated[Floats, Pack("message")]


class Transfers(Struct):
    """A line is a chain of messages. Those that are done with theirs form one more, until they are taken.

    Unless it `shares`, each arc has only its own pipe, and no rate depends on another.
    """

    transmitter: Transmitter
    messages: Messages
    traces: Traces
    timers: Timers
    shares: bool
    sharing: Sharing
    pipe_rates: Floats  # an arc's own pipe has the arc's number
    max_wait: int
    lined_count: Counter  # of the messages in all lines
    first_leaving: Counter
    last_leaving: Counter

    phase: _PerLine
    head: _PerLine
    tail: _PerLine
    ends_at: _PerLine  # of the try or the pause
    changes_at: _PerLine  # of the trace, where the arc shares pipes
    integrates: _PerLine  # whether it follows a trace on a pipe of its own. `rate` then fills the gaps
    rate: _BitsPerLine
    left: _BitsPerLine  # of the try, at the tick `since`
    since: _PerLine
    held_by: _PerLine  # the bottleneck
    held_since: _PerLine
    # Sums over the run. Ticks are floats too, since the waits of a growing line overflow an integer.
    waiting: _BitsPerLine
    begun: _BitsPerLine
    passed: _BitsPerLine
    ended_count: _PerLine  # of the transfers that are over, which the next two are about
    queued_ticks: _BitsPerLine
    transfer_ticks: _BitsPerLine
    alone_ticks: _PerLine  # in transfer while nothing was shared

    has_line: _PerMessage
    size: _PerMessage
    attempt: _PerMessage
    delay: _PerMessage
    loss: _ChancePerMessage
    after_good: _ChancePerMessage
    after_bad: _ChancePerMessage
    route_loss: _ChancePerMessage
    tries: _PerMessage
    queued: _PerMessage
    transfer: _PerMessage  # the ticks from its first try's beginning until it left
    pipe: _PerMessage  # its bottleneck for the longest stretch
    held_for: _PerMessage
    fate: _PerMessage

    @classmethod
    def of(cls, transmitter: Transmitter, messages: Messages, pipe_rates: Floats) -> Self:
        arcs = len(transmitter.sender)
        transfers = cls(
            transmitter=transmitter,
            messages=messages,
            traces=transmitter.traces or Traces.of([], 0),
            timers=Timers.of(arcs),
            sharing=Sharing.of(Paths.joined(0, []), np.zeros(0)),
            pipe_rates=pipe_rates,
            max_wait=NEVER,
            first_leaving=NONE,
            held_by=np.full(arcs, NONE),
            size=[],
        )
        transfers.make_room()
        return transfers

    def make_room(self) -> None:
        if len(self.size) < len(self.messages.arc):
            self.resize("size", len(self.messages.arc))


def enter_line(transfers: Transfers, message: int, fate: int, attempt: int, delay: int, now: int) -> int:
    """Takes a message that is sent, with its `fate` so far. Returns IN_LINE, NO_LINE or why it is dropped."""
    transmitter, messages, arc = transfers.transmitter, transfers.messages, transfers.messages.arc[message]
    is_busy = transfers.phase[arc] != EMPTY
    transfers.has_line[message] = is_busy or _has_pipe(transfers, arc, now)
    if not transfers.has_line[message]:
        return NO_LINE
    size = scaled_size(messages.bits[message], transmitter.model_bits, transmitter.model_size)
    transfers.size[message], transfers.pipe[message] = size, NONE
    transfers.tries[message] = transfers.queued[message] = transfers.transfer[message] = 0
    if fate != TRAVELS:
        return fate
    if is_busy and transfers.max_wait == 0:
        transfers.pipe[message] = transfers.held_by[arc]
        return CONGESTED
    transfers.attempt[message], transfers.delay[message] = attempt, delay
    loss, after_good, after_bad, route_loss = losses_now(transmitter, arc, now)
    transfers.loss[message], transfers.route_loss[message] = loss, route_loss
    transfers.after_good[message], transfers.after_bad[message] = after_good, after_bad
    transfers.lined_count += 1
    transfers.waiting[arc] += size
    messages.following[message] = NONE
    if is_busy:
        messages.following[transfers.tail[arc]] = message
    else:
        transfers.head[arc] = message
        _begin_try(transfers, arc, now)
    transfers.tail[arc] = message
    if not is_busy or transfers.max_wait != NEVER:
        _plan(transfers, arc, now)
        _publish(transfers, now)
    return IN_LINE


def leave_line(transfers: Transfers, now: int) -> int:
    """Returns a message that is done with its line now, or NONE. The transmitter has its fate and arrival."""
    while transfers.first_leaving == NONE and first_tick(transfers.timers) <= now:
        _attend(transfers, first_item(transfers.timers), now)
    message = transfers.first_leaving
    if message != NONE:
        transfers.first_leaving = transfers.messages.following[message]
        transfers.lined_count -= 1
        transfers.transmitter.fate = transfers.fate[message]
        transfers.transmitter.arrives_at = after(now, transfers.delay[message])
    _publish(transfers, now)
    return message


def empty_line(transfers: Transfers, arc: int, reason: int, now: int) -> None:
    """Drops all that is in a line. A transfer that ends at this very tick is through."""
    if transfers.phase[arc] == EMPTY:
        return
    if transfers.phase[arc] == TRYING and transfers.ends_at[arc] == now:
        _end_try(transfers, arc, now)
    elif transfers.phase[arc] == TRYING:
        _catch_up(transfers, arc, now)
        _end_stretch(transfers, arc, now)
    while transfers.head[arc] != NONE:
        message = transfers.head[arc]
        transfers.head[arc] = transfers.messages.following[message]
        _let_go(transfers, message, reason, now)
    _rest(transfers, arc, EMPTY, now)
    _plan(transfers, arc, now)
    _publish(transfers, now)


def drop_waiting(transfers: Transfers, arc: int, now: int) -> None:
    """Drops all that is in a line behind the message in transfer."""
    while transfers.phase[arc] != EMPTY and transfers.tail[arc] != transfers.head[arc]:
        _drop_second(transfers, arc, REPLACED, now)
    _plan(transfers, arc, now)
    _publish(transfers, now)


def recall_passage(transfers: Transfers, message: int) -> int:
    """Tells whether a message had a line. If so, the transmitter has what became of it there."""
    transmitter = transfers.transmitter
    if not transfers.has_line[message]:
        return 0
    transmitter.size, transmitter.tries = transfers.size[message], transfers.tries[message]
    transmitter.queued, transmitter.transfer = transfers.queued[message], transfers.transfer[message]
    transmitter.pipe = transfers.pipe[message]
    return 1


def share_pipes(transfers: Transfers, now: int) -> None:
    """Gives the transfers their rates after all the changes of an instant."""
    sharing = transfers.sharing
    if not sharing.changed_count:
        return
    for place in range(share_out(sharing, now)):
        arc = sharing.changed[place]
        if sharing.state[arc] != FIXED:
            continue
        if sharing.bottleneck[arc] != transfers.held_by[arc]:
            _end_stretch(transfers, arc, now)
            transfers.held_by[arc] = sharing.bottleneck[arc]
        if sharing.rate[arc] != transfers.rate[arc]:
            _catch_up(transfers, arc, now)
            transfers.rate[arc] = sharing.rate[arc]
            _time_try(transfers, arc, now)
            _plan(transfers, arc, now)
    _publish(transfers, now)


def follow_pipe(transfers: Transfers, pipe: int, now: int) -> None:
    """Takes note that a pipe's rate has changed or, for an arc's own, that `max_wait` may have."""
    if pipe >= len(transfers.phase):
        sharing, first = transfers.sharing, transfers.sharing.first_member[pipe]
        set_capacity(sharing, pipe, transfers.pipe_rates[pipe], now)
        for place in range(first, first + sharing.member_count[pipe]):  # a pause may begin or end
            _follow_own_rate(transfers, sharing.arc[sharing.members[place]], now)
            _plan(transfers, sharing.arc[sharing.members[place]], now)
    elif transfers.phase[pipe] != EMPTY:
        if transfers.phase[pipe] == TRYING and transfers.shares:
            _follow_own_rate(transfers, pipe, now)
        elif transfers.phase[pipe] == TRYING:
            _catch_up(transfers, pipe, now)
            _take_own_rate(transfers, pipe)
            if transfers.ends_at[pipe] != now:
                _time_try(transfers, pipe, now)
        _plan(transfers, pipe, now)
    transfers.transmitter.lines_due_at = now


def follow_paths(transfers: Transfers, now: int) -> None:
    """Puts the transfers into the pipes of a `sharing` that is new."""
    for arc in range(len(transfers.phase)):
        if transfers.phase[arc] == TRYING:
            if transfers.integrates[arc]:
                _catch_up(transfers, arc, now)
                transfers.integrates[arc], transfers.rate[arc] = 0, -1.0  # so that any rate is a new one
            _follow_own_rate(transfers, arc, now)
            join(transfers.sharing, arc, now)
            _plan(transfers, arc, now)
            transfers.transmitter.lines_due_at = now


@kernel
def _publish(transfers: Transfers, now: int) -> None:
    has_leaving = transfers.first_leaving != NONE
    transfers.transmitter.lines_due_at = now if has_leaving else first_tick(transfers.timers)


@kernel
def _has_pipe(transfers: Transfers, arc: int, now: int) -> bool:
    if transfers.pipe_rates[arc] < UNLIMITED:
        return True
    if transfers.shares:
        for hop in range(transfers.sharing.first_hop[arc], transfers.sharing.first_hop[arc + 1]):
            if transfers.pipe_rates[transfers.sharing.pipe[hop]] < UNLIMITED:
                return True
    is_traced = follows_trace(transfers.transmitter, BANDWIDTH, arc)
    return is_traced and traced_rate(transfers.traces, arc, now, UNLIMITED) < UNLIMITED


@kernel
def _plan(transfers: Transfers, arc: int, now: int) -> None:
    """Sets the arc's timer to the next thing that happens in its line."""
    tick = NEVER
    if transfers.phase[arc] != EMPTY:
        tick = transfers.ends_at[arc]
        tick = transfers.changes_at[arc] if transfers.changes_at[arc] < tick else tick
        deadline = _deadline(transfers, arc)
        tick = tick if tick <= deadline else deadline if deadline > now else now
    set_timer(transfers.timers, arc, tick)


@kernel
def _deadline(transfers: Transfers, arc: int) -> int:
    """Returns when the oldest message that waits in a line will have waited for too long."""
    waiting = transfers.messages.following[transfers.head[arc]]
    if transfers.max_wait == NEVER or waiting == NONE:
        return NEVER
    return after(transfers.messages.sent_at[waiting], transfers.max_wait)


@kernel
def _attend(transfers: Transfers, arc: int, now: int) -> None:
    if transfers.changes_at[arc] <= now:
        _follow_own_rate(transfers, arc, now)
    if transfers.ends_at[arc] <= now:
        repeats = transfers.phase[arc] == TRYING and _end_try(transfers, arc, now)
        if repeats and transfers.transmitter.retry_after:
            _rest(transfers, arc, PAUSING, now)
            transfers.ends_at[arc] = after(now, transfers.transmitter.retry_after)
        elif transfers.head[arc] == NONE:
            _rest(transfers, arc, EMPTY, now)
        else:
            _begin_try(transfers, arc, now)
    while transfers.phase[arc] != EMPTY and _deadline(transfers, arc) <= now:
        _drop_second(transfers, arc, CONGESTED, now)
    _plan(transfers, arc, now)


@kernel
def _drop_second(transfers: Transfers, arc: int, reason: int, now: int) -> None:
    following, head = transfers.messages.following, transfers.head[arc]
    message = following[head]
    following[head] = following[message]
    if transfers.tail[arc] == message:
        transfers.tail[arc] = head
    _let_go(transfers, message, reason, now)


@kernel
def _begin_try(transfers: Transfers, arc: int, now: int) -> None:
    """Begins a try of the line's first message. One that follows another at once keeps that one's rate."""
    message = transfers.head[arc]
    size = float(transfers.size[message])
    if transfers.tries[message]:
        transfers.transmitter.resent += 1
    else:
        transfers.queued[message], transfers.held_for[message] = now - transfers.messages.sent_at[message], 0
        transfers.waiting[arc] -= size
    transfers.tries[message] += 1
    transfers.begun[arc] += size
    transfers.left[arc], transfers.since[arc], transfers.held_since[arc] = size, now, now
    if transfers.phase[arc] != TRYING:
        transfers.phase[arc], transfers.rate[arc], transfers.changes_at[arc] = TRYING, 0.0, NEVER
        if transfers.shares:
            transfers.integrates[arc] = 0
            _follow_own_rate(transfers, arc, now)
            join(transfers.sharing, arc, now)
        else:
            _take_own_rate(transfers, arc)
    _time_try(transfers, arc, now)


@kernel
def _end_try(transfers: Transfers, arc: int, now: int) -> bool:
    """Ends a try whose bits have passed. Returns whether the message stays for another."""
    message, transmitter = transfers.head[arc], transfers.transmitter
    transfers.passed[arc] += transfers.left[arc]
    _end_stretch(transfers, arc, now)
    losses = (
        transfers.loss[message],
        transfers.after_good[message],
        transfers.after_bad[message],
        transfers.route_loss[message],
    )
    is_lost = is_try_lost(transmitter, arc, transfers.attempt[message], transfers.tries[message] - 1, losses)
    if is_lost and transfers.tries[message] <= transmitter.retries:
        return True
    transfers.head[arc] = transfers.messages.following[message]
    _let_go(transfers, message, LOST if is_lost else TRAVELS, now)
    return False


@kernel
def _let_go(transfers: Transfers, message: int, fate: int, now: int) -> None:
    """Adds a message that has been taken out of its line to those that are leaving."""
    messages = transfers.messages
    arc, in_line = messages.arc[message], now - messages.sent_at[message]
    if transfers.tries[message]:
        transfers.transfer[message] = in_line - transfers.queued[message]
        transfers.ended_count[arc] += 1
        transfers.queued_ticks[arc] += transfers.queued[message]
        transfers.transfer_ticks[arc] += transfers.transfer[message]
    else:
        transfers.queued[message], transfers.pipe[message] = in_line, transfers.held_by[arc]
        transfers.waiting[arc] -= transfers.size[message]
    transfers.fate[message], messages.following[message] = fate, NONE
    if transfers.first_leaving == NONE:
        transfers.first_leaving = message
    else:
        messages.following[transfers.last_leaving] = message
    transfers.last_leaving = message


@kernel
def _rest(transfers: Transfers, arc: int, phase: int, now: int) -> None:
    """Takes the arc out of its pipes."""
    if transfers.shares and transfers.phase[arc] == TRYING:
        leave(transfers.sharing, arc, now)
    transfers.phase[arc], transfers.changes_at[arc] = phase, NEVER


@kernel
def _end_stretch(transfers: Transfers, arc: int, now: int) -> None:
    """Ends a stretch of time in which one pipe held the arc's transfer back."""
    message, lasted = transfers.head[arc], now - transfers.held_since[arc]
    if lasted > transfers.held_for[message]:
        transfers.held_for[message], transfers.pipe[message] = lasted, transfers.held_by[arc]
    if not transfers.shares:
        transfers.alone_ticks[arc] += lasted
    transfers.held_since[arc] = now


@kernel
def _take_own_rate(transfers: Transfers, arc: int) -> None:
    transfers.rate[arc], transfers.held_by[arc] = transfers.pipe_rates[arc], arc
    transfers.integrates[arc] = follows_trace(transfers.transmitter, BANDWIDTH, arc)


@kernel
def _follow_own_rate(transfers: Transfers, arc: int, now: int) -> None:
    rate, transfers.changes_at[arc] = transfers.pipe_rates[arc], NEVER
    # While it is paused its trace changes nothing, and one that repeats would keep a stalled run going.
    if follows_trace(transfers.transmitter, BANDWIDTH, arc) and not _is_paused(transfers.sharing, arc):
        rate = traced_rate(transfers.traces, arc, now, rate)
        transfers.changes_at[arc] = transfers.traces.holds_until
    if rate != transfers.sharing.capacity[arc]:
        set_capacity(transfers.sharing, arc, rate, now)


@kernel
def _is_paused(sharing: Sharing, arc: int) -> bool:
    """Tells whether a pipe that it shares has the rate 0."""
    for hop in range(sharing.first_hop[arc], sharing.first_hop[arc + 1]):
        if sharing.pipe[hop] != arc and sharing.capacity[sharing.pipe[hop]] == 0:
            return True
    return False


@kernel
def _time_try(transfers: Transfers, arc: int, now: int) -> None:
    """Works out when the try ends, if nothing changes."""
    left, rate = transfers.left[arc], transfers.rate[arc]
    if transfers.integrates[arc]:
        transfers.ends_at[arc] = end_of_try(transfers.traces, arc, now, NEVER, left, rate)
    else:
        transfers.ends_at[arc] = after(now, rounded_ticks(left / rate)) if rate > 0 else NEVER


@kernel
def _catch_up(transfers: Transfers, arc: int, now: int) -> None:
    left = left_at(transfers, arc, now)
    transfers.passed[arc] += transfers.left[arc] - left
    transfers.left[arc], transfers.since[arc] = left, now


@outlined_kernel
def left_at(transfers: Transfers, arc: int, now: int) -> float:
    """Returns the bits of an arc's try that have yet to pass."""
    left, since = transfers.left[arc], transfers.since[arc]
    if now > since and transfers.integrates[arc]:
        end_of_try(transfers.traces, arc, since, now, left, transfers.rate[arc])
        return transfers.traces.bits_left
    left -= transfers.rate[arc] * ((now - since) / TICKS_PER_UNIT) if now > since else 0.0
    return left if left > 0 else 0.0
