"""A run's lines as Python steers and reads them: which pipes are in use, and what has passed through them."""

from functools import cached_property
from typing import Any

import numpy as np

from swaynet.network.description import Network
from swaynet.network.messages import Messages
from swaynet.network.pipes import UNLIMITED, Paths, PipeKind
from swaynet.network.sharing import Sharing
from swaynet.network.traces import BANDWIDTH
from swaynet.network.transfers import EMPTY, TRYING, Transfers, follow_paths, follow_pipe, left_at
from swaynet.network.transmission import Transmitter
from swaynet.primitives.jit import bind
from swaynet.primitives.structs import FloatRows, Floats, Ints
from swaynet.primitives.ticks import NEVER, to_time


class Lines:
    """A kind of pipe comes into use when one of its pipes gets a rate, and then stays."""

    saved = ("_bits", "_ticks", "had_rate")

    def __init__(self, network: Network, transmitter: Transmitter, messages: Messages) -> None:
        self._network, self._kinds = network, {PipeKind.LINK}
        self.transfers = Transfers.of(transmitter, messages, network.pipe_rates)
        # What the present paths and the present sharing do not account for.
        self._bits, self._ticks = np.zeros(len(network.pipe_rates)), np.zeros((3, len(network.pipe_rates)))
        self._shared_paths: Paths | None = None
        self.had_rate = network.pipe_rates < UNLIMITED
        if len(transmitter.is_traced):
            self.had_rate[: network.graph.arc_count] |= transmitter.is_traced[:, BANDWIDTH] != 0
        self._take_max_wait()

    def follow_rates(self, pipes: Ints, now: int) -> None:
        """Takes note that the network has new rates for these pipes."""
        self.had_rate[pipes] |= self._network.pipe_rates[pipes] < UNLIMITED
        kinds = self._network.kinds_of(self.had_rate)
        if kinds != self._kinds and (self.transfers.shares or kinds - {PipeKind.LINK}):
            self._kinds = kinds
            self.follow_routes(now)
        arcs = self._network.graph.arc_count
        is_busy = self.transfers.phase[np.minimum(pipes, arcs - 1)] != EMPTY if arcs else False
        for pipe in pipes[np.where(pipes < arcs, is_busy, bool(self.transfers.shares))].tolist():
            self._follow_pipe(pipe, now)

    def follow_max_wait(self, now: int) -> None:
        self._take_max_wait()
        self.follow_rates(np.flatnonzero(self.transfers.phase != EMPTY), now)

    def _take_max_wait(self) -> None:
        self.transfers.max_wait = NEVER if self._network.max_wait is None else self._network.max_wait

    def follow_routes(self, now: int) -> None:
        """Lays the arcs' paths anew. Transfers go on over the new ones."""
        transfers, network = self.transfers, self._network
        if self._kinds <= {PipeKind.LINK}:
            return
        paths, bits = network.paths(self._kinds), self.pipe_bits(now)
        self._ticks = self.pipe_ticks(now)
        self._shared_paths, transfers.alone_ticks[:] = paths, 0
        self._bits = bits - paths.loads(self.passed_bits(now), len(bits))
        transfers.shares, transfers.sharing = True, Sharing.of(paths, network.pipe_rates)
        bind(follow_paths, transfers, 0)(now)

    @cached_property
    def _follow_pipe(self) -> Any:
        return bind(follow_pipe, self.transfers, 0, 0)

    def _left(self, now: int) -> Floats:
        """Returns the bits that each arc's try still has ahead."""
        transfers, left = self.transfers, np.zeros(len(self.transfers.phase))
        if len(trying := np.flatnonzero(transfers.phase == TRYING)):
            of_arc = bind(left_at, transfers, 0, 0)
            left[trying] = [of_arc(arc, now) for arc in trying.tolist()]
        return left

    def passed_bits(self, now: int) -> Floats:
        """Returns the bits that have passed on each arc."""
        transfers = self.transfers
        return transfers.passed + (transfers.left - self._left(now)) * (transfers.phase == TRYING)

    def pipe_bits(self, now: int) -> Floats:
        paths = self._shared_paths or self._network.paths({PipeKind.LINK})
        return np.maximum(self._bits + paths.loads(self.passed_bits(now), len(self._bits)), 0)

    def pipe_ticks(self, now: int) -> FloatRows:
        """Returns three rows: how long each pipe has been full, in use, and a bottleneck."""
        transfers = self.transfers
        if transfers.shares:
            return self._ticks + transfers.sharing.ticks(now)
        alone = transfers.alone_ticks + (now - transfers.held_since) * (transfers.phase == TRYING)
        return self._ticks + np.append(alone, np.zeros(len(self._bits) - len(alone)))

    def _transfer_times(self, now: int) -> Floats:
        """Returns how long each arc has had a message in transfer, with the pauses between tries."""
        transfers, ticks = self.transfers, self.transfers.transfer_ticks.copy()
        heads = transfers.head[transfers.phase != EMPTY]
        ticks[transfers.phase != EMPTY] += now - transfers.messages.sent_at[heads] - transfers.queued[heads]
        return to_time(ticks)

    def ages(self, now: int) -> Floats:
        """Returns how long each line's first message has been in it, or 0."""
        transfers = self.transfers
        return to_time(now - transfers.messages.sent_at[transfers.head]) * (transfers.phase != EMPTY)

    @property
    def paused_arcs(self) -> Ints:
        """The arcs whose transfer never ends, unless a fault or a script changes something."""
        transfers = self.transfers
        ahead = np.minimum(transfers.ends_at, transfers.changes_at)
        return np.flatnonzero((transfers.phase == TRYING) & (ahead == NEVER))

    def backlogs(self, now: int) -> Floats:
        """Estimates how long each line takes to empty: at its present rate, or under a trace at its mean."""
        transfers, is_traced = self.transfers, self.transfers.transmitter.is_traced
        ahead = (transfers.waiting + self._left(now)) * (transfers.phase != EMPTY)
        varies = (transfers.rate <= 0) | (len(is_traced) > 0 and is_traced[:, BANDWIDTH] > 0)
        with np.errstate(all="ignore"):
            rates = np.where(varies, self.passed_bits(now) / self._transfer_times(now), transfers.rate)
            times = np.where(ahead > 0, ahead / np.where(rates > 0, rates, self._network.rates), 0.0)
        times[self.paused_arcs] = np.inf
        return times
