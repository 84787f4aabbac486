"""Runs that head for the right point, but slowly, or not all the way."""

import math

import numpy as np

from swaynet.analysis.evidence import CLOSE, Evidence
from swaynet.analysis.findings.finding import Finding, Remedy, longer_run, smaller_step
from swaynet.primitives.structs import Floats
from swaynet.primitives.ticks import ONE_TICK
from swaynet.primitives.wording import number, percent, point

_SLOW = 0.75
_APART = 0.1  # of the stable point's size
_MOST_LENGTHENING = 1000


def short_of_target(evidence: Evidence, target: Floats, name: str) -> Finding | None:
    """Still on its way, or as close as a constant step size lets it come."""
    distance = evidence.distance(evidence.live_mean, target)
    spread = (
        0 if evidence.crashed.any() else math.sqrt(evidence.summary.consensus_error or 0) / evidence.scale
    )
    constant = evidence.step_size.a1 is None
    allowed = CLOSE if constant else max(CLOSE, min(4 * evidence.noise / evidence.scale, 10 * CLOSE))
    if distance <= allowed and spread <= _APART:
        return None
    where = (
        f"the mean decision is {point(evidence.live_mean)}, {percent(distance)} from {name}, {point(target)}"
    )
    if spread > _APART:
        where += f", and the agents are about {number(spread * evidence.scale, 2)} from their mean"
    excess = max(distance / CLOSE, spread / _APART)
    from_start = _left_from_start(evidence, target)
    travelling = from_start > distance / 2 if from_start is not None else _is_closing_in(evidence, target)
    if constant and not travelling:
        noisy = distance < 4 * evidence.noise / evidence.scale
        cause = (
            "the samples' noise keeps them moving" if noisy else "each is pulled towards its own population"
        )
        factor = min(2 * excess ** (2 if noisy else 1), _MOST_LENGTHENING)
        text = (
            f"Offset by a constant step size: {where}. "
            f"With a step of {number(evidence.step_size.a0)} the agents "
            f"come no closer, because {cause}. The offset shrinks with the step."
        )
        return Finding("offset", text, smaller_step(evidence, factor) | longer_run(evidence, factor))
    if evidence.summary.status != "finished":
        return Finding("on-its-way", f"Still on its way when it was cut short: {where}.")
    if travelling:
        factor = _lengthening(evidence, excess)
        if factor > _MOST_LENGTHENING:
            text = f"Still on its way: {where}. The step size is now so small that more steps hardly help."
            return Finding("on-its-way", text, _slower_decay(evidence))
        return Finding(
            "on-its-way", f"Still on its way: {where}, and it is closing in.", longer_run(evidence, factor)
        )
    text = (
        f"Still on its way: {where}. That is what a step size of {number(evidence.last_step_size, 2)} "
        "leaves, and it shrinks as the step size falls."
    )
    return Finding("on-its-way", text, longer_run(evidence, _to_shrink_step(evidence, min(2 * excess, 100))))


def slowed(evidence: Evidence) -> Finding | None:
    settings, credit, links = evidence.settings, evidence.credit, evidence.run.links
    reliable = not (links["loss"] > 0).any() and not settings.faults and not evidence.summary.get("scripted")
    delay = float(links["delay"].to_numpy().mean()) if len(links) else 0.0
    if credit is not None and credit.pace < _SLOW and credit.uses.any():
        late = delay > evidence.run.agents["compute_time"].to_numpy().min()
        cause = f"delay (messages take {number(delay, 3)} on average)" if late else "old values"
        if evidence.reuse and not late:
            cause = "the delay of reused values"
        text = (
            f"Slowed by {cause}: the pace is {credit.pace:.2f}, so a step makes {percent(credit.pace)} of "
            "the progress that it would in lock-step, because mixing with old values pulls the agents back. "
            "That does not move the point that they head for."
        )
        if late and reliable and settings.agents.mode == "async":
            return Finding(
                "slowed", f"{text} Rounds restore the pace, but each takes longer.", {"agents.mode": "sync"}
            )
        return Finding("slowed", text)
    if settings.agents.mode != "sync" and settings.agents.max_staleness is None:
        return None
    agents = evidence.run.agents
    computing = float((agents["updates"] * agents["compute_time"]).to_numpy().max())
    busy = computing / max(evidence.summary.time, ONE_TICK)
    if busy >= _SLOW or not evidence.summary.updates or (delay < 1e-6 and reliable):
        return None
    text = (
        f"Slowed by delay: even the busiest agent spends {percent(1 - busy)} of the time waiting for "
        "messages. Without waiting, steps come faster, but each makes less progress."
    )
    return Finding("slowed", text, {"agents.mode": "async"} if settings.agents.mode == "sync" else {})


def _contraction_rate(evidence: Evidence) -> float | None:
    """By how much a unit of step size shrinks a Gaussian run's distance."""
    if evidence.gaussian is None or evidence.credit is None or evidence.effective_sensitivity is None:
        return None
    return (1 - evidence.effective_sensitivity) * evidence.credit.pace


def _left_from_start(evidence: Evidence, target: Floats) -> float | None:
    """How much of the first distance the steps so far cannot have covered."""
    rate = _contraction_rate(evidence)
    if rate is None or rate <= 0 or evidence.summary.get("scripted") or evidence.settings.faults:
        return None
    start = evidence.run.metrics["theta_mean"][0].to_numpy()
    return evidence.distance(start, target) * math.exp(
        -rate * evidence.run.agents["step_total"].to_numpy().mean()
    )


def _is_closing_in(evidence: Evidence, target: Floats) -> bool:
    metrics = evidence.run.metrics
    late = metrics.filter(metrics["updates"] >= metrics["updates"][-1] / 2)["theta_mean"]
    distances = np.array([evidence.distance(theta.to_numpy(), target) for theta in late])
    return len(distances) < 3 or bool(
        distances[-1] < 0.98 * distances[0] and (np.diff(distances) < 0).mean() > 0.7
    )


def _lengthening(evidence: Evidence, excess: float) -> float:
    """How many times longer the run must be to bring the distance to half of what counts as close."""
    rate, step = _contraction_rate(evidence), evidence.step_size
    if rate is None or rate <= 0 or not step.a0:
        return 4.0
    needed = math.log(2 * excess) / rate
    if step.a1 is None:
        return 1 + needed / (step.a0 * max(evidence.summary["steps"], 1))
    return _to_shrink_step(evidence, math.exp(min(needed / step.a0, 50)))


def _to_shrink_step(evidence: Evidence, factor: float) -> float:
    """How many times longer the run must be for a decaying step size to fall by this factor."""
    a1, clock = evidence.step_size.a1 or 0.0, evidence.clock
    return max(((a1 + clock) * factor - a1) / clock, 1.5)


def _slower_decay(evidence: Evidence) -> Remedy:
    """The same first step size, kept up ten times as long."""
    step = evidence.step_size
    if step.a1 is None:
        return {"agents.step_size": 10 * step.a0}
    return {"agents.step_size.a0": 10 * step.a0, "agents.step_size.a1": 10 * (step.a1 + 1)}
