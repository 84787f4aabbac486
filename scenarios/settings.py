"""The top of a scenario, with [[faults]] and [record]."""

from typing import Annotated, Any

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
    events: Annotated[str, word("all", "faults", "off")] = "all"
    per_decade: Annotated[Count, Field(le=100_000)] = 20
    every: Timespan | None = None
    theta: StrictBool | None = None
    agent_scores: StrictBool | None = None
    checkpoint: Positive | None = None
    checkpoint_at: Annotated[list[Time], Field(max_length=1000)] | None = None
    judged: AgentRefs | None = None


class Settings(Section):
    format_version: Count = SCENARIO_FORMAT
    name: str = "scenario"
    seed: Index = 0
    steps: Count | None = None
    until: Time | None = None
    time_unit: Annotated[str, word("s")] | None = None
    population: Annotated[
        PopulationSection,
        either('a table such as {kind = "gaussian", mean = 10}', kinds=POPULATIONS, table=GaussianSection),
    ]
    agents: AgentsSection
    network: NetworkSection = NetworkSection()
    faults: list[
        Annotated[FaultSection, either('a table with a kind, such as "cut" or "crash"', kinds=KINDS)]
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

    @model_validator(mode="before")
    @classmethod
    def _start_as_the_population_does(cls, values: Any) -> Any:
        if isinstance(values.get("agents"), dict):
            initial = section_of(values.get("population")).usual_initial
            return values | {"agents": {"initial": initial, **values["agents"]}}
        return values


def validate(data: dict[str, Any]) -> Settings:
    return validated(Settings, data)
