"""The reference engine: SimPy's loop, with churn and the lines. A subclass has the agents' processes."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any

from swaynet.agents.state import DOWN
from swaynet.engine.core import steps
from swaynet.engine.core.churn import ChurnState, switch_next
from swaynet.engine.core.world import IDLE, MILESTONE, PAUSED, World
from swaynet.engine.schedulers.base import Scheduler
from swaynet.engine.schedulers.environment import (
    CHURN,
    LINES,
    AgentProcess,
    ModelEvent,
    TickEnvironment,
)
from swaynet.network.messages import NONE
from swaynet.primitives.jit import bind
from swaynet.primitives.ticks import NEVER

_EVENTS_PER_CALL, _EVENTS_WITH_PYTHON = 1000, 32


class SimpyScheduler(Scheduler):
    name = "simpy"
    processes: list[AgentProcess]

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.env = TickEnvironment()
        self._now, self._must_pause = world.cell("now"), world.cell("must_pause")
        self._close_instant: Callable[[], bool] = bind(steps.close_instant, world)
        # Python code may be slow, and the session looks at the clock only between calls.
        self.events_per_call = _EVENTS_WITH_PYTHON if world.calls_python else _EVENTS_PER_CALL
        self._churn_event = ModelEvent(self.env, [])
        # The queue cannot move an event, so one that is too early finds nothing to do, and plans the next.
        self._lines_due_at, self._lines_planned_at = world.links.transmitter.cell("lines_due_at"), NEVER
        self._lines_event = ModelEvent(self.env, [])

    def follow(self, churn: ChurnState | None) -> None:
        self._churn_event.callbacks = None  # type: ignore[assignment]
        if churn is not None:
            self._switch_next = bind(switch_next, churn)
            self._plan_churn()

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

    def _clear_lines(self) -> None:
        """Takes some of the messages that are done with their lines now."""
        raise NotImplementedError

    def _attend_lines(self, event: Any) -> None:
        self._lines_planned_at = NEVER
        self._clear_lines()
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

    def has_script_events(self) -> bool:
        return any(priority < CHURN for _, priority, _, _ in self.env._queue)
