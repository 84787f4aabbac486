"""Classification into any number of classes, by any model, of rows that react to it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from swaynet.agents.populations.base import StoredFacts
from swaynet.agents.populations.batches import Batch, BatchResult
from swaynet.agents.populations.classifier_scores import ClassifierScorer
from swaynet.agents.populations.drawn_rows import SCORING_KEY, flat_rows
from swaynet.agents.populations.on_rows import ModelOnRows
from swaynet.agents.populations.predictor import Predictor
from swaynet.agents.populations.rows import ClassRows, Preparation
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats, Ints

_ROWS_AT_ONCE = 250


class Classifier(ModelOnRows):
    """The mean cross-entropy with a ridge on the weights, of rows that have moved up the favoured logit.

    With the gain e and the shift s, a row x moves to x + e · direction · ∇ₓ score(x), where the score is the
    favoured logit less the mean of the others, under the decision s / e. `form` describes a row as given.
    """

    rows: ClassRows

    def __init__(
        self,
        rows: ClassRows,
        predictor: Predictor,
        prepare: Preparation,
        *,
        direction: Floats,
        favoured: int,
        ridge: float,
        dtype: DTypeLike,
        seed: int,
        buffers_travel: bool,
        form: dict[str, Any],
    ) -> None:
        self.rows, self.predictor, self.prepare, self.ridge, self.form = rows, predictor, prepare, ridge, form
        self.name, self.dimension, self.remembers = (
            predictor.name,
            predictor.parameters.size,
            predictor.remembers,
        )
        self.initial, self.buffers = predictor.initial(seed, buffers_travel)
        self._direction = direction.astype(dtype)
        self._contrast = np.full(len(rows.classes), -1 / (len(rows.classes) - 1), dtype)
        self._contrast[favoured] = 1
        self._weights = [place for place, shape in predictor.parameters.places if len(shape) > 1 and ridge]

    @property
    def thread_safe(self) -> bool:  # type: ignore[override]
        return self.predictor.overlaps

    def fetch(self, batch: Batch) -> tuple[np.ndarray, Ints]:
        chosen = self.drawn(batch)
        return flat_rows(self.rows.features, chosen, batch.key), self.rows.labels[chosen]

    def evaluate(self, batch: Batch, theta: Floats, out: Floats | None) -> BatchResult:
        features, labels = batch.rows or self.fetch(batch)
        inputs, buffers, weight = (
            self.prepare(features),
            batch.buffers.copy(),
            float(self.rows.weights[batch.agent]),
        )
        if batch.gain:
            inputs += batch.gain * self._moves(batch.shift / batch.gain, buffers, inputs)
        loss = self.predictor.train(theta, buffers, inputs, labels, batch.key, out)
        if out is None:
            return BatchResult(weight * ((loss or 0.0) + self.penalty(theta)), buffers)
        for place in self._weights:
            out[place] += self.ridge * theta[place]
        if weight != 1:
            out *= weight
        return BatchResult(None, buffers)

    def penalty(self, theta: Floats) -> float:
        return (
            self.ridge / 2 * sum(float(np.square(theta[place], dtype=float).sum()) for place in self._weights)
        )

    def logits(
        self, theta: Floats, buffers: Floats, gain: float, features: np.ndarray, rows: Ints
    ) -> np.ndarray:
        """Returns the logits of these rows of the features, once they have reacted to `theta`."""

        def of(part: Ints) -> np.ndarray:
            inputs = self.prepare(flat_rows(features, part, SCORING_KEY + int(part[0])))
            if gain:
                inputs += gain * self._moves(theta, buffers, inputs)
            return self.predictor.logits(theta, buffers, inputs)

        return in_parts(of, rows) if len(rows) else np.zeros((0, len(self.rows.classes)))

    def on_one_thread(self) -> AbstractContextManager[None]:
        return self.predictor.on_one_thread()

    def why_no_points(self) -> str:
        return "it is not sought for a classifier, which is judged by its accuracy"

    def scorer_for(self, count: int, batch: int) -> ClassifierScorer:
        return ClassifierScorer(self, count, batch)

    def stored_facts(self) -> StoredFacts:
        """Returns what `Run.model` needs: names, shapes and how rows are scaled, and no code."""
        described = {
            "classes": self.rows.classes,
            "parameters": self.predictor.parameters.shapes,
            "buffers": self.predictor.buffers.shapes,
            **({"constants": self.predictor.constants()} if self.predictor.is_module else {}),
            "is_module": self.predictor.is_module,
            "input_type": np.dtype(self.prepare.dtype).name,
            **self.form,
        }
        scaling = {"factor": self.prepare.factor, "centre": self.prepare.centre}
        return StoredFacts({"classifier": described}, {"class_rows": self.rows.class_counts}, scaling)

    def _moves(self, deployed: Floats, buffers: Floats, inputs: np.ndarray) -> np.ndarray:
        if inputs.dtype.kind != "f":
            raise InputError("population.sensitivity: an embedding's indices cannot react. Set it to 0.")
        return self._direction * self.predictor.slopes(deployed, buffers, inputs, self._contrast)


def in_parts(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Returns the function of all rows, taken a few at a time, which bounds a large model's memory."""
    ends = range(_ROWS_AT_ONCE, len(rows) - 1, _ROWS_AT_ONCE)  # batch statistics need more than one row
    return np.concatenate([function(part) for part in np.split(rows, ends)])
