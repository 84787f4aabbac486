"""How badly each fault hurt a run, and how long the run took to get over it."""

import math

import polars as pl

from swaynet.diagnosis.experiments.reruns import BUDGET, Reruns
from swaynet.evaluation.time_budget import OutOfTime, TimeBudget
from swaynet.primitives.ticks import ONE_TICK
from swaynet.records.course import Course
from swaynet.records.run import Run, RunLike, open_run
from swaynet.scenarios.impairments import Change
from swaynet.tables.goals import Objective
from swaynet.tables.reading import faults_of, model_of, scale_of
from swaynet.tables.setbacks import Setback
from swaynet.tables.timeline import fault_spells

_POINTS = 500
_SCHEMA = {
    "fault": pl.String,
    "what": pl.String,
    **dict.fromkeys(("at", "until", "worst_error", "worst_at", "recovery_time"), pl.Float64),
    "recovered": pl.Boolean,
    "worst_excess": pl.Float64,
}


def recovery(run: RunLike, *, budget: float = BUDGET) -> pl.DataFrame:
    """Returns a row for each fault: the most error that it added, and the time until the run was over it.

    The run is made again with and without each fault, so it needs no log.

    Columns:
        fault, what, at, until: its key, its title and its times. The rest are null without a rerun.
        recovered: whether the distance to the stable point came to stay near that without the fault: within
            2% of that point's size.
        recovery_time: from the fault's last end until then.
        worst_excess: the most by which the error passed that of the run without it.
        worst_at, worst_error: when that was, and the error then.

    Args:
        run: a run or its folder.
        budget: the seconds that reruns may take in all.

    >>> import swaynet as sw
    >>> crash = {"kind": "crash", "agents": 5, "at": 500, "until": 600}
    >>> run = sw.run(sw.load("lopsided-loss").set({"steps": 2000, "faults": [crash]}), engine="compiled")
    >>> recovery(run).select("fault", "recovered").row(0)
    ('faults.0', True)
    """
    return FaultReruns(open_run(run), budget).table()


class FaultReruns:
    """The `error` over `time`: of the run as `whole`, and `without` each fault, where it could be rerun."""

    def __init__(self, run: Run, budget: float) -> None:
        self.run, self.spells, self.remark, clock = run, fault_spells(run), "", TimeBudget(budget)
        self.without: dict[str, pl.DataFrame | None] = {}
        self.whole = run.metrics.select("time", "error").drop_nulls()
        keys = [spell.key for spell in self.spells if spell.kind != "script"]
        if not keys or run.summary.stable_point is None:
            return
        self._reruns = Reruns(run, model_of(run), clock)
        try:
            if self._reruns.obstacle:
                self.remark = f"No rerun could be made: {self._reruns.obstacle}."
            elif (whole := self._trace({})) is not None:
                self.whole = whole
                for key in keys:
                    self.without[key] = self._trace({key: None})
        except OutOfTime:
            self.remark = "The budget of time did not allow a rerun for every fault."

    def table(self) -> pl.DataFrame:
        measured = {
            spell.key: self._measured(spell.key, *spell.spans[[0, -1], [0, 1]]) for spell in self.spells
        }
        rows = [
            {
                "fault": one.key,
                "what": one.title,
                "at": one.fault.at,
                "until": None if one.fault.end == math.inf else one.fault.end,
            }
            | measured.get(one.key, {})
            for one in faults_of(self.run)
        ]
        return pl.DataFrame(rows, schema=_SCHEMA)

    def _measured(self, key: str, start: float, end: float) -> dict[str, object]:
        if (control := self.without.get(key)) is None:
            return {}
        setback = Setback.of(Course(self.whole), Course(control), Objective("error", False), start)
        if not len(setback.times):
            return {}
        back, worst = setback.recovery_time(end, scale_of(self.run)), setback.peak
        return {
            "recovered": back is not None,
            "recovery_time": back,
            "worst_error": setback.values[worst],
            "worst_at": setback.times[worst],
            "worst_excess": max(setback.excess[worst], 0),
        }

    def _trace(self, change: Change) -> pl.DataFrame | None:
        """Returns the errors of a rerun that ends at the run's own time, whatever its count of steps."""
        end = self.run.summary.time
        rerun = self._reruns.result(
            change
            | {
                "steps": None,
                "until": end,
                "record.during": None,
                "record.every": max(end / _POINTS, ONE_TICK),
            }
        )
        return None if rerun is None else rerun.metrics.select("time", "error").drop_nulls()
