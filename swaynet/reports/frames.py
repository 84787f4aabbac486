"""The player's frames: what a run's agents and links were doing at evenly spaced times."""

from collections import defaultdict

import numpy as np
import polars as pl

from swaynet.network.graph import Graph
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import TICKS_PER_UNIT
from swaynet.records.run import Run
from swaynet.tables.log_pass import Piece, Tally

_COLUMNS = (
    "tick time event agent sender receiver version sent_at reason waited waited_for missing_peers queued"
)
_EVENT = pl.col("event")
_AGENT_STATES = {"crash": ("down", 1), "recover": ("down", 0), "leave": ("absent", 1), "join": ("absent", 0)}
_ARC_STATES = {"cut": ("cut", 1), "restore": ("cut", 0), "disconnect": ("gone", 1), "connect": ("gone", 0)}


class Frames(Tally):
    """The player's frames. Frame k shows the tick k·`step`, and counts what happened since the last.

    It follows these `agents` and `arcs`, keeps each arc's last few `messages`, and measures to the `target`.
    """

    def __init__(
        self,
        run: Run,
        graph: Graph,
        agents: Ints,
        arcs: Ints,
        count: int,
        step: int,
        messages: int,
        target: Floats | None,
    ) -> None:
        self._count, self._step, self._messages, self._target = count, step, messages, target
        self.columns = [*_COLUMNS.split(), *(["theta"] if target is not None else [])]
        self.columns += ["process", "tag"] if run.has_protocol else []
        self._sizes = {"agent": len(agents), "arc": len(arcs)}
        self._agents = pl.DataFrame({"agent": agents.astype(np.int32), "place": np.arange(len(agents))})
        ends = {
            "sender": graph.sender[arcs].astype(np.int32),
            "receiver": graph.receiver[arcs].astype(np.int32),
        }
        self._arcs = pl.DataFrame({**ends, "place": np.arange(len(arcs))})
        self._pieces = defaultdict[str, list[pl.DataFrame]](list)

    def add(self, piece: Piece) -> None:
        def framed(events: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
            frame = (pl.col("tick") + self._step - 1) // self._step
            shown = events.with_columns(frame=frame).filter(pl.col("frame") < self._count)
            return shown.join(places, on=places.columns[:-1], maintain_order="left")

        own = piece.with_events(piece.events.select(self.columns))
        self._add_agents(
            framed(own.decisions(), self._agents), framed(own.waits(), self._agents), self._target
        )
        self._add_states(framed(own.events, self._agents), _AGENT_STATES)
        self._add_arcs(framed(own.events, self._arcs))

    def held(self, table: str, column: str, of: str, first: np.ndarray | float) -> np.ndarray:
        """Returns each agent's or arc's latest value in each frame, and `first` before there is one."""
        values = self._grid(table, pl.col(column).last(), of, np.nan)
        values[0] = np.where(np.isnan(values[0]), first, values[0])
        latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(self._count)[:, None]))
        return np.take_along_axis(values, latest, axis=0)

    def total(self, column: str, window: int = 1) -> np.ndarray:
        """Returns for each frame and arc the sum over the last `window` frames."""
        return _trailing(self._grid("traffic", pl.col(column).sum(), "arc", 0), window).sum(axis=-1)

    def longest_queue(self, window: int) -> np.ndarray:
        return _trailing(self._grid("traffic", pl.col("queued").max(), "arc", 0), window).max(axis=-1)

    def rows(self, table: str, *columns: str) -> list[list[object]]:
        """Returns each frame's rows of the table "waits" or "messages". Each begins with its place."""
        found: list[list[object]] = [[] for _ in range(self._count)]
        if self._pieces[table]:
            rows = (
                pl.concat(self._pieces[table])
                .group_by("frame", "place", maintain_order=True)
                .tail(self._messages)
            )
            for frame, *row in (
                rows.select("frame", "place", *columns)
                .with_columns(pl.col(pl.Float64).round_sig_figs(9))
                .rows()
            ):
                found[frame].append(row)
        return found

    def _grid(self, table: str, value: pl.Expr, of: str, missing: float) -> np.ndarray:
        grid = np.full((self._count, self._sizes[of]), missing, float)
        if self._pieces[table]:
            cells = pl.concat(self._pieces[table]).group_by("frame", "place").agg(value=value).drop_nulls()
            grid[cells["frame"].to_numpy(), cells["place"].to_numpy()] = cells["value"].to_numpy()
        return grid

    def _add_agents(self, updates: pl.DataFrame, waits: pl.DataFrame, target: Floats | None) -> None:
        last = updates.unique(["frame", "place"], keep="last", maintain_order=True)
        gaps = np.full(len(last), np.nan)
        if target is not None and len(last):
            with np.errstate(all="ignore"):
                gaps = np.linalg.norm(last["theta"].list.to_array(len(target)).to_numpy() - target, axis=1)
        self._pieces["updates"].append(last.select("frame", "place", "version", distance=pl.Series(gaps)))
        began = pl.col("tick") - (pl.col("waited") * TICKS_PER_UNIT).round().cast(pl.Int64)
        spans = waits.with_columns(first=(began + self._step - 1) // self._step).filter(
            pl.col("first") < pl.col("frame")
        )
        self._pieces["waits"].append(
            spans.select(
                "place",
                frame=pl.int_ranges("first", "frame"),
                peer=pl.coalesce("waited_for", "missing"),
                since=pl.col("time") - pl.col("waited"),
                until="time",
                gave_up=pl.col("waited_for").is_null().cast(pl.Int8),
            ).explode("frame")
        )

    def _add_arcs(self, events: pl.DataFrame) -> None:
        arrives = _EVENT == "deliver"
        traffic = events.group_by("frame", "place").agg(
            pl.col("queued").max(),
            dropped=(_EVENT == "drop").sum(),
            delivered=arrives.sum(),
            transit=(pl.col("time") - pl.col("sent_at")).filter(arrives).sum(),
        )
        self._pieces["traffic"].append(traffic)
        ended = events.filter(_EVENT.is_in(["deliver", "drop"])).select(
            "frame", "place", "sent_at", "time", "reason", name="tag" if "tag" in self.columns else "version"
        )
        self._pieces["messages"].append(
            ended.group_by("frame", "place", maintain_order=True).tail(self._messages)
        )
        self._add_states(events, _ARC_STATES)

    def _add_states(self, events: pl.DataFrame, states: dict[str, tuple[str, int]]) -> None:
        switches = events.filter(_EVENT.is_in(list(states))).select("frame", "place", "event")
        for name in {name for name, _ in states.values()} if len(switches) else ():
            values = {event: value for event, (its, value) in states.items() if its == name}
            own = switches.with_columns(on=_EVENT.replace_strict(values, default=None)).drop_nulls()
            self._pieces[name].append(own.unique(["frame", "place"], keep="last", maintain_order=True))


def _trailing(grid: np.ndarray, window: int) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(np.pad(grid, ((window - 1, 0), (0, 0))), window, axis=0)
