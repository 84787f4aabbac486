"""What a failure does to a metric, beside a calm run with the same seed."""

from typing import NamedTuple, Self

import numpy as np

from swaynet.metrics import METRICS, is_share
from swaynet.metrics.base import DISTANCE
from swaynet.primitives.structs import Floats
from swaynet.records.course import Course
from swaynet.tables.goals import Objective

_NEAR = 0.02


class Setback(NamedTuple):
    """A metric from a failure's start on, and that of the `calm` run at the same `times`."""

    objective: Objective
    times: Floats
    values: Floats
    calm: Floats

    @classmethod
    def of(cls, course: Course, calm: Course, objective: Objective, start: float) -> Self:
        """Between two of its rows the calm run counts as the worse of them, so that no harm is made up."""
        own, usual = course.values(objective.metric), objective.sign * calm.values(objective.metric)
        times, known = course.times, ~np.isnan(usual)
        if course.is_frozen and len(times):
            times = np.union1d(times, calm.times[calm.times > times[:-1].max(initial=times[0])])
            own = own[np.searchsorted(course.times, times, "right") - 1]
        kept = (times >= start) & ~np.isnan(own)
        times, at, usual = times[kept], calm.times[known], usual[known]
        if not len(usual):
            return cls(objective, times[:0], times[:0], times[:0])
        rows = np.searchsorted(at, times, "right") - 1, np.searchsorted(at, times, "left")
        worse = np.maximum(*(usual.take(row, mode="clip") for row in rows))
        return cls(objective, times, own[kept], objective.sign * worse)

    @property
    def excess(self) -> Floats:
        """By how much it is worse than the calm run."""
        return self.objective.sign * (self.values - self.calm)

    @property
    def peak(self) -> int:
        """The row of the largest excess."""
        return int(self.excess.argmax())

    def recovery_time(self, end: float, scale: float) -> float | None:
        """Returns the time from the failure's `end` until it came to stay near the calm run, if it did.

        Near is within 2%: for a distance, of `scale`; for an accuracy, of 1; and else of the calm value.
        """
        name = self.objective.metric
        if name in METRICS and METRICS[name].quantity == DISTANCE:
            apart = self.objective.sign * (np.sqrt(self.values) - np.sqrt(self.calm)) > _NEAR * scale
        else:
            apart = self.excess > _NEAR * (1 if is_share(name) else np.abs(self.calm))
        if not len(self.times) or end >= self.times[-1] or apart[-1]:
            return None
        return max(float(self.times[np.flatnonzero(apart).max(initial=-1) + 1]) - end, 0.0)
