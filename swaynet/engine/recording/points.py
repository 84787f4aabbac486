"""The points that a run's decisions are measured against."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.populations.base import Population
from swaynet.engine.recording.counted import Counted
from swaynet.metrics import METRICS
from swaynet.metrics.base import Gaps, Snapshot
from swaynet.metrics.distances import squared_distances
from swaynet.metrics.optimum import AIMS, gaps_to
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.scenarios.checks.traits import competitors_points
from swaynet.scenarios.model import Model
from swaynet.theory.optimum import landscape_of
from swaynet.theory.stable_point import stable_point

MetricRow = dict[str, Any]


class Scores(NamedTuple):
    """A population's built-in scores: of the mean decision, and of each running agent's own."""

    of_the_mean: dict[str, float | None] | None = None
    accuracies: Floats | None = None
    losses: Floats | None = None


class Points:
    """The stable point, the optimum and the competitors' points, of the judged agents' `population`."""

    def __init__(self, model: Model, population: Population, gains: Floats) -> None:
        self.stable = stable_point(population, gains)
        self.competitors = competitors_points(model)
        self.aim = AIMS[model.agents.rule.seeks]
        self.landscape = landscape_of(population, gains, self.stable.theta, self.aim.key == "optimum")

    @property
    def sought(self) -> Floats | None:
        """The point that the rule seeks, if all agents have the same."""
        if self.aim.key == "optimum":
            return self.landscape.optimum.theta if self.landscape else None
        return self.stable.theta if self.aim.worst else None

    def metrics(
        self,
        theta: FloatRows,
        counted: Counted,
        sparing: bool = True,
        score: Callable[[Floats], Scores] = lambda mean: Scores(),
    ) -> MetricRow:
        """Measures all agents' decisions `theta`. It reads nothing of the run, unless `score` does."""
        with np.errstate(all="ignore"):  # a diverged run overflows
            mean = counted.mean(theta)
            now = self._snapshot(counted.decisions(theta), mean, counted, score(mean), sparing)
            row: MetricRow = {
                metric.name: metric.measure(now)
                for metric in METRICS.values()
                if metric.needs is None or getattr(now, metric.needs) is not None
            }
        return row | {"theta_mean": mean}

    def gaps(self, theta: FloatRows) -> Floats | None:
        """Returns each decision's squared distance from the stable point, if there is one."""
        return None if self.stable.theta is None else squared_distances(theta, self.stable.theta)

    def _snapshot(
        self, theta: FloatRows, mean: Floats, counted: Counted, scores: Scores, sparing: bool
    ) -> Snapshot:
        running, optimum = theta if counted.are_running else theta[:0], None
        risk = scores.of_the_mean["train_loss"] if scores.of_the_mean else None
        if self.landscape:
            best = self.landscape.optimum.theta
            optimum = Gaps() if best is None else gaps_to(best, mean, running)
            risk = self.landscape.risk_in_a_run(mean, optimum.of_the_mean, risk, sparing)
        rivals = {name: point.of_agents(counted.agents) for name, point in self.competitors.items()}
        return Snapshot(
            theta,
            mean,
            self.stable.theta,
            self.gaps(running),
            scores.of_the_mean,
            scores.accuracies,
            rivals.get("equilibrium"),
            rivals.get("nash"),
            optimum,
            risk,
            scores.losses,
        )
