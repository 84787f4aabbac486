"""What became of the messages on each link."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from swaynet.analysis.reading import graph_of, logged_run, quantile_of_counts, summed
from swaynet.network.graph import Graph
from swaynet.network.transmission import DROP_REASONS
from swaynet.records.run import Run, RunLike

_EVENT = pl.col("event")
_COUNTS = {
    "sent": _EVENT == "send",
    "delivered": _EVENT == "deliver",
    "dropped": _EVENT == "drop",
    **{f"dropped_{reason}": pl.col("reason").eq_missing(reason) for reason in DROP_REASONS},
}
_QUANTILES = {"delay_p50": 0.5, "delay_p90": 0.9, "delay_p99": 0.99, "delay_max": 1.0}


def link_statistics(run: RunLike) -> pl.DataFrame:
    """A row for each direction: its messages, drops by reason, delay quantiles and reordering.

    Delays are rounded to three significant digits. A message is `reordered` if one that was sent
    after it arrived before it.
    """
    opened = logged_run(run, "Counting messages")
    graph = graph_of(opened)
    counts = summed(
        (
            part.group_by("arc").agg(**{name: applies.sum() for name, applies in _COUNTS.items()})
            for part in _with_arcs(opened, graph, ["reason"])
        ),
        ["arc"],
        dict.fromkeys(["arc", *_COUNTS], pl.Int64),
    )
    schema = {"arc": pl.Int64, "delay": pl.Float64, "count": pl.Int64, "reordered": pl.Int64}
    delays = (
        summed(_delays(opened, graph), ["arc", "delay"], schema)
        .group_by("arc")
        .agg(
            pl.col("reordered").sum(),
            **{name: quantile_of_counts("delay", q) for name, q in _QUANTILES.items()},
        )
    )
    return (
        opened.links.select("sender", "receiver", arc=pl.int_range(pl.len()))
        .join(counts, on="arc", how="left", maintain_order="left")
        .join(delays, on="arc", how="left", maintain_order="left")
        .with_columns(pl.col(*_COUNTS, "reordered").fill_null(0))
        .drop("arc")
    )


def outages(run: RunLike, reasons: Sequence[str] = ("cut", "edge_down", "loss")) -> pl.DataFrame:
    """A row for each run of instants at which all that was sent on an edge was dropped for these reasons.

    `start` is the first drop, `end` the next message that set off (null if none did), and `reason` the
    first drop's. An edge is (`low`, `high`).
    """
    opened = logged_run(run, "Finding outages")
    dropped = pl.col("reason").is_in(list(reasons)).fill_null(False)
    spells = [
        _merged(
            piece.filter((_EVENT == "send") | dropped)
            .group_by(
                "tick",
                low=pl.min_horizontal("sender", "receiver"),
                high=pl.max_horizontal("sender", "receiver"),
            )
            .agg(
                start=pl.col("time").first(),
                down=2 * dropped.sum() >= pl.len(),
                drops=dropped.sum(),
                reason=pl.col("reason").min(),
            )
            .sort("tick")
        )
        for piece in opened.instants(["tick", "time", "event", "sender", "receiver", "reason"])
    ]
    schema = {
        "low": pl.Int32,
        "high": pl.Int32,
        "start": pl.Float64,
        "end": pl.Float64,
        "drops": pl.Int64,
        "reason": pl.String,
    }
    if not spells:
        return pl.DataFrame(schema=schema)
    ended = _merged(pl.concat(spells)).with_columns(end=pl.col("start").shift(-1).over("low", "high"))
    return ended.filter("down").select(list(schema)).cast(pl.Schema(schema)).sort("start", "low", "high")


def _merged(states: pl.DataFrame) -> pl.DataFrame:
    """Rows in order of time, as one row for each spell in which an edge stays up or down."""
    return (
        states.sort("low", "high", maintain_order=True)
        .group_by(spell=pl.struct("low", "high", "down").rle_id(), maintain_order=True)
        .agg(pl.col("low", "high", "down", "start", "reason").first(), pl.col("drops").sum())
        .drop("spell")
    )


def _with_arcs(run: Run, graph: Graph, columns: list[str]) -> Iterator[pl.DataFrame]:
    for part in run.event_parts(["event", "sender", "receiver", *columns]):
        traffic = part.filter(_EVENT.is_in(["send", "deliver", "drop"]))
        yield traffic.with_columns(arc=graph.arcs(traffic["sender"], traffic["receiver"]))


def _delays(run: Run, graph: Graph) -> Iterator[pl.DataFrame]:
    newest = np.full(graph.arc_count, -1.0)  # the latest sending time that has arrived, across parts
    for part in _with_arcs(run, graph, ["time", "sent_at"]):
        arrived = part.filter(_EVENT == "deliver").sort("time", "sent_at")
        arcs = arrived["arc"].to_numpy()
        latest = pl.max_horizontal(pl.col("sent_at").cum_max().over("arc"), pl.Series(newest[arcs]))
        marked = arrived.with_columns(reordered=pl.col("sent_at") < latest)
        np.maximum.at(newest, arcs, arrived["sent_at"].to_numpy())
        delay = (pl.col("time") - pl.col("sent_at")).round(9).round_sig_figs(3)
        yield marked.group_by("arc", delay=delay).agg(pl.col("reordered").sum(), count=pl.len())
