"""A logistic population's loss and accuracies, on rows that are shifted by each agent's gain."""

import numpy as np

from swaynet.agents.populations.expectations import Expectations
from swaynet.agents.populations.rows import BinaryRows
from swaynet.agents.populations.scorer import ScoredAgents, Scorer
from swaynet.primitives.structs import Floats
from swaynet.primitives.threads import one_blas_thread

_MOST_WORK = 2e9
_FEWEST_ROWS = 500
_MARGINS_AT_ONCE = 1 << 18


class LogisticScorer(Scorer):
    """Where agents × rows × features is very large, evenly spaced rows stand in for an agent's own score."""

    def __init__(self, population: BinaryRows, count: int) -> None:
        self._population, self.all_rows = population, len(population.test_labels)
        work_per_row = count * (population.features.shape[1] + 8)
        self.rows = min(self.all_rows, max(int(_MOST_WORK / work_per_row), _FEWEST_ROWS))
        self.work, self.patience = self.rows * work_per_row, count
        self._expectations: Expectations | None = None
        chosen = np.linspace(0, self.all_rows - 1, self.rows).round().astype(np.int64)
        chosen = chosen[np.argsort(population.test_labels[chosen], kind="stable")]
        self._negatives = int((population.test_labels[chosen] == 0).sum())
        self._features, self._direction = population.test_features[chosen].T, population.direction

    def notes(self, agents: ScoredAgents) -> list[str]:
        sampled = f"Each agent's own accuracy is taken on {self.rows:,} of {self.all_rows:,} test rows."
        return [sampled] if self.rows < self.all_rows else []

    def forget(self) -> None:
        self._expectations = None

    @one_blas_thread()
    def of_the_mean(
        self, agents: ScoredAgents, theta: Floats, buffers: Floats, sparing: bool
    ) -> dict[str, float | None]:
        if self._expectations is None:
            judged = agents.judged
            self._expectations = Expectations(self._population.of_agents(judged), agents.gains[judged])
        return self._expectations.scores(theta)

    @one_blas_thread()
    def of_each_agent(self, agents: ScoredAgents, sparing: bool) -> dict[str, Floats]:
        theta, gains = agents.theta, agents.gains
        cutoffs, right = -gains * (np.square(theta) @ self._direction), np.empty(len(theta))
        step = max(_MARGINS_AT_ONCE // self.rows, 1)
        for first in range(0, len(theta), step):
            some = slice(first, first + step)
            accepted = theta[some] @ self._features > cutoffs[some, None]
            wrongly, rightly = np.split(accepted, [self._negatives], axis=1)
            right[some] = self._negatives - wrongly.sum(axis=1) + rightly.sum(axis=1)
        return {"accuracy": right / self.rows}
