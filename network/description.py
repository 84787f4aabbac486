"""The network of a run, as the scenario describes it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swaynet.network.dropout import Dropout, Spells, share_bad
from swaynet.network.graph import Graph
from swaynet.network.schedules import Schedule
from swaynet.primitives.durations import Durations
from swaynet.primitives.structs import FloatRows, Floats

BITS_PER_NUMBER = 64
UNLIMITED = 0.0  # as a rate. Arrays of zeros take no memory until they are written


@dataclass(frozen=True)
class Network:
    """The arrays hold a value for each arc, but `uplink` one for each agent. Times are in ticks.

    Faults and scripts change the arrays in place, and kernels read these same arrays.
    """

    graph: Graph
    weights: Floats
    delays: Durations
    jitter: Durations | None
    schedule: Schedule | None
    reweight: bool
    period: int
    uplink: Floats
    max_wait: int | None
    retries: int
    retry_after: int
    model_bits: int  # of one decision as it is simulated, and in the system under study
    model_size: int
    loss: Floats = field(init=False)  # the share of tries that is lost, in the long run
    bursts: FloatRows = field(init=False)  # `Spells.chances` where loss is bursty, and zeros elsewhere
    bandwidth: Floats = field(init=False)
    dropout: Dropout = field(init=False)

    def __post_init__(self) -> None:
        arcs = self.graph.arc_count
        perfect = {"loss": np.zeros(arcs), "bursts": np.zeros((arcs, 2)), "bandwidth": np.zeros(arcs)}
        vars(self).update(perfect, dropout=Dropout(arcs))

    def set_loss(self, arcs: Any, loss: float | Spells) -> None:
        if isinstance(loss, Spells):
            self.loss[arcs], self.bursts[arcs] = share_bad(*loss.chances), loss.chances
        else:
            self.loss[arcs] = loss
            if self.bursts[arcs].any():
                self.bursts[arcs] = 0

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
        """Jitter included, and queues not."""
        return self.delays.means + (0 if self.jitter is None else self.jitter.means)

    @property
    def random_delays(self) -> np.ndarray:
        return self.delays.random | (self.jitter is not None and self.jitter.random)
