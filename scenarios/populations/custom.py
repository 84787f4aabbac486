"""The `custom` population: an instance of a user's class."""

from typing import Literal

from swaynet.agents.parameters import own_copy
from swaynet.agents.populations.base import Population
from swaynet.agents.user_code import overrides
from swaynet.primitives.arguments import refusal
from swaynet.primitives.errors import InputError
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.populations.base import Plan, PopulationSection, Sensitivity
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.rules import UsersObject, require_whole, users_instance


class CustomSection(UsersObject, PopulationSection):
    """A population of your own. Its class's parameters are further keys."""

    depends_on_seed = False

    kind: Literal["custom"]
    """An instance of your own subclass of `sw.Population`."""
    sensitivity: Sensitivity = 1.0
    """As for any population, but by default 1, so that your class gets the decision itself as the shift."""

    def plan(self, seed: int, agents: AgentsSection, inputs: Inputs) -> Plan:
        population = users_instance(self.model, Population, "population")
        name, by_batch = type(population).__name__, overrides(population, Population.batch_gradient)
        singly = overrides(population, Population.sample) and overrides(population, Population.gradient)
        if not (singly or by_batch):
            raise InputError(
                f"population.model: {name} needs both a sample() and a gradient(), or a batch_gradient()."
            )
        if not callable(population.loss):
            raise refusal(population.loss, f"{name}.loss", "a method loss(self, theta, sample), or rename it")
        dimension = require_whole(population, "dimension", 1)
        # A copy, so that nothing carries over from one run to the next.
        return Plan(dimension, lambda graph: own_copy(population), sample_size=0 if by_batch else None)
