"""The top of a scenario, with [[faults]] and [record]."""

from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, model_validator

from swaynet.scenarios.faults import KINDS, FaultSection
from swaynet.scenarios.plain import section_of
from swaynet.scenarios.populations.base import KINDS as POPULATIONS
from swaynet.scenarios.populations.base import PopulationSection
from swaynet.scenarios.populations.gaussian import GaussianSection
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.network import NetworkSection
from swaynet.scenarios.schema.validation import (
    Count,
    Index,
    Positive,
    Section,
    Time,
    Timespan,
    either,
    problem,
    validated,
    word,
)
from swaynet.scenarios.schema.values import AgentRefs

SCENARIO_FORMAT = 1


class RecordSection(Section):
    """The [record] table: what a run logs, measures and keeps."""

    events: Annotated[str, word("all", "faults", "off")] = "all"
    """Which events are logged: `all`, `faults` (without send, deliver and update) or `off`."""
    per_decade: Annotated[Count, Field(le=100_000)] = 20
    """How many rows of metrics there are for each tenfold of updates."""
    every: Timespan | None = None
    """A time at each multiple of which there is also a row of metrics."""
    during: Annotated[list[Time], Field(min_length=1, max_length=2)] | None = None
    """The start and perhaps the end of a span by whose worst the run is judged. It gets a grid of about 100
    rows, or 25 if scores are costly, and more just after each fault begins or ends. `every` can make that
    grid finer, and holds only in the span."""
    after: Annotated[list[Time], Field(max_length=1000)] | None = None
    """With `during`, times that get rows as if a fault began there, to compare with a run where one does."""
    theta: StrictBool | None = None
    """Whether updates log the decision: by default up to 8 dimensions."""
    agent_scores: StrictBool | None = None
    """Whether your population's `scores` are also taken for each agent."""
    checkpoint: Positive | None = None
    """The seconds of real time between checkpoints: by default that follows from their cost."""
    checkpoint_at: Annotated[list[Time], Field(max_length=1000)] | None = None
    """The simulated times that get a checkpoint of their own."""
    judged: AgentRefs | None = None
    """The agents that metrics, scores and points are about: by default all honest ones."""

    @model_validator(mode="after")
    def _ends_after_it_begins(self) -> Self:
        if self.during and len(self.during) == 2 and self.during[1] <= self.during[0]:
            raise problem("its end is not after its start. Give [start, end], or [start] alone.", "during")
        return self


class Settings(Section):
    """The top level of a scenario."""

    format_version: Count = SCENARIO_FORMAT
    """The version of the scenario's format, which a run writes."""
    name: str = "scenario"
    """The scenario's name: by default that of its file."""
    seed: Index = 0
    """The seed from which every random draw follows."""
    steps: Count | None = None
    """The run ends when the agents have made this many updates each, on average."""
    until: Time | None = None
    """The run ends at this time, or at `steps` if that comes first."""
    time_unit: Annotated[str, word("s")] | None = None
    """It is `s` if times are seconds, which follows once a time or a rate is given with a unit."""
    population: Annotated[
        PopulationSection,
        either('a table such as {kind = "gaussian", mean = 10}', kinds=POPULATIONS, table=GaussianSection),
    ]
    """What the agents learn from, and how that reacts to their decisions."""
    agents: AgentsSection
    """How many agents there are, and how they compute, wait and update."""
    network: NetworkSection = NetworkSection()
    """The graph, and what happens to messages on it."""
    faults: list[
        Annotated[FaultSection, either('a table with a kind, such as "cut" or "crash"', kinds=KINDS)]
    ] = Field(default_factory=list)
    """What goes wrong for a while, as a list of tables with a `kind`."""
    record: RecordSection = RecordSection()
    """What a run logs, measures and keeps."""
    inputs: dict[str, str] | None = None
    """The SHA-256 of each input file by its path, which a run writes."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer_format(cls, values: Any) -> Any:
        version = values.get("format_version")
        if isinstance(version, int | float) and version > SCENARIO_FORMAT:
            raise problem(f"{version:g} is newer than this swaynet knows. Upgrade swaynet.", "format_version")
        return values

    @model_validator(mode="before")
    @classmethod
    def _start_as_the_population_does(cls, values: Any) -> Any:
        if isinstance(values.get("agents"), dict):
            initial = section_of(values.get("population")).usual_initial
            return values | {"agents": {"initial": initial, **values["agents"]}}
        return values


def validate(data: dict[str, Any]) -> Settings:
    return validated(Settings, data)
