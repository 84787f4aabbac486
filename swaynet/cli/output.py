"""Printing: words for people, JSON for programs, and a progress bar on terminals."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from swaynet.cli.app import with_flags
from swaynet.primitives.wording import on_one_line
from swaynet.records.answers import Block, Caution, TextTable, as_text

_SECONDS_BETWEEN_LINES = 10


def show(blocks: Iterable[Block], result: object = None, as_json: bool = False) -> None:
    """Prints an answer, with its warnings on standard error. With `as_json` all goes there but `result`."""
    blocks = list(blocks)
    if text := as_text(_as_said(block) for block in blocks if not isinstance(block, Caution)):
        print(_printable(text), file=sys.stderr if as_json else sys.stdout, flush=True)
    for warning in (block for block in blocks if isinstance(block, Caution)):
        tell(str(warning))
    if as_json:
        from swaynet.records.store import strict_json

        print(strict_json(result))


def tell(text: str) -> None:
    """Prints a note or a warning on standard error."""
    print(_printable(with_flags(text)), file=sys.stderr)


def _as_said(block: Block) -> Block:
    """Returns the block with flags in its sentences. Other tables hold only names and numbers."""
    if isinstance(block, TextTable) and block.prose:
        return replace(block, rows=[list(map(with_flags, row)) for row in block.rows])
    return with_flags(block) if isinstance(block, str) else block


@contextmanager
def progress_bar(title: str, remark: Callable[[], str] = str) -> Iterator[Callable[[float], None]]:
    """Shows progress, and the latest `remark`, as a bar or, outside a terminal, as a line now and then."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _SECONDS_BETWEEN_LINES

        def report(share: float) -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + _SECONDS_BETWEEN_LINES
                print(f"{title}: {share:.0%}{remark()}", file=sys.stderr)

        yield report
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1.0)
        yield lambda share: bar.update(task, completed=share, description=title + remark())


def _printable(text: str) -> str:
    """Blanks control characters, so that a name from a user's file cannot steer the terminal."""
    return "\n".join(map(on_one_line, text.split("\n")))
