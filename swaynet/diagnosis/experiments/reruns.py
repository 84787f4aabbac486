"""Reruns of a run's scenario, without a log and within a budget of time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from swaynet.diagnosis.experiments.suspects import same_judged
from swaynet.engine.reruns import why_code_differs, why_not_repeatable
from swaynet.evaluation.evaluator import Evaluator
from swaynet.evaluation.results import Result
from swaynet.evaluation.time_budget import OutOfTime, TimeBudget
from swaynet.metrics.optimum import Aim
from swaynet.primitives.errors import InputError, UserCodeError
from swaynet.primitives.structs import Floats
from swaynet.primitives.wording import counted
from swaynet.records.run import Run
from swaynet.records.summary import ENDED_BY_ITSELF, aim_in, numbers_of
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario, quieted
from swaynet.scenarios.schema.validation import as_data
from swaynet.scenarios.settings import Settings
from swaynet.tables.goals import Goal, are_met, hold_throughout, worst_numbers
from swaynet.tables.links import live_parts, shares_used, silent_arcs
from swaynet.tables.reading import changed_by_script, learners_of

BUDGET = 20.0
LENGTHS = ("steps", "until", "agents.algorithm.rounds")
_FOR_A_SIDE_QUESTION = 0.1  # of what is left of the budget
_FAR_LONGER = 3  # times the run's length
_LARGEST_RESCALED_STEP = 0.05
_LEAST_STEPS = 50


@dataclass(frozen=True, eq=False)
class RunOutcome:
    """How a run ended, or with a course how it stood at its worst. `target` is the point to reach.

    `mean` and `spread`, the mean squared distance to it, are the running agents', where there is a target.
    `step_time` is the time that an update takes the median agent, so that a few agents that are slow or
    down count only if they hold the others up.
    """

    status: str
    numbers: Mapping[str, Any]
    target: Floats | None
    mean: Floats
    spread: float
    step_time: float
    is_cut: bool
    meets_goals: bool | None
    least_share: float  # of a client in the messages that a server used, where an equal one is 1

    @classmethod
    def of(cls, run: Run, aim: Aim, goals: Sequence[Goal], metrics: Sequence[str]) -> "RunOutcome":
        summary, silent = run.summary, silent_arcs(run)
        point = summary.get(aim.key) if aim.worst else None
        target = None if point is None else np.array(point, float)
        mean = np.zeros(1) if target is None else np.array(summary.theta_mean, float)
        spread = 0.0 if target is None else float(np.array(summary.consensus_error, float))
        updates = float(np.quantile(learners_of(run)["updates"].to_numpy(), 0.5, method="higher"))
        step_time = math.inf if summary.status == "stalled" else summary.time / max(updates, 1)
        is_cut = bool(silent.any()) and len(live_parts(run, silent)) > 1
        worst, course = worst_numbers(run.course, goals, metrics), run.course
        # While all are down it has no value, which is worse than any.
        worst |= {one.metric: None for one in goals if course and np.isnan(course.values(one.metric)).any()}
        return cls(
            summary.status,
            {aim.error: None, aim.worst or aim.error: None} | numbers_of(summary) | worst,
            target,
            mean,
            spread,
            step_time,
            is_cut,
            hold_throughout(goals, summary.status, course)
            if course
            else are_met(goals, summary.status, numbers_of(summary)),
            float(shares.min() * len(shares)) if len(shares := shares_used(run)) else 1.0,
        )

    def value(self, metric: str) -> float | None:
        """Returns the summary's number, or None if there is none or the run diverged."""
        return None if self.status == "diverged" else self.numbers.get(metric)


