"""The faults of a run as they begin and end. Where cuts or crashes overlap, the last to end releases."""

from collections.abc import Callable, Iterable, Iterator
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from swaynet.engine.control.cables import Cables
from swaynet.engine.control.conditions import Conditions
from swaynet.engine.control.members import Members
from swaynet.engine.core.churn import ChurnState
from swaynet.engine.core.outages import hold_agent, hold_arc
from swaynet.engine.core.world import World
from swaynet.engine.schedulers.base import Scheduler
from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import NEVER
from swaynet.records.buffer import FAULT_END, FAULT_START
from swaynet.records.log import EventLog
from swaynet.scenarios.faults import CHURNS, Fault, Setting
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
        network = model.network
        self.cables = (
            Cables(network, network.underlay, world, log, self.hold_arcs) if network.underlay else None
        )
        self._plan(-1)
        self._lasting_holds = np.zeros(model.count, np.int64)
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
        self.single_changes = sum(not model.faults[switch.number].every for switch in self._changes)
        self._recurring = [fault for fault in model.faults if fault.recurs]
        self.churn = self._churn_after(self.churn, Setting.CHURN, Setting.EDGE_CHURN)
        self._world.next_churn = self.churn.next_tick if self.churn else NEVER
        self._scheduler.follow(self.churn)
        if self.cables:  # kernels cannot lay routes
            self.cables.churn = self._churn_after(self.cables.churn, Setting.CABLE_CHURN)

    def _churn_after(self, old: ChurnState | None, *settings: Setting) -> ChurnState | None:
        churn = ChurnState.of(self._model, self._world, *settings)
        if old and churn:
            churn.take_over(old)
        return churn

    @property
    def next_tick(self) -> int:
        tick = self._changes[0][0] if self._changes else NEVER
        return min(tick, self.cables.next_tick) if self.cables else tick

    @property
    def have_future(self) -> bool:
        return min(self.next_tick, self._world.next_churn) < NEVER and not self.are_futile

    @property
    def are_futile(self) -> bool:
        """Whether all that is left is faults that recur for ever, and can set no agent going again."""
        if not self._recurring or self.single_changes or self._scheduler.has_agents_due:
            return False
        if self._world.has_messages_to_come or self._may_end_a_pause():
            return False
        stopping = (fault for fault in self._recurring if Trait.STOPS_AGENTS in fault.traits)
        return all(self._lasting_holds[fault.targets].all() for fault in stopping)

    def _may_end_a_pause(self) -> bool:
        """Tells whether a fault that repeats has the last word on a pipe that has paused a transfer."""
        if not (lines := self._world.links.lines):
            return False
        pausing = lines.transfers.held_by[lines.paused_arcs]
        for fault in reversed(self._faults):
            is_its = np.isin(pausing, list(fault.pipe_rates(self._model.network)))
            if fault.every and is_its.any():
                return True
            pausing = pausing[~is_its] if fault.ends is None else pausing
        return False

    def apply_due(self) -> list[int]:
        """Begins and ends the faults that are due, and returns their numbers."""
        changed = []
        while self._changes and self._changes[0].tick == self._world.now:
            switch = heappop(self._changes)
            following = _Switch.next_of(switch.number, switch.later)
            self.single_changes -= not (following or self._faults[switch.number].every)
            for one in following:
                heappush(self._changes, one)
            self._switch(switch.number, not switch.ends, switch.targets)
            changed.append(switch.number)
        if self.cables:
            self.cables.settle()
        return changed

    def _switch(self, number: int, begins: bool, targets: Ints) -> None:
        fault, change = self._faults[number], 1 if begins else -1
        self._world.last_active = self._world.now
        if Setting.CUT in fault.effects:
            self.hold_arcs(targets.tolist(), change)
        elif self.cables and Setting.CABLE_CUT in fault.effects:
            self.cables.hold(targets, change)
        elif Setting.CRASH in fault.effects:
            self.hold_agents(targets.tolist(), change, lasts=not fault.recurs)
        elif Setting.EDGE_ABSENCE in fault.effects:
            self.members.hold_edges(targets, change)
        elif Setting.ABSENCE in fault.effects:
            self.members.hold_agents(targets, change, fault.effects[Setting.ABSENCE], lasts=not fault.recurs)
        else:
            event = FAULT_START if begins else FAULT_END
            self._log.add(self._world.now, event, details={"fault": number, "kind": fault.kind})
            if fault.effects.keys().isdisjoint((*CHURNS, Setting.TRACE)):  # those switch by themselves
                self.conditions.switch(number, fault, begins)

    def hold_arcs(self, arcs: Iterable[int], change: int, details: dict[str, Any] | None = None) -> None:
        """Cuts arcs, with a `change` of 1, or lets go of them, with −1."""
        world, graph, is_spare = self._world, self._graph, self._model.network.is_spare
        world.last_active = world.now
        for arc in arcs:
            if hold_arc(world, arc, change) and (is_spare is None or not is_spare[arc]):
                event = "cut" if change > 0 else "restore"
                self._log.add(world.now, event, graph.sender[arc], graph.receiver[arc], details)

    def hold_agents(self, agents: Iterable[int], change: int, lasts: bool = True) -> None:
        self._world.last_active = self._world.now
        for agent in agents:
            self._lasting_holds[agent] += change * lasts
            self._log.note_context()
            if hold_agent(self._world, agent, change):
                (self._scheduler.interrupt if change > 0 else self._scheduler.wake)(agent)
                self._log.make_room()
