"""Reruns of a run's scenario, without a log and within a budget of time."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from loky import cpu_count

from swaynet.diagnosis.experiments.suspects import SCRIPT, same_judged
from swaynet.engine.control.session import Progress, Session
from swaynet.engine.reruns import plan_changes, why_code_differs, why_not_repeatable
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.metrics.optimum import Aim
from swaynet.primitives.errors import InputError, UserCodeError
from swaynet.primitives.structs import Floats
from swaynet.primitives.wording import counted
from swaynet.records.run import Run
from swaynet.records.store import MemoryStore
from swaynet.records.summary import ENDED_BY_ITSELF, aim_in, numbers_of
from swaynet.scenarios.building.model import build
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario, quieted
from swaynet.scenarios.schema.validation import as_data
from swaynet.scenarios.settings import Settings
from swaynet.tables.links import live_parts, silent_arcs
from swaynet.tables.reading import changed_by_script

BUDGET = 20.0
_SECONDS_TO_JUDGE = 0.06  # a run's speed, before its end is foreseen
_COSTLY = 0.5  # seconds for one rerun, above which the user is told, and several go at once
_LARGEST_RESCALED_STEP = 0.05
_LEAST_STEPS = 50


class OutOfTime(Exception):
    """Raised where a rerun does not fit. `needed` is about how many seconds it would have taken."""

    def __init__(self, needed: float) -> None:
        self.needed = needed


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a run ended. `numbers` are its summary's, and `target` is the point that it should reach.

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

    @classmethod
    def of(cls, run: Run, aim: Aim) -> "Outcome":
        summary, silent = run.summary, silent_arcs(run)
        point = summary.built_in(aim.key) if aim.worst else None
        target = None if point is None else np.array(point, float)
        mean = np.zeros(1) if target is None else np.array(summary.theta_mean, float)
        spread = 0.0 if target is None else float(np.array(summary.consensus_error, float))
        updates = float(np.quantile(run.agents["updates"].to_numpy(), 0.5, method="higher"))
        numbers = numbers_of(summary)
        if target is not None and "error" not in summary:  # format 1
            with np.errstate(all="ignore"):
                gaps = np.square(np.array(summary.theta, float) - target).sum(axis=1)
            if len(gaps := gaps[~run.agents["crashed"].to_numpy()]):
                numbers |= {"error": float(gaps.mean()), "worst_gap": float(gaps.max())}
        step_time = math.inf if summary.status == "stalled" else summary.time / max(updates, 1)
        is_cut = bool(silent.any()) and len(live_parts(run, silent)) > 1
        return cls(
            summary.status,
            {"error": None, aim.error: None, aim.worst or aim.error: None} | numbers,
            target,
            mean,
            spread,
            step_time,
            is_cut,
        )

    def value(self, metric: str) -> float | None:
        """The summary's number, or None if there is none or the run diverged."""
        return None if self.status == "diverged" else self.numbers.get(metric)


