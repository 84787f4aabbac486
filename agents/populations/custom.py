"""Populations that users write."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from swaynet.agents.user_code import as_vector
from swaynet.primitives.structs import Floats


class Population(ABC):
    """Subclass it with a sample and a gradient, and give an instance as `population.model`.

    >>> class Median(Population):
    ...     def sample(self, agent, shift, rng):
    ...         return rng.laplace(5.0 + shift)
    ...     def gradient(self, theta, sample):
    ...         return np.sign(theta - sample)
    """

    dimension: int = 1

    @abstractmethod
    def sample(self, agent: int, shift: Floats, rng: np.random.Generator) -> Any:
        """One sample from the agent's population under this shift. Draw from `rng` alone."""

    @abstractmethod
    def gradient(self, theta: Floats, sample: Any) -> ArrayLike:
        """The gradient of the loss in θ, with the sample taken as given."""


def mean_gradient(
    population: Population, agent: int, theta: Floats, shift: Floats, batch: int, rng: np.random.Generator
) -> Floats:
    total = np.zeros(len(theta))
    for _ in range(batch):
        sample = population.sample(agent, shift.copy(), rng)
        total += as_vector(population.gradient(theta.copy(), sample), len(theta), "gradient")
    return total / batch
