"""Keeping NumPy's linear algebra to one thread.

Our matrices are small. On a busy machine the library's threads spend far longer waiting for each other than
one of them takes to do the work.
"""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LOCK = threading.Lock()
_limits: list[Any] = []  # one for each caller that is inside; only the first is real


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limits BLAS to one thread until the last caller leaves. It is also a decorator."""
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
