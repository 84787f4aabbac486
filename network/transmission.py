"""Getting a message onto its link: its size, its wait in the queue, and its tries until one is not lost."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from swaynet.network import traces
from swaynet.network.description import UNLIMITED, Network
from swaynet.primitives.draws import BURST, LOSS, draw_key, pair, subkey, uniform
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import (
    BoundKernel,
    Counter,
    FloatHook,
    FloatRows,
    Floats,
    IntHook,
    IntRows,
    Ints,
    Struct,
)
from swaynet.primitives.ticks import NEVER, after, rounded_ticks

DROP_REASONS = ("cut", "edge_down", "loss", "crashed", "congestion")
CUT, EDGE_DOWN, LOST, CRASHED, CONGESTED, TRAVELS = range(6)
_UNTRIED, _GOOD, _BAD = range(3)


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
    bandwidth: Floats
    uplink: Floats
    max_wait: int
    free_at: Ints  # the end of each arc's queue, and then of each agent's
    first_wait: Counter  # of the current sending, or −1 before its first message
    queued_total: Floats
    resent: Counter
    # For each arc, and each of traces.TRACED: 1 if a trace gives it, and −1 while a fault overrules that.
    is_traced: IntRows
    traced_value: FloatHook
    end_of_try: IntHook
    # What became of the last message.
    size: Counter
    queued: Counter
    tries: Counter
    leaves_at: Counter

    @classmethod
    def of(cls, network: Network, seed: int) -> Self:
        graph, arcs = network.graph, network.graph.arc_count
        shared = (
            "loss",
            "bursts",
            "retries",
            "retry_after",
            "model_bits",
            "model_size",
            "bandwidth",
            "uplink",
        )
        return cls(
            seed=seed,
            may_lose=network.loss.any(),
            sender=graph.sender,
            receiver=graph.receiver,
            spell=np.zeros(arcs, np.int64),
            tries_so_far=np.zeros(arcs, np.int64),
            max_wait=NEVER if network.max_wait is None else network.max_wait,
            free_at=np.zeros(arcs + graph.count, np.int64),
            queued_total=np.zeros(arcs),
            is_traced=np.zeros((0, 3)),
            **{name: getattr(network, name) for name in shared},
        )

    def follow(self, tracks: Sequence[traces.Track], network: Network) -> None:
        table, self.is_traced = (
            traces.Traces.of(tracks, network),
            np.zeros((network.graph.arc_count, 3), np.int64),
        )
        for track in tracks:
            self.is_traced[track.arcs] |= track.gives
        self.traced_value = BoundKernel(traces.traced_value, table)
        self.end_of_try = BoundKernel(traces.end_of_try, table)

    def overrule(self, quantity: int, arcs: Ints, is_overruled: np.ndarray) -> None:
        if len(self.is_traced):
            self.is_traced[arcs, quantity] = np.abs(self.is_traced[arcs, quantity]) * (1 - 2 * is_overruled)


@kernel
def _follows_trace(transmitter: Transmitter, quantity: int, arc: int) -> bool:
    return len(transmitter.is_traced) > 0 and transmitter.is_traced[arc, quantity] > 0


@kernel
def traced(transmitter: Transmitter, quantity: int, arc: int, now: int) -> float:
    is_traced = _follows_trace(transmitter, quantity, arc)
    return transmitter.traced_value(quantity, arc, now) if is_traced else traces.UNTRACED


def is_plain(network: Network) -> bool:
    """Tells whether every message takes one try and no time, so that `is_lost` says all."""
    scaled = network.model_size != network.model_bits
    return not (scaled or network.retries or network.has_queues or network.bursts.any())


@kernel
def is_lost(transmitter: Transmitter, arc: int, attempt: int) -> bool:
    """Tells whether a message's only try is lost, where loss is not bursty."""
    return transmitter.may_lose != 0 and _is_try_lost(transmitter, arc, attempt, 0, transmitter.loss[arc])


@kernel
def _is_try_lost(transmitter: Transmitter, arc: int, attempt: int, retry: int, loss: float) -> bool:
    if loss <= 0:
        return False
    key = draw_key(transmitter.seed, LOSS, pair(transmitter.sender[arc], transmitter.receiver[arc]), attempt)
    return uniform(subkey(key, retry) if retry else key) < loss


@kernel
def _is_in_bad_spell(transmitter: Transmitter, arc: int) -> bool:
    spell, owner = transmitter.spell[arc], pair(transmitter.sender[arc], transmitter.receiver[arc])
    chance = transmitter.loss[arc] if spell == _UNTRIED else transmitter.bursts[arc, spell - _GOOD]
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
    """Queues a message and tries it until it passes. Returns TRAVELS, LOST or CONGESTED."""
    rate, queue, uplink = transmitter.bandwidth[arc], arc, transmitter.uplink[transmitter.sender[arc]]
    if uplink != UNLIMITED:
        rate = uplink if rate == UNLIMITED or uplink < rate else rate
        queue = len(transmitter.loss) + transmitter.sender[arc]
    varies = _follows_trace(transmitter, traces.BANDWIDTH, arc)
    queues = varies or rate != UNLIMITED
    wait = transmitter.free_at[queue] - now if queues and transmitter.free_at[queue] > now else 0
    if uplink == UNLIMITED or transmitter.first_wait < 0:
        transmitter.first_wait = wait
    if transmitter.first_wait > transmitter.max_wait:
        transmitter.tries = 0
        return CONGESTED
    size = scaled_size(bits, transmitter.model_bits, transmitter.model_size)
    one_try = rounded_ticks(size / rate) if rate != UNLIMITED else 0
    loss, is_bursty, tries, end = traced(transmitter, traces.LOSS, arc, now), False, 0, now + wait
    if loss == traces.UNTRACED:
        loss, is_bursty = transmitter.loss[arc], transmitter.bursts[arc, 0] > 0
    if not is_bursty:
        transmitter.spell[arc] = _UNTRIED  # so that bursts which a fault brings start afresh
    while True:
        lost = (
            _is_in_bad_spell(transmitter, arc)
            if is_bursty
            else _is_try_lost(transmitter, arc, attempt, tries, loss)
        )
        tries, end = tries + 1, transmitter.end_of_try(arc, end, size) if varies else after(end, one_try)
        if varies and end == NEVER:  # it stays under way
            lost = False
        if not lost or tries > transmitter.retries:
            break
        end = after(end, transmitter.retry_after)
    if queues:
        transmitter.free_at[queue] = end
        transmitter.queued_total[arc] += wait
    transmitter.resent += tries - 1
    transmitter.size, transmitter.queued, transmitter.tries, transmitter.leaves_at = size, wait, tries, end
    return LOST if lost else TRAVELS
