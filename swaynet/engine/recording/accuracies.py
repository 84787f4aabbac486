"""How well each agent's own decision classifies the test rows, shifted by its own gain."""

import numpy as np

from swaynet.agents.populations.logistic import Logistic
from swaynet.primitives.structs import FloatRows, Floats

_MOST_WORK = 2e9
_FEWEST_ROWS = 500
_MARGINS_AT_ONCE = 1 << 18


class OwnAccuracies:
    """Scores each agent. Where agents × rows × features is very large, evenly spaced rows stand in."""

    def __init__(self, population: Logistic, count: int) -> None:
        self.all_rows = len(population.test_labels)
        work_per_row = count * (population.dimension + 8)
        self.rows = min(self.all_rows, max(int(_MOST_WORK / work_per_row), _FEWEST_ROWS))
        self.work = self.rows * work_per_row
        chosen = np.linspace(0, self.all_rows - 1, self.rows).round().astype(np.int64)
        chosen = chosen[np.argsort(population.test_labels[chosen], kind="stable")]
        self._negatives = int((population.test_labels[chosen] == 0).sum())
        self._features, self._direction = population.test_features[chosen].T, population.direction

    def of(self, theta: FloatRows, gains: Floats) -> Floats:
        """Each agent's accuracy, for a population with test rows."""
        cutoffs, right = -gains * (np.square(theta) @ self._direction), np.empty(len(theta))
        step = max(_MARGINS_AT_ONCE // self.rows, 1)
        for first in range(0, len(theta), step):
            agents = slice(first, first + step)
            accepted = theta[agents] @ self._features > cutoffs[agents, None]
            wrongly, rightly = np.split(accepted, [self._negatives], axis=1)
            right[agents] = self._negatives - wrongly.sum(axis=1) + rightly.sum(axis=1)
        return right / self.rows
