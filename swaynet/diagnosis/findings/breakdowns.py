"""States in which the agents cannot work together, where no rerun has named a cause."""

from collections.abc import Iterator

from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.findings import facts
from swaynet.diagnosis.findings.finding import Finding, ending
from swaynet.diagnosis.remedies import best_remedy
from swaynet.primitives.wording import counted, number
from swaynet.tables.reading import period_of


def stalled(evidence: Evidence) -> Finding | None:
    summary = evidence.summary
    if summary.status != "stalled":
        return None
    headline = f"Stalled at time {number(summary.time)}, after {counted(summary.updates, 'update')}."
    finding = Finding("stalled", headline, [f"Nothing more could happen: {summary['ended_because']}."])
    timeout = {"agents.timeout": 10 * period_of(evidence.run)} if evidence.agents_wait else {}
    return finding.with_remedy(evidence, best_remedy(evidence, [timeout]))


def graph_in_parts(evidence: Evidence) -> Finding | None:
    blamed = [suspect.key for cause in evidence.inquiry.causes for suspect in cause.suspects]
    if len(evidence.graph.parts()) == 1 or not _talks(evidence) or "network.directed" in blamed:
        return None
    joined, cost = (
        "strongly connected" if evidence.graph.directed else "connected",
        ending(evidence, evidence.outcome),
    )
    headline = f"Cut in parts, because the graph is not {joined}: the agents {cost}."
    finding = Finding("cut", headline, list(facts.about_parts(evidence)) * (len(evidence.live_parts) > 1))
    is_from_file = evidence.run.scenario.get("network.topology.file") is not None
    largest = {"network.topology.largest_component": True} if is_from_file else {}
    return finding.with_remedy(evidence, best_remedy(evidence, [largest]))


def seen_in_the_log(evidence: Evidence) -> Iterator[Finding]:
    """For a run whose suspects could not all be tried. These are facts, and name no cause."""
    if len(evidence.held_arcs):
        yield Finding(
            "held", "Some agents reuse a value that is never refreshed.", list(facts.about_held(evidence))
        )
    if len(evidence.live_parts) > 1 and len(evidence.graph.parts()) == 1 and _talks(evidence):
        yield Finding("cut", "The agents are in parts at the end.", list(facts.about_parts(evidence)))
    if evidence.crashed.any() and not evidence.crashed.all():
        headline = f"The run ends with {counted(int(evidence.crashed.sum()), 'agent')} down."
        yield Finding("crashed", headline, list(facts.about_crashed(evidence)))


def _talks(evidence: Evidence) -> bool:
    return evidence.rule is None or bool(evidence.rule.send_every)
