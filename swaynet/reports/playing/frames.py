"""The player's frames: the states and the traffic of a run's agents, links and cables at some ticks."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from swaynet.network.graph import Graph
from swaynet.primitives.structs import Ints
from swaynet.records.run import Run
from swaynet.tables.log_pass import Piece, Tally

_COLUMNS = "tick time event agent sender receiver version sent_at reason queued"
_EVENT = pl.col("event")
_AGENT_STATES = {"crash": ("down", 1), "recover": ("down", 0), "leave": ("absent", 1), "join": ("absent", 0)}
_ARC_STATES = {"cut": ("cut", 1), "restore": ("cut", 0), "disconnect": ("gone", 1), "connect": ("gone", 0)}
_CABLE_STATES = {"cut_cable": ("severed", 1), "restore_cable": ("severed", 0)}


def framed(events: pl.DataFrame, ticks: Ints, places: pl.DataFrame) -> pl.DataFrame:
    """Returns the events of those who have a `place`, each with the first `frame` that shows it."""
    shown = events.join(places, on=places.columns[:-1], maintain_order="left")
    frames = pl.Series(np.searchsorted(ticks, shown["tick"].to_numpy()))
    return shown.with_columns(frame=frames).filter(pl.col("frame") < len(ticks))


def places_of(**keys: Ints | pl.Series) -> pl.DataFrame:
    table = pl.DataFrame(keys).cast({pl.Int64: pl.Int32})
    return table.with_columns(place=np.arange(len(table)))


class Frames(Tally):
    """Frame k shows `ticks[k]`, and counts what happened since the last.

    It follows these `agents`, `arcs` and `cables`, and keeps each arc's last few `messages` in a frame.
    """

    def __init__(
        self,
        run: Run,
        graph: Graph,
        agents: Ints,
        arcs: Ints,
        cables: Sequence[str],
        ticks: Ints,
        messages: int,
    ) -> None:
        self.ticks, self._messages = ticks, messages
        further = [name for name in ("tag", "pipe") if name in run.event_schema]
        self.columns = [*_COLUMNS.split(), *further, *["details"] * bool(cables)]
        self._places = {
            "agent": places_of(agent=agents),
            "arc": places_of(sender=graph.sender[arcs], receiver=graph.receiver[arcs]),
            "cable": places_of(cable=pl.Series(cables, dtype=pl.String)),
        }
        self._pieces = defaultdict[str, list[pl.DataFrame]](list)

    def add(self, piece: Piece) -> None:
        own, places = piece.with_events(piece.events.select(self.columns)), self._places
        versions = framed(own.decisions().select("tick", "agent", "version"), self.ticks, places["agent"])
        self._pieces["updates"].append(versions.unique(["frame", "place"], keep="last", maintain_order=True))
        self._add_states(own.events, "agent", _AGENT_STATES)
        self._add_states(own.events, "arc", _ARC_STATES)
        if "details" in self.columns:
            switches = own.events.filter(_EVENT.is_in(list(_CABLE_STATES)))
            cables = switches.with_columns(cable=pl.col("details").str.json_path_match("$.cable"))
            self._add_states(cables, "cable", _CABLE_STATES)
        self._add_traffic(framed(own.events, self.ticks, places["arc"]))

    def held(self, table: str, column: str, of: str, first: np.ndarray | int = 0) -> np.ndarray:
        """Returns each one's latest value in each frame, and `first` before there is one."""
        values = self._grid(table, pl.col(column).last(), of, np.nan)
        values[0] = np.where(np.isnan(values[0]), first, values[0])
        latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))[:, None]))
        return np.take_along_axis(values, latest, axis=0).astype(int)

    def traffic(self, column: str, since: Ints | None = None) -> np.ndarray:
        """Returns each arc's sum, or the most `queued`, over the frames after `since`, or in each alone."""
        is_most = column == "queued"
        grid = self._grid("traffic", pl.col(column).max() if is_most else pl.col(column).sum(), "arc", 0)
        if since is None:
            return grid
        spans = (grid[start + 1 : frame + 1] for frame, start in enumerate(since.tolist()))
        return np.array([span.max(axis=0, initial=0) if is_most else span.sum(axis=0) for span in spans])

    def messages(self) -> list[list[object]]:
        """Returns each frame's last messages: arc, name, sending, time taken, and any reason and pipe."""
        found: list[list[object]] = [[] for _ in self.ticks]
        if self._pieces["messages"]:
            rows = self._last_few(pl.concat(self._pieces["messages"]))
            rows = rows.with_columns(time=pl.col("time") - pl.col("sent_at"))
            for frame, *row in rows.with_columns(pl.col(pl.Float64).round_sig_figs(7)).rows():
                found[frame].append(row)
        return found

    def _last_few(self, messages: pl.DataFrame) -> pl.DataFrame:
        return messages.group_by("frame", "place", maintain_order=True).tail(self._messages)

    def _grid(self, table: str, value: pl.Expr, of: str, missing: float) -> np.ndarray:
        grid = np.full((len(self.ticks), len(self._places[of])), missing, float)
        if self._pieces[table]:
            cells = pl.concat(self._pieces[table]).group_by("frame", "place").agg(value=value).drop_nulls()
            grid[cells["frame"].to_numpy(), cells["place"].to_numpy()] = cells["value"].to_numpy()
        return grid

    def _add_traffic(self, events: pl.DataFrame) -> None:
        arrives = _EVENT == "deliver"
        traffic = events.group_by("frame", "place").agg(
            pl.col("queued").max(),
            dropped=(_EVENT == "drop").sum(),
            delivered=arrives.sum(),
            transit=(pl.col("time") - pl.col("sent_at")).filter(arrives).sum(),
        )
        self._pieces["traffic"].append(traffic)
        name, pipes = "tag" if "tag" in self.columns else "version", ["pipe"] * ("pipe" in self.columns)
        ended = events.filter(_EVENT.is_in(["deliver", "drop"]))
        self._pieces["messages"].append(
            self._last_few(ended.select("frame", "place", name, "sent_at", "time", "reason", *pipes))
        )

    def _add_states(self, events: pl.DataFrame, of: str, states: dict[str, tuple[str, int]]) -> None:
        switches = framed(events.filter(_EVENT.is_in(list(states))), self.ticks, self._places[of])
        for name in {name for name, _ in states.values()} if len(switches) else ():
            values = {event: value for event, (its, value) in states.items() if its == name}
            own = switches.select(
                "frame", "place", on=_EVENT.replace_strict(values, default=None)
            ).drop_nulls()
            self._pieces[name].append(own.unique(["frame", "place"], keep="last", maintain_order=True))
