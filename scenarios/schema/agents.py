"""The [agents] table."""

from typing import Annotated

from pydantic import Field

from swaynet.scenarios.schema.rules import SECTIONS, Algorithm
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
from swaynet.scenarios.schema.values import (
    A_DURATION,
    LAWS,
    ByName,
    Duration,
    PerAgentVectors,
    RandomDuration,
    per_agent,
)

_Step = Annotated[Finite, Field(ge=0)]  # of any size: too large a step is a result, which is divergence


class Decaying(Section):
    a0: NonNegative
    a1: NonNegative
    clock: Annotated[str, word("own", "time")] = "own"


class AgentsSection(Section):
    count: Count | None = None
    initial: PerAgentVectors = 0.0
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
    algorithm: Algorithm = SECTIONS["dsgd-gd"](kind="dsgd-gd")

    @property
    def waits(self) -> bool:
        """Whether an agent may wait for messages."""
        return self.mode == "sync" or self.max_staleness is not None
