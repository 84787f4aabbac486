"""The [network] table."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool, model_validator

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
    NodePair,
    NodeRef,
    RandomDuration,
    per_agent,
)


class NamedTopology(Section):
    """A graph of `agents.count` agents from a family."""

    kind: str
    """The name of the family."""


class Plain(NamedTopology):
    kind: Literal["ring", "path", "star", "complete", "exponential"]
    """A graph without parameters, of which `exponential` joins i to i + 1, i + 2, i + 4, … modulo n."""


class Lattice(NamedTopology):
    kind: Literal["grid", "torus"]
    """A grid, whose opposite sides are joined in a `torus`."""
    rows: Count
    """How many rows the agents stand in, which must divide their count."""


class RandomTopology(NamedTopology):
    seed: Index | None = None
    """The seed of the graph alone: by default the scenario's."""


class ErdosRenyi(RandomTopology):
    kind: Literal["erdos-renyi"]
    """A graph in which each pair is joined by chance."""
    p: Probability
    """The probability that two agents are joined."""


class RandomRegular(RandomTopology):
    kind: Literal["random-regular"]
    """A random graph in which all agents have the same degree."""
    degree: Count
    """How many neighbours each agent has."""


class SmallWorld(RandomTopology):
    kind: Literal["small-world"]
    """A ring lattice with some edges rewired at random (Watts and Strogatz)."""
    degree: Count = 4
    """How many neighbours each agent has before the rewiring, which must be even."""
    p: Probability = 0.1
    """The probability that an edge is rewired."""


class ScaleFree(RandomTopology):
    kind: Literal["scale-free"]
    """A graph that grows by preferential attachment (Barabási and Albert)."""
    m: Count = 2
    """How many edges each new agent brings."""


class Geometric(RandomTopology):
    kind: Literal["geometric"]
    """Agents at random places in a unit square, joined where they are near."""
    radius: Annotated[Positive, Field(le=2)]
    """The greatest distance at which two agents are joined."""


class GivenGraph(Section):
    """A graph that a list or a file gives."""

    symmetrize: StrictBool = False
    """Whether each edge of a directed source is used in both directions."""
    largest_component: StrictBool = False
    """Whether only the largest connected part is kept."""


class EdgeList(GivenGraph):
    """A graph given by its edges. A stored graph object also has `nodes`, and perhaps attributes."""

    edges: list[Edge]
    """The edges, as pairs of indices or of names."""
    nodes: list[str] | None = None
    """The agents' names in their order: by default those in the edges."""
    directed: StrictBool | None = None
    """Whether the graph object that a run stored here was directed."""
    edge_attributes: dict[str, list[float | str]] | None = None
    """For each attribute by name, a value for each edge."""
    coordinates: list[Annotated[list[float], Field(min_length=2, max_length=2)]] | None = None
    """The latitude and longitude of each node."""


class GraphFile(GivenGraph, FileSection):
    """A graph in a file."""

    columns: Annotated[list[Column], Field(min_length=2, max_length=2)] | None = None
    """The two columns of an edge list that hold the nodes, by name or index."""
    header: StrictBool | None = None
    """Whether the first row names the columns: by default that is told from the rows."""
    case_sensitive: StrictBool = False
    """Whether names that differ only in letter case or notation are different nodes."""


class MeasuredMatrix(FileSection):
    """A file with a value for each direction: rows are senders, and columns receivers."""

    scale: NonNegative | None = None
    """What each value is multiplied by, in place of a unit that stands above the numbers."""
    fallback: Measure | None = None
    """The value of a direction whose cell is empty."""


class EdgeAttribute(Section):
    """A value for each direction, from an attribute of the graph's edges."""

    attribute: Column
    """The attribute's name, or its column's index."""
    per_direction: StrictBool | None = None
    """Whether each direction takes its own row's value: by default, unless the file says it is undirected."""
    scale: NonNegative | None = None
    """What each value is multiplied by, in place of a unit in the attribute's name."""
    fallback: Measure | None = None
    """The value of an edge that has none."""


class NodeAttribute(Section):
    """A rate for each agent, from an attribute of the graph's nodes."""

    attribute: str
    """The attribute's name."""
    scale: NonNegative | None = None
    """What each value is multiplied by, in place of a unit in the attribute's name."""
    fallback: Rate | None = None
    """The rate of a node that has none."""


class GreatCircle(Section):
    kind: Literal["great-circle"]
    """Delays from the distances between the nodes' latitudes and longitudes."""
    scale: NonNegative = 5e-6
    """The delay for each kilometre: by default the seconds that light takes in fibre."""
    fallback: Time | None = None
    """The delay of an edge whose end has no coordinates."""


_MeanLength = Annotated[Number, Field(ge=1, le=1e9)]


class BurstyDropout(Section):
    """Dropout in spells of geometric length."""

    mean_up: _MeanLength
    """The mean number of slots for which an edge stays up."""
    mean_down: _MeanLength
    """The mean number of slots for which an edge stays down."""


