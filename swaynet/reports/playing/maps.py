"""The player's two maps: the agents with their links, and the underlay with its cables."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from swaynet.network.graph import Graph
from swaynet.network.underlay import name_of_cable
from swaynet.plots.graph import layout_on_a_map
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.primitives.wording import number, percent
from swaynet.records.run import Run
from swaynet.reports.playing.frames import Frames
from swaynet.reports.playing.measures import Measure, short
from swaynet.scenarios.building.graph import given_graph
from swaynet.scenarios.files.inputs import Inputs
from swaynet.tables.links import transit_times
from swaynet.tables.reading import dropped_shares, has_full_log, underlay_of

_ENOUGH_MESSAGES = 12  # for a link's figures, which are taken over the time that brings about so many
_LOAD = "mean load over the run"


class Pipes:
    """The run's links, ports and cables that had a rate, each with a sentence on its load."""

    def __init__(self, run: Run) -> None:
        rated = run.pipes.drop_nulls("load").iter_rows(named=True)
        self._pipes = {(pipe["kind"], pipe["start"], pipe["end"]): pipe for pipe in rated}
        self._ports = {(kind, start or end): key for key in self._pipes for kind, start, end in [key]}
        self._per = "bit/s" if run.settings.time_unit else "bits per unit of time"

    def of_agent(self, name: str) -> list[dict[str, Any]]:
        return [pipe for kind in ("uplink", "downlink") for pipe in self.port(kind, name)]

    def port(self, kind: str, name: str) -> list[dict[str, Any]]:
        return [self._pipes[self._ports[kind, name]]] if (kind, name) in self._ports else []

    def on_the_way(self, sender: str, receiver: str, route: str) -> list[dict[str, Any]]:
        inner = [("link", sender, receiver), *(("cable", *ends) for ends in pairwise(route.split("→")))]
        found = [self._pipes[key] for key in inner if key in self._pipes]
        return [*self.port("uplink", sender), *found, *self.port("downlink", receiver)]

    def in_words(self, pipe: dict[str, Any]) -> str:
        rate = f", with {number(pipe['rate'])} {self._per} at the end," * bool(np.isfinite(pipe["rate"] or 0))
        return (
            f"The {pipe['name']}{rate} had a mean load of {percent(pipe['load'])}, and was full for "
            f"{percent(pipe['full'])} of the run."
        )


def port_measures(pipes: Pipes, names: list[str]) -> Iterator[Measure]:
    for kind in ("uplink", "downlink"):
        loads = np.array([[_fullest(pipes.port(kind, name)) for name in names]])
        if not np.isnan(loads).all():
            yield Measure(f"{kind}'s {_LOAD}", loads, "share", is_about_pipes=True)


def links_map(
    run: Run, graph: Graph, agents: Ints, arcs: Ints, frames: Frames, pipes: Pipes
) -> dict[str, Any]:
    pairs = np.searchsorted(agents, np.column_stack([graph.sender[arcs], graph.receiver[arcs]]))
    routes = run.links["route"].gather(arcs) if "route" in run.links else [""] * len(arcs)
    names = [graph.names[agent] for agent in agents]
    ways = [pipes.on_the_way(names[a], names[b], route) for (a, b), route in zip(pairs, routes, strict=True)]
    since = _windows(frames)
    measures = _link_measures(run, arcs, frames, since)
    if any(ways):
        measures.append(
            Measure(
                f"fullest pipe's {_LOAD}", np.array([list(map(_fullest, ways))]), "share", is_about_pipes=True
            )
        )
    wired = run.settings.network.wired
    spare = graph.whole_edges(graph.arcs(*np.reshape(wired if isinstance(wired, list) else [], (-1, 2)).T))
    gone = frames.held("gone", "on", "arc", np.isin(arcs, spare))
    return {
        "kind": "link",
        "names": names,
        "places": _places(Graph(len(agents), pairs), _coordinates(run, graph)[agents]),
        "hosts": [[place] for place in range(len(agents))],
        "arcs": pairs.tolist(),
        "states": digits(np.maximum(frames.held("cut", "on", "arc"), 2 * gone)),
        "measures": [measure.data() for measure in measures],
        "since": since.tolist(),
        "messages": frames.messages(),
        "pipes": [list(map(pipes.in_words, way)) for way in ways],
    }


