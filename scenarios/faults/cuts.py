"""`cut` and `partition`: edges that drop all that is sent over them."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults.base import FaultSection, Setting, Subject
from swaynet.scenarios.lookup import find_agents, find_arcs
from swaynet.scenarios.schema.values import AgentRef, Edge


class _Cutting(FaultSection):
    def effects(self) -> dict[Setting, Any]:
        return {Setting.CUT: True}


class Cut(_Cutting):
    title = "cut of {}"

    kind: Literal["cut"]
    """Edges drop all that is sent over them."""
    edges: Annotated[list[Edge], Field(min_length=1)]
    """The edges that are cut, as pairs of agents."""

    def targets(self, graph: Graph, key: str) -> Ints:
        return graph.whole_edges(find_arcs(graph, self.edges, f"{key}.edges"))

    def subject(self, graph: Graph, key: str) -> Subject:
        ends = find_agents(graph, [end for edge in self.edges for end in edge], key).reshape(-1, 2)
        dash = "→" if graph.directed else "–"
        words = first_few(f"{graph.names[one]}{dash}{graph.names[other]}" for one, other in ends)
        return Subject(words, np.unique(ends), self.targets(graph, key))


class Partition(_Cutting):
    """Cuts the edges between groups. An agent that is in no group keeps all its edges."""

    title = "partition that cuts off {}"

    kind: Literal["partition"]
    """Every edge between two groups is cut."""
    groups: Annotated[list[list[AgentRef]], Field(min_length=2)]
    """The lists of agents, of which one that is in none keeps its edges."""

    def targets(self, graph: Graph, key: str) -> Ints:
        key = f"{key}.groups"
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
