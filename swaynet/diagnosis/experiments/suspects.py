"""The keys by which a scenario departs from equal agents on perfect links, each with its harmless value."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.errors import first_few
from swaynet.primitives.structs import Ints
from swaynet.primitives.wording import number, rounded
from swaynet.records.changes import changes_in
from swaynet.records.run import Run
from swaynet.scenarios.lookup import find_agents
from swaynet.tables.reading import changed_by_script

Change = dict[str, Any]  # as for `Scenario.set`

# Keys of [network] and of its rows of `links`, which are harmless once they are left out.
_NETWORK_KEYS = {
    "loss": "loss",
    "delay": "delay",
    "dropout": "dropout",
    "jitter": "jitter",
    "bandwidth": "bandwidth",
    "uplink": "uplink",
    "model_size": "model's size",
    "max_wait": "limit on waiting",
    "retries": "repeating of lost tries",
}
_CAPACITY_KEYS = {"bandwidth", "uplink", "model_size", "max_wait", "retries"}
# These do harm only together with a flaw of the network, which is named first if it does about as much.
_SECONDARY = ("network.model_size", "network.max_wait", "network.retries", "agents.timeout")
SCRIPT = "script"  # as a key of a change: the rerun is made without the script's changes
_FAULT_TITLES = {
    "crash": "the crash of {}",
    "cut": "the cut of {}",
    "partition": "the partition that cuts off {}",
    "churn": "the churn of {}",
    "slow": "the slow spell of {}",
    "shift": "the shift at {}",
    "degrade": "the worse {}",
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
    limits_capacity: bool = False

    @property
    def family(self) -> str:
        """The list that it is a row of, or else its own key."""
        return self.key.rstrip("0123456789").rstrip(".")

    @property
    def is_secondary(self) -> bool:
        return self.key in _SECONDARY

    @property
    def label(self) -> str:
        return self.title if self.key == SCRIPT else f"{self.title} ({self.key})"


def find_suspects(run: Run, graph: Graph, accepts: Callable[[Change], bool]) -> list[Suspect]:
    """`accepts` tells whether the scenario can be run with a change."""
    given = run.scenario.to_dict()
    network = given["network"]
    return [
        *(fault_suspect(place, fault, graph) for place, fault in enumerate(given["faults"])),
        *(_link_row(place, row, graph) for place, row in enumerate(network["links"])),
        *(
            Suspect(
                f"network.{key}",
                f"the {noun}",
                _left_out(key, network[key]),
                _NOBODY if network["links"] else _worst_senders(run, graph, key),
                limits_capacity=key in _CAPACITY_KEYS,
            )
            for key, noun in _NETWORK_KEYS.items()
            if network.get(key) or (key == "max_wait" and key in network)
        ),
        *_schedule(network, graph),
        *_one_way(run, network, graph),
        *_compute_time(run, given["agents"]),
        *_timeout(run, given["agents"], accepts),
        *_script(run, graph),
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
    computing = np.minimum(run.agents["compute_time"].to_numpy(), 1e9)
    delays = run.links["delay"].to_numpy()
    if "bits" in run.links.columns:
        delays = delays + (run.links["bits"] / run.links["sent"].clip(1) / run.links["bandwidth"]).to_numpy()
    longest = computing.max() - computing.min() + delays.max(initial=0)
    return rounded(min(2 * longest + computing.min() / 2, 1e9))


def fault_suspect(place: int, fault: dict[str, Any], graph: Graph) -> Suspect:
    key, arcs = f"faults.{place}", None
    if "edges" in fault:
        ends = find_agents(graph, [end for edge in fault["edges"] for end in edge], key).reshape(-1, 2)
        arcs = graph.whole_edges(graph.arcs(*ends.T))
        agents, dash = np.unique(ends), "→" if graph.directed else "–"
        whom = first_few(f"{graph.names[one]}{dash}{graph.names[other]}" for one, other in ends)
    elif "groups" in fault:
        groups = sorted((find_agents(graph, group, key) for group in fault["groups"][::-1]), key=len)
        agents = np.sort(np.concatenate(groups[:-1]))
        whom = named(graph, agents)
    elif nouns := _nouns(fault):
        agents, arcs, where = _directions(fault, graph, key)
        whom = f"{nouns} {where}"
    else:
        agents = find_agents(graph, fault.get("agents", []), key)
        whom = named(graph, agents) if len(agents) else "all agents"
    title = _FAULT_TITLES.get(fault["kind"], f"the {fault['kind']} fault of {{}}").format(whom)
    title = title.replace("the ", "the repeated ", "every" in fault)
    return Suspect(key, title, {key: None}, agents, arcs, fault, limits_capacity="bandwidth" in fault)


def _link_row(place: int, row: dict[str, Any], graph: Graph) -> Suspect:
    key = f"network.links.{place}"
    agents, arcs, where = _directions(row, graph, key)
    return Suspect(
        key, f"the {_nouns(row)} {where}", {key: None}, agents, arcs, limits_capacity="bandwidth" in row
    )


def _nouns(row: dict[str, Any]) -> str:
    return " and ".join(noun for name, noun in _NETWORK_KEYS.items() if name in row)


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


def _worst_senders(run: Run, graph: Graph, key: str) -> Ints:
    """Where a key gives each link its own value, the agents whose links are far worse than most."""
    column = {"delay": "delay", "bandwidth": "bandwidth", "uplink": "bandwidth"}.get(key)
    if column not in run.links.columns or not graph.arc_count:
        return _NOBODY
    times = run.links[column].to_numpy() ** (1 if key == "delay" else -1)
    worst = np.argsort(-times, kind="stable")[: np.count_nonzero(times > 2 * np.median(times))]
    return np.array(list(dict.fromkeys(graph.sender[worst].tolist())), np.int64)


def _left_out(key: str, value: Any) -> Change:
    if isinstance(value, dict) and "file" in value:  # the file may also give the agents their names
        return {f"network.{key}.scale": 0 if key == "delay" else value["scale"] * 1e9}
    return {f"network.{key}": None}


def _schedule(network: dict[str, Any], graph: Graph) -> Iterator[Suspect]:
    schedule = network.get("schedule")
    if schedule:
        change: Change = {"network.schedule": None}
        if isinstance(schedule, dict) and "file" in schedule:  # a trace gives the graph too
            change["network.topology"] = {"edges": graph.edges.tolist(), "nodes": graph.names}
        yield Suspect("network.schedule", "the schedule", change)


def _one_way(run: Run, network: dict[str, Any], graph: Graph) -> Iterator[Suspect]:
    if graph.directed:
        change: Change = {"network.directed": False, "network.weights": "metropolis"}
        if run.scenario.get("network.topology.symmetrize") is not None:
            change["network.topology.symmetrize"] = True
        if network.get("schedule") == "one-peer":
            change["network.schedule"] = None
        yield Suspect("network.directed", "the one-way links", change, absence="with links both ways")
    elif network["weights"] == "uniform" and np.ptp(graph.degree):
        change = {"network.weights": "metropolis"}
        yield Suspect("network.weights", "the uniform weights", change, absence="with Metropolis weights")


def _script(run: Run, graph: Graph) -> Iterator[Suspect]:
    if changed_by_script(run):
        changes = [] if run.changes is None else changes_in(run.changes)
        # A call on the network starts with a link's two ends, and any other with its agents.
        given = [
            one.arguments[: 2 if one.call.startswith("network.") else 1]
            for one in changes
            if one.call != "stop"
        ]
        agents = np.unique(
            np.concatenate(
                [_NOBODY, *(np.ravel(part) for parts in given for part in parts if part is not None)]
            )
        )
        some = agents.astype(np.int64) if len(agents) < graph.count else _NOBODY
        yield Suspect(SCRIPT, "the script's changes", {SCRIPT: None}, some, absence="without them")


def _compute_time(run: Run, section: dict[str, Any]) -> Iterator[Suspect]:
    """Its harmless value is the typical agent's mean."""
    given, means = section["compute_time"], run.agents["compute_time"].to_numpy()
    by_name = (
        [given.get("default", 1), *given["agents"].values()]
        if isinstance(given, dict) and "agents" in given
        else [given]
    )
    entries = given if isinstance(given, list) else by_name
    if np.ptp(np.minimum(means, 1e18)) == 0 and all(isinstance(entry, int | float) for entry in entries):
        return
    # A law whose mean is infinite has a minimum.
    least = min((entry.get("minimum", 1.0) for entry in entries if isinstance(entry, dict)), default=1.0)
    typical = float(np.quantile(np.where(np.isfinite(means), means, least), 0.5, method="lower"))
    slow, fast = np.flatnonzero(means > typical), np.flatnonzero(means < typical)
    slow = slow[np.argsort(-means[slow], kind="stable")]
    agents = (slow if len(slow) else fast) if len(slow) < len(means) else _NOBODY
    graph = Graph(len(means), [], run.summary.agents)
    title = f"the {'slow' if len(slow) else 'fast'} computing of {named(graph, agents)}"
    yield Suspect(
        "agents.compute_time",
        title if len(agents) else "the random compute times",
        {"agents.compute_time": typical},
        agents,
        absence="at equal speeds",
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
