"""What the method cannot judge: other rules, and runs without a log or a known stable point."""

from swaynet.agents.rules.tracking import Tracking
from swaynet.analysis.evidence import CLOSE, Evidence
from swaynet.analysis.findings.finding import Finding
from swaynet.analysis.reading import HOW_TO_LOG, has_full_log
from swaynet.primitives.wording import percent, point
from swaynet.scenarios.traits import rule_name, threats_to_tracking


def other_rule(evidence: Evidence) -> Finding | None:
    if evidence.is_dsgd_gd:
        return None
    stable = evidence.stable_point
    landed = f"The mean decision is {point(evidence.mean)}"
    if stable is not None and evidence.summary.status != "diverged":
        landed += (
            f", {percent(evidence.distance(evidence.mean, stable))} from the stable point, {point(stable)}"
        )
    aim = evidence.rule.caveat if evidence.rule is not None else None
    text = (
        f"{landed}. Say, pace and the predicted point follow DSGD-GD's update, so the rule "
        f"{rule_name(evidence.settings.agents)} is outside what they cover.{f' {aim}' if aim else ''}"
    )
    return Finding("other-rule", text)


def broken_tracking(evidence: Evidence) -> Finding | None:
    if not isinstance(evidence.rule, Tracking) or evidence.model is None:
        return None
    threats = threats_to_tracking(evidence.model)
    if not threats:
        return None
    text = (
        f"Tracking's invariant is broken by {' and '.join(threats)}: "
        "the trackers no longer sum to the gradients, "
        "and nothing restores that, so the agents can settle anywhere or diverge."
    )
    remedy = {"agents.algorithm": "dsgd-gd"}
    if not {"loss", "faults", "reuse"} & set(threats) and evidence.settings.agents.mode == "async":
        remedy = {"agents.mode": "sync"}
    return Finding("tracking-broken", text, remedy)


def unjudged(evidence: Evidence) -> Finding | None:
    """What is missing, and how to get it."""
    if not evidence.is_dsgd_gd:
        return None
    if not has_full_log(evidence.run):
        causes, stable = evidence.summary.get("imbalances"), evidence.stable_point
        far = stable is not None and not evidence.distance(evidence.mean, stable) <= CLOSE
        suspicion = (
            f"The mean decision is {point(evidence.mean)} where the stable point is {point(stable)}, and "
            f"{' and '.join(causes)} may have biased it. "
            if causes and far and stable is not None
            else ""
        )
        return Finding(
            "no-log", f"{suspicion}Say, pace and the predicted point need the full event log: {HOW_TO_LOG}"
        )
    if evidence.credit is None:
        cause = (
            "a processor has removed updates from the log"
            if evidence.summary.get("processed")
            else ("the last quarter of the log holds no update that takes a step")
        )
        return Finding("no-log", f"Say and pace cannot be worked out: {cause}.")
    if evidence.gaussian is None and evidence.model is None:
        text = "There is no predicted point: it needs the run's input files as they were, or your own class."
        return Finding("no-prediction", text)
    return None


def no_stable_point(evidence: Evidence) -> Finding | None:
    if evidence.stable_point is not None or evidence.is_unstable_in_itself:
        return None
    remark = evidence.summary.get("stable_point_remark")
    text = (
        f"The mean decision is {point(evidence.mean)}, and there is no stable point to judge it by: {remark}."
    )
    return Finding("no-stable-point", text)


def cut_short(evidence: Evidence) -> Finding | None:
    status = evidence.summary.status
    if status in ("finished", "diverged", "stalled"):
        return None
    return Finding(
        "cut-short", f"The run is {status}: this covers its first {evidence.summary.updates:,} updates."
    )
