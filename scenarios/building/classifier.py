"""A classifying population: examples split into training and test rows, scaled, and dealt to agents."""

import numpy as np

from swaynet.agents.populations.leaf import leaf_rows
from swaynet.agents.populations.logistic import Logistic
from swaynet.primitives.draws import SPLIT, generator
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_STATE, refuse_above
from swaynet.primitives.structs import FloatRows, Floats, Ints
from swaynet.scenarios.building.examples import Examples
from swaynet.scenarios.files.accounting import match_names
from swaynet.scenarios.schema.population import Classifying, Dirichlet, LeafSection, LogisticSection


def table_population(
    section: LogisticSection, examples: Examples, names: list[str], seed: int, notes: list[str]
) -> Logistic:
    rng = generator(seed, SPLIT)
    shuffled = rng.permutation(len(examples.labels))
    test, train = np.split(shuffled, [round(section.test_fraction * len(shuffled))])
    needed = 1 if section.partition == "pooled" else len(names)
    if len(train) < needed:
        raise InputError(
            f"population.partition: {len(train)} training rows are too few for {len(names)} agents. "
            'Use fewer agents, a smaller test_fraction, or partition = "pooled".'
        )
    if isinstance(section.partition, Dirichlet):
        owners = _dirichlet_owners(examples.labels[train], len(names), section.partition.dirichlet, rng)
    elif examples.groups is not None:
        owners = _group_owners(examples.group_names or [], names, notes)[examples.groups[train]]
    else:
        owners = np.arange(len(train)) % len(names)
    return _assemble(section, examples, train, test, None if section.partition == "pooled" else owners, names)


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
    return _assemble(section, examples, train, test, None if section.partition == "pooled" else owners, names)


def classifier_warnings(section: Classifying, population: Logistic, gains: Floats) -> list[str]:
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


def _assemble(
    section: Classifying, examples: Examples, train: Ints, test: Ints, owners: Ints | None, names: list[str]
) -> Logistic:
    if owners is None:
        start, stop = np.zeros(len(names), np.int64), np.full(len(names), len(train))
    else:
        train, sizes = train[np.argsort(owners, kind="stable")], np.bincount(owners, minlength=len(names))
        if not sizes.all():
            raise InputError(
                "population.partition: no training rows are left for "
                f"{first_few(names[agent] for agent in np.flatnonzero(sizes == 0))}. "
                "Use a smaller test_fraction, or a column with larger groups."
            )
        start, stop = np.cumsum(sizes) - sizes, np.cumsum(sizes)
    features = _prepared(section, examples.features, train)
    direction = examples.strategic * (-1.0 if section.response == "lower" else 1.0)
    ridge = np.full(len(direction), section.ridge)
    if section.intercept:
        features = np.column_stack([features, np.ones(len(features))])
        direction, ridge = np.append(direction, 0.0), np.append(ridge, 0.0)
    labels = examples.labels
    return Logistic(
        features[train], labels[train], start, stop, features[test], labels[test], direction, ridge
    )


def _prepared(section: Classifying, features: FloatRows, train: Ints) -> FloatRows:
    """The features, filled in and scaled by the training rows alone, so that the test rows leak nothing."""
    empty = np.isnan(features)
    means = np.nansum(features[train], axis=0) / np.maximum((~empty[train]).sum(axis=0), 1)
    features = np.where(empty, means, features)
    if not section.standardize:
        return features
    constant = np.ptp(features[train], axis=0) == 0
    return (features - means) / np.where(constant, np.inf, features[train].std(axis=0))


def _dirichlet_owners(labels: Floats, count: int, alpha: float, rng: np.random.Generator) -> Ints:
    """Each class is shared out in proportions drawn from Dirichlet(α), after one row for each agent."""
    owners = np.arange(len(labels))
    for label in (0, 1):
        rows = count + np.flatnonzero(labels[count:] == label)
        owners[rows] = rng.choice(count, len(rows), p=rng.dirichlet(np.full(count, alpha)))
    return owners


def _group_owners(groups: list[str], names: list[str], notes: list[str]) -> Ints:
    """Each group's agent: the one with its name or, if no name matches, the one in its place."""
    order = match_names(groups, names, "population.partition.by: the column")
    if len(groups) != len(names):
        raise InputError(
            f"population.partition.by: the column has {len(groups)} values, but there are {len(names)} "
            f"agents. Set agents.count = {len(groups)}."
        )
    if order is not None:
        return np.argsort(order)
    notes.append(
        f"population.partition.by: the column's values are not the agents' names, so they go by position: "
        f"{first_few((f'{group} to {name}' for group, name in zip(groups, names, strict=True)), 3)}."
    )
    return np.arange(len(groups))
