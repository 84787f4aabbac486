"""A script's part in a run: the changes that it makes, and those of an earlier run that are made again."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from swaynet.primitives.errors import InputError
from swaynet.records.changes import Change, Moment


class PlannedChange(NamedTuple):
    """A change of an earlier run, to be made again at the same moment."""

    change: Change
    act: Callable[[], object]

    @property
    def tick(self) -> int:
        return self.change.tick

    @property
    def limit(self) -> int:
        """The last instant that runs before it."""
        return self.tick if self.change.moment == Moment.AFTER else self.tick - 1


class Script:
    saved = ("settled_at", "is_within_an_instant", "_unmeasured")

    def __init__(self) -> None:
        self.changes: list[Change] = []
        self.planned: deque[PlannedChange] = deque()
        self.made_as_planned = 0
        self.has_let_go = False  # it has stopped the run, or left it to reach its end
        self.is_waiting: Callable[[], bool] = bool  # whether one of its processes would still wake
        self.outlasts_the_agents = False  # an earlier script kept its run going to `until`
        self.settled_at = -1  # the tick whose messages and updates are over, with no change since
        self.is_within_an_instant = False
        self._unmeasured: set[str] = set()
        self._lock = threading.RLock()

    @contextmanager
    def exclusively(self, call: str) -> Iterator[None]:
        """Holds the run for one call, since only one thread at a time may touch it."""
        if not self._lock.acquire(blocking=False):
            raise InputError(
                f"{call}: another thread is running this simulation. Call it from a SimPy process, or "
                "between two calls of advance."
            )
        try:
            yield
        finally:
            self._lock.release()

    @property
    def has_ended(self) -> bool:
        return self.has_let_go and not self.is_waiting()

    def make_next_change(self) -> None:
        self.made_as_planned += 1
        self.planned.popleft().act()

    def note(self, tick: int, call: str, arguments: list[Any], in_an_update: bool) -> None:
        if in_an_update or self.is_within_an_instant:
            moment = Moment.WITHIN
        else:
            moment = Moment.AFTER if self.settled_at == tick else Moment.BEFORE
        self.changes.append(Change(tick, moment, call, arguments))
        self.settled_at = -1
        if call == "stop":
            self.has_let_go = True
        else:
            self._unmeasured.add(call)

    def take_unmeasured(self) -> set[str]:
        """Returns the calls that have changed something since this was last asked."""
        calls, self._unmeasured = self._unmeasured, set()
        return calls
