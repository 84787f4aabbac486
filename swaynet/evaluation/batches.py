"""Tasks go to workers in batches, so that tiny ones are not bound by the cost of sending them."""

import functools
import pickle
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from swaynet.evaluation.trials import Failure, Output, Trial
from swaynet.primitives.errors import message_of
from swaynet.primitives.threads import one_blas_thread

Task = tuple[int, Trial]  # the key under which the work has the trial's changes, and the trial without them
Work = Callable[[Task], Output]
Done = tuple[Task, Output | Failure]
_SECONDS_A_BATCH = 0.2  # so a kill loses little more than the run that is under way
_LARGEST_BATCH = 128


class Backlog:
    """The tasks that no worker has. Those whose worker died go again first, and one to a batch."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._waiting = deque(tasks)
        self._suspects: deque[Task] = deque()
        self._size = 1

    def __bool__(self) -> bool:
        return bool(self._waiting or self._suspects)

    @property
    def has_suspects(self) -> bool:
        return bool(self._suspects)

    def take(self, shares: int) -> list[Task]:
        """Takes a batch: at most one of `shares` of what is left, so that the workers end together."""
        if self._suspects:
            return [self._suspects.popleft()]
        return [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting) // shares) or 1)]

    def ended(self, batch: list[Task], outcomes: list[Output | Failure]) -> list[Done]:
        self._waiting.extendleft(reversed(batch[len(outcomes) :]))
        self._size = min(max(2 * len(outcomes), self._size // 2), _LARGEST_BATCH)
        return list(zip(batch, outcomes, strict=False))

    def suspect(self, batch: list[Task]) -> None:
        self._suspects.extend(batch)

    def died(self, batch: list[Task], alone: bool) -> list[Done]:
        """Returns the tasks that a worker's death has failed. One is blamed only if it was `alone`."""
        if alone:
            return [(batch[0], Failure("its worker process died, perhaps for lack of memory"))]
        self.suspect(batch)
        return []


def attempt(work: Work, task: Task) -> Output | Failure:
    """Returns the task's result, or its `Failure`."""
    try:
        return work(task)
    except (Exception, SystemExit) as error:
        message = message_of(error)
        return Failure(message, traceback.format_exc())


def attempt_batch(work: Work, batch: list[Task]) -> list[Output | Failure]:
    """Returns the outcomes of as many of the tasks as there is time for, and of at least one."""
    outcomes: list[Output | Failure] = []
    ends_at = time.monotonic() + _SECONDS_A_BATCH
    with one_blas_thread():
        while len(outcomes) < len(batch) and (not outcomes or time.monotonic() < ends_at):
            outcomes.append(attempt(work, batch[len(outcomes)]))
    return outcomes


def attempt_in_worker(source: bytes | Path, batch: list[Task]) -> list[Output | Failure]:
    try:
        return attempt_batch(lambda task: _unpacked(source)(task), batch)
    except KeyboardInterrupt:
        return [Failure("it was interrupted")]


@functools.lru_cache(maxsize=1)
def _unpacked(source: bytes | Path) -> Work:
    return pickle.loads(source if isinstance(source, bytes) else source.read_bytes())