class Reruns:
    """A run's scenario with changes. `shortened` is below 1 once they are rescaled to fit the budget.

    They `lacked_time` if one did not fit, unless it was far longer than the run.
    """

    def __init__(
        self,
        run: Run,
        model: Model | None,
        budget: TimeBudget,
        goals: Sequence[Goal] = (),
        metrics: Sequence[str] = (),
    ) -> None:
        self._run, self._model, self.budget = run, model, budget
        self.aim = aim_in(run.summary)  # also for a rerun with a rule that seeks another point
        self._outcome_of = partial(RunOutcome.of, aim=self.aim, goals=goals, metrics=metrics)
        self.stored, self.shortened, self.lacked_time = self._outcome_of(run), 1.0, False
        self.rescaling: Change = {}

    @cached_property
    def obstacle(self) -> str | None:
        """Why the run cannot be made again."""
        run = self._run
        if why_not_repeatable(run):
            return "a script took part, whose changes cannot be made again"
        if self._model is None and run.lacks_code:
            return "a stored run holds no code. In Python, hand it to sw.explain or sw.report as scenario=…"
        if self._model is None:
            return "reruns need the run's input files as they were"
        if not run.summary.updates and run.summary.status != "stalled":
            if logged := run.events.filter(event="update").select(pl.len()).collect().item():
                return (
                    f"the run was killed, and its summary lags its log, which has {counted(logged, 'update')}"
                )
            return "the run made no update"
        return why_code_differs(run, seconds=self.budget.seconds / 4) if self.budget.seconds else None

    @cached_property
    def scenario(self) -> Scenario:
        """The run's scenario without a log. It ends where the run did."""
        assert self._model is not None
        summary = self._run.summary
        cut_short = {} if summary.status in ENDED_BY_ITSELF else {"until": summary.time}
        given = self._run.scenario
        rows = {key: given.get(key) for key in ("record.during", "record.every") if self._run.course}
        return quieted(given.carrying(self._model.files)).set(cut_short | same_judged(self._run) | rows)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(
            self.scenario.set(self.rescaling),
            budget=self.budget,
            script=self._run if changed_by_script(self._run) else None,
            observe=lambda rerun: self._outcome_of(rerun.finished()),
        )

    def accepts(self, change: Change) -> bool:
        try:
            return not self.obstacle and bool(self._evaluator.check(change))
        except InputError:
            return False

    def result(self, change: Change, draw: int = 0, within: float = math.inf) -> Result | None:
        """Returns a rerun's result, or None if the change is refused. Raises OutOfTime if it does not fit."""
        try:
            return self._evaluator.result(change, draw, within)
        except (InputError, UserCodeError):  # a user's code need not work with every change
            return None
        except OutOfTime:
            self.lacked_time |= not self.is_far_longer(change)
            raise

    def is_far_longer(self, change: Change) -> bool:
        given = self._run.scenario.get
        return any((change.get(key) or 0) > _FAR_LONGER * (given(key) or math.inf) for key in LENGTHS)

    def outcome(self, change: Change, draw: int = 0, within: float = math.inf) -> RunOutcome | None:
        """Returns how that rerun ended. A `draw` above 0 has other luck on the same graph and data."""
        if not (change or draw or self.rescaling):
            return self.stored
        result = self.result(change, draw, within)
        return None if result is None else result.observed

    def side_outcome(self, change: Change, draw: int = 0) -> RunOutcome | None:
        """Returns it for a side question, such as the run's length, which must leave time for the rest."""
        return self.outcome(change, draw, _FOR_A_SIDE_QUESTION * (self.budget.seconds - self.budget.spent))

    def prepare(self, changes: Iterable[Change], draws: Sequence[int] = (0,)) -> None:
        """Has costly reruns made ahead, one on each core."""
        if self.shortened == 1:
            self._evaluator.prepare((change for change in changes if change or any(draws)), draws)

    def shorten(self, share: float) -> bool:
        """Makes later reruns this much shorter, with earlier faults and larger steps. False if too short."""
        share *= self.shortened
        # A protocol may count rounds or steps of its own, which would not shrink with the rest.
        if (
            share * self._run.summary["steps"] < _LEAST_STEPS
            or changed_by_script(self._run)
            or self._run.has_protocol
            or self._run.course
        ):
            return False
        self.shortened, self.rescaling = share, _rescaled(self.scenario.settings, share)
        del self._evaluator
        return True


def _rescaled(settings: Settings, share: float) -> Change:
    """Returns a run `share` times as long. Its steps grow to cover the same ground, while still small."""
    change: Change = {"faults": [as_data(fault.rescaled(share)) for fault in settings.faults]}
    if settings.steps is not None:
        change["steps"] = math.ceil(settings.steps * share)
    if settings.until is not None:
        change["until"] = settings.until * share
    step = settings.agents.step_size
    if isinstance(step, float):
        return change | {"agents.step_size": min(step / share, max(step, _LARGEST_RESCALED_STEP))}
    change |= {
        f"agents.step_size.{key}": at * share for key in ("warmup", "cosine") if (at := getattr(step, key))
    }
    if step.a1 is None or step.drops or step.power:
        return change | {"agents.step_size.drops": step.drops and [drop * share for drop in step.drops]}
    a1 = max(step.a1 * share, min(step.a1, step.a0 / _LARGEST_RESCALED_STEP))
    return change | {"agents.step_size.a1": a1}
