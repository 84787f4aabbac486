"""Ctrl-C and SIGTERM as requests to stop between two events, where the records are whole."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from swaynet.records.run import Run


class Interrupted(KeyboardInterrupt):
    """Raised after Ctrl-C or SIGTERM, once the run is stored. `run` is what had been done."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


@contextmanager
def deferring_signals(request_stop: Callable[[], None]) -> Iterator[None]:
    """A second signal interrupts at once, in case a user's code never returns."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt
        request_stop()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
