"""files.jsonl: the record of the files that belong to a folder.

Lines are only ever appended while a folder is written, so that a kill leaves a true record. A name alone says
that the file is about to be written, and a later line with its size says that it is on the disk.
"""

import json
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from swaynet.records.parquet import TableBytes

CONTENTS = "files.jsonl"
PART = re.compile(r"events/part-\d{7,}\.parquet")
_HEADER = b'{"swaynet": "the files that belong to this folder"}\n'
_INSIDE = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")

Entry = dict[str, Any]


def entry_for(name: str, data: bytes) -> Entry:
    rows = {"rows": data.rows} if isinstance(data, TableBytes) else {}
    return {"file": name, "bytes": len(data), **rows, "crc32": zlib.crc32(data)}


def entry_for_table(name: str, path: Path, rows: int) -> Entry:
    crc32 = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 24):
            crc32 = zlib.crc32(piece, crc32)
    return {"file": name, "bytes": path.stat().st_size, "rows": rows, "crc32": crc32}


def as_lines(entries: Iterable[Entry]) -> bytes:
    return "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()


class Contents:
    """A folder's record: the last entry for each of its `files`, and for each inner run in `folders`."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.files: dict[str, Entry] = {}
        self.folders: dict[str, Entry] = {}
        self.add(entries)

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """Returns the folder's record, or None where it is missing or damaged."""
        try:
            data = (folder / CONTENTS).read_bytes()
            lines = data.split(b"\n")[1:-1]  # a last line without its end was cut by a kill
            return cls(json.loads(b"[%s]" % b",".join(lines))) if data.startswith(_HEADER) else None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
            return None

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            name, kept = (entry["file"], self.files) if "file" in entry else (entry["folder"], self.folders)
            if not _INSIDE.fullmatch(name):
                raise ValueError(f"{name!r} is not a name inside the folder")
            kept[name] = entry

    def to_bytes(self) -> bytes:
        return _HEADER + as_lines([*self.files.values(), *self.folders.values()])
