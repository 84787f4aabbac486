"""Each agent's own numbers over the course of a run, and the point that they are measured against."""

from typing import Any

import numpy as np

from swaynet.engine.recording.measures import Measures
from swaynet.primitives.limits import MOST_AGENTS_FOLLOWED
from swaynet.primitives.structs import Floats
from swaynet.records.parquet import Columns
from swaynet.scenarios.model import Model

_MOST_ROWS = 200_000
_THEN_LATER_BY = 1.02


class AgentRows:
    """Keeps them at the times of the metrics' rows, for a run with scores or with the full log."""

    saved = ("_moments", "_points")

    def __init__(self, model: Model, measures: Measures) -> None:
        self._measures, self._count, self._dimension = measures, model.count, model.dimension
        is_logged = model.recording.events == "all"
        self._keeps_rows = model.count <= MOST_AGENTS_FOLLOWED and (is_logged or measures.scores_each_agent)
        self._keeps_points = not model.has_large_decisions
        self._moments: list[dict[str, Any]] = []
        self._points: list[tuple[float, Floats]] = []

    def add(self, time: float, steps: float, is_last: bool = False) -> None:
        """Takes the numbers of the row of metrics that has just been measured."""
        if self._keeps_points:
            self._add_point(time, self._measures.points.sought)
        moments = self._moments
        while moments and moments[-1]["time"] > time:  # a stalled run ends at its last action
            moments.pop()
        is_full = len(moments) * self._count > _MOST_ROWS and time < _THEN_LATER_BY * moments[-1]["time"]
        if self._keeps_rows and (is_last or not is_full):
            same = moments.pop() if moments and moments[-1]["time"] == time else {}
            moments.append(same | {"time": time, "steps": steps} | self._measures.courses_of_agents())

    def skip(self, time: float) -> None:
        """Takes note of a change that gets no row. If it has moved the point, that is not known for now."""
        if self._keeps_points and not self._measures.knows_points:
            self._add_point(time, None)

    def tables(self) -> dict[str, Columns]:
        found: dict[str, Columns] = {}
        names = dict.fromkeys(name for one in self._moments for name in one if name not in ("time", "steps"))
        if names:
            counts = {name: [one[name] for one in self._moments] for name in ("time", "steps")}
            values = {name: np.full((len(self._moments), self._count), np.nan) for name in names}
            for place, moment in enumerate(self._moments):
                for name in moment.keys() & names:  # a server has no scores, and comes last
                    values[name][place, : len(moment[name])] = moment[name]
            found["agent_metrics"] = {
                **{name: np.repeat(column, self._count) for name, column in counts.items()},
                "agent": np.tile(np.arange(self._count, dtype=np.int32), len(self._moments)),
                **{name: grid.ravel() for name, grid in values.items()},
            }
        if len(self._points) > 1:
            times, points = zip(*self._points, strict=True)
            found["points"] = {"time": np.array(times), "point": np.array(points)}
        return found

    def _add_point(self, time: float, sought: Floats | None) -> None:
        point = np.full(self._dimension, np.nan) if sought is None else np.asarray(sought, float)
        if not self._points or self._points[-1][1].tobytes() != point.tobytes():
            self._points.append((time, point))
