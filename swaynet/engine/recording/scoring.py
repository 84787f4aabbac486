"""When the agents of a population that classifies are scored."""

from collections.abc import Iterator
from contextlib import contextmanager

from swaynet.engine.core.world import World
from swaynet.primitives.structs import Floats
from swaynet.scenarios.model import Model

_COSTLY = 5e7


class Scoring:
    """Scores the mean decision, and each agent's own. The second takes `work`, and is skipped if costly.

    It is then due when the updates have doubled, but not before there are `patience` of them.
    """

    samples_when_sparing = False
    saved = ("_scored_at", "_is_whole", "_scores")

    def __init__(self, model: Model, world: World, work: float, patience: int) -> None:
        self._model, self._world, self._work, self._patience = model, world, work, patience
        self.forget()

    @property
    def work(self) -> float:
        """Roughly how many numbers a row of the metrics reads."""
        return min(self._work, _COSTLY) / 10

    @property
    def can_spare(self) -> bool:
        """Whether a row of the metrics may have other scores than the summary."""
        return self._work > _COSTLY

    @property
    def notes(self) -> list[str]:
        costly = (
            "Scoring every agent is costly here, so the metrics give worst_accuracy and median_accuracy "
            "only each time that the steps have doubled. The summary has them for the end."
        )
        return [costly] if self._work > _COSTLY else []

    def forget(self) -> None:
        """Drops what it knows, since the populations or the decisions have changed."""
        self._scored_at, self._is_whole, self._scores = -1, False, dict[str, Floats]()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Holds for scores that are taken by the wall clock, and so must not decide when the next are due."""
        kept = {name: getattr(self, name) for name in self.saved}
        yield
        vars(self).update(kept)

    def of_the_mean(self, mean: Floats, sparing: bool) -> dict[str, float | None]:
        raise NotImplementedError

    def of_agents(self, sparing: bool) -> dict[str, Floats]:
        """Each agent's scores by name. There are none without test rows, or if `sparing` skips them."""
        updates = self._world.updates
        if self._work and (updates != self._scored_at or not (sparing or self._is_whole)):
            is_due = self._scored_at < 0 or updates >= max(2 * self._scored_at, self._patience)
            if sparing and self._work > _COSTLY and not is_due:
                return {}
            self._scores, self._scored_at = self._of_agents(sparing), updates
            self._is_whole = not (sparing and self.samples_when_sparing)
        return self._scores

    def _of_agents(self, sparing: bool) -> dict[str, Floats]:
        raise NotImplementedError
