"""What became of the messages on each link."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from swaynet.network.graph import Graph, parts
from swaynet.network.transmission import DROP_REASONS
from swaynet.primitives.arguments import as_choice, as_count
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import ONE_TICK
from swaynet.records.run import Run, RunLike
from swaynet.scenarios.estimates.loads import holding_times, message_size, repeated_tries
from swaynet.scenarios.model import Model
from swaynet.tables.reading import graph_of, logged_run, model_of, quantile_of_counts, summed
from swaynet.tables.timeline import down_spells

ENOUGH_MESSAGES = 20
_EVENT = pl.col("event")
_COUNTS = {
    "sent": _EVENT == "send",
    "delivered": _EVENT == "deliver",
    "dropped": _EVENT == "drop",
    **{f"dropped_{reason}": pl.col("reason").eq_missing(reason) for reason in DROP_REASONS},
}
_TRANSMITTED = ("bits", "resent", "queued_mean", "queued_max")
_QUANTILES = {"delay_p50": 0.5, "delay_p90": 0.9, "delay_p99": 0.99, "delay_max": 1.0}


def link_statistics(run: RunLike) -> pl.DataFrame:
    """A row for each direction in `run`: its messages, drops by reason, bits, queue and delays.

    Delays are rounded to three significant digits. A message is `reordered` if one that was sent
    after it arrived before it, and `late` if it arrived and was ignored. `queued_mean` and `queued_max` are
    waits for the link. What a run of format 1 did not record is null.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> link_statistics(run).select("sender", "receiver", "sent", "late").row(0)
    (0, 1, 5, 0)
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
    late = pl.col("late") if "late" in opened.links.columns else pl.lit(None, pl.Int64)
    return (
        opened.links.select("sender", "receiver", arc=pl.int_range(pl.len()), late=late)
        .join(counts, on="arc", how="left", maintain_order="left")
        .join(delays, on="arc", how="left", maintain_order="left")
        .join(_transmissions(opened, graph), on="arc", how="left", maintain_order="left")
        .with_columns(pl.col(*_COUNTS, "reordered").fill_null(0))
        .select("sender", "receiver", *_COUNTS, "reordered", *_QUANTILES, "late", *_TRANSMITTED)
    )


