"""What all faults have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from swaynet.agents.populations.base import Population
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import to_ticks
from swaynet.scenarios.lookup import find_agents
from swaynet.scenarios.schema.validation import Section, Time, problem
from swaynet.scenarios.schema.values import AgentRefs


class Setting(StrEnum):
    """What a fault or a script can change: of arcs, and from CRASH on of agents."""

    CUT, LOSS, DELAY, JITTER, BANDWIDTH = auto(), auto(), auto(), auto(), auto()
    CRASH, CHURN, SLOWNESS, COMPUTE_TIME, MEAN, SENSITIVITY = auto(), auto(), auto(), auto(), auto(), auto()


@dataclass(frozen=True)
class Fault:
    """`effects` hold for the `targets` from tick `begins` up to tick `ends`, and again after each `every`."""

    kind: str
    targets: Ints
    effects: Mapping[Setting, Any]
    begins: int
    ends: int | None
    every: int | None = None

    @property
    def crashes(self) -> bool:
        return Setting.CRASH in self.effects or Setting.CHURN in self.effects

    @property
    def drops_messages(self) -> bool:
        return self.crashes or Setting.CUT in self.effects or bool(self.effects.get(Setting.LOSS))

    @property
    def silences_for_good(self) -> bool:
        total = (
            Setting.CUT in self.effects
            or Setting.CRASH in self.effects
            or self.effects.get(Setting.LOSS) == 1
        )
        return total and self.ends is None

    @property
    def recurs(self) -> bool:
        """Whether it keeps switching for ever."""
        return self.every is not None or (Setting.CHURN in self.effects and self.ends is None)


class Scene(NamedTuple):
    """What a fault acts on, and its key for messages."""

    graph: Graph
    population: Population
    key: str


class FaultSection(Section):
    kind: str
    at: Time = 0.0
    until: Time | None = None
    every: Time | None = None

    @model_validator(mode="after")
    def _ends_after_it_begins(self) -> Self:
        if self.until is not None and self.until <= self.at:
            raise problem(
                f"{self.until} is not after at = {self.at}. Give the time at which it ends.", "until"
            )
        return self

    def targets(self, scene: Scene) -> Ints:
        raise NotImplementedError

    def effects(self, scene: Scene) -> dict[Setting, Any]:
        raise NotImplementedError

    def build(self, scene: Scene) -> Fault:
        begins, every = to_ticks(self.at), None if self.every is None else to_ticks(self.every)
        ends = None if self.until is None else to_ticks(self.until)
        if every is not None and ends is None:
            raise InputError(f"{scene.key}.every: a fault that never ends cannot repeat. Give it an until.")
        if every is not None and ends is not None and every <= ends - begins:
            raise InputError(
                f"{scene.key}.every: the fault lasts {(self.until or 0) - self.at:g}, so it cannot "
                f"repeat every {self.every:g}. Give a longer period, or an earlier until."
            )
        return Fault(self.kind, np.unique(self.targets(scene)), self.effects(scene), begins, ends, every)


class AgentFault(FaultSection):
    """One that acts on agents: by default on all."""

    agents: AgentRefs | None = None

    def targets(self, scene: Scene) -> Ints:
        if self.agents is None:
            return np.arange(scene.graph.count)
        return find_agents(scene.graph, self.agents, f"{scene.key}.agents")
