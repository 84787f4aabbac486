"""Compute times and delays: fixed, or drawn from a law."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from swaynet.primitives.draws import Key, below, draw_key, normal, uniform
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import BoundKernel, FloatHook, Floats, IntRows, Ints, Struct, grown
from swaynet.primitives.ticks import ONE_TICK, rounded_ticks, to_ticks, to_time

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

    def scaled(self, factor: float) -> "Law":
        times = 1 if self.kind in ("lognormal", "pareto") else len(self.parameters)
        return Law(
            self.kind, (*(time * factor for time in self.parameters[:times]), *self.parameters[times:])
        )


class Durations:
    """A duration for each agent or link. A positive code is a count of ticks, and code −k is law k."""

    def __init__(self, count: int) -> None:
        self.codes: Ints = np.ones(count, np.int64)
        self.times: Floats = np.zeros(count)  # the fixed ones before rounding, for adding them up
        self.laws: list[Law] = []
        self._numbers: dict[Law, int] = {}

    def assign(self, owners: Any, duration: ArrayLike | Law) -> None:
        if isinstance(duration, Law):
            if self._numbers.setdefault(duration, len(self.laws)) == len(self.laws):
                self.laws.append(duration)
            self.codes[owners] = -self._numbers[duration]
        else:
            self.times[owners] = duration
            self.codes[owners] = np.maximum(to_ticks(duration), 1)

    def groups(self, owners: Ints) -> Iterator[tuple[Ints, Any]]:
        """Splits these owners into groups, each with its duration as `assign` takes it."""
        codes = self.codes[owners]
        yield owners[codes > 0], self.times[owners[codes > 0]]
        for code in np.unique(codes[codes <= 0]):
            yield owners[codes == code], self.laws[-code]

    @property
    def random(self) -> np.ndarray:
        return self.codes <= 0

    @property
    def means(self) -> Floats:
        means = to_time(self.codes)
        means[self.random] = np.array([law.mean for law in self.laws])[-self.codes[self.random]]
        return np.maximum(means, ONE_TICK)

    def each(self, of_law: Callable[[Law], float]) -> Floats:
        """The fixed times, with a number for each law in place of the random ones."""
        times = self.times.copy()
        times[self.random] = np.array([*map(of_law, self.laws)])[-self.codes[self.random]]
        return times

    @property
    def common_ticks(self) -> int | None:
        """The one fixed duration that everyone has, if there is one."""
        alike = len(self.codes) and (self.codes == self.codes[0]).all() and self.codes[0] > 0
        return int(self.codes[0]) if alike else None


class DurationTable(Struct):
    """`Durations` as kernels read them."""

    codes: Ints
    times: Floats
    common: int  # the ticks that everyone has, or 0, which spares the usual case a look-up
    law_count: int
    laws: IntRows  # kind, first parameter, end of the parameters
    parameters: Floats
    draw: FloatHook

    @classmethod
    def of(cls, durations: Durations) -> Self:
        table = cls(codes=durations.codes, times=durations.times, laws=np.zeros((0, 3)), parameters=[])
        table.catch_up(durations)
        table.common = durations.common_ticks or 0
        return table

    def catch_up(self, durations: Durations) -> None:
        """Adds the laws that are new since a change, at a cost that does not grow with the others."""
        self.common = 0
        for number in range(self.law_count, len(durations.laws)):
            law, first = durations.laws[number], self.laws[number - 1, 2] if number else 0
            end = first + len(law.parameters)
            if number == len(self.laws):
                self.laws = grown(self.laws, 2 * number + 1)
            if end > len(self.parameters):
                self.parameters = grown(self.parameters, 2 * end)
            self.laws[number], self.parameters[first:end] = (
                (LAW_KINDS.index(law.kind), first, end),
                law.parameters,
            )
        self.law_count = len(durations.laws)
        if self.law_count and not self.draw:
            self.draw = BoundKernel(_draw_from_law, self)


@kernel
def draw_duration(table: DurationTable, index: int, seed: int, purpose: int, owner: int, counter: int) -> int:
    """Returns a duration in ticks, and at least one."""
    code = table.common if table.common else table.codes[index]
    return code if code > 0 else rounded_ticks(table.draw(-code, seed, purpose, owner, counter))


@kernel
def draw_time(table: DurationTable, index: int, seed: int, purpose: int, owner: int, counter: int) -> float:
    """Returns the duration that `draw_duration` would, as a time before rounding."""
    code = table.codes[index]
    return table.times[index] if code > 0 else table.draw(-code, seed, purpose, owner, counter)


@kernel
def exponential(mean: float, key: Key) -> float:
    return -mean * math.log(1.0 - uniform(key))


def _draw_from_law(
    table: DurationTable, law: int, seed: int, purpose: int, owner: int, counter: int
) -> float:
    key, kind, start = draw_key(seed, purpose, owner, counter), table.laws[law, 0], table.laws[law, 1]
    if kind == _EMPIRICAL:
        return table.parameters[start + below(key, table.laws[law, 2] - start)]
    first = table.parameters[start]
    if kind == _EXPONENTIAL:
        return exponential(first, key)
    second = table.parameters[start + 1]
    if kind == _UNIFORM:
        return first + (second - first) * uniform(key)
    if kind == _LOGNORMAL:
        return first * np.exp(second * normal(key))
    return first * (1.0 - uniform(key)) ** (-1.0 / second)
