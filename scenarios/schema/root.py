"""The top of a scenario, with [[faults]] and [record]."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, ValidationError, model_validator

from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.network import NetworkSection
from swaynet.scenarios.schema.population import PopulationSection
from swaynet.scenarios.schema.validation import (
    Count,
    Index,
    Section,
    Time,
    as_input_error,
    either,
    problem,
    word,
)
from swaynet.scenarios.schema.values import AgentRef, AgentRefs, Edge

SCENARIO_FORMAT = 1


class FaultSection(Section):
    kind: str
    at: Time = 0.0
    until: Time | None = None

    @model_validator(mode="after")
    def _ends_after_it_begins(self) -> Self:
        if self.until is not None and self.until <= self.at:
            raise problem(
                f"{self.until} is not after at = {self.at}. Give the time at which it ends.", "until"
            )
        return self


class Cut(FaultSection):
    kind: Literal["cut"]
    edges: Annotated[list[Edge], Field(min_length=1)]


class Partition(FaultSection):
    kind: Literal["partition"]
    groups: Annotated[list[list[AgentRef]], Field(min_length=2)]


class Crash(FaultSection):
    kind: Literal["crash"]
    agents: AgentRefs


class RecordSection(Section):
    events: Annotated[str, word("all", "faults", "off")] = "all"
    per_decade: Annotated[Count, Field(le=100_000)] = 20
    every: Annotated[Time, Field(gt=0)] | None = None
    theta: StrictBool | None = None


class Settings(Section):
    format_version: Count = SCENARIO_FORMAT
    name: str = "scenario"
    seed: Index = 0
    steps: Count | None = None
    until: Time | None = None
    population: PopulationSection
    agents: AgentsSection
    network: NetworkSection = NetworkSection()
    faults: list[
        Annotated[
            Cut | Partition | Crash,
            either('a table with kind = "cut", "partition" or "crash"', kinds=(Cut, Partition, Crash)),
        ]
    ] = Field(default_factory=list)
    record: RecordSection = RecordSection()
    inputs: dict[str, str] | None = None  # path → SHA-256, as a run stores them

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer_format(cls, values: Any) -> Any:
        version = values.get("format_version")
        if isinstance(version, int | float) and version > SCENARIO_FORMAT:
            raise problem(f"{version:g} is newer than this swaynet knows. Upgrade swaynet.", "format_version")
        return values


def validate(data: dict[str, Any]) -> Settings:
    try:
        return Settings.model_validate(data)
    except ValidationError as error:
        raise as_input_error(error) from None
