"""What the network did to a run's result, and why."""

import math

from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import Cause
from swaynet.diagnosis.experiments.reruns import BUDGET
from swaynet.diagnosis.experiments.suspects import SCRIPT
from swaynet.diagnosis.findings import breakdowns, instability, progress, scope
from swaynet.diagnosis.findings.finding import Finding
from swaynet.diagnosis.findings.troubles import Troubles, is_mended
from swaynet.primitives.wording import number, point
from swaynet.records.notebooks import as_html
from swaynet.records.run import RunLike, open_run
from swaynet.records.summary import Record
from swaynet.scenarios.impairments import Impairment

_MOST_LISTED = 4  # rows of one list that act together. More are given as the list
_WITHOUT_A_LIMIT = (
    "cut",
    "held",
    "stalled",
    "unstable",
    "diverged",
)  # these say why there is no predicted point


class Explanation(Record):
    """What `explain` returns. A notebook shows its findings."""

    def _repr_html_(self) -> str:
        return "".join(as_html(finding.splitlines()) for finding in self.findings)


def explain(run: RunLike, *, budget: float = BUDGET) -> Explanation:
    """Why a run ended as it did, found by running it again without each thing that might be to blame.

    `run` is a run or its folder, and `budget` the seconds that the reruns may take in all.

    `causes` and `findings` come weightiest first. `details` has each finding's `kind`, its `remedy` as
    `Scenario.set` takes it, and how that did when it was `tried`. A quantity that cannot be worked out is
    None, and a finding says why. docs/analysis.md describes every key.

    >>> import swaynet as sw
    >>> found = sw.explain(sw.run(sw.load("lopsided-loss").set({"steps": 2000}), engine="compiled"))
    >>> found.causes[0].key, found.causes[0].agents, found.details[0].kind
    ('network.links.0', ['3', '4', '5'], 'biased')
    """
    evidence = Evidence(open_run(run), budget)
    troubles, inquiry, credit = Troubles(evidence), evidence.inquiry, evidence.credit
    findings, healthy = _findings(evidence, troubles)
    runs_away = any(finding.kind in ("unstable", "unstable-by-network", "diverged") for finding in findings)
    predicted = None if runs_away else evidence.predicted_point
    return Explanation(
        healthy=healthy,
        findings=[finding.sentence for finding in findings],
        details=[
            Record(
                kind=one.kind,
                text=one.text,
                headline=one.headline,
                lines=one.lines,
                remedy=one.remedy,
                tried=one.tried,
            )
            for one in findings
        ],
        causes=[entry for cause in inquiry.causes for entry in _entries(evidence, troubles, cause)],
        untested=[suspect.key for suspect in inquiry.untested],
        error=_finite(inquiry.error(evidence.outcome)),
        error_without_any=None if inquiry.twin is None else _finite(inquiry.error(inquiry.twin)),
        scale=evidence.scale,
        reruns=Record(count=evidence.reruns.count, length=evidence.reruns.shortened),
        agents=evidence.names,
        say=None if credit is None else credit.say.tolist(),
        pace=None if credit is None else credit.pace,
        effective_sensitivity=evidence.effective_sensitivity,
        predicted_point=None if predicted is None else predicted.tolist(),
        stable_point=evidence.summary.stable_point,
        theta_mean=evidence.summary.theta_mean,
    )


def pace_lines(explained: Record) -> list[str]:
    """The log's figures in one line, or none where they do not apply."""
    if explained.pace is None:
        return []
    predicted = "none" if explained.predicted_point is None else point(explained.predicted_point)
    sensitivity = number(explained.effective_sensitivity, 3)
    return [f"Pace {explained.pace:.2f}; effective sensitivity {sensitivity}; predicted point: {predicted}."]


def _findings(evidence: Evidence, troubles: Troubles) -> tuple[list[Finding], bool]:
    """With whether the run is healthy."""
    inquiry = evidence.inquiry
    caused = troubles.findings()
    grave = (
        instability.unstable_in_itself(evidence)
        or breakdowns.graph_in_parts(evidence)
        or instability.unstable_steps(evidence)
        or (None if any(one.kind == "stalled" for one in caused) else breakdowns.stalled(evidence))
    )
    left_outweighs = inquiry.twin and 2 * inquiry.distance(inquiry.twin) > inquiry.distance(evidence.outcome)
    left = (
        None
        if grave
        else progress.left_over(
            evidence, not caused or (bool(left_outweighs) and not is_mended(evidence, caused))
        )
    )
    found = [grave, left, *caused] if left_outweighs else [grave, *caused, left]
    is_off = progress.is_off(evidence, evidence.outcome)
    if not grave and (untested := scope.untested(evidence, is_off)):
        found += [*breakdowns.seen_in_the_log(evidence), untested]
    found += [scope.no_stable_point(evidence), scope.unresolved(evidence), scope.cut_short(evidence)]
    has_other_aim = evidence.rule is not None and bool(evidence.rule.caveat)
    # Rescaled reruns may miss what went wrong in the run itself.
    unexplained = is_off and (has_other_aim or evidence.reruns.shortened < 1)
    healthy = not any(found) and not unexplained and evidence.stable_point is not None
    found += [progress.healthy(evidence)] if healthy else []
    found.append(scope.unmet_needs(evidence, list(filter(None, found))))
    rule = scope.other_rule(evidence)
    found = [rule, *found] if has_other_aim and is_off and not grave else [*found, rule]
    found += [
        scope.shortened(evidence),
        scope.no_say(evidence),
    ]
    if not any(one and one.kind in _WITHOUT_A_LIMIT for one in found):
        found.append(scope.no_prediction(evidence))
    return list(filter(None, found)), healthy


def _entries(evidence: Evidence, troubles: Troubles, cause: Cause) -> list[Record]:
    """One for each of the suspects that act together."""
    by_key: dict[str, list[Impairment]] = {}
    for suspect in cause.suspects:
        many = sum(other.family == suspect.family for other in cause.suspects) > _MOST_LISTED
        by_key.setdefault(suspect.family if many else suspect.key, []).append(suspect)
    return [
        Record(
            key=key,
            title=suspects[0].title if len(suspects) == 1 else f"{len(suspects):,} rows of {key}",
            agents=list(dict.fromkeys(name for suspect in suspects for name in troubles.involved(suspect))),
            change={name: value for name, value in cause.change.items() if name != SCRIPT},
            together_with=[*(other for other in by_key if other != key), *(one.key for one in cause.given)],
            harms=cause.harms,
            error_with=_finite(evidence.inquiry.error(cause.before)),
            error_without=_finite(evidence.inquiry.error(cause.after)),
            slowdown=_finite(cause.slowdown),
        )
        for key, suspects in by_key.items()
    ]


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
