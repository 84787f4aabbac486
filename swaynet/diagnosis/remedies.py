"""Changes that might mend a run. Each is tried, and only one that does better is offered."""

import inspect
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from swaynet.agents.lies.defences import DEFENCES
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import SLOWER, slowdown
from swaynet.diagnosis.experiments.criterion import CLOSE
from swaynet.diagnosis.experiments.reruns import LENGTHS, RunOutcome
from swaynet.diagnosis.experiments.suspects import fitting_timeout
from swaynet.evaluation.time_budget import OutOfTime
from swaynet.primitives.wording import rounded
from swaynet.scenarios.checks.lies import lying_senders
from swaynet.scenarios.estimates.deliveries import dead_arcs
from swaynet.scenarios.estimates.pipes import pipe_loads
from swaynet.scenarios.impairments import Change
from swaynet.tables.reading import period_of

_MOST_THIRDS = 8
_DOUBLINGS = [2**power for power in range(1, 11)]


@dataclass
class RemedySearch:
    """The best `remedy` with its `outcome`, and the changes that `failed` or were left `untried`."""

    remedy: Change = field(default_factory=dict)
    outcome: RunOutcome | None = None
    failed: list[Change] = field(default_factory=list)
    untried: list[Change] = field(default_factory=list)


def best_remedy(evidence: Evidence, candidates: Iterable[Change], *, for_time: bool = False) -> RemedySearch:
    """Tries them until one is good enough. Of two that do about as well, the earlier is kept."""
    reruns, criterion, now, search = evidence.reruns, evidence.criterion, evidence.outcome, RemedySearch()
    given = evidence.run.scenario.get
    news = ({key: to for key, to in change.items() if to != given(key)} for change in candidates)
    best, left = criterion.distance(now), filter(None, news if evidence.search.control else ())
    while batch := list(islice(left, reruns.budget.at_once)):
        reruns.prepare(change for change in batch if not _is_longer(change))
        for change in batch:
            try:
                if reruns.shortened < 1:  # it must do better at the run's own deadline
                    raise OutOfTime
                if _is_longer(change) and any(map(reruns.is_far_longer, search.untried)):
                    raise OutOfTime  # as a shorter one did
                outcome = reruns.side_outcome(change) if _is_longer(change) else reruns.outcome(change)
            except OutOfTime:
                search.untried.append(change)
                continue
            if outcome is None:
                continue
            is_nearer = criterion.is_clearly_better(criterion.distance(outcome), best) or (
                search.outcome is not None and is_good(evidence, outcome) > is_good(evidence, search.outcome)
            )
            helps = (
                slowdown(now, outcome) >= SLOWER if for_time else is_nearer and outcome.status == "finished"
            )
            if not helps or criterion.readings(outcome)[0] > criterion.readings(now)[0]:
                search.failed.append(change)
                continue
            search.remedy, search.outcome, best = change, outcome, criterion.distance(outcome)
            # A longer run is nearly always nearer still, so the first that is good will do.
            within = CLOSE if change in longer_runs(evidence) else CLOSE / 4
            if for_time or is_good(evidence, outcome, within):
                return search
    return search


def is_good(evidence: Evidence, outcome: RunOutcome | None, within: float = CLOSE) -> bool:
    """Tells whether it meets the goal, or is close to its target, or else to the control run."""
    criterion, control = evidence.criterion, evidence.search.control
    if outcome is None or criterion.goals:
        return bool(outcome and criterion.is_met(outcome))
    ideal = 0 if criterion.by_distance or control is None else criterion.distance(control)
    return criterion.distance(outcome) <= ideal + within and not outcome.is_cut


def best_step_size(evidence: Evidence, given: Change | None = None) -> Iterator[Change]:
    """Yields the best step size that a search by factors of 3 finds, both ways, on top of `given`."""
    reruns, given, distances = evidence.reruns, given or {}, {}

    def distance(power: int) -> float:
        outcome = reruns.outcome(given | (_scaled_step(evidence, 3.0**power) if power else {}))
        distances[power] = math.inf if outcome is None else evidence.criterion.distance(outcome)
        return distances[power]

    if reruns.obstacle or reruns.shortened < 1:
        return
    with suppress(OutOfTime):
        reruns.prepare(given | _scaled_step(evidence, 3.0**power) for power in (-1, 1))
        way = 1 if distance(1) < min(distance(0), distance(-1)) else -1
        for power in range(2 * way, way * (_MOST_THIRDS + 1), way):
            last, before = distances[power - way], distances[power - 2 * way]
            is_lost = way < 0 and min(last, before) > 10  # so far off, a smaller step may yet be no nearer
            if not (last < before or is_lost) or (evidence.criterion.goals and not last):
                break
            distance(power)
    # Where none is better, one is given all the same, so that it is reported as tried or as untried.
    best = min(distances, key=lambda power: (distances[power], abs(power)), default=0)
    yield _scaled_step(evidence, 3.0 ** (best or -1))


def against_queues(evidence: Evidence) -> Iterator[Change]:
    """Yields settings that skip a link that is busy, or send less often."""
    if evidence.model is not None and evidence.model.has_pipes:
        yield from ({"network.max_wait": 0} | more for more in ({}, _even_say(evidence)))
        if evidence.is_dsgd_gd and 1 < (load := pipe_loads(evidence.model).most) < 1e6:
            yield {"agents.algorithm": {"kind": "lazy", "every": math.ceil(load)}}


