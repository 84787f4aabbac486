"""The rows of a run's metrics, and when each is due."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import partial

import numpy as np

from swaynet.engine.core.world import World
from swaynet.engine.recording.agent_rows import AgentRows
from swaynet.engine.recording.measures import Measures
from swaynet.engine.recording.points import MetricRow, Points
from swaynet.primitives.limits import MAX_GRID_ROWS, MAX_STATE
from swaynet.primitives.ticks import NEVER, to_time
from swaynet.records.parquet import table_bytes
from swaynet.records.store import File
from swaynet.records.summary import Why
from swaynet.scenarios.model import Model

_ARRAYS = {"updates": np.int64, "sent": np.int64, "theta_mean": float}
_WORK_FOR_A_FAULT = 1e8
# Measuring is a quarter of a tiny run, and a search reads few of its rows. So the first rows may hold,
# under this key, what their metrics follow from.
_LATER, _MOST_ROWS_LATER = "measure later", 100


class MetricRows:
    saved = (
        "rows",
        "next_updates",
        "next_grid_tick",
        "_grid_rows_left",
        "_changes",
        "_due_at_change",
        "_changes_without_a_row",
    )

    def __init__(self, model: Model, world: World, measures: Measures) -> None:
        self._recording, self._world, self._measures = model.recording, world, measures
        self._is_large = model.has_large_decisions
        self._rows: list[MetricRow] = []
        self.of_agents = AgentRows(model, measures)
        self.at_the_end: MetricRow = {}  # for the summary, with nothing spared
        self.listener: Callable[[MetricRow], object] | None = None  # of each row by steps
        self.next_updates = 0
        self.next_grid_tick = model.recording.next_row(0)
        self._grid_rows_left = min(MAX_GRID_ROWS, MAX_STATE // (1 if self._is_large else model.dimension)) + 1
        # A fault gets a row at this many changes, and then at ever fewer.
        self._allowance = int(min(max(_WORK_FOR_A_FAULT / measures.work, 20), 2000))
        self._changes: Counter[Hashable] = Counter()
        self._due_at_change: dict[Hashable, int] = {}
        self._changes_without_a_row = 0

    @property
    def rows(self) -> list[MetricRow]:
        return list(map(_completed, self._rows))

    @rows.setter
    def rows(self, rows: list[MetricRow]) -> None:
        self._rows = rows

    @property
    def notes(self) -> list[str]:
        notes = self._measures.notes
        if self._changes_without_a_row:
            notes.append(
                f"The metrics have a row at the first {self._allowance:,} changes of each fault, and then "
                f"at ever fewer: {self._changes_without_a_row:,} changes have none."
            )
        if not self._grid_rows_left:
            last = next(row["time"] for row in reversed(self._rows) if row["why"] == Why.GRID)
            notes.append(
                f"The rows of record.every reached their limit at time {last:g}, and stop there. "
                "Give a longer record.every."
            )
        return notes

    def measure(self, sparing: bool) -> MetricRow:
        """Returns a row as it is stored: of a large mean decision, only the length."""
        row = self._measures.measure(sparing)
        if self._is_large:
            mean = row.pop("theta_mean")
            row["theta_norm"] = math.sqrt(np.einsum("i,i", mean, mean, dtype=float))
        return row

    def add_steps_row(self) -> None:
        """Adds a row, and sets when the next is due: at the same counts of updates in every run."""
        self._add(Why.STEPS)
        if self.listener:
            self.listener(dict(_completed(self._rows[-1])))
        updates, per_decade = self._world.updates, self._recording.per_decade
        mark = math.floor(per_decade * math.log10(max(updates, 1)))
        while round(10 ** (mark / per_decade)) <= updates:
            mark += 1
        self.next_updates = round(10 ** (mark / per_decade))

    def add_grid_row(self) -> None:
        self._add(Why.GRID)
        self._grid_rows_left -= 1
        self.next_grid_tick = (
            self._recording.next_row(self.next_grid_tick + 1) if self._grid_rows_left else NEVER
        )

    def add_fault_row(self, faults: Iterable[Hashable]) -> None:
        """Adds a row for `faults` that have just switched. One that keeps repeating gets ever fewer."""
        changed, wanted = set(faults), False
        for fault in changed:
            count = self._changes[fault] = self._changes[fault] + 1
            if count >= self._due_at_change.get(fault, 0):
                # An odd stride meets beginnings and ends in turn.
                stride = 1 if count < self._allowance else (4 * count // self._allowance) | 1
                self._due_at_change[fault], wanted = count + stride, True
        if wanted:
            last = self._rows[-1]
            if (last["why"], last["time"], last["updates"]) == (
                Why.FAULT,
                to_time(self._world.now),
                self._world.updates,
            ):
                self._rows.pop()
            self._add(Why.FAULT)
        else:
            self._changes_without_a_row += len(changed)
            self.of_agents.skip(to_time(self._world.now))

    def add_last_row(self) -> None:
        """Adds a row like any other, so that a longer run would have the same, and measures the end."""
        world, rows = self._world, self._rows
        while rows[-1]["time"] > to_time(world.now):  # a stalled run ends at its last action
            rows.pop()
        if self.next_grid_tick == world.now:
            self.add_grid_row()
        for place in range(len(rows) - 1, 0, -1):
            if (rows[place]["time"], rows[place]["updates"]) != (to_time(world.now), world.updates):
                break
            if rows[place]["why"] == Why.STEPS:
                del rows[place]
        with self._measures.aside():
            spared = self.measure(sparing=True) if self._measures.can_spare else None
        self.at_the_end = self.measure(sparing=False)
        rows.append({**(spared or self.at_the_end), "why": Why.STEPS.value})
        self.of_agents.add(rows[-1]["time"], rows[-1]["steps"], is_last=True)

    def file(self) -> File:
        """Returns metrics.parquet, as it is now."""
        make = partial(_table, list(self._rows))
        return make if self._can_wait else make()

    @property
    def _can_wait(self) -> bool:
        return self._measures.can_measure_later and len(self._rows) < _MOST_ROWS_LATER

    def _add(self, why: Why) -> None:
        if self._can_wait:
            row = self._measures.counts() | {_LATER: self._measures.measure_later()}
        else:
            row = self.measure(sparing=True)
        self._rows.append(row | {"why": why.value})
        self.of_agents.add(self._rows[-1]["time"], self._rows[-1]["steps"])


def _completed(row: MetricRow) -> MetricRow:
    if _LATER not in row:
        return row
    counts = {name: value for name, value in row.items() if name not in (_LATER, "why")}
    return counts | Points.metrics(*row[_LATER]) | {"why": row["why"]}


def _table(rows: list[MetricRow]) -> bytes:
    rows = list(map(_completed, rows))
    columns = {name: [row.get(name) for row in rows] for name in rows[-1]}
    arrays = {name: np.array(columns[name], kind) for name, kind in _ARRAYS.items() if name in columns}
    return table_bytes({**columns, **arrays})
