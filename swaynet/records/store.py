"""Where a run's files are read from: a folder, or memory."""

import copy
import io
import json
import zlib
from collections import UserDict
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import tomli_w

from swaynet.primitives.errors import InputError
from swaynet.records.checkpoints import CHECKPOINTS
from swaynet.records.contents import CONTENTS, PART, Contents, Entry

File = bytes | Callable[[], bytes]  # a function makes the bytes when they are needed
_CHECKED_AT_ONCE = 1 << 20


class Store(Protocol):
    @property
    def folder(self) -> Path | None: ...

    def read(self, name: str) -> bytes | None: ...

    def parts(self) -> list[str]:
        """Returns the names of the event log's parts, in order."""

    def checkpoints(self) -> list[str]: ...

    def source(self, name: str) -> Any:
        """Returns a file as something that Polars can scan."""

    def within(self, folder: str) -> "Store": ...

    def check(self, recorded: bool, whole: bool) -> None:
        """Refuses files that are not those that were written. Format 1 is not `recorded`."""


class Writer(Store, Protocol):
    def write(self, name: str, data: File) -> None: ...

    def add_folder(self, folder: str, files: Mapping[str, bytes]) -> None:
        """Writes a whole inner run. It reaches the disk before the next file that `write` is given."""

    def close(self) -> Store:
        """Ends the writing, and gives the files for reading. It can be called again."""


