"""What all faults have in common: when they hold, what they set, and how they describe themselves."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from swaynet.agents.populations.base import Population
from swaynet.network.description import Network
from swaynet.network.graph import Graph
from swaynet.network.pipes import PipeKind
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, IntRows, Ints
from swaynet.primitives.ticks import LAST_TICK, NEVER, to_ticks
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.impairments import NOBODY, Impairment, Trait
from swaynet.scenarios.lookup import find_agents, find_learners, matching_arcs
from swaynet.scenarios.schema.validation import Section, Time, Timespan, problem
from swaynet.scenarios.schema.values import AgentRefs

_MOST_SPANS = 2000


class Setting(StrEnum):
    """What a fault or a script can change: of arcs, from CRASH on of agents, and then of cables."""

    CUT, LOSS, DELAY, JITTER, BANDWIDTH = auto(), auto(), auto(), auto(), auto()
    TRACE, EDGE_ABSENCE, EDGE_CHURN = auto(), auto(), auto()
    CRASH, CHURN, SLOWNESS, COMPUTE_TIME, MEAN, SENSITIVITY = auto(), auto(), auto(), auto(), auto(), auto()
    LIE, ABSENCE, UPLINK, DOWNLINK = auto(), auto(), auto(), auto()
    CABLE_CUT, CABLE_CHURN, CABLE_LOSS, CABLE_DELAY, CABLE_BANDWIDTH = auto(), auto(), auto(), auto(), auto()


CHURNS = (Setting.CHURN, Setting.EDGE_CHURN, Setting.CABLE_CHURN)
RATES = {
    Setting.BANDWIDTH: PipeKind.LINK,
    Setting.UPLINK: PipeKind.UPLINK,
    Setting.DOWNLINK: PipeKind.DOWNLINK,
    Setting.CABLE_BANDWIDTH: PipeKind.CABLE,
}
_CUTS = Trait.DROPS_MESSAGES | Trait.CUTS_EDGES
_TRAITS = {
    **dict.fromkeys((Setting.CUT, Setting.CABLE_CUT), _CUTS | Trait.SILENCES),
    **dict.fromkeys((Setting.EDGE_CHURN, Setting.CABLE_CHURN), _CUTS | Trait.COMES_AND_GOES),
    **dict.fromkeys((Setting.DELAY, Setting.JITTER, Setting.CABLE_DELAY), Trait.DELAYS_MESSAGES),
    **dict.fromkeys(RATES, Trait.LIMITS_CAPACITY),
    Setting.CRASH: Trait.DROPS_MESSAGES | Trait.STOPS_AGENTS | Trait.SILENCES,
    Setting.CHURN: Trait.DROPS_MESSAGES | Trait.STOPS_AGENTS | Trait.COMES_AND_GOES,
    Setting.SLOWNESS: Trait.SLOWS_AGENTS,
    Setting.COMPUTE_TIME: Trait.SLOWS_AGENTS,
    Setting.MEAN: Trait.MOVES_TARGET,
    Setting.SENSITIVITY: Trait.MOVES_TARGET,
    Setting.LIE: Trait.FALSIFIES,
    Setting.TRACE: Trait.REPLAYS,
    Setting.EDGE_ABSENCE: Trait.CHANGES_MEMBERS | Trait.REMOVES_EDGES,
    Setting.ABSENCE: Trait.CHANGES_MEMBERS | Trait.REMOVES_EDGES | Trait.STOPS_AGENTS,
}


def traits_of(effects: Mapping[Setting, Any]) -> Trait:
    """Returns what it does to set these values."""
    loss = effects.get(Setting.LOSS) or effects.get(Setting.CABLE_LOSS)
    traits = Trait.DROPS_MESSAGES if loss else Trait.NONE
    if loss == 1:
        traits |= Trait.SILENCES
    for setting in effects:
        traits |= _TRAITS.get(setting, Trait.NONE)
    return traits


@dataclass(frozen=True)
class Fault:
    """A fault as the engine takes it.

    `effects` hold for the `targets` from tick `begins` up to tick `ends`, and again after each `every`.
    With `spells`, rows of two ticks from `begins` and a target, they hold only between those.
    Under churn, targets with the same number in `owners` fail as one.
    """

    kind: str
    traits: Trait
    targets: Ints
    effects: Mapping[Setting, Any]
    begins: int
    ends: int | None
    every: int | None = None
    spells: IntRows | None = None
    owners: Ints | None = None

    def switches(self) -> Iterator[tuple[int, bool, Ints]]:
        """Yields in order each tick at which it switches, whether it ends there, and for which targets."""
        turn = [
            (0, False, self.targets),
            (NEVER if self.ends is None else self.ends - self.begins, True, self.targets),
        ]
        if self.spells is not None:
            both = [(int(row[ends]), bool(ends), row[2:]) for row in self.spells for ends in (0, 1)]
            turn = sorted(both, key=lambda switch: switch[:2])
        for start in range(self.begins, LAST_TICK + 1, self.every or NEVER) if turn else ():
            yield from (
                (start + tick, ends, targets) for tick, ends, targets in turn if start + tick <= LAST_TICK
            )

    def pipe_rates(self, network: Network) -> dict[int, float]:
        """Returns the rate that it sets for each pipe."""
        return {
            network.pipes[RATES[setting]].start + target: rate
            for setting, rate in self.effects.items()
            if setting in RATES
            for target in self.targets.tolist()
        }

    @property
    def is_on_cables(self) -> bool:
        return any(setting.startswith("cable_") for setting in self.effects)

    @property
    def silences_for_good(self) -> bool:
        return Trait.SILENCES in self.traits and self.ends is None

    @property
    def recurs(self) -> bool:
        """Whether it keeps switching for ever."""
        return self.every is not None or (Trait.COMES_AND_GOES in self.traits and self.ends is None)


class Subject(NamedTuple):
    """Whom a fault touches: in words, the agents that it singles out, and any arcs and pipes."""

    words: str
    agents: Ints
    arcs: Ints | None = None
    pipes: tuple[str, ...] = ()


class FaultSection(Section):
    """A row of [[faults]]. A kind gives its keys, `title`, `effects`, `targets` and `subject`."""

    title: ClassVar[str]  # with {} for the subject's words
    durations: ClassVar[tuple[str, ...]] = ()  # its own keys that say how long its spells last

    kind: str
    """Which fault it is."""
    at: Time = 0.0
    """The time at which it begins."""
    until: Time | None = None
    """The time at which it ends: by default never."""
    lasting: Timespan | None = None
    """How long it lasts, in place of `until`, so that `at` can be varied alone."""
    every: Time | None = None
    """The period with which it repeats from `at` on."""

    @model_validator(mode="after")
    def _ends_after_it_begins(self) -> Self:
        if self.until is not None and self.lasting is not None:
            raise problem("it says the same as until. Remove one of the two.", "lasting")
        if self.until is not None and self.until <= self.at:
            raise problem(
                f"{self.until} is not after at = {self.at}. Give the time at which it ends.", "until"
            )
        return self

    def effects(self) -> dict[Setting, Any]:
        """Returns what it sets while it holds."""
        raise NotImplementedError

    def targets(self, network: Network, key: str) -> Ints:
        """Returns the arcs, agents or cables for which it sets that."""
        raise NotImplementedError

    def subject(self, graph: Graph, key: str) -> Subject:
        raise NotImplementedError

    def check(self, population: Population, key: str) -> None:
        """Refuses values that do not fit the rest of the scenario."""

    @property
    def traits(self) -> Trait:
        return traits_of(self.effects())

    @property
    def lasts(self) -> bool:
        """Whether it never ends, or keeps coming back."""
        return self.end == math.inf or self.every is not None

    @property
    def cycle(self) -> float:
        """The time that its changes take to come round, or 0."""
        return self.every or sum(getattr(self, name) for name in self.durations)

    @property
    def end(self) -> float:
        return self.until or self.at + (self.lasting or math.inf)

    def spans(self, last: float) -> FloatRows:
        """Returns a row of start and end for each time that it holds up to `last`. Too many become one."""
        repeats = int((last - self.at) // self.every) + 1 if self.every else 1
        if repeats > _MOST_SPANS:
            return np.array([[self.at, last]])
        shifts = np.arange(repeats)[:, None] * (self.every or 0)
        return np.minimum(np.array([self.at, self.end]) + shifts, last)

    def holds(self, ticks: Ints) -> np.ndarray:
        """Tells for each tick whether it is in force once all of that instant has happened."""
        begins, ends, every = self.timing(self.kind)
        since = (ticks - begins) % every if every else ticks - begins
        return (ticks >= begins) & (since < (NEVER if ends is None else ends - begins))

    def rescaled(self, share: float) -> Self:
        """Returns the same fault in a run that is `share` times as long."""
        times = {name: getattr(self, name) for name in ("at", "until", "lasting", "every", *self.durations)}
        return self.model_copy(update={name: time * share for name, time in times.items() if time})

    def from_the_start(self) -> Self:
        """Returns the same fault, begun at once. One that repeats keeps its place in its period."""
        at = self.at % self.every if self.every else 0.0
        return self.model_copy(update={"at": at, "until": self.until and self.until - self.at + at})

    def describe(self, graph: Graph, key: str) -> "FaultImpairment":
        words, agents, arcs, pipes = self.subject(graph, key)
        title = ("the repeated " if self.every else "the ") + self.title.format(words)
        return FaultImpairment(key, title, {key: None}, self.traits, agents, arcs, pipes=pipes, fault=self)

    def build(self, network: Network, population: Population, key: str, inputs: Inputs) -> Fault:
        timing, targets = self.timing(key), np.unique(self.targets(network, key))
        self.check(population, key)
        return Fault(self.kind, self.traits, targets, self.effects(), *timing)

    def timing(self, key: str) -> tuple[int, int | None, int | None]:
        """Returns the ticks at which it begins and ends, and its period."""
        begins, every = to_ticks(self.at), None if self.every is None else to_ticks(self.every)
        ends = None if self.until is None else to_ticks(self.until)
        if self.lasting is not None:
            ends = min(begins + max(to_ticks(self.lasting), 1), LAST_TICK + 1)
        if every is not None and ends is None:
            raise InputError(f"{key}.every: a fault that never ends cannot repeat. Give it until or lasting.")
        if every is not None and ends is not None and every <= ends - begins:
            raise InputError(
                f"{key}.every: the fault lasts {self.end - self.at:g}, so it cannot "
                f"repeat every {self.every:g}. Give a longer period, or an earlier end."
            )
        return begins, ends, every


@dataclass(frozen=True, eq=False, kw_only=True)
class FaultImpairment(Impairment):
    """An impairment that holds for a while. Its `fault` says when."""

    fault: FaultSection


class AgentFault(FaultSection):
    """A fault that acts on agents: by default on all but a server."""

    can_strike_a_server: ClassVar[bool] = False

    agents: AgentRefs | None = None
    """The agent or agents that it acts on: by default all but a server."""

    def targets(self, network: Network, key: str) -> Ints:
        find = find_agents if self.can_strike_a_server and self.agents is not None else find_learners
        return find(network.graph, self.agents, f"{key}.agents")

    def subject(self, graph: Graph, key: str) -> Subject:
        agents = NOBODY if self.agents is None else find_agents(graph, self.agents, key)
        return Subject(graph.named(agents) if len(agents) else "all agents", agents)


def directions(graph: Graph, sender: Any, receiver: Any, key: str) -> Subject:
    """Returns the arcs from any `sender` to any `receiver`, where None stands for everyone."""
    senders, receivers = (
        NOBODY if end is None else find_agents(graph, end, key) for end in (sender, receiver)
    )
    ends = [
        f"{word} {graph.named(some)}" for word, some in (("from", senders), ("to", receivers)) if len(some)
    ]
    involved = np.array(list(dict.fromkeys([*receivers, *senders])), np.int64)
    arcs = np.unique(matching_arcs(graph, sender, receiver, key))
    return Subject("on the way " + " ".join(ends) if ends else "on every link", involved, arcs)
