"""SimPy's own ways to advance a simulation: `env.run`, `env.step` and `env.peek`."""

import math
from typing import Any

import simpy
from simpy.core import EmptySchedule

from swaynet.engine.control.session import Session
from swaynet.engine.schedulers.environment import CHURN
from swaynet.engine.schedulers.simpy_scheduler import SimpyScheduler
from swaynet.primitives.arguments import as_count, as_time
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.ticks import NEVER, to_ticks, to_time


class Stepping:
    def __init__(self, session: Session, scheduler: SimpyScheduler) -> None:
        self._session, self._scheduler, self._env = session, scheduler, scheduler.env

    def advance(self, until: Any, updates: Any = None) -> None:
        count = NEVER if updates is None else min(as_count(updates, "advance: updates", least=0), NEVER)
        time = math.inf if until is None else as_time(until, "advance", finite=False)
        if time < self._env.now:
            raise InputError(f"advance: got {time:g}. Give a time from now ({self._env.now:g}) on.")
        tick = NEVER if time > MAX_TIME else max(to_ticks(time), self._session.world.now)
        self._session.require_at_rest()
        if count > self._session.world.updates:
            self._session.advance(tick, count)

    def peek(self) -> float:
        tick = self._next_tick()
        return math.inf if tick == NEVER else to_time(tick)

    def step(self) -> None:
        """Carries out one event, or the faults of one instant."""
        session, scheduler = self._session, self._scheduler
        session.require_at_rest()
        tick, usual = self._next_tick(), scheduler.events_per_call
        following, priority = self._env.next_entry
        is_models = following == tick < session.faults.next_tick and priority >= CHURN
        scheduler.events_per_call = 1
        try:
            session.advance(tick, pause=lambda: session.world.now == tick)
        finally:
            scheduler.events_per_call = usual
        if is_models:
            following, priority = self._env.next_entry
            session.script.is_within_an_instant = following == tick and priority >= CHURN
            session.script.settled_at = tick
        if tick == NEVER:
            raise EmptySchedule

    def run(self, until: Any) -> Any:
        """Runs through the instant of a time, or up to an event, whose value it gives if it gets there."""
        if not isinstance(until, simpy.Event):
            self.advance(until)
            return None
        if until.env is not self._env:
            raise InputError("env.run: the event belongs to another environment. Make it from sim.env.")
        if not until.processed:
            until.callbacks.append(self._session.pause)
            self._session.advance(pause=lambda: until.processed)
        return until.value if until.processed else None

    def _next_tick(self) -> int:
        session = self._session
        if session.status is not None:
            return NEVER
        if session.watch.has_news:
            return session.world.now
        lines_due_at = session.world.links.transmitter.lines_due_at
        return min(self._env.next_entry[0], session.faults.next_tick, lines_due_at)
