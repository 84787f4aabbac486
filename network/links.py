"""The network of a run, and the fate of a message on it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swaynet.network.dropout import Dropout, Outages, is_down
from swaynet.network.graph import Graph
from swaynet.network.schedules import Cycle, Matching, Timetable
from swaynet.primitives.draws import DELAY, LOSS, draw_key, pair, uniform
from swaynet.primitives.durations import Durations, DurationTable, draw_duration
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Floats, Ints, Struct

DROP_REASONS = ("cut", "edge_down", "loss", "crashed")
CUT, EDGE_DOWN, LOST, CRASHED, TRAVELS = range(5)


@dataclass(frozen=True)
class Network:
    """`weights`, `delays` and `loss` hold one value for each arc of the graph. `period` is in ticks."""

    graph: Graph
    weights: Floats
    delays: Durations
    loss: Floats
    dropout: Dropout
    schedule: Cycle | Matching | None
    reweight: bool
    period: int

    @property
    def uses_slots(self) -> bool:
        return self.schedule is not None or self.dropout.share_down > 0


class Links(Struct):
    """The network as kernels read it, and what has become of each arc's messages."""

    seed: int
    uses_slots: bool
    period: int
    first: Ints
    receiver: Ints
    reverse: Ints
    weights: Floats
    loss: Floats
    delays: DurationTable
    timetable: Timetable
    outages: Outages
    cuts: Ints  # how many faults hold the arc
    sent: Ints
    dropped: Ints

    @classmethod
    def of(cls, network: Network, seed: int) -> Self:
        graph = network.graph
        return cls(
            seed=seed,
            uses_slots=network.uses_slots,
            period=network.period,
            first=graph.first,
            receiver=graph.receiver,
            reverse=graph.reverse,
            weights=network.weights,
            loss=network.loss,
            delays=DurationTable.of(network.delays),
            timetable=Timetable.of(network.schedule, graph, network.reweight, seed),
            outages=Outages.of(network.dropout, graph.arc_count, seed),
            **{name: np.zeros(graph.arc_count, np.int64) for name in ("cuts", "sent", "dropped")},
        )


@kernel
def slot_of(links: Links, sync: bool, version: int, now: int) -> int:
    return version if sync or not links.uses_slots else now // links.period


@kernel
def has_dropped_out(links: Links, arc: int, sender: int, slot: int) -> bool:
    return links.outages.share_down > 0 and is_down(links.outages, arc, sender, links.receiver[arc], slot)


@kernel
def fate(links: Links, arc: int, sender: int, dropped_out: bool, attempt: int) -> int:
    """TRAVELS, or the reason for which a message on a scheduled arc is dropped."""
    if links.cuts[arc] > 0:
        return CUT
    if dropped_out:
        return EDGE_DOWN
    loss = links.loss[arc]
    if loss > 0 and uniform(draw_key(links.seed, LOSS, pair(sender, links.receiver[arc]), attempt)) < loss:
        return LOST
    return TRAVELS


@kernel
def delay(links: Links, arc: int, sender: int, attempt: int) -> int:
    return draw_duration(links.delays, arc, links.seed, DELAY, pair(sender, links.receiver[arc]), attempt)
