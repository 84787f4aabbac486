"""What a run records, and the times at which it gets a row of metrics."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from swaynet.agents.populations.base import Population
from swaynet.agents.settings import AgentSettings
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_GRID_ROWS, MAX_TIME, refuse_above
from swaynet.primitives.ticks import NEVER, to_ticks
from swaynet.primitives.wording import rounded
from swaynet.scenarios.faults import Fault
from swaynet.scenarios.lookup import find_learners
from swaynet.scenarios.model import Recording
from swaynet.scenarios.settings import Settings

_MOST_DIMENSIONS_LOGGED = 8
_ROWS_OF_A_COURSE, _COSTLY_ROWS = 100, 25
_MOST_SWITCHES_FOLLOWED = 20


def build_recording(
    settings: Settings,
    steps: int | None,
    graph: Graph,
    population: Population,
    agents: AgentSettings,
    faults: Sequence[Fault],
) -> Recording:
    record, until = settings.record, math.inf if settings.until is None else settings.until
    start, end = (*(record.during or [0.0]), until)[:2]
    if record.during and (start >= until or end > until):
        raise InputError(
            f"record.during: the span lies outside the run, which ends at time {until:g}. End it by then."
        )
    if record.every and end < math.inf and (steps is None or record.during):
        rows = (end - start) / record.every
        refuse_above(MAX_GRID_ROWS, rows, "record.every", "rows of metrics", "Give a longer time.")
    plain = Recording(
        record.events,
        record.per_decade,
        int(population.dimension) <= _MOST_DIMENSIONS_LOGGED if record.theta is None else record.theta,
        None if record.every is None else max(to_ticks(record.every), 1),
        bool(record.agent_scores),
        None if record.judged is None else find_learners(graph, record.judged, "record.judged"),
    )
    if not record.during:
        return plain
    # This is exact if nobody waits or fails. A longer run only gets more rows.
    step_time = min(
        1 / max(float((1 / agents.compute_times.means[: graph.learners]).mean()), 1e-300), MAX_TIME
    )
    last = end if record.during[1:] else min(end, steps * step_time if steps else math.inf, MAX_TIME)
    scorer = population.scorer_for(graph.learners, agents.batch)
    is_costly = bool(scorer and scorer.is_costly)
    usual = (last - start if last > start else start / 10) / (
        _COSTLY_ROWS if is_costly else _ROWS_OF_A_COURSE
    )
    every = min(plain.every or NEVER, max(to_ticks(rounded(usual, 1)), 1))
    span = to_ticks(start), NEVER if end == math.inf else to_ticks(end)
    # What a fault does often peaks a few steps after it begins or ends, and so between two rows of the grid.
    lags = {0, *(to_ticks(min(step_time * lag, MAX_TIME)) for lag in _lags(is_costly))}
    switches = (
        switch[0]
        for fault in faults
        for switch in itertools.islice(fault.switches(), _MOST_SWITCHES_FOLLOWED)
    )
    followed = sorted({tick for tick in switches if span[0] - every < tick <= span[1]})[
        :_MOST_SWITCHES_FOLLOWED
    ]
    marks = {
        tick + lag
        for tick in (*followed, *map(to_ticks, record.after or ()))
        for lag in lags
        if lag < 2 * every
    }
    return replace(
        plain, every=every, during=span, marks=tuple(sorted(tick for tick in marks if tick >= span[0]))
    )


def _lags(is_costly: bool) -> list[int]:
    """Returns counts of steps: 1, 2, 3, 4, 6, 8, 12 and so on, or only the powers of 4."""
    return (
        [4**power for power in range(15)]
        if is_costly
        else [one * 2**power for power in range(30) for one in (1, 3)]
    )
