"""Makes draws from the process's own generators depend on a key alone: PyTorch's, NumPy's and `random`'s.

Seeding is slow, and lets only one thread work. So code runs unseeded while the generators are watched. Once
one has moved, that work is done again, and from then on the generator is seeded for it.
"""

import functools
import itertools
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_TORCH = "torch"


class Disturbed(Exception):
    """An unseeded generator has moved, so the work must be done again."""


class _Generator(NamedTuple):
    state: Callable[[], Any]
    restore: Callable[[Any], object]
    seed: Callable[[int], object]
    mark: Callable[[Any], Any] = lambda state: state  # what tells two states apart


def _numpy_mark(state: dict[str, Any]) -> Any:
    inner = (one.tobytes() if isinstance(one, np.ndarray) else one for one in state["state"].values())
    return state["has_gauss"], *inner


_GENERATORS = {
    "random": _Generator(random.getstate, random.setstate, random.seed),
    "numpy": _Generator(
        functools.partial(np.random.get_state, legacy=False),
        np.random.set_state,
        lambda key: np.random.seed(divmod(key, 2**32)),  # noqa: NPY002
        _numpy_mark,
    ),
}


def _generators() -> dict[str, _Generator]:
    if _TORCH not in _GENERATORS and (own := getattr(sys.modules.get(_TORCH), "default_generator", None)):
        seed = lambda key: own.manual_seed(key ^ key >> 32)  # noqa: E731 (it uses only 32 bits)
        _GENERATORS[_TORCH] = _Generator(own.get_state, own.set_state, seed, lambda at: at.numpy().tobytes())
    return _GENERATORS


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

    def __init__(self, seeds_all: bool = False) -> None:
        self.drawn_from = frozenset(_generators() if seeds_all else ())
        self._unspoilt: dict[str, tuple[int, Any]] = {}  # the user's states, from before unseeded draws

    @contextmanager
    def keyed(self, key: int) -> Iterator[None]:
        """Holds around the code, in a function that is `repeated`. It leaves the generators as they were."""
        seeded, generators = self.drawn_from, _generators()
        if seeded and _THREAD.is_ahead:
            raise Disturbed
        _TURNS.enter(bool(seeded))
        try:
            ticket, before = next(_TICKETS), {name: one.state() for name, one in generators.items()}
            try:
                for name in seeded:  # each with a key of its own, as all three are the same algorithm
                    generators[name].seed((key + len(name) + ord(name[0])) % 2**64)
                yield
            finally:
                for name in seeded:
                    generators[name].restore(self._unspoilt.pop(name, (0, before[name]))[1])
            self._watch({name: before[name] for name in before.keys() - seeded}, ticket)
        finally:
            _TURNS.leave(bool(seeded))

    def _watch(self, before: dict[str, Any], ticket: int) -> None:
        moved = [
            name
            for name, state in before.items()
            if (one := _GENERATORS[name]).mark(state) != one.mark(one.state())
        ]
        for name in moved:
            if ticket < self._unspoilt.get(name, (ticket + 1,))[0]:
                self._unspoilt[name] = ticket, before[name]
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
