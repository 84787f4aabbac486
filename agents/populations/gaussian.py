"""Gaussian mean estimation: Z ~ N(mean_i + s_i, variance·I), with the loss ½‖θ − Z‖²."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from swaynet.agents.populations.base import GradientRequest, Population
from swaynet.primitives.draws import normal, subkey
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import FloatRows


@short_route
@dataclass(frozen=True)
class Gaussian(Population):
    means: FloatRows
    variance: float
    deviation: float = 0.0  # of a batch's mean, which is itself Gaussian: one draw serves the batch

    compiled = True

    def __post_init__(self) -> None:
        vars(self)["dimension"] = self.means.shape[1]

    def for_batches_of(self, batch: int) -> Self:
        return replace(self, deviation=math.sqrt(self.variance / batch))

    def fill_gradient(self, request: GradientRequest) -> None:
        key, theta, gradient = request.key, request.theta, request.gradient
        for k in range(len(gradient)):
            sample = self.means[request.agent, k] + request.shift[k]
            if self.deviation > 0:
                sample += self.deviation * normal(key if k == 0 else subkey(key, -k))
            gradient[k] = theta[k] - sample

    def linear_model(self) -> Self:
        return self

    def may_differ_by_agent(self) -> bool:
        return bool(np.ptp(self.means, axis=0).any())
