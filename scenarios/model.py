"""The model: a scenario as the plain arrays and small frozen objects that engines and theory take."""

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from swaynet.agents.influence import Influence
from swaynet.agents.lies.attacks import Attack
from swaynet.agents.populations.base import Population
from swaynet.agents.settings import AgentSettings
from swaynet.network.description import Network
from swaynet.primitives.code_digest import read_code
from swaynet.primitives.limits import LARGE_VECTOR
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import NEVER
from swaynet.scenarios.faults import Fault, Setting
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.impairments import NOBODY, Trait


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
    agent_scores: bool = False
    judged: Ints | None = None
    during: tuple[int, int] | None = None
    marks: tuple[int, ...] = ()  # further ticks of the grid, in order

    def next_row(self, tick: int) -> int:
        """Returns the first tick from this one on that has a row of the grid."""
        start, end = self.during or (0, NEVER)
        if not self.every or tick > end:
            return NEVER
        marked = self.marks[bisect_left(self.marks, tick) :][:1]
        return min(start + max(-((start - tick) // self.every), 0) * self.every, end, *marked)


@dataclass(frozen=True)
class Model:
    name: str
    seed: int
    steps: int | None
    until: int | None  # in ticks
    population: Population
    influence: Influence
    agents: AgentSettings
    network: Network
    faults: list[Fault]
    recording: Recording
    remarks: Remarks
    filled_in: dict[str, Any]  # the scenario with every default, as a run stores it
    files: dict[str, InputFile]
    users_code: tuple[object, ...] = ()
    # Why its files give other values than they gave the releases that wrote formats 1 to 3. Mostly empty.
    read_differently: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        return self.network.graph.count

    @property
    def learners(self) -> int:
        """How many agents have a population and make updates: all but a server."""
        return self.network.graph.learners

    @property
    def dimension(self) -> int:
        return self.population.dimension

    @cached_property
    def code_digest(self) -> str | None:
        """Stands for the user's code. It is empty without any, and None where that cannot be read."""
        if not self.users_code:
            return ""
        reading = read_code(self.users_code)
        return None if reading.obstacle else reading.digest

    @property
    def has_large_decisions(self) -> bool:
        """Whether its decisions are kept out of the summary and the rows of metrics."""
        return self.dimension > LARGE_VECTOR and bool(self.population.batch_evaluator())

    @property
    def has_pipes(self) -> bool:
        return self.network.has_pipes or bool(self.faults_that(Trait.LIMITS_CAPACITY))

    @property
    def attacks(self) -> dict[int, Attack]:
        """The attack of each fault that lies, by the fault's number."""
        effects = enumerate(fault.effects for fault in self.faults)
        return {number: effect[Setting.LIE] for number, effect in effects if Setting.LIE in effect}

    @cached_property
    def liars(self) -> Ints:
        return reduce(np.union1d, (fault.targets for fault in self.faults_on(Setting.LIE)), NOBODY)

    @cached_property
    def judged(self) -> Ints:
        """The agents that metrics, scores and points are about: honest, present, and named if any are."""
        named = (
            np.arange(self.learners) if self.recording.judged is None else np.unique(self.recording.judged)
        )
        honest = named[~np.isin(named, self.liars)] if len(self.liars) else named
        present = honest[~np.isin(honest, list(self.influence.absent))] if self.influence.absent else honest
        return present if len(present) else honest

    def judge_anew(self) -> None:
        """Takes note that agents have come or gone."""
        vars(self).pop("judged", None)

    @property
    def judges_all(self) -> bool:
        return len(self.judged) == self.learners

    def of_judged(self, rows: Any) -> Any:
        """Returns the judged agents' rows of an array that has one for each agent."""
        return rows if self.judges_all else rows[self.judged]

    def judged_population(self) -> tuple[Population, Floats]:
        """Returns the population of the judged agents alone, and their gains."""
        population = self.population if self.judges_all else self.population.of_agents(self.judged)
        return population, self.of_judged(self.influence.gains)

    def faults_on(self, *settings: Setting) -> list[Fault]:
        """Returns those that set any of these."""
        return [fault for fault in self.faults if not fault.effects.keys().isdisjoint(settings)]

    def faults_that(self, traits: Trait) -> list[Fault]:
        """Returns those with any of these traits."""
        return [fault for fault in self.faults if fault.traits & traits]
