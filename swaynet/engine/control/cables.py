"""The underlay's cables as they are cut and return, with the routes and the arcs that follow."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from swaynet.engine.core.churn import ChurnState, end_spell
from swaynet.engine.core.world import World
from swaynet.network.description import Network
from swaynet.network.pipes import Paths
from swaynet.network.underlay import Underlay
from swaynet.primitives.jit import bind
from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import NEVER, after
from swaynet.records.log import EventLog


class Cables:
    """Counts what holds each direction of each cable cut. `hold_arcs` cuts and restores the agents' arcs."""

    def __init__(
        self,
        network: Network,
        underlay: Underlay,
        world: World,
        log: EventLog,
        hold_arcs: Callable[[Iterable[int], int, dict[str, Any] | None], None],
    ) -> None:
        self._network, self._underlay, self._world = network, underlay, world
        self._log, self._hold_arcs = log, hold_arcs
        self._holds, self._cut_at = np.zeros((2, underlay.graph.arc_count), np.int64)
        self._is_avoided = np.zeros(underlay.graph.arc_count, bool)
        self._is_severed = np.zeros(network.graph.arc_count, bool)
        self._reroute_at = NEVER
        self.churn: ChurnState | None = None

    @property
    def next_tick(self) -> int:
        return min(self._reroute_at, self.churn.next_tick) if self.churn else self._reroute_at

    def hold(self, cables: Ints, change: int) -> None:
        """Cuts cables, with a `change` of 1, or lets go of them, with −1. `settle` must follow."""
        graph, now = self._underlay.graph, self._world.now
        self._holds[cables] += change
        switched = cables[self._holds[cables] == (change > 0)]
        self._cut_at[switched], self._underlay.is_cut[switched] = now, change > 0
        self._world.last_active = now
        for cable in switched[graph.sender[switched] < graph.receiver[switched]].tolist():
            details = {"cable": self._underlay.cable_name(cable)}
            self._log.add(now, "cut_cable" if change > 0 else "restore_cable", details=details)

    def settle(self) -> None:
        """Carries out the churn that is due, and has the routes and the arcs follow the cables."""
        underlay, now, is_cut = self._underlay, self._world.now, self._underlay.is_cut
        while self.churn and self.churn.next_tick == now:
            row = bind(end_spell, self.churn)()
            self.hold(self.churn.target[row : row + 1], 2 * self.churn.is_down[row] - 1)
        patience = NEVER if underlay.reroute_after is None else underlay.reroute_after
        is_avoided = is_cut & (now - self._cut_at >= patience)
        still_used = self._cut_at[is_cut & ~is_avoided]
        self._reroute_at = after(int(still_used.min()), patience) if len(still_used) else NEVER
        if (is_avoided != self._is_avoided).any():
            self._is_avoided = is_avoided
            self._reroute(underlay.routes_without(is_avoided))
        is_severed = underlay.severed(underlay.routes, is_cut)
        for arc in np.flatnonzero(is_severed & ~self._is_severed).tolist():
            # An arc that has just lost its last route has no cable to name.
            cut = [cable for cable in underlay.routes.of(arc) if is_cut[cable]]
            self._hold_arcs([arc], 1, {"cable": underlay.cable_name(cut[0]) if cut else None})
        self._hold_arcs(np.flatnonzero(self._is_severed & ~is_severed).tolist(), -1, None)
        self._is_severed = is_severed

    def _reroute(self, routes: Paths) -> None:
        underlay, world, graph = self._underlay, self._world, self._network.graph
        old, underlay.routes, kernels = underlay.routes, routes, world.links.transmitter.routes
        assert kernels is not None
        kernels.first, kernels.cables, world.last_active = routes.first, routes.steps, world.now
        if world.links.lines:
            world.links.lines.follow_routes(world.now)
        if world.log.logs_faults:
            for arc in np.flatnonzero(routes.differ_from(old) & self._network.has_been_present).tolist():
                details = {"route": underlay.nodes_on(arc)}
                self._log.add(world.now, "reroute", graph.sender[arc], graph.receiver[arc], details)
