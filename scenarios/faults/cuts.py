"""`cut` and `partition`: edges or cables that drop all that is sent over them."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from swaynet.network.description import Network
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults.base import FaultSection, Setting, Subject
from swaynet.scenarios.faults.places import (
    Cables,
    Edges,
    Nodes,
    about_cables,
    about_edges,
    about_nodes,
    arcs_of_edges,
    cables_at,
    named_cables,
    refuse_cables_as_edges,
    require_one_of,
)
from swaynet.scenarios.lookup import find_agents
from swaynet.scenarios.schema.values import AgentRef


class Cut(FaultSection):
    title = "cut of {}"

    kind: Literal["cut"]
    """Edges or cables drop all that is sent over them, and all that is in transfer or waits for it."""
    edges: Edges | None = None
    """The edges that are cut: pairs of agents, or `all`."""
    cables: Cables | None = None
    """Or the underlay's cables that are cut: pairs of nodes, or `all`."""
    nodes: Nodes | None = None
    """Or the underlay's nodes, all of whose cables are cut."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        require_one_of(self, "edges", "cables", "nodes")
        return self

    def effects(self) -> dict[Setting, Any]:
        return {Setting.CUT if self.edges else Setting.CABLE_CUT: True}

    def targets(self, network: Network, key: str) -> Ints:
        if self.edges:
            refuse_cables_as_edges(self.edges, network, key)
            return arcs_of_edges(self.edges, network.graph, key)
        return named_cables(self.cables, network, key) if self.cables else cables_at(self.nodes, network, key)

    def subject(self, graph: Graph, key: str) -> Subject:
        if self.edges:
            return about_edges(self.edges, graph, key)
        return about_cables(self.cables) if self.cables else about_nodes(self.nodes)


class Partition(FaultSection):
    """Cuts the edges between groups. An agent that is in no group keeps all its edges."""

    title = "partition that cuts off {}"

    kind: Literal["partition"]
    """Every edge between two groups is cut."""
    groups: Annotated[list[list[AgentRef]], Field(min_length=2)]
    """The lists of agents, of which one that is in none keeps its edges."""

    def effects(self) -> dict[Setting, Any]:
        return {Setting.CUT: True}

    def targets(self, network: Network, key: str) -> Ints:
        graph, key = network.graph, f"{key}.groups"
        group_of = np.full(graph.count, -1)
        for number, group in enumerate(self.groups):
            members = find_agents(graph, group, key)
            twice = members[group_of[members] >= 0]
            if len(twice):
                raise InputError(f"{key}: agent {graph.names[twice[0]]} is in two groups. Keep it in one.")
            group_of[members] = number
        one, other = group_of[graph.sender], group_of[graph.receiver]
        return np.flatnonzero((one != other) & (one >= 0) & (other >= 0))

    def subject(self, graph: Graph, key: str) -> Subject:
        """Names all but the largest group."""
        groups = sorted((find_agents(graph, group, key) for group in self.groups[::-1]), key=len)
        agents = np.sort(np.concatenate(groups[:-1]))
        return Subject(graph.named(agents), agents)