class LazyFiles(UserDict[str, Any]):
    """Files by name, each of which is made when it is first read. Most of a search's never are."""

    def __getitem__(self, name: str) -> bytes:
        if callable(self.data[name]):
            self.data[name] = self.data[name]()
        return self.data[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyFiles, (dict(self),)  # so that a worker makes them, and not the one process that writes


class MemoryStore:
    folder = None

    def __init__(self, files: Mapping[str, bytes] | None = None) -> None:
        self.files = copy.copy(files) if isinstance(files, LazyFiles) else LazyFiles(files)
        self._inner: dict[str, MemoryStore] = {}

    def read(self, name: str) -> bytes | None:
        return self.files.get(name)

    def parts(self) -> list[str]:
        return [name for name in self.files if PART.fullmatch(name)]

    def checkpoints(self) -> list[str]:
        return [name for name in self.files if name.startswith(CHECKPOINTS)]

    def source(self, name: str) -> Any:
        return io.BytesIO(self.files[name])

    def within(self, folder: str) -> Store:
        return self._inner.get(folder) or MemoryStore()

    def check(self, recorded: bool, whole: bool) -> None:
        pass

    def write(self, name: str, data: File) -> None:
        self.files[name] = data

    def add_folder(self, folder: str, files: Mapping[str, bytes]) -> None:
        self._inner[folder] = MemoryStore(files)

    def close(self) -> Store:
        return self


class FolderStore:
    """Reads a folder. `check` compares sizes with its record, and `read` compares checksums."""

    def __init__(self, folder: Path, root: Path | None = None, record_crc32: int | None = None) -> None:
        self.folder, self._record_crc32 = folder, record_crc32
        self._root = root or folder.absolute()  # the program may change its working folder
        self._expected: dict[str, Entry] = {}
        self._parts: list[str] | None = None
        self._checked_parts: dict[str, int] = {}

    def read(self, name: str) -> bytes | None:
        try:
            data = (self._root / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        if name in self._expected and zlib.crc32(data) != self._expected[name].get("crc32"):
            raise self._refusal(name, "is not the file that was written")
        return data

    def parts(self) -> list[str]:
        return present_parts(self._root) if self._parts is None else self._parts

    def checkpoints(self) -> list[str]:
        return sorted(CHECKPOINTS + path.name for path in (self._root / CHECKPOINTS).glob("*.npz"))

    def source(self, name: str) -> Any:
        path = self._root / name
        if not path.is_file():
            raise self._refusal(name, "is missing")
        if name in self._expected and self._checked_parts.get(name) != path.stat().st_mtime_ns:
            self.read(name)
            self._checked_parts[name] = path.stat().st_mtime_ns
        # Polars takes only paths that are valid text.
        return path if str(path).isprintable() else io.BytesIO(path.read_bytes())

    def within(self, folder: str) -> Store:
        return FolderStore(self.folder / folder, self._root / folder, self.inner_crc32(folder))

    def inner_crc32(self, folder: str) -> int | None:
        """Returns the checksum of the record of the run that was written there, from format 4 on."""
        return self._folders.get(folder, {}).get("crc32")

    @cached_property
    def _folders(self) -> dict[str, Entry]:
        return (Contents.of(self._root) or Contents()).folders

    def check(self, recorded: bool, whole: bool) -> None:
        present = present_parts(self._root)
        if self._record_crc32 is not None and self._record_crc32 != zlib.crc32(self.read(CONTENTS) or b""):
            raise InputError(f"{self.folder} is not the run that its sweep wrote there. Run the sweep again.")
        if not recorded:
            for number, name in enumerate(present):
                if name != part_name(number):
                    raise self._refusal(part_name(number), "is missing")
            return
        contents = Contents.of(self._root)
        if contents is None:
            raise self._refusal(CONTENTS, "is missing or damaged")
        # While a run goes on, all but the parts of its log are written again and again. A run can do
        # without its checkpoints.
        self._expected = {
            name: entry
            for name, entry in contents.files.items()
            if "bytes" in entry and (whole or PART.fullmatch(name)) and not name.startswith(CHECKPOINTS)
        }
        for name, entry in self._expected.items():
            if not (self._root / name).is_file():
                raise self._refusal(name, "is missing")
            if (self._root / name).stat().st_size != entry["bytes"]:
                raise self._refusal(name, "is not the file that was written")
            if entry["bytes"] <= _CHECKED_AT_ONCE and not PART.fullmatch(name):
                self.read(name)
        for name in present:
            if name not in contents.files:
                raise InputError(f"{self.folder}: {name} is no part of this run's log. Move it elsewhere.")
        self._parts = sorted({*present, *filter(PART.fullmatch, self._expected)})

    def read_all(self) -> None:
        """Refuses a folder that has been checked, if any of its files is not as it was written."""
        for name in self._expected:
            self.read(name)

    def _refusal(self, name: str, problem: str) -> InputError:
        return InputError(f"{self.folder}: {name} {problem}. Put it back, or run the scenario again.")


def part_name(number: int) -> str:
    return f"events/part-{number:07}.parquet"


def present_parts(folder: Path) -> list[str]:
    return sorted(filter(PART.fullmatch, (f"events/{path.name}" for path in (folder / "events").glob("*"))))


def scenario_bytes(scenario: Mapping[str, Any]) -> bytes:
    """Returns a scenario's plain data as a TOML file."""
    text = tomli_w.dumps(scenario)
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        line = text[text.rfind("\n", 0, error.start) + 1 :].partition("\n")[0]
        raise InputError(
            f"The scenario cannot be stored, because {line[:200]!a} is not valid UTF-8. Use another name."
        ) from None


def strict_json(value: Any) -> str:
    """Returns JSON with null for every number that is not finite, and NumPy values as plain ones."""
    try:
        lenient = json.dumps(value, default=_plain)
    except TypeError:
        lenient = json.dumps(_with_plain_keys(value), default=_plain)
    if "NaN" not in lenient and "Infinity" not in lenient:
        return lenient
    return json.dumps(json.loads(lenient, parse_constant=lambda _: None))


def _plain(item: Any) -> Any:
    if isinstance(item, np.floating):
        return float(item)  # tolist() leaves a long double as it is
    return item.tolist() if hasattr(item, "tolist") and not isinstance(item, np.clongdouble) else str(item)


def _with_plain_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {_plain_key(key): _with_plain_keys(item) for key, item in value.items()}
    return [_with_plain_keys(item) for item in value] if isinstance(value, list | tuple) else value


def _plain_key(key: Any) -> Any:
    plain = _plain(key) if hasattr(key, "tolist") else key
    return plain if plain is None or isinstance(plain, str | int | float) else str(plain)
