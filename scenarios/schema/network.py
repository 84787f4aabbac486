"""The [network] table."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from swaynet.scenarios.schema.files import FileSection
from swaynet.scenarios.schema.validation import (
    Count,
    Index,
    NonNegative,
    Number,
    Positive,
    Probability,
    Section,
    Time,
    either,
    word,
)
from swaynet.scenarios.schema.values import (
    A_DURATION,
    LAWS,
    MATRIX_FORMS,
    AgentRefs,
    Column,
    Duration,
    Edge,
    InlineMatrix,
    MatrixFile,
    RandomDuration,
)


class NamedTopology(Section):
    kind: str


class Plain(NamedTopology):
    kind: Literal["ring", "path", "star", "complete"]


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
    """Also how a graph object is stored: then it has `nodes`, and perhaps attributes."""

    edges: list[Edge]
    nodes: list[str] | None = None
    directed: StrictBool = False
    edge_attributes: dict[str, list[float]] | None = None
    coordinates: list[Annotated[list[float], Field(min_length=2, max_length=2)]] | None = None


class GraphFile(GivenGraph, FileSection):
    columns: Annotated[list[Column], Field(min_length=2, max_length=2)] | None = None
    header: StrictBool | None = None
    case_sensitive: StrictBool = False


class DelayMatrix(FileSection):
    scale: NonNegative = 1.0


class DelayAttribute(Section):
    attribute: Column
    scale: NonNegative = 1.0
    fallback: Time | None = None


class GreatCircle(Section):
    kind: Literal["great-circle"]
    scale: NonNegative = 5e-6  # seconds per kilometre, for light in fibre
    fallback: Time | None = None


class Bursty(Section):
    mean_up: Annotated[Number, Field(ge=1, le=1e9)]
    mean_down: Annotated[Number, Field(ge=1, le=1e9)]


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


class LinkOverride(Section):
    sender: AgentRefs | None = None
    receiver: AgentRefs | None = None
    delay: Duration | None = None
    loss: Probability | None = None


class NetworkSection(Section):
    topology: Annotated[
        NamedTopology | EdgeList | GraphFile,
        either(
            'a name such as "ring", {kind = …}, {edges = […]}, {file = "…"} or a NetworkX graph',
            kinds=(Plain, Lattice, ErdosRenyi, RandomRegular, SmallWorld, ScaleFree, Geometric),
            keyed={"file": GraphFile, "edges": EdgeList},
        ),
    ] = Plain(kind="ring")
    weights: Annotated[
        str | float | InlineMatrix | MatrixFile,
        either(
            'a name such as "metropolis", a number, {matrix = […]} or {file = "…"}',
            text=Annotated[str, word("metropolis", "lazy-metropolis", "max-degree")],
            number=Probability,
            keyed=MATRIX_FORMS,
        ),
    ] = "metropolis"
    delay: Annotated[
        float | RandomDuration | DelayMatrix | DelayAttribute | GreatCircle,
        either(
            f'{A_DURATION}, {{file = "…"}}, {{attribute = "…"}} or {{kind = "great-circle"}}',
            number=Time,
            kinds=(*LAWS, GreatCircle),
            keyed={"file": DelayMatrix, "attribute": DelayAttribute},
        ),
    ] = 0.0
    loss: Probability = 0.0
    dropout: Annotated[
        float | Bursty, either("a probability or {mean_up, mean_down}", number=Probability, table=Bursty)
    ] = 0.0
    period: Annotated[Time, Field(gt=0)] | None = None
    schedule: Annotated[
        BConnected | Periodic | RandomMatching | TraceSchedule | None,
        either(
            'a table such as {kind = "b-connected", b = 3}',
            kinds=(BConnected, Periodic, RandomMatching, TraceSchedule),
        ),
    ] = None
    reweight: StrictBool = False
    links: list[LinkOverride] = Field(default_factory=list)
