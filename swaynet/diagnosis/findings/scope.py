"""What could not be tried or judged, and why."""

from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import CLOSE
from swaynet.diagnosis.findings import facts
from swaynet.diagnosis.findings.finding import Finding, ending
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import counted, percent, point
from swaynet.records.summary import INCOMPLETE
from swaynet.records.verdict import about_equilibrium
from swaynet.scenarios.checks.traits import rule_name
from swaynet.tables.reading import HOW_TO_LOG, has_full_log


def untested(evidence: Evidence, is_off: bool) -> Finding | None:
    """Nothing is left to explain in a run that ended well and made nobody wait."""
    inquiry, credit = evidence.inquiry, evidence.credit
    if inquiry.untested_because is None:
        return None
    if not is_off and not (inquiry.untested and evidence.agents_wait):
        return None
    lines = []
    if inquiry.untested:
        lines.append(f"Not tried: {first_few((suspect.label for suspect in inquiry.untested), 4)}.")
    if inquiry.causes:
        return Finding("untested", f"There may be further causes: {inquiry.untested_because}.", lines)
    lines += facts.about_suspects(evidence, inquiry.untested)
    if evidence.agents_wait:
        lines += facts.about_waiting(evidence)
    if credit is not None:
        lines += facts.about_say(evidence, credit.say, "In the log's last quarter")
    lines += facts.about_heading(evidence)
    headline = f"Untested: the agents {ending(evidence, evidence.outcome)}, and no cause could be tried."
    return Finding("untested", headline, [f"The reason: {inquiry.untested_because}.", *lines])


def shortened(evidence: Evidence) -> Finding | None:
    reruns, lines = evidence.reruns, []
    if not evidence.inquiry.chance_is_measured:
        lines.append("There was no time to check each cause against chance.")
    if reruns.shortened == 1:
        return (
            Finding("shortened", f"The budget of {reruns.budget:g} seconds ran out.", lines)
            if lines
            else None
        )
    headline = (
        f"The reruns are rescaled: to fit the budget of {reruns.budget:g} seconds they are "
        f"{percent(reruns.shortened)} as long as the run, with earlier faults and larger steps."
    )
    own = (
        f"The causes' figures are theirs. In the run itself the agents {ending(evidence, evidence.outcome)}."
    )
    return Finding(
        "shortened", headline, [own, *lines, "Raise --budget for reruns of full length, and remedies."]
    )


def other_rule(evidence: Evidence) -> Finding | None:
    if evidence.is_dsgd_gd:
        return None
    name = rule_name(evidence.settings.agents)
    outside = (
        f"Say, pace and the predicted point follow DSGD-GD's update, so there are none for the rule {name}."
    )
    if evidence.rule is None or not evidence.rule.caveat:
        return Finding("other-rule", outside)
    headline = f"The rule {name} has another aim: the agents {ending(evidence, evidence.outcome)}."
    return Finding(
        "other-rule",
        headline,
        [evidence.rule.caveat, *about_equilibrium(evidence.summary), *facts.about_heading(evidence), outside],
    )


def unmet_needs(evidence: Evidence, told: list[Finding]) -> Finding | None:
    """Those that no finding has told of."""
    said = {line for finding in told for line in finding.lines}
    lines = [line for line in facts.about_needs(evidence, evidence.unmet_needs) if line not in said]
    return Finding("unmet-needs", "The rule runs outside what it needs.", lines) if lines else None


def unresolved(evidence: Evidence) -> Finding | None:
    """Only where the estimate is too rough to call the run close."""
    error = evidence.summary.get("stable_point_error")
    if not evidence.summary.get("gap_unresolved") or 2 * error <= CLOSE * evidence.scale:
        return None
    headline = (
        f"The gap is unresolved: the stable point is an estimate with a standard error of "
        f"{percent(error / evidence.scale)}, and the mean decision is within twice that."
    )
    return Finding(
        "unresolved", headline, ["Give the population a stable_point method, to judge it exactly."]
    )


def no_say(evidence: Evidence) -> Finding | None:
    if not evidence.is_dsgd_gd or evidence.credit is not None:
        return None
    if not has_full_log(evidence.run):
        return Finding("no-log", f"Say, pace and who waited for whom need the full event log: {HOW_TO_LOG}")
    cause = (
        "a processor has removed updates from the log"
        if evidence.summary.get("processed")
        else "the last quarter of the log holds no update that takes a step"
    )
    return Finding("no-log", f"Say and pace cannot be worked out: {cause}.")


def no_prediction(evidence: Evidence) -> Finding | None:
    reason = evidence.forecast[1]
    if not evidence.is_dsgd_gd or reason is None:
        return None
    if evidence.predicted_point is not None:
        headline = "The predicted point takes the log's last quarter to last for ever."
        return Finding("no-prediction", headline, [f"The network could not be rehearsed: {reason}."])
    return Finding("no-prediction", f"There is no predicted point: {reason}.")


def no_stable_point(evidence: Evidence) -> Finding | None:
    if evidence.stable_point is not None or evidence.is_unstable_in_itself:
        return None
    headline = (
        f"There is no stable point to judge the mean decision, {point(evidence.summary.theta_mean)}, by."
    )
    return Finding(
        "no-stable-point", headline, [f"The reason: {evidence.summary.get('stable_point_remark')}."]
    )


def cut_short(evidence: Evidence) -> Finding | None:
    status = evidence.summary.status
    if status in ("finished", "diverged", "stalled"):
        return None
    updates = counted(evidence.summary.updates, "update")
    lines = []
    if status == INCOMPLETE and has_full_log(evidence.run):
        lines.append("The summary of a killed run lags its log, which may go further.")
    return Finding("cut-short", f"The run is {status}: this covers its first {updates}.", lines)
