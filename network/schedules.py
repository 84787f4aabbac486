"""Schedules: which edges exist in which slot."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swaynet.network.graph import Graph
from swaynet.network.weights import metropolis
from swaynet.primitives.draws import MATCHING, below, draw_key, subkey
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.structs import Floats, IntRows, Ints, Struct

ALWAYS, CYCLE, RANDOM_MATCHING = range(3)
UNSCHEDULED = -1.0
_MATCHED_WEIGHT = float(metropolis(1, 1))
_MATCHING_CACHE_NUMBERS = 1 << 20


@dataclass(frozen=True)
class Cycle:
    """A schedule that repeats every `length` slots: edge `edges[k]` is in slot `slots[k]`."""

    length: int
    edges: Ints
    slots: Ints

    @classmethod
    def of(cls, length: int, edges: Ints, slots: Ints) -> Self:
        """Sorts the entries by edge, then slot, and merges repeats."""
        entries = np.unique(np.column_stack([edges, slots]).astype(np.int64), axis=0)
        return cls(length, entries[:, 0], entries[:, 1])

    @classmethod
    def b_connected(cls, graph: Graph, b: int) -> Self:
        numbers = np.arange(len(graph.edges))
        return cls(b, numbers, numbers % b)

    def slot_weights(self, graph: Graph) -> Floats:
        """Each entry's Metropolis weight in the graph of its own slot."""
        _, slot_numbers = np.unique(self.slots, return_inverse=True)
        ends = graph.edges[self.edges] + graph.count * slot_numbers[:, None]
        _, which, degrees = np.unique(ends.ravel(), return_inverse=True, return_counts=True)
        return metropolis(*degrees[which].reshape(-1, 2).T)


@dataclass(frozen=True)
class Matching:
    """A random maximal matching, new in each slot."""


class Timetable(Struct):
    """A schedule as kernels read it."""

    kind: int
    seed: int
    reweight: bool
    length: int
    edge_of_arc: Ints
    first_entry: Ints
    slots: Ints
    weights: Floats
    edges: IntRows
    order: Ints
    # Matchings of recent slots: in `sync`, agents are in different slots at one time.
    partners: IntRows
    cached_slot: Ints

    @classmethod
    def of(cls, schedule: Cycle | Matching | None, graph: Graph, reweight: bool, seed: int) -> Self:
        table = cls(
            seed=seed,
            reweight=reweight,
            **{
                name: []
                for name in ("edge_of_arc", "first_entry", "slots", "weights", "order", "cached_slot")
            },
            **{name: [[]] for name in ("edges", "partners")},
        )
        if isinstance(schedule, Cycle):
            table.kind, table.length, table.edge_of_arc = CYCLE, schedule.length, graph.edge_of_arc
            table.first_entry = np.searchsorted(schedule.edges, np.arange(len(graph.edges) + 1))
            table.slots = schedule.slots
            if reweight:
                table.weights = schedule.slot_weights(graph)
        elif schedule is not None:
            rows = min(max(_MATCHING_CACHE_NUMBERS // graph.count, 8), 1024)
            table.kind, table.edges = RANDOM_MATCHING, graph.edges
            table.order = np.zeros(len(graph.edges), np.int64)
            table.partners, table.cached_slot = np.zeros((rows, graph.count), np.int64), np.full(rows, -1)
        return table


@kernel
def scheduled_weight(table: Timetable, arc: int, sender: int, receiver: int, slot: int, base: float) -> float:
    """The weight that a message on this arc carries in this slot, or UNSCHEDULED."""
    if table.kind == ALWAYS:
        return base
    if table.kind == CYCLE:
        return _weight_in_cycle(table, table.edge_of_arc[arc], slot % table.length, base)
    row = slot % len(table.cached_slot)
    if table.cached_slot[row] != slot:
        _draw_matching(table, row, slot)
    if table.partners[row, sender] != receiver:
        return UNSCHEDULED
    return _MATCHED_WEIGHT if table.reweight else base


@outlined_kernel
def _weight_in_cycle(table: Timetable, edge: int, slot: int, base: float) -> float:
    low, high = table.first_entry[edge], table.first_entry[edge + 1]
    while low < high:
        middle = (low + high) >> 1
        if table.slots[middle] == slot:
            return table.weights[middle] if table.reweight else base
        if table.slots[middle] < slot:
            low = middle + 1
        else:
            high = middle
    return UNSCHEDULED


@outlined_kernel
def _draw_matching(table: Timetable, row: int, slot: int) -> None:
    """Shuffles the edges, then takes each one whose ends are both still free."""
    key = draw_key(table.seed, MATCHING, 0, slot)
    for edge in range(len(table.order)):
        place = below(subkey(key, edge), edge + 1)
        table.order[edge] = table.order[place]
        table.order[place] = edge
    for agent in range(table.partners.shape[1]):
        table.partners[row, agent] = -1
    for place in range(len(table.order)):
        low, high = table.edges[table.order[place], 0], table.edges[table.order[place], 1]
        if table.partners[row, low] < 0 and table.partners[row, high] < 0:
            table.partners[row, low] = high
            table.partners[row, high] = low
    table.cached_slot[row] = slot
