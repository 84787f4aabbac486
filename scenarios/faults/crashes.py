"""`crash` stops agents. Under `churn`, agents, edges or cables fail and recover in exponential spells."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import StrictBool, model_validator

from swaynet.agents.populations.base import Population
from swaynet.network.description import Network
from swaynet.network.dropout import Spells
from swaynet.network.graph import Graph
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults.base import AgentFault, Fault, Setting, Subject
from swaynet.scenarios.faults.places import (
    Cables,
    Edges,
    about_cables,
    about_edges,
    arcs_of_edges,
    named_cables,
    require_one_of,
)
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.schema.validation import Timespan
from swaynet.scenarios.schema.values import AgentRefs


class Crash(AgentFault):
    title = "crash of {}"

    kind: Literal["crash"]
    """Agents stop in mid-step, and messages that reach them are dropped."""
    agents: AgentRefs
    """The agent or agents that crash."""

    def effects(self) -> dict[Setting, Any]:
        return {Setting.CRASH: True}


class Churn(AgentFault):
    title = "churn of {}"
    durations = ("mean_up", "mean_down")

    kind: Literal["churn"]
    """Each agent, edge or cable fails and recovers by itself, in exponential spells."""
    mean_up: Timespan
    """The mean time for which one works."""
    mean_down: Timespan
    """The mean time for which one is down."""
    edges: Edges | None = None
    """The edges that are cut now and then, in place of `agents`: pairs of agents, or `all`."""
    cables: Cables | None = None
    """The underlay's cables that are cut now and then, in place of `agents`: pairs of nodes, or `all`."""
    together: StrictBool | None = None
    """Whether all that it names fail and recover as one, as a region does."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        require_one_of(self, "agents", "edges", "cables", or_none=True)
        return self

    def effects(self) -> dict[Setting, Any]:
        setting = Setting.EDGE_CHURN if self.edges else Setting.CABLE_CHURN if self.cables else Setting.CHURN
        return {setting: Spells(self.mean_up, self.mean_down)}

    def targets(self, network: Network, key: str) -> Ints:
        if self.edges:
            arcs = arcs_of_edges(self.edges, network.graph, key)
            return arcs[network.has_been_present[arcs]]
        return named_cables(self.cables, network, key) if self.cables else super().targets(network, key)

    def subject(self, graph: Graph, key: str) -> Subject:
        if self.edges:
            return about_edges(self.edges, graph, key)
        return about_cables(self.cables) if self.cables else super().subject(graph, key)

    def build(self, network: Network, population: Population, key: str, inputs: Inputs) -> Fault:
        fault = super().build(network, population, key, inputs)
        if self.together:
            return replace(fault, owners=np.zeros_like(fault.targets))
        if not (self.edges or self.cables):
            return fault
        graph = network.underlay.graph if self.cables and network.underlay else network.graph
        return replace(fault, owners=np.unique(graph.edge_of_arc[fault.targets], return_inverse=True)[1])
