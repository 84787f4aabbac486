"""Values that several sections take: durations, agents, columns and matrices."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, create_model, model_validator

from swaynet.primitives.durations import Law
from swaynet.scenarios.schema.files import FileSection
from swaynet.scenarios.schema.validation import (
    Index,
    Integer,
    NonNegative,
    Number,
    Positive,
    Section,
    Time,
    Timespan,
    either,
    problem,
)


class RandomDuration(Section):
    """A duration that is drawn anew each time."""

    kind: str
    """The law that it is drawn from."""

    def law(self) -> Law:
        return Law(self.kind, tuple(value for key, value in self if key != "kind"))


class Exponential(RandomDuration):
    kind: Literal["exponential"]
    """An exponential duration."""
    mean: Time
    """The mean duration."""


class Uniform(RandomDuration):
    kind: Literal["uniform"]
    """A duration that is equally likely anywhere between two bounds."""
    low: Time
    """The shortest duration."""
    high: Time
    """The longest duration."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.high < self.low:
            raise problem(f"{self.high} is below low = {self.low}. Swap them.", "high")
        return self


class Lognormal(RandomDuration):
    kind: Literal["lognormal"]
    """A duration whose logarithm is normal."""
    median: Timespan
    """The median duration."""
    sigma: NonNegative
    """The standard deviation of the duration's logarithm."""


class Pareto(RandomDuration):
    kind: Literal["pareto"]
    """A duration with a heavy tail."""
    minimum: Timespan
    """The shortest duration."""
    shape: Positive
    """The tail's exponent: the smaller it is the heavier the tail, and up to 1 there is no mean."""


class Empirical(RandomDuration):
    kind: Literal["empirical"]
    """A duration that is picked from a list."""
    values: Annotated[list[Time], Field(min_length=1)]
    """The durations, each of which is equally likely."""

    def law(self) -> Law:
        return Law(self.kind, tuple(self.values))


LAWS = (Exponential, Uniform, Lognormal, Pareto, Empirical)
A_DURATION = 'a number, or a table such as {kind = "exponential", mean = 2}'
Duration = Annotated[float | RandomDuration, either(A_DURATION, number=Time, kinds=LAWS)]


def duration_of(value: float | RandomDuration) -> float | Law:
    return value.law() if isinstance(value, RandomDuration) else value


AgentRef = Annotated[int | str, either("an agent's index or name", number=Index, text=str)]
AgentRefs = Annotated[
    int | str | list[int | str],
    either("an agent's index or name, or a list of them", number=Index, text=str, listed=list[AgentRef]),
]
Edge = Annotated[list[AgentRef], Field(min_length=2, max_length=2)]
NodeRef = Annotated[int | str, either("a node's name", number=Integer, text=str)]
NodePair = Annotated[list[NodeRef], Field(min_length=2, max_length=2)]
Column = Annotated[int | str, either("a column's name, or its index from 0", number=Integer, text=str)]


class ByName(Section):
    """Values for some agents by name, and a `default` for the others."""

    default: Any = None
    """The value of the agents that are not named."""
    agents: dict[str, Any] = Field(default_factory=dict)
    """A value for each agent that is named."""


def per_agent(
    expected: str, one: Any, keyed: dict[str, type[Section]] | None = None, **forms: Any
) -> PlainValidator:
    """Makes a validator for a value for each agent: in these `forms`, or by name, of the type `one`."""
    default = Annotated[Any, either(expected, **forms)]
    named = create_model(
        "ByName",
        __base__=ByName,
        default=(default, None),
        agents=(dict[str, one], Field(default_factory=dict)),
    )
    keyed = {**(keyed or {}), "default": named, "agents": named}
    return either(f"{expected}, or {{default = …, agents = {{NAME = …}}}}", keyed=keyed, **forms)


NumberOrVector = Annotated[
    float | list[float], either("a number or a vector", number=Number, listed=list[Number])
]
PerAgentVectors = Annotated[
    float | list[float | list[float]] | ByName,
    per_agent(
        "a number, one for each agent, a vector for each agent",
        NumberOrVector,
        number=Number,
        listed=list[NumberOrVector],
    ),
]


class InlineMatrix(Section):
    """A matrix that is written out."""

    matrix: list[list[Number]]
    """The rows, with a number for each agent in each."""


class MatrixFile(FileSection):
    """A matrix in a file."""


MATRIX_FORMS: dict[str, type[Section]] = {"matrix": InlineMatrix, "file": MatrixFile}
