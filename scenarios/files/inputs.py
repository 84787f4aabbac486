"""Input files: read once, named by their hash, and able to travel to another machine."""

import codecs
import contextlib
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_FILE_BYTES
from swaynet.scenarios.files.accounting import Reading
from swaynet.scenarios.schema.files import FileKeys

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
Content = TypeVar("Content", bound=Reading)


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
    marked = [encoding for mark, encoding in _MARKS.items() if data.startswith(mark)]
    for encoding in [given.lower()] if given else marked or ["utf-8", "windows-1252"]:
        with contextlib.suppress(UnicodeError):
            text = data.removeprefix(codecs.BOM_UTF8).decode(encoding).removeprefix("\ufeff")
            # UTF-16 that is taken for bytes is full of NULs, and in the wrong order its line feed is U+0A00.
            if "\0" not in text and "\u0a00" not in text:
                return text, encoding
    raise file.error(
        f"this is not {given or 'UTF-8, UTF-16 or Windows-1252'} text, or it holds a NUL character. "
        "Save it as UTF-8, or name its encoding with the key encoding beside file."
    )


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


class Inputs:
    """The files that one scenario reads. Those in `carried` are used in place of the disk."""

    def __init__(self, carried: Mapping[str, InputFile], notes: list[str], warnings: list[str]) -> None:
        self._carried, self.notes, self.warnings = carried, notes, warnings
        self.used: dict[str, InputFile] = {}

    def load(
        self, reader: Callable[[Source], Content], section: FileKeys, key: str, name: str = "file"
    ) -> Content:
        """What `reader` makes of the file that the section at `key` has as `name`. Its remarks are kept."""
        path = getattr(section, name)
        if path not in self.used:
            self.used[path] = self._carried.get(path) or InputFile.read(path, f"{key}.{name}")
        content = reader(Source.of(self.used[path], key, section))
        self.notes += [note for note in content.notes if note not in self.notes]
        self.warnings += [warning for warning in content.warnings if warning not in self.warnings]
        return content
