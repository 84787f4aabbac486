"""A schedule that repeats: `b-connected`, `periodic` and traces."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swaynet.network.graph import Graph
from swaynet.network.schedules.base import UNSCHEDULED
from swaynet.network.weights import metropolis, uniform
from swaynet.primitives.structs import BoundKernel, Counter, Floats, Ints, Struct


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
        """Returns each entry's weight in the graph of its own slot: Metropolis, or uniform if directed."""
        _, slot_numbers = np.unique(self.slots, return_inverse=True)
        ends = graph.edges[self.edges, int(graph.directed) :] + graph.count * slot_numbers[:, None]
        _, which, degrees = np.unique(ends.ravel(), return_inverse=True, return_counts=True)
        return (uniform if graph.directed else metropolis)(*degrees[which].reshape(ends.shape).T)

    def shares(self, graph: Graph) -> Floats:
        return np.bincount(self.edges, minlength=len(graph.edges))[graph.edge_of_arc] / self.length

    def part(self, graph: Graph, weights: Floats, reweight: bool, seed: int) -> BoundKernel:
        table = _Timetable(
            reweight=reweight,
            length=self.length,
            edge_of_arc=graph.edge_of_arc,
            first_entry=np.searchsorted(self.edges, np.arange(len(graph.edges) + 1)),
            slots=self.slots,
            weights=self.slot_weights(graph) if reweight else weights,
        )
        return BoundKernel(_weight, table)


class _Timetable(Struct):
    reweight: bool
    length: int
    edge_of_arc: Ints
    first_entry: Ints
    slots: Ints
    weights: Floats  # of the entries with `reweight`, and otherwise of the arcs
    last_slot: Counter  # the one last asked for, and its place in the cycle, which spares a division
    last_place: Counter


def _weight(table: _Timetable, arc: int, slot: int) -> float:
    if slot != table.last_slot:
        table.last_slot, table.last_place = slot, slot % table.length
    edge, wanted = table.edge_of_arc[arc], table.last_place
    low, high = table.first_entry[edge], table.first_entry[edge + 1]
    while low < high:
        middle = (low + high) >> 1
        if table.slots[middle] == wanted:
            return table.weights[middle if table.reweight else arc]
        if table.slots[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return UNSCHEDULED
