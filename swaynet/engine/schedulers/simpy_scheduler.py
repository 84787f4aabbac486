"""The reference engine: each agent is a SimPy process, and messages are events with a callback."""

from collections.abc import Callable
from functools import cached_property
from heapq import heappop, heappush
from typing import Any

import numpy as np
from simpy.events import EventPriority

from swaynet.agents.process import Actions, live
from swaynet.agents.state import DOWN, WAITING
from swaynet.engine.core import steps
from swaynet.engine.core.churn import ChurnState, switch_next
from swaynet.engine.core.world import IDLE, MILESTONE, PAUSED, World
from swaynet.engine.schedulers.environment import (
    ARRIVAL,
    CHURN,
    LINES,
    TIMEOUT,
    TURN,
    AgentProcess,
    ModelEvent,
    TickEnvironment,
)
from swaynet.engine.schedulers.pending import Pending, as_rows
from swaynet.network.messages import NONE
from swaynet.primitives.jit import bind
from swaynet.primitives.ticks import NEVER
from swaynet.scenarios.model import Model

_EVENTS_PER_CALL, _EVENTS_WITH_PYTHON = 1000, 32


class SimpyScheduler:
    name = "simpy"

    def __init__(self, world: World, model: Model) -> None:
        self.env = TickEnvironment()
        self._world, self._due = world, world.agents.due.data
        self._alarms: list[Any] = [None] * model.count
        self._now, self._must_pause = world.cell("now"), world.cell("must_pause")
        self._close_instant = bind(steps.close_instant, world)
        # Python code may be slow, and the session looks at the clock only between calls.
        self.events_per_call = _EVENTS_WITH_PYTHON if world.calls_python else _EVENTS_PER_CALL
        self._actions = self._bound_actions(model)
        self._churn_event = ModelEvent(self.env, [])
        # The queue cannot move an event, so one that is too early finds nothing to do, and plans the next.
        self._lines_due_at, self._lines_planned_at = world.links.transmitter.cell("lines_due_at"), NEVER
        self._lines_event = ModelEvent(self.env, [])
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

    def follow(self, churn: ChurnState | None) -> None:
        self._churn_event.callbacks = None  # type: ignore[assignment]
        if churn is not None:
            self._switch_next = bind(switch_next, churn)
            self._plan_churn()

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

    def _plan_churn(self) -> None:
        if self._world.next_churn <= self._world.horizon:
            event = self._churn_event = ModelEvent(self.env, [self._churn])
            heappush(self.env._queue, (self._world.next_churn, CHURN, next(self.env._eid), event))

    def _churn(self, event: Any) -> None:
        agent = self._switch_next()
        if agent != NONE:
            (self.interrupt if self._world.agents.phase[agent] == DOWN else self.wake)(agent)
        self._plan_churn()
        self._plan_lines()

    def _plan_lines(self) -> None:
        if (tick := self._lines_due_at[0]) < self._lines_planned_at and tick <= self._world.horizon:
            self._lines_event.callbacks = None  # type: ignore[assignment]
            self._lines_event, self._lines_planned_at = ModelEvent(self.env, [self._attend_lines]), tick
            heappush(self.env._queue, (tick, LINES, next(self.env._eid), self._lines_event))

    @cached_property
    def _clear_lines(self) -> Callable[[int], None]:
        clear_lines = bind(steps.clear_lines, self._world)
        return self._sending(lambda _: clear_lines())

    def _attend_lines(self, event: Any) -> None:
        self._lines_planned_at = NEVER
        self._clear_lines(0)
        self._plan_lines()

    def run(self, limit: int) -> int:
        try:
            return self._run(limit)
        except Exception as error:
            # SimPy raises a copy of what a process raised. The original has the traceback that helps.
            original = error.__cause__ if type(error.__cause__) is type(error) else error
        assert isinstance(original, Exception)
        raise self._world.attributed(original)

    def _run(self, limit: int) -> int:
        queue, step, close_instant = self.env._queue, self.env.take_event, self._close_instant
        now, must_pause, events = self._now, self._must_pause, self.events_per_call
        lines_due_at = self._lines_due_at
        self._plan_lines()
        while queue and queue[0][0] <= limit:
            if must_pause[0] or events <= 0:
                return PAUSED
            now[0] = tick = queue[0][0]  # type: ignore[assignment]
            while queue and queue[0][0] == tick:
                if must_pause[0] or events <= 0:
                    return PAUSED
                events -= 1
                if queue[0][3].callbacks is None:
                    heappop(queue)  # the timeout of an alarm that a message rang early
                else:
                    step()
            if lines_due_at[0] == tick:  # a script has changed something
                self._plan_lines()
                continue
            must_look = close_instant()
            if lines_due_at[0] < self._lines_planned_at:
                self._plan_lines()
            if must_look:
                return MILESTONE
        return IDLE

    def move_to(self, tick: int) -> None:
        self._world.now = self.env._now = tick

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

    def has_script_events(self) -> bool:
        return any(priority < CHURN for _, priority, _, _ in self.env._queue)
