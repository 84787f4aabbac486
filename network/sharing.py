"""Max-min fair rates for the transfers that share pipes, worked out anew only where something has changed.

Rates are fair exactly if each transfer has a bottleneck: a full pipe on which no other is faster. So after a
change, most transfers can stay fixed. Those whose bottleneck it touches come loose, and fill what the fixed
ones leave. If a fixed one is then faster than a loose one on that one's bottleneck, it comes loose too.

What is taken of a pipe is counted in whole numbers. Their sums are exact, so no rate depends on the order in
which transfers are numbered or begin.
"""

from typing import Annotated, Any, Self, TypeAlias

import numpy as np

from swaynet.network.messages import NONE
from swaynet.network.pipes import UNLIMITED, Paths
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.structs import Counter, FloatRows, Floats, Ints, Pack, Struct
from swaynet.primitives.ticks import NEVER
from swaynet.primitives.timers import Timers, first_item, first_tick, set_timer

_WHOLE = 2**60  # of a pipe
_NEARLY_WHOLE = _WHOLE - 2**30
_TIE, _TIE_IN_LAST_PLACES = 1 + 1e-12, 4096  # rates that are this near are equal but for rounding
_ABSENT, _LOOSE, FIXED = range(3)
_PerHop: TypeAlias = Annotated[Ints, Pack("hop")]
_PerArc: TypeAlias = Annotated[Ints, Pack("arc")]
_PerPipe: TypeAlias = Annotated[Ints, Pack("pipe")]


class Sharing(Struct):
    """An arc has at most one transfer. A hop is one pipe on one arc's path."""

    first_hop: Ints
    pipe: _PerHop
    arc: _PerHop
    place: _PerHop  # among the `members`
    portion: _PerHop  # of the pipe

    state: _PerArc
    is_listed: _PerArc  # in `changed`
    bottleneck: _PerArc  # NONE where nothing limits it
    rate: Annotated[Floats, Pack("arc")]

    capacity: Floats
    first_member: Ints
    members: Ints  # for each pipe, the hops of the transfers in it
    member_count: _PerPipe
    loose_count: _PerPipe
    held_count: _PerPipe  # of the transfers whose bottleneck it is
    taken: _PerPipe  # by the fixed transfers
    level: Annotated[Floats, Pack("pipe")]  # the rate at which its loose transfers would fill it
    fills: _PerPipe  # whether it is among the `filling`
    is_touched: _PerPipe
    counted_to: _PerPipe  # the tick up to which the next three go
    full_ticks: _PerPipe
    used_ticks: Annotated[Floats, Pack("pipe")]  # each weighted by the share that was taken
    held_ticks: Annotated[Floats, Pack("pipe")]

    touched: Ints
    touched_count: Counter
    changed: Ints  # the arcs that have come loose
    changed_count: Counter
    by_level: Timers
    filling: Ints

    @classmethod
    def of(cls, paths: Paths, capacity: Floats) -> Self:
        arcs, pipes = len(paths.first) - 1, len(capacity)
        sharing = cls(
            first_hop=paths.first,
            pipe=paths.steps,
            arc=paths.arcs,
            state=np.zeros(arcs, np.int64),
            capacity=capacity.copy(),
            first_member=np.append(0, np.cumsum(np.bincount(paths.steps, minlength=pipes))),
            members=np.zeros(len(paths.steps), np.int64),
            member_count=[],
            touched=np.zeros(pipes, np.int64),
            changed=np.zeros(arcs, np.int64),
            by_level=Timers.of(pipes),
            filling=np.zeros(pipes, np.int64),
        )
        sharing.resize("member_count", pipes)  # which takes no memory for pipes that are never used
        return sharing

    def ticks(self, now: int) -> FloatRows:
        """Returns three rows: how long each pipe has been full, in use, and a bottleneck."""
        so_far = np.stack([self.full_ticks, self.used_ticks, self.held_ticks])
        present = np.stack([_is_full(self, slice(None)), _share_in_use(self, slice(None)), self.held_count])
        return so_far + (now - self.counted_to) * present


