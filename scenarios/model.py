"""The model: a scenario as the plain arrays and small frozen objects that engines and theory take."""

from dataclasses import dataclass, field
from typing import Any

from swaynet.agents.influence import Influence
from swaynet.agents.populations.custom import Population
from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.populations.logistic import Logistic
from swaynet.agents.settings import AgentSettings
from swaynet.network.links import Network
from swaynet.primitives.structs import Ints
from swaynet.scenarios.files.inputs import InputFile


@dataclass(frozen=True)
class Fault:
    """Agents that are down, or arcs that are cut, from tick `begins` up to tick `ends`."""

    crash: bool
    targets: Ints
    begins: int
    ends: int | None


@dataclass
class Remarks:
    """What the user should hear about a scenario: notes say how it was read, warnings what may be amiss."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Recording:
    events: str
    per_decade: int
    theta: bool
    every: int | None = None  # in ticks


@dataclass(frozen=True)
class Model:
    name: str
    seed: int
    steps: int | None
    until: int | None  # in ticks
    population: Gaussian | Logistic | Population
    influence: Influence
    agents: AgentSettings
    network: Network
    faults: list[Fault]
    recording: Recording
    remarks: Remarks
    filled_in: dict[str, Any]  # the scenario with every default, as a run stores it
    files: dict[str, InputFile]

    @property
    def count(self) -> int:
        return self.network.graph.count

    @property
    def dimension(self) -> int:
        return self.population.dimension
