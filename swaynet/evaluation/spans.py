"""A study's `during`, which is the scenario's `record.during`."""

from collections.abc import Sequence
from typing import TypeAlias

from swaynet.primitives.arguments import as_span
from swaynet.scenarios.scenario import Scenario

SpanLike: TypeAlias = Sequence[float | str | None] | str | None


def judged_during(scenario: Scenario, during: SpanLike) -> Scenario:
    if during is None:
        return scenario
    return scenario.set({"record.during": [time for time in as_span(during, "during") if time is not None]})
