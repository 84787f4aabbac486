"""What every experiment works with: sweeps in one folder, and figures saved with their data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from swaynet.engine.control.session import Progress
from swaynet.evaluation.workers import Workers
from swaynet.plots.style import figure_bytes, new_figure
from swaynet.primitives.errors import InputError
from swaynet.records.answers import Picture
from swaynet.records.paths import write_atomically
from swaynet.records.run import Run
from swaynet.records.sweep import FAILED, Sweep
from swaynet.scenarios.scenario import Scenario
from swaynet.studies.paper.claims import Claim, Estimate, judged
from swaynet.studies.sweeps import sweep

_QUICK_SHARE = 50
_QUICK_SEEDS = 3
_STRIDE = "later stride ÷ earlier stride"
STRIDES = (
    "A stride is how far the mean decision moves while the step size falls by a fixed factor. "
    "Strides that shrink add up to a limit, and strides that grow do not."
)


@dataclass
class ExperimentResult:
    claims: list[Claim]
    pictures: list[Picture]
    remarks: list[str] = field(default_factory=list)


@dataclass
class Reproduction:
    folder: Path
    quick: bool
    workers: Workers
    force: bool
    spambase: Path | None
    progress: Progress | None = None
    sweep_costs: Sequence[int] = ()
    sweeps_done: int = 0

    def sweep(
        self, name: str, scenario: Scenario, vary: Mapping[str, Sequence[Any]], steps: int, seeds: int
    ) -> Sweep:
        done = sweep(
            scenario.set({"name": name, "steps": self.steps(steps)}),
            vary,
            _QUICK_SEEDS if self.quick else seeds,
            self.folder / "sweeps" / name,
            workers=self.workers.count,
            cluster=self.workers.cluster,
            force=self.force,
            progress=self._report,
        )
        self.sweeps_done += 1
        for error in done.results.filter(status=FAILED)["failure"]:
            raise InputError(f"A run of {name} failed: {error}. The same command tries it again.")
        return done

    def _report(self, share: float) -> None:
        if self.progress is not None:
            costs, done = self.sweep_costs, self.sweeps_done
            self.progress((sum(costs[:done]) + share * costs[done]) / sum(costs))

    def steps(self, full: int) -> int:
        return full // _QUICK_SHARE if self.quick else full

    def picture(self, name: str, figure: Figure, caption: str, data: pl.DataFrame) -> Picture:
        files = {form: figure_bytes(figure, form) for form in ("png", "pdf")} | {
            "csv": data.write_csv().encode()
        }
        for form, content in files.items():
            write_atomically(self.folder / "figures" / f"{name}.{form}", content)
        return Picture(files["png"], caption, wide=True)


def panels(columns: int, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = new_figure((12, 3.9 * rows))
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def runs_at(done: Sweep, cell: Mapping[str, Any]) -> list[Run]:
    """Returns a cell's runs, in order of seed."""
    return [done.run(name) for name in done.results.filter(pl.lit(True), **cell)["run"]]


def mean_decisions(done: Sweep) -> pl.DataFrame:
    """Returns each cell's mean over seeds of a one-dimensional mean decision, by step."""
    rows = [
        done.run(row["run"]).metrics.select(
            *(pl.lit(row[key]).alias(key) for key in done.keys), "steps", pl.col("theta_mean").list.first()
        )
        for row in done.results.iter_rows(named=True)
    ]
    return (
        pl.concat(rows).filter(pl.col("steps") > 0).group_by(*done.keys, "steps", maintain_order=True).mean()
    )


def settles(claim: str, runs: Sequence[Run], expected: bool) -> Claim:
    """Splits each run where its step size is halfway down, on a log scale, and compares the two strides."""
    ratios = []
    for run in runs:
        clock = np.log(run.scenario.get("agents.step_size.a1") + run.metrics["steps"].to_numpy())
        start, middle, end = np.interp(
            np.linspace(clock[0], clock[-1], 3), clock, run.metrics["theta_mean"].list.first()
        )
        ratios.append(abs(end - middle) / abs(middle - start))
    estimate = Estimate.of_mean(ratios)
    return judged(claim, _STRIDE, estimate, high=1) if expected else judged(claim, _STRIDE, estimate, low=1)


def distance_to_stable_point(runs: Sequence[Run]) -> Estimate:
    """Returns the mean decision's distance, as a share of the stable point's norm."""
    return Estimate.of_mean(
        [np.sqrt(run.summary["gap"]) / np.linalg.norm(run.summary["stable_point"]) for run in runs]
    )
