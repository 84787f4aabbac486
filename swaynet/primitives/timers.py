"""One timer for each of some items, which can be moved or cleared. It is a binary heap with an index."""

from typing import Annotated, Self

from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.structs import Counter, Ints, Pack, Struct, grown
from swaynet.primitives.ticks import NEVER


class Timers(Struct):
    """The heap begins at place 1, so that an item's `place` is 0 while it has no timer."""

    ticks: Annotated[Ints, Pack("entry")]
    items: Annotated[Ints, Pack("entry")]
    place: Ints
    size: Counter

    @classmethod
    def of(cls, count: int) -> Self:
        timers = cls(ticks=[], place=[])
        timers.resize("ticks", count + 2)
        timers.place = grown(timers.place, count)
        return timers


@kernel
def first_tick(timers: Timers) -> int:
    return timers.ticks[1] if timers.size else NEVER


@kernel
def first_item(timers: Timers) -> int:
    return timers.items[1]


@outlined_kernel
def set_timer(timers: Timers, item: int, tick: int) -> None:
    """Sets or moves an item's timer. NEVER clears it."""
    place = timers.place[item]
    if tick == NEVER:
        if not place:
            return
        timers.place[item], last = 0, timers.size
        timers.size = last - 1
        if place == last:
            return
        item, tick = timers.items[last], timers.ticks[last]
    elif not place:
        timers.size += 1
        place = timers.size
    while place > 1 and timers.ticks[place >> 1] > tick:
        _put(timers, place, timers.items[place >> 1], timers.ticks[place >> 1])
        place >>= 1
    while 2 * place <= timers.size:
        child = 2 * place
        child += (child < timers.size) & (timers.ticks[child + 1] < timers.ticks[child])
        if timers.ticks[child] >= tick:
            break
        _put(timers, place, timers.items[child], timers.ticks[child])
        place = child
    _put(timers, place, item, tick)


@kernel
def _put(timers: Timers, place: int, item: int, tick: int) -> None:
    timers.items[place], timers.ticks[place], timers.place[item] = item, tick, place
