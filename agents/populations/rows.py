"""Labelled rows as agents hold them, and how a row becomes a classifier's input."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from swaynet.primitives.structs import FloatRows, Floats, Ints


@dataclass(frozen=True)
class Preparation:
    """Turns rows into inputs, as (x − centre) · factor. It is done to each batch, so bytes stay bytes."""

    dtype: DTypeLike
    factor: float | Floats = 1.0
    centre: Floats | None = None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        inputs = (rows if self.centre is None else rows - self.centre).astype(self.dtype)
        if inputs.dtype.kind == "f":  # whole numbers are an embedding's indices
            inputs *= np.asarray(self.factor, self.dtype)
        return inputs


@dataclass(frozen=True)
class ClassRows:
    """Agent i trains on rows start[i] up to stop[i], and its gradient is multiplied by weights[i].

    `features` has each row flat, and `labels` index `classes`.
    """

    features: np.ndarray
    labels: Ints
    start: Ints
    stop: Ints
    weights: Floats
    test_features: np.ndarray
    test_labels: Ints
    classes: list[Any]

    @cached_property
    def class_counts(self) -> np.ndarray:
        """How many rows of each class each agent has."""
        places = (np.flatnonzero(self.labels == label) for label in range(len(self.classes)))
        return np.column_stack(
            [np.diff(np.searchsorted(of, [self.start, self.stop]), axis=0)[0] for of in places]
        )


@dataclass(frozen=True)
class BinaryRows:
    """The rows of a logistic loss. Agent i draws from rows start[i] up to stop[i].

    `direction` holds +1, −1 or 0 for each column: how it follows the shift. `ridge` is per column too.
    Agent i's loss and gradient are multiplied by weights[i].
    """

    features: FloatRows
    labels: Floats
    start: Ints
    stop: Ints
    test_features: FloatRows
    test_labels: Floats
    direction: Floats
    ridge: Floats
    weights: Floats

    def of_agents(self, agents: Ints) -> Self:
        return replace(self, start=self.start[agents], stop=self.stop[agents], weights=self.weights[agents])