def silent_arcs(run: Run) -> np.ndarray:
    """Marks the directions over which nothing passes at the end, if the rule sends at all."""
    links, crashed = run.links, run.agents["crashed"].to_numpy()
    sent, used, sender, receiver = (links[name].to_numpy() for name in ("sent", "used", "sender", "receiver"))
    blocked = (links["cut"] | (links["loss"] == 1) | (links["weight"] == 0)).to_numpy()
    blocked = blocked | (links["absent"].to_numpy() if "absent" in links.columns else False)
    # An arc that was merely unlucky in a short run is not silent.
    chances = np.where(sent, sent, run.summary.updates // len(crashed))
    unused = (used == 0) & (chances >= ENOUGH_MESSAGES)
    return (blocked | crashed[sender] | crashed[receiver] | unused) & bool(run.summary.messages.sent)


def live_parts(run: Run, silent: np.ndarray) -> list[Ints]:
    """The groups of running agents who all still reach each other, the largest first."""
    crashed = run.agents["crashed"].to_numpy()
    groups = parts(len(crashed), *run.links.filter(~silent).select("sender", "receiver").to_numpy().T)
    return [group for group in groups if not crashed[group[0]]]


def busy_times(run: Run, model: Model | None) -> Floats:
    """How long each arc was held in all. Only a `model` tells of the pauses between tries."""
    bits, rates = (run.links[name].to_numpy() for name in ("bits", "bandwidth"))
    if model is None:
        return bits / rates
    repeats = repeated_tries(model.network)
    return holding_times(
        model.network, rates, bits, bits / max(message_size(model), 1) * repeats / (1 + repeats)
    )


def transit_times(run: Run) -> Floats:
    """About how long a message takes on each arc: in the queue, on the link and in flight."""
    links = run.links
    if "bits" not in links.columns or links["bandwidth"].is_infinite().all():
        return links["delay"].to_numpy()
    sent, dropped, loss = (links[name].to_numpy() for name in ("sent", "dropped", "loss"))
    # Those that are lost have been on the link too, and those that are dropped otherwise have not.
    transmitted = np.clip((sent - dropped) / np.maximum(1 - loss, 1e-9), 1, np.maximum(sent, 1))
    spent = links["queued"].to_numpy() + busy_times(run, model_of(run))
    return links["delay"].to_numpy() + spent / transmitted


def queue_waits(run: RunLike, points: int = 300) -> pl.DataFrame:
    """For each direction in `run` and each of `points` spans of time, the longest wait for the link.

    Only spans in which the direction sent something have a row.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> queue_waits(run).row(0)
    (0, 1, 0.0, 0.0)
    """
    opened = logged_run(run, "Following the queues")
    width = max(opened.summary.time, ONE_TICK) / as_count(points, "points")
    keys, schema = ["sender", "receiver", "time"], {"time": pl.Float64, "queued": pl.Float64}
    longest = pl.DataFrame(schema={"sender": pl.Int32, "receiver": pl.Int32, **schema})
    for part in opened.event_parts([*keys, "queued", "tries"]):
        sent = part.filter(pl.col("tries") > 0).select(*keys[:2], pl.col("time") // width * width, "queued")
        longest = pl.concat([longest, sent]).group_by(keys).max()
    return longest.sort(keys)


def outages(run: RunLike, reasons: Sequence[str] = ("cut", "edge_down", "loss", "crashed")) -> pl.DataFrame:
    """A row for each run of instants at which all that was sent on an edge was dropped for these `reasons`.

    `start` is the first drop, `end` the next message that set off (null if none did), and `reason` the
    first drop's. An edge is (`low`, `high`). With "crashed", each crash in `run` also has a row for each of
    its agent's edges, from the crash to the recovery.

    >>> import swaynet as sw
    >>> crash = {"kind": "crash", "agents": 1, "at": 2, "until": 5}
    >>> outages(sw.run(sw.load("ring").set({"steps": 8, "faults": [crash]}))).row(0)
    (0, 1, 2.0, 5.0, 3, 'crashed')
    """
    opened = logged_run(run, "Finding outages")
    reasons = [
        as_choice(reason, "reasons", tuple(known.replace("_", "-") for known in DROP_REASONS)).replace(
            "-", "_"
        )
        for reason in ([reasons] if isinstance(reasons, str) else reasons)
    ]
    dropped = pl.col("reason").is_in([reason for reason in reasons if reason != "crashed"]).fill_null(False)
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
    found = [ended.filter("down"), *([_crashed_edges(opened)] if "crashed" in reasons else [])]
    return pl.concat(one.select(list(schema)).cast(pl.Schema(schema)) for one in found).sort(
        "start", "low", "high"
    )


def _crashed_edges(run: Run) -> pl.DataFrame:
    """A row for each edge of each crash. `drops` counts what reached the agent while it was down."""
    down = down_spells(run)
    ends = run.links.select(agent="receiver", other="sender")
    edges = pl.concat([ends, ends.select(agent="other", other="agent")]).unique().join(down, on="agent")
    keys = {"agent": pl.Int32, "other": pl.Int32, "start": pl.Float64}
    pieces = (
        part.filter(reason="crashed")
        .select("time", agent="receiver", other="sender")
        .join_asof(down, left_on="time", right_on="start", by="agent", check_sortedness=False)
        .group_by(*keys)
        .len("drops")
        for part in (run.event_parts(["time", "reason", "sender", "receiver"]) if len(down) else ())
    )
    return edges.join(
        summed(pieces, list(keys), keys | {"drops": pl.Int64}), on=list(keys), how="left"
    ).with_columns(
        pl.col("drops").fill_null(0),
        low=pl.min_horizontal("agent", "other"),
        high=pl.max_horizontal("agent", "other"),
        reason=pl.lit("crashed"),
    )


def _transmissions(run: Run, graph: Graph) -> pl.DataFrame:
    totals, longest = np.zeros((4, graph.arc_count)), np.zeros(graph.arc_count)
    for part in run.event_parts(["sender", "receiver", "bits", "queued", "tries"]):
        sent = part.filter(pl.col("tries") > 0)
        arcs, tries = graph.arcs(sent["sender"], sent["receiver"]), sent["tries"].to_numpy()
        amounts = (None, sent["bits"].to_numpy() * tries.astype(float), tries - 1, sent["queued"])
        totals += [np.bincount(arcs, amount, graph.arc_count) for amount in amounts]
        np.maximum.at(longest, arcs, sent["queued"].to_numpy())
    count, bits, resent, queued = totals
    table = pl.DataFrame(
        dict(
            zip(_TRANSMITTED, (bits, resent.astype(int), queued / np.maximum(count, 1), longest), strict=True)
        )
    )
    known = table if "late" in run.links.columns else table.clear(len(table))
    return known.with_columns(arc=pl.int_range(pl.len()))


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
