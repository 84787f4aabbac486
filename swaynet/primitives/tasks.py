"""Work that is done by whichever thread gets to it first."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from itertools import chain
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Task(Generic[Result]):
    """A piece of work. A thread that needs its result does others meanwhile, since sleeping is slow."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work, self._claim, self.future = work, threading.Lock(), Future[Result]()

    def attempt(self) -> None:
        """Does the work, unless another thread has begun it. An error is kept for `result`."""
        if self._claim.acquire(blocking=False):
            try:
                self.future.set_result(self._work())
            except BaseException as error:
                self.future.set_exception(error)
                if not isinstance(error, Exception):
                    raise

    def result(self, meanwhile: Iterable["Task[Result]"]) -> Result:
        for task in chain([self], meanwhile):
            if self.future.done():
                break
            task.attempt()
        return self.future.result()
