"""What a protocol's processes wait for, as SimPy events, and the processes themselves."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from heapq import heapify, heappush
from typing import Any, Protocol

import simpy
from simpy.events import PENDING, Condition

from swaynet.agents.protocols.agent import Life
from swaynet.agents.protocols.messages import Message, Senders
from swaynet.engine.schedulers.environment import TIMEOUT, TURN, AgentProcess, ModelEvent, TickEnvironment
from swaynet.primitives.errors import brief
from swaynet.primitives.ticks import NEVER

_VOID_TIMERS = 10_000  # that the queue may hold, beyond as many as count


class Owner(Protocol):
    """The agent whose processes wait."""

    index: int
    timers: "Timers"
    computing: "Compute | None"

    def look_for(self, wait: "Receive") -> Message | None: ...
    def stop_looking(self, wait: "Receive") -> None: ...
    def note_wait(self, process: "Process", wait: simpy.Event) -> None: ...
    def time_is_up(self, wait: "Wait") -> Any: ...
    def let_go(self, process: "Process") -> None: ...
    def failure(self, error: BaseException) -> BaseException: ...


class Timers:
    """The waits that end by themselves at some tick."""

    def __init__(self, env: TickEnvironment, horizon: int) -> None:
        self._env, self._horizon, self._void = env, horizon, 0
        self.open: dict[Wait, ModelEvent] = {}

    def set(self, wait: "Wait") -> None:
        env = self._env
        timer = self.open[wait] = ModelEvent(env, [wait.ring])
        if wait.ends_at <= self._horizon:
            heappush(env._queue, (max(wait.ends_at, env._now), wait.priority, next(env._eid), timer))

    def clear(self, wait: "Wait") -> None:
        if timer := self.open.pop(wait, None):
            timer.callbacks, queue = None, self._env._queue  # type: ignore[assignment]
            self._void += 1
            if self._void > _VOID_TIMERS + len(queue) // 2:
                queue[:], self._void = [entry for entry in queue if entry[3].callbacks is not None], 0
                heapify(queue)


class Wait(simpy.Event):
    """A sleep, which runs only while a process waits for it. `since` is when that last began."""

    reason, priority, _ok = "sleep", TIMEOUT, True
    tag: Hashable = None
    senders: Senders = None
    process: "Process"
    since = 0

    def __init__(self, env: TickEnvironment, owner: Owner, ends_at: int) -> None:
        self.env, self.callbacks, self.owner, self.ends_at = env, [], owner, ends_at

    def begin(self) -> None:
        if self.ends_at != NEVER:
            self.owner.timers.set(self)

    def suspend(self) -> None:
        if self.ends_at != NEVER:
            self.owner.timers.clear(self)

    def ring(self, _: object) -> None:
        del self.owner.timers.open[self]
        if (value := self.owner.time_is_up(self)) is not PENDING:
            self.end(value)

    def end(self, value: object) -> None:
        """Settles it. Its process goes on in its turn, once all messages of this instant have arrived."""
        self._value, env = value, self.env
        self.suspend()
        heappush(env._queue, (env._now, TURN, next(env._eid), self))
        if self.process.waits_for_any:
            self.process.suspend()

    def __repr__(self) -> str:
        return f"agent.{type(self).__name__.lower().replace('wait', 'sleep')}(…)"


class Receive(Wait):
    reason = "message"

    def begin(self) -> None:
        if message := self.owner.look_for(self):
            self.end(message)
        elif self.ends_at != NEVER:
            self.owner.timers.set(self)

    def suspend(self) -> None:
        self.owner.stop_looking(self)
        if self.ends_at != NEVER:
            self.owner.timers.clear(self)

    @property
    def payload(self) -> Any:
        raise TypeError("agent.receive() gives its message only when it is yielded. Put a `yield` before it")


class Compute(Wait):
    """It runs from its call on, whether or not a process waits for it."""

    reason, priority = "compute", TURN

    def begin(self) -> None:
        if self.owner.computing is not self:
            raise RuntimeError(
                "it computes one batch at a time, and a later compute() has broken this one off"
            )

    def suspend(self) -> None:
        pass

    def end(self, value: object) -> None:
        self._value, callbacks = value, self.callbacks  # it is its turn already
        self.callbacks = None  # type: ignore[assignment]
        for callback in callbacks:
            callback(self)


class Process(AgentProcess):
    """One of an agent's processes. It starts its waits as it yields them, and stops those that it leaves."""

    def __init__(self, env: TickEnvironment, life: Life, owner: Owner, number: int) -> None:
        self.env, self.callbacks, self.life = env, [], life
        self._generator, self.owner, self.agent, self.number = life, owner, owner.index, number
        self.parts: tuple[Wait, ...] = ()
        self.waits_for_any = False
        self._target = ModelEvent(env, [self._resume])
        heappush(env._queue, (env._now, TURN, next(env._eid), self._target))

    def suspend(self) -> None:
        for part in self.parts:
            if part._value is PENDING:
                part.suspend()

    def crash(self) -> None:
        self.suspend()
        if self._target.callbacks:
            self._target.callbacks.remove(self._resume)
        self._ok, self._value = True, None
        with suppress(Exception):  # its `finally` finds that it can do nothing any more
            self.life.close()

    def _resume(self, event: Any) -> None:
        env: Any = self.env
        if isinstance(event, Condition):
            self._close(event)
        env._active_proc, self.parts = self, ()
        try:
            while True:
                if event._ok:
                    event = self.life.send(event._value)
                else:
                    event._defused = True
                    event = self.life.throw(event._value)
                if self._must_wait(event):
                    self._target = event
                    event.callbacks.append(self._resume)
                    return
        except StopIteration as stop:
            self._ok, self._value = True, stop.value
            heappush(env._queue, (env._now, TURN, next(env._eid), self))
            self.owner.let_go(self)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            raise self.owner.failure(error)  # noqa: B904 (it has its cause)
        finally:
            env._active_proc = None

    def _close(self, joined: Condition) -> None:
        """Stops the parts that have lost. One that has taken a message in this very instant has not lost."""
        self.suspend()
        if joined._ok:
            told = joined._value.events
            told += [part for part in self.parts if part._value is not PENDING and part not in told]

    def _must_wait(self, event: Any) -> bool:
        now, self.waits_for_any = int(self.env._now), False
        if type(event) is Receive and event.callbacks == [] and event._value is PENDING:  # most are
            event.process, event.since = self, now
            if message := self.owner.look_for(event):
                event._value, event.callbacks = message, None  # type: ignore[assignment]
                return False
            self.parts = (event,)
            Wait.begin(event)
        elif not isinstance(event, simpy.Event) or event.env is not self.env:
            hint = (
                "Write `yield from` before a generator, or give it to agent.start()"
                if hasattr(event, "send")
                else "Yield only what waits: agent.compute(), agent.receive(), agent.sleep(), or some of "
                "them joined by | or &"
            )
            raise TypeError(f"it yielded {brief(event)}. {hint}")
        elif event.callbacks is None:
            return False
        else:
            parts = [one for one in _leaves(event) if isinstance(one, Wait)]
            self.waits_for_any = len(parts) > 1 and _is_any(event)
            self.parts = tuple(part for part in dict.fromkeys(parts) if part._value is PENDING)
            for part in self.parts:
                part.process, part.since = self, now
            for part in self.parts:
                if not (self.waits_for_any and any(one._value is not PENDING for one in parts)):
                    part.begin()
        self.owner.note_wait(self, event)
        return True


def _leaves(event: simpy.Event) -> Iterator[simpy.Event]:
    if isinstance(event, Condition):
        for part in event._events:
            yield from _leaves(part)
    else:
        yield event


def _is_any(event: simpy.Event) -> bool:
    """Tells whether the first of its parts to end also ends it."""
    if not isinstance(event, Condition):
        return True
    return event._evaluate is Condition.any_events and all(map(_is_any, event._events))
