"""Rows that are sorted into buckets on the disk, so that a long log is never held whole."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

ROWS_IN_A_BUCKET = 300_000


class Spill:
    def __init__(self, folder: Path) -> None:
        self._folder, self._held, self._rows = folder, list[pl.DataFrame](), 0
        self._files = defaultdict[int, list[Path]](list)

    def add(self, rows: pl.DataFrame, bucket: pl.Expr | pl.Series) -> None:
        self._held.append(rows.with_columns(bucket=bucket))
        self._rows += len(rows)
        if self._rows > ROWS_IN_A_BUCKET:
            self._folder.mkdir(exist_ok=True)
            for (number,), part in self._take().items():
                self._files[number].append(self._folder / f"{number}-{len(self._files[number])}")
                part.write_parquet(self._files[number][-1], compression="lz4", statistics=False)

    def buckets(self) -> Iterator[pl.DataFrame]:
        """Yields each bucket's rows, in the order of their numbers. It can be called again."""
        held = self._take()
        self._held = [part.with_columns(bucket=number) for (number,), part in held.items()]
        for number in sorted({*self._files, *(number for (number,) in held)}):
            parts = [pl.read_parquet(path, glob=False) for path in self._files.get(number, ())]
            yield pl.concat([*parts, *([held[number,]] if (number,) in held else [])], how="diagonal")

    def _take(self) -> dict[tuple[int, ...], pl.DataFrame]:
        held, self._held, self._rows = self._held, [], 0
        return (
            pl.concat(held, how="diagonal_relaxed").partition_by("bucket", as_dict=True, include_key=False)
            if held
            else {}
        )
