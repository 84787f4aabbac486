"""A task's loss and the user's scores, on rows that have reacted: of the mean model, and of each agent's."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from swaynet.agents.populations.scorer import USERS, ScoredAgents, Scorer
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats, Ints

if TYPE_CHECKING:
    from swaynet.agents.populations.task_rows import Rows, TaskRows

LOSS = ""  # among the user's scores, none of which can be called so
Means = Callable[[Floats, Floats, float, "Rows", Ints], dict[str, float]]
# A row's cost is unknown, but users choose batches that they can afford. So samples are counted in those.
_TEST_BATCHES, _FEWEST_ROWS, _MOST_ROWS = 16, 200, 1000
_TEST_ROWS_AT_THE_END, _MORE_AT_THE_END = 10_000, 10
_LEAST_AT_ONCE = 16
_USES, _WORK_PER_ROW = 20, 2e4  # a row may use each parameter many times, as a text does


class TaskScorer(Scorer):
    """Takes the means of batches. The user's scores are those on the test rows, if there are any."""

    column, of_agents_in_words = "test_loss", "the agents' own scores"
    can_spare = samples_when_sparing = True

    def __init__(self, rows: "TaskRows", means: Means, dimension: int, count: int, batch: int) -> None:
        self._rows, self._means, self._at_once = rows, means, max(batch, _LEAST_AT_ONCE)
        self._sample = int(np.clip(_TEST_BATCHES * batch, _FEWEST_ROWS, _MOST_ROWS))
        self.patience = count * max(2 * min(self._sample, len(rows.test)) // batch, 1)
        self.work = count * min(self._sample, len(rows.test)) * (_USES * dimension + _WORK_PER_ROW)

    def _sizes(self, sparing: bool) -> tuple[int, int]:
        """Returns on how many training rows and test rows scores are taken."""
        most = (
            (self._sample // 2, self._sample)
            if sparing
            else (_MORE_AT_THE_END * self._sample, _TEST_ROWS_AT_THE_END)
        )
        return min(most[0], len(self._rows.train)), min(most[1], len(self._rows.test))

    def notes(self, agents: ScoredAgents) -> list[str]:
        wholes, notes = (len(self._rows.train), len(self._rows.test)), []
        for kind, whole, few, many in zip(
            ("Training", "Test"), wholes, *map(self._sizes, (True, False)), strict=True
        ):
            if few < whole:
                notes.append(
                    f"{kind} scores are taken on a fixed {few:,} of the {whole:,} {kind.lower()} rows, and "
                    f"in the summary on {'all' if many == whole else f'{many:,}'}."
                )
        lacking = "There are no test rows, so only the mean model is scored, on the training rows."
        return notes if wholes[1] else [*notes, lacking]

    def of_the_mean(
        self, agents: ScoredAgents, theta: Floats, buffers: Floats, sparing: bool
    ) -> dict[str, float | None]:
        rows, judged, (trained, tested) = self._rows, agents.judged, self._sizes(sparing)
        shares, gains = rows.weights[judged] / rows.weights[judged].sum(), agents.gains[judged]
        training, test = [], []
        for gain in np.unique(gains).tolist():
            own = shares[gains == gain]
            chosen = self._training_rows(judged[gains == gain], own, int(np.ceil(trained * own.sum() - 1e-9)))
            training += [(gain, rows.train, *part) for part in self._parts(chosen, own.sum())]
            test += [
                (gain, rows.test, *part) for part in self._parts(_spaced(len(rows.test), tested), own.sum())
            ]
        parts = training + test
        found = self._mapped(agents, lambda part: self._weighted(theta, buffers, *part), parts)
        on_training, on_test = _summed(found[: len(training)]), _summed(found[len(training) :])
        users = {USERS + name: value for name, value in (on_test or on_training).items() if name != LOSS}
        return {"train_loss": on_training.get(LOSS), "test_loss": on_test.get(LOSS), **users}

    def of_each_agent(self, agents: ScoredAgents, sparing: bool) -> dict[str, Floats]:
        test = self._rows.test
        parts = self._parts(_spaced(len(test), self._sizes(sparing)[1]), 1.0)

        def score(agent: int) -> dict[str, float]:
            own = agents.theta[agent], agents.buffers[agent], float(agents.gains[agent])
            return _summed([self._weighted(*own, test, *part) for part in parts])

        each = self._mapped(agents, score, range(len(agents.theta)))
        return {
            "test_loss" if name == LOSS else USERS + name: np.array([one.get(name, np.nan) for one in each])
            for name in (each[0] if each else ())
        }

    def _mapped(self, agents: ScoredAgents, score: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Returns nothing if the user's code fails: scores decide nothing, and must not cost the model."""
        try:
            return agents.map(score, items)
        except InputError as error:
            self.warnings = self.warnings or [f"Some scores are missing. {error}"]
            return []

    def _parts(self, rows: Ints, weight: float) -> list[tuple[Ints, float]]:
        """Returns batches of nearly one size, so that none is tiny, each with its share of `weight`."""
        parts = np.array_split(rows, -(-len(rows) // self._at_once)) if len(rows) else []
        return [
            (part.repeat(2) if len(part) == 1 else part, weight * len(part) / len(rows)) for part in parts
        ]

    def _weighted(
        self, theta: Floats, buffers: Floats, gain: float, source: "Rows", rows: Ints, weight: float
    ) -> dict[str, float]:
        return {name: weight * mean for name, mean in self._means(theta, buffers, gain, source, rows).items()}

    def _training_rows(self, agents: Ints, shares: Floats, count: int) -> Ints:
        """Returns evenly spaced rows, of which each agent has its share. Pooled rows count once."""
        starts, first, group = np.unique(self._rows.start[agents], return_index=True, return_inverse=True)
        sizes, weights = self._rows.stop[agents[first]] - starts, np.bincount(group, shares) / shares.sum()
        ends, marks = np.cumsum(weights), _marks(max(count, 1))
        owners = ends.searchsorted(marks)
        within = 1 - (ends[owners] - marks) / weights[owners]
        return starts[owners] + np.clip(within * sizes[owners], 0, sizes[owners] - 1).astype(np.int64)


def _spaced(length: int, count: int) -> Ints:
    return (_marks(count) * length).astype(np.int64)


def _marks(count: int) -> Floats:
    """Returns a fixed place in each of so many stretches from 0 to 1. A stride might meet just one class."""
    return (np.arange(count) + np.random.default_rng(0).uniform(0.01, 0.99, count)) / max(count, 1)


def _summed(parts: list[dict[str, float]]) -> dict[str, float]:
    """Adds up by name. A score that some batches lack has no value."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: sum(part.get(name, np.nan) for part in parts) for name in names}
