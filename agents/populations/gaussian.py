"""Gaussian mean estimation: Z ~ N(mean_i + s_i, variance·I), with the loss ½‖θ − Z‖²."""

import math
from dataclasses import dataclass
from typing import Self

from swaynet.agents.turn import Turn
from swaynet.primitives.draws import SAMPLE, draw_key, normal, subkey
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import FloatRows, Struct


@dataclass(frozen=True)
class Gaussian:
    means: FloatRows
    variance: float

    @property
    def dimension(self) -> int:
        return self.means.shape[1]


class GaussianSampler(Struct):
    seed: int
    means: FloatRows
    deviation: float  # of a batch's mean, which is itself Gaussian: one draw serves the batch

    @classmethod
    def of(cls, population: object, batch: int, seed: int) -> Self:
        if not isinstance(population, Gaussian):
            return cls(means=[[]])
        return cls(seed=seed, means=population.means, deviation=math.sqrt(population.variance / batch))


@kernel
def gaussian_gradient(sampler: GaussianSampler, turn: Turn, state: FloatRows, agent: int, step: int) -> None:
    key = draw_key(sampler.seed, SAMPLE, agent, step)
    for k in range(len(turn.gradient)):
        sample = sampler.means[agent, k] + turn.shift[k]
        if sampler.deviation > 0:
            sample += sampler.deviation * normal(key if k == 0 else subkey(key, -k))
        turn.gradient[k] = state[agent, k] - sample
