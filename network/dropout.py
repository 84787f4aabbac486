"""Dropout: whole edges that are down for a slot, independently or in bursts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swaynet.primitives.draws import DROPOUT, draw_key, pair, uniform
from swaynet.primitives.jit import outlined_kernel
from swaynet.primitives.structs import Ints, Struct


@dataclass(frozen=True)
class Dropout:
    """A two-state chain: the chance of being down after a slot up, and after a slot down."""

    after_up: float
    after_down: float

    @classmethod
    def independent(cls, probability: float) -> Self:
        return cls(probability, probability)

    @classmethod
    def bursty(cls, mean_up: float, mean_down: float) -> Self:
        return cls(1 / mean_up, 1 - 1 / mean_down)

    @property
    def share_down(self) -> float:
        return self.after_up / (self.after_up + 1 - self.after_down)


class Outages(Struct):
    """The chain as kernels read it, with the last answer for each arc."""

    seed: int
    after_up: float
    after_down: float
    share_down: float
    known_slot: Ints
    known_state: Ints

    @classmethod
    def of(cls, dropout: Dropout, arc_count: int, seed: int) -> Self:
        size = arc_count if dropout.share_down else 0
        return cls(
            seed=seed,
            after_up=dropout.after_up,
            after_down=dropout.after_down,
            share_down=dropout.share_down,
            known_slot=np.full(size, -1),
            known_state=np.zeros(size),
        )


@outlined_kernel
def is_down(outages: Outages, arc: int, sender: int, receiver: int, slot: int) -> bool:
    """Walks back to a slot whose state is known, or whose draw gives one state whatever came before.

    So the answer is a pure function of (edge, slot), on which both ends agree whenever they ask.
    """
    edge = pair(min(sender, receiver), max(sender, receiver))
    flipped, earlier = False, slot
    while True:
        if earlier == outages.known_slot[arc]:
            down = outages.known_state[arc] != 0
            break
        draw = uniform(draw_key(outages.seed, DROPOUT, edge, earlier))
        if earlier == 0:
            down = draw < outages.share_down
            break
        down = draw < outages.after_up
        if down == (draw < outages.after_down):
            break
        flipped ^= down
        earlier -= 1
    outages.known_slot[arc] = slot
    outages.known_state[arc] = down != flipped
    return down != flipped
