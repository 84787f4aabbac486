"""JSON lines and Parquet as a sheet of cells, so that their times and numbers are read like any table's."""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.sheet import Sheet

CUT_OFF = "cut off"


def ends_open(document: Document) -> bool:
    """Tells whether a text's last line has no end, as when its writer was killed."""
    return not document.is_workbook and not document.data.rstrip(b"\0").endswith((b"\n", b"\r"))


def sheet_of_json_lines(document: Document) -> Sheet:
    """Returns a row for each object. Other lines, such as a traceback, are counted."""
    lines = pl.Series(document.text.split("\n")[:-1]).str.strip_chars()
    numbers, is_object = np.arange(1, len(lines) + 1), lines.str.starts_with("{").to_numpy()
    claimed = {"no JSON": numbers[~is_object & (lines != "").to_numpy()]}
    if ends_open(document) and is_object[-1:].any() and _record_in(lines[-1]) is None:
        claimed[CUT_OFF], is_object = numbers[-1:], is_object & (numbers != numbers[-1])
    if not is_object.any():
        raise document.error(
            "no line is a whole JSON object. Give one for each event, each on a line of its own."
        )
    objects = lines.filter(is_object)
    data = "\n".join(objects).encode()
    try:
        kinds = _as_text(pl.scan_ndjson(data, infer_schema_length=None).collect_schema())
    except pl.exceptions.PolarsError:  # a line is broken, or a key has values of several kinds
        records = []
        for line, text in zip(numbers[is_object].tolist(), objects, strict=True):
            if (record := _record_in(text)) is None:
                raise document.error(
                    "this line is no whole JSON object. Correct it, or remove it.", line
                ) from None
            records.append(dict(_leaves(record)))
        kinds = {key: pl.String() for record in records for key in record}
        data = "\n".join(map(json.dumps, records)).encode()
    cells = _flat(pl.read_ndjson(data, schema=kinds))
    return replace(_sheet(document, cells, numbers[is_object]), claimed=claimed)


def sheet_of_parquet(document: Document) -> Sheet:
    """Its rows count as lines."""
    try:
        table = _flat(pl.read_parquet(io.BytesIO(document.data)))
        texts = [
            pl.format("[{}]", pl.col(name).cast(pl.List(pl.String)).list.join(",")).alias(name)
            if isinstance(dtype, pl.List | pl.Array)
            else pl.col(name).cast(pl.String)
            for name, dtype in table.schema.items()
            if not isinstance(dtype, pl.Binary)
        ]
        return _sheet(document, table.select(texts), np.arange(1, len(table) + 1))
    except pl.exceptions.PolarsError as error:
        raise document.error(f"it cannot be read as a Parquet table ({error}). Write it again.") from None


def _sheet(document: Document, cells: pl.DataFrame, lines: np.ndarray) -> Sheet:
    texts = pl.DataFrame({str(k): column.str.strip_chars().fill_null("") for k, column in enumerate(cells)})
    return Sheet(document, texts, lines, np.full(len(lines), cells.width), lines[:0], tuple(cells.columns))


def _as_text(kinds: Mapping[str, Any]) -> dict[str, pl.DataType]:
    return {
        key: pl.Struct(_as_text(kind.to_schema()))
        if isinstance(kind, pl.Struct) and kind.fields
        else pl.String()
        for key, kind in kinds.items()
    }


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    """Gives each field of a nested object a column, such as metrics.loss."""
    nested = [name for name, kind in table.schema.items() if isinstance(kind, pl.Struct)]
    return _flat(table.unnest(nested, separator=".")) if nested else table


def _leaves(record: dict[str, Any], before: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        yield from _leaves(value, f"{before}{key}.") if isinstance(value, dict) else [(before + key, value)]


def _record_in(line: str) -> dict[str, Any] | None:
    try:
        return json.loads(line, parse_constant=lambda _: None)  # Python writes NaN, which JSON lacks
    except (ValueError, RecursionError):
        return None
