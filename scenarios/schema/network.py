"""The [network] table."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, model_validator

from swaynet.network.dropout import Spells
from swaynet.scenarios.schema.files import FileSection
from swaynet.scenarios.schema.validation import (
    Bits,
    Count,
    Index,
    Measure,
    NonNegative,
    Number,
    Positive,
    Probability,
    Rate,
    Section,
    Time,
    Timespan,
    either,
    word,
)
from swaynet.scenarios.schema.values import (
    A_DURATION,
    LAWS,
    MATRIX_FORMS,
    AgentRefs,
    ByName,
    Column,
    Duration,
    Edge,
    InlineMatrix,
    MatrixFile,
    RandomDuration,
    per_agent,
)


class NamedTopology(Section):
    kind: str


class Plain(NamedTopology):
    kind: Literal["ring", "path", "star", "complete", "exponential"]


class Lattice(NamedTopology):
    kind: Literal["grid", "torus"]
    rows: Count


class RandomTopology(NamedTopology):
    seed: Index | None = None


class ErdosRenyi(RandomTopology):
    kind: Literal["erdos-renyi"]
    p: Probability


class RandomRegular(RandomTopology):
    kind: Literal["random-regular"]
    degree: Count


class SmallWorld(RandomTopology):
    kind: Literal["small-world"]
    degree: Count = 4
    p: Probability = 0.1


class ScaleFree(RandomTopology):
    kind: Literal["scale-free"]
    m: Count = 2


class Geometric(RandomTopology):
    kind: Literal["geometric"]
    radius: Annotated[Positive, Field(le=2)]


class GivenGraph(Section):
    symmetrize: StrictBool = False
    largest_component: StrictBool = False


class EdgeList(GivenGraph):
    """A graph given by its edges. A stored graph object also has `nodes`, and perhaps attributes."""

    edges: list[Edge]
    nodes: list[str] | None = None
    directed: StrictBool | None = None  # as the graph object was
    edge_attributes: dict[str, list[float | str]] | None = None
    coordinates: list[Annotated[list[float], Field(min_length=2, max_length=2)]] | None = None


class GraphFile(GivenGraph, FileSection):
    columns: Annotated[list[Column], Field(min_length=2, max_length=2)] | None = None
    header: StrictBool | None = None
    case_sensitive: StrictBool = False


class MeasuredMatrix(FileSection):
    scale: NonNegative | None = None  # by default, the file's unit
    fallback: Measure | None = None


class EdgeAttribute(Section):
    attribute: Column
    per_direction: StrictBool | None = None  # by default, unless the graph says that it is undirected
    scale: NonNegative | None = None
    fallback: Measure | None = None


class NodeAttribute(Section):
    attribute: str
    scale: NonNegative | None = None
    fallback: Rate | None = None


class GreatCircle(Section):
    kind: Literal["great-circle"]
    scale: NonNegative = 5e-6  # seconds per kilometre, for light in fibre
    fallback: Time | None = None


_MeanLength = Annotated[Number, Field(ge=1, le=1e9)]


class BurstyDropout(Section):
    mean_up: _MeanLength
    mean_down: _MeanLength


class BurstyLoss(Section):
    mean_good: _MeanLength
    mean_bad: _MeanLength


Dropout = Annotated[
    float | BurstyDropout,
    either("a probability or {mean_up, mean_down}", number=Probability, table=BurstyDropout),
]
Loss = Annotated[
    float | BurstyLoss, either("a probability or {mean_good, mean_bad}", number=Probability, table=BurstyLoss)
]


def chance_of(value: float | BurstyDropout | BurstyLoss) -> float | Spells:
    return Spells(*dict(value).values()) if isinstance(value, Section) else value


class Retries(Section):
    count: Annotated[Index, Field(le=1000)]
    after: Time = 0.0


class OnePeerSchedule(Section):
    kind: Literal["one-peer"]


class BConnected(Section):
    kind: Literal["b-connected"]
    b: Count


class Periodic(Section):
    kind: Literal["periodic"]
    slots: Annotated[list[list[Edge]], Field(min_length=1)]


class RandomMatching(Section):
    kind: Literal["matching"]


class TraceSchedule(GivenGraph, FileSection):
    kind: Literal["trace"]
    window: Positive
    columns: Annotated[list[Column], Field(min_length=3, max_length=3)] | None = None
    end: Column | None = None
    header: StrictBool | None = None
    day_first: StrictBool | None = None
    case_sensitive: StrictBool = False


class LinkValues(Section):
    """Values for the directions from any `sender` to any `receiver`."""

    sender: AgentRefs | None = None
    receiver: AgentRefs | None = None
    delay: Duration | None = None
    loss: Loss | None = None
    jitter: Duration | None = None
    bandwidth: Rate | None = None


class LinkOverride(LinkValues):
    dropout: Dropout | None = None


class NetworkSection(Section):
    topology: Annotated[
        NamedTopology | EdgeList | GraphFile,
        either(
            'a name such as "ring", {kind = …}, {edges = […]}, {file = "…"} or a NetworkX graph',
            kinds=(Plain, Lattice, ErdosRenyi, RandomRegular, SmallWorld, ScaleFree, Geometric),
            keyed={"file": GraphFile, "edges": EdgeList},
        ),
    ] = Plain(kind="ring")
    directed: StrictBool = False
    weights: Annotated[
        str | float | InlineMatrix | MatrixFile,
        either(
            'a name such as "metropolis", a number, {matrix = […]} or {file = "…"}',
            text=Annotated[str, word("metropolis", "lazy-metropolis", "max-degree", "uniform")],
            number=Probability,
            keyed=MATRIX_FORMS,
        ),
    ] = "metropolis"
    delay: Annotated[
        float | RandomDuration | MeasuredMatrix | EdgeAttribute | GreatCircle,
        either(
            f'{A_DURATION}, {{file = "…"}}, {{attribute = "…"}} or {{kind = "great-circle"}}',
            number=Time,
            kinds=(*LAWS, GreatCircle),
            keyed={"file": MeasuredMatrix, "attribute": EdgeAttribute},
        ),
    ] = 0.0
    jitter: Duration | None = None
    loss: Annotated[
        float | BurstyLoss | InlineMatrix | MeasuredMatrix | EdgeAttribute,
        either(
            'a probability or {mean_good, mean_bad}, or {matrix = […]}, {file = "…"} or {attribute = "…"}',
            number=Probability,
            keyed={"matrix": InlineMatrix, "file": MeasuredMatrix, "attribute": EdgeAttribute},
            table=BurstyLoss,
        ),
    ] = 0.0
    retries: Retries | None = None
    dropout: Dropout = 0.0
    model_size: Bits | None = None
    bandwidth: Annotated[
        float | InlineMatrix | MeasuredMatrix | EdgeAttribute | None,
        either(
            'bits per unit of time, {matrix = […]}, {file = "…"} or {attribute = "…"}',
            number=Rate,
            keyed={"matrix": InlineMatrix, "file": MeasuredMatrix, "attribute": EdgeAttribute},
        ),
    ] = None
    uplink: Annotated[
        float | list[float] | ByName | NodeAttribute | None,
        per_agent(
            'bits per unit of time, one for each agent, {attribute = "…"}',
            Rate,
            number=Rate,
            listed=list[Rate],
            keyed={"attribute": NodeAttribute},
        ),
    ] = None
    max_wait: Time | None = None
    period: Timespan | None = None
    schedule: Annotated[
        BConnected | Periodic | RandomMatching | OnePeerSchedule | TraceSchedule | None,
        either(
            'a table such as {kind = "b-connected", b = 3}',
            kinds=(BConnected, Periodic, RandomMatching, OnePeerSchedule, TraceSchedule),
        ),
    ] = None
    reweight: StrictBool = False
    spare: Annotated[
        str | list[Edge] | GraphFile | None,
        either(
            'a list of edges, "all" or {file = "…"}',
            text=Annotated[str, word("all")],
            listed=list[Edge],
            keyed={"file": GraphFile},
        ),
    ] = None
    connected: list[Edge] | None = None
    wired: StrictBool | list[Edge] | None = None  # the spare edges that a run has room for, as it stores them
    links: list[LinkOverride] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _default_weights(cls, values: Any) -> Any:
        is_directed = isinstance(values, dict) and values.get("directed") is True
        return {"weights": "uniform", **values} if is_directed else values
