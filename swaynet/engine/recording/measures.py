"""The state of a run in numbers: distances to the stable point and between agents, and scores."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from swaynet.agents.state import DOWN
from swaynet.engine.core.world import World
from swaynet.engine.recording.counted import Counted
from swaynet.engine.recording.lies import columns_of_lies, defence_warnings, facts_of_lies, runaway_warnings
from swaynet.engine.recording.own_metrics import OwnMetrics, Scored
from swaynet.engine.recording.points import MetricRow, Points, Scores
from swaynet.engine.recording.scoring import Scoring
from swaynet.engine.schedulers.protocols.scheduler import ProtocolScheduler
from swaynet.metrics import overflowed
from swaynet.metrics.distances import squared_distances
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.ticks import to_time
from swaynet.scenarios.model import Model

_MOST_NUMBERS_COPIED = 200


class Measures:
    def __init__(self, model: Model, world: World, lives: ProtocolScheduler | None) -> None:
        self._model, self._world, self.lives = model, world, lives
        self._points: Points | None = None
        buffers = model.population.agent_buffers()
        keeps_own = world.population_state.buffers.size and not len(buffers.travelling)
        is_one_model = model.learners < model.count and not keeps_own
        scored = len(np.unique(model.influence.gains)) if is_one_model else model.count
        scorer = model.population.scorer_for(scored, model.agents.batch)
        self._scoring = Scoring(model, world, scorer, lives) if scorer else None
        self._own_metrics = OwnMetrics(model, world, lives)
        # Whether a copy of the decisions is small, and is all that a row needs of the run.
        self.can_measure_later = (
            world.agents.theta.size <= _MOST_NUMBERS_COPIED
            and model.population.linear_model() is not None
            and not (self._scoring or self._own_metrics.has_any)
        )

    @property
    def points(self) -> Points:
        if self._points is None:
            population, gains = self._model.judged_population()
            if self.can_measure_later:  # a copy, as a fault may have changed the means by then
                population = self._model.population.of_agents(self._model.judged)
            self._points = Points(self._model, population, gains)
        return self._points

    @property
    def knows_points(self) -> bool:
        """Whether the populations are as they were at the last row."""
        return self._points is not None

    @property
    def scores_each_agent(self) -> bool:
        return bool(self._scoring) or self._model.recording.agent_scores

    @property
    def facts(self) -> dict[str, Any]:
        """What the summary says beside the last row: the points that rules seek, and how they were found."""
        point, landscape = self.points.stable, self.points.landscape
        facts = {
            "stable_point": point.theta,
            "stable_point_remark": point.remark,
            "stable_point_residual": point.residual,
            "stable_point_error": point.error,
            "own_metrics": self._own_metrics.names,
            "seeks": self._model.agents.rule.seeks,
            **(landscape.facts if landscape else {}),
            **facts_of_lies(self._model, self._world),
            **self._who_is_down(),
            **({"protocol": {"has_server": bool(self.lives.protocol.has_server)}} if self.lives else {}),
        }
        for name, found in self.points.competitors.items():
            facts |= {name: found.theta, f"{name}_remark": found.remark}
        return facts

    @property
    def warnings(self) -> list[str]:
        model, world = self._model, self._world
        own = self._own_metrics.warnings + (self._scoring.warnings if self._scoring else [])
        return own + defence_warnings(model, world) + runaway_warnings(model, world)

    @property
    def counted(self) -> Counted:
        return Counted.of(self._model, self._world.agents)

    @property
    def mean_buffers(self) -> Floats:
        counted, buffers = self.counted, self._world.population_state.buffers
        return self._scoring.mean_buffers(counted) if self._scoring else counted.mean(buffers)

    @property
    def can_spare(self) -> bool:
        """Whether `sparing` may change a measurement."""
        return any(source.can_spare for source in (self.points.landscape, self._scoring) if source)

    @property
    def work(self) -> float:
        """Roughly how many numbers one row reads."""
        scoring = self._scoring.work if self._scoring else 0
        return (self._model.count + 50) * self._model.dimension + scoring

    @property
    def notes(self) -> list[str]:
        return [note for source in (self.points.landscape, self._scoring) if source for note in source.notes]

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
        self._points = None
        if self._scoring:
            self._scoring.forget()

    def decisions_changed(self) -> None:
        """Takes note of a change that was no update."""
        if self._scoring:
            self._scoring.forget()

    def counts(self) -> MetricRow:
        """Returns the first columns of a row: how far the run has got."""
        world = self._world
        return {
            "time": to_time(world.now),
            "updates": world.updates,
            "steps": world.updates / self._model.learners,
            "sent": world.links.sent_count,
            "bits": world.links.bits_count,
        }

    def measure(self, sparing: bool = False) -> MetricRow:
        """Returns a row of the metrics. With `sparing`, costly scores may be sampled, or left out."""
        counted = self.counted
        found: list[Scored] = []
        score = partial(self._scores, counted, sparing, found)
        row = self.counts() | self.points.metrics(self._world.agents.theta, counted, sparing, score)
        mean = row.pop("theta_mean")
        return row | self._own_metrics.numbers(counted, mean, row, *found) | {"theta_mean": mean}

    def measure_later(self) -> tuple[Points, FloatRows, Counted]:
        """Returns the arguments with which `Points.metrics` gives this moment's row, after its `counts`."""
        return self.points, self._world.agents.theta.copy(), self.counted

    def of_each_agent(self, sparing: bool = False) -> dict[str, Floats | None]:
        """Columns for the table of agents. Those that are down have values too."""
        with np.errstate(all="ignore"):
            columns = {"gap": self.points.gaps(self._world.agents.theta)}
            scores = {self._scoring.column: None, **self._scoring.of_agents(sparing)} if self._scoring else {}
        return columns | scores | columns_of_lies(self._model, self._world) | self._own_metrics.of_agents

    def courses_of_agents(self) -> dict[str, Floats]:
        """Returns each agent's gap to the point that is sought, and the scores that were just taken."""
        points, theta = self.points, self._world.agents.theta
        with np.errstate(all="ignore"):
            gaps = {} if points.sought is None else {points.aim.gap: squared_distances(theta, points.sought)}
            scores = self._scoring.of_agents(sparing=True) if self._scoring else {}
        return gaps | scores | self._own_metrics.of_agents

    def _who_is_down(self) -> dict[str, list[str]]:
        """Returns the judged agents that the metrics leave out, if there are any."""
        judged, names = self._model.judged, self._model.network.graph.names
        down = judged[self._world.agents.phase[judged] == DOWN]
        return {"down": [names[agent] for agent in down]} if len(down) and self.counted.server is None else {}

    def _scores(self, counted: Counted, sparing: bool, found: list[Scored], mean: Floats) -> Scores:
        """Returns the built-in scores, and adds all that the scorer gave to `found`."""
        if not self._scoring:
            return Scores()
        scores, own = self._scoring.of_the_mean(counted, mean, sparing), self._scoring.of_agents(sparing)
        found.append((scores, own))

        def of_running(name: str, if_it_has: str) -> Floats | None:
            return None if if_it_has not in scores else own[name][counted.running] if own else np.empty(0)

        return Scores(scores, of_running("accuracy", "test_accuracy"), of_running("test_loss", "test_loss"))
