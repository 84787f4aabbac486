"""The metrics of a run. Each says once how it is measured, which way is better, and where it is shown."""

import math
from collections.abc import Mapping
from typing import Any

from swaynet.metrics import distances, optimum, scores
from swaynet.metrics.base import ACCURACY, LOSS, TEST_LOSS, Metric

METRICS = {metric.name: metric for metric in (*distances.METRICS, *scores.METRICS, *optimum.METRICS)}
# No score or report of a user's may have one of these names. It may be called like one of `scores.METRICS`,
# such as test_accuracy, in a run whose population has no such score built in.
BUILT_IN_NAMES = frozenset(
    (
        *(metric.name for metric in (*distances.METRICS, *optimum.METRICS)),
        *optimum.FACTS,
        *("liars", "judged", "starved", "down", "overflowed", "classifier", "theta_norm", "time_unit"),
        *("script_is_recorded", "returned", "task", "protocol"),
    )
)
_LOSSES = {name for name, metric in METRICS.items() if metric.quantity in (LOSS, TEST_LOSS)}


def is_share(name: str) -> bool:
    """Tells whether a number lies from 0 to 1, and more is better. A user's own is judged by its name."""
    return METRICS[name].quantity == ACCURACY if name in METRICS else name.endswith(("accuracy", "goal_met"))


def overflowed(numbers: Mapping[str, Any]) -> list[str]:
    """Returns the names of those that are infinite.

    NaN is no value, but a classifier's loss has it by overflow.
    """
    return [
        name
        for name, value in numbers.items()
        if isinstance(value, float) and (math.isinf(value) or (math.isnan(value) and name in _LOSSES))
    ]


def metrics_of(quantity: str) -> list[Metric]:
    """Returns those that are drawn together in the plot of this quantity."""
    return [metric for metric in METRICS.values() if metric.legend and metric.quantity == quantity]
