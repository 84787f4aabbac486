"""How the agents of a run behave. Times are in ticks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from swaynet.agents.rules.base import Rule, layout_of
from swaynet.agents.rules.layout import Reads
from swaynet.primitives.durations import Durations
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import FloatRows


@kernel
def decayed(a0: float, a1: float, clock: float) -> float:
    return a0 / (a1 + clock)


@kernel
def is_multiple(version: int, every: int) -> bool:
    """Whether `every` divides `version`, which 0 never does. The test for 1 spares most runs a division."""
    return every == 1 or (every > 0 and version % every == 0)


@dataclass(frozen=True)
class StepSize:
    """The step size γ = a0 / (a1 + clock), or the constant a0 when `a1` is None."""

    a0: float
    a1: float | None = None
    by_time: bool = False

    def at(self, clock: Any) -> Any:
        if self.a1 is None:
            return np.full(np.shape(clock), self.a0)
        return decayed(self.a0, self.a1, clock)


@dataclass(frozen=True)
class AgentSettings:
    initial: FloatRows
    step_size: StepSize
    batch: int
    compute_times: Durations
    rule: Rule
    sync: bool
    max_staleness: int | None
    timeout: int | None
    reuse: bool
    reuse_for: int | None

    @property
    def reads(self) -> Reads:
        return layout_of(self.rule).reads

    @property
    def waits(self) -> bool:
        return (self.sync or self.max_staleness is not None) and self.rule.send_every > 0
