"""`shift`: populations have another mean or sensitivity for the updates meanwhile."""

from typing import Any, Literal

from swaynet.agents.populations.base import Population
from swaynet.primitives.errors import InputError
from swaynet.scenarios.faults.base import AgentFault, Setting
from swaynet.scenarios.schema.validation import Number
from swaynet.scenarios.schema.values import NumberOrVector


class Shift(AgentFault):
    title = "shift at {}"

    kind: Literal["shift"]
    """Populations have another mean or sensitivity for the updates meanwhile."""
    mean: NumberOrVector | None = None
    """The mean of a gaussian or pricing population meanwhile: a number or a vector."""
    sensitivity: Number | None = None
    """The sensitivity meanwhile."""

    def check(self, population: Population, key: str) -> None:
        dimension = population.dimension
        if self.mean is None and self.sensitivity is None:
            raise InputError(f"{key}: it changes nothing. Give it a mean or a sensitivity.")
        if self.mean is not None and population.linear_model() is None:
            raise InputError(
                f"{key}.mean: only a gaussian or pricing population has a mean. Shift its sensitivity."
            )
        if isinstance(self.mean, list) and len(self.mean) != dimension:
            raise InputError(
                f"{key}.mean: {len(self.mean)} numbers, where a decision has {dimension}. Give that many."
            )

    def effects(self) -> dict[Setting, Any]:
        given = {Setting.MEAN: self.mean, Setting.SENSITIVITY: self.sensitivity}
        return {setting: value for setting, value in given.items() if value is not None}
