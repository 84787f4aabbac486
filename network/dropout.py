"""Dropout: whole edges that are down for a slot, independently or in bursts."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.draws import DROPOUT, pair, stream_keys, subkey, uniform
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import BoundKernel, Counter, Floats, IntHook, Ints, Pack, Struct


class Spells(NamedTuple):
    """Good and bad spells of geometric length, in turn."""

    mean_good: float
    mean_bad: float

    @property
    def chances(self) -> tuple[float, float]:
        """The chance of a bad step after a good one, and after a bad one."""
        return 1 / self.mean_good, 1 - 1 / self.mean_bad


@kernel
def share_bad(after_good: Any, after_bad: Any) -> Any:
    """Returns the share of bad steps in the long run, from the chances of one after a good and a bad step."""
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
        """The share of the slots in which each arc is down."""
        return share_bad(self.after_up, self.after_down)

    @property
    def share_down(self) -> float:
        """The largest of `shares`."""
        return float(self.shares.max()) if self.after_up.any() else 0.0


class Outages(Struct):
    """Dropout as kernels read it, with the last answer. A one-way arc has a row for either end."""

    stream: Annotated[Ints, Pack("end")]
    after_up: Annotated[Floats, Pack("end")]
    after_down: Annotated[Floats, Pack("end")]
    known_slot: Annotated[Ints, Pack("end")]
    known_state: Annotated[Ints, Pack("end")]

    @classmethod
    def of(cls, dropout: Dropout, graph: Graph, seed: int) -> Self:
        streams = stream_keys(seed, DROPOUT, pair(*graph.edges.T))[graph.edge_of_arc]
        columns = {"stream": streams, "after_up": dropout.after_up, "after_down": dropout.after_down}
        columns |= {"known_slot": np.full(graph.arc_count, -1), "known_state": np.zeros(graph.arc_count)}
        return cls(**{name: np.tile(column, 1 + graph.directed) for name, column in columns.items()})


def is_down(outages: Outages, end: int, slot: int) -> int:
    """Tells whether an edge has dropped out in a slot.

    It walks back to a slot that is known, or needs no past.
    So the answer is a pure function of (edge, slot), on which both ends agree whenever they ask.
    """
    flipped, earlier = False, slot
    while True:
        if earlier == outages.known_slot[end]:
            down = outages.known_state[end] != 0
            break
        draw = uniform(subkey(outages.stream[end], earlier))
        if earlier == 0:
            down = draw < share_bad(outages.after_up[end], outages.after_down[end])
            break
        down = draw < outages.after_up[end]
        if down == (draw < outages.after_down[end]):
            break
        flipped ^= down
        earlier -= 1
    outages.known_slot[end] = slot
    outages.known_state[end] = down != flipped
    return outages.known_state[end]


class _Handover(Struct):
    earlier: IntHook
    later: IntHook
    first_slot: Counter


def handed_over(earlier: BoundKernel | None, outages: Outages, first_slot: int) -> BoundKernel:
    """Returns an `is_down` that follows `outages` from a slot on, and before that an `earlier` one."""
    handover = _Handover(earlier=earlier, later=BoundKernel(is_down, outages), first_slot=first_slot)
    return BoundKernel(_is_down_after_handover, handover)


def _is_down_after_handover(handover: _Handover, end: int, slot: int) -> int:
    if slot >= handover.first_slot:
        return handover.later(end, slot)
    return handover.earlier(end, slot) if handover.earlier else 0
