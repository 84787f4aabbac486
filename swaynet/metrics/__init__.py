"""The metrics of a run. Each says once how it is measured, which way is better, and where it is shown."""

from swaynet.metrics import distances, optimum, scores
from swaynet.metrics.base import ACCURACY, Metric

METRICS = {metric.name: metric for metric in (*distances.METRICS, *scores.METRICS, *optimum.METRICS)}
# A population or a rule may call a number of its own by one of these names, and that takes its place.
YIELDING = frozenset((*optimum.FACTS, *(metric.name for metric in optimum.METRICS)))


def is_share(name: str) -> bool:
    """Whether a number lies from 0 to 1, and more is better. A user's own is judged by its name."""
    return METRICS[name].quantity == ACCURACY if name in METRICS else name.endswith(("accuracy", "goal_met"))


def metrics_of(quantity: str) -> list[Metric]:
    """Those that are drawn together in the plot of this quantity."""
    return [metric for metric in METRICS.values() if metric.legend and metric.quantity == quantity]
