"""The threads of other libraries: one for linear algebra, and none of Polars' after a fork."""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from swaynet.primitives.errors import InputError

_LOCK = threading.Lock()
_limits: list[Any] = []  # one for each caller that is inside; only the first is real
_forked_with_polars: set[int] = set()  # the processes that had Polars' threads when they forked


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limits BLAS to one thread until the last caller leaves. It is also a decorator.

    Our matrices are small, and on a busy machine threads wait for each other longer than the work takes.
    """
    with _LOCK:
        _limits.append(None if _limits else _controller(len(sys.modules)).limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _LOCK:
            if (limit := _limits.pop()) is not None:
                limit.restore_original_limits()


@functools.lru_cache(maxsize=1)
def _controller(modules_imported: int) -> Any:
    """Finds the thread pools. That is slow, and only an import can bring another."""
    import numpy  # noqa: F401 (the controller knows only the libraries that are loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def require_polars_threads() -> None:
    """Refuses to go on where Polars would wait for ever, for threads that a fork has left behind."""
    if _forked_with_polars - {os.getpid()}:
        raise InputError(
            "This process was forked from one that had used Polars, which cannot work after a fork. Start "
            'processes with multiprocessing.get_context("spawn"), or let swaynet.sweep do the runs.'
        )


def _before_fork() -> None:
    for name in Path("/proc/self/task").glob("*/comm"):  # Linux, where fork is a default
        with suppress(OSError):  # the thread has just ended
            if name.read_bytes() == b"polars-0\n":
                _forked_with_polars.add(os.getpid())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
