"""Splits examples into training and test rows, and deals the training rows to agents."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from swaynet.primitives.draws import SPLIT, generator
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.structs import Floats, Ints
from swaynet.scenarios.files.accounting import match_names
from swaynet.scenarios.populations.rows.examples import Examples
from swaynet.scenarios.populations.rows.keys import Dirichlet, FewClasses

DRAWN_TEST_ROWS = (
    "Each seed draws its own test rows, so rows that one seed tunes on are test rows of another. "
    "Set population.split_seed to keep them apart."
)


class Dealing(Protocol):
    """The keys that say how rows are split and dealt."""

    partition: Any
    split_seed: int | None
    test_fraction: float
    validation_fraction: float | None


class Split(NamedTuple):
    """Agent i has the examples train[start[i]:stop[i]]."""

    train: Ints
    test: Ints
    start: Ints
    stop: Ints

    def weights(self, weighting: str) -> Floats:
        """Returns what each agent's gradient is multiplied by."""
        sizes = self.stop - self.start
        return sizes / sizes.mean() if weighting == "rows" else np.ones(len(sizes))

    def validating(self, share: float | None, seed: int) -> "Split":
        """Returns it with a `share` of the training rows as test rows. Each agent keeps at least one."""
        if not share:
            return self
        spare = generator(seed, SPLIT, 1).permutation(np.setdiff1d(np.arange(len(self.train)), self.start))
        if not len(spare):
            raise InputError(
                "population.validation_fraction: no agent has a training row to spare. Use fewer agents."
            )
        is_kept = np.ones(len(self.train), bool)
        is_kept[spare[: max(round(share * len(self.train)), 1)]] = False
        before = np.concatenate([[0], np.cumsum(is_kept)])
        return Split(self.train[is_kept], self.train[~is_kept], before[self.start], before[self.stop])


def split_examples(
    section: Dealing, examples: Examples, names: list[str], seed: int, notes: list[str], by_class: bool
) -> Split:
    """Deals the rows to the agents with these `names`. `by_class` holds out a share of each class."""
    rng = generator(seed if section.split_seed is None else section.split_seed, SPLIT)
    train, test = _held_out(section, examples, rng, by_class)
    if section.validation_fraction and section.split_seed is None and len(test) and not examples.test_rows:
        notes.append(DRAWN_TEST_ROWS)
    partition, count = section.partition, len(names)
    if len(train) < (1 if partition == "pooled" else count):
        raise InputError(
            f"population.partition: {len(train)} training rows are too few for {count} agents. "
            'Use fewer agents, a smaller test_fraction, or partition = "pooled".'
        )
    if examples.owners is not None:
        owners = _given_owners(section, examples.owners, count)[train]
    elif isinstance(partition, Dirichlet):
        owners = _dirichlet_owners(
            examples.labels[train], len(examples.classes), count, partition.dirichlet, rng
        )
    elif isinstance(partition, FewClasses):
        owners = _owners_of_few_classes(examples.labels[train], count, partition.classes, rng)
    elif examples.groups is not None:
        owners = _group_owners(examples.group_names or [], names, notes)[examples.groups[train]]
    else:
        owners = np.arange(len(train)) % count
    split = dealt(train, test, None if partition == "pooled" else owners, names)
    return split.validating(section.validation_fraction, seed)


def dealt(train: Ints, test: Ints, owners: Ints | None, names: list[str]) -> Split:
    """Returns the split in which each training row has this owner. With None, all agents have all rows."""
    if owners is None:
        return Split(train, test, np.zeros(len(names), np.int64), np.full(len(names), len(train)))
    sizes = np.bincount(owners, minlength=len(names))
    if not sizes.all():
        raise InputError(
            "population.partition: no training rows are left for "
            f"{first_few(names[agent] for agent in np.flatnonzero(sizes == 0))}. "
            "Use a smaller test_fraction, or a column with larger groups."
        )
    return Split(train[np.argsort(owners, kind="stable")], test, np.cumsum(sizes) - sizes, np.cumsum(sizes))


def _held_out(
    section: Dealing, examples: Examples, rng: np.random.Generator, by_class: bool
) -> tuple[Ints, Ints]:
    """Returns the training rows, shuffled, and the test rows."""
    count = len(examples.labels) - (examples.test_rows or 0)
    shuffled = rng.permutation(count)
    if examples.test_rows is not None:
        return shuffled, np.arange(count, len(examples.labels))
    is_test = np.zeros(count, bool)
    if by_class:
        for places in _places_by_class(examples.labels[shuffled]):
            is_test[places[: round(section.test_fraction * len(places))]] = True
    else:
        is_test[: round(section.test_fraction * count)] = True
    return shuffled[~is_test], shuffled[is_test]


def _places_by_class(labels: np.ndarray) -> list[Ints]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _given_owners(section: Dealing, owners: Ints, count: int) -> Ints:
    if owners.max() + 1 != count:
        raise InputError(
            f"population.data: it has rows for {owners.max() + 1:,} agents, but there are {count:,}. "
            f"Give one entry for each agent, or set agents.count = {owners.max() + 1}."
        )
    if not isinstance(section.partition, str):
        raise InputError("population.partition: the data already give each agent its rows. Remove this key.")
    return owners


def _dirichlet_owners(
    labels: np.ndarray, classes: int, count: int, alpha: float, rng: np.random.Generator
) -> Ints:
    """Shares each class out in proportions drawn from Dirichlet(α), after one row for each agent."""
    owners = np.arange(len(labels))
    for label in range(classes):
        rows = count + np.flatnonzero(labels[count:] == label)
        owners[rows] = rng.choice(count, len(rows), p=rng.dirichlet(np.full(count, alpha)))
    return owners


def _owners_of_few_classes(labels: np.ndarray, count: int, each: int, rng: np.random.Generator) -> Ints:
    """Gives each agent in turn the classes that the fewest hold. A class's holders share it evenly."""
    by_class, key = _places_by_class(labels), "population.partition.classes"
    if not len(by_class) / count <= each <= len(by_class):
        raise InputError(
            f"{key}: {count:,} agents with {each:,} each cannot cover exactly the {len(by_class):,} classes. "
            f"Give from {-(-len(by_class) // count):,} to {len(by_class):,}."
        )
    holders: list[list[int]] = [[] for _ in by_class]
    for agent in range(count):
        for label in np.argsort(rng.random(len(holders)) + list(map(len, holders)))[:each]:
            holders[label].append(agent)
    owners = np.empty(len(labels), np.int64)
    for places, agents in zip(by_class, holders, strict=True):
        if len(places) < len(agents):
            raise InputError(
                f"{key}: a class has {len(places):,} training rows for its {len(agents):,} agents. "
                "Use fewer agents or classes for each."
            )
        owners[places] = np.resize(agents, len(places))
    return owners


def _group_owners(groups: list[str], names: list[str], notes: list[str]) -> Ints:
    """Returns each group's agent: the one with its name or, if no name matches, the one in its place."""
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
