"""The `leaf` population."""

from functools import partial
from typing import Annotated, Literal

import numpy as np

from swaynet.agents.populations.leaf import leaf_rows
from swaynet.agents.populations.logistic import Logistic
from swaynet.network.graph import Graph
from swaynet.primitives.draws import SPLIT, generator
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_STATE, refuse_above
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.populations.base import Plan
from swaynet.scenarios.populations.logistic import WithLogisticLoss
from swaynet.scenarios.populations.rows.examples import Examples
from swaynet.scenarios.populations.rows.splits import dealt
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.validation import Count, NonNegative, word


class LeafSection(WithLogisticLoss):
    """Logistic regression on generated rows, with a distribution of its own for each agent."""

    kind: Literal["leaf"]
    """The synthetic rows of LEAF (Caldas et al., 2019)."""
    dimension: Count = 100
    """How many features a row has."""
    rows: Count = 100
    """How many training rows are made for each agent."""
    heterogeneity: NonNegative = 1.0
    """The deviation of the agents' centres: the larger it is, the more their rows differ."""
    partition: Annotated[str, word("own", "even", "pooled")] = "own"
    """Whether each agent keeps its `own` rows, gets an `even` share of everyone's, or has all `pooled`."""

    def plan(self, seed: int, agents: AgentsSection, inputs: Inputs) -> Plan:
        return Plan(self.dimension + self.intercept, partial(self._build, seed))

    def _build(self, seed: int, graph: Graph) -> Logistic:
        """Makes `rows` rows for each agent to train on. Further ones join the common test rows."""
        count, each, dimension = graph.count, round(self.rows / (1 - self.test_fraction)), self.dimension
        refuse_above(
            MAX_STATE, count * each * dimension, "population.rows", "numbers", "Use fewer rows or agents."
        )
        strategic = range(dimension) if self.strategic is None else self.strategic
        if not set(strategic) <= set(range(dimension)):
            raise InputError(
                f"population.strategic: there is no such column. Use indices from 0 to {dimension - 1}."
            )
        features, labels = leaf_rows(count, each, dimension, self.heterogeneity, seed)
        examples = Examples(features, labels, np.isin(np.arange(dimension), strategic))
        rows = np.arange(len(labels)).reshape(count, each)
        train, test = rows[:, : self.rows].ravel(), rows[:, self.rows :].ravel()
        owners = (
            train // each if self.partition == "own" else generator(seed, SPLIT).permutation(train // each)
        )
        split = dealt(train, test, None if self.partition == "pooled" else owners, graph.names)
        return self.logistic_of(examples, split.validating(self.validation_fraction, seed), "agents")
