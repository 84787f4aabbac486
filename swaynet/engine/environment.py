"""A SimPy environment that keeps whole ticks inside, and shows scenario time to scripts."""

from collections.abc import Callable
from heapq import heappush
from typing import Any

import simpy
from simpy.events import NORMAL, EventPriority

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.ticks import NEVER, to_ticks, to_time

# Within one instant, scripts act first (SimPy's own priorities), then messages arrive, then agents act.
ARRIVAL, TURN = EventPriority(NORMAL + 1), EventPriority(NORMAL + 2)


class ModelEvent(simpy.Event):
    """An event that has already succeeded. There are three an update, so it skips SimPy's checks."""

    _ok = True
    _value = None

    def __init__(self, env: simpy.Environment, callbacks: list[Any]) -> None:
        self.env = env
        self.callbacks = callbacks


class TickEnvironment(simpy.Environment):
    def __init__(self) -> None:
        super().__init__(0)
        self.advance: Callable[[Any], object] | None = None

    @property
    def now(self) -> float:
        return to_time(self._now)

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0) -> None:
        if not delay >= 0:
            raise InputError(f"env.timeout: got {delay}. Give a time of 0 or more.")
        # A delay above 0 lasts at least a tick, or a loop around it would never leave its instant.
        ticks = 0 if delay == 0 else max(to_ticks(delay), 1) if delay <= MAX_TIME else NEVER
        if ticks != NEVER:
            heappush(self._queue, (self._now + ticks, priority, next(self._eid), event))

    def peek(self) -> float:
        return to_time(super().peek())

    def run(self, until: Any = None) -> None:
        """As `Simulation.advance`, which keeps the records and includes the last instant."""
        assert self.advance is not None
        self.advance(until)
