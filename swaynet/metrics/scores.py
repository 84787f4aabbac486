"""A classifier's loss and accuracy: of the mean decision, and of the agents' own."""

from collections.abc import Callable

import numpy as np

from swaynet.metrics.base import ACCURACY, LOSS, Metric, Snapshot
from swaynet.primitives.structs import Floats


def _of_the_mean(name: str, quantity: str, legend: str, headline: bool = False) -> Metric:
    return Metric(name, lambda now: (now.scores or {})[name], quantity, legend, headline, needs="scores")


def _of_agents(
    name: str, statistic: Callable[[Floats], float], legend: str, headline: bool = False
) -> Metric:
    def measure(now: Snapshot) -> float | None:
        return (
            float(statistic(now.accuracies)) if now.accuracies is not None and len(now.accuracies) else None
        )

    return Metric(name, measure, ACCURACY, legend, headline, needs="accuracies")


METRICS = (
    _of_the_mean("train_loss", LOSS, "training loss"),
    _of_the_mean("train_accuracy", ACCURACY, "training"),
    _of_the_mean("test_accuracy", ACCURACY, "test", headline=True),
    _of_agents("worst_accuracy", np.min, "worst agent, test", headline=True),
    _of_agents("median_accuracy", np.median, "median agent, test"),
)
