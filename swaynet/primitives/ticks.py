"""Time as whole ticks of 1e-9, so that sums are exact and ties are real ties."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from swaynet.primitives.jit import kernel
from swaynet.primitives.limits import MAX_TIME

TICKS_PER_UNIT = 1_000_000_000
ONE_TICK = 1 / TICKS_PER_UNIT
LAST_TICK = int(MAX_TIME) * TICKS_PER_UNIT
NEVER = 2**63 - 1


def to_ticks(time: ArrayLike) -> Any:
    """Returns the nearest tick: an int for a number, an array for an array."""
    # The whole part is scaled as an integer, since a float cannot hold 19 digits.
    fraction, whole = np.modf(np.asarray(time, float))
    ticks = whole.astype(np.int64) * TICKS_PER_UNIT + np.rint(fraction * TICKS_PER_UNIT).astype(np.int64)
    return ticks if ticks.ndim else int(ticks)


def to_time(ticks: Any) -> Any:
    return ticks / TICKS_PER_UNIT


@kernel
def after(now: int, duration: int) -> int:
    """Returns when a duration ends. One that would pass the limit of time never does."""
    return now + duration if duration <= LAST_TICK - now else NEVER


@kernel
def rounded_ticks(time: float) -> int:
    """Returns a duration in ticks: at least one, and endless if it passes the limit of time."""
    ticks = int(time * TICKS_PER_UNIT + 0.5) if time <= MAX_TIME else NEVER
    return ticks if ticks > 0 else 1
