"""The [agents] table."""

from inspect import signature
from typing import Annotated, Any, Literal

from pydantic import Field

from swaynet.agents.rules.catalogue import RULES
from swaynet.scenarios.schema.validation import (
    Count,
    Finite,
    Index,
    NonNegative,
    Section,
    Time,
    either,
    word,
)
from swaynet.scenarios.schema.values import A_DURATION, LAWS, Duration, PerAgentVectors, RandomDuration

_Step = Annotated[Finite, Field(ge=0)]  # of any size: too large a step is a result, which is divergence


class Decaying(Section):
    a0: NonNegative
    a1: NonNegative
    clock: Annotated[str, word("own", "time")] = "own"


_PERIODIC = tuple(name for name, rule in RULES.items() if "every" in signature(rule).parameters)


class PlainRule(Section):
    kind: Literal[tuple(name for name in RULES if name not in _PERIODIC)]  # type: ignore[valid-type]


class PeriodicRule(Section):
    kind: Literal[_PERIODIC]  # type: ignore[valid-type]
    every: Count


class CustomRule(Section):
    kind: Literal["custom"]
    model: Any


class AgentsSection(Section):
    count: Count | None = None
    initial: PerAgentVectors = 0.0
    step_size: Annotated[float | Decaying, either("a number or {a0, a1}", number=_Step, table=Decaying)]
    batch: Count = 1
    compute_time: Annotated[
        float | RandomDuration | list[float | RandomDuration],
        either(f"{A_DURATION}, or one for each agent", number=Time, kinds=LAWS, listed=list[Duration]),
    ] = 1.0
    mode: Annotated[str, word("async", "sync")] = "async"
    max_staleness: Index | None = None
    timeout: Time | None = None
    on_missing: Annotated[str, word("self", "reuse")] = "self"
    reuse_for: Time | None = None
    algorithm: Annotated[
        PlainRule | PeriodicRule | CustomRule,
        either(
            'a name, a table such as {kind = "lazy", every = 10}, or an instance of swaynet.Rule',
            kinds=(PlainRule, PeriodicRule, CustomRule),
        ),
    ] = PlainRule(kind="dsgd-gd")
