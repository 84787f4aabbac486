"""The keys that can change in the middle of a run, and the scenario after such a change."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from swaynet.network.description import Network
from swaynet.primitives.arguments import in_python_types, refusal
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import to_ticks, to_time
from swaynet.scenarios.building.model import build
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.impairments import Trait
from swaynet.scenarios.lookup import find_agents, find_cables, matching_arcs, underlay_of
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys import keys_of
from swaynet.scenarios.scenario import Scenario

# Those that have a value for each arc, agent or cable, and then the others.
SETTINGS = {
    "network.delay": Setting.DELAY,
    "network.jitter": Setting.JITTER,
    "network.loss": Setting.LOSS,
    "network.bandwidth": Setting.BANDWIDTH,
    "network.uplink": Setting.UPLINK,
    "network.downlink": Setting.DOWNLINK,
    "network.underlay.bandwidth": Setting.CABLE_BANDWIDTH,
    "agents.compute_time": Setting.COMPUTE_TIME,
    "population.mean": Setting.MEAN,
    "population.sensitivity": Setting.SENSITIVITY,
}
_LINKS, REROUTE_AFTER = "network.links", "network.underlay.reroute_after"
KEYS = (
    *SETTINGS,
    *(_LINKS, "network.dropout", "network.max_wait", REROUTE_AFTER),
    *("agents.timeout", "agents.step_size", "faults", "seed"),
)
_FROM_THE_START = {
    Trait.FALSIFIES: ("a lie", "the liars decide whom the metrics judge"),
    Trait.REPLAYS: ("a trace", "what was sent before may depend on it"),
}


class Revision(NamedTuple):
    """A scenario after some `changes`, and its `model`. `reach` has the arcs or agents that each key names.

    Both keep the first seed, which drew the graph and the data.
    """

    changes: dict[str, Any]
    scenario: Scenario
    model: Model
    reach: dict[str, Ints]


def root_of(key: str) -> str:
    """Returns the one of KEYS that a dotted key lies in."""
    if re.fullmatch(r"network\.underlay\.cables\.\d+\.bandwidth", key.strip().casefold()):
        return "network.underlay.bandwidth"
    for root in KEYS:
        if f"{key.strip().casefold()}.".startswith(f"{root}."):
            return root
    raise InputError(
        f"{key}: it cannot change in the middle of a run. Run the scenario anew with it, or change one of "
        f"{', '.join(KEYS)}."
    )


def revise(scenario: Scenario, changes: Any, tick: int) -> Revision:
    """Checks `changes` that are to be made at `tick`, in a scenario that carries its input files."""
    if not isinstance(changes, Mapping) or not all(isinstance(key, str) for key in changes):
        raise refusal(changes, "changes", "a dict from dotted keys to values, such as {'network.loss': 0.3}")
    roots = {key: root_of(key) for key in changes}
    try:  # as they are stored, so that a replay makes the very same change
        plain = json.loads(json.dumps(in_python_types(dict(changes)), allow_nan=False))
    except (TypeError, ValueError):
        raise refusal(changes, "changes", "finite numbers, texts, lists and dicts as values") from None
    revised = scenario.set(plain).set({"seed": scenario.settings.seed})
    model = build(revised)
    for path in model.files.keys() - scenario.carried.keys():
        raise InputError(f"{path}: a change in the middle of a run cannot bring a new file. Give its values.")
    if "population.mean" in roots.values() and model.dimension != build(scenario).dimension:
        raise InputError("population.mean: a decision keeps its size. Give a mean with as many numbers.")
    _require_same_past(scenario, revised, tick)
    reach: dict[str, Ints] = {}
    for key, root in roots.items():
        for name, targets in _reach(key, root, (scenario, revised), model.network):
            reach[name] = np.union1d(reach.get(name, targets), targets)
    return Revision(plain, revised, model, reach)


def _require_same_past(old: Scenario, new: Scenario, tick: int) -> None:
    before, after = (dict(enumerate(one.settings.faults)) for one in (old, new))
    for number in sorted(before | after):
        sides = before.get(number), after.get(number)
        for trait, (noun, reason) in _FROM_THE_START.items():
            if sides[0] != sides[1] and any(fault and trait in fault.traits for fault in sides):
                raise InputError(
                    f"faults.{number}: {noun} cannot be added, changed or moved in the middle of a run, as "
                    f"{reason}. Run the scenario anew with it, at a later time."
                )
        if sides[0] != sides[1] and any(fault and to_ticks(fault.at) <= tick for fault in sides):
            raise InputError(
                f"faults.{number}: at time {to_time(tick):g}, only a fault that begins later can be added, "
                "changed or moved. Leave those that have begun as they are, and add one that begins later."
            )


def _reach(key: str, root: str, sides: tuple[Scenario, Scenario], network: Network) -> list[tuple[str, Ints]]:
    graph, inner = network.graph, key.split(".", 3)[2:]
    if root == _LINKS:
        place = slice(int(inner[0]), int(inner[0]) + 1) if inner else slice(None)
        return [
            (f"network.{one.name}", matching_arcs(graph, link.sender, link.receiver, key))
            for side in sides
            for link in side.settings.network.links[place]
            for one in keys_of(link)
        ]
    if root.startswith("network.underlay"):
        nodes, listed = underlay_of(network, key).graph, key.strip().casefold().removesuffix(".bandwidth")
        ends = sides[1].get(f"{listed}.ends")
        return [(root, find_cables(nodes, [ends], key) if ends else np.arange(nodes.arc_count))]
    if root.startswith("network") and SETTINGS.get(root) not in (Setting.UPLINK, Setting.DOWNLINK):
        return [(root, np.arange(graph.arc_count))]
    names_one = root in SETTINGS and len(inner) == 2 and inner[0] == "agents" and inner[1] in graph.index_of
    everyone = np.arange(graph.count if root.startswith("network") else graph.learners)
    return [(root, find_agents(graph, inner[1], key) if names_one else everyone)]
