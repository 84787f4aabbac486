"""Labelled rows as agents hold them, and how a row becomes a classifier's input."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from swaynet.primitives.structs import Floats, Ints


@dataclass(frozen=True)
class Preparation:
    """Turns rows into inputs, as (x − centre) · factor. It is done to each batch, so bytes stay bytes."""

    dtype: Any
    factor: float | Floats = 1.0
    centre: Floats | None = None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        inputs = (rows if self.centre is None else rows - self.centre).astype(self.dtype)
        if inputs.dtype.kind == "f":  # whole numbers are an embedding's indices
            inputs *= np.asarray(self.factor, self.dtype)
        return inputs


@dataclass(frozen=True)
class Rows:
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
