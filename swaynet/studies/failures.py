"""What `weakest` can fail: edges, agents and cables, alone or in sets, and which sets look dangerous."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from swaynet.network.description import Network
from swaynet.primitives.errors import InputError
from swaynet.studies.paired_runs import Parts

if TYPE_CHECKING:
    import networkx as nx

KINDS = ("edges", "agents", "cables")


class Outage(NamedTuple):
    """Some `parts` fail together `at` a time. Without `lasting` that is for good."""

    parts: Parts
    at: float = 0.0
    lasting: float | None = None


CALM = Outage(())


class Failures:
    """The parts of some `kinds`, by number. With a `lie`, agents do that, and do not crash."""

    def __init__(self, network: Network, kinds: Sequence[str], lie: Mapping[str, object]) -> None:
        if "cables" in kinds and not network.underlay:
            raise InputError("`fail`: the network has no cables. Add network.underlay, or fail edges.")
        graph, self.lie, self.kinds = network.graph, lie, kinds
        self._graphs = {
            "edges": graph,
            "agents": graph,
            "cables": network.underlay.graph if network.underlay else graph,
        }
        spare = set(() if network.is_spare is None else graph.edge_of_arc[network.is_spare].tolist())
        self._places = {
            "edges": [edge for edge in range(len(graph.edges)) if edge not in spare],
            "agents": range(graph.count),
            "cables": range(len(self._graphs["cables"].edges) if network.underlay else 0),
        }
        self._parts = [(kind, place) for kind in kinds for place in self._places[kind]]
        self.count = len(self._parts)
        self.most_at_once = self.count - (
            "agents" in kinds
        )  # with every agent down there is nothing to measure
        if self.most_at_once < 1:
            raise InputError(
                f"`fail`: the graph has {'one agent' if self.count else 'no edge'}. Give one with more."
            )

    def kinds_of(self, parts: Parts) -> list[str]:
        return [self._parts[part][0] for part in parts]

    def names_of(self, parts: Parts) -> list[Any]:
        """Returns an agent's name, or those of the two ends, for each."""
        found: list[Any] = []
        for kind, place in (self._parts[part] for part in parts):
            graph = self._graphs[kind]
            found.append(
                graph.names[place] if kind == "agents" else [graph.names[end] for end in graph.edges[place]]
            )
        return found

    def faults_of(self, outage: Outage) -> list[dict[str, Any]]:
        """Returns a fault for each kind that has a part in it."""
        when = {"at": outage.at} | ({} if outage.lasting is None else {"lasting": outage.lasting})
        named = zip(self.kinds_of(outage.parts), self.names_of(outage.parts), strict=True)
        return [
            {
                "kind": "crash" if kind == "agents" else "cut",
                kind: [name for _, name in own],
                **when,
                **self.lie,
            }
            for kind, own in itertools.groupby(named, key=lambda part: part[0])
        ]

    def promising(
        self, smaller: Mapping[Parts, float], alone: Sequence[float]
    ) -> Iterator[tuple[Parts, Parts]]:
        """Yields sets, each with the one of `smaller` that it extends. A set may come several times.

        `smaller` has the worst first, and `alone` says how bad each part is. Parts that are harmless alone
        can split the graph together, so half are sets that split it. The others add a neighbouring part,
        or the part that is worst alone.
        """
        worst_first = sorted(range(self.count), key=lambda part: -alone[part])

        def with_the_worst(parent: Parts) -> Iterator[tuple[float, Parts, int]]:
            return ((-smaller[parent] - alone[part], parent, part) for part in worst_first)

        splitting = self._splitting(smaller)
        near = (
            (one, part) for one in smaller for part in sorted(self._near(one), key=lambda part: -alone[part])
        )
        summed = (entry[1:] for entry in heapq.merge(*map(with_the_worst, smaller)))
        for turn in itertools.zip_longest(splitting, near, splitting, summed):
            for parent, part in filter(None, turn):
                if part not in parent:
                    yield tuple(sorted((*parent, part))), parent

    def _splitting(self, smaller: Iterable[Parts]) -> Iterator[tuple[Parts, int]]:
        """Yields a set and a part that splits a graph only now that the set is gone."""
        import networkx as nx

        def splitters(failed: Parts) -> set[int]:
            rest = self._joints.copy()
            agents = [part for part in failed if self._parts[part][0] == "agents"]
            rest.remove_nodes_from([*failed, *(edge for agent in agents for edge in self._joints[agent])])
            return {node for node in nx.articulation_points(rest) if isinstance(node, int)}

        anyway = splitters(())
        for parent in smaller:
            yield from ((parent, part) for part in sorted(splitters(parent) - anyway))

    def _near(self, parts: Parts) -> list[int]:
        joints = self._joints
        near = {two for part in parts for one in joints[part] for two in (one, *joints[one])}
        return sorted(node for node in near if isinstance(node, int))

    @cached_property
    def _joints(self) -> "nx.Graph[Any]":
        """The network, in which edges and cables are nodes too. What can fail is known by its number."""
        import networkx as nx

        numbers = {part: number for number, part in enumerate(self._parts)}
        joints: nx.Graph[Any] = nx.empty_graph(self.count)
        for kind, ends_are in (("edges", "agents"), ("cables", "nodes")):
            for place in self._places[kind]:
                for end in self._graphs[kind].edges[place].tolist():
                    joints.add_edge(*(numbers.get(node, node) for node in ((kind, place), (ends_are, end))))
        return joints
