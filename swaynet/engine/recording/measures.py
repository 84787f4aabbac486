"""The state of a run in numbers: distances to the stable point and between agents, and scores."""

from typing import Any

import numpy as np

from swaynet.agents.populations.expectations import Expectations
from swaynet.agents.rules.base import aim_of
from swaynet.agents.state import DOWN
from swaynet.engine.core.world import World
from swaynet.engine.recording.accuracies import OwnAccuracies
from swaynet.engine.recording.own_metrics import OwnMetrics
from swaynet.metrics import METRICS, YIELDING
from swaynet.metrics.base import Gaps, Snapshot
from swaynet.metrics.optimum import gaps_to
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.threads import one_blas_thread
from swaynet.primitives.ticks import to_time
from swaynet.scenarios.checks.traits import equilibrium_of, nash_of
from swaynet.scenarios.model import Model
from swaynet.theory.equilibrium import Equilibrium
from swaynet.theory.optimum import Landscape, landscape_of
from swaynet.theory.stable_point import StablePoint, stable_point

_COSTLY_SCORING = 5e7


class Measures:
    def __init__(self, model: Model, world: World) -> None:
        self._model, self._world = model, world
        self._stable_point: StablePoint | None = None
        self._expectations: Expectations | None = None
        self._equilibrium: Equilibrium | None = None
        self._nash: Equilibrium | None = None
        self._landscape: Landscape | None = None
        rows = model.population.labelled_rows()
        self._own = OwnAccuracies(rows, model.count) if rows else None
        self._own_metrics = OwnMetrics(model, world)
        self._scored_at, self._accuracies = -1, np.empty(0)

    @property
    def stable_point(self) -> StablePoint:
        if self._stable_point is None:
            population, gains = self._model.population, self._model.influence.gains
            self._stable_point = stable_point(population, gains)
            self._equilibrium, self._nash = equilibrium_of(self._model), nash_of(self._model)
            is_sought = aim_of(self._model.agents.rule) == "optimum"
            self._landscape = landscape_of(population, gains, self._stable_point.theta, is_sought)
            self._expectations = population.exact_expectations(gains)
        return self._stable_point

    @property
    def facts(self) -> dict[str, Any]:
        """What the summary says beside the last row: the points that rules seek, and how they were found."""
        point = self.stable_point
        facts = {
            "stable_point": point.theta,
            "stable_point_remark": point.remark,
            "stable_point_residual": point.residual,
            "stable_point_error": point.error,
            "own_metrics": self._own_metrics.names,
            "seeks": aim_of(self._model.agents.rule),
            **(self._landscape.facts if self._landscape else {}),
        }
        for name, found in (("equilibrium", self._equilibrium), ("nash", self._nash)):
            if found:
                facts |= {name: found.theta, f"{name}_remark": found.remark}
        return {name: value for name, value in facts.items() if name not in self._own_metrics.names}

    @property
    def warnings(self) -> list[str]:
        return self._own_metrics.warnings

    @property
    def work(self) -> float:
        """Roughly how many numbers one row reads."""
        scoring = min(self._own.work, _COSTLY_SCORING) / 10 if self._own else 0
        return (self._model.count + 50) * self._model.dimension + scoring

    @property
    def notes(self) -> list[str]:
        own, notes = self._own, list(self._landscape.notes if self._landscape else ())
        if own and own.rows < own.all_rows:
            notes.append(f"Each agent's own accuracy is taken on {own.rows:,} of {own.all_rows:,} test rows.")
        if own and own.work > _COSTLY_SCORING:
            notes.append(
                "Scoring every agent is costly here, so the metrics give worst_accuracy and median_accuracy "
                "only each time that the steps have doubled, and at the end."
            )
        return notes

    def populations_changed(self) -> None:
        self._stable_point, self._scored_at = None, -1

    def measure(self, sparing: bool = False) -> dict[str, Any]:
        """A row of the metrics. With `sparing`, a costly scoring of every agent may be left out."""
        world, theta = self._world, self._world.agents.theta
        row: dict[str, Any] = {
            "time": to_time(world.now),
            "updates": world.updates,
            "steps": world.updates / len(theta),
            "sent": world.links.sent_count,
            "bits": world.links.bits_count,
        }
        with np.errstate(all="ignore"):  # a diverged run overflows
            now = self._snapshot(sparing)
            for metric in METRICS.values():
                if metric.needs is None or getattr(now, metric.needs) is not None:
                    row[metric.name] = metric.measure(now)
        row.update(self._own_metrics.numbers(now.mean, taken=row.keys() - YIELDING), theta_mean=now.mean)
        return row

    def of_each_agent(self, sparing: bool = False) -> dict[str, Floats | None]:
        """Columns for the table of agents. Those that are down have values too."""
        target = self.stable_point.theta
        with np.errstate(all="ignore"):
            columns = {"gap": None if target is None else _squares(self._world.agents.theta - target)}
        return columns | ({"accuracy": self._own_accuracies(sparing)} if self._own else {})

    def _snapshot(self, sparing: bool) -> Snapshot:
        agents, target = self._world.agents, self.stable_point.theta
        running = slice(None) if agents.running == len(agents.theta) else agents.phase != DOWN
        mean, scores, accuracies = np.add.reduce(agents.theta, 0) / len(agents.theta), None, None
        gaps = None if target is None else _squares(agents.theta - target)[running]
        if self._expectations:
            with one_blas_thread():
                scores = self._expectations.scores(mean)
        if self._own:
            scored = self._own_accuracies(sparing)
            accuracies = np.empty(0) if scored is None else scored[running]
        optimum = risk = None
        if landscape := self._landscape:
            best = landscape.optimum.theta
            optimum = Gaps() if best is None else gaps_to(best, mean, agents.theta[running])
            risk = landscape.risk_in_a_run(mean, optimum.of_the_mean, scores, sparing)
        return Snapshot(
            agents.theta, mean, target, gaps, scores, accuracies, self._equilibrium, self._nash, optimum, risk
        )

    def _own_accuracies(self, sparing: bool) -> Floats | None:
        own, updates = self._own, self._world.updates
        if own is None or not own.rows:
            return None
        if updates != self._scored_at:
            due = self._scored_at < 0 or updates >= max(2 * self._scored_at, self._model.count)
            if sparing and own.work > _COSTLY_SCORING and not due:
                return None
            with np.errstate(all="ignore"), one_blas_thread():
                self._accuracies = own.of(self._world.agents.theta, self._model.influence.gains)
            self._scored_at = updates
        return self._accuracies


def _squares(rows: FloatRows) -> Floats:
    return np.square(rows[:, 0]) if rows.shape[1] == 1 else np.einsum("ij,ij->i", rows, rows)
