"""Populations that work on a whole batch at once, in Python: with NumPy's matrix products, or PyTorch."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from swaynet.primitives.structs import Floats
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


class BatchResult(NamedTuple):
    """A batch's loss, if that was asked for, and the agent's buffers after it."""

    loss: float | None
    buffers: Floats


class BatchEvaluator:
    """Works out a batch's gradient or loss from the arguments alone, so that it can be called early."""

    name: str  # in the message of an error
    thread_safe: bool
    first_buffers: Floats = np.zeros(0)  # what an agent keeps for itself, beside its decision
    remembers = True  # whether it may have state that is in none of the run's arrays

    def evaluate(self, batch: Batch, theta: Floats, out: Floats | None) -> BatchResult:
        """Writes the mean gradient at `theta` into `out`. Without `out` it gives the mean loss."""
        raise NotImplementedError

    def on_one_thread(self) -> AbstractContextManager[None]:
        """Keeps libraries from starting threads of their own, which would change the rounding."""
        return one_blas_thread()
