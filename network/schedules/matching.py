"""A random maximal matching, new in each slot."""

from dataclasses import dataclass

import numpy as np

from swaynet.network.graph import Graph
from swaynet.network.schedules.base import UNSCHEDULED
from swaynet.network.weights import metropolis
from swaynet.primitives.draws import MATCHING, below, draw_key, subkey
from swaynet.primitives.jit import outlined_kernel
from swaynet.primitives.structs import BoundKernel, Floats, IntRows, Ints, Struct

_CACHE_NUMBERS = 1 << 20
_SHARE_MATCHED = 0.85  # of the agents, roughly, on the usual graphs


@dataclass(frozen=True)
class Matching:
    def shares(self, graph: Graph) -> Floats:
        return np.full(graph.arc_count, min(graph.count / max(graph.arc_count, 1), 1) * _SHARE_MATCHED)

    def part(self, graph: Graph, weights: Floats, reweight: bool, seed: int) -> BoundKernel:
        rows = min(max(_CACHE_NUMBERS // graph.count, 8), 1024)
        table = _Matchings(
            seed=seed,
            sender=graph.sender,
            receiver=graph.receiver,
            weights=np.full(graph.arc_count, metropolis(1, 1)) if reweight else weights,
            edges=graph.edges,
            order=np.zeros(len(graph.edges), np.int64),
            partners=np.zeros((rows, graph.count), np.int64),
            cached_slot=np.full(rows, -1),
        )
        return BoundKernel(_weight, table)


class _Matchings(Struct):
    seed: int
    sender: Ints
    receiver: Ints
    weights: Floats
    edges: IntRows
    order: Ints
    # Those of recent slots: in `sync`, agents are in different slots at one time.
    partners: IntRows
    cached_slot: Ints


def _weight(table: _Matchings, arc: int, slot: int) -> float:
    row = slot % len(table.cached_slot)
    if table.cached_slot[row] != slot:
        _draw(table, row, slot)
    return (
        table.weights[arc] if table.partners[row, table.sender[arc]] == table.receiver[arc] else UNSCHEDULED
    )


@outlined_kernel
def _draw(table: _Matchings, row: int, slot: int) -> None:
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