@kernel
def _is_full(sharing: Sharing, pipe: Any) -> Any:
    return (sharing.held_count[pipe] > 0) | (sharing.taken[pipe] >= _NEARLY_WHOLE)


@kernel
def _share_in_use(sharing: Sharing, pipe: Any) -> Any:
    """Returns the share of its rate that is taken. One that pauses a transfer at the rate 0 has none left."""
    return np.maximum(sharing.taken[pipe] / _WHOLE, 1.0 * (sharing.held_count[pipe] > 0))


@kernel
def _touch(sharing: Sharing, pipe: int, now: int) -> None:
    """Must come before any change to a pipe."""
    if not sharing.is_touched[pipe]:
        lately = now - sharing.counted_to[pipe]
        sharing.full_ticks[pipe] += lately * _is_full(sharing, pipe)
        sharing.used_ticks[pipe] += lately * _share_in_use(sharing, pipe)
        sharing.held_ticks[pipe] += float(lately) * sharing.held_count[pipe]
        sharing.counted_to[pipe], sharing.is_touched[pipe] = now, 1
        sharing.touched[sharing.touched_count] = pipe
        sharing.touched_count += 1


@kernel
def _list_as_loose(sharing: Sharing, arc: int) -> None:
    sharing.state[arc] = _LOOSE
    if not sharing.is_listed[arc]:
        sharing.is_listed[arc], sharing.changed[sharing.changed_count] = 1, arc
        sharing.changed_count += 1


@outlined_kernel
def join(sharing: Sharing, arc: int, now: int) -> None:
    """Puts an arc's transfer into its pipes."""
    _list_as_loose(sharing, arc)
    for hop in range(sharing.first_hop[arc], sharing.first_hop[arc + 1]):
        pipe = sharing.pipe[hop]
        _touch(sharing, pipe, now)
        place = sharing.place[hop] = sharing.first_member[pipe] + sharing.member_count[pipe]
        sharing.members[place] = hop
        sharing.member_count[pipe] += 1
        sharing.loose_count[pipe] += 1


@outlined_kernel
def leave(sharing: Sharing, arc: int, now: int) -> None:
    _loosen(sharing, arc, now)
    sharing.state[arc] = _ABSENT
    for hop in range(sharing.first_hop[arc], sharing.first_hop[arc + 1]):
        pipe = sharing.pipe[hop]
        sharing.member_count[pipe] -= 1
        sharing.loose_count[pipe] -= 1
        last = sharing.members[sharing.first_member[pipe] + sharing.member_count[pipe]]
        sharing.members[sharing.place[hop]], sharing.place[last] = last, sharing.place[hop]


@outlined_kernel
def set_capacity(sharing: Sharing, pipe: int, capacity: float, now: int) -> None:
    if capacity != sharing.capacity[pipe]:
        first = sharing.first_member[pipe]
        for place in range(first, first + sharing.member_count[pipe]):
            _loosen(sharing, sharing.arc[sharing.members[place]], now)
        sharing.capacity[pipe] = capacity


@outlined_kernel
def _loosen(sharing: Sharing, arc: int, now: int) -> None:
    if sharing.state[arc] != FIXED:
        return
    _list_as_loose(sharing, arc)
    for hop in range(sharing.first_hop[arc], sharing.first_hop[arc + 1]):
        pipe = sharing.pipe[hop]
        _touch(sharing, pipe, now)
        sharing.taken[pipe] -= sharing.portion[hop]
        sharing.loose_count[pipe] += 1
    if sharing.bottleneck[arc] != NONE:
        sharing.held_count[sharing.bottleneck[arc]] -= 1


@kernel
def share_out(sharing: Sharing, now: int) -> int:
    """Makes all rates fair again. Returns how many arcs in `changed` may have a new one."""
    seen = 0
    while True:
        while seen < sharing.touched_count:
            _loosen_held(sharing, sharing.touched[seen], now)
            seen += 1
        _fill(sharing)
        count = sharing.changed_count
        for place in range(seen):
            _loosen_faster(sharing, sharing.touched[place], now)
        if sharing.changed_count == count:
            break
        for place in range(count):
            _loosen(sharing, sharing.changed[place], now)
    for place in range(seen):
        sharing.is_touched[sharing.touched[place]] = 0
    for place in range(count):
        sharing.is_listed[sharing.changed[place]] = 0
    sharing.touched_count = sharing.changed_count = 0
    return count


