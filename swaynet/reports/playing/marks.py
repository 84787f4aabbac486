"""The faults and long waits that the player lists, each with a time and a place to go to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from swaynet.diagnosis.stuck import wait_chain
from swaynet.fitting.observations import observed_in_deployment
from swaynet.fitting.outages import outage_title, take_outages
from swaynet.network.graph import Graph
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.primitives.ticks import to_ticks, to_time
from swaynet.primitives.wording import duration
from swaynet.records.run import Run
from swaynet.reports.playing.clock import roundest
from swaynet.scenarios.faults.base import FaultImpairment
from swaynet.tables.reading import faults_of
from swaynet.tables.timeline import FaultEvents, FaultSpans, fault_spells, logged_spells
from swaynet.tables.waits.longest import longest_waits
from swaynet.tables.waits.tracer import WaitTracer

_MOST_SPELLS, _MOST_LINKS_SEARCHED = 12, 200


@dataclass
class Mark:
    """`subject` is "agent", "link" or "cable" with its names. A fault has `spans`, and `agents` at fault."""

    title: str
    tick: int
    subject: Sequence[str] | None = None
    spans: FloatRows = field(default_factory=lambda: np.zeros((0, 2)))
    agents: Sequence[int] = ()
    fault: FaultImpairment | None = None

    def holds(self, ticks: Ints, end: int) -> np.ndarray:
        """Tells for each tick whether it is in force then, in a run that ends at `end`."""
        if self.fault:
            return self.fault.fault.holds(ticks) & (ticks <= end)
        held = np.zeros(len(ticks), bool)
        for first, last in (map(to_ticks, span) for span in self.spans.tolist()):
            held |= (ticks == first) | ((ticks > first) & (ticks < last + (last >= end)))
        return held


def fault_marks(run: Run, graph: Graph) -> list[Mark]:
    """Returns each fault of the scenario or the script at its first time, or the outages of a real log."""
    faults = {one.key: one for one in faults_of(run, graph)}
    marks = [_of_fault(spell, faults.get(spell.key), graph) for spell in fault_spells(run)]
    return marks + list(_outages(run, graph))


def spell_marks(run: Run, graph: Graph, faults: Sequence[Mark]) -> tuple[list[Mark], int]:
    """Returns the longest further spells in the log, as of churn or a repeat, and how many are left out."""
    spells, whose = logged_spells(run), pl.col("agent", "sender", "receiver")
    for mark in (mark for mark in faults if mark.fault or mark.subject):
        is_its = pl.any_horizontal(whose.is_in(mark.agents)).fill_null(False) if mark.agents else True
        spells = spells.filter(~(((pl.col("start") - mark.spans[0, 0]).abs() < 1e-6) & is_its))
    absences = set(FaultEvents.of(run).table().filter(event="leave").select("agent", "time").rows())
    spells = spells.with_columns(pl.col("end").fill_null(run.summary.time))
    longest = spells.sort(pl.col("start") - pl.col("end"), maintain_order=True).head(_MOST_SPELLS)
    marks = []
    for agent, sender, receiver, start, end in longest.rows():
        names = [graph.names[one] for one in ([sender, receiver] if agent is None else [agent])]
        state = "absent" if (agent, start) in absences else "down"
        what = f"{'–'.join(names)} is cut" if agent is None else f"agent {names[0]} is {state}"
        tick = roundest(to_ticks(start), to_ticks(end) - 1)
        subject = "link" if agent is None else "agent", *names
        marks.append(Mark(f"{what} for {duration(end - start, run.settings.time_unit, 3)}", tick, subject))
    return marks, len(spells) - len(marks)


def wait_marks(run: Run, tracer: WaitTracer, shown: Ints) -> list[Mark]:
    """Returns the longest wait for each root. The log has only those that ended, so it tries the end too."""
    turns = [tracer.turn(agent, tick) for agent, tick in longest_waits(run)]
    at_the_end = (tracer.turn(agent, tracer.last_tick) for agent in shown.tolist())
    turns += [turn for turn in at_the_end if turn.wait > min((one.wait for one in turns), default=1)]
    found: dict[str, Mark] = {}
    for turn in sorted(turns, key=lambda turn: -turn.wait)[:_MOST_SPELLS]:
        last = min(turn.ends, tracer.last_tick + 1)
        answer = wait_chain(run, tracer, turn.agent, tick := roundest(turn.computed, last - 1))
        lasted = duration(
            to_time(min(turn.ends, tracer.last_tick) - turn.computed), run.settings.time_unit, 3
        )
        title = f"agent {answer.agent} waits for {lasted}{', up to the end' * (turn.ends > tracer.last_tick)}"
        if answer.chain:
            found.setdefault(str(answer.root), Mark(title, tick, ("agent", answer.agent)))
    return list(found.values())[:5]


def _of_fault(spell: FaultSpans, fault: FaultImpairment | None, graph: Graph) -> Mark:
    tick = to_ticks(spell.spans[0, 0])
    if fault is None:
        return Mark(spell.title, tick, spans=spell.spans)
    subject: Sequence[str] | None = None
    if isinstance(cables := getattr(fault.fault, "cables", None), list):
        subject = "cable", *map(str, cables[0])
    elif fault.arcs is not None and 0 < len(fault.arcs) < graph.arc_count:
        subject = "link", *(graph.names[ends[fault.arcs[0]]] for ends in (graph.sender, graph.receiver))
    elif len(fault.agents):
        subject = "agent", graph.names[fault.agents[0]]
    return Mark(spell.title, tick, subject, spell.spans, fault.agents.tolist(), fault)


def _outages(run: Run, graph: Graph) -> Iterator[Mark]:
    if not run.is_measured or len(run.links) > _MOST_LINKS_SEARCHED:
        return
    for outage in take_outages(observed_in_deployment(run, nobody_waits=True)):
        names = (
            outage.get("agents") or outage.get("edges", [[outage.get("sender"), outage.get("receiver")]])[0]
        )
        span = outage["at"], outage.get("until", run.summary.time)
        yield Mark(
            outage_title(outage),
            roundest(to_ticks(np.average(span, weights=(3, 1))), to_ticks(np.average(span, weights=(1, 3)))),
            ("agent" if "agents" in outage else "link", *names),
            np.array([span]),
            [graph.index_of[name] for name in names],
        )
