"""The `logistic` and `leaf` populations."""

import numpy as np

from swaynet.agents.populations.leaf import leaf_rows
from swaynet.agents.populations.logistic import Logistic
from swaynet.primitives.draws import SPLIT, generator
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_STATE, refuse_above
from swaynet.primitives.structs import Floats
from swaynet.scenarios.building.examples import Examples
from swaynet.scenarios.building.splits import Split, dealt
from swaynet.scenarios.schema.population import LeafSection, LogisticSection


def leaf_population(section: LeafSection, names: list[str], seed: int) -> Logistic:
    """Each agent keeps `rows` rows to train on. Further ones join the common test rows."""
    count, each = len(names), round(section.rows / (1 - section.test_fraction))
    refuse_above(
        MAX_STATE, count * each * section.dimension, "population.rows", "numbers", "Use fewer rows or agents."
    )
    strategic = range(section.dimension) if section.strategic is None else section.strategic
    if not set(strategic) <= set(range(section.dimension)):
        raise InputError(
            f"population.strategic: there is no such column. Use indices from 0 to {section.dimension - 1}."
        )
    features, labels = leaf_rows(count, each, section.dimension, section.heterogeneity, seed)
    examples = Examples(features, labels, np.isin(np.arange(section.dimension), strategic))
    rows = np.arange(len(labels)).reshape(count, each)
    train, test = rows[:, : section.rows].ravel(), rows[:, section.rows :].ravel()
    owners = (
        train // each if section.partition == "own" else generator(seed, SPLIT).permutation(train // each)
    )
    split = dealt(train, test, None if section.partition == "pooled" else owners, names)
    return build_logistic(section, examples, split, "agents")


def logistic_warnings(
    section: LogisticSection | LeafSection, population: Logistic, gains: Floats
) -> list[str]:
    """Warns of scores and weights that would not mean what they seem to."""
    warnings = []
    for rows, labels in (("training", population.labels), ("test", population.test_labels)):
        if len(labels) and not np.ptp(labels):
            warnings.append(
                f"The {rows} rows hold no row of class {1 - labels[0]:.0f}, so the {rows} accuracy says "
                "little. Give more rows of that class, or try another seed or population.test_fraction."
            )
    if (
        section.intercept
        and population.direction.any()
        and gains.any()
        and np.allclose(gains, gains[0], atol=0)
    ):
        warnings.append(
            "population.intercept: every agent's rows shift alike, so the intercept absorbs the whole shift, "
            "and the other weights are those of no reaction. Leave it out, or give the agents unlike "
            "sensitivities."
        )
    return warnings


def build_logistic(
    section: LogisticSection | LeafSection, examples: Examples, split: Split, weighting: str
) -> Logistic:
    train, test, start, stop = split
    features, means = examples.filled(train)
    if section.standardize:
        constant = np.ptp(features[train], axis=0) == 0
        features = (features - means) / np.where(constant, np.inf, features[train].std(axis=0))
    direction = examples.direction(section.response)
    ridge = np.full(len(direction), section.ridge)
    if section.intercept:
        features = np.column_stack([features, np.ones(len(features))])
        direction, ridge = np.append(direction, 0.0), np.append(ridge, 0.0)
    labels, weights = examples.labels, split.weights(weighting)
    return Logistic(
        features[train], labels[train], start, stop, features[test], labels[test], direction, ridge, weights
    )
