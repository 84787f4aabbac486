"""Getting a message onto its link: its size, and its tries until one is not lost."""

from collections.abc import Sequence
from typing import Self, TypeAlias

import numpy as np

from swaynet.network.description import Network
from swaynet.network.traces import LOSS as TRACED_LOSS
from swaynet.network.traces import UNTRACED, Traces, Track, traced_value
from swaynet.network.underlay import Routes, route_delay, route_loss
from swaynet.primitives.draws import BURST, CABLE, LOSS, draw_key, pair, subkey, uniform
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import (
    BoundKernel,
    Counter,
    FloatHook,
    FloatRows,
    Floats,
    InPython,
    IntRows,
    Ints,
    Struct,
)
from swaynet.primitives.ticks import NEVER, after

DROP_REASONS = ("cut", "edge_down", "loss", "crashed", "congestion", "replaced")
CUT, EDGE_DOWN, LOST, CRASHED, CONGESTED, REPLACED, TRAVELS, IN_LINE, NO_LINE = range(9)
_UNTRIED, _GOOD, _BAD = range(3)
# The share of tries that is lost, the two chances of `Spells` if that is in bursts, and the route's share.
Losses: TypeAlias = tuple[float, float, float, float]


class Transmitter(Struct):
    seed: int
    sender: Ints
    receiver: Ints
    may_lose: bool
    loss: Floats
    bursts: FloatRows
    spell: Ints
    tries_so_far: Ints
    retries: int
    retry_after: int
    model_bits: int
    model_size: int
    resent: Counter
    lines_due_at: Counter  # when something next happens in a line
    # For each arc, and each of TRACED: 1 if a trace gives it, and −1 while a fault overrules that.
    is_traced: IntRows
    traces: InPython[Traces | None]
    traced_value: FloatHook
    routes: InPython[Routes | None]
    route_delay: FloatHook
    route_loss: FloatHook
    # What became of the last message.
    size: Counter
    tries: Counter
    leaves_at: Counter
    # And in a line.
    fate: Counter
    arrives_at: Counter
    queued: Counter
    transfer: Counter
    pipe: Counter

    @classmethod
    def of(cls, network: Network, seed: int) -> Self:
        graph, arcs = network.graph, network.graph.arc_count
        shared = "loss", "bursts", "retries", "retry_after", "model_bits", "model_size"
        transmitter = cls(
            seed=seed,
            may_lose=network.loss.any(),
            sender=graph.sender,
            receiver=graph.receiver,
            spell=np.zeros(arcs, np.int64),
            tries_so_far=np.zeros(arcs, np.int64),
            lines_due_at=NEVER,
            is_traced=np.zeros((0, 3)),
            traces=None,
            routes=network.underlay and Routes.of(network.underlay),
            **{name: getattr(network, name) for name in shared},
        )
        if routes := transmitter.routes:
            transmitter.route_delay = BoundKernel(route_delay, routes)
            transmitter.route_loss = BoundKernel(route_loss, routes)
        return transmitter

    def follow(self, tracks: Sequence[Track]) -> None:
        self.traces = Traces.of(tracks, len(self.sender))
        self.is_traced = np.zeros((len(self.sender), 3), np.int64)
        for track in tracks:
            self.is_traced[track.arcs] |= track.gives
        self.traced_value = BoundKernel(traced_value, self.traces)

    def overrule(self, quantity: int, arcs: Ints, is_overruled: np.ndarray) -> None:
        if len(self.is_traced):
            self.is_traced[arcs, quantity] = np.abs(self.is_traced[arcs, quantity]) * (1 - 2 * is_overruled)


@kernel
def follows_trace(transmitter: Transmitter, quantity: int, arc: int) -> bool:
    return len(transmitter.is_traced) > 0 and transmitter.is_traced[arc, quantity] > 0


@kernel
def traced(transmitter: Transmitter, quantity: int, arc: int, now: int) -> float:
    is_traced = follows_trace(transmitter, quantity, arc)
    return transmitter.traced_value(quantity, arc, now) if is_traced else UNTRACED


