"""What a classifier and a task share: a model that is trained on batches of each agent's rows."""

from typing import Protocol, Self

import numpy as np

from swaynet.agents.populations.base import Population
from swaynet.agents.populations.batches import Batch, BatchEvaluator, Buffers
from swaynet.primitives.draws import fill_between
from swaynet.primitives.structs import Floats, Ints


class _Dealt(Protocol):
    """Agent i has the rows start[i] up to stop[i]."""

    @property
    def start(self) -> Ints: ...
    @property
    def stop(self) -> Ints: ...
    @property
    def weights(self) -> Floats: ...


class ModelOnRows(Population, BatchEvaluator):
    """It has no stable point, and is judged by its scores. Agents start from `initial` and `buffers`."""

    rows: _Dealt
    initial: Floats
    buffers: Buffers

    def drawn(self, batch: Batch) -> Ints:
        chosen = np.empty(batch.size, np.int64)
        fill_between(np.int64(batch.key), self.rows.start[batch.agent], self.rows.stop[batch.agent], chosen)
        return chosen

    def batch_evaluator(self) -> Self:
        return self

    def has_loss(self) -> bool:
        return True

    def agent_buffers(self) -> Buffers:
        return self.buffers

    def agent_weights(self) -> Floats:
        return self.rows.weights

    def first_decision(self) -> Floats:
        return self.initial

    def of_agents(self, agents: Ints) -> Self:
        return self  # it has no points

    def may_differ_by_agent(self) -> bool:
        return bool(np.ptp(self.rows.start))
