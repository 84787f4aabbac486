"""Beyond the stable point: the risk, and squared distances to the optimum and to the Nash point."""

import math
from operator import attrgetter
from typing import NamedTuple

from swaynet.metrics.base import DISTANCE, RISK, Gaps, Metric
from swaynet.primitives.jit import on_arrays
from swaynet.primitives.structs import FloatRows, Floats

# What a summary says beside these metrics.
POINTS = ("seeks", "optimum", "optimum_remark", "optimum_standard_error", "nash", "nash_remark")
FACTS = (*POINTS, "risk_at_optimum", "risk_at_stable_point")


class Aim(NamedTuple):
    """A point that a rule `seeks`: its title, and the summary's keys for it and for the distances to it."""

    key: str
    title: str
    gap: str
    error: str
    worst: str | None
    standard_error: str | None


AIMS = {
    "stable": Aim("stable_point", "stable point", "gap", "error", "worst_gap", "stable_point_error"),
    "optimum": Aim(
        "optimum", "optimum", "optimum_gap", "optimum_error", "worst_optimum_gap", "optimum_standard_error"
    ),
    "nash": Aim("nash", "Nash point", "nash_gap", "nash_gap", None, None),
}


def gaps_to(point: Floats, mean: Floats, running: FloatRows) -> Gaps:
    of_the_mean, total, worst = _squared_distances(point, mean, running)
    return Gaps(of_the_mean, total / len(running), worst) if len(running) else Gaps(of_the_mean)


@on_arrays  # NumPy's calls would slow a short run by a tenth
def _squared_distances(point: Floats, mean: Floats, running: FloatRows) -> tuple[float, float, float]:
    of_the_mean, total, worst = 0.0, 0.0, 0.0
    for k in range(len(point)):
        of_the_mean += (mean[k] - point[k]) ** 2
    for agent in range(len(running)):
        gap = 0.0
        for k in range(len(point)):
            gap += (running[agent, k] - point[k]) ** 2
        total += gap
        worst = gap if gap > worst or math.isnan(gap) else worst
    return of_the_mean, total, worst


METRICS = (
    Metric(
        "risk",
        "The mean decision's expected loss, with the reaction to it counted in.",
        attrgetter("risk"),
        RISK,
        needs="risk",
    ),
    Metric(
        "optimum_gap",
        "As `gap`, to the optimum.",
        attrgetter("optimum.of_the_mean"),
        DISTANCE,
        needs="optimum",
    ),
    Metric(
        "optimum_error",
        "As `error`, to the optimum.",
        attrgetter("optimum.average"),
        DISTANCE,
        needs="optimum",
    ),
    Metric(
        "worst_optimum_gap",
        "As `worst_gap`, to the optimum.",
        attrgetter("optimum.worst"),
        DISTANCE,
        needs="optimum",
    ),
    Metric(
        "nash_gap",
        "As `equilibrium_gap`, to the Nash point.",
        lambda now: now.nash.gap(now.theta) if now.nash else None,
        DISTANCE,
        needs="nash",
    ),
)
