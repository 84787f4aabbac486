"""Keeping NumPy's linear algebra to one thread.

Our matrices are small. On a busy machine the library's threads spend far longer waiting for each other than
one of them takes to do the work.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LOCK = threading.Lock()
_limits: list[Any] = []  # one for each caller that is inside; only the first is real


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. The host program's own setting returns when the last caller leaves."""
    with _LOCK:
        _limits.append(None if _limits else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _LOCK:
            if (limit := _limits.pop()) is not None:
                limit.restore_original_limits()


@functools.cache
def _controller() -> Any:
    import numpy  # noqa: F401 (the controller knows only the libraries that are loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