def cable_names(graph: Graph) -> list[str]:
    """Returns for each arc of the underlay the name by which the log has that cable."""
    return [name_of_cable(graph, cable) for cable in range(graph.arc_count)]


def cables_map(run: Run, agents: Ints, frames: Frames, pipes: Pipes) -> dict[str, Any]:
    graph, hosts = underlay_of(run), run.agents["node"].to_numpy()[agents]
    pairs = np.column_stack([graph.sender, graph.receiver]).tolist()
    ways = [pipes.on_the_way("", "", f"{graph.names[a]}→{graph.names[b]}") for a, b in pairs]
    return {
        "kind": "cable",
        "names": graph.names,
        "places": _places(graph, run.nodes.select("latitude", "longitude").to_numpy()),
        "hosts": [np.flatnonzero(hosts == node).tolist() for node in range(graph.count)],
        "arcs": pairs,
        "states": digits(frames.held("severed", "on", "cable")),
        "measures": [
            Measure(_LOAD, np.array([list(map(_fullest, ways))]), "share", is_about_pipes=True).data()
        ],
        "pipes": [list(map(pipes.in_words, way)) for way in ways],
    }


def digits(states: np.ndarray) -> list[str]:
    return ["".join(map(str, row)) for row in states.tolist()]


def _fullest(pipes: list[dict[str, Any]]) -> float:
    return max((pipe["load"] for pipe in pipes), default=np.nan)


def _windows(frames: Frames) -> Ints:
    """Returns for each frame the last one that its links' figures leave out, or -1."""
    ticks, ended = frames.ticks, frames.traffic("delivered") + frames.traffic("dropped")
    share = min(_ENOUGH_MESSAGES * ended.shape[1] / max(ended.sum(), 1), 0.1)
    return np.minimum(np.searchsorted(ticks, ticks - share * ticks[-1], "right"), np.arange(len(ticks))) - 1


def _link_measures(run: Run, arcs: Ints, frames: Frames, since: Ints) -> list[Measure]:
    loss, times = dropped_shares(run)[None, arcs], {"time in transit": transit_times(run)[None, arcs]}
    if has_full_log(run):
        delivered, dropped = frames.traffic("delivered", since), frames.traffic("dropped", since)
        with np.errstate(all="ignore"):
            loss, times["time in transit"] = (
                dropped / (dropped + delivered),
                frames.traffic("transit", since) / delivered,
            )
        times["wait in the queue"] = frames.traffic("queued", since)
    measures = [Measure("share dropped", loss, "share")]
    for title, values in times.items():
        if (top := np.nan_to_num(values).max(initial=0)) > 1e-8:
            # Links that are all alike should not look alarming, nor be shown first.
            usual = float(np.nanmedian(values))
            place = 0 if top > 2 * usual and not np.nansum(loss) else len(measures)
            measures.insert(place, Measure(title, values, "time", 0, max(top, 4 * usual)))
    return measures


def _coordinates(run: Run, graph: Graph) -> FloatRows:
    with suppress(InputError):  # its file is gone, or it has no scenario
        records = given_graph(run.scenario.settings, Inputs(run.scenario.carried, [], []))
        if records and records.coordinates is not None and records.names == graph.names:
            return records.coordinates
    return np.full((graph.count, 2), np.nan)


def _places(graph: Graph, coordinates: FloatRows) -> list[list[float | None]]:
    """Places nodes from 0 to 1, pushed apart to show."""
    places, count = layout_on_a_map(graph, coordinates) * [1, -1], graph.count
    least = min(0.07, 0.55 / np.sqrt(count), 2.4 / count if count > 60 else 1)
    places = (places - places.min(axis=0)) / (np.ptp(places, axis=0).max() or 1)
    places += 1e-4 * np.column_stack([np.sin(np.arange(count)), np.cos(np.arange(count))])
    for _ in range(60):
        apart = places[:, None] - places
        distances = np.hypot(*apart.T).T + np.eye(count)
        places = places + (apart * (np.maximum(least - distances, 0) / distances)[..., None]).sum(axis=1) / 2
    return short((places - places.min(axis=0)) / (np.ptp(places, axis=0).max() or 1))
