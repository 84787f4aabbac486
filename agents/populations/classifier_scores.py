"""A classifier's losses and accuracies, on rows that have reacted: of the mean model, and of each agent's."""

from typing import Protocol

import numpy as np

from swaynet.agents.populations.predictor import cross_entropies
from swaynet.agents.populations.rows import ClassRows
from swaynet.agents.populations.scorer import ScoredAgents, Scorer
from swaynet.primitives.structs import FloatRows, Floats, Ints

_TEST_ROWS = 1000  # in a row of the metrics
_TRAINING_ROWS, _TRAINING_ROWS_AT_THE_END = 500, 10_000
_TEST_ROWS_FOR_A_GAIN = 50
_WORK_PER_CALL = 1e6


class _Classifier(Protocol):
    rows: ClassRows
    dimension: int

    def penalty(self, theta: Floats) -> float: ...

    def logits(
        self, theta: Floats, buffers: Floats, gain: float, features: np.ndarray, rows: Ints
    ) -> np.ndarray: ...


class ClassifierScorer(Scorer):
    can_spare = True  # even a sample of all rows is summed in another order

    def __init__(self, population: _Classifier, count: int, batch: int) -> None:
        self._population, self._rows = population, population.rows
        self._all = np.arange(len(self._rows.test_labels))
        places = np.linspace(0, len(self._all) - 1, min(len(self._all), _TEST_ROWS)).round().astype(np.int64)
        self._sample = np.argsort(self._rows.test_labels, kind="stable")[places]
        # Scoring an agent costs about as much as training it on a quarter as many rows.
        self.patience = count * max(2 * len(self._sample) // batch, 1)
        self.work = (
            count * (len(self._sample) * population.dimension + _WORK_PER_CALL) if len(self._all) else 0
        )
        self.samples_when_sparing = len(self._sample) < len(self._all)

    def notes(self, agents: ScoredAgents) -> list[str]:
        notes, tested, trained = [], len(self._all), len(self._rows.labels)
        if self.samples_when_sparing:
            notes.append(
                f"The metrics take test scores on a fixed {len(self._sample):,} of the {tested:,} test rows. "
                "The summary uses them all."
            )
        gains = len(np.unique(agents.gains[agents.judged]))
        if gains > 1 and self._splits(gains):
            notes.append(
                f"The metrics score the mean model under each of {gains:,} gains on its own share of the "
                "test rows. The summary uses them all for each."
            )
        if trained > _TRAINING_ROWS:
            at_the_end = (
                "all" if trained <= _TRAINING_ROWS_AT_THE_END else f"about {_TRAINING_ROWS_AT_THE_END:,}"
            )
            notes.append(
                f"Training scores are taken on about {_TRAINING_ROWS:,} of the {trained:,} training rows, "
                f"and in the summary on {at_the_end}."
            )
        return notes

    def of_the_mean(
        self, agents: ScoredAgents, theta: Floats, buffers: Floats, sparing: bool
    ) -> dict[str, float | None]:
        rows, judged = self._rows, agents.judged
        gains, alike = np.unique(agents.gains[agents.judged], return_inverse=True)
        most, tested = (_TRAINING_ROWS, self._sample) if sparing else (_TRAINING_ROWS_AT_THE_END, self._all)
        shares = rows.weights / (
            len(judged) if len(judged) == len(agents.theta) else rows.weights[judged].sum()
        )

        def score(place: int) -> Floats:
            """Scores the agents with one gain. In a row of the metrics, the gains share the test rows out."""
            group, gain = judged[alike == place], gains[place]
            trained, weights = self._training_rows(group, shares[group], most)
            own = tested[place :: len(gains)] if sparing and self._splits(len(gains)) else tested
            training = self._each_row(theta, buffers, gain, rows.features, rows.labels, trained) @ weights
            test = self._each_row(theta, buffers, gain, rows.test_features, rows.test_labels, own)
            return np.append(training, shares[group].sum() * test.sum(axis=1) / max(len(own), 1))

        train_loss, train_accuracy, test_loss, test_accuracy = np.sum(
            agents.map(score, range(len(gains))), axis=0
        ).tolist()
        return {
            "train_loss": train_loss + self._population.penalty(theta),
            "train_accuracy": min(train_accuracy, 1.0),
            "test_loss": test_loss if len(tested) else None,
            "test_accuracy": min(test_accuracy, 1.0) if len(tested) else None,
        }

    def _splits(self, gains: int) -> bool:
        return len(self._sample) >= _TEST_ROWS_FOR_A_GAIN * gains

    def of_each_agent(self, agents: ScoredAgents, sparing: bool) -> dict[str, Floats]:
        rows, tested = self._rows, self._sample if sparing else self._all

        def score(agent: int) -> Floats:
            own = agents.theta[agent], agents.buffers[agent], agents.gains[agent]
            return self._each_row(*own, rows.test_features, rows.test_labels, tested).mean(axis=1)

        losses, accuracies = np.transpose(agents.map(score, range(len(agents.theta))))
        return {"accuracy": accuracies, "test_loss": losses}

    def _training_rows(self, agents: Ints, shares: Floats, most: int) -> tuple[Ints, Floats]:
        """Returns evenly spaced rows of these agents, and each row's weight. Pooled rows count once."""
        rows = self._rows
        starts, first, group = np.unique(rows.start[agents], return_index=True, return_inverse=True)
        sizes = rows.stop[agents[first]] - starts
        counts = np.minimum(sizes, np.ceil(sizes * most / len(rows.labels)).astype(np.int64))
        places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        chosen = np.repeat(starts, counts) + places * np.repeat(sizes, counts) // np.repeat(counts, counts)
        return chosen, np.repeat(np.bincount(group, shares) / counts, counts)

    def _each_row(
        self, theta: Floats, buffers: Floats, gain: float, features: np.ndarray, labels: Ints, rows: Ints
    ) -> FloatRows:
        """Returns the losses on these rows, and below them 1 where a row's class is found."""
        logits = self._population.logits(theta, buffers, float(gain), features, rows)
        is_right = (logits.argmax(axis=1) == labels[rows]) & ~np.isnan(logits[:, 0])
        return np.stack([cross_entropies(logits, labels[rows]), is_right])
