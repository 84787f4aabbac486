"""The state of a run in numbers: distances to the stable point and between agents, and scores."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from swaynet.agents.populations.classifier import Classifier
from swaynet.agents.rules.base import aim_of
from swaynet.agents.state import DOWN
from swaynet.engine.core.world import World
from swaynet.engine.recording.classifier_scores import ClassifierScores
from swaynet.engine.recording.lies import columns_of_lies, defence_warnings, facts_of_lies
from swaynet.engine.recording.logistic_scores import LogisticScores
from swaynet.engine.recording.own_metrics import OwnMetrics
from swaynet.engine.recording.scoring import Scoring
from swaynet.metrics import METRICS
from swaynet.metrics.base import Gaps, Snapshot
from swaynet.metrics.optimum import gaps_to
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.ticks import to_time
from swaynet.scenarios.checks.traits import competitors_points
from swaynet.scenarios.model import Model
from swaynet.theory.equilibrium import Equilibrium
from swaynet.theory.optimum import Landscape, landscape_of
from swaynet.theory.stable_point import StablePoint, stable_point


class Measures:
    def __init__(self, model: Model, world: World) -> None:
        self._model, self._world = model, world
        self._stable_point: StablePoint | None = None
        self._competitors: dict[str, Equilibrium] = {}
        self._landscape: Landscape | None = None
        self._scoring: Scoring | None = None
        if isinstance(model.population, Classifier):
            self._scoring = ClassifierScores(model, world, model.population)
        elif rows := model.population.labelled_rows():
            self._scoring = LogisticScores(model, world, rows)
        self._own_metrics = OwnMetrics(model, world)

    @property
    def stable_point(self) -> StablePoint:
        if self._stable_point is None:
            population, gains = self._model.judged_population()
            self._stable_point = stable_point(population, gains)
            self._competitors = competitors_points(self._model)
            is_sought = aim_of(self._model.agents.rule) == "optimum"
            self._landscape = landscape_of(population, gains, self._stable_point.theta, is_sought)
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
            **facts_of_lies(self._model, self._world),
        }
        for name, found in self._competitors.items():
            facts |= {name: found.theta, f"{name}_remark": found.remark}
        return {name: value for name, value in facts.items() if name not in facts["own_metrics"]}

    @property
    def warnings(self) -> list[str]:
        return self._own_metrics.warnings + defence_warnings(self._model, self._world)

    @property
    def work(self) -> float:
        """Roughly how many numbers one row reads."""
        scoring = self._scoring.work if self._scoring else 0
        return (self._model.count + 50) * self._model.dimension + scoring

    @property
    def notes(self) -> list[str]:
        return [note for source in (self._landscape, self._scoring) if source for note in source.notes]

    @property
    def parts(self) -> dict[str, Any]:
        """The objects that remember something from row to row."""
        return {"scoring": self._scoring, "own_metrics": self._own_metrics}

    def aside(self) -> AbstractContextManager[None]:
        """Holds for measuring that leaves no trace in later rows."""
        return self._scoring.aside() if self._scoring else nullcontext()

    def populations_changed(self) -> None:
        self._stable_point = None
        if self._scoring:
            self._scoring.forget()

    def measure(self, sparing: bool = False) -> dict[str, Any]:
        """A row of the metrics. With `sparing`, costly scores may be sampled, or left out."""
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
        row.update(self._own_metrics.numbers(now.mean, taken=row.keys()), theta_mean=now.mean)
        return row

    def of_each_agent(self, sparing: bool = False) -> dict[str, Floats | None]:
        """Columns for the table of agents. Those that are down have values too."""
        target = self.stable_point.theta
        with np.errstate(all="ignore"):
            columns = {"gap": None if target is None else _squares(self._world.agents.theta - target)}
            scores = {"accuracy": None, **self._scoring.of_agents(sparing)} if self._scoring else {}
        return columns | scores | columns_of_lies(self._model, self._world) | self._own_metrics.of_agents

    def _snapshot(self, sparing: bool) -> Snapshot:
        agents, target = self._world.agents, self.stable_point.theta
        judged = self._model.of_judged
        running = slice(None) if agents.running == len(agents.theta) else judged(agents.phase) != DOWN
        theta = judged(agents.theta)
        mean = np.add.reduce(theta, 0) / len(theta)
        gaps = None if target is None else _squares(theta - target)[running]
        scores = accuracies = losses = optimum = risk = None
        if self._scoring:
            scores, own = self._scoring.of_the_mean(mean, sparing), self._scoring.of_agents(sparing)
            accuracies, risk = judged(own["accuracy"])[running] if own else np.empty(0), scores["train_loss"]
            if "test_loss" in scores:
                losses = judged(own["test_loss"])[running] if own else np.empty(0)
        if landscape := self._landscape:
            best = landscape.optimum.theta
            optimum = Gaps() if best is None else gaps_to(best, mean, theta[running])
            risk = landscape.risk_in_a_run(mean, optimum.of_the_mean, scores, sparing)
        equilibrium, nash = (
            point if point is None or point.theta is None else Equilibrium(judged(point.theta))
            for point in map(self._competitors.get, ("equilibrium", "nash"))
        )
        return Snapshot(
            theta, mean, target, gaps, scores, accuracies, equilibrium, nash, optimum, risk, losses
        )


def _squares(rows: FloatRows) -> Floats:
    return np.square(rows[:, 0]) if rows.shape[1] == 1 else np.einsum("ij,ij->i", rows, rows)
