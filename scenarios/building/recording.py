"""What a run records, and the times at which it gets a row of metrics."""

import math

from swaynet.agents.populations.base import Population
from swaynet.agents.settings import AgentSettings
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_GRID_ROWS, MAX_TIME, refuse_above
from swaynet.primitives.ticks import NEVER, to_ticks
from swaynet.primitives.wording import rounded
from swaynet.scenarios.lookup import find_learners
from swaynet.scenarios.model import Recording
from swaynet.scenarios.settings import Settings

_MOST_DIMENSIONS_LOGGED = 8
_ROWS_OF_A_COURSE, _COSTLY_ROWS = 100, 25


def build_recording(
    settings: Settings, steps: int | None, graph: Graph, population: Population, agents: AgentSettings
) -> Recording:
    record, until = settings.record, math.inf if settings.until is None else settings.until
    start, end = (*(record.during or [0.0]), until)[:2]
    every, span = record.every, None
    if record.during:
        if start >= until or end > until:
            raise InputError(
                f"record.during: it lies outside the run, which ends at time {until:g}. End it by then."
            )
        span = to_ticks(start), NEVER if end == math.inf else to_ticks(end)
        # This is exact if nobody waits or fails. A longer run only gets more rows.
        pace = float((1 / agents.compute_times.means[: graph.learners]).mean())
        last = min(end, steps / pace if steps and pace else math.inf, MAX_TIME)
        scorer = population.scorer_for(graph.learners, agents.batch)
        rows = _COSTLY_ROWS if scorer and scorer.is_costly else _ROWS_OF_A_COURSE
        length = end - start if len(record.during) == 2 else last - start if last > start else start / 10
        every = every or rounded(length / rows, 1)
    if every and end < math.inf and (steps is None or span):
        refuse_above(
            MAX_GRID_ROWS, (end - start) / every, "record.every", "rows of metrics", "Give a longer time."
        )
    return Recording(
        record.events,
        record.per_decade,
        population.dimension <= _MOST_DIMENSIONS_LOGGED if record.theta is None else record.theta,
        None if every is None else max(to_ticks(every), 1),
        bool(record.agent_scores),
        None if record.judged is None else find_learners(graph, record.judged, "record.judged"),
        span,
    )
