"""Gaussian mean estimation: Z ~ N(mean_i + s_i, variance·I), with the loss ½‖θ − Z‖²."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from swaynet.agents.populations.base import Population, StoredFacts
from swaynet.agents.populations.requests import GradientRequest, PointRequest
from swaynet.primitives.draws import Key, normal, subkey
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import FloatRows, Floats, Ints


@short_route
@dataclass(frozen=True)
class Gaussian(Population):
    means: FloatRows
    variance: float
    curvature: float = 1.0
    deviation: float = 0.0  # of a batch's mean, which is itself Gaussian: one draw serves the batch

    compiled = True

    def __post_init__(self) -> None:
        vars(self)["dimension"] = self.means.shape[1]

    def for_batches_of(self, batch: int) -> Self:
        return replace(self, deviation=math.sqrt(self.variance / batch))

    def fill_gradient(self, request: GradientRequest) -> None:
        key, theta, gradient = request.key, request.theta, request.gradient
        for k in range(len(gradient)):
            gradient[k] = self.curvature * theta[k] - self.batch_mean(request.agent, k, request.shift[k], key)

    def loss(self, theta: Floats, sample: Floats) -> float:
        return float(np.square(theta - sample).sum() / 2)

    def fill_loss(self, request: PointRequest) -> None:
        """Draws the batch's mean, and its scatter, which is independent of that and takes one draw."""
        key, theta, total = request.key, request.theta, 0.0
        for k in range(len(theta)):
            total += (theta[k] - self.batch_mean(request.agent, k, request.shift[k], key)) ** 2
        if request.batch > 1 and self.deviation > 0:
            total += self.deviation**2 * request.rng.chisquare(len(theta) * (request.batch - 1.0))
        request.loss = total / 2

    def batch_mean(self, agent: int, k: int, shift: float, key: Key) -> float:
        """Returns coordinate `k` of the mean of the batch with this `key`."""
        sample = self.means[agent, k] + shift
        if self.deviation > 0:
            sample += self.deviation * normal(key if k == 0 else subkey(key, -k))
        return sample

    def risk(self, theta: Floats, gains: Floats) -> float:
        misses = np.square((1 - gains)[:, None] * theta - self.means).sum() / len(gains)
        return float(misses + self.dimension * self.variance) / 2

    def risk_slopes(self, gains: Floats) -> tuple[Floats, Floats]:
        return 1 - gains, np.ones(len(gains))

    def of_agents(self, agents: Ints) -> Self:
        return replace(self, means=self.means[agents])

    def stored_facts(self) -> StoredFacts:
        return StoredFacts(agents={"mean": self.means})

    def linear_model(self) -> Self:
        return self

    def may_differ_by_agent(self) -> bool:
        return bool(np.ptp(self.means, axis=0).any())
