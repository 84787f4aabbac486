"""Ctrl-C and SIGTERM as requests to stop between two events, where the records are whole."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from swaynet.records.run import Run


class Interrupted(KeyboardInterrupt):
    """Raised after Ctrl-C or SIGTERM, once the run is stored. `run` is what had been done.

    >>> import signal, swaynet as sw
    >>> try:
    ...     sw.run("ring", progress=lambda share: signal.raise_signal(signal.SIGINT))
    ... except Interrupted as stopped:
    ...     print(stopped.run.summary.status)
    interrupted
    """

    def __init__(self, run: Run) -> None:
        super().__init__("The run so far is stored. To go on with it, give this error's `run` to resume().")
        self.run = run


@contextmanager
def deferring_signals(request_stop: Callable[[], None], is_writing: Callable[[], bool]) -> Iterator[None]:
    """Makes a signal ask for a stop. A second interrupts a user's code, and a third even a write."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        request_stop()
        if len(received) > 1 + is_writing():
            raise KeyboardInterrupt

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
