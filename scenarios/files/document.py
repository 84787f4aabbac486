"""A file while it is being read: its unpacked bytes, its text, its format, and what became of each line."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.limits import MAX_FILE_BYTES
from swaynet.primitives.structs import Ints
from swaynet.scenarios.files import formats
from swaynet.scenarios.files.accounting import (
    COMMENT,
    SKIPPED,
    TITLE,
    Reading,
    as_keys,
    check_counts,
    sort_lines,
)
from swaynet.scenarios.files.inputs import Content, Source, decode

_PACKINGS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_FENCE = re.compile(r'\A[^"]*?^ *(```|~~~)\w* *$', re.MULTILINE)
_XML_ENCODING = re.compile(rb"(?i)\s*<\?xml[^>]*encoding=.(?!utf)([\w-]+)")
_TOP_LINES = 50


class Ambiguity(InputError):
    """A file that could be read in several ways. `choices` has the keys for each, by what they mean."""

    def __init__(self, problem: InputError, choices: Mapping[str, Mapping[str, Any]]) -> None:
        self.problem, self.choices = problem, choices
        advice = [" ".join([" and ".join(as_keys(keys)), meaning]) for meaning, keys in choices.items()]
        super().__init__(f"{problem} Beside file, set {', or '.join(advice)}." if advice else str(problem))


class Document:
    """A file that is being read. `chosen` holds the choices by the keys that would overrule them."""

    def __init__(self, source: Source) -> None:
        self.source, self.name, self.error = source, source.file.name, source.file.error
        self.data = self._unpacked(source.file.data)
        self.suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", self.name.lower())).suffix
        self.is_workbook = self.data.startswith(b"PK\x03\x04")
        self.chosen: dict[str, Any] = {"format": None}
        self.claimed: dict[str, Ints] = {}  # the numbers of the lines that were used or left out, by reason
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.read_differently: list[str] = []

    @cached_property
    def _whole_text(self) -> str:
        declared = _XML_ENCODING.match(self.data)
        given = self.source.encoding or (declared[1].decode() if declared else None)
        text, self.chosen["encoding"] = decode(self.source.file, self.data, given)
        return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")

    @cached_property
    def lines(self) -> list[str]:
        """The text of every line. A workbook's reader puts its rows here."""
        return self._whole_text.split("\n")

    @cached_property
    def text(self) -> str:
        """The text, with a line feed after each line. Skipped lines are emptied, and keep their place."""
        *skipped, rest = f"{self._whole_text}\n".split("\n", self.source.skip or 0)
        text = "\n" * len(skipped) + rest
        if ("```" in text or "~~~" in text) and (fence := _FENCE.match(text)):
            raise self.error(
                f"{fence[1]} is a Markdown code fence, and no data. Keep only the lines between the fences.",
                fence[0].count("\n") + 1,
            )
        return text

    @cached_property
    def format(self) -> str:
        if self.source.format is not None:
            return formats.by_name(self.source.format)
        if self.is_workbook:
            return formats.PLAIN
        return formats.by_bytes(self.data, self.source.encoding) or formats.by_text(self.text, self.suffix)

    def lines_matching(self, pattern: str) -> Ints:
        """Returns the numbers of the lines that hold the pattern, but for those that are skipped."""
        numbers = np.flatnonzero(list(map(bool, map(re.compile(pattern).search, self.lines)))) + 1
        return numbers[numbers > (self.source.skip or 0)]

    def note(self, text: str) -> None:
        self.notes.append(f"{self.name}: {text}")

    def warn(self, text: str) -> None:
        self.warnings.append(f"{self.name}: {text}")

    def ambiguity(self, problem: str, line: int, choices: Mapping[str, Mapping[str, object]]) -> Ambiguity:
        return Ambiguity(self.error(problem, line), choices)

    def refuse_unpacked(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise self.error("unpacked, it is above the limit of 2 GiB. Use a part of it.")

    def read(self, readers: Mapping[str, Callable[["Document"], Content]], use: str) -> Content:
        """Reads the file with the reader for its format, and accounts for its lines."""
        if self.format not in readers and self.source.format is not None:
            hint = suggest(self.source.format, readers)
            raise InputError(
                f"{self.source.key}.format: {self.source.format!r} is no format of {use}. {hint}"
            )
        if self.format not in readers:
            raise self.error(
                f"this is {formats.title(self.format)}, which is not read as {use}. "
                f"Save it in one of these formats: {', '.join(readers)}. If it is one, name it with format."
            )
        self.chosen["format"] = self.format
        content = readers[self.format](self)
        for key in ("separator", "sheet"):
            if key not in self.chosen and getattr(self.source, key) is not None:
                self.note(f"{key} has no effect on this format.")
        by_reason = self._account(content) if self.claimed else {}  # Parquet has no lines
        return replace(
            content,
            chosen=self.chosen | ({"skip": self.source.skip} if self.source.skip else {}),
            line_counts={reason: len(lines) for reason, lines in by_reason.items()},
            first_lines={reason: int(lines[0]) for reason, lines in by_reason.items()},
            notes=(*self.notes, *content.notes),
            warnings=(*self.warnings, *content.warnings),
            read_differently=tuple(self.read_differently),
        )

    def _account(self, content: Reading) -> dict[str, Ints]:
        skipped = np.arange(min(self.source.skip or 0, len(self.lines))) + 1
        separator = self.chosen.get("separator", " ")
        by_reason = sort_lines(self.name, self.lines, self.claimed | {SKIPPED: skipped}, separator)
        above = [
            by_reason[reason][:_TOP_LINES] for reason in (SKIPPED, TITLE, COMMENT) if reason in by_reason
        ]
        left_out = {int(line): self.lines[int(line) - 1] for lines in above for line in lines}
        self.warnings += check_counts(self.name, left_out, content)
        return by_reason

    def _unpacked(self, data: bytes) -> bytes:
        if (opener := unpacker_of(data)) is None:
            return data
        try:
            with opener(io.BytesIO(data)) as stream:
                self.refuse_unpacked(stream.seek(MAX_FILE_BYTES + 1))  # seeking keeps nothing in memory
                stream.seek(0)
                return bytes(stream.read())
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise self.error(f"it cannot be unpacked ({error}). Pack or fetch it again.") from None


def unpacker_of(data: bytes) -> Callable[[io.BytesIO], IO[bytes]] | None:
    """Returns the function that opens these bytes, if they are compressed."""
    return next((opener for start, opener in _PACKINGS.items() if re.match(start, data)), None)


def read(source: Source, readers: Mapping[str, Callable[[Document], Content]], use: str) -> Content:
    """Reads a file. Where it is ambiguous, each key is tried, so that only those that help are advised."""
    try:
        return Document(source).read(readers, use)
    except Ambiguity as ambiguity:
        helpful, failures = dict(ambiguity.choices), []
        for meaning, keys in ambiguity.choices.items():
            try:
                Document(replace(source, **keys)).read(readers, use)
            except Ambiguity:
                pass  # a further key settles that
            except InputError as error:
                del helpful[meaning]
                failures.append(f"With {' and '.join(as_keys(keys))} it is refused too: {error}")
        raise InputError(" ".join([str(Ambiguity(ambiguity.problem, helpful)), *failures])) from None
