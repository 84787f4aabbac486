"""Runs in which the agents cannot work together: stalled, cut in parts, or held by a stale value."""

import numpy as np

from swaynet.analysis.evidence import Evidence
from swaynet.analysis.findings.finding import Finding, Remedy, agent_names
from swaynet.analysis.reading import period_of
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import number, point, rounded


def stalled(evidence: Evidence) -> Finding | None:
    summary, agents = evidence.summary, evidence.settings.agents
    if summary.status != "stalled":
        return None
    remedy = _end_faults(evidence)
    if "waits for" in summary["ended_because"] and agents.timeout is None:
        remedy = {"agents.timeout": 10 * period_of(evidence.run)}
    text = (
        f"Stalled at time {number(summary.time)}, after {summary.updates:,} updates: "
        f"{summary['ended_because']}."
    )
    return Finding("stalled", text, remedy)


def held(evidence: Evidence) -> Finding | None:
    arcs = evidence.held_arcs
    if not len(arcs):
        return None
    text = (
        f"Held by a reused value that is never refreshed: {first_few(map(evidence.graph.arc_name, arcs))} "
        "stopped delivering, and the last value is still mixed in at every update. That drags everyone "
        f"towards it: the mean decision is {point(evidence.mean)}{_beside_stable_point(evidence)}."
    )
    periods = min(10, max(evidence.summary["steps"] / 20, 1))
    return Finding("held", text, {"agents.reuse_for": rounded(periods * period_of(evidence.run))})


def cut_in_parts(evidence: Evidence) -> Finding | None:
    groups, theta = evidence.live_parts, evidence.summary.theta
    if len(groups) < 2 or (evidence.rule is not None and not evidence.rule.send_every):
        return None
    decisions = None if theta is None else np.array(theta, float)
    described = [
        agent_names(evidence, group)
        + ("" if decisions is None else f" at {point(decisions[group].mean(axis=0))}")
        for group in groups[:4]
    ]
    text = (
        f"Cut in {len(groups):,} parts, between which nothing passes, so each seeks a point of its own: "
        f"{'; '.join(described)}{'; …' * (len(groups) > 4)}{_beside_stable_point(evidence)}."
    )
    if len(evidence.graph.parts()) > 1:
        topology = evidence.settings.network.topology
        remedy = {"network.topology.largest_component": True} if hasattr(topology, "file") else {}
        return Finding("cut", f"{text} The graph itself is not connected.", remedy)
    return Finding("cut", text, _end_faults(evidence))


def crashed(evidence: Evidence) -> Finding | None:
    down = np.flatnonzero(evidence.crashed)
    if not len(down) or evidence.crashed.all():
        return None
    text = (
        f"Crashed at the end: {agent_names(evidence, down)}. "
        "Their decisions stay as they were, and still count "
        f"in the mean, {point(evidence.mean)}. The others' mean is {point(evidence.live_mean)}."
    )
    return Finding("crashed", text, _end_faults(evidence))


def _beside_stable_point(evidence: Evidence) -> str:
    return (
        "" if evidence.stable_point is None else f", where the stable point is {point(evidence.stable_point)}"
    )


def _end_faults(evidence: Evidence) -> Remedy:
    """Each fault that outlasts the run ends a tenth of the way from its start to the run's end."""
    end = evidence.summary.time
    return {
        f"faults.{place}.until": fault.at + rounded(max((end - fault.at) / 10, period_of(evidence.run)))
        for place, fault in enumerate(evidence.settings.faults)
        if fault.at <= end and (fault.until is None or fault.until > end)
    }
