"""How well the messages that really arrived held the network together."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from swaynet.primitives.structs import Ints
from swaynet.primitives.ticks import NEVER, to_ticks
from swaynet.records.run import Run, RunLike
from swaynet.tables.log_pass import Piece, Tally
from swaynet.tables.reading import graph_of, is_in_sync, logged_run, period_of
from swaynet.theory.connectivity import unjoined_stretches


class Deliveries(Tally):
    """The slot and the arc of each message that arrived, and the `longest_delay`."""

    columns = "time", "sent_at", "version", "sender", "receiver"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.by_version = is_in_sync(run)
        self.slot_ticks, self.longest_delay = max(to_ticks(period_of(run)), 1), 0.0
        self._pieces: list[tuple[int, np.ndarray, np.ndarray]] = []  # the first slot, those after it, arcs

    def add(self, piece: Piece) -> None:
        if len(arrived := piece.on_arcs("deliver")):
            time, sent_at, version, arcs = (arrived[name].to_numpy() for name in (*self.columns[:3], "arc"))
            slots = version if self.by_version else to_ticks(sent_at) // self.slot_ticks
            self._pieces.append((int(slots.min()), _narrowed(slots - slots.min()), _narrowed(arcs)))
            self.longest_delay = max(self.longest_delay, float((time - sent_at).max()))

    def batches(self) -> Iterator[tuple[Ints, Ints]]:
        """Yields slots and arcs, each slot once no later piece has more of it."""
        to_come = np.minimum.accumulate([NEVER, *(first for first, _, _ in reversed(self._pieces))])[-2::-1]
        held = np.zeros((2, 0), np.int64)
        for (first, later, arcs), next_slot in zip(self._pieces, to_come, strict=True):
            held = np.hstack([held, [first + later.astype(np.int64), arcs]])
            is_whole = held[0] < next_slot
            yield held[0, is_whole], held[1, is_whole]
            held = held[:, ~is_whole]


def b_connectivity(run: RunLike) -> pl.DataFrame:
    """Returns one row with the smallest B such that the deliveries of any B slots in a row join all agents.

    Columns:
        b: null if the agents were never joined again: if the longest window that did not join them runs to
            the end, and is over twice as long as any other.
        first_slot, last_slot: that window.
        start, end: its times. They are null in `sync`, where a slot is a version.

    Args:
        run: a run or its folder, with the full log.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> b_connectivity(run)["b"].item()
    1
    """
    opened = logged_run(run, "B-connectivity")
    graph, period, arrived = graph_of(opened), period_of(opened), Deliveries.of(opened)
    sync = arrived.by_version
    # Later slots are left out, because their messages may still have been under way.
    settled = to_ticks(max(opened.summary.time - arrived.longest_delay, 0)) // arrived.slot_ticks
    length = int(opened.agents["updates"].to_numpy().min()) if sync else settled
    closed, final = unjoined_stretches(graph, arrived.batches(), length)
    never = graph.count > 1 and (final.length == length or final.length > 2 * (closed.length + 1))
    worst = final if never or final.length > closed.length else closed
    first, stop = (worst.start, worst.start + worst.length) if worst.length else (None, None)
    row = {
        "b": None if never else worst.length + 1,
        "first_slot": first,
        "last_slot": None if stop is None else stop - 1,
        "start": None if sync or first is None else first * period,
        "end": None if sync or stop is None else stop * period,
    }
    return pl.DataFrame(
        [row], schema={name: pl.Float64 if name in ("start", "end") else pl.Int64 for name in row}
    )


def _narrowed(counts: Ints) -> np.ndarray:
    """Returns the numbers in the smallest type that holds them, since a long log has very many."""
    return counts.astype(np.min_scalar_type(counts.max()))
