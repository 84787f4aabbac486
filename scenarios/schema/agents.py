"""The [agents] table."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from swaynet.scenarios.schema.rules import DEFAULT_RULE, ADefence, Algorithm, AnOptimizer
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
# The keys that say how a rule's agents wait. A protocol says that itself.
USUAL_WAITING = {"mode": "async", "max_staleness": None, "on_missing": "self", "reuse_for": None}


class Decaying(Section):
    """A step size that changes with k: a0 / (a1 + k)^power, a cosine from a0, or a0 times a function.

    That is multiplied by `factor` for each of the `drops` before k, and by k / `warmup` up to there.
    """

    a0: NonNegative
    """The numerator, or without `a1` the step size that the other keys change."""
    a1: NonNegative | None = None
    """What is added to the clock k in the denominator."""
    power: Positive | None = None
    """The power of the denominator: by default 1."""
    drops: Annotated[list[NonNegative], Field(min_length=1)] | None = None
    """The values of the clock after which the step size is multiplied by `factor`."""
    factor: Positive | None = None
    """What the step size is multiplied by at each of the `drops`."""
    warmup: Positive | None = None
    """The value of the clock up to which the step size rises evenly from 0."""
    cosine: Positive | None = None
    """The value of the clock at which a half cosine, from `a0` after the warm-up, reaches `final`."""
    final: NonNegative | None = None
    """The step size from `cosine` on: by default 0."""
    function: Any = None
    """From Python, a function of k that `a0` is multiplied by. Given as `step_size` itself, `a0` is 1."""
    clock: Annotated[str, word("own", "time")] = "own"
    """Whether k is the agent's `own` count of updates, or the `time` of the update."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.drops is None) != (self.factor is None):
            missing = "drops" if self.drops is None else "factor"
            raise problem("this key is missing. Give both, as in drops = [500, 750], factor = 0.1.", missing)
        courses = [key for key in ("a1", "cosine", "function") if getattr(self, key) is not None]
        if len(courses) > 1:
            raise problem(f"it cannot go with {courses[0]}. Remove one of the two.", courses[1])
        if self.a1 is None and (self.power is not None or not (courses or self.drops or self.warmup)):
            raise problem(
                "this key is missing. Add it for a0 / (a1 + k), or give a cosine, a warmup, or drops and a "
                "factor.",
                "a1",
            )
        if self.final is not None and self.cosine is None:
            raise problem("this key is missing. Give the step at which `final` is reached.", "cosine")
        if self.cosine is not None and self.cosine <= (self.warmup or 0):
            raise problem(f"it must come after the warmup. Give more than {self.warmup:g}.", "cosine")
        if not (self.function is None or callable(self.function) or isinstance(self.function, str)):
            raise problem("it is no function. From Python, give one of k.", "function")
        return self


class AgentsSection(Section):
    """The [agents] table."""

    count: Count | None = None
    """How many agents there are, unless a graph, a matrix or a partition says so."""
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
    """The first decision: a number, one for each agent, `[[a vector]]`, or `model`, the default of models."""
    step_size: Annotated[float | Decaying, either("a number or {a0, a1}", number=_Step, table=Decaying)]
    """The step size: a number, a table for one that changes, or from Python a function of k."""
    batch: Count = 1
    """How many samples each gradient is averaged over."""
    compute_time: Annotated[
        float | RandomDuration | list[float | RandomDuration] | ByName,
        per_agent(
            f"{A_DURATION}, one for each agent", Duration, number=Time, kinds=LAWS, listed=list[Duration]
        ),
    ] = 1.0
    """How long an update takes: a duration, or one for each agent."""
    mode: Annotated[str, word("async", "sync")] = "async"
    """Whether agents update at their own pace (`async`), or wait for each round's messages (`sync`)."""
    max_staleness: Index | None = None
    """In `async`, how many versions a neighbour's newest message may lag before an agent waits."""
    timeout: Time | None = None
    """The longest time that an agent waits for messages."""
    on_missing: Annotated[str, word("self", "reuse")] = "self"
    """What stands in for a neighbour with nothing new: the agent's `self`, or by `reuse` its last value."""
    reuse_for: Time | None = None
    """How long after its first use a value may be reused: by default for ever."""
    algorithm: Algorithm = DEFAULT_RULE
    """The update rule or protocol: a name, a table with its `kind` and parameters, or your own instance."""
    optimizer: AnOptimizer | None = None
    """The optimizer: a name, a table with its `kind` and parameters, or your own. By default plain SGD."""
    defence: ADefence | None = None
    """The defence against lies: a name, a table with its `kind` and parameters, or your own instance."""

    @model_validator(mode="before")
    @classmethod
    def _has_no_learning_rate(cls, values: Any) -> Any:
        optimizer = values.get("optimizer") if isinstance(values, dict) else None
        if isinstance(optimizer, dict) and "lr" in optimizer and "model" not in optimizer:
            raise problem("the learning rate is agents.step_size. Give it there.", "optimizer.lr")
        return values

    @property
    def waits(self) -> bool:
        """Whether an agent may wait for messages."""
        return self.mode == "sync" or self.max_staleness is not None
