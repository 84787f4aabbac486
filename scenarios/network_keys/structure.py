"""The keys that shape the graph: `schedule`, `directed` and `weights`. They are built with the graph."""

import numpy as np

from swaynet.network.graph import Graph
from swaynet.scenarios.impairments import Change, Impairment, Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys.base import NetworkKey, is_from_file
from swaynet.scenarios.schema.network import GivenGraph, NetworkSection, OnePeerSchedule


class ScheduleKey(NetworkKey):
    name = noun = "schedule"
    label, traits = "a schedule", Trait.REMOVES_EDGES

    def is_likely_to_act(self, model: Model) -> bool:
        schedule = model.network.schedule
        return schedule is not None and bool((schedule.shares(model.network.graph) < 1).any())

    def describe(self, section: NetworkSection, graph: Graph) -> Impairment | None:
        found = super().describe(section, graph)
        if found and is_from_file(section.schedule):  # a trace gives the graph too
            found.removal["network.topology"] = {"edges": graph.edges.tolist(), "nodes": graph.names}
        return found


class DirectedKey(NetworkKey):
    name = "directed"

    def describe(self, section: NetworkSection, graph: Graph) -> Impairment | None:
        if not graph.directed:
            return None
        removal: Change = {"network.directed": False, "network.weights": "metropolis"}
        if isinstance(section.topology, GivenGraph):
            removal["network.topology.symmetrize"] = True
        if isinstance(section.schedule, OnePeerSchedule):
            removal["network.schedule"] = None
        return Impairment("network.directed", "the one-way links", removal, absence="with links both ways")


class WeightsKey(NetworkKey):
    name = "weights"

    def describe(self, section: NetworkSection, graph: Graph) -> Impairment | None:
        if graph.directed or section.weights != "uniform" or not np.ptp(graph.degree):
            return None
        removal = {"network.weights": "metropolis"}
        return Impairment(
            "network.weights", "the uniform weights", removal, absence="with Metropolis weights"
        )
