"""The keys by which a scenario departs from equal agents on perfect links, each with its harmless value."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.errors import first_few
from swaynet.primitives.structs import Ints
from swaynet.primitives.wording import number, rounded
from swaynet.records.run import Run
from swaynet.scenarios.building.lookup import find_agents

Change = dict[str, Any]  # as for `Scenario.set`

# Keys of [network] and of its rows of `links`, which are harmless once they are left out.
_NETWORK_KEYS = {
    "loss": "loss",
    "delay": "delay",
    "dropout": "dropout",
}
_FAULT_TITLES = {
    "crash": "the crash of {}",
    "cut": "the cut of {}",
    "partition": "the partition that cuts off {}",
}
_NOBODY = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Suspect:
    """`change` takes it away. It singles out `agents`, and acts on `arcs`, if not on all."""

    key: str
    title: str
    change: Change
    agents: Ints = field(default_factory=lambda: _NOBODY)
    arcs: Ints | None = None
    fault: dict[str, Any] | None = None
    absence: str = "without it"

    @property
    def family(self) -> str:
        """The list that it is a row of, or else its own key."""
        return self.key.rstrip("0123456789").rstrip(".")

    @property
    def label(self) -> str:
        return f"{self.title} ({self.key})"


def find_suspects(run: Run, graph: Graph, accepts: Callable[[Change], bool]) -> list[Suspect]:
    """`accepts` tells whether the scenario can be run with a change."""
    given = run.scenario.to_dict()
    network = given["network"]
    return [
        *(fault_suspect(place, fault, graph) for place, fault in enumerate(given["faults"])),
        *(_link_row(place, row, graph) for place, row in enumerate(network["links"])),
        *(
            Suspect(f"network.{key}", f"the {noun}", _left_out(key, network[key]))
            for key, noun in _NETWORK_KEYS.items()
            if network.get(key)
        ),
        *_schedule(network, graph),
        *_compute_time(run, given["agents"]),
        *_timeout(run, given["agents"], accepts),
    ]


def without(suspects: Iterable[Suspect]) -> Change:
    """Later rows of a list go first, so that the earlier ones keep their numbers."""
    ordered = sorted(suspects, key=lambda one: -int(one.key.removeprefix(one.family).lstrip(".") or -1))
    return {key: value for suspect in ordered for key, value in suspect.change.items()}


def named(graph: Graph, agents: Any) -> str:
    shown = first_few([graph.names[agent] for agent in agents[:6]] + [""] * (len(agents) - 6))
    return f"agent{'s' * (len(agents) != 1)} {shown}"


def fitting_timeout(run: Run) -> float:
    """About the shortest in which the slowest agent's message, if it is not lost, nearly always arrives."""
    computing = run.agents["compute_time"].to_numpy()
    delays = run.links["delay"].to_numpy()
    longest = computing.max() - computing.min() + delays.max(initial=0)
    return rounded(min(2 * longest + computing.min() / 2, 1e9))


def fault_suspect(place: int, fault: dict[str, Any], graph: Graph) -> Suspect:
    key, arcs = f"faults.{place}", None
    if "edges" in fault:
        ends = find_agents(graph, [end for edge in fault["edges"] for end in edge], key).reshape(-1, 2)
        arcs = graph.arcs(ends.ravel(), ends[:, ::-1].ravel())
        agents, arcs = np.unique(ends), arcs[arcs >= 0]
        whom = first_few(f"{graph.names[one]}–{graph.names[other]}" for one, other in ends)
    elif "groups" in fault:
        groups = sorted((find_agents(graph, group, key) for group in fault["groups"][::-1]), key=len)
        agents = np.sort(np.concatenate(groups[:-1]))
        whom = named(graph, agents)
    elif "agents" in fault:
        agents = find_agents(graph, fault["agents"], key)
        whom = named(graph, agents)
    else:
        agents, arcs, whom = _directions(fault, graph, key)
    title = _FAULT_TITLES.get(fault["kind"], f"the {fault['kind']} fault of {{}}").format(whom)
    return Suspect(key, title, {key: None}, agents, arcs, fault)


def _link_row(place: int, row: dict[str, Any], graph: Graph) -> Suspect:
    key = f"network.links.{place}"
    agents, arcs, where = _directions(row, graph, key)
    nouns = " and ".join(noun for name, noun in _NETWORK_KEYS.items() if name in row)
    return Suspect(key, f"the {nouns} {where}", {key: None}, agents, arcs)


def _directions(row: dict[str, Any], graph: Graph, key: str) -> tuple[Ints, Ints, str]:
    """The agents and arcs that a row's `sender` and `receiver` pick, and words for them."""
    ends = {side: find_agents(graph, row[side], key) for side in ("receiver", "sender") if side in row}
    chosen = np.ones(graph.arc_count, bool)
    for side, agents in ends.items():
        chosen &= np.isin(getattr(graph, side), agents)
    words = [
        f"{word} {named(graph, ends[side])}"
        for side, word in (("sender", "from"), ("receiver", "to"))
        if side in ends
    ]
    involved = np.array(list(dict.fromkeys(np.concatenate([_NOBODY, *ends.values()]).tolist())), np.int64)
    return involved, np.flatnonzero(chosen), "on the way " + " ".join(words) if words else "on every link"


def _left_out(key: str, value: Any) -> Change:
    if key == "delay" and isinstance(value, dict) and "file" in value:
        return {"network.delay.scale": 0}  # the file may also give the agents their names
    return {f"network.{key}": None}


def _schedule(network: dict[str, Any], graph: Graph) -> Iterator[Suspect]:
    schedule = network.get("schedule")
    if schedule:
        change: Change = {"network.schedule": None}
        if isinstance(schedule, dict) and "file" in schedule:  # a trace gives the graph too
            change["network.topology"] = {"edges": graph.edges.tolist(), "nodes": graph.names}
        yield Suspect("network.schedule", "the schedule", change)


def _compute_time(run: Run, section: dict[str, Any]) -> Iterator[Suspect]:
    """Its harmless value is the typical agent's mean."""
    given, means = section["compute_time"], run.agents["compute_time"].to_numpy()
    entries = given if isinstance(given, list) else [given]
    if np.ptp(np.minimum(means, 1e18)) == 0 and all(isinstance(entry, int | float) for entry in entries):
        return
    typical = float(np.quantile(np.where(np.isfinite(means), means, 1.0), 0.5, method="lower"))
    slow, fast = np.flatnonzero(means > typical), np.flatnonzero(means < typical)
    slow = slow[np.argsort(-means[slow], kind="stable")]
    agents = slow if len(slow) else fast
    graph = Graph(len(means), [], run.summary.agents)
    title = f"the {'slow' if len(slow) else 'fast'} computing of {named(graph, agents)}"
    yield Suspect(
        "agents.compute_time",
        title if len(agents) else "the random compute times",
        {"agents.compute_time": typical},
        agents,
        absence=f"if all take {number(typical, 3)}",
    )


def _timeout(run: Run, section: dict[str, Any], accepts: Callable[[Change], bool]) -> Iterator[Suspect]:
    """Where agents could otherwise wait for ever, its harmless value is one that fits the network."""
    timeout = section.get("timeout")
    if timeout is not None and (section["mode"] == "sync" or "max_staleness" in section):
        harmless = None if accepts({"agents.timeout": None}) else fitting_timeout(run)
        if harmless != timeout:
            absence = "without it" if harmless is None else f"with a timeout of {number(harmless)}"
            title = f"the timeout of {number(timeout)}"
            yield Suspect("agents.timeout", title, {"agents.timeout": harmless}, absence=absence)
