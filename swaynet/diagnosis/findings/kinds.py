"""Which kind of trouble a cause makes. The cause itself has been measured: this only picks the words."""

import numpy as np

from swaynet.agents.rules.needs import Need
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import CLOSE, SLOWER, Cause
from swaynet.diagnosis.experiments.suspects import SCRIPT
from swaynet.diagnosis.findings import facts
from swaynet.diagnosis.forecast import forecast
from swaynet.scenarios.building.model import build
from swaynet.scenarios.checks.needs import Unmet
from swaynet.scenarios.faults import FaultImpairment
from swaynet.scenarios.impairments import Impairment, Trait

OPENINGS = {
    "stalled": "Stalled by",
    "tiny-weight": "Drained of weight by",
    "tracking-broken": "Tracking is broken by",
    "rule-broken": "The rule is broken by",
    "unstable-by-network": "Made unstable by",
    "congested": "Congested by",
    "timeouts": "Timing out because of",
    "straggler": "Held up by",
    "slowed": "Slowed by",
    "recovering": "Still recovering from",
    "held": "Held to an old value by",
    "cut": "Cut in parts by",
    "crashed": "Moved by",
    "biased": "Biased by",
    "set-back": "Set back by",
}
# A rule that lacks one of these is biased. Without any other it does not work.
ONLY_BIAS = (Need.BALANCED_WEIGHTS, Need.EQUAL_SPEEDS, Need.EQUAL_STEP_SIZES, Need.EQUAL_DEGREES)


def kind_of(evidence: Evidence, cause: Cause) -> str:
    suspects, status, found = cause.suspects, cause.before.status, evidence.forecast[0]
    faults = [suspect for suspect in suspects if isinstance(suspect, FaultImpairment)]
    if status == "stalled":
        return "stalled"
    if not cause.harms or (cause.slowdown >= SLOWER and not faults and not _moves_the_limit(evidence, cause)):
        return _kind_of_wait(evidence, cause)
    if facts.drained_weight(evidence) and not cause.given:
        return "tiny-weight"
    is_cut = len(evidence.live_parts) > 1 and any(_silences(evidence, suspect) for suspect in suspects)
    if not is_cut and (unmet := needs_denied(evidence, cause)):
        if all(one.need in ONLY_BIAS for one in unmet) and status != "diverged":
            return "biased"
        if not evidence.is_dsgd_gd:
            return evidence.rule.broken_as if evidence.rule else "rule-broken"
    if status != "diverged" and all(facts.is_over(evidence, suspect) for suspect in suspects):
        return "recovering"
    if status == "diverged" or (
        not cause.given and ((found and found.stable is False) or _runs_away(evidence))
    ):
        return "unstable-by-network"
    if any(facts.is_congested(evidence, suspect) for suspect in suspects):
        return "congested"
    if _timeout_harms(evidence) and not faults and not _moves_the_limit(evidence, cause):
        return "timeouts"
    if any(_silences(evidence, suspect) for suspect in suspects):
        if len(evidence.held_arcs):
            return "held"
        if len(evidence.live_parts) > 1:
            return "cut"
        crashes = any((Trait.STOPS_AGENTS | Trait.SILENCES) in fault.traits for fault in faults)
        if evidence.crashed.any() and (crashes or suspects[0].key == SCRIPT):
            return "crashed"
    return "biased" if _moves_the_limit(evidence, cause) else "set-back"


def needs_denied(evidence: Evidence, cause: Cause) -> list[Unmet]:
    """The rule's needs that this cause has a part in leaving unmet."""
    left = evidence.needs_unmet_with(cause.change)
    return [unmet for unmet in evidence.unmet_needs if unmet not in left]


def _kind_of_wait(evidence: Evidence, cause: Cause) -> str:
    suspects = cause.suspects
    if any(facts.is_congested(evidence, suspect) for suspect in suspects):
        return "congested"
    if not evidence.agents_wait:
        return "slowed"
    if any(Trait.SLOWS_AGENTS in one.traits for one in suspects):
        return "straggler"
    timeout_is_a_cause = any(
        one.key == "agents.timeout" for other in evidence.inquiry.causes for one in other.suspects
    )
    return "timeouts" if timeout_is_a_cause or evidence.waits.timeouts else "slowed"


def _runs_away(evidence: Evidence) -> bool:
    """Far off, and in its second half the run has gone much further than ever before."""
    metrics = evidence.run.metrics
    if not evidence.inquiry.distance(evidence.outcome) > 10 or evidence.stable_point is None:
        return False
    errors = (metrics["gap"] + metrics["consensus_error"]).to_numpy()
    late = (metrics["updates"] > evidence.summary.updates / 2).to_numpy()
    return bool(errors[late].max(initial=0) > 10 * errors[~late].max(initial=0))


def _timeout_harms(evidence: Evidence) -> bool:
    causes = evidence.inquiry.causes
    return any(cause.harms and one.key == "agents.timeout" for cause in causes for one in cause.suspects)


def _silences(evidence: Evidence, suspect: Impairment) -> bool:
    """Whether it acts where nothing gets through at the end."""
    fault = suspect.fault if isinstance(suspect, FaultImpairment) else None
    if fault is not None and (facts.is_over(evidence, suspect) or fault.every):
        return False
    if suspect.arcs is not None:
        return bool(np.all(evidence.silent_arcs[suspect.arcs]))
    if fault is not None:
        return Trait.SILENCES in fault.traits
    return suspect.key == SCRIPT or len(evidence.inquiry.causes) == 1


def _moves_the_limit(evidence: Evidence, cause: Cause) -> bool:
    limit, stable = evidence.predicted_point, evidence.stable_point
    least = max(CLOSE / 2, min(evidence.inquiry.distance(cause.before) / 4, CLOSE))
    if limit is None or stable is None or evidence.distance(limit, stable) <= least:
        return bool(evidence.forecast[0]) and limit is None
    if sum(other.harms for other in evidence.inquiry.causes) == 1 or SCRIPT in cause.change:
        return True
    scenario = evidence.reruns.scenario.set(cause.change)
    found = forecast(scenario, build(scenario), to_the_end=False)[0]
    return found is None or found.limit is None or evidence.distance(limit, found.limit) > least
