"""The compiled engine's agenda: items by tick, first in first out within a tick.

It is a binary heap of chains. An item for the same tick as the one before it joins that item's chain,
so agents in lock-step cost the heap one entry a round.
"""

from typing import Annotated, Self, TypeAlias

import numpy as np

from swaynet.network.messages import NONE
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.structs import Counter, IntRows, Ints, Pack, Struct
from swaynet.primitives.ticks import NEVER

_PerNode: TypeAlias = Annotated[Ints, Pack("node")]
_PerChain: TypeAlias = Annotated[Ints, Pack("chain")]


class Agenda(Struct):
    item: _PerNode
    following: _PerNode  # the next node in a chain, or in the list of free nodes
    free: Counter
    free_count: Counter
    ticks: _PerChain
    orders: _PerChain
    chains: _PerChain
    size: Counter
    chains_made: Counter
    open_tick: Counter
    open_node: Counter  # the end of the newest chain, while it can still be extended

    @classmethod
    def of(cls, capacity: int) -> Self:
        all_free = np.arange(1, capacity + 1)
        return cls(open_node=NONE, following=all_free, ticks=np.zeros(capacity), free_count=capacity)

    @classmethod
    def holding(cls, entries: IntRows) -> Self:
        """Returns one with these rows of tick and item, which are in order."""
        agenda, count = cls.of(len(entries) + 16), len(entries)
        ticks, first, lengths = np.unique(entries[:, 0], return_index=True, return_counts=True)
        agenda.item[:count], agenda.following[first + lengths - 1] = entries[:, 1], NONE
        agenda.free, agenda.free_count = count, agenda.free_count - count
        size = agenda.size = agenda.chains_made = len(ticks)
        agenda.ticks[:size], agenda.orders[:size], agenda.chains[:size] = ticks, np.arange(size), first
        return agenda

    def entries(self) -> IntRows:
        """Returns a row of tick and item for each, in order."""
        order = np.lexsort((self.orders[: self.size], self.ticks[: self.size]))
        item, following, rows = self.item.tolist(), self.following.tolist(), []
        for tick, node in zip(self.ticks[order].tolist(), self.chains[order].tolist(), strict=True):
            while node != NONE:
                rows.append((tick, item[node]))
                node = following[node]
        return np.array(rows, np.int64).reshape(-1, 2)

    def reserve(self, needed: int) -> None:
        if self.free_count >= needed:
            return
        old = len(self.item)
        new = old + old // 2 + needed
        self.resize("item", new)
        self.resize("ticks", new)
        self.following[old:-1], self.following[-1] = np.arange(old + 1, new), self.free
        self.free, self.free_count = old, self.free_count + new - old


@kernel
def next_tick(agenda: Agenda) -> int:
    return agenda.ticks[0] if agenda.size else NEVER


@kernel
def push(agenda: Agenda, tick: int, item: int) -> None:
    node = agenda.free
    agenda.free = agenda.following[node]
    agenda.free_count -= 1
    agenda.item[node] = item
    agenda.following[node] = NONE
    if agenda.open_node != NONE and agenda.open_tick == tick:
        agenda.following[agenda.open_node] = node
    else:
        _add_chain(agenda, tick, node)
    agenda.open_node = node


@kernel
def pop(agenda: Agenda) -> int:
    node = agenda.chains[0]
    following = agenda.following[node]
    if following != NONE:
        agenda.chains[0] = following
    else:
        if node == agenda.open_node:
            agenda.open_node = NONE
        _remove_first_chain(agenda)
    agenda.following[node] = agenda.free
    agenda.free = node
    agenda.free_count += 1
    return agenda.item[node]


@kernel
def _move(agenda: Agenda, source: int, place: int) -> None:
    agenda.ticks[place] = agenda.ticks[source]
    agenda.orders[place] = agenda.orders[source]
    agenda.chains[place] = agenda.chains[source]


@kernel
def _precedes(agenda: Agenda, one: int, other: int) -> bool:
    # Arithmetic in place of `or`: the outcome is a coin toss, and a branch on it would be mispredicted.
    return agenda.ticks[one] - (agenda.orders[one] < agenda.orders[other]) < agenda.ticks[other]


@outlined_kernel
def _add_chain(agenda: Agenda, tick: int, node: int) -> None:
    place = agenda.size
    agenda.size = place + 1
    while place > 0 and agenda.ticks[(place - 1) >> 1] > tick:
        _move(agenda, (place - 1) >> 1, place)
        place = (place - 1) >> 1
    agenda.ticks[place] = tick
    agenda.orders[place] = agenda.chains_made
    agenda.chains[place] = node
    agenda.chains_made += 1
    agenda.open_tick = tick


@outlined_kernel
def _remove_first_chain(agenda: Agenda) -> None:
    """Sinks the hole to a leaf, then lifts the last entry from there: it nearly always belongs low down."""
    last = agenda.size - 1
    agenda.size = last
    place, child = 0, 1
    while child < last:
        child += _precedes(agenda, child + 1, child)
        _move(agenda, child, place)
        place, child = child, 2 * child + 1
    while 0 < place < last and _precedes(agenda, last, (place - 1) >> 1):
        _move(agenda, (place - 1) >> 1, place)
        place = (place - 1) >> 1
    _move(agenda, last, place)