class Reruns:
    """Makes each rerun once. `shortened` is below 1 once they have been rescaled to fit the budget.

    `on_costly` is told the seconds of one rerun as soon as they are known to be many.
    """

    def __init__(self, run: Run, model: Model | None, budget: float = BUDGET) -> None:
        self._run, self._model, self.budget = run, model, budget
        self._done: dict[tuple[str, int], Outcome | None] = {}
        self.aim = aim_in(run.summary)  # also for a rerun with a rule that seeks another point
        self.stored, self.is_costly = Outcome.of(run, self.aim), False
        self._compiled: set[tuple[Any, ...]] = set()
        self.rescaling: Change = {}
        self.spent, self.count, self.shortened, self.seconds_each = 0.0, 0, 1.0, 0.0
        self.progress: Progress | None = None
        self.on_costly: Callable[[float], object] | None = None

    @cached_property
    def obstacle(self) -> str | None:
        """Why the run cannot be made again."""
        run = self._run
        if why_not_repeatable(run):
            return "a script took part, whose changes cannot be made again"
        if self._model is None and run.lacks_code:
            return "a stored run holds no code. In Python, hand it over: sw.explain(folder, scenario=…)"
        if self._model is None:
            return "reruns need the run's input files as they were"
        if not run.summary.updates and run.summary.status != "stalled":
            if logged := run.events.filter(event="update").select(pl.len()).collect().item():
                return (
                    f"the run was killed, and its summary lags its log, which has {counted(logged, 'update')}"
                )
            return "the run made no update"
        return why_code_differs(run, seconds=self.budget / 4) if self.budget else None

    @cached_property
    def scenario(self) -> Scenario:
        """The run's scenario without a log. It ends where the run did."""
        assert self._model is not None
        summary = self._run.summary
        cut_short = {} if summary.status in ENDED_BY_ITSELF else {"until": summary.time}
        return quieted(self._run.scenario.carrying(self._model.files)).set(cut_short | same_judged(self._run))

    def accepts(self, change: Change) -> bool:
        try:
            return not self.obstacle and bool(build(self.scenario.set(change)))
        except InputError:
            return False

    def can_afford(self, count: int) -> bool:
        return count * self.seconds_each <= self.budget - self.spent

    def outcome(self, change: Change, draw: int = 0, within: float = math.inf) -> Outcome | None:
        """None if the change is refused. A `draw` above 0 has other luck on the same graph and data."""
        if not (change or draw or self.rescaling):
            return self.stored
        if (key := (repr(change), draw)) not in self._done:
            run = self.run(change, draw, within)
            self._done[key] = None if run is None else Outcome.of(run, self.aim)
        return self._done[key]

    def prepare(self, changes: Iterable[Change], draws: Iterable[int] = (0,)) -> None:
        """Makes costly reruns ahead, one on each core. The compiled engine leaves Python free meanwhile."""
        jobs = [(change, draw) for change in changes for draw in draws if change or draw]
        jobs = [job for job in jobs if (repr(job[0]), job[1]) not in self._done]
        while len(jobs) > 1 and self.is_costly and self.can_afford(1) and self.shortened == 1:
            started, batch, jobs = time.monotonic(), jobs[: cpu_count()], jobs[cpu_count() :]
            sessions = {(repr(change), draw): self._session(change, draw, 1) for change, draw in batch}
            compiled = {key: one for key, one in sessions.items() if one and one.is_compiled}
            with ThreadPoolExecutor() as pool:
                runs = {
                    key: pool.submit(one.run_within, self.budget - self.spent)
                    for key, one in compiled.items()
                }
            self._done |= {
                key: Outcome.of(run.result(), self.aim) for key, run in runs.items() if not run.exception()
            }
            self.count, self.spent = self.count + len(runs), self.spent + time.monotonic() - started
            if not compiled:
                return

    def run(self, change: Change, draw: int = 0, within: float = math.inf) -> Run | None:
        """Raises OutOfTime as soon as it is plain that the rerun will not end in the time that is left."""
        allowed, started = min(within, self.budget - self.spent), time.monotonic()
        if allowed <= 0:
            raise OutOfTime(math.inf)
        try:
            if (session := self._session(change, draw)) is None:
                return None
            self.count += 1
            return session.run_within(allowed)
        except (InputError, UserCodeError):  # a user's code need not work with every change
            return None
        finally:
            self.spent += time.monotonic() - started

    def shorten(self, share: float) -> bool:
        """Makes later reruns this much shorter, with earlier faults and larger steps. False if too short."""
        share *= self.shortened
        if share * self._run.summary["steps"] < _LEAST_STEPS or changed_by_script(self._run):
            return False
        self._done.clear()
        self.shortened, self.rescaling = share, _rescaled(self.scenario.settings, share)
        return True

    def _session(self, change: Change, draw: int, threads: int | None = None) -> "_TimedSession | None":
        keys = {key: value for key, value in change.items() if key != SCRIPT}
        scripted = self._run if changed_by_script(self._run) and SCRIPT not in change else None
        try:
            model = build(scenario := self.scenario.set(self.rescaling).set(keys))
            timed = _TimedSession(
                replace(model, seed=(model.seed + draw * 1_000_003) % 2**63),
                scenario,
                scripted,
                self._note,
                threads,
            )
        except InputError:
            return None
        kind: tuple[Any, ...] = (type(model.agents.rule), type(model.network.schedule), model.has_queues)
        kind += (type(model.agents.defence), bool(model.attacks))
        if kind not in self._compiled:  # the first of its kind may have had to compile, which is not counted
            self._compiled.add(kind)
            self.spent -= timed.set_up
        return timed

    def _note(self, so_far: float, needed: float) -> None:
        """Notes how far a rerun is. The first one tells what each costs."""
        if self.count == 1:
            self.seconds_each, self.is_costly = needed, needed > _COSTLY
            if needed > _COSTLY < so_far and self.on_costly:
                self.on_costly(needed)
                self.on_costly = None
        if self.progress and self.is_costly:
            self.progress(min((self.spent + so_far) / self.budget, 1))


class _TimedSession:
    """A rerun that watches the clock, with the changes of the script of the run `scripted`, if given."""

    def __init__(
        self,
        model: Model,
        scenario: Scenario,
        scripted: Run | None,
        note: Callable[[float, float], None],
        threads: int | None,
    ) -> None:
        started = time.monotonic()
        engine = choose_engine(None)
        self.session = Session(
            model, engine, MemoryStore(), scripted=bool(scripted), progress=self._watch, threads=threads
        )
        if scripted:
            plan_changes(self.session, scripted, scenario)
        self.set_up, self._note = time.monotonic() - started, note
        self.is_compiled = self.session.world.keeps_only_arrays
        self._mark: tuple[float, float] | None = None
        self._started = self._allowed = self._needed = 0.0

    def run_within(self, allowed: float) -> Run:
        self._started, self._allowed = time.monotonic(), allowed
        self.session.advance()
        seconds = time.monotonic() - self._started
        self._note(seconds, seconds)
        return self.session.finish()

    def _watch(self, share: float) -> None:
        """Gives up early after two slow stretches in a row. One alone may be a pause of the machine."""
        now = time.monotonic()
        since, share_then = self._mark = self._mark or (now, share)
        is_late = now - self._started > self._allowed
        if share < 1 and (now - since > _SECONDS_TO_JUDGE or is_late):
            needed = now - self._started + (now - since) * (1 - share) / max(share - share_then, 1e-12)
            self._note(now - self._started, min(needed, self._needed or needed))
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
    if step.a1 is None or step.drops or step.power:
        return change | {"agents.step_size.drops": step.drops and [drop * share for drop in step.drops]}
    a1 = max(step.a1 * share, min(step.a1, step.a0 / _LARGEST_RESCALED_STEP))
    return change | {"agents.step_size.a1": a1}
