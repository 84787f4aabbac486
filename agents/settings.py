"""How the agents of a run behave. Times are in ticks."""

from dataclasses import dataclass

import numpy as np

from swaynet.agents.lies.defences import Defence
from swaynet.agents.optimizers.base import Optimizer
from swaynet.agents.protocols.base import Protocol
from swaynet.agents.rules.base import Rule, layout_of
from swaynet.agents.rules.layout import Reads
from swaynet.agents.step_size import StepSize
from swaynet.primitives.durations import Durations
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import FloatRows, Ints


@kernel
def is_multiple(version: int, every: int) -> bool:
    """Tells whether `every` divides `version`, which 0 never does. Testing for 1 spares a division."""
    return every == 1 or (every > 0 and version % every == 0)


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
    optimizer: Optimizer | None = None  # None is plain SGD
    defence: Defence | None = None
    guards_against: Ints | None = None  # how many liars, for each agent
    protocol: Protocol | None = None  # with one, the `rule` is `NoRule`
    outer: Optimizer | None = None  # the protocol's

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
