"""The keys that say which rows a population has, and how they are dealt to the agents."""

from typing import Annotated

from pydantic import StrictBool

from swaynet.scenarios.populations.base import PopulationSection
from swaynet.scenarios.schema.files import FileKeys
from swaynet.scenarios.schema.validation import (
    Count,
    Fraction,
    Index,
    NonNegative,
    Positive,
    Section,
    either,
    word,
)
from swaynet.scenarios.schema.values import Column


class ByColumn(Section):
    """A partition by the values of a column."""

    by: Column
    """The column of a table whose values say which agent has each row."""


class Dirichlet(Section):
    """A partition that shares each class out at random."""

    dirichlet: Positive
    """The α of the Dirichlet law for each class's shares: the smaller it is, the more agents differ."""


class FewClasses(Section):
    """A partition that gives each agent only a few classes."""

    classes: Count
    """How many classes each agent has rows of."""


class Classifying(PopulationSection):
    """What `logistic`, `leaf` and `classifier` share."""

    standardize: StrictBool = False
    """Whether features are centred and scaled by the training rows' mean and deviation."""
    ridge: NonNegative = 1e-4
    """The loss gains (ridge/2)‖θ‖², over the weights but not over an intercept or biases."""
    test_fraction: Fraction = 0.25
    """The share of the rows that is held out for testing."""
    validation_fraction: Fraction | None = None
    """The share of the training rows that is held out, and scored in place of the test rows."""
    response: Annotated[str, word("raise", "lower")] = "raise"
    """Whether rows move to `raise` their score, or to `lower` it."""
    strategic: list[Column] | None = None
    """The columns that move with the shift: by default all."""


class FromFile(FileKeys, Classifying):
    """What `logistic` and `classifier` share."""

    file: str | None = None
    """The file with the rows, for which Python may give `data` instead."""
    header: StrictBool | None = None
    """Whether a table's first row names the columns: by default that is told from the rows."""
    label: Column = -1
    """The column with the labels, by name or index: by default the last."""
    features: list[Column] | None = None
    """The columns that are features: by default all the others."""
    categorical: list[Column] | None = None
    """The columns of numbers that are read as categories."""
    missing: Annotated[str, word("refuse", "drop", "mean")] = "refuse"
    """What to do about an empty number: `refuse` it, `drop` its row, or fill in the column's `mean`."""
    partition: Annotated[
        str | ByColumn | Dirichlet | FewClasses,
        either(
            '"even", "pooled", {by = "column"}, {dirichlet = α} or {classes = k}',
            text=Annotated[str, word("even", "pooled")],
            keyed={"by": ByColumn, "dirichlet": Dirichlet, "classes": FewClasses},
        ),
    ] = "even"
    """How rows are dealt: `even` shares, `pooled` for all, `{by}`, `{dirichlet}` or `{classes}`."""
    split_seed: Index | None = None
    """The seed for the test rows and the partition alone: by default the scenario's."""
    weighting: Annotated[str, word("agents", "rows")] = "agents"
    """Whether all `agents` count alike, or all `rows` do."""


class FromFiles(FromFile):
    """Rows whose labels and test set may have files of their own."""

    file_keys = ("labels", "test_file", "test_labels")

    labels: str | None = None
    """The file with the labels, where `file` is an array of features alone."""
    test_file: str | None = None
    """A test set in the form of `file`, for which Python may give `test_data` instead."""
    test_labels: str | None = None
    """The file with the test set's labels, where `test_file` is an array of features alone."""
