"""The [population] table."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainValidator, StrictBool

from swaynet.primitives.errors import brief
from swaynet.scenarios.schema.files import FileKeys
from swaynet.scenarios.schema.rules import UsersObject
from swaynet.scenarios.schema.validation import (
    Count,
    Fraction,
    Index,
    NonNegative,
    Number,
    Positive,
    Section,
    either,
    problem,
    word,
)
from swaynet.scenarios.schema.values import (
    MATRIX_FORMS,
    ByName,
    Column,
    InlineMatrix,
    MatrixFile,
    PerAgentVectors,
    per_agent,
)


class Spread(Section):
    mean: Number
    spread: NonNegative = 0.0


Sensitivity = Annotated[
    float | list[float] | Spread | ByName,
    per_agent(
        "a number, one for each agent, {mean, spread}",
        Number,
        number=Number,
        listed=list[Number],
        table=Spread,
    ),
]


class Reacting(Section):
    """What every population has."""

    kind: str
    sensitivity: Sensitivity = 0.0
    influence: Annotated[
        str | InlineMatrix | MatrixFile,
        either(
            '"local", "all", "neighbours", {matrix = […]} or {file = "…"}',
            text=Annotated[str, word("local", "all", "neighbours")],
            keyed=MATRIX_FORMS,
        ),
    ] = "local"
    memory: Fraction = 0.0


class GaussianSection(Reacting):
    kind: Literal["gaussian"] = "gaussian"
    mean: PerAgentVectors
    variance: NonNegative = 1.0
    dimension: Count | None = None


class PricingSection(GaussianSection):
    kind: Literal["pricing"]  # type: ignore[assignment]
    ridge: NonNegative = 0.0


class ByColumn(Section):
    by: Column


class Dirichlet(Section):
    dirichlet: Positive


class FewClasses(Section):
    classes: Count


class Classifying(Reacting):
    """What `logistic`, `leaf` and `classifier` share."""

    standardize: StrictBool = False
    ridge: NonNegative = 1e-4
    test_fraction: Fraction = 0.25
    response: Annotated[str, word("raise", "lower")] = "raise"
    strategic: list[Column] | None = None


def _classes(value: Any) -> Any:
    """A label or a list of them, with numbers as floats."""
    listed = value if isinstance(value, list) else [value]
    if not listed or not all(isinstance(label, int | float | str) for label in listed):
        raise problem(f"got {brief(value)}. Give the label of class 1, or a list of such labels.")
    labels = [float(label) if type(label) is int else label for label in listed]
    return labels if isinstance(value, list) else labels[0]


class FromFile(FileKeys, Classifying):
    """What `logistic` and `classifier` share."""

    file: str | None = None
    header: StrictBool | None = None
    label: Column = -1
    features: list[Column] | None = None
    categorical: list[Column] | None = None
    missing: Annotated[str, word("refuse", "drop", "mean")] = "refuse"
    partition: Annotated[
        str | ByColumn | Dirichlet | FewClasses,
        either(
            '"even", "pooled", {by = "column"}, {dirichlet = α} or {classes = k}',
            text=Annotated[str, word("even", "pooled")],
            keyed={"by": ByColumn, "dirichlet": Dirichlet, "classes": FewClasses},
        ),
    ] = "even"
    split_seed: Index | None = None
    weighting: Annotated[str, word("agents", "rows")] = "agents"


class LogisticSection(FromFile):
    kind: Literal["logistic"]
    positive: Annotated[Any, PlainValidator(_classes)] = None
    intercept: StrictBool = False


class ClassifierSection(FromFile):
    kind: Literal["classifier"]
    labels: str | None = None
    test_file: str | None = None
    test_labels: str | None = None
    scale: Positive = 1.0
    hidden: Annotated[list[int], either("a list of widths, such as [128]", listed=list[Count])] = Field(
        default_factory=list
    )
    module: Any = None
    favoured: Annotated[float | str, either("a class's label", number=Number, text=str)] | None = None
    precision: Literal[32, 64] = 32

    @property
    def dtype(self) -> Any:
        return np.float32 if self.precision == 32 else np.float64


class LeafSection(Classifying):
    kind: Literal["leaf"]
    intercept: StrictBool = False
    dimension: Count = 100
    rows: Count = 100
    heterogeneity: NonNegative = 1.0
    partition: Annotated[str, word("own", "even", "pooled")] = "own"


class CustomSection(UsersObject, Reacting):
    kind: Literal["custom"]
    sensitivity: Sensitivity = 1.0


PopulationSection = Annotated[
    GaussianSection | PricingSection | LogisticSection | ClassifierSection | LeafSection | CustomSection,
    either(
        'a table such as {kind = "gaussian", mean = 10}',
        kinds=(
            GaussianSection,
            PricingSection,
            LogisticSection,
            ClassifierSection,
            LeafSection,
            CustomSection,
        ),
        table=GaussianSection,
    ),
]
