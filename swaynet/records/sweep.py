"""Reading a sweep: a table with a row for each run, and the runs themselves."""

import os
import re
from functools import cached_property
from typing import TypeAlias

import polars as pl

from swaynet.primitives.arguments import as_path
from swaynet.primitives.errors import InputError
from swaynet.records.run import Run, RunLike, open_run, read_marker, read_table, stored_scenario
from swaynet.records.store import FolderStore, Store
from swaynet.records.upgrade import upgraded_results, upgraded_sweep_marker
from swaynet.scenarios.scenario import Scenario

FAILED = "failed"
ARM = "arm"


class Sweep:
    """A sweep's results, in a folder or in memory, as `sweep` and `open_sweep` give them.

    `keys` are `arm` and the dotted keys that vary, `summary` is sweep.json, and `path` the folder or None.
    `results` has a row for each run, `metrics` all their metrics, and `run(name)` gives one run.
    Printed, or in a notebook, it shows its verdict and each cell's means.

    >>> import swaynet as sw
    >>> study = sw.sweep(sw.load("ring").set({"steps": 4}), {"network.loss": [0, 1]}, workers=1)
    >>> study.keys, study.run(study.results["run"][0]).summary.updates
    (['network.loss'], 100)
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.path = store.folder
        marker = read_marker(store, "sweep.json", "sweep", ("name", "keys", "status"))
        self.summary = upgraded_sweep_marker(marker)
        self.keys: list[str] = self.summary["keys"]

    @cached_property
    def results(self) -> pl.DataFrame:
        """A row for each run: the varied keys, `seed`, the `run`'s name, `status` and every number.

        The numbers are those of the summary, and those that `setup` returned. One whose name a table has for
        something else gets `own_` in front. A goal adds `goal_met`, and `time_to_goal`, `steps_to_goal`,
        `sent_to_goal` and `bits_to_goal`, and with `during` also `time_unmet`.
        The texts are `engine`, `warnings`, `failure` and `traceback`.
        A key is null in an arm that does not vary it.
        """
        return upgraded_results(read_table(self._store, "results.parquet"), self.summary)

    @cached_property
    def tuning(self) -> pl.DataFrame:
        """A row for each run of `tune_seeds`, with the columns of `results`, which does not have these runs.

        Where they hold out training rows, their test scores are taken on those.
        """
        return read_table(self._store, "tuning.parquet") if self.summary.tuning else self.results.clear()

    @cached_property
    def run_metrics(self) -> dict[str, pl.DataFrame]:
        """Each run's metrics but `theta_mean`, by the run's name."""
        done = self.results.filter(pl.col("status") != FAILED)
        if done.is_empty():
            raise InputError(f"{self.path or 'The sweep'} has no finished run. Run the sweep again.")
        return {name: self.run(name).metrics.drop("theta_mean", strict=False) for name in done["run"]}

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """Every run's metrics but `theta_mean`, with its varied keys, `seed` and `run`."""
        tables = [table.with_columns(run=pl.lit(name)) for name, table in self.run_metrics.items()]
        measured = pl.concat(tables, how="diagonal_relaxed").drop(*self.keys, "seed", strict=False)
        return self.results.select(*self.keys, "seed", "run").join(
            measured, on="run", maintain_order="left_right"
        )

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario before any key is varied."""
        return stored_scenario(self._store)

    @property
    def sources(self) -> list[str]:
        """The paths of its folder and of its input files."""
        return [*([str(self.path)] if self.path else ()), *self.summary.inputs]

    def run(self, name: str) -> Run:
        """Opens one run, by its `name` in the `run` column."""
        return Run(run_store(self._store, name))

    def __repr__(self) -> str:
        return f"<Sweep {self.summary['name']!r} over {', '.join(self.keys) or 'seeds'}>"


SweepLike: TypeAlias = Sweep | str | os.PathLike[str]


def read_sweep(sweep: SweepLike, kind: type[Sweep] = Sweep) -> Sweep:
    return sweep if isinstance(sweep, Sweep) else kind(FolderStore(as_path(sweep, "sweep")))


def open_results(source: RunLike | SweepLike) -> Run | Sweep:
    """Opens a run or a sweep, whichever the folder holds."""
    if isinstance(source, Run | Sweep):
        return source
    return read_sweep(source) if (as_path(source, "source") / "sweep.json").exists() else open_run(source)


def run_store(store: Store, name: str) -> Store:
    if not re.fullmatch(r"\w+", str(name)):
        raise InputError(f"{name!r} is not the name of a run. Take one from the results' run column.")
    return store.within(f"runs/{name}")
