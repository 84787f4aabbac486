"""The reference engine: each agent is a SimPy process, and messages are events with a callback."""

from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from operator import index
from typing import Any

from swaynet.agents.process import Actions, live
from swaynet.engine import entries
from swaynet.engine.environment import ARRIVAL, TURN, AgentProcess, ModelEvent, TickEnvironment
from swaynet.engine.python_parts import PythonParts, has_python_parts
from swaynet.engine.world import IDLE, MILESTONE, PAUSED, World
from swaynet.primitives.jit import bind
from swaynet.scenarios.model import Model

_EVENTS_PER_CALL = 1000


class SimpyScheduler:
    name = "simpy"

    def __init__(self, world: World, model: Model) -> None:
        self.env = TickEnvironment()
        self._world = world
        self._alarms: list[Any] = [None] * model.count
        self._close_instant = self._bound(entries.close_instant, ())
        # Users' code may be slow, and the session looks at the clock only between calls.
        self.events_per_call = 1 if has_python_parts(model) else _EVENTS_PER_CALL
        actions = self._actions(model)
        self._processes = [
            AgentProcess(self.env, live(agent, actions), agent) for agent in range(model.count)
        ]

    def _actions(self, model: Model) -> Actions:
        """Closures over locals, because these run for every event and attribute lookups add up."""
        world, env, alarms, wake = self._world, self.env, self._alarms, self.wake
        queue, numbers, horizon = env._queue, env._eid, world.horizon
        due, outbox, arrivals = world.agents.due.data, world.outbox.data, world.arrivals.data
        woken, deliver, fill_outbox = (
            world.woken.data,
            self._bound(entries.deliver),
            self._bound(entries.send),
        )
        update: Callable[[int], object]
        if has_python_parts(model):
            parts = PythonParts(world, model, fill_outbox)
            fill_outbox, update = parts.send, parts.update
        else:
            update = self._bound(entries.update)

        def arrive(event: Any) -> None:
            count = deliver(event._value)
            while count:
                count -= 1
                wake(woken[count])

        on_arrival = [arrive]

        def send(agent: int) -> None:
            for place in range(fill_outbox(agent)):
                event = ModelEvent(env, on_arrival)
                event._value = outbox[place]  # type: ignore[assignment]
                heappush(queue, (arrivals[place], ARRIVAL, next(numbers), event))

        def until_due(agent: int) -> ModelEvent:
            alarm = alarms[agent] = ModelEvent(env, [])
            if due[agent] <= horizon:
                heappush(queue, (due[agent], TURN, next(numbers), alarm))
            return alarm

        # Compiling a step takes seconds, so one that cannot matter is left out.
        must_wait = self._bound(entries.must_wait) if model.agents.waits else lambda agent: False
        return Actions(send, until_due, must_wait, update)

    def _bound(self, step: Callable[..., Any], examples: tuple[int, ...] = (0,)) -> Callable[..., Any]:
        return partial(bind(step, self._world, *examples), index(self._world))

    def run(self, limit: int) -> int:
        try:
            return self._run(limit)
        except Exception as error:
            # SimPy raises a copy of what a process raised. The original has the traceback that helps.
            original = error.__cause__ if type(error.__cause__) is type(error) else error
        assert original is not None
        raise original

    def _run(self, limit: int) -> int:
        world, queue, step, close_instant = (
            self._world,
            self.env._queue,
            self.env.take_event,
            self._close_instant,
        )
        now, must_pause, events = world.cell("now"), world.cell("must_pause"), self.events_per_call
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
            if close_instant():
                return MILESTONE
        return IDLE

    def move_to(self, tick: int) -> None:
        self._world.now = self.env._now = tick

    def wake(self, agent: int) -> None:
        if self._alarms[agent] is not None:
            heappush(self.env._queue, (self._world.now, TURN, next(self.env._eid), self._alarms[agent]))

    def interrupt(self, agent: int) -> None:
        self._processes[agent].crash()

    def has_script_events(self) -> bool:
        return any(priority < ARRIVAL for _, priority, _, _ in self.env._queue)
