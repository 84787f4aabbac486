"""What the network did to a run's result, and why."""

from swaynet.analysis.evidence import Evidence
from swaynet.analysis.findings import bias, breakdowns, instability, progress, scope
from swaynet.analysis.findings.finding import Finding
from swaynet.primitives.wording import number, percent, point
from swaynet.records.run import RunLike, open_run
from swaynet.records.summary import Record


def explain(run: RunLike) -> Record:
    """Say, pace, effective sensitivity and the predicted point of a run, and findings, the weightiest first.

    `findings` are sentences. `details` has each one's `kind`, and its `remedy` as `Scenario.set` takes it.
    A quantity that cannot be worked out is None, and a finding says why.
    """
    evidence = Evidence(open_run(run))
    findings, credit, predicted = _findings(evidence), evidence.credit, evidence.predicted_point
    return Record(
        healthy=findings[0].kind == "healthy",
        findings=[finding.sentence for finding in findings],
        details=[Record(kind=one.kind, text=one.text, remedy=one.remedy) for one in findings],
        agents=evidence.names,
        say=None if credit is None else credit.say.tolist(),
        pace=None if credit is None else credit.pace,
        effective_sensitivity=evidence.effective_sensitivity,
        predicted_point=None if predicted is None or _runs_away(findings) else predicted.tolist(),
        stable_point=evidence.summary.stable_point,
        theta_mean=evidence.summary.theta_mean,
    )


def pace_lines(explained: Record) -> list[str]:
    """The method's figures in one line, or none where it does not apply."""
    if explained.pace is None:
        return []
    predicted = "none" if explained.predicted_point is None else point(explained.predicted_point)
    sensitivity = number(explained.effective_sensitivity, 3)
    return [f"Pace {explained.pace:.2f}; effective sensitivity {sensitivity}; predicted point: {predicted}."]


def _findings(evidence: Evidence) -> list[Finding]:
    finders = (
        breakdowns.stalled,
        instability.unstable_in_itself,
        scope.broken_tracking,
        bias.unstable_by_network,
        breakdowns.held,
        breakdowns.cut_in_parts,
    )
    grave = [finding for finder in finders if (finding := finder(evidence))]
    grave = grave or list(filter(None, [instability.unstable_steps(evidence)]))
    found = [
        *grave,
        None if _runs_away(grave) and not evidence.is_unstable_in_itself else bias.biased(evidence),
    ]
    is_biased = found[-1] is not None
    found += [breakdowns.crashed(evidence), scope.no_stable_point(evidence)]
    # Without a log, a distance may be a bias as well as a lack of steps.
    may_be_biased = evidence.credit is None and evidence.summary.get("imbalances")
    if evidence.is_dsgd_gd and not grave:
        target = evidence.predicted_point if is_biased else evidence.stable_point
        if target is not None and not may_be_biased:
            found.append(
                progress.short_of_target(
                    evidence, target, "where it is heading" if is_biased else "the stable point"
                )
            )
        found.append(progress.slowed(evidence))
    found += [scope.other_rule(evidence), scope.cut_short(evidence)]
    if not any(found) and not (may_be_biased and _is_far(evidence)):
        found.append(_healthy(evidence))
    return list(filter(None, [*found, scope.unjudged(evidence)]))


def _runs_away(findings: list[Finding]) -> bool:
    return any(finding.kind in ("unstable", "unstable-by-network", "diverged") for finding in findings)


def _is_far(evidence: Evidence) -> bool:
    assert evidence.stable_point is not None
    return progress.short_of_target(evidence, evidence.stable_point, "") is not None


def _healthy(evidence: Evidence) -> Finding:
    stable = evidence.stable_point
    assert stable is not None
    pace = "" if evidence.credit is None else f", at a pace of {evidence.credit.pace:.2f}"
    return Finding(
        "healthy",
        f"Healthy: the agents agree on {point(evidence.mean)}, "
        f"{percent(evidence.distance(evidence.mean, stable))} from the stable point, {point(stable)}{pace}.",
    )
