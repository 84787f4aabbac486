"""How the agents of a run behave. Times are in ticks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from swaynet.agents.lies.defences import Defence
from swaynet.agents.rules.base import Rule, layout_of
from swaynet.agents.rules.layout import Reads
from swaynet.primitives.durations import Durations
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import FloatRows, Floats, Ints


@kernel
def decayed(a0: float, a1: float, power: float, clock: float) -> float:
    return a0 / (a1 + clock) if power == 1 else a0 / (a1 + clock) ** power


@kernel
def dropped(step_size: Any, drops: Floats, factor: float, clock: Any) -> Any:
    for place in range(len(drops)):
        step_size = step_size * factor ** (1.0 * (clock > drops[place]))
    return step_size


@kernel
def is_multiple(version: int, every: int) -> bool:
    """Tells whether `every` divides `version`, which 0 never does. Testing for 1 spares a division."""
    return every == 1 or (every > 0 and version % every == 0)


@dataclass(frozen=True)
class StepSize:
    """γ = a0 / (a1 + clock)^power, or a0 when `a1` is None, times `factor` for each drop that is past."""

    a0: float
    a1: float | None = None
    by_time: bool = False
    power: float = 1.0
    drops: tuple[float, ...] = ()
    factor: float = 1.0

    @property
    def is_constant(self) -> bool:
        return self.a1 is None and not self.drops

    @property
    def is_the_papers(self) -> bool:
        """Whether it is constant or a0 / (a1 + clock), for which the theory has closed forms."""
        return self.power == 1 and not self.drops

    def at(self, clock: Any) -> Any:
        plain = (
            np.full(np.shape(clock), self.a0)
            if self.a1 is None
            else decayed(self.a0, self.a1, self.power, clock)
        )
        return dropped(plain, np.array(self.drops), self.factor, clock)


@dataclass(frozen=True)
class AgentSettings:
    initial: FloatRows  # its type, of 32 or 64 bits, is that of all decisions and messages
    step_size: StepSize
    batch: int
    compute_times: Durations
    rule: Rule
    sync: bool
    max_staleness: int | None
    timeout: int | None
    reuse: bool
    reuse_for: int | None
    defence: Defence | None = None
    guards_against: Ints | None = None  # how many liars, for each agent

    @property
    def fewest_messages(self) -> Ints:
        """How many each agent's defence needs in an update."""
        none = np.zeros(len(self.initial), np.int64)
        if self.defence is None or self.guards_against is None:
            return none
        return none + self.defence.fewest_messages(self.guards_against)

    @property
    def precision(self) -> int:
        """The bits of each number."""
        return 8 * self.initial.itemsize

    @property
    def reads(self) -> Reads:
        return layout_of(self.rule).reads

    @property
    def waits(self) -> bool:
        return (self.sync or self.max_staleness is not None) and self.rule.send_every > 0
