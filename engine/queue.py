"""The compiled engine's queue: items by tick, first in first out within a tick.

It is a binary heap of chains. An item for the same tick as the one before it joins that item's chain,
so agents in lock-step cost the heap one entry a round.
"""

from typing import Self

import numpy as np

from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.messages import NONE
from swaynet.primitives.structs import Counter, Ints, Struct, grown
from swaynet.primitives.ticks import NEVER

_ARRAYS = ("item", "following", "ticks", "orders", "chains")


class Queue(Struct):
    item: Ints
    following: Ints  # the next node in a chain, or in the list of free nodes
    free: Counter
    free_count: Counter
    ticks: Ints
    orders: Ints
    chains: Ints
    size: Counter
    chains_made: Counter
    open_tick: Counter
    open_node: Counter  # the end of the newest chain, while it can still be extended

    @classmethod
    def of(cls, capacity: int) -> Self:
        queue = cls(open_node=NONE, **{name: [] for name in _ARRAYS})
        queue.reserve(capacity)
        return queue

    def reserve(self, needed: int) -> None:
        if self.free_count >= needed:
            return
        old = len(self.item)
        new = old + old // 2 + needed
        for name in _ARRAYS:
            setattr(self, name, grown(getattr(self, name), new))
        self.following[old:] = np.append(np.arange(old + 1, new), self.free)
        self.free, self.free_count = old, self.free_count + new - old


@kernel
def next_tick(queue: Queue) -> int:
    return queue.ticks[0] if queue.size else NEVER


@kernel
def push(queue: Queue, tick: int, item: int) -> None:
    node = queue.free
    queue.free = queue.following[node]
    queue.free_count -= 1
    queue.item[node] = item
    queue.following[node] = NONE
    if queue.open_node != NONE and queue.open_tick == tick:
        queue.following[queue.open_node] = node
    else:
        _add_chain(queue, tick, node)
    queue.open_node = node


@kernel
def pop(queue: Queue) -> int:
    node = queue.chains[0]
    following = queue.following[node]
    if following != NONE:
        queue.chains[0] = following
    else:
        if node == queue.open_node:
            queue.open_node = NONE
        _remove_first_chain(queue)
    queue.following[node] = queue.free
    queue.free = node
    queue.free_count += 1
    return queue.item[node]


@kernel
def _move(queue: Queue, source: int, place: int) -> None:
    queue.ticks[place] = queue.ticks[source]
    queue.orders[place] = queue.orders[source]
    queue.chains[place] = queue.chains[source]


@kernel
def _precedes(queue: Queue, one: int, other: int) -> bool:
    # Arithmetic in place of `or`: the outcome is a coin toss, and a branch on it would be mispredicted.
    return queue.ticks[one] - (queue.orders[one] < queue.orders[other]) < queue.ticks[other]


@outlined_kernel
def _add_chain(queue: Queue, tick: int, node: int) -> None:
    place = queue.size
    queue.size = place + 1
    while place > 0 and queue.ticks[(place - 1) >> 1] > tick:
        _move(queue, (place - 1) >> 1, place)
        place = (place - 1) >> 1
    queue.ticks[place] = tick
    queue.orders[place] = queue.chains_made
    queue.chains[place] = node
    queue.chains_made += 1
    queue.open_tick = tick


@outlined_kernel
def _remove_first_chain(queue: Queue) -> None:
    """Sinks the hole to a leaf, then lifts the last entry from there: it nearly always belongs low down."""
    last = queue.size - 1
    queue.size = last
    place, child = 0, 1
    while child < last:
        child += _precedes(queue, child + 1, child)
        _move(queue, child, place)
        place, child = child, 2 * child + 1
    while 0 < place < last and _precedes(queue, last, (place - 1) >> 1):
        _move(queue, (place - 1) >> 1, place)
        place = (place - 1) >> 1
    _move(queue, last, place)
