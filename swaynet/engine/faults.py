"""Cuts and crashes, from the scenario or from a script. Where they overlap, the last to end releases."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from swaynet.agents.state import DOWN, STARTING
from swaynet.engine.scheduler import Scheduler
from swaynet.engine.world import World
from swaynet.primitives.ticks import NEVER
from swaynet.records.log import EventLog
from swaynet.scenarios.model import Model


class Faults:
    def __init__(self, model: Model, world: World, scheduler: Scheduler, log: EventLog) -> None:
        self._graph, self._world, self._scheduler, self._log = model.network.graph, world, scheduler, log
        self._crashes = np.zeros(model.count, np.int64)
        changes = [(fault.begins, 1, fault) for fault in model.faults]
        changes += [(fault.ends, -1, fault) for fault in model.faults if fault.ends is not None]
        # Beginnings go first, so that a fault that starts as another ends leaves no gap.
        self._changes = deque(sorted(changes, key=lambda change: (change[0], -change[1])))

    @property
    def next_tick(self) -> int:
        return self._changes[0][0] if self._changes else NEVER

    def apply_due(self) -> None:
        while self.next_tick == self._world.now:
            _, change, fault = self._changes.popleft()
            (self.hold_agents if fault.crash else self.hold_arcs)(fault.targets.tolist(), change)

    def hold_arcs(self, arcs: Iterable[int], change: int) -> None:
        """`change` is 1 when a fault begins, and −1 when it ends."""
        world = self._world
        world.last_active = world.now
        for arc in arcs:
            if _switches(world.links.cuts, arc, change):
                event = "cut" if change > 0 else "restore"
                self._log.add(world.now, event, self._graph.sender[arc], self._graph.receiver[arc])

    def hold_agents(self, agents: Iterable[int], change: int) -> None:
        world, state = self._world, self._world.agents
        world.last_active = world.now
        for agent in agents:
            if not _switches(self._crashes, agent, change):
                continue
            self._log.add(world.now, "crash" if change > 0 else "recover", agent)
            state.phase[agent], state.due[agent] = (DOWN, NEVER) if change > 0 else (STARTING, world.now)
            (self._scheduler.interrupt if change > 0 else self._scheduler.wake)(agent)


def _switches(holds: np.ndarray, index: int, change: int) -> bool:
    holds[index] += change
    return bool(holds[index] == (1 if change > 0 else 0))
