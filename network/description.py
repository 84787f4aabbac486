"""The network of a run, as the scenario describes it."""

from collections.abc import Collection
from typing import Any

import numpy as np

from swaynet.network.dropout import Dropout, Spells, share_bad
from swaynet.network.graph import Graph
from swaynet.network.pipes import UNLIMITED, Paths, PipeKind
from swaynet.network.schedules import Schedule
from swaynet.network.underlay import Underlay
from swaynet.network.weights import present_weights
from swaynet.primitives.durations import Durations
from swaynet.primitives.structs import FloatRows, Floats, Ints

BITS_PER_NUMBER = 64


class Network:
    """The links' conditions, perfect at first. Arrays hold a value for each arc, but `pipe_rates` each pipe.

    Times are in ticks. Faults and scripts change the arrays in place, and kernels read these same arrays.
    """

    def __init__(
        self,
        graph: Graph,
        weights: Floats,
        schedule: Schedule | None,
        reweight: bool,
        period: int,
        bits: int,
        underlay: Underlay | None = None,
    ) -> None:
        self.graph, self.weights, self.underlay = graph, weights, underlay
        self.schedule, self.reweight, self.period = schedule, reweight, period
        self.weights_name: str | None = None
        self.is_spare: np.ndarray | None = None  # marks the arcs that have never been connected, if any
        self.delays = Durations(graph.arc_count)
        self.jitter: Durations | None = None
        self.loss: Floats = np.zeros(graph.arc_count)  # the share of tries that is lost, in the long run
        self.bursts: FloatRows = np.zeros((graph.arc_count, 2))  # `Spells.chances` where loss is bursty
        self.dropout = Dropout(graph.arc_count)
        sizes = graph.arc_count, graph.count, underlay.graph.arc_count if underlay else 0, graph.count
        ends = np.cumsum(sizes).tolist()
        # Each kind's numbers among the pipes.
        self.pipes = {
            kind: slice(end - size, end) for kind, size, end in zip(PipeKind, sizes, ends, strict=True)
        }
        self.pipe_rates: Floats = np.full(ends[-1], UNLIMITED)  # in bits per unit of time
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

    def rates_of(self, kind: PipeKind) -> Floats:
        """Returns a view of these pipes' rates: by arc, by agent or by cable."""
        return self.pipe_rates[self.pipes[kind]]

    def kinds_of(self, marked: np.ndarray) -> set[PipeKind]:
        return {kind for kind, pipes in self.pipes.items() if marked[pipes].any()}

    def ends_of(self, pipe: int) -> tuple[PipeKind, str, str]:
        """Returns a pipe's kind, and the names of the agents or nodes at its ends."""
        kind = next(kind for kind, pipes in self.pipes.items() if pipe < pipes.stop)
        graph = self.underlay.graph if self.underlay and kind is PipeKind.CABLE else self.graph
        place = pipe - self.pipes[kind].start
        start, end = (place, place) if kind.is_port else (graph.sender[place], graph.receiver[place])
        return kind, graph.names[start], graph.names[end]

    def pipe_name(self, pipe: int) -> str:
        return PipeKind.named(*self.ends_of(pipe))

    def paths(self, kinds: Collection[PipeKind] = tuple(PipeKind)) -> Paths:
        """Returns the pipes of these kinds that each arc passes through, whether or not they have a rate."""
        graph, arcs = self.graph, np.arange(self.graph.arc_count)
        steps: dict[PipeKind, tuple[Ints, Ints]] = {
            PipeKind.LINK: (arcs, arcs),
            PipeKind.UPLINK: (arcs, graph.sender),
            **(
                {PipeKind.CABLE: (self.underlay.routes.arcs, self.underlay.routes.steps)}
                if self.underlay
                else {}
            ),
            PipeKind.DOWNLINK: (arcs, graph.receiver),
        }
        return Paths.joined(
            len(arcs),
            [
                (its, places + self.pipes[kind].start)
                for kind, (its, places) in steps.items()
                if kind in kinds
            ],
        )

    @property
    def has_pipes(self) -> bool:
        return bool(self.pipe_rates.min() < UNLIMITED)

    @property
    def rates(self) -> Floats:
        """The rate of each arc's narrowest pipe, infinite where it has none."""
        if not self.has_pipes:
            return np.full(self.graph.arc_count, UNLIMITED)
        return self.paths().extremes(np.minimum, self.pipe_rates, UNLIMITED)

    @property
    def mean_delays(self) -> Floats:
        """Each arc's mean time of flight: with jitter and its route, and without its time in line."""
        means = self.delays.means + (0 if self.jitter is None else self.jitter.means)
        return means + self.underlay.routes.sums(self.underlay.delays.means) if self.underlay else means

    @property
    def random_delays(self) -> np.ndarray:
        own = self.delays.random | (self.jitter is not None and self.jitter.random)
        return own | (self.underlay.routes.sums(self.underlay.delays.random) > 0) if self.underlay else own
