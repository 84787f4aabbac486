"""What a run is judged by: the user's goal or metric, or else the metrics that suit the run.

The search for causes sees only *readings*. A reading is a metric as a share, where less is better and a
difference of CLOSE matters.
"""

import math
from collections.abc import Sequence

from swaynet.diagnosis.experiments.reruns import RunOutcome
from swaynet.evaluation.results import require_courses, result_of
from swaynet.metrics import METRICS, is_share
from swaynet.metrics.base import DISTANCE
from swaynet.primitives.errors import InputError
from swaynet.records.run import Run
from swaynet.records.summary import aim_in
from swaynet.tables.goals import Goal, GoalsLike, Objective, parse_goals, require_metric
from swaynet.tables.reading import scale_of

CLOSE = 0.02
APART = 0.1  # agents that are so far from their mean do not agree
_FAR_OFF = 0.15  # for a single agent
_WORST = 2.5  # the farthest of many agents strays further by chance, so its reading is divided by this
_OWN = 10 * CLOSE  # the run's own reading, where a metric has no ideal value


class Criterion:
    """`objectives` are the metrics that count. It is empty where nothing says what a good run is."""

    def __init__(
        self, run: Run, outcome: RunOutcome, goal: GoalsLike = None, metric: str | None = None
    ) -> None:
        self.goals, self.scale, self._own = parse_goals(goal), scale_of(run), outcome.numbers
        aim = self.aim = aim_in(run.summary)
        self.uncertainty = 2 * (run.summary.get(aim.standard_error or "") or 0) / self.scale
        if self.goals and metric is not None:
            raise InputError("`metric`: a goal names its own metric. Give `goal` or `metric`, not both.")
        asked = [metric] if metric is not None else list(dict.fromkeys(one.metric for one in self.goals))
        asked = asked or ([] if aim.worst else [aim.error])  # agents that compete have no common target
        if not asked and "task" in run.summary:
            asked = ["worst_loss", "test_loss"] if has_test_loss(run) else ["train_loss"]
        if not asked and run.course:  # a passing trouble shows in the agent that is worst off
            asked = [str(aim.worst) if self._own.get("worst_accuracy") is None else "worst_accuracy"]
        self.by_distance = not asked and (
            outcome.target is not None or self._own.get("test_accuracy") is None
        )
        usual = (aim.error, str(aim.worst)) if self.by_distance else ("worst_accuracy", "test_accuracy")
        self.objectives = [Objective.parse(name, self.goals) for name in asked or usual]
        named = dict.fromkeys(self.metrics, "goal" if self.goals else "metric")
        for name, argument in named.items():
            require_metric(name, self._own, argument)
        require_courses(named, [result_of(run, lambda: run.store)] if run.course else [])

    @property
    def metrics(self) -> list[str]:
        return [one.metric for one in self.objectives]

    def readings(self, outcome: RunOutcome) -> list[float]:
        """Returns one for each objective, or with goals one for all that lacks. Infinite without a value."""
        if self.goals:
            return [sum(self._shortfall(goal, outcome.value(goal.metric)) for goal in self.goals)]
        found = [self.reading(one, outcome.value(one.metric)) for one in self.objectives]
        return [found[0], found[1] / _WORST] if self.by_distance else found

    def distance(self, outcome: RunOutcome) -> float:
        """Returns how far a run is from a good one, as one number."""
        return max(self.readings(outcome))

    def reading(self, objective: Objective, value: float | None) -> float:
        name, own = objective.metric, self._own.get(objective.metric) or 0.0
        if value is None:
            return math.inf
        if _is_distance(name) and not objective.more_is_better:
            return math.sqrt(max(value, 0)) / self.scale
        if is_share(name) and objective.more_is_better:
            return 1 - value
        return _OWN + objective.sign * (value - own) / (abs(own) or 1)

    def is_met(self, outcome: RunOutcome) -> bool | None:
        return outcome.meets_goals if self.goals else None

    def is_off(self, outcome: RunOutcome) -> bool:
        """Tells whether it misses the goal, or is far from its target. Other metrics have no such mark."""
        if self.goals:
            return not self.is_met(outcome)
        if not self.by_distance:
            return _is_distance(self.metrics[0]) and self.distance(outcome) > APART
        if outcome.target is None:
            return False
        close = math.dist(outcome.mean, outcome.target) <= max(CLOSE, self.uncertainty) * self.scale
        return not close or self.is_scattered(outcome)

    def is_scattered(self, outcome: RunOutcome) -> bool:
        """Tells whether the agents disagree, or one of them is much further off than their mean."""
        if not self.by_distance or outcome.target is None:
            return False
        beyond = self.readings(outcome)[1] * _WORST - math.dist(outcome.mean, outcome.target) / self.scale
        return not (math.sqrt(outcome.spread) <= APART * self.scale and beyond <= _FAR_OFF)

    def is_clearly_better(self, distance: float, than: float) -> bool:
        margin = 0.2 * abs(than) if self.by_distance else min(0.2 * abs(than), CLOSE)
        return distance < than and (math.isinf(than) or distance < than - margin)

    def _shortfall(self, goal: Goal, value: float | None) -> float:
        """Returns how far a value is from the goal. The run's own is large however narrowly it misses."""
        objective, values = Objective(goal.metric, goal.at_least), (value, self._own.get(goal.metric))
        lacking, own = (
            max(self.reading(objective, one) - self.reading(objective, goal.bound), 0) for one in values
        )
        return lacking * max(_OWN / own, 1) if own else lacking


def has_test_loss(run: Run) -> bool:
    return bool(run.metrics["test_loss"].count())


def _is_distance(name: str) -> bool:
    return name in METRICS and METRICS[name].quantity == DISTANCE


def gains(before: Sequence[float], after: Sequence[float]) -> list[float]:
    """Returns how much each reading falls, on a scale on which one huge value does not drown all else."""
    return [compressed(one) - compressed(other) for one, other in zip(before, after, strict=True)]


def compressed(reading: float) -> float:
    return math.copysign(math.log1p(min(abs(reading), 1e12)), reading)
