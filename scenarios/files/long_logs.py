"""A long table, read in pieces so that its text is never held whole."""

import io
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from swaynet.scenarios.files.accounting import USED
from swaynet.scenarios.files.document import Document, unpacker_of
from swaynet.scenarios.files.formats import JSON_LINES, PLAIN
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.schema.files import FileSection

_BYTES_AT_ONCE, _ROWS_AT_ONCE = 4 << 20, 100_000
Rows = TypeVar("Rows", bound=Any)  # a `Reading` with the `lines` of its rows


def in_pieces(section: FileSection, key: str, read: Callable[[Source], Rows]) -> Iterator[Rows]:
    """Yields the rows in order. A packed file, a workbook, UTF-16 and ping's output come as one piece."""
    path = Path(section.file)
    if not path.is_file() or path.stat().st_size <= _BYTES_AT_ONCE:
        yield read(Source.of(InputFile.read(section.file, key), key, section))
        return
    with path.open("rb") as file:
        data = file.read(_BYTES_AT_ONCE) + file.readline()
        source = replace(Source.of(InputFile(section.file, "", data), key, section), is_part=True)
        if data.startswith(b"PAR1"):
            yield from map(read, _parts_of_parquet(source))
            return
        if unpacker_of(data) or b"\0" in data or (form := Document(source).format) not in (PLAIN, JSON_LINES):
            yield read(Source.of(InputFile.read(section.file, key), key, section))
            return
        yield (last := read(source))
        *above, row = data.splitlines(keepends=True)[: last.lines[0]]
        heading, passed = b"".join(above), data.count(b"\n")
        source = replace(source, format=form, separator=last.chosen.get("separator"))
        repeated = Counter(read(replace(source, file=replace(source.file, data=heading + row))).line_counts)
        repeated[USED] = 0
        while data := file.read(_BYTES_AT_ONCE) + file.readline():
            if path.stat().st_size - file.tell() < _BYTES_AT_ONCE / 4:  # a lone last line may be cut off
                data += file.read()
            piece = InputFile(section.file, "", heading + data, passed - len(above))
            source = replace(source, file=piece, day_first=last.chosen.get("day_first", source.day_first))
            if data.strip():
                last = read(source)
                yield replace(last, line_counts=dict(Counter(last.line_counts) - repeated))
            passed += data.count(b"\n")


def _parts_of_parquet(source: Source) -> Iterator[Source]:
    try:
        table = pl.scan_parquet(source.file.path, glob=False)
        for first in range(0, table.select(pl.len()).collect().item(), _ROWS_AT_ONCE):
            table.slice(first, _ROWS_AT_ONCE).collect().write_parquet(part := io.BytesIO(), compression="lz4")
            yield replace(source, file=InputFile(source.file.path, "", part.getvalue(), first))
    except pl.exceptions.PolarsError as error:
        raise source.file.error(f"it cannot be read as a Parquet table ({error}). Write it again.") from None
