"""One run's part of the player. Of a large graph it has the worst agents and links."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from swaynet.diagnosis.stuck import wait_chain
from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import to_ticks
from swaynet.records.run import Run
from swaynet.records.summary import CUT_SHORT
from swaynet.reports.commands import why_command
from swaynet.reports.playing import maps, standing
from swaynet.reports.playing.frames import Frames
from swaynet.reports.playing.marks import Mark, fault_marks, spell_marks, wait_marks
from swaynet.reports.playing.measures import Measure
from swaynet.tables.links import transit_times
from swaynet.tables.log_pass import Tally, read_log
from swaynet.tables.reading import (
    HOW_TO_LOG,
    agents_wait,
    dropped_shares,
    faults_of,
    graph_of,
    has_full_log,
    underlay_of,
)
from swaynet.tables.timeline import FaultEvents
from swaynet.tables.waits.longest import LongestWaits, tracer_of

_MOST_AGENTS, _MOST_ARCS, _MOST_NODES = 200, 1200, 300
_MOST_BANDS = 2000
_MOST_WORK = 1_500_000  # of the tracer, for all frames: some seconds


class PlayedRun:
    """The tallies `others` share its first pass over the log."""

    def __init__(self, label: str, run: Run, others: Sequence[Tally]) -> None:
        self.label, self.run, self.graph, self.notes = label, run, graph_of(run), list[str]()
        self.end, self._target = to_ticks(run.summary.time), standing.Target(run)
        self.agents = self._chosen_agents()
        self.arcs = self._chosen_arcs()
        self._messages = 3 if len(self.arcs) <= 200 else 1
        self.numbers_in_a_frame = 8 * len(self.agents) + (4 + 6 * self._messages) * len(self.arcs)
        read_log(run, [FaultEvents(run), LongestWaits(run, None), *others])
        self._tracer = tracer_of(run) if has_full_log(run) and agents_wait(run) and run.logs_waits else None
        self._faults = fault_marks(run, self.graph)

    def marks(self, most: int) -> list[Mark]:
        """Returns what it lists: the faults and then the rest, by time. Each gets a frame of its own."""
        waits = wait_marks(self.run, self._tracer, self.agents) if self._tracer else []
        spells, shorter = spell_marks(self.run, self.graph, self._faults)
        listed = [*self._faults[: most - len(waits)], *waits, *spells][:most]
        if left_out := len(self._faults) + len(waits) + len(spells) + shorter - len(listed):
            self.notes.append(f"The list leaves out {left_out:,} further faults, or shorter spells of them.")
        return sorted(listed, key=lambda mark: (not len(mark.spans), mark.tick))

    def data(self, ticks: Ints, marks: Sequence[Mark]) -> dict[str, Any]:
        run, agents, pipes = self.run, self.agents, maps.Pipes(self.run)
        has_cables = 0 < len(run.nodes) <= _MOST_NODES and len(run.pipes.filter(kind="cable")) <= _MOST_ARCS
        cables = maps.cable_names(underlay_of(run)) if has_cables else []
        frames = Frames(run, self.graph, agents, self.arcs, cables, ticks, self._messages)
        follows = (
            [standing.Distances(run, agents, ticks, self._target)] if standing.logs_decisions(run) else []
        )
        read_log(run, [frames, *follows])
        states = np.maximum(frames.held("down", "on", "agent"), 2 * frames.held("absent", "on", "agent"))
        measures = self._measures(ticks, follows, states > 0)
        names = [self.graph.names[agent] for agent in agents]
        marked = [int(np.searchsorted(ticks, mark.tick)) for mark in marks]
        answers = self._answers(ticks, marked)
        return {
            "label": self.label,
            "lastFrame": int(np.searchsorted(ticks, self.end)),
            "notes": [*self.notes, *self._shortcomings(measures, has_cables)],
            "isPart": len(agents) < self.graph.count or len(self.arcs) < self.graph.arc_count,
            "hasProtocol": run.has_protocol,
            "names": names,
            "server": len(agents) - 1 if run.server is not None and run.server in agents else None,
            "states": maps.digits(np.where(states, states, 3 * self._lying(ticks))),
            "versions": frames.held("updates", "version", "agent").tolist() if has_full_log(run) else None,
            "measures": [measure.data() for measure in (*measures, *maps.port_measures(pipes, names))],
            "ports": [list(map(pipes.in_words, pipes.of_agent(name))) for name in names],
            "maps": [
                maps.links_map(run, self.graph, agents, self.arcs, frames, pipes),
                *([maps.cables_map(run, agents, frames, pipes)] if has_cables else []),
            ],
            "answers": answers,
            "commands": [why_command(run, name) for name in names] if self._tracer else None,
            "marks": [self._mark(mark, frame, ticks) for mark, frame in zip(marks, marked, strict=True)],
        }

    def _measures(
        self, ticks: Ints, follows: Sequence[standing.Distances], down: np.ndarray
    ) -> list[Measure]:
        run, target, agents = self.run, self._target, self.agents
        distances = [
            standing.distance_by_the_log(run, target, agents, ticks, one.table(), down) for one in follows
        ]
        distances = distances or list(standing.distance_as_kept(run, target, agents))
        scores = list(standing.scores(run, agents))
        leads = run.summary.status == "diverged" or (follows and (target.is_sought or run.is_measured))
        return distances + scores if leads else scores + distances

    def _answers(self, ticks: Ints, marked: list[int]) -> list[list[list[Any]] | None] | None:
        """Returns for each frame and agent whether it waits, and the lines of `why`."""
        if not (tracer := self._tracer):
            return None
        count = int(np.searchsorted(ticks, min(self.end, tracer.last_tick), "right"))
        answers: list[list[list[Any]] | None] = [None] * len(ticks)
        spread = sorted(range(count), key=lambda frame: f"{frame:020b}"[::-1])  # ever finer
        for frame in dict.fromkeys(frame for frame in (*marked, count - 1, *spread) if frame < count):
            if tracer.work > _MOST_WORK and frame not in marked:
                self.notes.append(
                    f"Waits are followed at {sum(map(bool, answers))} of its {count} times, which bounds the "
                    "work. At the others, nobody is marked as waiting."
                )
                break
            found = (wait_chain(self.run, tracer, agent, int(ticks[frame])) for agent in self.agents.tolist())
            answers[frame] = [[int(bool(one.chain)), *one.lines] for one in found]
        return answers

    def _lying(self, ticks: Ints) -> np.ndarray:
        lying = np.zeros((len(ticks), len(self.agents)), bool)
        for mark in self._faults:
            if mark.fault and mark.fault.fault.kind == "lie":
                lying |= np.outer(
                    mark.holds(np.minimum(ticks, self.end), self.end), np.isin(self.agents, mark.agents)
                )
        return lying

    def _mark(self, mark: Mark, frame: int, ticks: Ints) -> dict[str, Any]:
        spans, title = mark.spans, mark.title
        if len(spans) > _MOST_BANDS / max(len(self._faults), 10):
            spans, title = np.array([[spans[0, 0], spans[-1, 1]]]), f"{title}, {len(spans):,} times"
        return {
            "title": title,
            "frame": frame,
            "subject": mark.subject,
            "spans": spans.tolist(),
            "holds": maps.digits(mark.holds(ticks, self.end)[None].astype(int))[0],
            "agents": np.flatnonzero(np.isin(self.agents, mark.agents)).tolist(),
        }

    def _shortcomings(self, measures: Sequence[Measure], has_cables: bool) -> Iterator[str]:
        run = self.run
        if not has_full_log(run):
            yield f"It has no full log, so links have one value throughout. To watch them, {HOW_TO_LOG}."
        if run.summary.events == "off" and self._faults:
            yield "Nor does it say who was down or cut off."
        if not measures:
            yield "It has no decision or score for each agent, so they have no colour."
        elif all(one.times is None and len(one.values) == 1 for one in measures) and self.end:
            yield "It kept each agent's value only for its end, so their colours do not change."
        if self._target.is_sought and np.isnan(self._target.points).any():
            yield f"While the {self._target.aim.title} does not exist or is not known, there is no distance."
        if has_full_log(run) and not run.logs_waits:
            yield "Its log does not say how long agents waited, so nobody is marked as waiting."
        if len(run.nodes) and not has_cables:
            yield "Its underlay is too large to be shown."
        if run.summary.status in CUT_SHORT:
            yield f"The run is {run.summary.status}, so this shows only as far as it got."

    def _chosen_agents(self) -> Ints:
        graph = self.graph
        if graph.count <= _MOST_AGENTS:
            return np.arange(graph.count)
        badness, half = standing.badness_at_the_end(self.run, self._target), _MOST_AGENTS // 2
        badness = np.where(self.run.agents["crashed"].to_numpy(), np.nan, badness)
        worst = np.argsort(-np.nan_to_num(badness, nan=-np.inf), kind="stable")[:half].tolist()
        struck = [agent for fault in faults_of(self.run, graph) for agent in fault.agents[:2].tolist()][
            : half // 2
        ]
        near = [other for agent in (*struck, *worst) for other in graph.neighbours(agent)[:4].tolist()]
        which = "first" if np.isnan(badness).all() else "worst"
        self.notes.append(
            f"Of {graph.count:,} agents it shows the {which} {half}"
            f"{', some at fault' * bool(struck)} and some neighbours."
        )
        server = [] if self.run.server is None else [self.run.server]
        return np.sort(list(dict.fromkeys([*server, *worst, *struck, *near]))[:_MOST_AGENTS])

    def _chosen_arcs(self) -> Ints:
        graph = self.graph
        inside = np.flatnonzero(np.isin(graph.sender, self.agents) & np.isin(graph.receiver, self.agents))
        if len(inside) > _MOST_ARCS:
            self.notes.append(
                f"Of {len(inside):,} directions it shows the {_MOST_ARCS:,} that drop most or take longest."
            )
        worst = np.lexsort((-transit_times(self.run)[inside], -dropped_shares(self.run)[inside]))
        return np.sort(inside[worst[:_MOST_ARCS]])
