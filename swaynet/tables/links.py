"""What became of the messages on each link."""

import numpy as np
import polars as pl

from swaynet.network.graph import parts
from swaynet.network.transmission import DROP_REASONS
from swaynet.primitives.arguments import as_count
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import ONE_TICK
from swaynet.records.buffer import EVENT_SCHEMA
from swaynet.records.run import Run, RunLike
from swaynet.tables.log_pass import Piece, Sums, Tally, quantile_of_counts
from swaynet.tables.reading import logged_run, require_column

ENOUGH_MESSAGES = 20
QUEUE_POINTS = 300
# A message's means, from a run's table of links. Where a line is stuck, its oldest message tells more.
IS_STUCK = pl.col("backlog").is_infinite() | ((pl.col("transfers") == 0) & (pl.col("oldest") > 0))
TIME_IN_TRANSFER = pl.col("transfer") / pl.col("transfers").clip(1)
TIME_IN_LINE = pl.max_horizontal(pl.col("queued") / pl.col("transfers").clip(1), IS_STUCK * pl.col("oldest"))
_COUNTED = {"sent": "send", "delivered": "deliver", "dropped": "drop"}
_QUANTILES = {"delay_p50": 0.5, "delay_p90": 0.9, "delay_p99": 0.99, "delay_max": 1.0}


class Traffic(Tally):
    """Each arc's `counts` of messages, their `delays`, and their waits and tries."""

    columns = "time", "sender", "receiver", "reason", "sent_at", "queued", "tries"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._arcs = arcs = len(run.links)
        names = *_COUNTED, *(f"dropped_{reason}" for reason in DROP_REASONS), "reordered"
        self.counts = {name: np.zeros(arcs, np.int64) for name in names}
        self.delays = Sums(["arc", "delay"], {"arc": pl.Int64, "delay": pl.Float64, "count": pl.Int64})
        self.transmitted, self.resent, self.queued, self.longest_queue = np.zeros((4, arcs))
        self._newest = np.full(arcs, -1.0)  # the latest sending time that has arrived

    def add(self, piece: Piece) -> None:
        for name, event in _COUNTED.items():
            self._count(name, piece.on_arcs(event))
        for reason in DROP_REASONS:
            self._count(f"dropped_{reason}", piece.on_arcs("drop").filter(reason=reason))
        for event in _COUNTED.values():  # where there is a pipe, a message's last event has these
            self._add_transmissions(piece.on_arcs(event).select("arc", "queued", "tries"))
        self._add_delays(piece.on_arcs("deliver").select("arc", "time", "sent_at").sort("time", "sent_at"))

    def _count(self, name: str, events: pl.DataFrame) -> None:
        self.counts[name] += np.bincount(events["arc"], None, self._arcs)

    def _add_transmissions(self, sends: pl.DataFrame) -> None:
        arcs, queued, tries = (column.to_numpy() for column in sends.filter(pl.col("tries") > 0))
        self.transmitted += np.bincount(arcs, None, self._arcs)
        self.resent += np.bincount(arcs, tries - 1, self._arcs)
        self.queued += np.bincount(arcs, queued, self._arcs)
        np.maximum.at(self.longest_queue, arcs, queued)

    def _add_delays(self, arrived: pl.DataFrame) -> None:
        arcs, sent_at = arrived["arc"].to_numpy(), pl.col("sent_at")
        latest = pl.max_horizontal(sent_at.cum_max().over("arc"), pl.Series(self._newest[arcs]))
        self._count("reordered", arrived.filter(sent_at < latest))
        np.maximum.at(self._newest, arcs, arrived["sent_at"].to_numpy())
        delay = (pl.col("time") - sent_at).round(9).round_sig_figs(3)
        self.delays.add(arrived.group_by("arc", delay=delay).len("count"))


