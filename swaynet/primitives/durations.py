"""Compute times and delays: fixed, or drawn from a law."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from swaynet.primitives.draws import Key, below, draw_key, normal, uniform
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.structs import Floats, Ints, Struct
from swaynet.primitives.ticks import NEVER, ONE_TICK, TICKS_PER_UNIT, to_ticks, to_time

LAW_KINDS = ("exponential", "uniform", "lognormal", "pareto", "empirical")
_EXPONENTIAL, _UNIFORM, _LOGNORMAL, _PARETO, _EMPIRICAL = range(5)


@dataclass(frozen=True)
class Law:
    """A random duration: (mean), (low, high), (median, sigma), (minimum, shape) or values to pick from."""

    kind: str
    parameters: tuple[float, ...]

    @property
    def mean(self) -> float:
        if self.kind == "lognormal":
            median, sigma = self.parameters
            return median * math.exp(min(sigma**2 / 2, 700))
        if self.kind == "pareto":
            minimum, shape = self.parameters
            return minimum * shape / (shape - 1) if shape > 1 else math.inf
        return sum(self.parameters) / len(self.parameters)


class Durations:
    """A duration for each agent or link. A positive code is a count of ticks, and code −k is law k."""

    def __init__(self, count: int) -> None:
        self.codes: Ints = np.ones(count, np.int64)
        self.laws: dict[Law, int] = {}

    def assign(self, owners: Any, duration: ArrayLike | Law) -> None:
        if isinstance(duration, Law):
            self.codes[owners] = -self.laws.setdefault(duration, len(self.laws))
        else:
            self.codes[owners] = np.maximum(to_ticks(duration), 1)

    @property
    def random(self) -> np.ndarray:
        return self.codes <= 0

    @property
    def means(self) -> Floats:
        means = to_time(self.codes)
        means[self.random] = np.array([law.mean for law in self.laws])[-self.codes[self.random]]
        return np.maximum(means, ONE_TICK)

    @property
    def common_ticks(self) -> int | None:
        """The one fixed duration that everyone has, if there is one."""
        alike = len(self.codes) and (self.codes == self.codes[0]).all() and self.codes[0] > 0
        return int(self.codes[0]) if alike else None


class DurationTable(Struct):
    """`Durations` as kernels read them."""

    codes: Ints
    kinds: Ints
    first: Ints
    parameters: Floats

    @classmethod
    def of(cls, durations: Durations) -> Self:
        return cls(
            codes=durations.codes,
            kinds=[LAW_KINDS.index(law.kind) for law in durations.laws],
            first=np.cumsum([0] + [len(law.parameters) for law in durations.laws]),
            parameters=[value for law in durations.laws for value in law.parameters],
        )


@kernel
def draw_duration(table: DurationTable, index: int, seed: int, purpose: int, owner: int, counter: int) -> int:
    """In ticks, and at least one."""
    code = table.codes[index]
    if code > 0:
        return code
    time = _draw_from_law(table, -code, draw_key(seed, purpose, owner, counter))
    return max(1, int(time * TICKS_PER_UNIT + 0.5)) if time <= MAX_TIME else NEVER


@outlined_kernel
def _draw_from_law(table: DurationTable, law: int, key: Key) -> float:
    kind, start = table.kinds[law], table.first[law]
    if kind == _EMPIRICAL:
        return table.parameters[start + below(key, table.first[law + 1] - start)]
    first = table.parameters[start]
    if kind == _EXPONENTIAL:
        return -first * math.log(1.0 - uniform(key))
    second = table.parameters[start + 1]
    if kind == _UNIFORM:
        return first + (second - first) * uniform(key)
    if kind == _LOGNORMAL:
        return first * math.exp(second * normal(key))
    return first * (1.0 - uniform(key)) ** (-1.0 / second)