def against_waiting(evidence: Evidence) -> Iterator[Change]:
    """Yields a timeout that fits the network, or no waiting at all."""
    if not evidence.agents_wait:
        return
    fitting, even = fitting_timeout(evidence.run), _even_say(evidence, in_any_case=True)
    timeouts = [fitting, rounded(3 * fitting)] if evidence.settings.agents.timeout is not None else []
    free: Change = {"agents.mode": "async", "agents.max_staleness": None, "agents.timeout": None}
    same_time = (
        [free | {"steps": None, "until": rounded(evidence.summary.time)}] if evidence.settings.steps else []
    )
    for change in (*({"agents.timeout": timeout} for timeout in timeouts), free, *same_time):
        yield from (change, change | even)


def for_a_protocol(evidence: Evidence) -> Iterator[Change]:
    """Yields a timeout that fits, retries for what is lost, and ways to wait for fewer clients."""
    run, given, clients = evidence.run, evidence.run.scenario.get, evidence.graph.learners
    kind, lost = evidence.settings.agents.algorithm.kind, evidence.summary.messages.dropped
    if lost or given("agents.timeout"):
        yield from (
            {"agents.timeout": rounded(by * fitting_timeout(run))} for by in (1, 3) if kind != "all-reduce"
        )
    if lost and not given("network.retries"):
        yield {"network.retries": {"count": 20, "after": rounded(period_of(run) / 10)}}
    if kind == "fedavg" and not given("agents.algorithm.quorum"):
        asked = given("agents.algorithm.clients") or clients
        yield from ({"agents.algorithm.quorum": int(asked * share)} for share in (0.9, 0.7) if asked > 1)


def against_bias(evidence: Evidence) -> Iterator[Change]:
    """Yields settings under which every agent has the same say."""
    yield _even_say(evidence)
    if evidence.reuse:
        yield from ({"agents.reuse_for": _short_memory(evidence)}, {"agents.on_missing": "self"})
    yield {"agents.mode": "sync"}


def against_lies(evidence: Evidence) -> Iterator[Change]:
    """Yields old messages for a defence that starves, and each built-in defence against the liars."""
    reuse = _even_say(evidence)
    if evidence.starved_share:
        yield reuse
    if evidence.model is None or not evidence.model.attacks:
        return
    senders = lying_senders(evidence.model) * evidence.judged
    named = {evidence.names[agent]: int(senders[agent]) for agent in np.flatnonzero(senders)}
    for liars in (int(senders.max()), {"default": 0, "agents": named}):
        for kind, defence in DEFENCES.items():
            takes_liars = "liars" in inspect.signature(defence).parameters
            change = {"agents.defence": {"kind": kind, "liars": liars} if takes_liars else kind}
            yield from (change, change | reuse)


def other_rules(evidence: Evidence) -> Iterator[Change]:
    """Yields DSGD-GD, and robust tracking, which often wants a larger step, or under delays a smaller."""
    if evidence.run.has_protocol:  # a rule is no setting of it, but another system
        return
    if not evidence.is_dsgd_gd:
        yield from ({"agents.algorithm": "dsgd-gd"} | more for more in ({}, _even_say(evidence)))
    rule: str | Change = "robust-tracking"
    patience = evidence.run.scenario.get("agents.algorithm.forget_after") or 0
    if evidence.model is not None and dead_arcs(evidence.model).any() and not evidence.graph.directed:
        rule = {"kind": rule, "forget_after": max(2 * _short_memory(evidence), rounded(10 * patience))}
    # It has no use for old values, which would hold it to a link that has fallen silent.
    change = {"agents.algorithm": rule, "agents.on_missing": "self"}
    yield from (change, *(change | _scaled_step(evidence, factor) for factor in (3, 10, 1 / 3)))


def longer_runs(evidence: Evidence, factors: Iterable[int] = _DOUBLINGS) -> Iterator[Change]:
    factors = () if evidence.run.course else factors  # they cannot undo what has happened
    ends = {key: evidence.run.scenario.get(key) for key in LENGTHS}
    ends["agents.step_size.cosine"] = evidence.step_size.cosine  # or the further steps would be tiny
    return ({key: math.ceil(rounded(end * by)) for key, end in ends.items() if end} for by in factors)


def _is_longer(change: Change) -> bool:
    return not change.keys().isdisjoint(LENGTHS)


def _scaled_step(evidence: Evidence, factor: float) -> Change:
    key = (
        "agents.step_size.a0"
        if isinstance(evidence.run.scenario.get("agents.step_size"), dict)
        else "agents.step_size"
    )
    step = evidence.step_size
    final = {"agents.step_size.final": rounded(step.final * factor)} if step.final else {}
    return {key: rounded(step.a0 * factor), **final}


def _even_say(evidence: Evidence, in_any_case: bool = False) -> Change:
    """Returns reuse, and a common clock where counts of updates differ. At rest that is lock-step."""
    step, agents, change = evidence.step_size, evidence.run.agents, Change()
    if (
        not step.is_constant
        and not step.by_time
        and (in_any_case or np.ptp(agents["updates"].to_numpy()) > 0.02 * evidence.summary["steps"])
    ):
        change["agents.step_size.clock"] = "time"
        unit = rounded(float(np.quantile(agents["compute_time"].to_numpy(), 0.5, method="lower")))
        if not 0.5 <= unit <= 2 and unit < math.inf and step.is_the_papers:  # typical steps stay the same
            change |= {f"agents.step_size.{key}": rounded(getattr(step, key) * unit) for key in ("a0", "a1")}
    change["agents.on_missing"] = "reuse"
    if evidence.settings.faults and evidence.settings.agents.reuse_for is None:  # a link may never come back
        change["agents.reuse_for"] = _short_memory(evidence)
    return change


def _short_memory(evidence: Evidence) -> float:
    return rounded(min(20, max(evidence.summary["steps"] / 20, 1)) * period_of(evidence.run))
