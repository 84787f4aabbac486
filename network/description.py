"""The network of a run, as the scenario describes it."""

from typing import Any

import numpy as np

from swaynet.network.dropout import Dropout, Spells, share_bad
from swaynet.network.graph import Graph
from swaynet.network.schedules import Schedule
from swaynet.network.weights import present_weights
from swaynet.primitives.durations import Durations
from swaynet.primitives.structs import FloatRows, Floats

BITS_PER_NUMBER = 64
UNLIMITED = 0.0  # as a rate. Arrays of zeros take no memory until they are written


class Network:
    """The links' conditions, perfect at first. Arrays hold a value for each arc, but `uplink` for each agent.

    Times are in ticks. Faults and scripts change the arrays in place, and kernels read these same arrays.
    """

    def __init__(
        self, graph: Graph, weights: Floats, schedule: Schedule | None, reweight: bool, period: int, bits: int
    ) -> None:
        self.graph, self.weights = graph, weights
        self.schedule, self.reweight, self.period = schedule, reweight, period
        self.weights_name: str | None = None
        self.is_spare: np.ndarray | None = None  # marks the arcs that have never been connected, if any
        self.delays = Durations(graph.arc_count)
        self.jitter: Durations | None = None
        self.loss: Floats = np.zeros(graph.arc_count)  # the share of tries that is lost, in the long run
        self.bursts: FloatRows = np.zeros((graph.arc_count, 2))  # `Spells.chances` where loss is bursty
        self.dropout = Dropout(graph.arc_count)
        self.bandwidth: Floats = np.zeros(graph.arc_count)
        self.uplink: Floats = np.zeros(graph.count)
        self.max_wait: int | None = None
        self.retries = self.retry_after = 0
        self.model_bits = bits  # of one decision as it is simulated
        self.model_size = bits  # and in the system under study

    def leave_spare(self, is_spare: np.ndarray | None) -> None:
        self.is_spare = is_spare
        if is_spare is not None and self.weights_name is not None:
            self.weights = present_weights(self.graph, self.weights_name, ~is_spare)

    @property
    def has_been_present(self) -> np.ndarray:
        """Marks all arcs but the spare ones that have never been connected."""
        return np.ones(self.graph.arc_count, bool) if self.is_spare is None else ~self.is_spare

    def set_loss(self, arcs: Any, loss: float | Spells) -> None:
        if isinstance(loss, Spells):
            self.loss[arcs], self.bursts[arcs] = share_bad(*loss.chances), loss.chances
        else:
            self.loss[arcs] = loss
            if self.bursts[arcs].any():
                self.bursts[arcs] = 0

    @property
    def lost_again(self) -> Floats:
        """For each arc, the chance of a lost try after a lost one."""
        return np.where(self.bursts[:, 0] > 0, self.bursts[:, 1], self.loss)

    @property
    def uses_slots(self) -> bool:
        return self.schedule is not None or bool(self.dropout.after_up.any())

    @property
    def has_queues(self) -> bool:
        return bool(self.bandwidth.any() or self.uplink.any())

    @property
    def rates(self) -> Floats:
        """Bits per unit of time on each arc, infinite where nothing limits it."""
        if not self.has_queues:
            return np.full(self.graph.arc_count, np.inf)
        limits = np.stack([self.bandwidth, self.uplink[self.graph.sender]])
        return np.where(limits == UNLIMITED, np.inf, limits).min(axis=0)

    @property
    def mean_delays(self) -> Floats:
        """Each arc's mean time of flight: with jitter, and without queues."""
        return self.delays.means + (0 if self.jitter is None else self.jitter.means)

    @property
    def random_delays(self) -> np.ndarray:
        return self.delays.random | (self.jitter is not None and self.jitter.random)
