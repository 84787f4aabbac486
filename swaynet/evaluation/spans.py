"""A study's `during`: the span over which its runs are judged, and the rows that they all get for it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

from swaynet.primitives.arguments import as_span
from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import to_time
from swaynet.scenarios.building.model import build
from swaynet.scenarios.scenario import Scenario

SpanLike: TypeAlias = Sequence[float | str | None] | str | None


def judged_during(scenario: Scenario, during: SpanLike, dividing: float | None = None) -> Scenario:
    """Returns the scenario with that span, and with a grid of rows that no change of a study moves.

    Without one, the scenario's own `record.during` holds. The grid's step goes into the time `dividing`,
    if that is no shorter.
    """
    if during is None:
        if not (own := scenario.settings.record.during):
            return scenario
        during = [*own, None][:2]
    start, end = as_span(during, "during")
    until = scenario.settings.until
    if until is not None and (start >= until or (end or 0) > until):
        raise InputError(
            f"`during`: it lies outside the run, which ends at time {until:g}. Give a span up to that."
        )
    spanned = scenario.set({"record.during": [start] if end is None else [start, end]})
    with suppress(InputError):  # only the cells of a sweep need to be whole
        step = to_time(build(spanned.set({"record.every": None})).recording.every or 1)
        step = min(step, scenario.settings.record.every or step)
        if dividing and dividing >= step:
            step = dividing / math.ceil(round(dividing / step, 6))
        return spanned.set({"record.every": step})
    return spanned
