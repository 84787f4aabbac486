"""Which kind of trouble a cause makes. The cause itself has been measured: this only picks the words."""

import numpy as np
import polars as pl

from swaynet.agents.rules.needs import Need
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import SLOWER, Cause
from swaynet.diagnosis.experiments.suspects import SCRIPT
from swaynet.diagnosis.experiments.yardstick import CLOSE
from swaynet.diagnosis.findings import facts
from swaynet.diagnosis.forecast import forecast
from swaynet.scenarios.building.model import build
from swaynet.scenarios.faults import FaultImpairment
from swaynet.scenarios.impairments import Impairment, Trait

# A rule that lacks one of these is biased. Without any other it does not work.
ONLY_BIAS = (Need.BALANCED_WEIGHTS, Need.EQUAL_SPEEDS, Need.EQUAL_STEP_SIZES, Need.EQUAL_DEGREES)


def kind_of(evidence: Evidence, cause: Cause) -> str:
    suspects, status, found = cause.suspects, cause.before.status, evidence.forecast[0]
    faults = [suspect for suspect in suspects if isinstance(suspect, FaultImpairment)]
    if status == "stalled":
        return "stalled"
    if suspects[0].effect:
        return "set-back"
    if not cause.harms or (cause.slowdown >= SLOWER and not faults and not _moves_the_limit(evidence, cause)):
        return _kind_of_wait(evidence, cause)
    if facts.drained_weight(evidence) and not cause.given:
        return "tiny-weight"
    is_cut = len(evidence.live_parts) > 1 and any(_silences(evidence, suspect) for suspect in suspects)
    if not is_cut and (unmet := facts.needs_denied(evidence, cause)):
        if all(one.need in ONLY_BIAS for one in unmet) and status != "diverged":
            return "biased"
        if not evidence.is_dsgd_gd:
            return evidence.rule.broken_as if evidence.rule else "rule-broken"
    if status != "diverged" and all(is_over(evidence, suspect) for suspect in suspects):
        return "recovering"
    if status == "diverged" or (
        not cause.given and ((found and found.stable is False) or _runs_away(evidence))
    ):
        return "unstable-by-network"
    if any(_is_congested(evidence, suspect) for suspect in cause.involved):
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


def is_over(evidence: Evidence, suspect: Impairment) -> bool:
    """Whether it is a fault that has ended. A shift has done its harm as it begins, by moving the target."""
    if not isinstance(suspect, FaultImpairment) or suspect.fault.every:
        return False
    return Trait.MOVES_TARGET in suspect.traits or suspect.fault.end <= evidence.summary.time


def _is_congested(evidence: Evidence, suspect: Impairment) -> bool:
    """Whether it sets what links can carry, and a message takes them half a computation's time or more."""
    links = evidence.run.links
    if Trait.LIMITS_CAPACITY not in suspect.traits or "bits" not in links.columns:
        return False
    spent = (pl.col("queued") + pl.col("bits") / pl.col("bandwidth")) / pl.col("sent").clip(1)
    longest = (links if suspect.arcs is None else links[suspect.arcs]).select(spent.max()).item() or 0
    quickest = evidence.run.agents["compute_time"].to_numpy().min()
    return longest > quickest / 2 or isinstance(suspect, FaultImpairment)


def _kind_of_wait(evidence: Evidence, cause: Cause) -> str:
    suspects = cause.suspects
    if any(_is_congested(evidence, suspect) for suspect in cause.involved):
        return "congested"
    if not evidence.agents_wait:
        return "slowed"
    if any(Trait.SLOWS_AGENTS in one.traits for one in suspects):
        return "straggler"
    timeout_is_a_cause = any(
        one.key == "agents.timeout" for other in evidence.search.causes for one in other.involved
    )
    return "timeouts" if timeout_is_a_cause or evidence.waits.timeouts else "slowed"


def _runs_away(evidence: Evidence) -> bool:
    """Whether the run is far off, and in its second half has gone much further than ever before."""
    metrics = evidence.run.metrics
    if not evidence.yardstick.distance(evidence.outcome) > 10 or evidence.outcome.target is None:
        return False
    errors = (metrics["gap"] + metrics["consensus_error"]).to_numpy()
    late = (metrics["updates"] > evidence.summary.updates / 2).to_numpy()
    return bool(errors[late].max(initial=0) > 10 * errors[~late].max(initial=0))


def _timeout_harms(evidence: Evidence) -> bool:
    causes = evidence.search.causes
    return any(cause.harms and one.key == "agents.timeout" for cause in causes for one in cause.involved)


def _silences(evidence: Evidence, suspect: Impairment) -> bool:
    """Whether it acts where nothing gets through at the end."""
    fault = suspect.fault if isinstance(suspect, FaultImpairment) else None
    if fault is not None and (is_over(evidence, suspect) or fault.every):
        return False
    if suspect.arcs is not None:
        return bool(np.all(evidence.silent_arcs[suspect.arcs]))
    if fault is not None:
        return Trait.SILENCES in fault.traits
    return suspect.key == SCRIPT or len(evidence.search.causes) == 1


def _moves_the_limit(evidence: Evidence, cause: Cause) -> bool:
    limit, stable = evidence.predicted_point, evidence.outcome.target
    least = max(CLOSE / 2, min(evidence.yardstick.readings(cause.before)[0] / 4, CLOSE))
    if limit is None or stable is None or evidence.distance(limit, stable) <= least:
        return bool(evidence.forecast[0]) and limit is None
    if sum(other.harms for other in evidence.search.causes) == 1 or SCRIPT in cause.change:
        return True
    scenario = evidence.reruns.scenario.set(cause.change)
    found = forecast(scenario, build(scenario), to_the_end=False)[0]
    return found is None or found.limit is None or evidence.distance(limit, found.limit) > least
