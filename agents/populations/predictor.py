"""What a classifier asks of its model."""

import itertools
import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TypeAlias

import numpy as np

from swaynet.agents.populations.batches import Buffers
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.threads import one_blas_thread

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]


class Packing:
    """Named arrays that lie one after another in a vector."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = dict(shapes)
        ends = [0, *itertools.accumulate(map(math.prod, shapes.values()))]
        self.size = ends[-1]
        self.places = list(zip(map(slice, ends, ends[1:]), shapes.values(), strict=True))

    def views(self, vector: np.ndarray) -> list[np.ndarray]:
        return [vector[place].reshape(shape) for place, shape in self.places]


class Predictor:
    """A function from flat `inputs` to logits. It holds neither its parameters `theta` nor its `buffers`.

    Any thread may call it.
    """

    name = "The classifier"
    parameters: Packing
    buffers = Packing({})
    is_module = False  # whether it is a user's code, which no folder holds
    overlaps = True  # whether two calls can be under way at once
    remembers = False  # whether a call changes more than the buffers, so that no checkpoint holds its state

    def initial(self, seed: int, buffers_travel: bool) -> tuple[Floats, Buffers]:
        """Returns the parameters and the buffers from which agents start."""
        raise NotImplementedError

    def constants(self) -> dict[str, str]:
        """Returns a digest of each tensor that it needs beside those."""
        return {}

    def logits(self, theta: Floats, buffers: Floats, inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def slopes(self, theta: Floats, buffers: Floats, inputs: np.ndarray, contrast: Floats) -> np.ndarray:
        """Returns the gradient of contrast · logits in each row of the inputs."""
        raise NotImplementedError

    def train(
        self, theta: Floats, buffers: Floats, inputs: np.ndarray, labels: Ints, key: int, out: Floats | None
    ) -> float | None:
        """Writes the mean cross-entropy's gradient into `out`, or without that returns its value.

        It updates the `buffers`, and makes its draws from `key`.
        """
        raise NotImplementedError

    def on_one_thread(self) -> AbstractContextManager[None]:
        """Keeps each call on its own thread, since a library's threads would change the rounding."""
        return one_blas_thread()


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def cross_entropies(logits: np.ndarray, labels: Ints) -> Floats:
    lowered = logits - logits.max(axis=1, keepdims=True).astype(float)
    return np.log(np.exp(lowered).sum(axis=1)) - lowered[np.arange(len(labels)), labels]
