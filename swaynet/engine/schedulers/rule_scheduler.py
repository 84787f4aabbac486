"""Runs a rule's agents on the SimPy engine: each is a process, and messages are events with a callback."""

from collections.abc import Callable
from functools import cached_property
from heapq import heappush
from typing import Any

import numpy as np
from simpy.events import EventPriority

from swaynet.agents.process import Actions, live
from swaynet.agents.state import WAITING
from swaynet.engine.core import steps
from swaynet.engine.core.world import World
from swaynet.engine.schedulers.environment import (
    ARRIVAL,
    TIMEOUT,
    TURN,
    AgentProcess,
    ModelEvent,
)
from swaynet.engine.schedulers.pending import Pending, as_rows
from swaynet.engine.schedulers.simpy_scheduler import SimpyScheduler
from swaynet.primitives.jit import bind
from swaynet.primitives.ticks import NEVER
from swaynet.scenarios.model import Model


class RuleScheduler(SimpyScheduler):
    def __init__(self, world: World, model: Model) -> None:
        super().__init__(world)
        self._due = world.agents.due.data
        self._alarms: list[Any] = [None] * model.count
        self._actions = self._bound_actions(model)
        self._start_processes()

    def _start_processes(self) -> None:
        phases = enumerate(self._world.agents.phase.tolist())
        self.processes = [
            AgentProcess(self.env, live(agent, self._actions, phase), agent) for agent, phase in phases
        ]

    def _bound_actions(self, model: Model) -> Actions:
        """Returns the agents' actions. They close over locals, since attribute lookups add up."""
        world, env, alarms = self._world, self.env, self._alarms
        queue, numbers, horizon = env._queue, env._eid, world.horizon
        due, parcels, arrivals = world.agents.due.data, world.links.parcels.data, world.links.arrivals.data
        phase, woken, deliver = world.agents.phase.data, world.woken.data, bind(steps.deliver, world, 0)

        def arrive(event: Any) -> None:
            count = deliver(event._value)
            while count:
                count -= 1
                agent = woken[count]
                heappush(queue, (due[agent], TURN, next(numbers), alarms[agent]))

        on_arrival = self._on_arrival = [arrive]

        def sending(fill_parcels: Callable[[int], int]) -> Callable[[int], None]:
            def send(agent: int) -> None:
                for place in range(fill_parcels(agent)):
                    event = ModelEvent(env, on_arrival)
                    event._value = parcels[place]  # type: ignore[assignment]
                    heappush(queue, (arrivals[place], ARRIVAL, next(numbers), event))

            return send

        self._sending = sending

        def until_due(agent: int) -> ModelEvent:
            alarm = alarms[agent] = ModelEvent(env, [])
            if due[agent] <= horizon:
                priority = TIMEOUT if phase[agent] == WAITING else TURN
                heappush(queue, (due[agent], priority, next(numbers), alarm))
            return alarm

        # Compiling a step takes seconds, so one that cannot matter is left out.
        must_wait = bind(steps.must_wait, world, 0) if model.agents.waits else lambda agent: False
        return Actions(
            sending(bind(steps.send, world, 0)), until_due, must_wait, bind(steps.update, world, 0)
        )

    def pending(self) -> Pending:
        """Lists what is ahead. A void alarm goes to an agent who is not due, so its instant is closed."""
        owners, due = {id(alarm): agent for agent, alarm in enumerate(self._alarms)}, self._world.agents.due
        rows: dict[int, list[Any]] = {TIMEOUT: [], ARRIVAL: [], TURN: []}
        now = self._world.now
        idle = np.flatnonzero(due != now)[:1].tolist()
        for tick, priority, _, event in sorted(self.env._queue):
            if priority == ARRIVAL:
                rows[ARRIVAL].append((tick, event._value))
            elif id(event) in owners:
                rows[priority].append((tick, owners[id(event)]))
            elif tick == now:
                rows[TURN] += [(tick, agent) for agent in idle]
        return Pending(*map(as_rows, rows.values()))

    def restore(self, pending: Pending) -> None:
        env, queue, due = self.env, self.env._queue, self._world.agents.due
        queue.clear()
        self.move_to(self._world.now)
        self._start_processes()
        for _ in self.processes:
            env.take_event()  # each sets its alarm, which is then put in its old place
        queue.clear()
        for tick, parcel in pending.parcels.tolist():
            event = ModelEvent(env, self._on_arrival)
            event._value = parcel
            heappush(queue, (tick, ARRIVAL, next(env._eid), event))
        for priority, timers in ((TIMEOUT, pending.timeouts), (TURN, pending.timers)):
            for tick, agent in timers.tolist():
                counts = due[agent] == tick and priority == self._priority(agent)
                alarm = self._alarms[agent] if counts else ModelEvent(env, [])
                heappush(queue, (tick, priority, next(env._eid), alarm))
        self._plan_churn()
        self._lines_planned_at = NEVER

    @cached_property
    def _send_from_lines(self) -> Callable[[int], None]:
        clear_lines = bind(steps.clear_lines, self._world)
        return self._sending(lambda _: clear_lines())

    def _clear_lines(self) -> None:
        self._send_from_lines(0)

    def wake(self, agent: int) -> None:
        alarm, process = self._alarms[agent], self.processes[agent]
        if alarm is None or self._due[agent] > self._world.horizon:
            return
        if self._world.agents.phase[agent] == WAITING:  # a new alarm, so that the old timeout cannot ring it
            callbacks, alarm.callbacks = alarm.callbacks, None
            alarm = process._target = self._alarms[agent] = ModelEvent(self.env, callbacks)
        heappush(self.env._queue, (self._due[agent], self._priority(agent), next(self.env._eid), alarm))

    def _priority(self, agent: int) -> EventPriority:
        return TIMEOUT if steps.awaits_timeout(self._world, agent) else TURN

    def interrupt(self, agent: int) -> None:
        self.processes[agent].crash()
