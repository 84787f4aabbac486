"""Scripts that wait for an event of the run.

While somebody waits, the kernels note every event, whatever the log keeps, and the session comes back after
each instant. Its events are then shown one at a time, so that a script that waits again misses none.
"""

import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import simpy

from swaynet.engine.core.world import World
from swaynet.primitives.errors import suggest
from swaynet.records.frames import Block
from swaynet.records.log import EventLog


class Waiter(simpy.Event):
    def __init__(self, env: simpy.Environment, wanted: dict[str, list[Any]], since: int) -> None:
        super().__init__(env)
        self.wanted, self.since = wanted, since


class _Callbacks(list[Any]):
    """Tells when somebody begins or ceases to wait. SimPy withdraws the loser of `this | that` from here."""

    def __init__(self, changed: Callable[[bool], None]) -> None:
        super().__init__()
        self._changed = changed

    def append(self, callback: Any) -> None:
        super().append(callback)
        self._changed(True)

    def remove(self, callback: Any) -> None:
        super().remove(callback)
        self._changed(bool(self))


class EventWatcher:
    def __init__(self, world: World, log: EventLog) -> None:
        self._world, self._log = world, log
        # A waiter that nobody awaits or holds on to is forgotten, and then costs nothing.
        self._waiters: dict[str, weakref.WeakValueDictionary[int, Waiter]] = {}
        self._awaited: dict[int, Waiter] = {}
        self._made = self._made_before_showing = 0
        self._showing: deque[Block] = deque()
        self._row = 0
        self.is_on = False

    @property
    def has_news(self) -> bool:
        return self.is_on and (bool(self._showing) or self._log.has_unread)

    @property
    def is_awaited(self) -> bool:
        return bool(self._awaited)

    @property
    def warnings(self) -> list[str]:
        known = self._log.names
        return [
            f"A script waited for {name!r}, and no event of that name came. {suggest(name, known)}"
            for name in self._waiters
            if name not in known
        ]

    def add(self, env: simpy.Environment, name: str, wanted: dict[str, list[Any]]) -> Waiter:
        if not self.is_on:
            self.is_on = True
            self._log.listen(True)
            self._world.next_milestone = 0
        waiter, number = Waiter(env, wanted, self._log.total), self._made
        self._made += 1
        waiters = self._waiters.setdefault(name, weakref.WeakValueDictionary())
        waiters[number] = waiter

        def hold(is_awaited: bool) -> None:
            if is_awaited and number in waiters:
                self._awaited[number] = waiters[number]
            else:
                self._awaited.pop(number, None)

        waiter.callbacks = _Callbacks(hold)
        return waiter

    def wake(self) -> bool:
        """Gives the instant's next wanted event to its waiters. Returns False if there is none."""
        if not self.is_on:
            return False
        while self._showing or self._log.has_unread:
            if not self._showing:
                self._showing.extend(self._log.read([name for name, some in self._waiters.items() if some]))
                self._made_before_showing = self._made
            if self._show():
                return True
        if not any(self._waiters.values()):
            self.is_on = False
            self._log.listen(False)
        return False

    def _show(self) -> bool:
        while self._showing:
            block = self._showing[0]
            while self._row < len(block.events):
                row, self._row = self._row, self._row + 1
                waiters = self._waiters.get(block.events[row])
                if waiters and self._offer(waiters, block, row):
                    return True
            self._showing.popleft()
            self._row = 0
        return False

    def _offer(self, waiters: "weakref.WeakValueDictionary[int, Waiter]", block: Block, row: int) -> bool:
        taken = False
        for number, waiter in list(waiters.items()):
            # One that was made in answer to an event of this instant sees the rest of the instant.
            is_new = block.first + row >= waiter.since or number >= self._made_before_showing
            if is_new and all(block.value(name, row) in values for name, values in waiter.wanted.items()):
                del waiters[number]
                self._awaited.pop(number, None)
                if not waiter.triggered:
                    waiter.succeed(block.record(row))
                    taken = True
        return taken
