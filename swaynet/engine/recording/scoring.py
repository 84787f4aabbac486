"""When the agents of a population with built-in scores are scored."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.lib.stride_tricks import as_strided

from swaynet.agents.populations.scorer import COSTLY, ScoredAgents, Scorer
from swaynet.engine.core.world import World
from swaynet.engine.recording.counted import Counted
from swaynet.engine.schedulers.protocols.scheduler import ProtocolScheduler
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.scenarios.model import Model


class Scoring:
    """Asks the population's scorer. Each agent's own scores are skipped while they are costly and not due.

    They are due when the updates have doubled, but not before there are as many as the scorer's `patience`.
    """

    saved = ("_scored_at", "_scored", "_is_whole", "_scores")

    def __init__(self, model: Model, world: World, scorer: Scorer, lives: ProtocolScheduler | None) -> None:
        self._model, self._world, self._scorer, self._work = model, world, scorer, scorer.work
        self._server, self._lives = model.network.graph.server, lives
        self.column = scorer.column
        self.forget()

    @property
    def work(self) -> float:
        """Roughly how many numbers a row of the metrics reads."""
        return min(self._work, COSTLY) / 10

    @property
    def can_spare(self) -> bool:
        """Whether a row of the metrics may have other scores than the summary."""
        return self._scorer.can_spare or self._scorer.is_costly

    @property
    def notes(self) -> list[str]:
        is_judged = bool(self._model.recording.during)
        costly = (
            f"Scoring every agent is costly here, so the metrics give {self._scorer.of_agents_in_words} "
            f"only each time that the steps have doubled{', and within record.during' * is_judged}. The "
            "summary has them for the end."
        )
        return self._scorer.notes(self._agents()) + ([costly] if self._scorer.is_costly else [])

    @property
    def warnings(self) -> list[str]:
        return list(self._scorer.warnings)

    def forget(self) -> None:
        """Drops what it knows, since the populations or the decisions have changed."""
        self._scored_at, self._is_whole, self._scores = -1, False, dict[str, Floats]()
        self._scored = -1  # the `_changes` that those scores are of
        self._last_of_the_server: tuple[int, dict[str, float | None]] = -1, {}
        self._scorer.forget()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Holds for scores that are taken by the wall clock, and so must not decide when the next are due."""
        kept = {name: getattr(self, name) for name in self.saved}
        yield
        vars(self).update(kept)

    def of_the_mean(self, counted: Counted, mean: Floats, sparing: bool) -> dict[str, float | None]:
        if sparing and self._last_of_the_server[0] == self._changes:
            return self._last_of_the_server[1]
        agents = self._agents()
        scores = self._scorer.of_the_mean(agents, mean, self.mean_buffers(counted), sparing)
        if sparing and self._server is not None:
            self._last_of_the_server = self._changes, scores
        return scores

    def mean_buffers(self, counted: Counted) -> Floats:
        """Returns the mean model's. A server that has none takes the mean of the clients that worked."""
        buffers, judged = self._world.population_state.buffers, self._model.judged
        if self._is_all_the_servers or self._server is None:
            return counted.mean(buffers)
        working = judged[self._world.agents.version[judged] > 0]
        return buffers[working if len(working) else judged].mean(0)

    def of_agents(self, sparing: bool) -> dict[str, Floats]:
        """Returns each agent's scores by name.

        There are none without test rows, or if `sparing` skips them.
        """
        updates = self._world.updates
        if self._work and (self._changes != self._scored or not (sparing or self._is_whole)):
            is_due = self._scored_at < 0 or updates >= max(2 * self._scored_at, self._scorer.patience)
            start, end = self._model.recording.during or (0, -1)
            if sparing and self._scorer.is_costly and not (is_due or start <= self._world.now <= end):
                return {}
            self._scores, self._scored_at, self._scored = self._of_each_agent(sparing), updates, self._changes
            self._is_whole = not (sparing and self._scorer.samples_when_sparing)
        return self._scores

    @property
    def _changes(self) -> int:
        """A number that is new whenever a decision has changed that is scored."""
        world = self._world
        return -2 - world.assignments if self._is_all_the_servers else world.assignments + world.updates

    @property
    def _is_all_the_servers(self) -> bool:
        """Whether one model stands for all. Buffers that no server was given stay each client's own."""
        if self._server is None or self._lives is None:
            return False
        return (
            self._lives.services.learning.server_has_buffers or not self._world.population_state.buffers.size
        )

    def _of_each_agent(self, sparing: bool) -> dict[str, Floats]:
        """With a server, these are the scores of its decision in each agent's population."""
        agents = self._agents()
        if self._server is None:
            return self._scorer.of_each_agent(agents, sparing)
        if not self._is_all_the_servers:
            theta = _repeated(agents.theta[-1], len(agents.gains))
            return self._scorer.of_each_agent(agents._replace(theta=theta), sparing)
        gains, alike = np.unique(agents.gains, return_inverse=True)
        theta, buffers = (_repeated(rows[-1], len(gains)) for rows in agents[:2])
        scores = self._scorer.of_each_agent(
            agents._replace(theta=theta, buffers=buffers, gains=gains), sparing
        )
        return {name: values[alike] for name, values in scores.items()}

    def _agents(self) -> ScoredAgents:
        model, state = self._model, self._world.population_state
        return ScoredAgents(
            self._world.agents.theta, state.buffers, model.influence.gains, model.judged, state.map
        )


def _repeated(row: Floats, times: int) -> FloatRows:
    return as_strided(row, (times, len(row)), (0, row.itemsize))
