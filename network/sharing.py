"""Max-min fair rates for the transfers that share pipes, worked out anew only where something has changed.

Rates are fair exactly if each transfer has a bottleneck: a full pipe on which no other is faster. So after a
change, most transfers can stay fixed. Those whose bottleneck it touches come loose, and fill what the fixed
ones leave. If a fixed one is then faster than a loose one on that one's bottleneck, it comes loose too.

What is taken of a pipe is counted in whole numbers. Their sums are exact, so no rate depends on the order in
which transfers are numbered or begin.
"""

import math
from typing import Annotated, Any, Self, TypeAlias

import numpy as np

from swaynet.network.messages import NONE
from swaynet.network.pipes import Paths
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.structs import Counter, FloatRows, Floats, Ints, Pack, Struct

_WHOLE = 2**60  # of a pipe
_NEARLY_WHOLE = _WHOLE - 2**30
_TIE = 1 + 1e-12  # rates whose ratio is within this are equal but for rounding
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
    can_rise: _PerPipe  # whether another pipe stops one of those sooner
    is_touched: _PerPipe
    counted_to: _PerPipe  # the tick up to which the next three go
    full_ticks: _PerPipe
    used_ticks: Annotated[Floats, Pack("pipe")]  # each weighted by the share that was taken
    held_ticks: Annotated[Floats, Pack("pipe")]

    touched: Ints
    touched_count: Counter
    changed: Ints  # the arcs that have come loose
    changed_count: Counter
    rising: Ints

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
            rising=np.zeros(arcs, np.int64),
        )
        sharing.resize("member_count", pipes)  # which takes no memory for pipes that are never used
        return sharing

    def ticks(self, now: int) -> FloatRows:
        """Returns three rows: how long each pipe has been full, in use, and a bottleneck."""
        so_far = np.stack([self.full_ticks, self.used_ticks, self.held_ticks])
        present = np.stack([_is_full(self, slice(None)), self.taken / _WHOLE, self.held_count])
        return so_far + (now - self.counted_to) * present


@kernel
def _is_full(sharing: Sharing, pipe: Any) -> Any:
    return (sharing.held_count[pipe] > 0) | (sharing.taken[pipe] >= _NEARLY_WHOLE)


@kernel
def _touch(sharing: Sharing, pipe: int, now: int) -> None:
    """Must come before any change to a pipe."""
    if not sharing.is_touched[pipe]:
        lately = now - sharing.counted_to[pipe]
        sharing.full_ticks[pipe] += lately * _is_full(sharing, pipe)
        sharing.used_ticks[pipe] += lately * (sharing.taken[pipe] / _WHOLE)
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
    """Fixes the loose transfers. Each pass fills the pipes that are the tightest for all that they carry."""
    count = 0
    for place in range(sharing.changed_count):
        sharing.rising[count] = sharing.changed[place]
        count += sharing.state[sharing.changed[place]] == _LOOSE
    while count:
        for place in range(sharing.touched_count):
            _find_level(sharing, sharing.touched[place])
        for place in range(count):
            _mark_wider_pipes(sharing, sharing.rising[place])
        left = 0
        for place in range(count):
            sharing.rising[left] = sharing.rising[place]
            left += not _stops(sharing, sharing.rising[place])
        count = left


@kernel
def _find_level(sharing: Sharing, pipe: int) -> None:
    if sharing.loose_count[pipe]:
        free = _WHOLE - sharing.taken[pipe] if sharing.taken[pipe] < _WHOLE else 0
        sharing.level[pipe] = sharing.capacity[pipe] * (free / _WHOLE) / sharing.loose_count[pipe]
        sharing.can_rise[pipe] = 0


@kernel
def _mark_wider_pipes(sharing: Sharing, arc: int) -> None:
    least = math.inf
    for hop in range(sharing.first_hop[arc], sharing.first_hop[arc + 1]):
        level = sharing.level[sharing.pipe[hop]]
        least = level if level < least else least
    sharing.rate[arc] = least
    for hop in range(sharing.first_hop[arc], sharing.first_hop[arc + 1]):
        sharing.can_rise[sharing.pipe[hop]] |= sharing.level[sharing.pipe[hop]] > least * _TIE


@kernel
def _stops(sharing: Sharing, arc: int) -> bool:
    """Fixes a transfer at the level of the first pipe on its path that fills now, if one does."""
    first, stop = sharing.first_hop[arc], sharing.first_hop[arc + 1]
    bottleneck = NONE
    if sharing.rate[arc] < math.inf:
        hop = first
        while hop < stop and sharing.can_rise[sharing.pipe[hop]]:
            hop += 1
        if hop == stop:
            return False
        bottleneck = sharing.pipe[hop]
        sharing.rate[arc] = sharing.level[bottleneck]
        sharing.held_count[bottleneck] += 1
    sharing.state[arc], sharing.bottleneck[arc], rate = FIXED, bottleneck, sharing.rate[arc]
    for hop in range(first, stop):
        pipe = sharing.pipe[hop]
        sharing.portion[hop] = int(rate / sharing.capacity[pipe] * _WHOLE) if 0 < rate < math.inf else 0
        sharing.taken[pipe] += sharing.portion[hop]
        sharing.loose_count[pipe] -= 1
    return True
