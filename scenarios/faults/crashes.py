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
    Nodes,
    about_cables,
    about_edges,
    about_nodes,
    arcs_of_edges,
    cables_at,
    listed,
    named_cables,
    require_one_of,
)
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.lookup import underlay_of
from swaynet.scenarios.schema.validation import Timespan
from swaynet.scenarios.schema.values import AgentRefs


class Crash(AgentFault):
    title, can_strike_a_server = "crash of {}", True

    kind: Literal["crash"]
    """Agents stop in mid-step, and messages that reach them are dropped."""
    agents: AgentRefs
    """The agent or agents that crash."""

    def effects(self) -> dict[Setting, Any]:
        return {Setting.CRASH: True}


class Churn(AgentFault):
    title, can_strike_a_server = "churn of {}", True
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
    nodes: Nodes | None = None
    """The underlay's nodes, each of which loses all its cables now and then, in place of `agents`."""
    together: StrictBool | None = None
    """Whether all that it names fail and recover as one, as a region does."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        require_one_of(self, "agents", "edges", "cables", "nodes", or_none=True)
        return self

    def effects(self) -> dict[Setting, Any]:
        of_cables = self.cables or self.nodes is not None
        setting = Setting.EDGE_CHURN if self.edges else Setting.CABLE_CHURN if of_cables else Setting.CHURN
        return {setting: Spells(self.mean_up, self.mean_down)}

    def targets(self, network: Network, key: str) -> Ints:
        return self._targets_and_owners(network, key)[0]

    def _targets_and_owners(self, network: Network, key: str) -> tuple[Ints, Ints]:
        """Returns the targets, each with the number of the agent, edge, cable or node that it fails with."""
        if self.nodes is not None:
            each = [cables_at(node, network, key) for node in dict.fromkeys(listed(self.nodes))]
            return np.concatenate(each), np.repeat(np.arange(len(each)), [*map(len, each)])
        if self.edges:
            graph, arcs = network.graph, np.unique(arcs_of_edges(self.edges, network.graph, key))
            arcs = arcs[network.has_been_present[arcs]]
        elif self.cables:
            graph, arcs = (
                underlay_of(network, f"{key}.cables").graph,
                np.unique(named_cables(self.cables, network, key)),
            )
        else:
            agents = np.unique(super().targets(network, key))
            return agents, agents
        return arcs, np.unique(graph.edge_of_arc[arcs], return_inverse=True)[1]

    def subject(self, graph: Graph, key: str) -> Subject:
        if self.edges:
            return about_edges(self.edges, graph, key)
        if self.nodes is not None:
            return about_nodes(self.nodes)
        return about_cables(self.cables) if self.cables else super().subject(graph, key)

    def build(self, network: Network, population: Population, key: str, inputs: Inputs) -> Fault:
        targets, owners = self._targets_and_owners(network, key)
        fault = super().build(network, population, key, inputs)
        return replace(fault, targets=targets, owners=0 * owners if self.together else owners)
