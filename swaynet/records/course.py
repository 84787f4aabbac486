"""A run's course: its metrics over the span of `record.during`, by which it is then judged."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np
import polars as pl

from swaynet.metrics import METRICS, is_share
from swaynet.primitives.structs import Floats
from swaynet.primitives.wording import moment, number
from swaynet.records.summary import Summary, Why


class Course:
    """Rows of metrics in order of their `times`.

    `names` are the metrics that measure how the run stands, and `known` those that ever have a value. If it
    `is_frozen`, the run stays for ever as it is in the last row.
    """

    def __init__(self, rows: pl.DataFrame, own: Sequence[str] = ()) -> None:
        # An instant's last row stands for it, since not every run has the earlier ones.
        self._rows = rows.filter(np.diff(rows["time"].to_numpy(), append=math.inf) > 0)
        self.times, self.is_frozen = self._rows["time"].to_numpy(), False
        self.names = [name for name in rows.columns if name in METRICS or name in own]
        self.known = set(rows.columns)

    @classmethod
    def of(cls, summary: Summary, metrics: pl.DataFrame) -> Self:
        """Returns the rows of the grid and of faults, and the last, which outlasts a stall or divergence."""
        start, end = summary["during"][0], summary["during"][1] or math.inf
        times, whys = metrics["time"].to_numpy(), metrics["why"].to_numpy()
        whys[-1] = None
        rows = metrics[np.flatnonzero((whys != Why.STEPS.value) & (times >= start) & (times <= end))]
        is_frozen = summary.status in ("stalled", "diverged")
        later = [time for time in (start, end) if is_frozen and times[-1] < time < math.inf]
        rows = pl.concat([rows, *(metrics[-1:].with_columns(time=pl.lit(float(time))) for time in later)])
        course = cls(rows, summary.own_metrics)
        course.is_frozen = is_frozen
        course.known = {name for name in course.names if len(rows) and metrics[name].count()}
        return course

    @classmethod
    def of_the_end(cls, numbers: Mapping[str, float | None]) -> Self:
        """Returns one row of a run's last `numbers`, at the same time for every run."""
        return cls(pl.DataFrame({**numbers, "time": 0.0}, dict.fromkeys(numbers, pl.Float64), strict=False))

    def values(self, name: str) -> Floats:
        """Returns a metric in each row, or NaN where it has no value."""
        if name not in self._rows.columns:
            return np.full(len(self.times), np.nan)
        return self._rows[name].cast(pl.Float64).to_numpy()

    def worst(self, name: str, more_is_better: bool) -> tuple[float, float] | tuple[None, None]:
        """Returns a metric's worst value, and its first time."""
        values = self.values(name)
        if np.isnan(values).all():
            return None, None
        row = np.nanargmin(values) if more_is_better else np.nanargmax(values)
        return float(values[row]), float(self.times[row])


def span_in_words(during: Sequence[float | None], unit: str | None) -> str:
    start, end = (time is not None and moment(time, unit, 6) for time in (*during, None)[:2])
    return f"from {start} {f'to {end}'.replace('to time', 'to') if end else 'on'}"


def worst_in_words(summary: Summary, course: Course | None) -> Iterator[str]:
    """Yields the line of a run's verdict on its course, if it has one."""
    if course is None:
        return
    unit, told = summary.get("time_unit"), []
    for name in ("error", "worst_gap", "worst_accuracy", "worst_loss"):
        value, time = course.worst(name, is_share(name))
        if time is not None:
            told.append(f"{name} {number(value)} at {moment(time, unit, 6)}")
    yield f"At its worst {span_in_words(summary['during'], unit)}: {', '.join(told) or 'no value'}."
