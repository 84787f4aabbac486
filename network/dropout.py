"""Dropout: whole edges that are down for a slot, independently or in bursts."""

from typing import Any, NamedTuple, Self

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.draws import DROPOUT, draw_key, pair, uniform
from swaynet.primitives.structs import Floats, Ints, Struct


class Spells(NamedTuple):
    """Good and bad spells of geometric length, in turn."""

    mean_good: float
    mean_bad: float

    @property
    def chances(self) -> tuple[float, float]:
        """Of a bad step after a good one, and after a bad one."""
        return 1 / self.mean_good, 1 - 1 / self.mean_bad


def share_bad(after_good: Any, after_bad: Any) -> Any:
    """In the long run."""
    return after_good / (after_good + 1 - after_bad)


class Dropout:
    """For each arc, the chance of being down after a slot up, and after a slot down."""

    def __init__(self, arc_count: int) -> None:
        self.after_up: Floats = np.zeros(arc_count)
        self.after_down: Floats = np.zeros(arc_count)

    def assign(self, arcs: Any, dropout: float | Spells) -> None:
        chances = dropout.chances if isinstance(dropout, Spells) else (dropout, dropout)
        self.after_up[arcs], self.after_down[arcs] = chances

    @property
    def shares(self) -> Floats:
        """Of the slots in which each arc is down."""
        return share_bad(self.after_up, self.after_down)

    @property
    def share_down(self) -> float:
        """The largest of `shares`."""
        return float(self.shares.max()) if self.after_up.any() else 0.0


class Outages(Struct):
    """Dropout as kernels read it, with the last answer that each end of an arc got."""

    seed: int
    directed: bool
    sender: Ints
    receiver: Ints
    reverse: Ints
    after_up: Floats
    after_down: Floats
    shares: Floats
    known_slot: Ints
    known_state: Ints

    @classmethod
    def of(cls, dropout: Dropout, graph: Graph, seed: int) -> Self:
        askers = graph.arc_count * (1 + graph.directed)
        return cls(
            seed=seed,
            directed=graph.directed,
            sender=graph.sender,
            receiver=graph.receiver,
            reverse=graph.reverse,
            after_up=dropout.after_up,
            after_down=dropout.after_down,
            shares=dropout.shares,
            known_slot=np.full(askers, -1),
            known_state=np.zeros(askers, np.int64),
        )


def is_down(outages: Outages, arc: int, asker: int, slot: int) -> int:
    """Walks back to a slot whose state is known, or whose draw gives one state whatever came before.

    So the answer is a pure function of (edge, slot), on which both ends agree whenever they ask.
    """
    if not outages.directed and outages.known_slot[outages.reverse[arc]] == slot:
        outages.known_slot[asker], outages.known_state[asker] = (
            slot,
            outages.known_state[outages.reverse[arc]],
        )
        return outages.known_state[asker]
    sender, receiver = outages.sender[arc], outages.receiver[arc]
    edge = pair(sender, receiver) if outages.directed or sender < receiver else pair(receiver, sender)
    flipped, earlier = False, slot
    while True:
        if earlier == outages.known_slot[asker]:
            down = outages.known_state[asker] != 0
            break
        draw = uniform(draw_key(outages.seed, DROPOUT, edge, earlier))
        if earlier == 0:
            down = draw < outages.shares[arc]
            break
        down = draw < outages.after_up[arc]
        if down == (draw < outages.after_down[arc]):
            break
        flipped ^= down
        earlier -= 1
    outages.known_slot[asker] = slot
    outages.known_state[asker] = down != flipped
    return outages.known_state[asker]
