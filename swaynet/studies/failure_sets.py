"""Which sets of edges or agents to fail: all if the budget allows, and otherwise those likely to matter."""

import itertools
import math
from collections.abc import Iterator, Sequence

from swaynet.network.graph import Graph

Failed = tuple[int, ...]  # numbers of edges or of agents, in order


def count_of_sets(parts: int, up_to: int) -> int:
    return sum(math.comb(parts, size) for size in range(1, up_to + 1))


def promising_sets(graph: Graph, of_edges: bool, smaller: Sequence[Failed], most: int) -> list[Failed]:
    """Sets with one part more than those in `smaller`, which come worst first.

    Parts that are harmless alone can split the graph together, so up to half are sets that split it.
    The others extend the worst sets.
    """
    parts = len(graph.edges) if of_edges else graph.count
    extended = (_with(failed, part) for failed in smaller for part in range(parts) if part not in failed)
    chosen: dict[Failed, None] = {}
    for candidates, room in ((_splitting(graph, of_edges, smaller), most // 2), (extended, most)):
        for candidate in itertools.takewhile(lambda _, room=room: len(chosen) < room, candidates):  # type: ignore[misc]
            chosen[candidate] = None
    return list(chosen)


def _splitting(graph: Graph, of_edges: bool, smaller: Sequence[Failed]) -> Iterator[Failed]:
    """Those in which the added part splits the graph only now that the others are gone."""
    import networkx as nx

    edges = graph.edges.tolist()

    def splitters(failed: Failed) -> set[int]:
        if not of_edges:
            rest = nx.Graph(edge for edge in edges if not set(edge) & set(failed))
            return set(nx.articulation_points(rest))
        kept = [(*edge, number) for number, edge in enumerate(edges) if number not in failed]
        rest = nx.MultiGraph(kept)
        return {number for bridge in nx.bridges(rest) for number in rest.get_edge_data(*bridge)}

    anyway = splitters(())
    for failed in smaller:
        yield from (_with(failed, part) for part in sorted(splitters(failed) - anyway))


def _with(failed: Failed, part: int) -> Failed:
    return tuple(sorted((*failed, part)))
