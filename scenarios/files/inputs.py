"""Input files: read once, named by their hash, and able to travel to another machine."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_FILE_BYTES
from swaynet.scenarios.files.accounting import Reading
from swaynet.scenarios.schema.files import FileKeys

_CODE_PAGES = ("windows-1252", "windows-1250")  # Western and Central European
Content = TypeVar("Content", bound=Reading)


@dataclass(frozen=True)
class InputFile:
    path: str
    sha256: str
    data: bytes = field(compare=False, repr=False)
    offset: int = 0  # of a piece of a longer file: how much further down its lines really are
    # The data sets from Python that have its rows, if it does not.
    datasets: list[Any] | None = field(default=None, compare=False, repr=False, kw_only=True)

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
        return decode(self, self.data, None, has_keys=False)[0]

    def error(self, problem: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{'' if line is None else f', line {line + self.offset}'}: {problem}")


def decode(file: InputFile, data: bytes, given: str | None, has_keys: bool = True) -> tuple[str, str]:
    """Returns the text, and its encoding: the one given, or else UTF-8, UTF-16 or UTF-32."""
    encoding, place, line = (given or json.detect_encoding(data)).lower(), "it holds a NUL character", None
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
        # UTF-16 that is taken for bytes is full of NULs, and in the wrong order its line feed is U+0A00.
        if "\0" not in text and "\u0a00" not in text:
            return text, encoding.removesuffix("-sig")
    except UnicodeDecodeError as error:
        line, near = data.count(b"\n", 0, error.start) + 1, data[max(error.start - 8, 0) : error.start + 12]
        readings = (f'{near.decode(page, "replace")!r} with encoding = "{page}"' for page in _CODE_PAGES)
        place = f"here it says {', or '.join(readings)}" if has_keys else "it has other bytes here"
    except (LookupError, UnicodeError):
        place = "that encoding is not known"
    remedy = ", or set encoding beside file" if has_keys else ""
    raise file.error(f"this is not {encoding} text: {place}. Save it as UTF-8{remedy}.", line)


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
    columns: tuple[Any, ...] | None = None  # a table of them comes as pairs
    end: int | str | None = None
    day_first: bool | None = None
    categorical: tuple[int | str, ...] | None = None
    is_part: bool = False  # of a longer file

    @classmethod
    def of(cls, file: InputFile, key: str, section: FileKeys) -> "Source":
        names = {one.name for one in fields(cls)} - {"file"}
        given: dict[str, Any] = {
            name: tuple(value.items() if isinstance(value, dict) else value)
            if isinstance(value, list | dict)
            else value
            for name, value in section
            if name in names
        }
        return cls(file, key, **given)


class Inputs:
    """The files that one scenario reads. Those in `carried` are used in place of the disk."""

    def __init__(self, carried: Mapping[str, InputFile], notes: list[str], warnings: list[str]) -> None:
        self._carried, self.notes, self.warnings = carried, notes, warnings
        self.used: dict[str, InputFile] = {}
        self.read_differently: list[str] = []  # see `Model`

    def load(
        self, reader: Callable[[Source], Content], section: FileKeys, key: str, name: str = "file"
    ) -> Content:
        """Reads the file that the section at `key` has as `name`, and keeps the reader's remarks."""
        path = getattr(section, name)
        if path not in self.used:
            self.used[path] = self._carried.get(path) or InputFile.read(path, f"{key}.{name}")
        content = reader(Source.of(self.used[path], key, section))
        self.notes += [note for note in content.notes if note not in self.notes]
        self.warnings += [warning for warning in content.warnings if warning not in self.warnings]
        self.read_differently += content.read_differently
        return content
