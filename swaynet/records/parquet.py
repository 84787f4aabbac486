"""Tables as the bytes of Parquet files."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import polars as pl
from arro3.core import Array, DataType, RecordBatch, list_array
from arro3.io import write_parquet

# A matrix gives a list for each row. A Python list holds texts, or floats with None where there is none.
Columns: TypeAlias = Mapping[str, np.ndarray | Sequence[Any]]
_LEAST_COMPRESSED = 2000  # numbers. Starting the compressor for each column costs more than a few bytes save
_NUMBERS_IN_A_GROUP = 1 << 22


class TableBytes(bytes):
    """A Parquet file that knows how many rows it has."""

    rows: int


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    stream = io.BytesIO()
    frame.write_parquet(stream, compression_level=1, statistics=False)
    data = TableBytes(stream.getvalue())
    data.rows = len(frame)
    return data


def table_file(columns: Columns) -> bytes | Callable[[], bytes]:
    """Returns its bytes or, for a tiny table, a function that makes them. The columns must not change."""
    return partial(table_bytes, columns) if _size(columns) < _LEAST_COMPRESSED else table_bytes(columns)


@dataclass(frozen=True)
class LargeTable:
    """A file that goes to a folder piece by piece. A call makes its bytes. The columns must not change."""

    columns: Columns

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))

    def __call__(self) -> bytes:
        return table_bytes(self.columns)


def table_bytes(columns: Columns) -> bytes:
    stream = io.BytesIO()
    rows = write_table(columns, stream)
    data = TableBytes(stream.getvalue())
    data.rows = rows
    return data


def write_table(columns: Columns, stream: BinaryIO) -> int:
    """Returns the count of rows.

    It writes through arro3, which takes a tenth of Polars' millisecond for each of a run's tiny tables.
    """
    batch = RecordBatch.from_pydict({name: _array(values) for name, values in columns.items()})
    numbers = _size(columns)
    compression: Any = "zstd(1)" if numbers >= _LEAST_COMPRESSED else "uncompressed"
    # The writer needs several times a group's size, which for huge decisions would be gigabytes.
    rows = max(batch.num_rows * _NUMBERS_IN_A_GROUP // max(numbers, 1), 1)
    write_parquet(
        batch,
        stream,
        compression=compression,
        dictionary_enabled=False,
        skip_arrow_metadata=True,
        max_row_group_size=rows,
    )
    return batch.num_rows


def _size(columns: Columns) -> int:
    return sum(values.size if isinstance(values, np.ndarray) else len(values) for values in columns.values())


def _array(values: np.ndarray | Sequence[Any]) -> Array:
    if not isinstance(values, np.ndarray):
        is_text = not values or isinstance(values[0], str)
        return Array(values, DataType.large_string() if is_text else DataType.float64())
    flat = Array.from_numpy(np.ascontiguousarray(values).ravel())
    if values.ndim == 1:
        return flat
    return list_array(Array.from_numpy(np.arange(len(values) + 1) * values.shape[1]), flat)