@kernel
def _loosen_held(sharing: Sharing, pipe: int, now: int) -> None:
    place = sharing.first_member[pipe]
    while sharing.held_count[pipe]:
        arc = sharing.arc[sharing.members[place]]
        if sharing.bottleneck[arc] == pipe:
            _loosen(sharing, arc, now)
        place += 1


@kernel
def _loosen_faster(sharing: Sharing, pipe: int, now: int) -> None:
    if 0 < sharing.held_count[pipe] < sharing.member_count[pipe]:
        first = sharing.first_member[pipe]
        for place in range(first, first + sharing.member_count[pipe]):
            arc = sharing.arc[sharing.members[place]]
            if not sharing.is_listed[arc] and sharing.rate[arc] > sharing.level[pipe] * _TIE:
                _loosen(sharing, arc, now)


@kernel
def _fill(sharing: Sharing) -> None:
    """Lets the loose transfers rise together, and fixes each as the first of its pipes fills."""
    for place in range(sharing.touched_count):
        set_timer(sharing.by_level, sharing.touched[place], _find_level(sharing, sharing.touched[place]))
    while first_tick(sharing.by_level) != NEVER:
        count = _find_filling(sharing)
        for place in range(count):
            first = sharing.first_member[sharing.filling[place]]
            for member in range(first, first + sharing.member_count[sharing.filling[place]]):
                _fix(sharing, sharing.arc[sharing.members[member]])
        for place in range(count):
            sharing.fills[sharing.filling[place]] = 0
    for place in range(sharing.changed_count):
        _fix(sharing, sharing.changed[place])


@kernel
def _find_level(sharing: Sharing, pipe: int) -> int:
    """Returns a pipe's level as a whole number that sorts alike, or NEVER if it stops no loose transfer."""
    if not sharing.loose_count[pipe] or sharing.capacity[pipe] == UNLIMITED:
        return NEVER
    free = _WHOLE - sharing.taken[pipe] if sharing.taken[pipe] < _WHOLE else 0
    sharing.level[pipe] = sharing.capacity[pipe] * (free / _WHOLE) / sharing.loose_count[pipe]
    return np.float64(sharing.level[pipe]).view(np.int64)  # type: ignore[return-value]


@kernel
def _find_filling(sharing: Sharing) -> int:
    """Lists the pipes of the lowest level. Levels only rise, so one is updated as it comes to the top."""
    count, highest = 0, NEVER - 1
    while first_tick(sharing.by_level) <= highest:
        pipe, known = first_item(sharing.by_level), first_tick(sharing.by_level)
        level = _find_level(sharing, pipe)
        set_timer(sharing.by_level, pipe, level if level > known else NEVER)
        if level <= known:
            highest = highest if count else known + _TIE_IN_LAST_PLACES
            sharing.fills[pipe], sharing.filling[count] = 1, pipe
            count += 1
    return count


@outlined_kernel
def _fix(sharing: Sharing, arc: int) -> None:
    """Fixes a loose transfer at the level of the first pipe on its path that fills now, or at no limit."""
    if sharing.state[arc] != _LOOSE:
        return
    first, stop = sharing.first_hop[arc], sharing.first_hop[arc + 1]
    bottleneck, rate = NONE, UNLIMITED
    for hop in range(first, stop):
        if bottleneck == NONE and sharing.fills[sharing.pipe[hop]]:
            bottleneck, rate = sharing.pipe[hop], sharing.level[sharing.pipe[hop]]
            sharing.held_count[bottleneck] += 1
    sharing.state[arc], sharing.bottleneck[arc], sharing.rate[arc] = FIXED, bottleneck, rate
    for hop in range(first, stop):
        pipe = sharing.pipe[hop]
        sharing.portion[hop] = int(rate / sharing.capacity[pipe] * _WHOLE) if 0 < rate < UNLIMITED else 0
        sharing.taken[pipe] += sharing.portion[hop]
        sharing.loose_count[pipe] -= 1
