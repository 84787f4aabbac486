"""A claim of the paper beside a measurement, and the verdict that follows from its interval."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from swaynet.comparison.statistics import half_width
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.wording import number

HOLDS, DIFFERS, UNJUDGED = "holds", "differs", "cannot be judged"
_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A value with its 95% interval over seeds."""

    value: float
    low: float
    high: float

    @classmethod
    def of_mean(cls, by_seed: Sequence[float] | Floats | pl.Series) -> Self:
        values = np.array(by_seed, float)
        half = float(half_width(values.std(ddof=1), len(values)))
        return cls(float(values.mean()), float(values.mean() - half), float(values.mean() + half))

    @classmethod
    def of_mean_curve(cls, curves: FloatRows, statistic: Callable[[Floats], float]) -> Self:
        """Estimates a statistic of the seeds' mean curve. The interval comes from resampling the seeds."""
        picks = np.random.default_rng(0).integers(len(curves), size=(_RESAMPLES, len(curves)))
        low, high = np.percentile([statistic(curves[pick].mean(axis=0)) for pick in picks], [2.5, 97.5])
        return cls(statistic(curves.mean(axis=0)), float(low), float(high))

    def __str__(self) -> str:
        return f"{number(self.value, 3)} ({number(self.low, 3)} to {number(self.high, 3)})"


class Claim(NamedTuple):
    claim: str
    measure: str
    needed: str
    estimate: Estimate
    verdict: str


def judged(
    claim: str,
    measure: str,
    estimate: Estimate,
    low: float = -math.inf,
    high: float = math.inf,
    long_enough: bool = True,
) -> Claim:
    """Judges a claim: it holds if the whole interval is from `low` to `high`, and differs if none is.

    A claim about where runs end up cannot be judged on runs that are not `long_enough`.
    """
    needed = (
        f"above {low:g}"
        if high == math.inf
        else f"below {high:g}"
        if low == -math.inf
        else f"{low:g} to {high:g}"
    )
    inside = low <= estimate.low and estimate.high <= high
    outside = estimate.high < low or high < estimate.low
    verdict = HOLDS if inside and long_enough else DIFFERS if outside and long_enough else UNJUDGED
    return Claim(claim, measure, needed, estimate, verdict)
