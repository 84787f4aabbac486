"""Reading a sweep: a table with a row for each run, and the runs themselves."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.records.run import Run, open_run, read_marker, read_table, stored_scenario
from swaynet.records.store import FolderStore, Store
from swaynet.records.summary import Record
from swaynet.scenarios.scenario import Scenario

FAILED = "failed"


class Sweep:
    """`summary` is sweep.json, and `keys` are the dotted keys that vary."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.path = store.folder
        self.summary = Record(read_marker(store, "sweep.json", "sweep", ("name", "keys", "status")))
        self.keys: list[str] = self.summary["keys"]

    @cached_property
    def results(self) -> pl.DataFrame:
        """The varied keys, `seed`, the `run`'s name and its summary's scalars."""
        return read_table(self._store, "results.parquet")

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """Every run's metrics but `theta_mean`, with its varied keys, `seed` and `run`."""
        done = self.results.filter(pl.col("status") != FAILED)
        if done.is_empty():
            raise InputError(f"{self.path or 'The sweep'} has no finished run. Run the sweep again.")
        tables = [
            read_table(run_store(self._store, name), "metrics.parquet")
            .drop("theta_mean")
            .with_columns(run=pl.lit(name))
            for name in done["run"]
        ]
        labels = done.select(*self.keys, "seed", "run")
        measured = pl.concat(tables, how="diagonal_relaxed")
        return labels.join(measured.drop(self.keys, strict=False), on="run", maintain_order="left_right")

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario before any key is varied."""
        return stored_scenario(self._store)

    def run(self, name: str) -> Run:
        """One run, by its name in the `run` column."""
        return Run(run_store(self._store, name))

    def __repr__(self) -> str:
        return f"<Sweep {self.summary['name']!r} over {', '.join(self.keys) or 'seeds'}>"


SweepLike: TypeAlias = Sweep | str | os.PathLike[str]


def open_sweep(sweep: SweepLike) -> Sweep:
    """A stored sweep. One that was cut short has the status "incomplete"."""
    return sweep if isinstance(sweep, Sweep) else Sweep(FolderStore(Path(sweep)))


def open_results(source: Any) -> Run | Sweep:
    """A run or a sweep, whichever the folder holds."""
    if isinstance(source, Run | Sweep):
        return source
    return open_sweep(source) if Path(source, "sweep.json").exists() else open_run(source)


def run_store(store: Store, name: str) -> Store:
    if not re.fullmatch(r"\w+", name):
        raise InputError(f"{name!r} is not the name of a run. Take one from the results' run column.")
    return store.within(f"runs/{name}")
