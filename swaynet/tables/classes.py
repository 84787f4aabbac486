"""How many training rows of each class each agent has."""

import numpy as np

from swaynet.primitives.errors import InputError
from swaynet.primitives.wording import aligned, percent
from swaynet.records.run import Run
from swaynet.tables.reading import learners_of

_MOST_AGENTS_LISTED, _MOST_CLASSES_LISTED = 32, 12


def class_counts(run: Run) -> tuple[np.ndarray, list[str]]:
    """Returns a row for each agent and a column for each class, and the classes' labels."""
    if (described := run.summary.get("classifier")) is None:
        raise InputError('Rows by class are counted only for a population of the kind "classifier".')
    labels = list(map(str, described["classes"]))
    return learners_of(run)["class_rows"].list.to_array(len(labels)).to_numpy(), labels


def class_lines(run: Run) -> list[str]:
    """Returns the counts as a table, or in a sentence if they are many. Other populations have none."""
    if run.summary.get("classifier") is None:
        return []
    counts, labels = class_counts(run)
    sizes = counts.sum(axis=1)
    if len(counts) <= _MOST_AGENTS_LISTED and len(labels) <= _MOST_CLASSES_LISTED:
        rows = [
            [name, *(f"{count:,}" for count in (*own, own.sum()))]
            for name, own in zip(run.summary.agents[: run.server], counts, strict=True)
        ]
        return ["Training rows, by agent and class:", *aligned(["agent", *labels, "all"], rows, right=True)]
    largest = counts.max(axis=1) / sizes
    return [
        f"An agent has {sizes.min():,} to {sizes.max():,} training rows, and its largest class makes up "
        f"{percent(largest.min())} to {percent(largest.max())} of them. "
        "`swaynet plot --kind classes` shows all."
    ]
