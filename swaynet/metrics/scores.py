"""A classifier's loss and accuracy: of the mean decision, and of the agents' own."""

from collections.abc import Callable

import numpy as np

from swaynet.metrics.base import ACCURACY, LOSS, TEST_LOSS, Metric, Snapshot
from swaynet.primitives.structs import Floats


def _of_the_mean(name: str, quantity: str, legend: str, headline: bool = False) -> Metric:
    return Metric(name, lambda now: (now.scores or {})[name], quantity, legend, headline, needs="scores")


def _of_agents(field: str, statistic: Callable[[Floats], float]) -> Callable[[Snapshot], float | None]:
    return lambda now: float(statistic(getattr(now, field))) if len(getattr(now, field)) else None


METRICS = (
    _of_the_mean("train_loss", LOSS, "training loss"),
    _of_the_mean("train_accuracy", ACCURACY, "training"),
    _of_the_mean("test_accuracy", ACCURACY, "test", headline=True),
    Metric(
        "worst_accuracy", _of_agents("accuracies", np.min), ACCURACY, "worst agent, test", True, "accuracies"
    ),
    Metric(
        "median_accuracy",
        _of_agents("accuracies", np.median),
        ACCURACY,
        "median agent, test",
        needs="accuracies",
    ),
    Metric("test_loss", lambda now: (now.scores or {})["test_loss"], TEST_LOSS, needs="losses"),
    Metric("worst_loss", _of_agents("losses", np.max), TEST_LOSS, needs="losses"),
    Metric("median_loss", _of_agents("losses", np.median), TEST_LOSS, needs="losses"),
)
