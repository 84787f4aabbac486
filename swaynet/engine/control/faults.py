"""The faults of a run as they begin and end. Where cuts or crashes overlap, the last to end releases."""

from collections.abc import Callable, Iterable, Iterator
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple

import numpy as np

from swaynet.engine.control.conditions import Conditions
from swaynet.engine.control.members import Members
from swaynet.engine.core.outages import ChurnState, hold_agent
from swaynet.engine.core.world import World
from swaynet.engine.schedulers.choice import Scheduler
from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import NEVER
from swaynet.records.buffer import FAULT_END, FAULT_START
from swaynet.records.log import EventLog
from swaynet.scenarios.faults import Fault, Setting
from swaynet.scenarios.impairments import Trait
from swaynet.scenarios.model import Model


class _Switch(NamedTuple):
    """A fault's next switch. Beginnings sort first, so that one that starts as another ends leaves no gap."""

    tick: int
    ends: bool
    number: int
    targets: Ints
    later: Iterator[tuple[int, bool, Ints]]

    @classmethod
    def next_of(cls, number: int, switches: Iterator[tuple[int, bool, Ints]]) -> list["_Switch"]:
        return [cls(tick, ends, number, targets, switches) for tick, ends, targets in islice(switches, 1)]


class Faults:
    def __init__(
        self,
        model: Model,
        world: World,
        scheduler: Scheduler,
        log: EventLog,
        on_new_populations: Callable[[], None],
    ) -> None:
        self._graph, self._world, self._scheduler, self._log = model.network.graph, world, scheduler, log
        self._model, self._faults = model, model.faults
        self.conditions = Conditions(model, world, on_new_populations)
        self._changes: list[_Switch] = []
        self.churn: ChurnState | None = None
        self._plan(-1)
        self._lasting_holds = np.zeros(model.count, np.int64)
        self._one_who_is_due = 0
        self.members = Members(model, world, scheduler, log, self.hold_agents, on_new_populations)

    def replace_later_ones(self, faults: list[Fault]) -> None:
        """Takes these as the model's. Those that have begun must be the same, and in the same places."""
        now = self._world.now
        self._changes = [change for change in self._changes if self._faults[change.number].begins <= now]
        self._faults[:] = faults
        self.conditions.follow_faults()
        self._plan(now)

    def _plan(self, after: int) -> None:
        model = self._model
        for number, fault in enumerate(model.faults):
            if fault.begins > after:
                self._changes += _Switch.next_of(number, fault.switches())
        heapify(self._changes)
        self._single_changes = sum(not model.faults[switch.number].every for switch in self._changes)
        self._recurring = [fault for fault in model.faults if fault.recurs]
        self._world.next_churn = NEVER
        old, self.churn = self.churn, ChurnState.of(model, self._world)
        if old and self.churn:
            self.churn.take_over(old)
        self._scheduler.follow(self.churn)

    @property
    def next_tick(self) -> int:
        return self._changes[0][0] if self._changes else NEVER

    @property
    def have_future(self) -> bool:
        return min(self.next_tick, self._world.next_churn) < NEVER and not self.are_futile

    @property
    def are_futile(self) -> bool:
        """Whether all that is left is faults that recur for ever, and can set no agent going again."""
        due = self._world.agents.due
        if not self._recurring or self._single_changes or due[self._one_who_is_due] < NEVER:
            return False
        self._one_who_is_due = int(due.argmin())
        if due[self._one_who_is_due] < NEVER or self._world.has_messages_to_come:
            return False
        stopping = (fault for fault in self._recurring if Trait.STOPS_AGENTS in fault.traits)
        return all(self._lasting_holds[fault.targets].all() for fault in stopping)

    def apply_due(self) -> list[int]:
        """Begins and ends the faults that are due, and returns their numbers."""
        changed = []
        while self.next_tick == self._world.now:
            switch = heappop(self._changes)
            following = _Switch.next_of(switch.number, switch.later)
            self._single_changes -= not (following or self._faults[switch.number].every)
            for one in following:
                heappush(self._changes, one)
            self._switch(switch.number, not switch.ends, switch.targets)
            changed.append(switch.number)
        return changed

    def _switch(self, number: int, begins: bool, targets: Ints) -> None:
        fault, change = self._faults[number], 1 if begins else -1
        self._world.last_active = self._world.now
        if Setting.CUT in fault.effects:
            self.hold_arcs(targets.tolist(), change)
        elif Setting.CRASH in fault.effects:
            self.hold_agents(targets.tolist(), change, lasts=not fault.recurs)
        elif Setting.EDGE_ABSENCE in fault.effects:
            self.members.hold_edges(targets, change)
        elif Setting.ABSENCE in fault.effects:
            self.members.hold_agents(targets, change, fault.effects[Setting.ABSENCE], lasts=not fault.recurs)
        else:
            event = FAULT_START if begins else FAULT_END
            self._log.add(self._world.now, event, details={"fault": number, "kind": fault.kind})
            if fault.effects.keys().isdisjoint((Setting.CHURN, Setting.TRACE)):  # kernels carry those out
                self.conditions.switch(number, fault, begins)

    def hold_arcs(self, arcs: Iterable[int], change: int) -> None:
        """Cuts arcs, with a `change` of 1, or lets go of them, with −1."""
        world, cuts, is_spare = self._world, self._world.links.cuts, self._model.network.is_spare
        world.last_active = world.now
        for arc in arcs:
            cuts[arc] += change
            if cuts[arc] == (change > 0) and (is_spare is None or not is_spare[arc]):
                event = "cut" if change > 0 else "restore"
                self._log.add(world.now, event, self._graph.sender[arc], self._graph.receiver[arc])

    def hold_agents(self, agents: Iterable[int], change: int, lasts: bool = True) -> None:
        self._world.last_active = self._world.now
        for agent in agents:
            self._lasting_holds[agent] += change * lasts
            self._log.note_context()
            if hold_agent(self._world, agent, change):
                (self._scheduler.interrupt if change > 0 else self._scheduler.wake)(agent)
                self._log.make_room()
