"""Where a run's files live: in a folder, or in memory."""

import contextlib
import io
import itertools
import json
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from swaynet.primitives.errors import InputError


class Store(Protocol):
    @property
    def folder(self) -> Path | None: ...

    def write(self, name: str, data: bytes) -> None: ...

    def read(self, name: str) -> bytes | None: ...

    def parts(self) -> Sequence[Any]:
        """The event log's Parquet parts, in order, as sources that Polars can scan."""

    def within(self, folder: str) -> "Store": ...


class MemoryStore:
    folder = None

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._inner: dict[str, MemoryStore] = {}

    def write(self, name: str, data: bytes) -> None:
        self.files[name] = data

    def read(self, name: str) -> bytes | None:
        return self.files.get(name)

    def parts(self) -> Sequence[Any]:
        return [data for name, data in self.files.items() if name.startswith("events/")]

    def within(self, folder: str) -> Store:
        return self._inner.setdefault(folder, MemoryStore())


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, name: str, data: bytes) -> None:
        write_atomically(self.folder / name, data)

    def read(self, name: str) -> bytes | None:
        try:
            return (self.folder / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def parts(self) -> Sequence[Any]:
        return sorted((self.folder / "events").glob("part-*.parquet"))

    def within(self, folder: str) -> Store:
        return FolderStore(self.folder / folder)


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the whole file or none of it, even if the program is killed or the disk fills."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    stream = io.BytesIO()
    frame.write_parquet(stream, compression_level=1)
    return stream.getvalue()


def strict_json(value: Any) -> str:
    """JSON with null for every number that is not finite, and NumPy values as plain ones."""
    lenient = json.dumps(value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))
    if "NaN" not in lenient and "Infinity" not in lenient:
        return lenient
    return json.dumps(json.loads(lenient, parse_constant=lambda _: None))


def new_folder(name: str) -> Path:
    """A path under runs/ that is free, and then taken, even if other runs start at this moment."""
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
        raise InputError(f"--out: {existing} is a file. Give a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"--out: {existing} is read-only. Give a folder that you can write to.")