class QueueWaits(Tally):
    """The `longest` wait for each link in each of some spans of time."""

    columns = "sender", "receiver", "time", "queued", "tries", "sent_at"

    def __init__(self, run: Run, points: int) -> None:
        super().__init__(run, points)
        self._width = max(run.summary.time, ONE_TICK) / points
        self.longest = pl.DataFrame(schema=EVENT_SCHEMA).select(self.columns[:4])

    def add(self, piece: Piece) -> None:
        began = piece.events.filter(pl.col("tries") > 0)
        sent = began.with_columns(time=pl.coalesce("sent_at", "time")).select(self.longest.columns)
        spans = sent.with_columns(pl.col("time") // self._width * self._width)
        self.longest = pl.concat([self.longest, spans]).group_by(self.columns[:3]).max()


def link_statistics(run: RunLike) -> pl.DataFrame:
    """Returns a row for each direction of each edge: what became of its messages, and how long they took.

    Columns:
        sender, receiver, sent, delivered, dropped: its ends, and its counts of messages.
        dropped_REASON: the drops for each reason in the log, such as `dropped_loss`.
        reordered, late: messages that a later one overtook, and those that arrived and were ignored.
        delay_p50, delay_p90, delay_p99, delay_max: from sending to arrival, to three significant digits.
        bits, resent: the bits on the link, and the tries that were repeated. Where there is a pipe, `resent`
            and the next two count the messages that were delivered or dropped.
        queued_mean, queued_max: waits for the link. The last four are null where the log lacks them.

    Args:
        run: a run or its folder, with the full log.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> link_statistics(run).select("sender", "receiver", "sent", "late").row(0)
    (0, 1, 5, 0)
    """
    opened = logged_run(run, "Counting messages")
    traffic = Traffic.of(opened)
    quantiles = {name: quantile_of_counts("delay", share) for name, share in _QUANTILES.items()}
    on_the_link = pl.DataFrame(
        {
            "bits": opened.links["bits"],
            "resent": traffic.resent.astype(np.int64),
            "queued_mean": traffic.queued / np.maximum(traffic.transmitted, 1),
            "queued_max": traffic.longest_queue,
        }
    )
    return (
        opened.links.select("sender", "receiver", **traffic.counts, arc=pl.int_range(pl.len()))
        .join(traffic.delays.table().group_by("arc").agg(**quantiles), "arc", "left", maintain_order="left")
        .drop("arc")
        .with_columns(opened.links["late"])
        .hstack(on_the_link)
        .with_columns(
            pl.when(False).then(name).alias(name)
            for name in on_the_link.columns
            if not opened.logs("bits" if name == "bits" else "tries")
        )
    )


def silent_arcs(run: Run) -> np.ndarray:
    """Marks the directions over which nothing passes at the end, if the rule sends at all."""
    links, crashed = run.links, run.agents["crashed"].to_numpy()
    sent, used, sender, receiver = (links[name].to_numpy() for name in ("sent", "used", "sender", "receiver"))
    blocked = (links["cut"] | (links["loss"] == 1) | (links["weight"] == 0)).to_numpy()
    blocked = blocked | (links["absent"].to_numpy() if "absent" in links.columns else False)
    # An arc that was merely unlucky in a short run is not silent.
    chances = sent if run.has_protocol else np.where(sent, sent, run.summary.updates // len(crashed))
    unused = (used == 0) & (chances >= ENOUGH_MESSAGES)
    return (blocked | crashed[sender] | crashed[receiver] | unused) & bool(run.summary.messages.sent)


def live_parts(run: Run, silent: np.ndarray) -> list[Ints]:
    """Returns the groups of running agents who all still reach each other, the largest first."""
    crashed = run.agents["crashed"].to_numpy()
    groups = parts(len(crashed), *run.links.filter(~silent).select("sender", "receiver").to_numpy().T)
    return [group for group in groups if not crashed[group[0]]]


def shares_used(run: Run) -> Floats:
    """Returns each client's share of the messages that a server used, or nothing if there were none."""
    used = run.links.filter(pl.col("receiver").eq_missing(run.server))["used"].to_numpy()
    return used / used.sum() if used.any() else np.zeros(0)


def transit_times(run: Run) -> Floats:
    """Returns how long a message takes on each arc on average: in line, in transfer and in flight."""
    return run.links.select(pl.col("delay") + TIME_IN_LINE + TIME_IN_TRANSFER).to_series().to_numpy()


def queue_waits(run: RunLike, points: int = QUEUE_POINTS) -> pl.DataFrame:
    """Returns the longest wait in the queue, `queued`, from each `sender` to each `receiver` over `time`.

    Args:
        run: a run or its folder, with the full log.
        points: how many spans of time. A direction has a row for each in which it sent something. Where
            it has a pipe, a message counts once it has been delivered or dropped.

    >>> import swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> queue_waits(run).row(0)
    (0, 1, 0.0, 0.0)
    """
    opened = logged_run(run, "Following the queues")
    require_column(opened, "queued", "Following the queues")
    return QueueWaits.of(opened, as_count(points, "points")).longest.sort("sender", "receiver", "time")
