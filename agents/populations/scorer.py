"""What a run asks of a population that has built-in losses and accuracies."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from swaynet.primitives.structs import FloatRows, Floats, Ints

USERS = "own_"  # before the name of a score that is the user's own


COSTLY = 5e7


class ScoredAgents(NamedTuple):
    """All agents as they are now. `map(function, items)` shares work out among the run's threads."""

    theta: FloatRows
    buffers: FloatRows
    gains: Floats
    judged: Ints
    map: Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]


class Scorer:
    """Scores the mean decision, and each agent's own. `sparing` allows a sample of the rows."""

    work: float  # about how many numbers it reads to score every agent, or 0 without test rows
    patience: int  # how many updates are worth as much
    column = "accuracy"  # which the table of agents always has
    of_agents_in_words = "worst_accuracy and median_accuracy"
    warnings: Sequence[str] = ()
    can_spare = False  # whether `sparing` may change the mean's scores
    samples_when_sparing = False  # and the agents' own

    @property
    def is_costly(self) -> bool:
        return self.work > COSTLY

    def of_the_mean(
        self, agents: ScoredAgents, theta: Floats, buffers: Floats, sparing: bool
    ) -> dict[str, float | None]:
        raise NotImplementedError

    def of_each_agent(self, agents: ScoredAgents, sparing: bool) -> dict[str, Floats]:
        raise NotImplementedError

    def notes(self, agents: ScoredAgents) -> list[str]:
        """Says on which rows the scores are taken, if not on all."""
        return []

    def forget(self) -> None:
        """Drops what it has worked out, since the gains or the judged agents have changed."""
