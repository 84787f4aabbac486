"""Runs in which some agents have more say than others, which moves the point or makes it unstable."""

import numpy as np

from swaynet.analysis.evidence import CLOSE, Evidence
from swaynet.analysis.findings.finding import Finding, Remedy, agent_names
from swaynet.analysis.reading import dropped_shares
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import number, percent, point
from swaynet.theory.stable_point import repels

_MORE = 1.1  # a ratio below which two counts are taken as alike


def unstable_by_network(evidence: Evidence) -> Finding | None:
    effective = evidence.effective_sensitivity
    if evidence.gaussian is None or effective is None or not repels(effective):
        return None
    if evidence.is_unstable_in_itself or len(evidence.live_parts) > 1 or len(evidence.held_arcs):
        return None
    if not _has_lasting_cause(evidence) and evidence.summary.status != "diverged" and effective < 1.05:
        return None  # say is an estimate, and chance alone can carry it just over the edge
    opening = (
        f"Made unstable by the network: the average sensitivity is {number(evidence.gains.mean(), 3)}, but "
        f"weighted by say it is {number(effective, 3)}, and stability needs it below 1. The mean decision "
        f"has reached {point(evidence.mean)}."
    )
    return _with_cause_and_remedy("unstable-by-network", opening, evidence)


def biased(evidence: Evidence) -> Finding | None:
    predicted, stable = evidence.predicted_point, evidence.stable_point
    if predicted is None or evidence.summary.status == "diverged":
        return None
    if stable is None:
        if not evidence.is_unstable_in_itself:
            return None
        opening = (
            f"Biased: weighted by say the sensitivity is {number(evidence.effective_sensitivity, 3)}, so the "
            f"agents head for {point(predicted)}, a point that exists only because of the network."
        )
        return Finding("biased", f"{opening} {_cause(evidence)}") if _has_lasting_cause(evidence) else None
    shift = evidence.distance(predicted, stable)
    # Equal loss gives unequal say by chance. Without a cause, the run itself must bear the shift out.
    borne_out = shift > 5 * CLOSE and evidence.distance(evidence.live_mean, predicted) < shift / 10
    if shift <= CLOSE or not (_has_lasting_cause(evidence) or borne_out):
        return None
    opening = (
        f"Biased: the agents head for {point(predicted)}, {percent(shift)} away from the stable point, "
        f"{point(stable)}. They are now at {point(evidence.live_mean)}."
    )
    return _with_cause_and_remedy("biased", opening, evidence)


def _has_lasting_cause(evidence: Evidence) -> bool:
    summary = evidence.summary
    lopsided = (evidence.silent_arcs != evidence.silent_arcs[evidence.graph.reverse]).any()
    crashes = any(fault.kind == "crash" for fault in evidence.settings.faults)
    return bool(summary.get("imbalances") or summary.get("scripted") or crashes or lopsided)


def _with_cause_and_remedy(kind: str, opening: str, evidence: Evidence) -> Finding:
    remedy, advice = _remedy(evidence)
    return Finding(kind, f"{opening} {_cause(evidence)} {advice}", remedy)


def _cause(evidence: Evidence) -> str:
    credit, graph = evidence.credit, evidence.graph
    assert credit is not None
    order = np.argsort(-credit.say, kind="stable")
    loud = order[: max(np.count_nonzero(credit.say * graph.count > _MORE), 1)]
    loud = np.sort(loud) if len(loud) <= 5 else loud
    share = (
        f"{agent_names(evidence, loud).replace('a', 'A', 1)} {'has' if len(loud) == 1 else 'have'} "
        f"{percent(credit.say[loud].sum())} of the say, where an equal share is "
        f"{percent(len(loud) / graph.count)}"
    )
    causes = []
    lost, heard = dropped_shares(evidence.run), credit.news / np.maximum(credit.updates[graph.sender], 1)
    speeds_differ = credit.updates.max() > _MORE * credit.updates.min()
    worse = lost > lost[graph.reverse] + 0.05 if speeds_differ else _MORE * heard < heard[graph.reverse]
    weak = np.flatnonzero(worse & ~evidence.crashed[graph.receiver])
    if len(weak):
        weak = weak[np.argsort(heard[weak] - heard[graph.reverse[weak]], kind="stable")]
        listed = first_few(
            (
                f"{graph.arc_name(arc)} "
                f"({percent(lost[arc]) + ' lost' if lost[arc] else percent(1 - heard[arc]) + ' unused'})"
                for arc in weak.tolist()
            ),
            4,
        )
        causes.append(
            f"an agent that hears less gives way less, and these links do worse than their way back: {listed}"
        )
    if speeds_differ:
        slow = np.flatnonzero(credit.updates * _MORE < credit.updates.max())
        ratio = credit.updates[slow].mean() / credit.updates.max()
        steps = ", and so still have larger step sizes" if _steps_differ(evidence) and ratio else ""
        causes.append(
            f"{agent_names(evidence, slow)} made only {percent(ratio)} as many updates as the fastest{steps}"
        )
    return f"{share}{': ' * bool(causes)}{'; '.join(causes)}."


def _steps_differ(evidence: Evidence) -> bool:
    return evidence.step_size.a1 is not None and not evidence.step_size.by_time


def _remedy(evidence: Evidence) -> tuple[Remedy, str]:
    """With reuse and a common clock, each agent at rest solves the lock-step equation."""
    settings = evidence.settings
    if evidence.silent_arcs.any() or any(fault.until is None for fault in settings.faults):
        return {}, (
            "No setting makes up for a direction that has stopped delivering, and reusing its last value "
            "would hold everyone to it: the link or agent has to come back."
        )
    if settings.network.reweight:
        perfect = not (evidence.run.links["loss"] > 0).any() and not settings.faults
        if perfect and settings.agents.mode != "sync":
            return {"agents.mode": "sync"}, "Rounds give everyone the same say."
        return {}, "Reusing the last value would cure it, but needs fixed weights, which reweight rules out."
    remedy: Remedy = {} if evidence.reuse else {"agents.on_missing": "reuse"}
    if _steps_differ(evidence):
        remedy["agents.step_size.clock"] = "time"
    if settings.agents.reuse_for is not None:
        remedy["agents.reuse_for"] = None
    if not remedy:
        return {}, "The settings already give equal say once every direction has been delivering for a while."
    return (
        remedy,
        "Reusing each neighbour's last value, with a common clock, evens out the say at some cost in pace.",
    )
