"""`absent`: agents or edges are no part of the network meanwhile, and everyone knows it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from swaynet.network.description import Network
from swaynet.network.graph import Graph
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults.base import AgentFault, Setting, Subject
from swaynet.scenarios.faults.places import about_edges, arcs_of_edges, require_one_of
from swaynet.scenarios.schema.validation import problem, word
from swaynet.scenarios.schema.values import AgentRefs, Edge

STARTS = ("own", "neighbours")


class Absent(AgentFault):
    """Agents or edges that come and go with notice."""

    title, can_strike_a_server = "absence of {}", True

    kind: Literal["absent"]
    """Agents or edges are no part of the network meanwhile, and everyone knows it."""
    agents: AgentRefs | None = None
    """The agent or agents that are absent."""
    edges: Annotated[list[Edge], Field(min_length=1)] | None = None
    """The edges that are absent, in place of `agents`."""
    start: Annotated[str, word(*STARTS)] | None = None
    """Whether an agent comes back with its `own` decision, as by default, or the mean of its `neighbours`."""

    @model_validator(mode="after")
    def _names_agents_or_edges(self) -> Self:
        require_one_of(self, "agents", "edges")
        if self.edges and self.start:
            raise problem("only an agent has a start. Remove this key.", "start")
        return self

    def effects(self) -> dict[Setting, Any]:
        return {Setting.EDGE_ABSENCE: True} if self.edges else {Setting.ABSENCE: self.start or STARTS[0]}

    def targets(self, network: Network, key: str) -> Ints:
        return arcs_of_edges(self.edges, network.graph, key) if self.edges else super().targets(network, key)

    def subject(self, graph: Graph, key: str) -> Subject:
        return about_edges(self.edges, graph, key) if self.edges else super().subject(graph, key)
