"""Users' rules and populations, put in the place of the kernels for the same steps of an update."""

from collections.abc import Callable

import numpy as np

from swaynet.agents.populations.custom import Population, mean_gradient
from swaynet.agents.rules.base import IN_PYTHON, Agent, Message
from swaynet.agents.user_code import as_vector, blame
from swaynet.engine import entries
from swaynet.engine.world import World
from swaynet.primitives.draws import SAMPLE, generator
from swaynet.primitives.jit import bind
from swaynet.primitives.messages import NONE
from swaynet.primitives.structs import Floats
from swaynet.scenarios.model import Model


def has_python_parts(model: Model) -> bool:
    return isinstance(model.population, Population) or model.agents.rule.kernel_number == IN_PYTHON


class PythonParts:
    def __init__(self, world: World, model: Model, fill_outbox: Callable[[int], int]) -> None:
        self._world, self._model, self._fill_outbox = world, model, fill_outbox
        self._graph, self._rule = model.network.graph, model.agents.rule
        self._begin, self._sample, self._apply, self._end = (
            bind(step, world, 0)
            for step in (
                entries.begin_update,
                entries.sample_gradient,
                entries.apply_built_in_rule,
                entries.end_update,
            )
        )
        self._agents: dict[int, Agent] = {}
        self._payloads: dict[int, Floats] = {}  # by message; a reused number overwrites its old payload

    def send(self, index: int) -> int:
        if self._rule.kernel_number != IN_PYTHON:
            return self._fill_outbox(index)
        world, arcs = self._world, slice(self._graph.first[index], self._graph.first[index + 1])
        sent_before = world.links.sent[arcs].copy()
        count = self._fill_outbox(index)
        addressed = self._graph.receiver[arcs][world.links.sent[arcs] > sent_before].tolist()
        with blame(self._rule, index, int(world.agents.version[index])):
            agent = self._agent(index)
            payloads = {neighbour: _frozen(self._rule.payload(agent, neighbour)) for neighbour in addressed}
        for message in world.outbox[:count].tolist():
            while message != NONE:
                self._payloads[message] = payloads[self._graph.sender[world.messages.arc[message]]]
                message = int(world.messages.following[message])
        return count

    def update(self, index: int) -> None:
        world, turn, population = self._world, self._world.turn, self._model.population
        theta, step = world.agents.theta[index], int(world.agents.version[index]) + 1
        self._begin(world, index)
        if isinstance(population, Population):
            rng = generator(self._model.seed, SAMPLE, index, step)
            with blame(population, index, step):
                turn.gradient[:] = mean_gradient(
                    population, index, theta, turn.shift, self._model.agents.batch, rng
                )
        else:
            self._sample(world, index)
        if self._rule.kernel_number == IN_PYTHON:
            with blame(self._rule, index, step):
                decision = self._rule.update(
                    self._agent(index), self._inbox(), turn.gradient.copy(), turn.step_size
                )
                theta[:] = as_vector(decision, len(theta), "update")
        else:
            self._apply(world, index)
        self._end(world, index)

    def _agent(self, index: int) -> Agent:
        """With a copy of its decision, so that a rule cannot change it behind the log's back."""
        theta = self._world.agents.theta[index].copy()
        if index not in self._agents:
            neighbours = self._graph.neighbours(index).tolist()
            self._agents[index] = Agent(index, theta.copy(), {neighbour: {} for neighbour in neighbours})
            self._rule.start(self._agents[index])
        agent = self._agents[index]
        agent.theta, agent.version = theta, int(self._world.agents.version[index])
        return agent

    def _inbox(self) -> list[Message]:
        turn, messages = self._world.turn, self._world.messages
        used = turn.used[: turn.count]
        senders, versions = self._graph.receiver[messages.arc[used]], messages.version[used]
        payloads = [self._payloads[message] for message in used.tolist()]
        return list(map(Message, senders.tolist(), versions.tolist(), turn.weights.tolist(), payloads))


def _frozen(payload: object) -> Floats:
    """A copy that nobody can change, since a reused message is read again."""
    if payload is None:
        raise ValueError("payload() returned None; it must return an array of numbers")
    array = np.array(payload, float)
    array.flags.writeable = False
    return array
