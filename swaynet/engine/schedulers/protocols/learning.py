"""A protocol's gradients, steps and decisions, by the run's population and optimizers."""

from typing import Any

import numpy as np

from swaynet.agents.state import COMPUTING, IDLE
from swaynet.engine.core.protocol_steps import (
    begin_computing,
    count_step,
    descend,
    end_step,
    next_step_size,
    take_decision,
)
from swaynet.engine.core.world import World
from swaynet.primitives.divergence import DIVERGENCE
from swaynet.primitives.errors import brief
from swaynet.primitives.jit import bind
from swaynet.primitives.structs import Floats
from swaynet.scenarios.model import Model


class Learning:
    def __init__(self, world: World, model: Model) -> None:
        self._world, self._theta, self._gradient = world, world.agents.theta, world.workspace.gradient
        self._phase, self._assignments = world.agents.phase.data, world.cell("assignments")
        self._real, self._limit = self._theta.dtype.type, self._theta.dtype.type(DIVERGENCE)
        self._server = model.network.graph.server
        self._buffers, self._travelling = (
            world.population_state.buffers,
            model.population.agent_buffers().travelling,
        )
        self.server_has_buffers = False
        weights = model.population.agent_weights()
        self.weights: list[float] = [1.0] * model.learners if weights is None else weights.tolist()
        self._began_with: dict[int, Floats] = {}  # of those whose decision has changed while they compute
        self._begin, self._count_step, self._take = (
            bind(kernel, world, 0) for kernel in (begin_computing, count_step, take_decision)
        )
        self.next_step_size = bind(next_step_size, world, 0)
        self._end_step, self._batches = bind(end_step, world, 0, 0), world.agents.batches.data
        self._direct, self._direct_outside = (
            one and one.for_the_batch() for one in (world.optimizer, world.outer)
        )

    def begin(self, agent: int) -> int:
        """Starts an agent computing, and returns the tick at which it is done."""
        self._began_with.pop(agent, None)
        return self._begin(agent)

    def gradient(self, agent: int) -> Floats:
        """Ends that."""
        self._phase[agent], draw = IDLE, self._world.population_state.gradient
        if agent in self._began_with:
            self._world.population_state.forget(agent)  # what was worked out ahead may have had the new one
            theta, self._theta[agent] = self._theta[agent].copy(), self._began_with.pop(agent)
            try:
                gradient = draw(agent)
            finally:
                self._theta[agent] = theta
        else:
            gradient = draw(agent)
        self._batches[agent] += 1
        if self.weights[agent] != 1:
            gradient /= self.weights[agent]
        return gradient

    def step(self, agent: int, gradient: object) -> None:
        direction, shared = _vector(gradient, len(self._gradient), "a gradient"), self._gradient
        if self._direct or direction.dtype != shared.dtype or not direction.flags.carray:
            shared[:], direction = direction, shared
        if self._direct:
            self._direct(agent)
        self._before_a_change(agent)
        step_size = self._real(self._count_step(agent))
        self._end_step(agent, 1 - descend(self._theta[agent], direction, step_size, self._limit))

    def outer_direction(self, agent: int, change: object) -> Floats:
        self._gradient[:] = _vector(change, len(self._gradient), "a change")
        if self._direct_outside:
            self._direct_outside(agent)
        return self._gradient.copy()

    def theta(self, agent: int) -> Floats:
        theta = self._theta[agent].copy()
        theta.flags.writeable = False
        return theta

    def set_theta(self, agent: int, theta: object) -> None:
        vector = _vector(theta, len(self._gradient), "a decision")
        self._before_a_change(agent)
        self._theta[agent] = vector
        self._take(agent)
        self._count_assignment(agent)

    def buffers(self, agent: int) -> Floats:
        buffers = self._buffers[agent, self._travelling].astype(self._theta.dtype)
        buffers.flags.writeable = False
        return buffers

    def set_buffers(self, agent: int, buffers: object) -> None:
        if len(vector := _vector(buffers, len(self._travelling), "the buffers")):
            self._before_a_change(agent)
            self._buffers[agent, self._travelling] = vector
            self._count_assignment(agent)
            self.server_has_buffers |= agent == self._server

    def _count_assignment(self, agent: int) -> None:
        self._assignments[0] += self._server in (None, agent)

    def _before_a_change(self, agent: int) -> None:
        """Keeps the decision at which an agent is computing."""
        if self._phase[agent] == COMPUTING:
            self._world.deployment.part_from_theta()
            if agent not in self._began_with:
                self._began_with[agent] = self._theta[agent].copy()


def _vector(value: Any, length: int, noun: str) -> Floats:
    vector = value if type(value) is np.ndarray else np.array(value, ndmin=1)
    if vector.dtype.kind not in "fiub":
        hint = ". Is a `yield` missing?" if hasattr(value, "callbacks") else ""
        raise TypeError(f"{noun} must be numbers, and this is {brief(value)}{hint}")
    if vector.shape != (length,):
        raise ValueError(f"{noun} must have the shape ({length},), and this has {np.shape(value)}")
    return vector
