"""A long table of measurements, read in pieces so that its text is never held whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from swaynet.primitives.errors import InputError
from swaynet.scenarios.files.document import Document, unpacker_of
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.files.measurements import Measurements, read_measurements
from swaynet.scenarios.schema.files import FileSection

_BYTES_AT_ONCE = 4 << 20


@dataclass(frozen=True)
class _Piece(InputFile):
    """The file's heading with some later rows, whose lines are really `offset` further down."""

    offset: int = 0

    def error(self, problem: str, line: int | None = None) -> InputError:
        return super().error(problem, line and line + self.offset)


def measurements_in_pieces(section: FileSection, key: str) -> Iterator[Measurements]:
    """Yields the rows in order. A packed file, a workbook, UTF-16 and ping's output come as one piece."""
    path, read = Path(section.file), read_measurements.__wrapped__
    if not path.is_file() or path.stat().st_size <= _BYTES_AT_ONCE:
        yield read(Source.of(InputFile.read(section.file, key), key, section))
        return
    with path.open("rb") as file:
        data = file.read(_BYTES_AT_ONCE) + file.readline()
        source = replace(Source.of(InputFile(section.file, "", data), key, section), is_part=True)
        if not _is_plain_text(source):
            yield read(Source.of(InputFile.read(section.file, key), key, section))
            return
        yield (first := read(source))
        last = first
        above = data.splitlines(keepends=True)[: first.lines[0] - 1]
        source, passed = replace(source, separator=first.chosen["separator"]), data.count(b"\n")
        while data := file.read(_BYTES_AT_ONCE) + file.readline():
            if data.strip():
                piece = _Piece(section.file, "", b"".join(above) + data, passed - len(above))
                source = replace(source, file=piece, day_first=last.chosen.get("day_first", source.day_first))
                yield (last := read(source))
            passed += data.count(b"\n")


def _is_plain_text(source: Source) -> bool:
    """Tells whether a file that begins so is rows of cells that can be cut at any line feed."""
    data = source.file.data
    return not (unpacker_of(data) or b"\0" in data) and Document(source).format == PLAIN