class BurstyLoss(Section):
    """Loss in spells of geometric length."""

    mean_good: _MeanLength
    """The mean number of tries in a row that pass."""
    mean_bad: _MeanLength
    """The mean number of tries in a row that are lost."""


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
    """How a lost try is repeated."""

    count: Annotated[Index, Field(le=1000)]
    """How many further tries a message gets at most."""
    after: Time = 0.0
    """The time between a lost try and the next."""


class OnePeerSchedule(Section):
    kind: Literal["one-peer"]
    """In each slot, each agent of a directed graph sends to one of its receivers, in turn."""


class BConnected(Section):
    kind: Literal["b-connected"]
    """The edges take turns, so that any `b` slots in a row hold them all."""
    b: Count
    """How many slots the edges are spread over."""


class Periodic(Section):
    kind: Literal["periodic"]
    """Lists of edges take turns."""
    slots: Annotated[list[list[Edge]], Field(min_length=1)]
    """The edges of each slot, which repeat after the last."""


class RandomMatching(Section):
    kind: Literal["matching"]
    """Each slot has a new random maximal matching."""


class TraceSchedule(GivenGraph, FileSection):
    kind: Literal["trace"]
    """Each slot has the contacts that a file gives for it, which are also the graph."""
    window: Positive
    """The length of a slot, in the file's unit of time."""
    columns: Annotated[list[Column], Field(min_length=3, max_length=3)] | None = None
    """The three columns that hold the time and the two nodes, by name or index."""
    end: Column | None = None
    """The column with each contact's end, if contacts are intervals."""
    header: StrictBool | None = None
    """Whether the first row names the columns: by default that is told from the rows."""
    day_first: StrictBool | None = None
    """Whether a date such as 01/02/2024 has the day before the month."""
    case_sensitive: StrictBool = False
    """Whether names that differ only in letter case or notation are different nodes."""


class LinkValues(Section):
    """Values for the directions from any `sender` to any `receiver`."""

    sender: AgentRefs | None = None
    """The agent or agents that these directions lead from: by default all."""
    receiver: AgentRefs | None = None
    """The agent or agents that these directions lead to: by default all."""
    delay: Duration | None = None
    """The delay of these directions, as a duration."""
    loss: Loss | None = None
    """The loss on these directions: a probability, or `{mean_good, mean_bad}`."""
    jitter: Duration | None = None
    """A duration that is added to the delay of these directions."""
    bandwidth: Rate | None = None
    """The bits per unit of time that each of these directions can send."""


class LinkOverride(LinkValues):
    """A row of `network.links`. For each key, the last row that matches a direction counts."""

    dropout: Dropout | None = None
    """The dropout of these directions' edges: a probability, or `{mean_up, mean_down}`."""


Delay = Annotated[
    float | RandomDuration | MeasuredMatrix | EdgeAttribute | GreatCircle,
    either(
        f'{A_DURATION}, {{file = "…"}}, {{attribute = "…"}} or {{kind = "great-circle"}}',
        number=Time,
        kinds=(*LAWS, GreatCircle),
        keyed={"file": MeasuredMatrix, "attribute": EdgeAttribute},
    ),
]
Bandwidth = Annotated[
    float | InlineMatrix | MeasuredMatrix | EdgeAttribute | None,
    either(
        'bits per unit of time, {matrix = […]}, {file = "…"} or {attribute = "…"}',
        number=Rate,
        keyed={"matrix": InlineMatrix, "file": MeasuredMatrix, "attribute": EdgeAttribute},
    ),
]
PortRate = Annotated[
    float | list[float] | ByName | NodeAttribute | None,
    per_agent(
        'bits per unit of time, one for each agent, {attribute = "…"}',
        Rate,
        number=Rate,
        listed=list[Rate],
        keyed={"attribute": NodeAttribute},
    ),
]


class UnderlaySection(Section):
    """The [network.underlay] table: the cables over which the agents' edges are routed."""

    delay: Delay = 0.0
    """Each cable's delay, in any form that `network.delay` takes."""
    delay_scale: NonNegative | None = None
    """What all the cables' delays are multiplied by. That changes no route."""
    bandwidth: Bandwidth = None
    """The rate of each direction of each cable, in any form that `network.bandwidth` takes."""
    place: (
        Annotated[
            dict[str, int | str] | list[int | str],
            either(
                'a table such as {0 = "NL", 1 = "ES"}, or a node for each agent',
                listed=list[NodeRef],
                table=dict[str, NodeRef],
            ),
        ]
        | None
    ) = None
    """Each agent's node, in a table or a list: by default the node of its name. Agents may share one."""
    reroute_after: Annotated[Time | None, BeforeValidator(lambda time: None if time == "never" else time)] = (
        None
    )
    """How long a cable is cut before routes avoid it: by default `never`."""


class Cable(Section):
    """A row of `network.underlay.cables`."""

    ends: NodePair
    """The names of the two nodes that it joins."""
    delay: Duration | None = None
    """Its delay: by default the underlay's."""
    bandwidth: Rate | None = None
    """The rate of each of its directions: by default the underlay's."""

    @model_validator(mode="before")
    @classmethod
    def _take_a_pair(cls, values: Any) -> Any:
        return {"ends": values} if isinstance(values, list) else values


