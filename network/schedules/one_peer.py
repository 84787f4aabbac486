"""In slot s, agent i sends to its receiver number s modulo their count, in the order of (j − i) mod n."""

from dataclasses import dataclass

import numpy as np

from swaynet.network.graph import Graph
from swaynet.network.schedules.base import UNSCHEDULED
from swaynet.network.weights import uniform
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import BoundKernel, Floats, Ints, Struct


@dataclass(frozen=True)
class OnePeer:
    def ranks(self, graph: Graph) -> Ints:
        """Returns each arc's place in its sender's round."""
        lower = np.bincount(graph.sender[graph.receiver < graph.sender], minlength=graph.count)
        return (np.arange(graph.arc_count) - (graph.first[:-1] + lower)[graph.sender]) % graph.degree[
            graph.sender
        ]

    def shares(self, graph: Graph) -> Floats:
        return 1 / graph.degree[graph.sender]

    def part(self, graph: Graph, weights: Floats, reweight: bool, seed: int) -> BoundKernel:
        table = _Rounds(
            reweight=reweight,
            weights=weights,
            rank=self.ranks(graph),
            length=graph.degree[graph.sender],
            receiver=graph.receiver,
            first_inbox=graph.first_inbox,
            arc_of_inbox=graph.arc_of_inbox,
            counted_slot=np.full(graph.count, -1),
            senders=np.zeros(graph.count),
        )
        return BoundKernel(_weight, table)


class _Rounds(Struct):
    reweight: bool
    weights: Floats
    rank: Ints
    length: Ints
    receiver: Ints
    first_inbox: Ints
    arc_of_inbox: Ints
    # Each receiver's senders in the slot last asked for, so that a hub is not counted once for each.
    counted_slot: Ints
    senders: Ints


@kernel
def _is_in(table: _Rounds, arc: int, slot: int) -> bool:
    return slot % table.length[arc] == table.rank[arc]


def _weight(table: _Rounds, arc: int, slot: int) -> float:
    if not _is_in(table, arc, slot):
        return UNSCHEDULED
    if not table.reweight:
        return table.weights[arc]
    receiver = table.receiver[arc]
    if table.counted_slot[receiver] != slot:
        table.counted_slot[receiver], table.senders[receiver] = slot, 0
        for inbox in range(table.first_inbox[receiver], table.first_inbox[receiver + 1]):
            table.senders[receiver] += _is_in(table, table.arc_of_inbox[inbox], slot)
    return uniform(table.senders[receiver])
