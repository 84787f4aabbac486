"""The underlay: the cables over which the agents' edges are routed."""

from typing import Self

import numpy as np

from swaynet.network.graph import Graph
from swaynet.network.pipes import Paths
from swaynet.primitives.draws import CABLE
from swaynet.primitives.durations import Durations, DurationTable, draw_time
from swaynet.primitives.structs import FloatRows, Floats, Ints, Struct

_EXACT_SUMS = 2.0**52
_AT_ONCE = 1 << 22  # pairs of a destination and a cable


class Underlay:
    """Nodes and cables, as a `graph` whose arcs are the cables' directions. Each agent has a node as `place`.

    Routes go by the cables' `lengths`, which are times, whatever faults do to the `delays`.
    """

    def __init__(
        self,
        graph: Graph,
        agents: Graph,
        place: Ints,
        delays: Durations,
        reroute_after: int | None,
        coordinates: FloatRows | None,
        lengths: Floats,
    ) -> None:
        self.graph, self.place, self.delays = graph, place, delays
        self.reroute_after, self.coordinates = reroute_after, coordinates
        self.loss: Floats = np.zeros(graph.arc_count)
        self.is_cut = np.zeros(graph.arc_count, bool)
        self._starts, self._ends = place[agents.sender], place[agents.receiver]
        # Whole ticks, so that ties are real. At least one each, so that without delays few cables win.
        ticks = np.minimum(lengths, 1e10) * 1e9
        self._lengths = np.maximum(np.rint(ticks / max(ticks.sum() / _EXACT_SUMS, 1)), 1)
        self.routes = self._usual = Paths.joined(
            agents.arc_count, self._walk(np.arange(agents.arc_count), self.is_cut)
        )

    def cable_name(self, cable: int) -> str:
        return name_of_cable(self.graph, cable)

    def nodes_on(self, arc: int) -> list[str]:
        """Returns the names along an arc's route, or none if it has no route."""
        nodes = [self._starts[arc], *self.graph.receiver[self.routes.of(arc)]]
        return [self.graph.names[node] for node in nodes] if nodes[-1] == self._ends[arc] else []

    def severed(self, routes: Paths, is_cut: np.ndarray) -> np.ndarray:
        """Marks the arcs that have no route, or a cut cable on theirs."""
        return (routes.sums(is_cut) > 0) | ((routes.lengths == 0) & (self._starts != self._ends))

    def routes_without(self, avoided: np.ndarray) -> Paths:
        """Returns each arc's path of least delay. Of equal ones it takes that whose next node comes first."""
        usual, must_change = self._usual, self._usual.sums(avoided) > 0
        stays = ~must_change[usual.arcs]
        parts = [(usual.arcs[stays], usual.steps[stays]), *self._walk(np.flatnonzero(must_change), avoided)]
        return Paths.joined(len(self._ends), parts)

    def _walk(self, chosen: Ints, avoided: np.ndarray) -> list[tuple[Ints, Ints]]:
        """Returns pairs of arcs and cables, hop by hop, on the routes of the `chosen` arcs."""
        destinations, row_of = np.unique(self._ends[chosen], return_inverse=True)
        at_once, parts = max(_AT_ONCE // max(self.graph.arc_count, self.graph.count), 1), []
        for first in range(0, len(destinations), at_once):
            onward = self._next_cables(destinations[first : first + at_once], np.flatnonzero(~avoided))
            places = np.flatnonzero((first <= row_of) & (row_of < first + at_once))
            nodes = self._starts[chosen[places]]
            while len(places):
                cables = onward[row_of[places] - first, nodes]
                places, cables = places[cables >= 0], cables[cables >= 0]
                parts.append((chosen[places], cables))
                nodes = self.graph.receiver[cables]
        return parts

    def _next_cables(self, destinations: Ints, usable: Ints) -> np.ndarray:
        """Returns the cable that leads on from each node to each destination, or −1."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        count, lengths = self.graph.count, self._lengths[usable]
        starts, ends = self.graph.sender[usable], self.graph.receiver[usable]
        left = dijkstra(csr_array((lengths, (ends, starts)), shape=(count, count)), indices=destinations)
        rows, places = np.nonzero((left[:, starts] == left[:, ends] + lengths) & np.isfinite(left[:, ends]))
        onward = np.full(left.shape, self.graph.arc_count)
        np.minimum.at(onward, (rows, starts[places]), usable[places])
        return np.where(onward < self.graph.arc_count, onward, -1)


class Routes(Struct):
    """The routes as kernels read them."""

    first: Ints
    cables: Ints
    delays: DurationTable
    loss: Floats

    @classmethod
    def of(cls, underlay: Underlay) -> Self:
        routes, delays = underlay.routes, DurationTable.of(underlay.delays)
        return cls(first=routes.first, cables=routes.steps, delays=delays, loss=underlay.loss)


def route_delay(routes: Routes, arc: int, seed: int, owner: int, attempt: int) -> float:
    total = 0.0
    for hop in range(routes.first[arc], routes.first[arc + 1]):
        cable = routes.cables[hop]
        total += draw_time(routes.delays, cable, seed ^ (cable + 1), CABLE, owner, attempt)
    return total


def route_loss(routes: Routes, arc: int) -> float:
    passes = 1.0
    for hop in range(routes.first[arc], routes.first[arc + 1]):
        passes *= 1 - routes.loss[routes.cables[hop]]
    return 1 - passes


def name_of_cable(graph: Graph, cable: int) -> str:
    """Returns the name that both its directions have in the log."""
    return "–".join(graph.names[end] for end in graph.edges[graph.edge_of_arc[cable]])
