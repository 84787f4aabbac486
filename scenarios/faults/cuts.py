"""`cut` and `partition`: edges that drop all that is sent over them."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults.base import FaultSection, Scene, Setting
from swaynet.scenarios.lookup import find_agents, find_arcs
from swaynet.scenarios.schema.values import AgentRef, Edge


class _Cutting(FaultSection):
    def effects(self, scene: Scene) -> dict[Setting, Any]:
        return {Setting.CUT: True}


class Cut(_Cutting):
    kind: Literal["cut"]
    edges: Annotated[list[Edge], Field(min_length=1)]

    def targets(self, scene: Scene) -> Ints:
        return scene.graph.whole_edges(find_arcs(scene.graph, self.edges, f"{scene.key}.edges"))


class Partition(_Cutting):
    """An agent that is in no group keeps all its edges."""

    kind: Literal["partition"]
    groups: Annotated[list[list[AgentRef]], Field(min_length=2)]

    def targets(self, scene: Scene) -> Ints:
        graph, key = scene.graph, f"{scene.key}.groups"
        group_of = np.full(graph.count, -1)
        for number, group in enumerate(self.groups):
            members = find_agents(graph, group, key)
            twice = members[group_of[members] >= 0]
            if len(twice):
                raise InputError(f"{key}: agent {graph.names[twice[0]]} is in two groups. Keep it in one.")
            group_of[members] = number
        one, other = group_of[graph.sender], group_of[graph.receiver]
        return np.flatnonzero((one != other) & (one >= 0) & (other >= 0))
