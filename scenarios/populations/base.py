"""What every kind of population has in a scenario: the keys of its reaction, and a plan for building it."""

from collections.abc import Callable, Mapping, Sized
from typing import Annotated, Any, ClassVar, NamedTuple

from swaynet.agents.populations.base import Population
from swaynet.network.description import BITS_PER_NUMBER
from swaynet.network.graph import Graph
from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.validation import Fraction, NonNegative, Number, Section, either, kinds_of, word
from swaynet.scenarios.schema.values import MATRIX_FORMS, ByName, InlineMatrix, MatrixFile, per_agent

KINDS: dict[str, type["PopulationSection"]] = {}


class Plan(NamedTuple):
    """What is known of a population before the graph is. Sizes are checked by it, and then it is built."""

    dimension: int
    build: Callable[[Graph], Population]
    precision: int = BITS_PER_NUMBER
    size_key: str = "population.dimension"  # the key that makes a decision smaller
    sample_size: int | None = None  # by default the dimension, and 0 if a batch's samples are never held
    agent_names: list[str] | None = None  # if its data name the agents, or count them
    agent_count: int | None = None
    filled_in: Mapping[str, Any] = {}  # keys that a run stores as they were worked out


class UsersData:
    """Data from Python that a scenario holds as it does code: they are neither copied nor stored."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __repr__(self) -> str:
        parts = self.value if isinstance(self.value, tuple) else ()
        if shapes := [str(tuple(part.shape)) for part in parts if hasattr(part, "shape")]:
            return f"arrays of the shapes {', '.join(shapes)}"
        return (
            f"{type(self.value).__name__} of {len(self.value):,}" if isinstance(self.value, Sized) else "data"
        )


class Spread(Section):
    """Sensitivities that rise evenly from the first agent to the last."""

    mean: Number
    """The agents' mean sensitivity."""
    spread: NonNegative = 0.0
    """The sensitivities go from mean·(1 − spread) to mean·(1 + spread)."""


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


class PopulationSection(Section):
    """The [population] table. A subclass has its keys, its `plan`, and a Literal `kind` that lists it."""

    depends_on_seed: ClassVar[bool] = True  # whether building it may draw from the scenario's seed
    usual_initial: ClassVar[float | str] = 0.0  # the default of `agents.initial`
    file_keys: ClassVar[tuple[str, ...]] = ()  # those beside `file` that name a file
    code_keys: ClassVar[tuple[str, ...]] = ("model",)  # those that may hold a user's object
    data_keys: ClassVar[tuple[str, ...]] = ()  # those of them that hold `UsersData`

    kind: str
    """Which population it is."""
    sensitivity: Sensitivity = 0.0
    """How strongly a population reacts to what is deployed: a number, one for each agent, or a spread."""
    influence: Annotated[
        str | InlineMatrix | MatrixFile,
        either(
            '"local", "all", "neighbours", {matrix = […]} or {file = "…"}',
            text=Annotated[str, word("local", "all", "neighbours")],
            keyed=MATRIX_FORMS,
        ),
    ] = "local"
    """Whose decisions a population reacts to: `local` (its own agent's), `all`, `neighbours` or a matrix."""
    memory: Fraction = 0.0
    """The share of its last shift that a population keeps at each update, from 0 up to 1."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        KINDS.update(dict.fromkeys(kinds_of(cls), cls))

    def plan(self, seed: int, agents: AgentsSection, inputs: Inputs) -> Plan:
        """Reads its files, if it has any, and says how large it is."""
        raise NotImplementedError

    def has_test_rows(self, population: Population) -> bool:
        """Tells whether what it has built is scored on rows that `validation_fraction` can stand in for."""
        return False

    def warnings(self, population: Population, gains: Floats) -> list[str]:
        """Returns what may be amiss with the population that it has built."""
        return []
