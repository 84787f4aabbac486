"""A model's loss and accuracy: of the mean decision, and of the agents' own."""

from collections.abc import Callable

import numpy as np

from swaynet.metrics.base import ACCURACY, LOSS, TEST_LOSS, Metric, Snapshot
from swaynet.primitives.structs import Floats

_Measure = Callable[[Snapshot], float | None]


def _of_the_mean(name: str, meaning: str, quantity: str, legend: str, headline: bool = False) -> Metric:
    needs = "accuracies" if quantity == ACCURACY else "scores"
    return Metric(name, meaning, _score(name), quantity, legend, headline, needs)


def _score(name: str) -> _Measure:
    return lambda now: (now.scores or {})[name]


def _of_agents(field: str, statistic: Callable[[Floats], float]) -> _Measure:
    return lambda now: float(statistic(getattr(now, field))) if len(getattr(now, field)) else None


def _accuracy(
    name: str, meaning: str, statistic: Callable[[Floats], float], headline: bool = False
) -> Metric:
    legend = f"{name.partition('_')[0]} agent, test"
    return Metric(
        name, meaning, _of_agents("accuracies", statistic), ACCURACY, legend, headline, "accuracies"
    )


def _loss(name: str, meaning: str, measure: _Measure, legend: str) -> Metric:
    return Metric(name, meaning, measure, TEST_LOSS, legend, needs="losses")


METRICS = (
    _of_the_mean("train_loss", "The mean model's training loss, with the ridge.", LOSS, "training loss"),
    _of_the_mean("train_accuracy", "Its accuracy on the training rows.", ACCURACY, "training"),
    _of_the_mean("test_accuracy", "Its accuracy on the test rows.", ACCURACY, "test", headline=True),
    _accuracy("worst_accuracy", "The lowest test accuracy of an agent's own model.", np.min, headline=True),
    _accuracy("median_accuracy", "The median of those accuracies.", np.median),
    _loss(
        "test_loss",
        "For a `classifier` or a `task`, the mean model's loss on the test rows.",
        _score("test_loss"),
        "test loss",
    ),
    _loss(
        "worst_loss",
        "The highest test loss of an agent's own model.",
        _of_agents("losses", np.max),
        "worst agent, test",
    ),
    _loss(
        "median_loss", "The median of those losses.", _of_agents("losses", np.median), "median agent, test"
    ),
)
