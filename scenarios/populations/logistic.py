"""The `logistic` population, and what `leaf` shares with it."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import PlainValidator, StrictBool

from swaynet.agents.populations.base import Population
from swaynet.agents.populations.logistic import Logistic
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError, brief
from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.populations.base import Plan
from swaynet.scenarios.populations.rows.examples import Examples, read_examples, two_classes
from swaynet.scenarios.populations.rows.keys import Classifying, FromFile
from swaynet.scenarios.populations.rows.splits import Split, split_examples
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.validation import problem

_SPAMBASE = "https://archive.ics.uci.edu/dataset/94/spambase"


class WithLogisticLoss(Classifying):
    """What `logistic` and `leaf` share."""

    intercept: StrictBool = False
    """Whether a decision has a further number for a constant, which is neither shifted nor penalised."""

    def logistic_of(self, examples: Examples, split: Split, weighting: str) -> Logistic:
        train, test, start, stop = split
        features, means = examples.filled(train)
        if self.standardize:
            constant = np.ptp(features[train], axis=0) == 0
            features = (features - means) / np.where(constant, np.inf, features[train].std(axis=0))
        direction = examples.direction(self.response)
        ridge = np.full(len(direction), self.ridge)
        if self.intercept:
            features = np.column_stack([features, np.ones(len(features))])
            direction, ridge = np.append(direction, 0.0), np.append(ridge, 0.0)
        labels, weights = examples.labels, split.weights(weighting)
        return Logistic(
            features[train],
            labels[train],
            start,
            stop,
            features[test],
            labels[test],
            direction,
            ridge,
            weights,
        )

    def has_test_rows(self, population: Population) -> bool:
        return isinstance(population, Logistic) and len(population.test_labels) > 0

    def warnings(self, population: Population, gains: Floats) -> list[str]:
        """Warns of scores and weights that would not mean what they seem to."""
        rows, warnings = population.labelled_rows(), []
        assert rows is not None
        for use, labels in (("training", rows.labels), ("test", rows.test_labels)):
            if len(labels) and not np.ptp(labels):
                warnings.append(
                    f"The {use} rows hold no row of class {1 - labels[0]:.0f}, so the {use} accuracy says "
                    "little. Give more rows of that class, or try another seed or population.test_fraction."
                )
        if self.intercept and rows.direction.any() and gains.any() and np.allclose(gains, gains[0], atol=0):
            warnings.append(
                "population.intercept: every agent's rows shift alike, so the intercept absorbs the whole "
                "shift, and the other weights are those of no reaction. Leave it out, or give the agents "
                "unlike sensitivities."
            )
        return warnings


def _classes(value: Any) -> Any:
    """Returns a label or a list of them, with numbers as floats."""
    listed = value if isinstance(value, list) else [value]
    if not listed or not all(isinstance(label, int | float | str) for label in listed):
        raise problem(f"got {brief(value)}. Give the label of class 1, or a list of such labels.")
    labels = [float(label) if type(label) is int else label for label in listed]
    return labels if isinstance(value, list) else labels[0]


class LogisticSection(FromFile, WithLogisticLoss):
    """Logistic regression on the rows of a table, which move with the shift."""

    kind: Literal["logistic"]
    """A table's rows in two classes, under the logistic loss."""
    positive: Annotated[Any, PlainValidator(_classes)] = None
    """The label of class 1, or a list of its labels: by default 1, yes or true."""

    def examples(self, inputs: Inputs) -> Examples:
        if self.file is None:
            raise InputError(
                "population.file: a logistic population needs a table. Give one with "
                f"`population.file=PATH`. The `spam` preset is made for spambase.data, from {_SPAMBASE}"
            )
        return read_examples(self, inputs, partial(two_classes, self.positive))

    def plan(self, seed: int, agents: AgentsSection, inputs: Inputs) -> Plan:
        examples = self.examples(inputs)

        def build(graph: Graph) -> Logistic:
            split = split_examples(self, examples, graph.names, seed, inputs.notes, by_class=False)
            return self.logistic_of(examples, split, self.weighting)

        return Plan(examples.features.shape[1] + self.intercept, build, agent_names=examples.group_names)
