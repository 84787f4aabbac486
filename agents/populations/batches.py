"""Populations that work on a whole batch at once, in Python: with NumPy's matrix products, or PyTorch."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.populations.base import Population, has_batch_gradient
from swaynet.agents.user_code import as_vector
from swaynet.primitives.draws import SAMPLE, generator
from swaynet.primitives.streams import Stream
from swaynet.primitives.structs import Floats
from swaynet.primitives.threads import one_blas_thread


class Batch(NamedTuple):
    """All that an update's samples depend on. `key` is for the seed, the agent and the step."""

    agent: int
    step: int
    key: int
    size: int
    gain: float
    shift: Floats
    buffers: Floats


class Outcome(NamedTuple):
    """A batch's loss, if that was asked for, and the agent's buffers after it."""

    loss: float | None
    buffers: Floats


class BatchPopulation(Population):
    """A population whose `evaluate` depends on its arguments alone, so that it can be called early."""

    first_buffers: Floats = np.zeros(0)  # what an agent keeps for itself, beside its decision
    remembers = False  # whether it has state that is in none of the run's arrays

    def evaluate(self, batch: Batch, theta: Floats, out: Floats | None) -> Outcome:
        """Writes the mean gradient at `theta` into `out`. Without `out` it gives the mean loss."""
        raise NotImplementedError

    def on_one_thread(self) -> AbstractContextManager[None]:
        """Keeps libraries from starting threads of their own, which would change the rounding."""
        return one_blas_thread()


class UsersBatches(BatchPopulation):
    """The adapter for a population with a `batch_gradient`. It lends copies, which a method may change."""

    def __init__(self, population: Any, stream: Stream) -> None:
        self._population, self._stream, self.thread_safe = population, stream, population.thread_safe is True

    def evaluate(self, batch: Batch, theta: Floats, out: Floats | None) -> Outcome:
        rng = generator(self._stream.seed, SAMPLE, batch.agent, batch.step)
        arguments = batch.agent, theta.copy(), batch.shift.copy(), batch.size, rng
        if out is None:
            return Outcome(
                as_vector(self._population.batch_loss(*arguments), 1, "batch_loss")[0], batch.buffers
            )
        out[:] = as_vector(self._population.batch_gradient(*arguments), len(out), "batch_gradient")
        return Outcome(None, batch.buffers)


def works_by_batch(population: Population) -> bool:
    return isinstance(population, BatchPopulation) or has_batch_gradient(population)
