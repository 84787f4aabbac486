"""Runs with an outage, each judged beside the calm run with its seed."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from swaynet.comparison.harms import harm_entry, interval_of
from swaynet.evaluation.evaluator import Evaluator
from swaynet.evaluation.results import Result
from swaynet.primitives.limits import MAX_TIME
from swaynet.records.course import Course
from swaynet.records.run import Run
from swaynet.records.summary import Record
from swaynet.scenarios.impairments import Change
from swaynet.studies.failures import CALM, Failures, Outage
from swaynet.tables.goals import Goal, Objective, hold_throughout, time_unmet
from swaynet.tables.reading import scale_of
from swaynet.tables.setbacks import Setback

_ROUNDING = 1e-6  # of the metric: a smaller harm is none
_NEVER = float(MAX_TIME)


class Judged(NamedTuple):
    """One run. Without a span, its `course` is its end alone."""

    result: Result
    course: Course
    setback: Setback
    breaks_goal: bool
    severity: float  # its harm or, with a goal, the share of the calm run's room to it that is used up

    @property
    def harm(self) -> float:
        is_known = len(self.setback.times) and self.result.status != "diverged"
        return float(self.setback.excess.max()) if is_known else math.nan


class OutageRuns:
    """Has what was `judged` of each outage, by seed. One may begin or end at the `switches`."""

    def __init__(
        self,
        evaluator: Evaluator,
        failures: Failures,
        objective: Objective,
        goals: Sequence[Goal],
        switches: Sequence[float],
    ) -> None:
        self.evaluator, self.failures, self.objective, self.goals = evaluator, failures, objective, goals
        settings = evaluator.baseline.scenario.settings
        self.has_course, self._switches = bool(settings.record.during), list(switches)
        self._keys = [f"faults.{len(settings.faults) + place}" for place in range(len(failures.kinds))]
        self.runs_each = 2 if failures.lie else 1  # of an outage, for a seed
        self._scales: dict[int, float] = {}
        self.judged: dict[Outage, dict[int, Judged]] = {}

    def calm_of(self, outage: Outage) -> Outage:
        """Returns what it is compared with. Liars are never judged, so there they only never begin to lie."""
        return Outage(outage.parts, _NEVER) if self.failures.lie and outage.parts else CALM

    def change_of(self, outage: Outage) -> Change:
        faults = dict.fromkeys(self._keys) | dict(
            zip(self._keys, self.failures.faults_of(outage), strict=False)
        )
        rows = {"record.after": self._switches if outage == self.calm_of(outage) else None}
        return faults | (rows if self.has_course else {})

    def run(self, outages: Iterable[Outage], seeds: range) -> None:
        """Makes what is missing. Those that begin together follow each other, since they share their past."""
        listed = sorted(outages, key=lambda outage: outage.at)
        wanted = dict.fromkeys((CALM, *map(self.calm_of, listed), *listed))
        missing = [one for one in wanted if not self.judged.get(one, {}).keys() >= {*seeds}]
        made = self.evaluator.evaluate(list(map(self.change_of, missing)), seeds)
        for outage, results in zip(missing, made, strict=True):
            own = self.judged.setdefault(outage, {})
            for seed, result in zip(seeds, results, strict=True):
                own[seed] = own.get(seed) or self._judge(outage, seed, result, result.course)

    def tell_of_the_goal_at_stake(self, outage: Outage, seeds: range) -> None:
        """Takes as the objective the goal that this outage misses most often, or else comes nearest to."""

        def stake(goal: Goal) -> tuple[int, float]:
            runs = self.of(outage, seeds)
            setbacks = (
                self._setback(outage, seed, one.course, _objective(goal))
                for seed, one in zip(seeds, runs, strict=True)
            )
            missed = sum(not goal.holds(one.course.values(goal.metric)).all() for one in runs)
            return missed, sum(_share_of_room(setback, goal) for setback in setbacks)

        if (objective := _objective(max(self.goals, key=stake))) != self.objective:
            self.objective = objective
            for other, own in self.judged.items():
                own |= {seed: self._judge(other, seed, one.result, one.course) for seed, one in own.items()}

    def mostly_breaks(self, outage: Outage, seeds: range) -> bool:
        return 2 * sum(one.breaks_goal for one in self.of(outage, seeds)) >= len(seeds)

    def of(self, outage: Outage, seeds: range) -> list[Judged]:
        return [self.judged[outage][seed] for seed in seeds]

    def harms(self, outage: Outage, seeds: range) -> np.ndarray:
        return np.array([one.harm for one in self.of(outage, seeds)])

    def entry(self, outage: Outage, seeds: range) -> Record:
        """Returns what the answer says of an outage."""
        runs, parts = self.of(outage, seeds), outage.parts
        entry = harm_entry(
            self.failures.names_of(parts), self.harms(outage, seeds), [one.result.status for one in runs]
        )
        entry.update(
            kinds=self.failures.kinds_of(parts), at=outage.at, lasting=outage.lasting, seeds=len(seeds)
        )
        entry.update(
            dict.fromkeys(("peak", "calm", "peak_at", "recovery_time", "breaks_goal", "broken", "time_unmet"))
        )
        if entry.harm is not None:
            peaks = np.array([[rows[one.setback.peak] for rows in one.setback[1:]] for one in runs])
            entry.update(peak=float(peaks[:, 1].mean()), calm=float(peaks[:, 2].mean()))
            entry["peak_at"] = float(np.quantile(peaks[:, 0], 0.5, method="lower"))
        if self.has_course and outage.lasting and entry.harm is not None:
            scale = self._scale(seeds[0])
            backs = [one.setback.recovery_time(outage.at + outage.lasting, scale) for one in runs]
            entry["recovery_time"] = None if None in backs else float(np.mean(np.array(backs)))
        if self.goals:
            entry["broken"] = sum(one.breaks_goal for one in runs)
            entry["breaks_goal"] = self.mostly_breaks(outage, seeds)
            if self.has_course:
                entry["time_unmet"] = float(np.mean([time_unmet(self.goals, one.course) for one in runs]))
        return entry

    def stands_out(self, outage: Outage, choosing: range, fresh: range) -> bool:
        """Tells whether its harm is more than chance.

        Even a harmless failure is worse at some moment. So the moment is chosen on other seeds than it is
        measured on.
        """
        first, again = ([one.setback for one in self.of(outage, seeds)] for seeds in (choosing, fresh))
        if any(one.result.status == "diverged" for one in self.judged[outage].values()):
            return True
        if not all(len(one.times) for one in (*first, *again)):
            return False
        times = first[0].times
        moment = times[np.mean([np.interp(times, one.times, one.excess) for one in first], axis=0).argmax()]
        mean, low, _ = interval_of(np.array([np.interp(moment, one.times, one.excess) for one in again]))
        level = np.abs(np.interp(moment, times, first[0].calm))
        return bool((mean if math.isnan(low) else low) > _ROUNDING * level)

    def _scale(self, seed: int) -> float:
        if seed not in self._scales:
            self._scales[seed] = scale_of(Run(self.judged[CALM][seed].result.files()))
        return self._scales[seed]

    def _setback(self, outage: Outage, seed: int, course: Course, objective: Objective) -> Setback:
        calm = course if outage == (other := self.calm_of(outage)) else self.judged[other][seed].course
        return Setback.of(course, calm, objective, outage.at if self.has_course else 0)

    def _judge(self, outage: Outage, seed: int, result: Result, course: Course | None) -> Judged:
        course = course or Course.of_the_end(result.numbers)
        own = self._setback(outage, seed, course, self.objective)
        breaks = bool(self.goals) and not hold_throughout(self.goals, result.status, course)
        if (calm := self.calm_of(outage)) not in (
            CALM,
            outage,
        ):  # what is missed without any lie is not theirs
            breaks &= not self.judged[calm][seed].breaks_goal
        shares = (
            _share_of_room(self._setback(outage, seed, course, _objective(one)), one) for one in self.goals
        )
        severity = max(float(breaks), *shares) if self.goals else float(own.excess.max(initial=-math.inf))
        return Judged(result, course, own, breaks, math.inf if result.status == "diverged" else severity)


def _objective(goal: Goal) -> Objective:
    return Objective(goal.metric, goal.at_least)


def _share_of_room(setback: Setback, goal: Goal) -> float:
    room = setback.objective.sign * (goal.bound - setback.calm)
    return float((setback.excess / np.where(room > 0, room, math.inf)).max(initial=0))
