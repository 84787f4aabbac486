"""Input files: read once, named by their hash, and able to travel to another machine."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Protocol, TypeVar

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_FILE_BYTES
from swaynet.scenarios.schema.files import FileKeys

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # `decode` has a message of its own


@dataclass(frozen=True)
class InputFile:
    path: str
    sha256: str
    data: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, path: str, data: bytes) -> "InputFile":
        return cls(path, hashlib.sha256(data).hexdigest(), data)

    @classmethod
    def read(cls, path: str, key: str) -> "InputFile":
        location = Path(path)
        try:
            size = location.stat().st_size
            if size > MAX_FILE_BYTES:
                raise InputError(
                    f"{key}: {path} has {size / 1024**3:.1f} GiB, above the limit of 2 GiB. Use a part of it."
                )
            if not location.is_file():
                raise InputError(f"{key}: {path} is not a file. Give the path of a file.")
            return cls.of(path, location.read_bytes())
        except OSError as error:
            raise InputError(
                f"{key}: cannot read {path}: {error.strerror}. Check the path: in a scenario file it is "
                "relative to that file, and elsewhere to the working directory."
            ) from None

    @property
    def name(self) -> str:
        return Path(self.path).name

    def text(self) -> str:
        return decode(self, self.data, None)[0]

    def error(self, problem: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{'' if line is None else f', line {line}'}: {problem}")


def decode(file: InputFile, data: bytes, given: str | None) -> tuple[str, str]:
    """The text, and its encoding: the one given, that of a byte-order mark, UTF-8, or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    allowed = [given.lower()] if given else ["utf-8", "windows-1252", "utf-16le", "utf-16be"]
    found = UnicodeDammit(data or b"\n", allowed[:1] if given else [], user_encodings=allowed[:2])
    text, encoding = found.unicode_markup or "", found.original_encoding or ""
    if encoding not in allowed or found.contains_replacement_characters or "\0" in text:
        raise file.error(
            f"this is not {given or 'UTF-8, UTF-16 or Windows-1252'} text"
            f"{', as it holds a NUL character' if chr(0) in text else ''}. "
            "Save it as UTF-8, or name its encoding with the key encoding beside file."
        )
    return text, encoding


@dataclass(frozen=True)
class Source:
    """A file, with the keys beside it that say how to read it. None leaves the choice to the reader."""

    file: InputFile
    key: str
    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    sheet: int | str | None = None
    header: bool | None = None
    case_sensitive: bool = False
    columns: tuple[int | str, ...] | None = None
    end: int | str | None = None
    day_first: bool | None = None
    categorical: tuple[int | str, ...] | None = None

    @classmethod
    def of(cls, file: InputFile, key: str, section: FileKeys) -> "Source":
        names = {one.name for one in fields(cls)} - {"file"}
        given: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in section
            if name in names
        }
        return cls(file, key, **given)


class _Noted(Protocol):
    @property
    def notes(self) -> tuple[str, ...]: ...


_Content = TypeVar("_Content", bound=_Noted)


class Inputs:
    """The files that one scenario reads. Those in `carried` are used in place of the disk."""

    def __init__(self, carried: Mapping[str, InputFile], notes: list[str]) -> None:
        self._carried, self._notes = carried, notes
        self.used: dict[str, InputFile] = {}

    def load(self, reader: Callable[[Source], _Content], section: FileKeys, key: str) -> _Content:
        """What `reader` makes of the file that the section at `key` names. Its notes join the run's."""
        path = dict(section)["file"]
        if path not in self.used:
            self.used[path] = self._carried.get(path) or InputFile.read(path, f"{key}.file")
        content = reader(Source.of(self.used[path], key, section))
        self._notes += [note for note in content.notes if note not in self._notes]
        return content
