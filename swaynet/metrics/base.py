"""What a metric is, and the snapshot of a run from which it is measured."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from swaynet.primitives.structs import FloatRows, Floats
from swaynet.theory.equilibrium import Equilibrium

DISTANCE, LOSS, ACCURACY, RISK = "squared distance", "training loss", "accuracy", "risk"
TEST_LOSS = "test loss"


class Gaps(NamedTuple):
    """Squared distances to a point: of the mean decision, and the running agents' average and worst."""

    of_the_mean: float | None = None
    average: float | None = None
    worst: float | None = None


class Snapshot(NamedTuple):
    """A run at one moment. What does not apply to the run is None.

    `theta` has the decision of each agent that counts. `gaps`, `accuracies` and `losses` are empty while
    all are down.
    """

    theta: FloatRows
    mean: Floats
    stable_point: Floats | None
    gaps: Floats | None
    scores: dict[str, float | None] | None
    accuracies: Floats | None
    equilibrium: Equilibrium | None
    nash: Equilibrium | None = None
    optimum: Gaps | None = None
    risk: float | None = None
    losses: Floats | None = None


@dataclass(frozen=True)
class Metric:
    """A column of `run.metrics`, a key of the summary and a column of a sweep, all called `name`.

    More is better for an ACCURACY, and less for any other `quantity`. With a `legend` it is drawn in the
    plot of its quantity, and set side by side in reports. A sweep prints its `headline` metrics unasked.
    A run has it only if the field of the snapshot that it `needs` is not None.
    """

    name: str
    meaning: str
    measure: Callable[[Snapshot], float | None]
    quantity: str
    legend: str | None = None
    headline: bool = False
    needs: str | None = None

    @property
    def words(self) -> str:
        return self.name.replace("_", " ")
