"""The player: a run's graph over time, as data for the script in player.js."""

import html
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from swaynet.diagnosis.stuck import wait_chain
from swaynet.metrics import is_share
from swaynet.network.graph import Graph
from swaynet.plots.graph import layout
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Floats, Ints
from swaynet.primitives.ticks import to_ticks, to_time
from swaynet.records.buffer import ABSENT
from swaynet.records.run import Run, RunLike, open_run
from swaynet.records.summary import CUT_SHORT, aim_in
from swaynet.reports.frames import Frames
from swaynet.reports.page import PageSection, page_text
from swaynet.scenarios.building.graph import given_graph
from swaynet.scenarios.files.inputs import Inputs
from swaynet.tables.links import transit_times
from swaynet.tables.log_pass import Tally, read_log
from swaynet.tables.reading import (
    HOW_TO_LOG,
    agents_wait,
    dropped_shares,
    graph_of,
    has_full_log,
    judged_in,
    liars_of,
    model_of,
    scale_of,
)
from swaynet.tables.timeline import FaultEvents, fault_spells
from swaynet.tables.waits.longest import LongestWaits, longest_waits, tracer_of

MOST_RUNS = 2
_MOST_AGENTS, _MOST_ARCS = 200, 1200
_MOST_NUMBERS, _LEAST_FRAMES, _MOST_FRAMES = 400_000, 20, 200
_MOST_FAULTS, _MOST_SPANS, _MOST_POINTS = 6, 200, 400
_ENOUGH_MESSAGES = 12  # for a link's figures, which are taken over as many frames as bring about that many
_AVERAGE, _WORST = "the agents on average", "the worst agent"


class Player(str):
    """A page with the player alone, as HTML. A notebook shows it."""

    def _repr_html_(self) -> str:
        style = "width:100%;height:760px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self)}"></iframe>'


def player(runs: RunLike | Sequence[RunLike]) -> Player:
    """Returns a page that plays a run on its graph, as HTML that a notebook shows. A report has it too.

    It shows up to 200 agents and 1,200 directions, the worst first. Without the full log, they keep their
    values at the run's end.

    Args:
        runs: a run or its folder, or a list of two to play side by side.

    >>> import swaynet as sw
    >>> player(sw.run(sw.load("ring").set({"steps": 4}))).startswith("<!doctype html>")
    True
    """
    listed = runs if isinstance(runs, Sequence) and not isinstance(runs, str | bytes) else [runs]
    opened = [open_run(run) for run in listed]
    if not 1 <= len(opened) <= MOST_RUNS:
        raise InputError(f"runs: got {len(opened)}. Give one run, or a list of two.")
    return Player(page_text("", [player_section(dict(zip(labels_of(opened), opened, strict=True)), "")]))


def labels_of(runs: Sequence[Run]) -> list[str]:
    labels = [run.path.absolute().name if run.path else run.summary["name"] for run in runs]
    return [
        label if labels.count(label) == 1 else f"{label} ({place + 1})" for place, label in enumerate(labels)
    ]


