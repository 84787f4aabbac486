"""A file while it is being read: its unpacked bytes, its text, its format, and each choice made."""

import bz2
import gzip
import io
import json
import lzma
import re
import zlib
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.limits import MAX_FILE_BYTES
from swaynet.scenarios.files import formats
from swaynet.scenarios.files.inputs import Source, decode

_PACKINGS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


class Document:
    """`chosen` holds the choices under the names of the keys that would overrule them."""

    def __init__(self, source: Source) -> None:
        self.source, self.name, self.error = source, source.file.name, source.file.error
        self.data = self._unpacked(source.file.data)
        self.suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", self.name.lower())).suffix
        self.is_workbook = self.data.startswith(b"PK\x03\x04")
        self.chosen: dict[str, Any] = {}
        self.notes: list[str] = []

    @cached_property
    def text(self) -> str:
        """Every line ends in a line feed. Skipped lines are emptied, so that line numbers stay true."""
        text, self.chosen["encoding"] = decode(self.source.file, self.data, self.source.encoding)
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") + "\n"
        if not self.source.skip:
            return text
        *skipped, rest = text.split("\n", self.source.skip)
        return "\n" * len(skipped) + rest

    @cached_property
    def format(self) -> str:
        if self.source.format is not None:
            return formats.by_name(self.source.format)
        found = formats.by_bytes(self.data)
        return found or (formats.PLAIN if self.is_workbook else formats.by_text(self.text, self.suffix))

    def format_among(self, readable: Collection[str], use: str) -> str:
        if self.format not in readable and self.source.format is not None:
            hint = suggest(self.source.format, readable)
            raise InputError(
                f"{self.source.key}.format: {self.source.format!r} is no format of {use}. {hint}"
            )
        if self.format not in readable:
            raise self.error(
                f"this is {formats.title(self.format)}, which is not read as {use}. "
                f"Save it in one of these formats: {', '.join(readable)}. If it is one, name it with format."
            )
        self.chosen["format"] = self.format
        return self.format

    def note(self, text: str) -> None:
        self.notes.append(f"{self.name}: {text}")

    def close(self) -> tuple[tuple[str, ...], dict[str, Any]]:
        """The notes and the choices, with the format first."""
        for key in ("separator", "sheet"):
            if key not in self.chosen and getattr(self.source, key) is not None:
                self.note(f"{key} has no effect on this format.")
        skipped = {"skip": self.source.skip} if self.source.skip else {}
        return tuple(self.notes), {"format": None, **self.chosen, **skipped}

    def refuse_unpacked(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise self.error("unpacked, it is above the limit of 2 GiB. Use a part of it.")

    def _unpacked(self, data: bytes) -> bytes:
        opener = next((opener for start, opener in _PACKINGS.items() if re.match(start, data)), None)
        if opener is None:
            return data
        try:
            with opener(io.BytesIO(data)) as stream:
                self.refuse_unpacked(stream.seek(MAX_FILE_BYTES + 1))  # seeking keeps nothing in memory
                stream.seek(0)
                return bytes(stream.read())
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise self.error(f"it cannot be unpacked ({error}). Pack or fetch it again.") from None


def as_keys(keys: Mapping[str, Any]) -> list[str]:
    """As a scenario file would spell them."""
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]


def reading(chosen: Mapping[str, Any]) -> str:
    """The sentence of a run's note that says what was chosen."""
    return f"Read with {', '.join(as_keys(chosen))}." if chosen else ""
