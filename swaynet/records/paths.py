"""Where results may go, and writing a single file there."""

import contextlib
import itertools
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from swaynet.primitives.errors import InputError


def new_folder(name: str) -> Path:
    """Returns a path under runs/ that is free, and then taken, even if other runs start at this moment."""
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "run"
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for attempt in itertools.count(1):
        folder = Path("runs", f"{stem}-{stamp}" + (f"-{attempt}" if attempt > 1 else ""))
        require_folder(folder.parent)
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def require_folder(folder: Path) -> None:
    """Refuses a path at which no folder can be made."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"`out`: {existing} is a file. Give a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"`out`: {existing} is read-only. Give a folder that you can write to.")


def write_atomically(path: Path, data: bytes) -> None:
    """Writes a file so that readers see all of it or none, even after a kill or on a full disk."""
    with drafted(path, path.with_name(f".{path.name}.{os.getpid()}.tmp")) as draft:
        draft.write_bytes(data)


@contextlib.contextmanager
def drafted(path: Path, draft: Path) -> Iterator[Path]:
    """Gives `draft` to write to, and then moves it to `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        yield draft
        draft.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def sync(path: Path | str) -> None:
    """Returns once a file, or a folder's list of names, is on the disk."""
    is_folder = os.path.isdir(path)  # noqa: PTH112
    try:
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        if not is_folder:  # Windows, and some network drives, cannot sync a folder
            raise