def player_section(
    runs: Mapping[str, Run], title: str = "Player", others: Sequence[Tally] = ()
) -> PageSection:
    """Returns the player. The tallies `others` of a single run share its pass over the log."""
    shown = [_PlayedRun(label, run) for label, run in list(runs.items())[:MOST_RUNS]]
    count = int(
        np.clip(_MOST_NUMBERS // sum(one.numbers_in_a_frame for one in shown), _LEAST_FRAMES, _MOST_FRAMES)
    )
    step = max(-(-max(to_ticks(one.run.summary.time) for one in shown) // count), 1)
    data = {
        "step": to_time(step),
        "last": count,
        "inSeconds": all(one.run.settings.time_unit for one in shown),
        "runs": [one.data(count + 1, step, others) for one in shown],
    }
    return PageSection(
        title, lines=[f"It shows the first {MOST_RUNS} runs."] * (len(runs) > MOST_RUNS), player=data
    )


class _PlayedRun:
    """A run's part of the player. Of a large graph it has the worst agents and links."""

    def __init__(self, label: str, run: Run) -> None:
        self.label, self.run, self.graph, self.notes = label, run, graph_of(run), list[str]()
        summary, self.aim, self.scale = run.summary, aim_in(run.summary), scale_of(run)
        point = summary.get(self.aim.key) if self.aim.worst else None
        self.target_title = self.aim.title
        if run.is_measured and summary.theta_mean and None not in summary.theta_mean:
            point, self.target_title = summary.theta_mean, "last mean decision"
        self.target = None if point is None else np.array(point, float)
        self.by_accuracy = (
            "accuracy" in run.agents.columns
            and run.agents["accuracy"].count() > 0
            and (self.target is None or not run.settings.record.theta)
        )
        self.last_values = self._last_values()
        self.agents = self._chosen_agents()
        inside = np.flatnonzero(
            np.isin(self.graph.sender, self.agents) & np.isin(self.graph.receiver, self.agents)
        )
        worst = np.lexsort((-transit_times(run)[inside], -dropped_shares(run)[inside]))
        self.arcs = np.sort(inside[worst[:_MOST_ARCS]])
        if len(inside) > _MOST_ARCS:
            self.notes.append(
                f"Of {len(inside):,} directions it shows the {_MOST_ARCS:,} that drop most or take longest."
            )
        self.messages = 3 if len(self.arcs) <= 200 else 1
        self.numbers_in_a_frame = 8 * len(self.agents) + (4 + 6 * self.messages) * len(self.arcs)

    def data(self, count: int, step: int, others: Sequence[Tally]) -> dict[str, Any]:
        run, graph, summary = self.run, self.graph, self.run.summary
        has_traffic = has_full_log(run)
        follows = (
            has_traffic and self.target is not None and not self.by_accuracy and run.settings.record.theta
        )
        frames = Frames(
            run, graph, self.agents, self.arcs, count, step, self.messages, self.target if follows else None
        )
        read_log(run, [frames, FaultEvents(run), LongestWaits(run, None), *others])
        if not has_traffic:
            self.notes.append(
                f"This run has no full log, so agents and links have their values at its end. "
                f"To watch them, {HOW_TO_LOG}."
            )
        elif run.is_measured and not run.logs("theta"):
            self.notes.append("The log has no theta, so the agents have no colour.")
        elif not follows:
            self.notes.append(
                "The log has no value for each agent, so each has the colour of its value at the end."
            )
        if run.is_measured and not run.logs("waited"):
            self.notes.append("The log has no column waited, so nobody is shown as waiting.")
        if summary.status in CUT_SHORT:
            self.notes.append(f"The run is {summary.status}, so this shows only as far as it got.")
        values = (
            frames.held("updates", "distance", "agent", self._first_distances()) / self.scale
            if follows
            else None
        )
        places = np.full(graph.count, ABSENT)
        places[self.agents] = np.arange(len(self.agents))
        pairs = np.column_stack([places[graph.sender[self.arcs]], places[graph.receiver[self.arcs]]])
        versions = frames.held("updates", "version", "agent", 0).astype(int).tolist()
        usual = (frames.total("delivered") + frames.total("dropped")).mean() if len(self.arcs) else 0
        window = int(np.clip(np.ceil(_ENOUGH_MESSAGES / max(usual, 1e-9)), 1, count // 10))
        delivered, dropped, transit = (
            frames.total(name, window) for name in ("delivered", "dropped", "transit")
        )
        with np.errstate(all="ignore"):
            links = {
                "loss": dropped / (dropped + delivered),
                "transit": transit / delivered,
                "queue": frames.longest_queue(window),
            }
        if not has_traffic:
            links = {
                "loss": dropped_shares(run)[None, self.arcs],
                "transit": transit_times(run)[None, self.arcs],
            }
        was_spare = np.isin(self.arcs, graph.whole_edges(self._wired_arcs()))
        return {
            "label": self.label,
            "path": str(run.path) if run.path else "RUN",
            "end": summary.time,
            "window": window,
            "notes": self.notes,
            "hasLog": has_traffic,
            "waits": agents_wait(run),
            "hasProtocol": run.has_protocol,
            "names": [graph.names[agent] for agent in self.agents],
            "indices": self.agents.tolist(),
            "places": _plain(self._places(pairs)),
            "arcs": pairs.tolist(),
            "liars": np.flatnonzero(np.isin(self.agents, liars_of(run))).tolist(),
            "measure": "accuracy" if self.by_accuracy else None if self.target is None else self.target_title,
            "values": _plain(self.last_values[None, self.agents] if values is None else values),
            "versions": versions if has_traffic else None,
            "lastVersions": versions[-1],
            "agentStates": _states(frames, ("down", "absent"), "agent", 0),
            "arcStates": _states(frames, ("cut", "gone"), "arc", was_spare),
            "waiting": frames.rows("waits", "peer", "since", "until", "gave_up"),
            "links": {name: _plain(grid) for name, grid in links.items()},
            "messages": frames.rows("messages", "name", "sent_at", "time", "reason"),
            "curves": self._curves(values, frames, to_time(step)),
            "faults": self._faults(),
            "longest": self._longest_waits(places) if has_traffic else [],
        }

    def _last_values(self) -> Floats:
        agents = self.run.agents
        if self.by_accuracy:
            of_server = self.run.summary.get("test_accuracy") if self.run.server is not None else None
            return agents["accuracy"].fill_nan(of_server).to_numpy()
        if self.target is None or self.run.summary.theta is None:
            return np.full(len(agents), np.nan)
        with np.errstate(all="ignore"):
            return np.linalg.norm(np.array(self.run.summary.theta, float) - self.target, axis=1) / self.scale

    def _first_distances(self) -> Floats | float:
        if (model := model_of(self.run)) is None or self.target is None:
            return np.nan
        return np.linalg.norm(model.agents.initial[self.agents] - self.target, axis=1)

    def _wired_arcs(self) -> Ints:
        wired = self.run.settings.network.wired
        return self.graph.arcs(*np.reshape(wired if isinstance(wired, list) else [], (-1, 2)).T)

    def _chosen_agents(self) -> Ints:
        graph = self.graph
        if graph.count <= _MOST_AGENTS:
            return np.arange(graph.count)
        badness = np.nan_to_num(-self.last_values if self.by_accuracy else self.last_values, nan=-np.inf)
        worst = np.argsort(-badness, kind="stable")[:_MOST_AGENTS].tolist()
        near = [
            other for agent in worst[: _MOST_AGENTS // 2] for other in graph.neighbours(agent)[:4].tolist()
        ]
        which = "first" if np.isnan(self.last_values).all() else "worst"
        self.notes.append(
            f"Of {graph.count:,} agents it shows the {which} {_MOST_AGENTS // 2}, and some neighbours."
        )
        return np.sort(list(dict.fromkeys([*worst[: _MOST_AGENTS // 2], *near]))[:_MOST_AGENTS])

    def _places(self, pairs: np.ndarray) -> FloatRows:
        """Places nodes from 0 to 1: by coordinates if most have them, and pushed apart to show."""
        graph = Graph(len(self.agents), pairs)
        places = np.full((graph.count, 2), np.nan)
        with suppress(InputError):  # its file is gone, or it has no scenario
            scenario = self.run.scenario
            records = given_graph(scenario.settings, Inputs(scenario.carried, [], []))
            if records and records.coordinates is not None and records.names == self.graph.names:
                places[:] = records.coordinates[self.agents][:, ::-1]
        if np.isnan(places).any(axis=1).mean() > 0.5:
            places = layout(graph)
        else:
            places[:, 0] *= np.cos(np.radians(np.nanmean(places[:, 1])))
            for agent in np.flatnonzero(np.isnan(places).any(axis=1)).tolist():
                around = places[graph.neighbours(agent)]
                places[agent] = np.nanmean(
                    around if np.isfinite(around).all(axis=1).any() else places, axis=0
                )
        return _spread(places * [1, -1])

    def _curves(self, values: FloatRows | None, frames: Frames, step: float) -> list[dict[str, Any]]:
        run = self.run
        if values is not None and self.graph.count == len(self.agents) and judged_in(run).all():
            of_running = np.ma.array(values, mask=frames.held("down", "on", "agent", 0))
            shown = of_running[: int(np.ceil(run.summary.time / step)) + 1]
            times = np.minimum(np.arange(len(shown)) * step, run.summary.time)
            exact = {
                _AVERAGE: np.sqrt((shown**2).mean(axis=1).filled(np.nan)),
                _WORST: shown.max(axis=1).filled(np.nan),
            }
            return [
                {"name": name, "points": _plain(np.column_stack([times, line]), 6)}
                for name, line in exact.items()
            ]
        lines = {self.aim.error: _AVERAGE, str(self.aim.worst): _WORST}
        if self.by_accuracy:
            lines = {"test_accuracy": "the mean model", "worst_accuracy": _WORST}
        elif self.target is None or run.is_measured:
            lines = {"consensus_error": "the agents' distance from their mean"}
        if run.server is not None:
            lines = {} if self.target is None and not self.by_accuracy else {next(iter(lines)): "the server"}
        curves = []
        for metric, name in lines.items():
            if metric in run.metrics and len(rows := run.metrics.select("time", metric).drop_nulls()):
                kept = np.unique(np.linspace(0, len(rows) - 1, _MOST_POINTS).astype(int))
                times, line = rows.gather(kept).to_numpy().T
                line = line if is_share(metric) else np.sqrt(line) / self.scale
                curves.append({"name": name, "points": _plain(np.column_stack([times, line]), 6)})
        return curves

    def _faults(self) -> list[dict[str, Any]]:
        spells = fault_spells(self.run)
        if len(spells) > _MOST_FAULTS:
            self.notes.append(f"Of {len(spells):,} faults it marks the first {_MOST_FAULTS}.")
        faults = []
        for spell in spells[:_MOST_FAULTS]:
            spans, title = spell.spans, spell.title
            if len(spans) > _MOST_SPANS:
                spans, title = np.array([[spans[0, 0], spans[-1, 1]]]), f"{title}, {len(spans):,} times"
            faults.append({"title": title, "spans": spans.tolist()})
        return faults

    def _longest_waits(self, places: Ints) -> list[dict[str, Any]]:
        """Returns the longest wait for each root."""
        tracer, found = tracer_of(self.run), dict[str, dict[str, Any]]()
        for agent, tick in longest_waits(self.run):
            turn = tracer.turn(agent, tick)
            answer = wait_chain(self.run, tracer, agent, turn.computed + turn.wait // 2)
            found.setdefault(
                str(answer.root), {"at": answer.at, "agent": int(places[agent]), "lines": answer.lines}
            )
        return list(found.values())


def _spread(places: FloatRows) -> FloatRows:
    count = len(places)
    least = min(0.07, 0.55 / np.sqrt(len(places)), 2.4 / len(places) if len(places) > 60 else 1)
    places = (places - places.min(axis=0)) / (np.ptp(places, axis=0).max() or 1)
    places += 1e-4 * np.column_stack([np.sin(np.arange(count)), np.cos(np.arange(count))])
    for _ in range(60):
        apart = places[:, None] - places
        distances = np.hypot(*apart.T).T + np.eye(count)
        places = places + (apart * (np.maximum(least - distances, 0) / distances)[..., None]).sum(axis=1) / 2
    return (places - places.min(axis=0)) / (np.ptp(places, axis=0).max() or 1)


def _states(frames: Frames, names: tuple[str, str], of: str, second_at_first: np.ndarray | int) -> list[str]:
    """Returns a digit for each, in each frame: 0, 1 if the first state holds, or 2 if the second does."""
    first, second = frames.held(names[0], "on", of, 0), frames.held(names[1], "on", of, second_at_first)
    return ["".join(map(str, row)) for row in np.maximum(first, 2 * second).astype(int).tolist()]


def _plain(grid: np.ndarray, digits: int = 3) -> list[list[float | None]]:
    """Returns rows of short numbers, with None where there is no finite one."""
    return [
        [
            (int(value) if value == 0 else float(f"{value:.{digits}g}")) if np.isfinite(value) else None
            for value in row
        ]
        for row in np.asarray(grid, float).tolist()
    ]
