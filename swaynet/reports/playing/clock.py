"""The times that the player can show: round ones, and those of faults and waits."""

import math
from collections.abc import Iterable

import numpy as np

from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import to_ticks, to_time
from swaynet.primitives.units import unit_for
from swaynet.primitives.wording import rounded


def frame_ticks(ends: Iterable[int], most: int, in_seconds: bool, further: Iterable[int]) -> Ints:
    """Returns up to `most` round steps to the last of the runs' `ends`, those, and the `further` ticks."""
    last = max(listed := list(ends))
    unit = unit_for(to_time(last) / 20)[1] if in_seconds else 1
    least = max(to_time(last), to_time(most)) / unit / most
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))
    return np.unique([*range(0, last, max(to_ticks(step * unit), 1)), *listed, *further])


def roundest(first: int, last: int) -> int:
    """Returns the earliest tick of those from `first` to `last` that has the fewest digits."""
    ticks = (-(-first // 10**power) * 10**power for power in range(18, -1, -1))
    return next((tick for tick in ticks if tick <= last), first)


def clock_text(tick: int, in_seconds: bool, is_an_end: bool = False) -> str:
    """Returns a frame's time whole. Only a run's end, which nobody chose, is rounded."""
    time = to_time(tick)
    name, size = unit_for(time) if in_seconds else ("", 1)
    short = rounded(time / size, 4) if time / size < 1e4 else round(time / size)
    if not (is_an_end or math.isclose(short, time / size, rel_tol=1e-12)):
        name, short = ("s", time) if size > 1 else (name, time / size)
    shown = f"{short:,.12g}"
    return f"{shown} {name}" if in_seconds else f"time {shown}"