def is_plain(network: Network) -> bool:
    """Tells whether every message takes one try and no time, so that `is_lost` says all."""
    scaled = network.model_size != network.model_bits
    return not (scaled or network.retries or network.underlay or network.bursts.any())


@kernel
def is_lost(transmitter: Transmitter, arc: int, attempt: int) -> bool:
    """Tells whether a message's only try is lost, where loss is not bursty."""
    return transmitter.may_lose != 0 and _strikes(transmitter, LOSS, arc, attempt, 0, transmitter.loss[arc])


@kernel
def losses_now(transmitter: Transmitter, arc: int, now: int) -> Losses:
    """Returns what a message that is sent now meets at each of its tries."""
    on_route = transmitter.route_loss(arc) if transmitter.route_loss else 0.0
    loss = traced(transmitter, TRACED_LOSS, arc, now)
    if loss != UNTRACED:
        return loss, 0.0, 0.0, on_route
    return transmitter.loss[arc], transmitter.bursts[arc, 0], transmitter.bursts[arc, 1], on_route


@kernel
def is_try_lost(transmitter: Transmitter, arc: int, attempt: int, retry: int, losses: Losses) -> bool:
    loss, after_good, after_bad, on_route = losses
    if after_good > 0:
        spell = transmitter.spell[arc]
        chance = loss if spell == _UNTRIED else after_good if spell == _GOOD else after_bad
        lost = _is_in_bad_spell(transmitter, arc, chance)
    else:
        transmitter.spell[arc] = _UNTRIED  # so that bursts which a fault brings start afresh
        lost = _strikes(transmitter, LOSS, arc, attempt, retry, loss)
    return lost or _strikes(transmitter, CABLE, arc, attempt, retry, on_route)


@kernel
def _strikes(transmitter: Transmitter, purpose: int, arc: int, attempt: int, retry: int, loss: float) -> bool:
    if loss <= 0:
        return False
    owner = pair(transmitter.sender[arc], transmitter.receiver[arc])
    key = draw_key(transmitter.seed, purpose, owner, attempt)
    return uniform(subkey(key, retry) if retry else key) < loss


@kernel
def _is_in_bad_spell(transmitter: Transmitter, arc: int, chance: float) -> bool:
    owner = pair(transmitter.sender[arc], transmitter.receiver[arc])
    is_bad = uniform(draw_key(transmitter.seed, BURST, owner, transmitter.tries_so_far[arc])) < chance
    transmitter.tries_so_far[arc] += 1
    transmitter.spell[arc] = _GOOD + is_bad
    return is_bad


@kernel
def scaled_size(bits: int, model_bits: int, model_size: int) -> int:
    """Returns ⌈bits · model_size / model_bits⌉, without a product that could overflow."""
    if bits == model_bits:
        return model_size
    if bits > 2**31 or bits / model_bits * model_size > 2**53:
        nearly = np.ceil(bits / model_bits * model_size)
        return int(nearly) if nearly < 2**62 else 2**62
    return bits * (model_size // model_bits) - (-bits * (model_size % model_bits)) // model_bits


def transmit(transmitter: Transmitter, arc: int, bits: int, attempt: int, now: int) -> int:
    """Tries a message on a direction without a pipe until it passes. Returns TRAVELS or LOST."""
    losses, tries, end = losses_now(transmitter, arc, now), 1, now
    lost = is_try_lost(transmitter, arc, attempt, 0, losses)
    while lost and tries <= transmitter.retries:
        lost = is_try_lost(transmitter, arc, attempt, tries, losses)
        tries, end = tries + 1, after(end, transmitter.retry_after)
    transmitter.resent += tries - 1
    transmitter.size = scaled_size(bits, transmitter.model_bits, transmitter.model_size)
    transmitter.tries, transmitter.leaves_at = tries, end
    return LOST if lost else TRAVELS
