"""Populations that work on a whole batch at once, in Python: with NumPy's matrix products, or PyTorch."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.threads import one_blas_thread


class Batch(NamedTuple):
    """All that an update's samples depend on. `key` is for the seed, the agent and the step."""

    seed: int
    agent: int
    step: int
    key: int
    size: int
    gain: float
    shift: Floats
    buffers: Floats
    rows: Any = None  # if they were fetched beforehand


class Buffers(NamedTuple):
    """What an agent keeps beside its decision. Messages hold the `travelling` places, as `size` numbers.

    That counts those that training is known to change.
    """

    first: Floats = np.zeros(0)
    travelling: Ints = np.zeros(0, np.int64)
    size: int = 0


class BatchResult(NamedTuple):
    """A batch's loss, if that was asked for, and the agent's buffers after it."""

    loss: float | None
    buffers: Floats


class BatchEvaluator:
    """Works out a batch's gradient or loss from the arguments alone, so that it can be called early."""

    name: str  # in the message of an error
    thread_safe: bool
    remembers = True  # whether it may have state that is in none of the run's arrays

    def evaluate(self, batch: Batch, theta: Floats, out: Floats | None) -> BatchResult:
        """Writes the mean gradient at `theta` into `out`. Without `out` it gives the mean loss."""
        raise NotImplementedError

    def fetch(self, batch: Batch) -> Any:
        """Returns the batch's rows, if it has to read them from a user's data set. No other thread may."""
        return None

    def on_one_thread(self) -> AbstractContextManager[None]:
        """Keeps libraries from starting threads of their own, which would change the rounding."""
        return one_blas_thread()
