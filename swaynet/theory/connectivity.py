"""B-connectivity: how many slots in a row it takes for some arcs to lead from everyone to everyone."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from swaynet.network.graph import Graph
from swaynet.network.schedules import Cycle
from swaynet.primitives.jit import entry, outlined_kernel
from swaynet.primitives.structs import Counter, Ints, Struct


class Stretch(NamedTuple):
    """`length` slots from `start` that together do not join the agents."""

    start: int
    length: int


class _SlotSearch(Struct):
    first: Ints
    receiver: Ints
    first_inbox: Ints
    arc_of_inbox: Ints
    sender: Ints
    latest: Ints  # each arc's last slot so far
    seen: Ints
    stack: Ints
    slots: Ints
    arcs: Ints
    end: int
    start: Counter  # of the stretch that is not yet joined up
    length: Counter
    longest_start: Counter
    longest: Counter
    final: Counter


def unjoined_stretches(
    graph: Graph, batches: Iterable[tuple[Ints, Ints]], length: int
) -> tuple[Stretch, Stretch]:
    """Returns the longest stretch that the next slot joins up, and the one with which `length` slots end.

    In a batch (slots, arcs), arc `arcs[k]` is present in slot `slots[k]`. A later batch has later slots.
    """
    search = _SlotSearch(
        first=graph.first,
        receiver=graph.receiver,
        first_inbox=graph.first_inbox,
        arc_of_inbox=graph.arc_of_inbox,
        sender=graph.sender,
        latest=np.full(graph.arc_count, -1),
        seen=np.zeros(graph.count),
        stack=np.zeros(graph.count),
        slots=[],
        arcs=[],
        end=length,
    )
    _scan(search)
    for slots, arcs in batches:
        order = np.argsort(slots, kind="stable")[: np.count_nonzero(slots < length)]
        search.slots, search.arcs = slots[order], arcs[order]
        _scan(search)
    return Stretch(search.longest_start, search.longest), Stretch(length - search.final, search.final)


def smallest_b(graph: Graph, cycle: Cycle) -> int | None:
    """Returns the smallest B for which any B slots in a row join the graph (A7), if there is one."""
    arcs = graph.whole_edges(graph.arcs(*graph.edges[cycle.edges].T))
    # Three turns hold every window whole, those that wrap around included.
    slots = np.concatenate([np.resize(cycle.slots, len(arcs)) + turn * cycle.length for turn in range(3)])
    longest, final = unjoined_stretches(graph, [(slots, np.tile(arcs, 3))], 3 * cycle.length)
    return None if final.length >= cycle.length else longest.length + 1


@entry
def _scan(search: _SlotSearch) -> None:
    """Finds the longest stretches. They end just before a slot that has arcs, so only those are tried."""
    place, start, length = 0, search.start, search.length
    while place < len(search.slots):
        slot = search.slots[place]
        if slot > search.longest and not _joins(search, slot - search.longest - 1):
            start = start if length else _unjoined_since(search, slot)
            length = slot - start
        while place < len(search.slots) and search.slots[place] == slot:
            search.latest[search.arcs[place]] = slot
            place += 1
        if length and _joins(search, start):
            search.longest_start, search.longest, length = start, length, 0
    search.start, search.length = start, length
    search.final = search.end - _unjoined_since(search, search.end)


@outlined_kernel
def _unjoined_since(search: _SlotSearch, stop: int) -> int:
    """Returns the earliest slot from which the arcs up to `stop` do not join the agents."""
    low, high = 0, stop
    while low < high:
        middle = (low + high) >> 1
        if _joins(search, middle):
            low = middle + 1
        else:
            high = middle
    return low


@outlined_kernel
def _joins(search: _SlotSearch, since: int) -> bool:
    """Tells whether, on the arcs present since then, agent 0 reaches everyone and everyone reaches it."""
    count = len(search.seen)
    for backwards in range(2):
        for agent in range(count):
            search.seen[agent] = agent == 0
        search.stack[0], done, found = 0, 0, 1
        while done < found < count:
            agent = search.stack[done]
            done += 1
            first = search.first_inbox if backwards else search.first
            for place in range(first[agent], first[agent + 1]):
                arc = search.arc_of_inbox[place] if backwards else place
                other = search.sender[arc] if backwards else search.receiver[arc]
                if not search.seen[other] and search.latest[arc] >= since:
                    search.seen[other], search.stack[found] = 1, other
                    found += 1
        if found < count:
            return False
    return True
