"""What is left with no suspect to blame: too few steps, the step size or noise. Reruns tell which."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from swaynet.diagnosis import remedies
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import CLOSE, scatter
from swaynet.diagnosis.experiments.reruns import Outcome, OutOfTime
from swaynet.diagnosis.experiments.suspects import without
from swaynet.diagnosis.findings import facts
from swaynet.diagnosis.findings.finding import Finding, ending, share
from swaynet.diagnosis.findings.kinds import ONLY_BIAS
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import number, percent, point
from swaynet.scenarios.impairments import Change

_SLOW = 0.75
_APART = 0.1  # of the stable point's size
_MOST_NOISE = 0.2


def is_off(evidence: Evidence, outcome: Outcome) -> bool:
    """Whether the mean is not close to the stable point, or the agents are far apart."""
    if outcome.stable_point is None:
        return False
    apart = math.sqrt(outcome.spread) / evidence.scale
    allowed = max(CLOSE, 2 * (evidence.summary.get("stable_point_error") or 0) / evidence.scale)
    return not (evidence.distance(outcome.mean, outcome.stable_point) <= allowed and apart <= _APART)


def left_over(evidence: Evidence, seek_remedy: bool) -> Finding | None:
    """A remedy is not worth seeking where a cause matters more, or its remedy deals with this too."""
    inquiry, twin = evidence.inquiry, evidence.inquiry.twin
    if twin is None or (evidence.rule is not None and evidence.rule.caveat):
        return None
    outcome = (
        twin if inquiry.causes or inquiry.untested or evidence.reruns.shortened < 1 else evidence.outcome
    )
    near_twin = inquiry.distance(outcome) <= inquiry.distance(twin) + CLOSE
    if not is_off(evidence, outcome) or (near_twin and not is_off(evidence, twin)):
        return None
    noise = _noise(evidence, outcome)
    assert outcome.stable_point is not None
    off = evidence.distance(outcome.mean, outcome.stable_point)
    noisy = noise is not None and off <= 3 * noise and math.sqrt(outcome.spread) <= _APART * evidence.scale
    constant = evidence.step_size.a1 is None
    if noisy and not constant and off <= _MOST_NOISE:
        return None
    opening = "on perfect links too, " * bool(inquiry.suspects and (near_twin or outcome is twin))
    cost = f"{opening}the agents {ending(evidence, twin if opening else outcome)}"
    lines = [f"Their mean is {point(outcome.mean)}, and the stable point is {point(outcome.stable_point)}."]
    if math.sqrt(outcome.spread) > _APART * evidence.scale:
        lines.append(f"They are about {number(math.sqrt(outcome.spread), 2)} from their mean.")
    if noisy:
        lines.append(f"Other draws of chance move the mean by about {percent(noise or 0)}.")
    if evidence.summary.status not in ("finished", "diverged", "stalled"):
        return Finding("on-its-way", f"Still on its way when it was cut short: {cost}.", lines)

    gain = _gain_from_more_steps(evidence, twin, 2)
    closing = gain is not None and gain > max(inquiry.distance(twin) / 100, 3 * constant * (noise or 0))
    unmet = evidence.needs_unmet_with(without(inquiry.suspects))
    if (
        gain is not None
        and closing
        and unmet
        and (further := _gain_from_more_steps(evidence, twin, 4)) is not None
    ):
        # Such a rule may close in on another point. Gains that shrink like these two add up to this much.
        closing = further >= 2 * gain or gain**2 / (2 * gain - further) > inquiry.distance(twin) / 2
    if gain is None:
        finding = Finding("on-its-way", f"Short of the stable point: {cost}.", lines)
    elif closing or (noisy and not constant):
        moving = ["A longer run shows that it is closing in."] * (not noisy)
        finding = Finding("on-its-way", f"Still on its way: {cost}.", [*lines, *moving])
    elif unmet and not noisy and all(one.need in ONLY_BIAS for one in unmet):
        lines += ["More steps hardly bring it closer.", *facts.about_needs(evidence, unmet)]
        finding = Finding("biased", f"Biased by the rule itself: {cost}.", lines)
    else:
        kind, words = (
            ("offset", "Offset by the constant step size") if constant else ("off-target", "Off target")
        )
        finding = Finding(kind, f"{words}: {cost}.", [*lines, "Twice as many steps hardly bring it closer."])
    if not seek_remedy:
        return finding
    candidates = _candidates(evidence, finding.kind, noisy)
    return finding.with_remedy(evidence, remedies.best_remedy(evidence, candidates, spare=True))


def _candidates(evidence: Evidence, kind: str, noisy: bool) -> Iterator[Change]:
    if (kind != "on-its-way" and not noisy) or evidence.unmet_needs:
        yield from remedies.other_rules(evidence)
    if kind == "offset":
        for factor in (4, 16, 64, 256):
            yield remedies.scaled_step(evidence, 1 / factor) | remedies.longer_run(evidence, factor)
    else:
        yield from (remedies.scaled_step(evidence, factor) for factor in (4, 1 / 4))
        yield from remedies.longer_runs(evidence)


def healthy(evidence: Evidence) -> Finding:
    """Old values may slow the agents down without harm to this run, though a shorter one would suffer."""
    outcome, credit, inquiry = evidence.outcome, evidence.credit, evidence.inquiry
    assert outcome.stable_point is not None
    distance = inquiry.distance(outcome)
    landed = (
        f"the agents agree on {point(outcome.mean)}, and end {share(distance)} from the stable point, "
        f"{point(outcome.stable_point)}"
    )
    lines = list(_harmless(evidence))
    if credit is not None and credit.pace < _SLOW and credit.uses.any():
        pace = (
            f"The pace is {credit.pace:.2f}: they mix with old values, so a step makes "
            f"{percent(credit.pace)} of the progress that it would in lock-step."
        )
        return Finding("slowed", f"Slowed, but sound: {landed}.", [pace, *lines])
    return Finding("healthy", f"Healthy: {landed}.", lines)


def _harmless(evidence: Evidence) -> Iterator[str]:
    inquiry, limit, stable = evidence.inquiry, evidence.predicted_point, evidence.stable_point
    cleared = [suspect for suspect in inquiry.suspects if suspect not in inquiry.untested]
    if cleared:
        labels = first_few((suspect.label for suspect in cleared), 4)
        yield f"Reruns find no cause of harm or delay in {labels}."
    if is_off(evidence, evidence.outcome) and (noise := _noise(evidence, evidence.outcome)):
        yield f"That is noise: other draws of chance move the mean by about {percent(noise)}."
    if evidence.crashed.any():
        yield from facts.about_crashed(evidence)
    found = evidence.forecast[0]
    if found and limit is not None and stable is not None and evidence.distance(limit, stable) > CLOSE:
        away = share(evidence.distance(limit, stable))
        yield f"A much longer run would not do as well: it heads for {point(limit)}, {away} away."
        yield from facts.about_say(evidence, np.array(found.say))


def _noise(evidence: Evidence, outcome: Outcome) -> float | None:
    """How far chance alone moves the mean, if there is time to measure it."""
    change = {} if outcome is evidence.outcome else without(evidence.inquiry.suspects)
    if evidence.inquiry.twin is None or len(outcome.mean) > 3:  # in many dimensions noise hides no distance
        return None
    with suppress(OutOfTime):
        others = [evidence.spare_outcome(change, draw) or outcome for draw in (1, 2, 3)]
        return scatter([outcome, *others]) / evidence.scale
    return None


def _gain_from_more_steps(evidence: Evidence, twin: Outcome, factor: float) -> float | None:
    """How much closer a longer run comes on perfect links, if there is time to try."""
    inquiry = evidence.inquiry
    with suppress(OutOfTime):
        if evidence.reruns.shortened == 1:
            longer = evidence.spare_outcome(without(inquiry.suspects) | remedies.longer_run(evidence, factor))
            return None if longer is None else inquiry.distance(twin) - inquiry.distance(longer)
    return None
