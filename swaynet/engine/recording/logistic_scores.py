"""A logistic population's loss and accuracies, on rows that are shifted by each agent's gain."""

import numpy as np

from swaynet.agents.populations.expectations import Expectations
from swaynet.agents.populations.logistic import Logistic
from swaynet.engine.core.world import World
from swaynet.engine.recording.scoring import Scoring
from swaynet.primitives.structs import Floats
from swaynet.primitives.threads import one_blas_thread
from swaynet.scenarios.model import Model

_MOST_WORK = 2e9
_FEWEST_ROWS = 500
_MARGINS_AT_ONCE = 1 << 18


class LogisticScores(Scoring):
    """Where agents × rows × features is very large, evenly spaced rows stand in for an agent's own score."""

    def __init__(self, model: Model, world: World, population: Logistic) -> None:
        self._population, self.all_rows = population, len(population.test_labels)
        work_per_row = model.count * (population.dimension + 8)
        self.rows = min(self.all_rows, max(int(_MOST_WORK / work_per_row), _FEWEST_ROWS))
        super().__init__(model, world, self.rows * work_per_row, model.count)
        chosen = np.linspace(0, self.all_rows - 1, self.rows).round().astype(np.int64)
        chosen = chosen[np.argsort(population.test_labels[chosen], kind="stable")]
        self._negatives = int((population.test_labels[chosen] == 0).sum())
        self._features, self._direction = population.test_features[chosen].T, population.direction

    @property
    def notes(self) -> list[str]:
        sampled = f"Each agent's own accuracy is taken on {self.rows:,} of {self.all_rows:,} test rows."
        return ([sampled] if self.rows < self.all_rows else []) + super().notes

    def forget(self) -> None:
        super().forget()
        self._expectations: Expectations | None = None

    @one_blas_thread()
    def of_the_mean(self, mean: Floats, sparing: bool) -> dict[str, float | None]:
        if self._expectations is None:
            self._expectations = Expectations(*self._model.judged_population())
        return self._expectations.scores(mean)

    @one_blas_thread()
    def _of_agents(self, sparing: bool) -> dict[str, Floats]:
        theta, gains = self._world.agents.theta, self._model.influence.gains
        cutoffs, right = -gains * (np.square(theta) @ self._direction), np.empty(len(theta))
        step = max(_MARGINS_AT_ONCE // self.rows, 1)
        for first in range(0, len(theta), step):
            agents = slice(first, first + step)
            accepted = theta[agents] @ self._features > cutoffs[agents, None]
            wrongly, rightly = np.split(accepted, [self._negatives], axis=1)
            right[agents] = self._negatives - wrongly.sum(axis=1) + rightly.sum(axis=1)
        return {"accuracy": right / self.rows}
