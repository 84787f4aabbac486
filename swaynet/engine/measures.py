"""The metrics of a run: distances to the stable point and between agents, and a classifier's scores."""

import math
from typing import Any

import numpy as np
import polars as pl

from swaynet.agents.populations.logistic import Logistic
from swaynet.engine.world import World
from swaynet.primitives.ticks import to_time
from swaynet.scenarios.model import Model
from swaynet.theory.logistic import Expectations
from swaynet.theory.stable_point import StablePoint, stable_point

_COUNTS = ("updates", "sent")


class Measures:
    def __init__(self, model: Model, world: World) -> None:
        self._model, self._world = model, world
        self._rows: list[dict[str, Any]] = []
        self._stable_point: StablePoint | None = None
        self._expectations: Expectations | None = None
        self.next_row_at = 0

    @property
    def stable_point(self) -> StablePoint:
        if self._stable_point is None:
            population, gains = self._model.population, self._model.influence.gains
            self._stable_point = stable_point(population, gains)
            self._expectations = Expectations(population, gains) if isinstance(population, Logistic) else None
        return self._stable_point

    def populations_changed(self) -> None:
        self._stable_point = None

    def measure(self) -> dict[str, Any]:
        row = self._row()
        return row | {"theta_mean": row["theta_mean"].tolist()}

    def _row(self) -> dict[str, Any]:
        """With the mean as an array, which takes a quarter of a list's memory."""
        world, target = self._world, self.stable_point.theta
        with np.errstate(all="ignore"):  # a diverged run overflows
            theta = world.agents.theta
            mean = theta.sum(axis=0) / len(theta)
            return {
                "time": to_time(world.now),
                "updates": world.updates,
                "steps": world.updates / len(theta),
                "sent": world.sent,
                "gap": None if target is None else float(np.square(mean - target).sum()),
                "consensus_error": float(np.square(theta - mean).sum() / len(theta)),
                **(self._expectations.scores(mean) if self._expectations else {}),
                "theta_mean": mean,
            }

    def add_row(self) -> None:
        """Rows fall on the same counts of updates in every run, so that runs can be averaged."""
        row, per_decade = self._row(), self._model.recording.per_decade
        if len(self._rows) > 1 and all(self._rows[-1][name] == row[name] for name in ("time", "updates")):
            self._rows.pop()
        self._rows.append(row)
        mark = math.floor(per_decade * math.log10(max(row["updates"], 1)))
        while round(10 ** (mark / per_decade)) <= row["updates"]:
            mark += 1
        self.next_row_at = round(10 ** (mark / per_decade))

    def table(self) -> pl.DataFrame:
        columns = {name: [row[name] for row in self._rows] for name in self._rows[0]}
        means = pl.Series("theta_mean", np.array(columns.pop("theta_mean"))).cast(pl.List(pl.Float64))
        numbers = (
            pl.Series(name, values, pl.Int64 if name in _COUNTS else pl.Float64)
            for name, values in columns.items()
        )
        return pl.DataFrame([*numbers, means])
