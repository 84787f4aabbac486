"""How well the messages that really arrived held the network together."""

import numpy as np
import polars as pl

from swaynet.primitives.ticks import to_ticks
from swaynet.records.run import RunLike
from swaynet.tables.reading import graph_of, logged_run, period_of
from swaynet.theory.connectivity import unjoined_stretches


def b_connectivity(run: RunLike) -> pl.DataFrame:
    """One row: the smallest `b` such that what was delivered from any b slots in a row joined all agents.

    `run` is a run or its folder. `first_slot` to `last_slot` is the longest window that did not, and `start`
    to `end` its time (null in `sync`, where a slot is a version). `b` is null if the agents were never joined
    again: if that window runs to the end, and is over twice as long as any other.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> b_connectivity(run)["b"].item()
    1
    """
    opened = logged_run(run, "B-connectivity")
    graph, settings = graph_of(opened), opened.scenario.settings
    sync, period = settings.agents.mode == "sync", period_of(opened)
    period_ticks = max(to_ticks(period), 1)
    slots, arcs, longest_delay = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], 0.0
    for part in opened.event_parts(["event", "time", "sent_at", "version", "sender", "receiver"]):
        arrived = part.filter(pl.col("event") == "deliver")
        slots.append(arrived["version"].to_numpy() if sync else to_ticks(arrived["sent_at"]) // period_ticks)
        arcs.append(graph.arcs(arrived["sender"], arrived["receiver"]))
        longest_delay = np.max((arrived["time"] - arrived["sent_at"]).to_numpy(), initial=longest_delay)
    # Later slots are left out, because their messages may still have been under way.
    settled = to_ticks(max(opened.summary.time - longest_delay, 0)) // period_ticks
    length = int(opened.agents["updates"].to_numpy().min()) if sync else settled
    closed, final = unjoined_stretches(graph, np.concatenate(slots), np.concatenate(arcs), length)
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
