"""Input files: read once, named by their hash, and able to travel to another machine."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_FILE_BYTES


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
        try:
            text = self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise self.error("this is not UTF-8 text. Save the file with the UTF-8 encoding.", line) from None
        if "\0" in text:
            raise self.error("this is not UTF-8 text. Save the file with the UTF-8 encoding.")
        return text

    def error(self, problem: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{'' if line is None else f', line {line}'}: {problem}")


class Inputs:
    """The files that one scenario reads. Those in `carried` are used in place of the disk."""

    def __init__(self, carried: Mapping[str, InputFile]) -> None:
        self._carried = carried
        self.used: dict[str, InputFile] = {}

    def read(self, path: str, key: str) -> InputFile:
        if path not in self.used:
            self.used[path] = self._carried.get(path) or InputFile.read(path, key)
        return self.used[path]
