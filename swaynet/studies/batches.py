"""Tasks go to workers in batches, so that tiny ones are not bound by the cost of sending them."""

import contextlib
import functools
import gc
import pickle
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swaynet.primitives.errors import InputError

Work = Callable[[Any], Any]
_SECONDS_A_BATCH = 0.2  # so a kill loses little more than the run that is under way
_LARGEST_BATCH = 128
_OBJECTS_BEFORE_A_COLLECTION = 100_000


@dataclass(frozen=True)
class Failure:
    message: str
    details: str = ""


class Backlog:
    """The tasks that no worker has. Those whose worker died go again first, and one to a batch."""

    def __init__(self, tasks: Sequence[Any]) -> None:
        self._waiting = deque(tasks)
        self._suspects: deque[Any] = deque()
        self._size = 1

    def __bool__(self) -> bool:
        return bool(self._waiting or self._suspects)

    @property
    def has_suspects(self) -> bool:
        return bool(self._suspects)

    def take(self, shares: int) -> list[Any]:
        """Never more than one of `shares` of what is left, so that the workers end together."""
        if self._suspects:
            return [self._suspects.popleft()]
        return [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting) // shares) or 1)]

    def ended(self, batch: list[Any], outcomes: list[Any]) -> list[tuple[Any, Any]]:
        self._waiting.extendleft(reversed(batch[len(outcomes) :]))
        self._size = min(max(2 * len(outcomes), self._size // 2), _LARGEST_BATCH)
        return list(zip(batch, outcomes, strict=False))

    def suspect(self, batch: list[Any]) -> None:
        self._suspects.extend(batch)

    def died(self, batch: list[Any], alone: bool) -> list[tuple[Any, Failure]]:
        """A task is blamed only if it was `alone` with the worker that died."""
        if alone:
            return [(batch[0], Failure("its worker process died, perhaps for lack of memory"))]
        self.suspect(batch)
        return []


def attempt(work: Work, task: Any) -> Any:
    try:
        return work(task)
    except (Exception, SystemExit) as error:
        message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return Failure(message, traceback.format_exc())


def attempt_batch(work: Work, batch: list[Any]) -> list[Any]:
    """The outcomes of as many of the tasks as there is time for, and of at least one."""
    outcomes: list[Any] = []
    ends_at = time.monotonic() + _SECONDS_A_BATCH
    with _lean():
        while len(outcomes) < len(batch) and (not outcomes or time.monotonic() < ends_at):
            outcomes.append(attempt(work, batch[len(outcomes)]))
    return outcomes


def attempt_in_worker(source: bytes | Path, batch: list[Any]) -> list[Any]:
    try:
        return attempt_batch(lambda task: _unpacked(source)(task), batch)
    except KeyboardInterrupt:
        return [Failure("it was interrupted")]


@contextlib.contextmanager
def _lean() -> Iterator[None]:
    """One BLAS thread, since several wait for each other on a busy core, and one collection of garbage.

    Left to itself, the collector goes through all of Numba every few runs, for a quarter of their time.
    """
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], _OBJECTS_BEFORE_A_COLLECTION))
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
            yield
    finally:
        gc.set_threshold(*before)
        gc.collect(0)


@functools.lru_cache(maxsize=1)
def _thread_pools(modules_imported: int) -> Any:
    """Looking for them is slow, and only an import can bring another."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@functools.lru_cache(maxsize=1)
def _unpacked(source: bytes | Path) -> Work:
    return pickle.loads(source if isinstance(source, bytes) else source.read_bytes())
