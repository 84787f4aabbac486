"""Reruns of a stored run's scenario, without a log and within a budget of time."""

import math
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from swaynet.diagnosis.experiments.suspects import SCRIPT
from swaynet.diagnosis.forecast import QUIET
from swaynet.engine.control.session import Session
from swaynet.engine.reruns import plan_changes, why_not_repeatable
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats
from swaynet.primitives.wording import counted
from swaynet.records.run import Run
from swaynet.records.store import MemoryStore
from swaynet.scenarios.building.model import build
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario
from swaynet.scenarios.schema.validation import as_data
from swaynet.scenarios.settings import Settings
from swaynet.tables.reading import changed_by_script, running_decisions

BUDGET = 20.0
_SECONDS_TO_JUDGE = 0.06  # a run's speed, before its end is foreseen
_LARGEST_RESCALED_STEP = 0.05
_LEAST_STEPS = 50


class OutOfTime(Exception):
    """`needed` is about how many seconds the rerun would have taken."""

    def __init__(self, needed: float) -> None:
        self.needed = needed


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a run ended. `mean` and `spread`, the mean squared distance to it, are the running agents'.

    `step_time` is the time that an update takes the median agent, so that a few agents that are slow or
    down count only if they hold the others up.
    """

    status: str
    mean: Floats
    spread: float
    stable_point: Floats | None
    time: float
    step_time: float

    @classmethod
    def of(cls, run: Run) -> "Outcome":
        summary, theta = run.summary, running_decisions(run)
        updates = float(np.quantile(run.agents["updates"].to_numpy(), 0.5, method="higher"))
        with np.errstate(all="ignore"):
            mean = theta.mean(axis=0)
            spread = float(np.square(theta - mean).sum() / len(theta))
        return cls(
            summary.status,
            mean,
            spread,
            None if summary.stable_point is None else np.array(summary.stable_point, float),
            summary.time,
            math.inf if summary.status == "stalled" else summary.time / max(updates, 1),
        )

    def error(self, target: Floats | None) -> float:
        """The mean of ‖θ_i − θPS‖², with `target` where there is no stable point. Infinite if it diverged."""
        target = target if self.stable_point is None else self.stable_point
        if target is None or self.status == "diverged":
            return math.inf
        with np.errstate(all="ignore"):
            return float(
                np.nan_to_num(
                    np.square(self.mean - target).sum() + self.spread, nan=math.inf, posinf=math.inf
                )
            )


class Reruns:
    """Each is made once. `shortened` is below 1 once they have been rescaled to fit the budget."""

    def __init__(self, run: Run, model: Model | None, budget: float = BUDGET) -> None:
        self._run, self._model, self.budget = run, model, budget
        self._done: dict[tuple[str, int], Outcome | None] = {}
        self._rescaling: Change = {}
        self._compiled: set[tuple[Any, ...]] = set()
        self.spent, self.count, self.shortened = 0.0, 0, 1.0

    @cached_property
    def obstacle(self) -> str | None:
        """Why the run cannot be made again."""
        if why_not_repeatable(self._run):
            return "a script took part, whose changes cannot be made again"
        if self._model is None:
            return "reruns need the run's input files as they were, and cannot use a class of your own"
        if not self._run.summary.updates and self._run.summary.status != "stalled":
            logged = self._run.events.filter(event="update").select(pl.len()).collect().item()
            if logged:
                return (
                    f"the run was killed, and its summary lags its log, which has {counted(logged, 'update')}"
                )
            return "the run made no update"
        return None

    @cached_property
    def scenario(self) -> Scenario:
        """It ends where the run did."""
        assert self._model is not None
        summary = self._run.summary
        cut_short = {} if summary.status in ("finished", "diverged", "stalled") else {"until": summary.time}
        return self._run.scenario.carrying(self._model.files).set(QUIET | cut_short)

    def accepts(self, change: Change) -> bool:
        if self.obstacle:
            return False
        try:
            build(self.scenario.set(change))
        except InputError:
            return False
        return True

    def outcome(self, change: Change, draw: int = 0, within: float = math.inf) -> Outcome | None:
        """None if the change is refused. A `draw` above 0 has other luck on the same graph and data."""
        if not (change or draw or self._rescaling):
            return self._stored
        key = (repr(change), draw)
        if key not in self._done:
            run = self.run(change, draw, within)
            self._done[key] = None if run is None else Outcome.of(run)
        return self._done[key]

    def run(self, change: Change, draw: int = 0, within: float = math.inf) -> Run | None:
        """Raises OutOfTime as soon as it is plain that the rerun will not end in the time that is left."""
        allowed = min(within, self.budget - self.spent)
        if allowed <= 0:
            raise OutOfTime(math.inf)
        started = time.monotonic()
        try:
            session = self._session(change, draw)
            self.count += 1
            return session.run_within(allowed)
        except InputError:
            return None
        finally:
            self.spent += time.monotonic() - started

    def shorten(self, share: float) -> bool:
        """Makes later reruns this much shorter, with earlier faults and larger steps. False if too short."""
        share *= self.shortened
        if share * self._run.summary["steps"] < _LEAST_STEPS or changed_by_script(self._run):
            return False
        self._done.clear()
        self.shortened, self._rescaling = share, _rescaled(self.scenario.settings, share)
        return True

    @cached_property
    def _stored(self) -> Outcome:
        return Outcome.of(self._run)

    def _session(self, change: Change, draw: int) -> "_TimedSession":
        keys = {key: value for key, value in change.items() if key != SCRIPT}
        model = build(self.scenario.set(self._rescaling).set(keys))
        model = replace(model, seed=(model.seed + draw * 1_000_003) % 2**63)
        timed = _TimedSession(
            model, self._run if changed_by_script(self._run) and SCRIPT not in change else None
        )
        compiled = (type(model.agents.rule), type(model.network.schedule), model.has_queues)
        if (
            compiled not in self._compiled
        ):  # the first of its kind may have had to compile, which is not counted
            self._compiled.add(compiled)
            self.spent -= timed.set_up
        return timed


class _TimedSession:
    """With the changes that the script of the run `scripted` made, if one is given."""

    def __init__(self, model: Model, scripted: Run | None) -> None:
        started = time.monotonic()
        engine = choose_engine(None, model, scripted=False)
        self.session = Session(model, engine, MemoryStore(), scripted=bool(scripted), progress=self._watch)
        if scripted:
            plan_changes(self.session, scripted)
        self.set_up = time.monotonic() - started
        self._mark: tuple[float, float] | None = None
        self._started = self._allowed = self._needed = 0.0

    def run_within(self, allowed: float) -> Run:
        self._started, self._allowed = time.monotonic(), allowed
        self.session.advance()
        return self.session.finish()

    def _watch(self, share: float) -> None:
        """One slow stretch may be a pause of the machine, so it takes two in a row to give up early."""
        now = time.monotonic()
        since, share_then = self._mark = self._mark or (now, share)
        is_late = now - self._started > self._allowed
        if share < 1 and (now - since > _SECONDS_TO_JUDGE or is_late):
            needed = now - self._started + (now - since) * (1 - share) / max(share - share_then, 1e-12)
            if is_late or min(needed, self._needed) > self._allowed:
                raise OutOfTime(min(needed, self._needed or needed))
            self._mark, self._needed = (now, share), needed


def _rescaled(settings: Settings, share: float) -> Change:
    """A run `share` times as long. Its steps grow to cover the same ground, as far as they stay small."""
    change: Change = {"faults": [as_data(fault.rescaled(share)) for fault in settings.faults]}
    if settings.steps is not None:
        change["steps"] = math.ceil(settings.steps * share)
    if settings.until is not None:
        change["until"] = settings.until * share
    step = settings.agents.step_size
    if isinstance(step, float):
        return change | {"agents.step_size": min(step / share, max(step, _LARGEST_RESCALED_STEP))}
    a1 = max(step.a1 * share, min(step.a1, step.a0 / _LARGEST_RESCALED_STEP))
    return change | {"agents.step_size.a1": a1}
