"""Printing: words for people, JSON for programs, and a progress bar on terminals."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_SECONDS_BETWEEN_LINES = 10


def show(lines: Iterable[str], result: Any, as_json: bool, warnings: Iterable[str] = ()) -> None:
    for line in lines:
        print(_printable(line), file=sys.stderr if as_json else sys.stdout)
    sys.stdout.flush()
    for warning in warnings:
        print(_printable(f"Warning: {warning}"), file=sys.stderr)
    if as_json:
        from swaynet.records.store import strict_json

        print(strict_json(result))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Shows progress as a bar or, where standard error is not a terminal, as a line now and then."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _SECONDS_BETWEEN_LINES

        def report(share: float) -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + _SECONDS_BETWEEN_LINES
                print(f"{title}: {share:.0%}", file=sys.stderr)

        yield report
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1.0)
        yield lambda share: bar.update(task, completed=share)


def _printable(line: str) -> str:
    """Blanks control characters, so that a name from a user's file cannot steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in line)
