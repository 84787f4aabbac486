"""Changes that might mend a run. Each is tried, and only one that does better is offered."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import SLOWER, slowdown
from swaynet.diagnosis.experiments.reruns import Outcome, OutOfTime, cores
from swaynet.diagnosis.experiments.suspects import fitting_timeout
from swaynet.diagnosis.experiments.yardstick import CLOSE
from swaynet.primitives.wording import rounded
from swaynet.scenarios.estimates.deliveries import dead_arcs
from swaynet.scenarios.estimates.loads import link_loads
from swaynet.scenarios.impairments import Change
from swaynet.tables.reading import period_of

_LENGTHENINGS = (2, 4, 16, 64, 256, 1000)
_MOST_THIRDS = 8


@dataclass
class Search:
    """The best `remedy` with its `outcome`, and the changes that `failed` or were left `untried`."""

    remedy: Change = field(default_factory=dict)
    outcome: Outcome | None = None
    failed: list[Change] = field(default_factory=list)
    untried: list[Change] = field(default_factory=list)


def best_remedy(evidence: Evidence, candidates: Iterable[Change], *, for_time: bool = False) -> Search:
    """Tries them until one is good enough. Of two that do about as well, the earlier is kept."""
    reruns, yardstick, now, search = evidence.reruns, evidence.yardstick, evidence.outcome, Search()
    best, listed = yardstick.distance(now), iter(candidates if evidence.search.twin else ())
    while batch := [
        change for _, change in zip(range(cores() if reruns.is_costly else 1), listed, strict=False)
    ]:
        if reruns.shortened == 1:
            reruns.prepare(change for change in batch if not _is_longer(change))
        for change in (one for one in batch if one and one not in search.failed):
            try:
                if reruns.shortened < 1:  # it must do better at the run's own deadline
                    raise OutOfTime(math.inf)
                outcome = evidence.spare_outcome(change) if _is_longer(change) else reruns.outcome(change)
            except OutOfTime:
                search.untried.append(change)
                continue
            if outcome is None:
                continue
            distance, is_no_worse = (
                yardstick.distance(outcome),
                _first(evidence, outcome) <= _first(evidence, now),
            )
            if for_time:
                helps = slowdown(now, outcome) >= SLOWER
            else:
                helps = yardstick.is_clearly_better(distance, best) and outcome.status == "finished"
            if not (helps and is_no_worse):
                search.failed.append(change)
                continue
            search.remedy, search.outcome, best = change, outcome, distance
            if for_time or is_good(evidence, outcome, within=CLOSE / 4):
                return search
    return search


def is_good(evidence: Evidence, outcome: Outcome | None, within: float = CLOSE) -> bool:
    """Whether it meets the goal, or is close to its target, or else to the run without any suspect."""
    yardstick, twin = evidence.yardstick, evidence.search.twin
    if outcome is None or yardstick.goals:
        return bool(outcome and yardstick.is_met(outcome))
    ideal = 0 if yardstick.by_distance or twin is None else yardstick.distance(twin)
    return yardstick.distance(outcome) <= ideal + within and not outcome.is_cut


def best_step_size(evidence: Evidence, given: Change | None = None) -> Iterator[Change]:
    """Yields the best step size that a search by factors of 3 finds, both ways, on top of `given`."""
    reruns, given, distances = evidence.reruns, given or {}, {}

    def distance(power: int) -> float:
        outcome = reruns.outcome(given | (scaled_step(evidence, 3.0**power) if power else {}))
        distances[power] = math.inf if outcome is None else evidence.yardstick.distance(outcome)
        return distances[power]

    if reruns.obstacle or reruns.shortened < 1 or not evidence.step_size.a0:
        return
    with suppress(OutOfTime):
        reruns.prepare(given | scaled_step(evidence, 3.0**power) for power in (-1, 1))
        way = 1 if distance(1) < min(distance(0), distance(-1)) else -1
        for power in range(2 * way, way * (_MOST_THIRDS + 1), way):
            last, before = distances[power - way], distances[power - 2 * way]
            is_lost = way < 0 and min(last, before) > 10  # so far off, a smaller step may yet be no nearer
            if not (last < before or is_lost) or (evidence.yardstick.goals and not last):
                break
            distance(power)
    if best := min(distances, key=lambda power: (distances[power], abs(power)), default=0):
        yield scaled_step(evidence, 3.0**best)
    elif len(distances) < 3:  # so that it is reported as untried
        yield scaled_step(evidence, 1 / 3)


def _is_longer(change: Change) -> bool:
    return "steps" in change or "until" in change


def _first(evidence: Evidence, outcome: Outcome) -> float:
    return evidence.yardstick.readings(outcome)[0]


def against_bias(evidence: Evidence) -> Iterator[Change]:
    agents = evidence.settings.agents
    yield from _timeouts(evidence)
    yield even_say(evidence)
    yield common_clock(evidence)
    if evidence.reuse:
        yield {"agents.reuse_for": _short_memory(evidence)}
        yield {"agents.on_missing": "self"}
    if agents.mode == "async":
        yield {"agents.mode": "sync"}


def other_rules(evidence: Evidence) -> Iterator[Change]:
    """Robust tracking often wants a larger step than DSGD-GD, and under long delays a smaller one."""
    if not evidence.is_dsgd_gd:
        yield {"agents.algorithm": "dsgd-gd"}
        yield {"agents.algorithm": "dsgd-gd"} | even_say(evidence)
    rule: Any = "robust-tracking"
    patience = evidence.run.scenario.get("agents.algorithm.forget_after") or 0
    if evidence.model is not None and dead_arcs(evidence.model).any() and not evidence.graph.directed:
        rule = {"kind": rule, "forget_after": max(2 * _short_memory(evidence), rounded(10 * patience))}
    # It has no use for old values, which would hold it to a link that has fallen silent.
    change = {"agents.algorithm": rule} | ({"agents.on_missing": "self"} if evidence.reuse else {})
    if rule != evidence.run.scenario.get("agents.algorithm"):
        yield change
    yield from (change | scaled_step(evidence, factor) for factor in (3, 10, 1 / 3))


def against_queues(evidence: Evidence) -> Iterator[Change]:
    """Skip a link that is busy, or send less often."""
    links = evidence.run.links
    if "queued" not in links.columns or evidence.model is None or not evidence.model.has_queues:
        return
    if evidence.settings.network.max_wait is None and links["queued"].sum():
        yield {"network.max_wait": 0}
        yield {"network.max_wait": 0} | even_say(evidence)
    load = link_loads(evidence.model).max(initial=0)
    if evidence.is_dsgd_gd and 1 < load < 1e6:
        yield {"agents.algorithm": {"kind": "lazy", "every": math.ceil(load)}}


def against_waiting(evidence: Evidence) -> Iterator[Change]:
    agents = evidence.settings.agents
    even = common_clock(evidence, even_so=True) | _reuse(evidence)
    for timeout in _timeouts(evidence):
        yield timeout
        yield timeout | even
    free: Change = {"agents.mode": "async"} if agents.mode == "sync" else {}
    free |= {} if agents.max_staleness is None else {"agents.max_staleness": None}
    if free:
        free |= {} if agents.timeout is None else {"agents.timeout": None}
        same_time = {"steps": None, "until": rounded(evidence.summary.time)}
        for ending in ({}, same_time) if evidence.settings.steps else ({},):
            yield free | ending
            yield free | even | ending


def even_say(evidence: Evidence) -> Change:
    """With reuse and a common clock, each agent at rest solves the lock-step equation."""
    return common_clock(evidence) | _reuse(evidence)


def common_clock(evidence: Evidence, even_so: bool = False) -> Change:
    """Where agents' counts of updates differ. The typical agent's step sizes stay as they were."""
    step, updates = evidence.step_size, evidence.run.agents["updates"].to_numpy()
    if step.a1 is None or step.by_time or (updates.min() > 0.98 * updates.max() and not even_so):
        return {}
    change: Change = {"agents.step_size.clock": "time"}
    unit = rounded(float(np.quantile(evidence.run.agents["compute_time"].to_numpy(), 0.5, method="lower")))
    if not 0.5 <= unit <= 2 and unit < math.inf:
        change |= {
            "agents.step_size.a0": rounded(step.a0 * unit),
            "agents.step_size.a1": rounded(step.a1 * unit),
        }
    return change


def scaled_step(evidence: Evidence, factor: float) -> Change:
    """The step size times a factor, at every step."""
    key = "agents.step_size" if evidence.step_size.a1 is None else "agents.step_size.a0"
    return {key: rounded(evidence.step_size.a0 * factor)}


def smaller_start(evidence: Evidence, factor: float) -> Change:
    """A first step size that is this many times smaller. A falling one ends much as it did."""
    step = evidence.step_size
    if step.a1 is None:
        return scaled_step(evidence, 1 / factor)
    return {"agents.step_size.a1": round(rounded((step.a1 + 1) * factor))}


def longer_run(evidence: Evidence, factor: float) -> Change:
    ends = {"steps": evidence.settings.steps, "until": evidence.settings.until}
    return {key: math.ceil(rounded(end * factor)) for key, end in ends.items() if end}


def longer_runs(evidence: Evidence) -> Iterator[Change]:
    return (longer_run(evidence, factor) for factor in _LENGTHENINGS)


def _reuse(evidence: Evidence) -> Change:
    """A direction that may never deliver again must be forgotten."""
    if evidence.reuse:
        return {}
    forgetful = evidence.settings.faults and evidence.settings.agents.reuse_for is None
    return {"agents.on_missing": "reuse"} | (
        {"agents.reuse_for": _short_memory(evidence)} if forgetful else {}
    )


def _short_memory(evidence: Evidence) -> float:
    return rounded(min(20, max(evidence.summary["steps"] / 20, 1)) * period_of(evidence.run))


def _timeouts(evidence: Evidence) -> Iterator[Change]:
    given, fitting = evidence.settings.agents.timeout, fitting_timeout(evidence.run)
    if given is not None and evidence.agents_wait:
        yield from (
            {"agents.timeout": timeout} for timeout in (fitting, rounded(3 * fitting)) if timeout != given
        )
