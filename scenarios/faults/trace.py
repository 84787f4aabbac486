"""`trace`: links follow a table or a Mahimahi file over time, or agents a table of outages."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import StrictBool

from swaynet.agents.populations.base import Population
from swaynet.network.description import Network
from swaynet.network.graph import Graph
from swaynet.network.traces import LOSS, TRACED, UNTRACED, Track
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_NUMBER, MAX_TIME
from swaynet.primitives.structs import FloatRows, Floats, Ints
from swaynet.primitives.ticks import NEVER, to_ticks, to_time
from swaynet.primitives.wording import counted, number
from swaynet.scenarios.faults.base import Fault, FaultSection, Setting, Subject, directions, traits_of
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.files.measurements import Measurements, read_measurements
from swaynet.scenarios.files.times import origin_of
from swaynet.scenarios.impairments import NOBODY, Trait
from swaynet.scenarios.lookup import find_agent, matching_arcs
from swaynet.scenarios.schema.files import MeasurementsFile
from swaynet.scenarios.schema.validation import Positive
from swaynet.scenarios.schema.values import AgentRefs

_HIGHEST = (MAX_NUMBER, MAX_TIME, 1)


class TraceFault(MeasurementsFile, FaultSection):
    """A replay of measurements. With `every`, it lasts that long unless it is given an end."""

    title = "trace {}"
    durations = ("time_scale",)

    kind: Literal["trace"]
    """Links follow a file of bandwidths, delays or losses over time, or agents a table of outages."""
    sender: AgentRefs | None = None
    """The agent or agents whose outgoing links follow it, if the file has no such column."""
    receiver: AgentRefs | None = None
    """The agent or agents whose incoming links follow it, if the file has no such column."""
    time_scale: Positive = 1.0
    """What the file's times are multiplied by."""
    from_first: StrictBool | None = None
    """Whether the earliest time stands for `at`: by default, if the times are dates."""

    def effects(self) -> dict[Setting, Any]:
        return {Setting.TRACE: None}  # only the file tells more

    def subject(self, graph: Graph, key: str) -> Subject:
        if self.sender is None and self.receiver is None:
            return Subject(f"in {Path(self.file).name}", NOBODY)
        where = directions(graph, self.sender, self.receiver, key)
        return where._replace(words=f"in {Path(self.file).name}, {where.words}")

    def spans(self, last: float) -> FloatRows:
        return np.array([[min(self.at, last), last]]) if self.end == np.inf else super().spans(last)

    def build(self, network: Network, population: Population, key: str, inputs: Inputs) -> Fault:
        graph, table = network.graph, inputs.load(read_measurements, self, key)
        if table.doubt and self.time_scale == 1:
            raise InputError(table.doubt)
        size = counted(len(table.lines), "change" if table.period else "row")
        if (note := f"{table.file.name}: {size}. {table.describe()}") not in inputs.notes:
            inputs.notes.append(note)
        fills_its_period = bool(self.every) and self.end in (np.inf, self.at + (self.every or 0))
        one_turn = (
            self.model_copy(update=dict.fromkeys(("every", "until", "lasting"))) if fills_its_period else self
        )
        (begins, ends, every), repeats = one_turn.timing(key), to_ticks(self.every or 0)
        length = (repeats or NEVER) if ends is None else ends - begins
        if "agent" in table.names:
            spells = self._outages(table, graph, key, length, inputs.notes)
            traits = Trait.REPLAYS | Trait.DROPS_MESSAGES | Trait.STOPS_AGENTS
            targets, effects = np.unique(spells[:, 2]), {Setting.CRASH: True}
            return Fault(self.kind, traits, targets, effects, begins, ends, repeats or None, spells)
        period = to_ticks(min((table.period or 0) * self.time_scale, MAX_TIME))
        track = Track(*self._rows(table, graph, key, inputs.notes), begins, length, repeats, period)
        refuse_if_late(int(track.ticks.min()), length, key, "the fault")
        given = {
            Setting(name): 0.5
            for name, gives in zip(TRACED, np.ravel(track.gives.any(axis=0)), strict=True)
            if gives
        }
        if not (track.values[:, LOSS] > 0).any():
            given.pop(Setting.LOSS, None)
        return Fault(
            self.kind,
            Trait.REPLAYS | traits_of(given),
            track.arcs,
            {Setting.TRACE: track},
            begins,
            ends,
            every,
        )

    def _rows(
        self, table: Measurements, graph: Graph, key: str, notes: list[str]
    ) -> tuple[Ints, Ints, Ints, Ints, FloatRows]:
        """Returns the arcs, where the rows of each begin and end, and the rows' ticks and values."""
        if "time" not in table.numbers or not table.numbers.keys() & set(TRACED):
            raise table.file.error(
                "a trace has the column time, and any of bandwidth, delay and loss. Or it has agent, from "
                "and until. For a log of messages, use `swaynet fit`."
            )
        (ticks,) = self._ticks(table, ["time"], notes)
        values = np.column_stack([table.numbers.get(name, np.full(len(ticks), np.nan)) for name in TRACED])
        for name, column, highest in zip(TRACED, values.T, _HIGHEST, strict=True):
            table.refuse(column < 0, f"the {name} is negative. Correct it, or leave the cell empty.")
            table.refuse(column > highest, f"the {name} is above {highest:g}. Correct it, or give its unit.")
        for end in table.names.keys() & {
            end for end in ("sender", "receiver") if getattr(self, end) is not None
        }:
            raise InputError(f"{key}.{end}: {table.file.name} has a column for that. Remove one of the two.")
        # A direction's code has 0 for an end that the file leaves open.
        ends = [_agents(table, end, graph) + 1 if end in table.names else 0 for end in ("sender", "receiver")]
        codes = np.broadcast_to(ends[0] * (graph.count + 1) + ends[1], len(ticks))
        order = np.argsort(codes, kind="stable")
        backwards = np.zeros(len(ticks), bool)
        backwards[order[1:]] = (np.diff(ticks[order]) < 0) & (np.diff(codes[order]) == 0)
        table.refuse(backwards, "the clock runs backwards here. Sort the rows by time.")
        arcs = np.unique(matching_arcs(graph, self.sender, self.receiver, key))
        own = [(getattr(graph, end)[arcs] + 1) * (end in table.names) for end in ("sender", "receiver")]
        wanted = own[0] * (graph.count + 1) + own[1]
        table.refuse(
            ~np.isin(codes, wanted), "the graph has no such link. Name two neighbours, or remove the row."
        )
        low, high = (np.searchsorted(codes[order], wanted, side) for side in ("left", "right"))
        has_rows = high > low
        return (
            arcs[has_rows],
            low[has_rows],
            high[has_rows],
            ticks[order],
            np.nan_to_num(values[order], nan=UNTRACED),
        )

    def _outages(
        self, table: Measurements, graph: Graph, key: str, length: int, notes: list[str]
    ) -> np.ndarray:
        """Returns rows of the first tick, the last and the agent. An outage without an until never ends."""
        if not {"from", "until"} <= table.numbers.keys():
            raise table.file.error("a table of outages has the columns agent, from and until. Add them.")
        starts, ends = self._ticks(table, ["from", "until"], notes)
        table.refuse(ends < starts, "the clock runs backwards here: it ends before it begins. Correct it.")
        refuse_if_late(int(starts.min()), length, key, "the fault")
        spells = np.column_stack([starts, np.minimum(ends, length), _agents(table, "agent", graph)])
        return spells[spells[:, 0] < spells[:, 1]]

    def _ticks(self, table: Measurements, names: list[str], notes: list[str]) -> list[Ints]:
        columns: list[Floats] = [table.numbers[name] for name in names]
        table.refuse(np.isnan(columns[0]), f"this row has no {names[0]}. Give one, or remove the row.")
        origin = float(columns[0].min()) if self.from_first else 0.0
        if self.from_first is None and (origin := origin_of(columns[0])):
            notes.append(
                f"{table.file.name}: the times are dates, so the earliest stands for the fault's at."
            )
        table.refuse(columns[0] < origin, "the time is negative. Set from_first = true to count from it.")
        scaled = [(column - origin) * self.time_scale for column in columns]
        for times in scaled:
            table.refuse(times > MAX_TIME, "the time is past the limit of 9e9. Give its unit.")
        return [np.where(np.isnan(times), NEVER, to_ticks(np.nan_to_num(times))) for times in scaled]


def refuse_if_late(first: int, length: float, key: str, what: str) -> None:
    """Refuses a trace whose first row comes after `what` has ended. Both are in ticks."""
    if first and first >= length:
        raise InputError(
            f"{key}: the file's first time is {number(to_time(first))}, so no row falls inside {what}. Set "
            f"{key}.from_first = true to count the times from the first, or give their unit."
        )


def _agents(table: Measurements, column: str, graph: Graph) -> Ints:
    cells, indices = table.names[column], {}
    for name in cells.unique(maintain_order=True):
        try:
            indices[name] = find_agent(graph.names, graph.index_of, name, f"in the column of the {column}")
        except InputError as error:
            table.refuse((cells == name).to_numpy(), str(error))
    return cells.replace_strict(indices, return_dtype=pl.Int64).to_numpy()
