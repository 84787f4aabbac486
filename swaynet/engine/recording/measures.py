"""The state of a run in numbers: distances to the stable point and between agents, and scores."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from swaynet.agents.state import DOWN
from swaynet.engine.core.world import World
from swaynet.engine.recording.counted import Counted
from swaynet.engine.recording.lies import columns_of_lies, defence_warnings, facts_of_lies, runaway_warnings
from swaynet.engine.recording.own_metrics import OwnMetrics
from swaynet.engine.recording.scoring import Scoring
from swaynet.metrics import METRICS, overflowed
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
        scorer = model.population.scorer_for(model.count, model.agents.batch)
        self._scoring = Scoring(model, world, scorer) if scorer else None
        self._own_metrics = OwnMetrics(model, world)

    @property
    def stable_point(self) -> StablePoint:
        if self._stable_point is None:
            population, gains = self._model.judged_population()
            self._stable_point = stable_point(population, gains)
            self._competitors = competitors_points(self._model)
            is_sought = self._model.agents.rule.seeks == "optimum"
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
            "seeks": self._model.agents.rule.seeks,
            **(self._landscape.facts if self._landscape else {}),
            **facts_of_lies(self._model, self._world),
            **self._who_is_down(),
        }
        for name, found in self._competitors.items():
            facts |= {name: found.theta, f"{name}_remark": found.remark}
        return facts

    @property
    def warnings(self) -> list[str]:
        model, world = self._model, self._world
        return self._own_metrics.warnings + defence_warnings(model, world) + runaway_warnings(model, world)

    @property
    def counted(self) -> Counted:
        return Counted.of(self._model, self._world.agents)

    @property
    def can_spare(self) -> bool:
        """Whether `sparing` may change a measurement."""
        return any(source.can_spare for source in (self._landscape, self._scoring) if source)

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

    def overflows_in(self, row: dict[str, Any]) -> list[str]:
        """Returns what overflowed in the row that was measured last."""
        return overflowed(row) + self._own_metrics.overflows

    def aside(self) -> AbstractContextManager[None]:
        """Holds for measuring that leaves no trace in later rows."""
        return self._scoring.aside() if self._scoring else nullcontext()

    def populations_changed(self) -> None:
        self._stable_point = None
        if self._scoring:
            self._scoring.forget()

    def decisions_changed(self) -> None:
        """Takes note of a change that was no update."""
        if self._scoring:
            self._scoring.forget()

    def measure(self, sparing: bool = False) -> dict[str, Any]:
        """Returns a row of the metrics. With `sparing`, costly scores may be sampled, or left out."""
        world, theta, counted = self._world, self._world.agents.theta, self.counted
        row: dict[str, Any] = {
            "time": to_time(world.now),
            "updates": world.updates,
            "steps": world.updates / len(theta),
            "sent": world.links.sent_count,
            "bits": world.links.bits_count,
        }
        with np.errstate(all="ignore"):  # a diverged run overflows
            now = self._snapshot(counted, sparing)
            for metric in METRICS.values():
                if metric.needs is None or getattr(now, metric.needs) is not None:
                    row[metric.name] = metric.measure(now)
        row.update(self._own_metrics.numbers(counted, now.mean, taken=row), theta_mean=now.mean)
        return row

    def of_each_agent(self, sparing: bool = False) -> dict[str, Floats | None]:
        """Columns for the table of agents. Those that are down have values too."""
        target = self.stable_point.theta
        with np.errstate(all="ignore"):
            columns = {"gap": None if target is None else _squares(self._world.agents.theta - target)}
            scores = {"accuracy": None, **self._scoring.of_agents(sparing)} if self._scoring else {}
        return columns | scores | columns_of_lies(self._model, self._world) | self._own_metrics.of_agents

    def _who_is_down(self) -> dict[str, list[str]]:
        """Returns the judged agents that the metrics leave out, if there are any."""
        judged, names = self._model.judged, self._model.network.graph.names
        down = judged[self._world.agents.phase[judged] == DOWN]
        return {"down": [names[agent] for agent in down]} if len(down) else {}

    def _snapshot(self, counted: Counted, sparing: bool) -> Snapshot:
        everyones, target = self._world.agents.theta, self.stable_point.theta
        theta = everyones[counted.agents]
        mean, running = counted.mean(everyones), theta if counted.are_running else theta[:0]
        gaps = None if target is None else _squares(running - target)
        scores = accuracies = losses = optimum = risk = None
        if self._scoring:
            scores, own = self._scoring.of_the_mean(counted, mean, sparing), self._scoring.of_agents(sparing)
            accuracies, risk = own["accuracy"][counted.running] if own else np.empty(0), scores["train_loss"]
            if "test_loss" in scores:
                losses = own["test_loss"][counted.running] if own else np.empty(0)
        if landscape := self._landscape:
            best = landscape.optimum.theta
            optimum = Gaps() if best is None else gaps_to(best, mean, running)
            risk = landscape.risk_in_a_run(mean, optimum.of_the_mean, risk, sparing)
        points = {name: point.of_agents(counted.agents) for name, point in self._competitors.items()}
        equilibrium, nash = points.get("equilibrium"), points.get("nash")
        return Snapshot(
            theta, mean, target, gaps, scores, accuracies, equilibrium, nash, optimum, risk, losses
        )


def _squares(rows: FloatRows) -> Floats:
    return np.square(rows[:, 0]) if rows.shape[1] == 1 else np.einsum("ij,ij->i", rows, rows)
