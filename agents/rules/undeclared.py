"""Running a rule that has no layout: its state is Python's, and its payloads have any shape."""

import numpy as np

from swaynet.agents.rules.base import Agent, Message, Rule
from swaynet.agents.state import Agents
from swaynet.agents.turn import Turn
from swaynet.agents.user_code import as_vector, blame
from swaynet.network.description import BITS_PER_NUMBER
from swaynet.network.graph import Graph
from swaynet.primitives.structs import Floats


class UndeclaredRule:
    def __init__(self, rule: Rule, graph: Graph, agents: Agents, turn: Turn) -> None:
        self._rule, self._graph, self._state, self._turn = rule, graph, agents, turn
        self._agents: dict[int, Agent] = {}
        self._payloads: dict[int, Floats] = {}  # by message; a reused number overwrites its old payload

    def compose(self, index: int) -> None:
        messages = self._turn.messages
        with blame(self._rule, index, int(self._state.version[index])):
            agent = self.agent(index)
            for message in messages.outbox[: messages.outbox_count].tolist():
                receiver = int(self._graph.receiver[messages.arc[message]])
                payload = self._payloads[message] = _frozen(self._rule.payload(agent, receiver))
                messages.bits[message] = BITS_PER_NUMBER * payload.size

    def decide(self, index: int) -> None:
        turn, theta = self._turn, self._state.theta[index]
        with blame(self._rule, index, int(self._state.version[index]) + 1):
            decision = self._rule.update(
                self.agent(index), self._inbox(), turn.gradient.copy(), turn.step_size
            )
            theta[:] = as_vector(decision, len(theta), "update")

    def agent(self, index: int) -> Agent:
        """With a copy of its decision, so that a rule cannot change it behind the log's back."""
        theta = self._state.theta[index].copy()
        if index not in self._agents:
            neighbours = self._graph.neighbours(index).tolist()
            self._agents[index] = Agent(index, theta.copy(), {neighbour: {} for neighbour in neighbours})
            self._rule.start(self._agents[index])
        agent = self._agents[index]
        agent.theta, agent.version = theta, int(self._state.version[index])
        return agent

    def _inbox(self) -> list[Message]:
        messages, used = self._turn.messages, self._turn.used[: self._turn.count]
        columns = self._graph.sender[messages.arc[used]], messages.version[used], messages.weight[used]
        payloads = [self._payloads[message] for message in used.tolist()]
        return list(map(Message, *(column.tolist() for column in columns), payloads))


def _frozen(payload: object) -> Floats:
    """A copy that nobody can change, since a reused message is read again."""
    if payload is None:
        raise ValueError("payload() returned None; it must return an array of numbers")
    array = np.array(payload, float)
    array.flags.writeable = False
    return array
