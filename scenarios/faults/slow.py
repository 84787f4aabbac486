"""`slow`: a computation that starts meanwhile takes `factor` times as long."""

from typing import Any, Literal

from swaynet.scenarios.faults.base import AgentFault, Setting
from swaynet.scenarios.schema.validation import Positive


class Slow(AgentFault):
    title = "slow spell of {}"

    kind: Literal["slow"]
    """A computation that starts meanwhile takes longer."""
    factor: Positive
    """How many times as long it takes."""

    def effects(self) -> dict[Setting, Any]:
        return {Setting.SLOWNESS: self.factor}
