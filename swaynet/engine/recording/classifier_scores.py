"""A classifier's losses and accuracies, on rows that have reacted: of the mean model, and of each agent's."""

from typing import Any

import numpy as np

from swaynet.agents.populations.classifier import Classifier
from swaynet.agents.populations.predictor import cross_entropies
from swaynet.engine.core.world import World
from swaynet.engine.recording.counted import Counted
from swaynet.engine.recording.scoring import Scoring
from swaynet.primitives.structs import Floats, Ints
from swaynet.scenarios.model import Model

_TEST_ROWS = 1000  # in a row of the metrics
_TRAINING_ROWS, _TRAINING_ROWS_AT_THE_END = 500, 10_000
_TEST_ROWS_FOR_A_GAIN = 50
_WORK_PER_CALL = 1e6


class ClassifierScores(Scoring):
    def __init__(self, model: Model, world: World, population: Classifier) -> None:
        self._population, self._rows, self._sampler = population, population.rows, world.sampler
        self._all = np.arange(len(self._rows.test_labels))
        places = np.linspace(0, len(self._all) - 1, min(len(self._all), _TEST_ROWS)).round().astype(np.int64)
        self._sample = np.argsort(self._rows.test_labels, kind="stable")[places]
        # Scoring an agent costs about as much as training it on a quarter as many rows.
        patience = model.count * max(2 * len(self._sample) // model.agents.batch, 1)
        work = model.count * (len(self._sample) * model.dimension + _WORK_PER_CALL)
        super().__init__(model, world, work if len(self._all) else 0, patience)
        self.samples_when_sparing = len(self._sample) < len(self._all)

    @property
    def can_spare(self) -> bool:
        return True  # even a sample of all rows is summed in another order

    @property
    def notes(self) -> list[str]:
        notes, tested, trained = [], len(self._all), len(self._rows.labels)
        if self.samples_when_sparing:
            notes.append(
                f"The metrics take test scores on a fixed {len(self._sample):,} of the {tested:,} test rows. "
                "The summary uses them all."
            )
        gains = len(np.unique(self._model.of_judged(self._model.influence.gains)))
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
        return notes + super().notes

    def of_the_mean(self, mean: Floats, sparing: bool) -> dict[str, float | None]:
        rows, buffers = self._rows, Counted.of(self._model, self._world.agents).mean(self._sampler.buffers)
        gains, alike = np.unique(self._model.of_judged(self._model.influence.gains), return_inverse=True)
        judged = self._model.judged
        most, tested = (_TRAINING_ROWS, self._sample) if sparing else (_TRAINING_ROWS_AT_THE_END, self._all)
        shares = rows.weights / (len(alike) if self._model.judges_all else rows.weights[judged].sum())

        def score(place: int) -> Floats:
            """Of the agents with one gain. In a row of the metrics, the gains share the test rows out."""
            agents, gain = judged[alike == place], gains[place]
            trained, weights = self._training_rows(agents, shares[agents], most)
            own = tested[place :: len(gains)] if sparing and self._splits(len(gains)) else tested
            training = self._each_row(mean, buffers, gain, rows.features, rows.labels, trained) @ weights
            test = self._each_row(mean, buffers, gain, rows.test_features, rows.test_labels, own)
            return np.append(training, shares[agents].sum() * test.sum(axis=1) / max(len(own), 1))

        train_loss, train_accuracy, test_loss, test_accuracy = np.sum(
            self._sampler.map(score, range(len(gains))), axis=0
        ).tolist()
        return {
            "train_loss": train_loss + self._population.penalty(mean),
            "train_accuracy": min(train_accuracy, 1.0),
            "test_loss": test_loss if len(tested) else None,
            "test_accuracy": min(test_accuracy, 1.0) if len(tested) else None,
        }

    def _splits(self, gains: int) -> bool:
        return len(self._sample) >= _TEST_ROWS_FOR_A_GAIN * gains

    def _of_agents(self, sparing: bool) -> dict[str, Floats]:
        rows, theta, gains = self._rows, self._world.agents.theta, self._model.influence.gains
        tested = self._sample if sparing else self._all

        def score(agent: int) -> Floats:
            own = theta[agent], self._sampler.buffers[agent], gains[agent]
            return self._each_row(*own, rows.test_features, rows.test_labels, tested).mean(axis=1)

        losses, accuracies = np.transpose(self._sampler.map(score, range(len(theta))))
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
        self, theta: Floats, buffers: Floats, gain: float, features: Any, labels: Ints, rows: Ints
    ) -> Any:
        """Returns the losses on these rows, and below them 1 where a row's class is found."""
        logits = self._population.logits(theta, buffers, float(gain), features, rows)
        is_right = (logits.argmax(axis=1) == labels[rows]) & ~np.isnan(logits[:, 0])
        return np.stack([cross_entropies(logits, labels[rows]), is_right])
