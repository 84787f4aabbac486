"""Makes draws from the process's own generators depend on a key alone: PyTorch's, NumPy's and `random`'s.

Seeding is slow, and lets only one thread work. So code runs unseeded while the generators are watched. Once
one has moved, that work is done again, and from then on the generator is seeded for it.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from swaynet.primitives.global_generators import global_generators

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Disturbed(Exception):
    """An unseeded generator has moved, so the work must be done again."""


class _Turns:
    """Lets in any number of threads that only watch, or one that seeds. That one goes first."""

    def __init__(self) -> None:
        self._door, self._inside, self._watchers = threading.Lock(), threading.Condition(), 0

    def enter(self, seeds: bool) -> None:
        self._door.acquire()
        try:
            with self._inside:
                if seeds:
                    self._inside.wait_for(lambda: not self._watchers)
                    return
                self._watchers += 1
        except BaseException:
            self._door.release()
            raise
        self._door.release()

    def leave(self, seeds: bool) -> None:
        if seeds:
            self._door.release()
            return
        with self._inside:
            self._watchers -= 1
            self._inside.notify()


class _Thread(threading.local):
    is_ahead = False


_TURNS, _THREAD, _TICKETS = _Turns(), _Thread(), itertools.count()


class GlobalChance:
    """The draws of one piece of a user's code. With `seeds_all`, no work is ever done twice."""

    def __init__(self, seeds_all: bool = False, drawn_from: Iterable[str] = ()) -> None:
        self.drawn_from, self._seeds_all = (
            frozenset(global_generators() if seeds_all else drawn_from),
            seeds_all,
        )
        self.seen = set[str]()  # with `seeds_all`, the generators that it has really drawn from
        self._unspoilt: dict[str, tuple[int, bytes]] = {}  # the user's states, from before unseeded draws

    def keyed(self, key: int, work: Callable[[], Result]) -> Result:
        """Does the work, inside a function that is `repeated`. It leaves the generators as they were."""
        seeded = self.drawn_from
        if seeded and _THREAD.is_ahead:
            raise Disturbed
        _TURNS.enter(bool(seeded))
        try:
            ticket = next(_TICKETS)
            before = [
                (name, one, one.glance()) for name, one in global_generators().items() if name not in seeded
            ]
            result = self._seeded(seeded, key, work) if seeded else work()
            moved = {name: glance for name, one, glance in before if glance != one.glance()}
            if moved or self._unspoilt:
                self._take_note(moved, ticket)
            return result
        finally:
            _TURNS.leave(bool(seeded))

    def _seeded(self, names: frozenset[str], key: int, work: Callable[[], Result]) -> Result:
        generators = {name: global_generators()[name] for name in names}
        states = {name: one.state() for name, one in generators.items()}
        try:
            for one in generators.values():
                one.seed(key % 2**64)
            glances = {name: one.glance() for name, one in generators.items() if self._seeds_all}
            result = work()
            self.seen |= {name for name, glance in glances.items() if glance != generators[name].glance()}
            return result
        finally:
            for name, one in generators.items():
                one.restore(states[name])
                if name in self._unspoilt:
                    one.go_back(self._unspoilt.pop(name)[1])

    def _take_note(self, moved: dict[str, bytes], ticket: int) -> None:
        for name, glance in moved.items():
            if ticket < self._unspoilt.get(name, (ticket + 1,))[0]:
                self._unspoilt[name] = ticket, glance
        if not _THREAD.is_ahead:  # else the user's script may have drawn meanwhile
            self.drawn_from |= set(moved)
            for name in self._unspoilt.keys() - self.drawn_from:
                self._unspoilt.pop(name, None)
        if moved:
            raise Disturbed


def repeated(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes a function start again when it is `Disturbed`."""

    @functools.wraps(work)
    def until_undisturbed(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        while True:
            try:
                return work(*arguments, **keywords)
            except Disturbed:
                if _THREAD.is_ahead:
                    raise

    return until_undisturbed


def ahead(work: Callable[..., Result], *arguments: Any) -> Result | None:
    """Does work while the user's script may run too, so it never seeds. Returns None if it would have to."""
    _THREAD.is_ahead = True
    try:
        return work(*arguments)
    except Disturbed:
        return None
    finally:
        _THREAD.is_ahead = False