class CableList(UnderlaySection):
    """An underlay whose cables are listed."""

    cables: Annotated[list[Cable], Field(min_length=1)]
    """The cables, each of which serves both ways: a table, or just the pair of its ends."""


class UnderlayFile(UnderlaySection, GraphFile):
    """An underlay in a graph file, whose edges are the cables."""


class UnderlayGraph(UnderlaySection, EdgeList):
    """An underlay from a list of edges, or from a NetworkX graph."""


class NetworkSection(Section):
    """The [network] table."""

    topology: Annotated[
        NamedTopology | EdgeList | GraphFile,
        either(
            'a name such as "ring", {kind = …}, {edges = […]}, {file = "…"} or a NetworkX graph',
            kinds=(Plain, Lattice, ErdosRenyi, RandomRegular, SmallWorld, ScaleFree, Geometric),
            keyed={"file": GraphFile, "edges": EdgeList},
        ),
    ] = Plain(kind="ring")
    """The graph: a name, a table with a `kind`, a list of `edges`, a `file` or a NetworkX graph."""
    directed: StrictBool = False
    """Whether each edge leads only from its sender to its receiver."""
    weights: Annotated[
        str | float | InlineMatrix | MatrixFile,
        either(
            'a name such as "metropolis", a number, {matrix = […]} or {file = "…"}',
            text=Annotated[str, word("metropolis", "lazy-metropolis", "max-degree", "uniform")],
            number=Probability,
            keyed=MATRIX_FORMS,
        ),
    ] = "metropolis"
    """The mixing weights: `metropolis`, `lazy-metropolis`, `max-degree`, `uniform`, a number or a matrix."""
    delay: Delay = 0.0
    """How long a message is under way: a duration, a `file`, an edge `attribute`, or `great-circle`."""
    jitter: Duration | None = None
    """A duration that is added to each message's delay."""
    loss: Annotated[
        float | BurstyLoss | InlineMatrix | MeasuredMatrix | EdgeAttribute,
        either(
            'a probability or {mean_good, mean_bad}, or {matrix = […]}, {file = "…"} or {attribute = "…"}',
            number=Probability,
            keyed={"matrix": InlineMatrix, "file": MeasuredMatrix, "attribute": EdgeAttribute},
            table=BurstyLoss,
        ),
    ] = 0.0
    """The chance that a try is lost: a probability, bursts, a matrix, a `file` or an edge `attribute`."""
    retries: Retries | None = None
    """How often, and how soon, a lost try is repeated."""
    dropout: Dropout = 0.0
    """The chance that a whole edge is down in a slot, which both ends know: a probability, or bursts."""
    model_size: Bits | None = None
    """The bits of one decision, by which all sizes are scaled: by default those of its numbers."""
    bandwidth: Bandwidth = None
    """The bits per unit of time that a direction can send: a number, a matrix, a `file` or an `attribute`."""
    uplink: PortRate = None
    """The bits per unit of time that an agent can send in all: a number, one for each, or an `attribute`."""
    downlink: PortRate = None
    """The bits per unit of time that an agent can receive in all, in the same forms."""
    underlay: Annotated[
        CableList | UnderlayFile | UnderlayGraph | None,
        either(
            '{file = "…"}, {cables = [{ends = […]}, …]} or a NetworkX graph',
            keyed={"file": UnderlayFile, "cables": CableList, "edges": UnderlayGraph},
        ),
    ] = None
    """The cables that the edges are routed over, share and lose together: a `file`, or a list of `cables`."""
    max_wait: Time | None = None
    """The longest time that a message may wait in line for its transfer, after which it is dropped."""
    period: Timespan | None = None
    """The length of a slot in `async`: by default the slowest agent's mean compute time."""
    schedule: Annotated[
        BConnected | Periodic | RandomMatching | OnePeerSchedule | TraceSchedule | None,
        either(
            'a table such as {kind = "b-connected", b = 3}',
            kinds=(BConnected, Periodic, RandomMatching, OnePeerSchedule, TraceSchedule),
        ),
    ] = None
    """Which edges are there in each slot: by default all."""
    reweight: StrictBool = False
    """Whether each slot of a schedule has the default weights of its own graph."""
    spare: Annotated[
        str | list[Edge] | GraphFile | None,
        either(
            'a list of edges, "all" or {file = "…"}',
            text=Annotated[str, word("all")],
            listed=list[Edge],
            keyed={"file": GraphFile},
        ),
    ] = None
    """Further edges that a script or a study may connect: a list, `all` or a `file`."""
    connected: list[Edge] | None = None
    """Further edges that are there from the start."""
    wired: StrictBool | list[Edge] | None = None
    """The spare edges that a run has room for, which a run writes."""
    links: list[LinkOverride] = Field(default_factory=list)
    """Other values for some directions, as a list of tables with a `sender` and a `receiver`."""

    @model_validator(mode="before")
    @classmethod
    def _default_weights(cls, values: Any) -> Any:
        is_directed = isinstance(values, dict) and values.get("directed") is True
        return {"weights": "uniform", **values} if is_directed else values
