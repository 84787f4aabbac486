"""A SimPy environment that keeps whole ticks inside, and shows scenario time to scripts."""

from collections.abc import Generator
from heapq import heappush
from typing import Any, Protocol

import simpy
from simpy.events import NORMAL, EventPriority, Interruption

from swaynet.primitives.arguments import as_number
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.ticks import NEVER, to_ticks, to_time

# In one instant, scripts act first (SimPy's own priorities), then churn, lines, timeouts, messages, agents.
CHURN, LINES, TIMEOUT, ARRIVAL, TURN = (EventPriority(NORMAL + later) for later in range(1, 6))


class ModelEvent(simpy.Event):
    """An event that has already succeeded. There are three an update, so it skips SimPy's checks."""

    _ok = True
    _value = None

    def __init__(self, env: simpy.Environment, callbacks: list[Any]) -> None:
        self.env = env
        self.callbacks = callbacks


class AgentProcess(simpy.Process):
    def __init__(self, env: simpy.Environment, life: Generator[simpy.Event, None, None], agent: int) -> None:
        super().__init__(env, life)
        self.agent = agent

    def crash(self) -> None:
        Interruption(self, None)

    def interrupt(self, cause: Any = None) -> None:
        raise InputError("process.interrupt: an agent's records would not know. Use sim.agents.crash.")


class Driver(Protocol):
    """SimPy's ways to advance, done so that faults apply, kernels have room, and records are kept."""

    def peek(self) -> float: ...

    def step(self) -> None: ...

    def run(self, until: Any) -> Any: ...


class TickEnvironment(simpy.Environment):
    driver: Driver
    _now: int
    take_event = simpy.Environment.step  # for the scheduler alone

    def __init__(self) -> None:
        super().__init__(0)

    @property
    def now(self) -> float:
        return to_time(self._now)

    @property
    def next_entry(self) -> tuple[int, EventPriority]:
        """The tick and the priority of the next event."""
        return self._queue[0][:2] if self._queue else (NEVER, NORMAL)  # type: ignore[return-value]

    @property
    def has_sleepers(self) -> bool:
        """Whether something of a script's waits for an event that is scheduled."""
        return any(priority < CHURN and event.callbacks for _, priority, _, event in self._queue)

    def timeout(self, delay: Any = 0, value: Any = None) -> simpy.Timeout:
        return simpy.Timeout(self, as_number(delay, "env.timeout", least=0, finite=False), value)

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0) -> None:
        if not delay >= 0:
            raise InputError(f"env.timeout: got {delay}. Give a time of 0 or more.")
        # A delay above 0 lasts at least a tick, or a loop around it would never leave its instant.
        ticks = 0 if delay == 0 else max(to_ticks(delay), 1) if delay <= MAX_TIME else NEVER
        if ticks != NEVER:
            heappush(self._queue, (self._now + ticks, min(priority, NORMAL), next(self._eid), event))

    def peek(self) -> float:
        return self.driver.peek()

    def step(self) -> None:
        self.driver.step()

    def run(self, until: Any = None) -> Any:
        return self.driver.run(until)
