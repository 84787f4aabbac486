"""The [agents] table."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from swaynet.scenarios.schema.rules import DEFAULT_RULE, ADefence, Algorithm
from swaynet.scenarios.schema.validation import (
    Count,
    Finite,
    Index,
    NonNegative,
    Number,
    Positive,
    Section,
    Time,
    either,
    problem,
    word,
)
from swaynet.scenarios.schema.values import (
    A_DURATION,
    LAWS,
    ByName,
    Duration,
    NumberOrVector,
    RandomDuration,
    per_agent,
)

_Step = Annotated[Finite, Field(ge=0)]  # of any size: too large a step is a result, which is divergence


class Decaying(Section):
    a0: NonNegative
    a1: NonNegative | None = None
    power: Positive | None = None
    drops: Annotated[list[NonNegative], Field(min_length=1)] | None = None
    factor: Positive | None = None
    clock: Annotated[str, word("own", "time")] = "own"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.drops is None) != (self.factor is None):
            missing = "drops" if self.drops is None else "factor"
            raise problem("this key is missing. Give both, as in drops = [500, 750], factor = 0.1.", missing)
        if self.a1 is None and (self.drops is None or self.power is not None):
            raise problem("this key is missing. Add it for a0 / (a1 + k), or give drops and a factor.", "a1")
        return self


class AgentsSection(Section):
    count: Count | None = None
    initial: Annotated[
        str | float | list[float | list[float]] | ByName,
        per_agent(
            "a number, one for each agent, a vector for each agent, [[one vector for all]]",
            NumberOrVector,
            number=Number,
            text=Annotated[str, word("model")],
            listed=list[NumberOrVector],
        ),
    ] = 0.0
    step_size: Annotated[float | Decaying, either("a number or {a0, a1}", number=_Step, table=Decaying)]
    batch: Count = 1
    compute_time: Annotated[
        float | RandomDuration | list[float | RandomDuration] | ByName,
        per_agent(
            f"{A_DURATION}, one for each agent", Duration, number=Time, kinds=LAWS, listed=list[Duration]
        ),
    ] = 1.0
    mode: Annotated[str, word("async", "sync")] = "async"
    max_staleness: Index | None = None
    timeout: Time | None = None
    on_missing: Annotated[str, word("self", "reuse")] = "self"
    reuse_for: Time | None = None
    algorithm: Algorithm = DEFAULT_RULE
    defence: ADefence | None = None

    @property
    def waits(self) -> bool:
        """Whether an agent may wait for messages."""
        return self.mode == "sync" or self.max_staleness is not None
