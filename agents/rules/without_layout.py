"""The adapter for a rule without a layout, whose state is Python's and whose payloads have any shape."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from swaynet.agents.rules.base import NO_FIELDS, Rule, sends_alike
from swaynet.agents.rules.layout import Layout
from swaynet.agents.rules.views import Agent, Inbox, Outbox, Outgoing
from swaynet.primitives.structs import Floats


class Message(NamedTuple):
    """A sender's payload, as a rule without a layout sees it."""

    sender: int
    version: int
    weight: float
    payload: Floats


@dataclass
class PlainAgent:
    """One agent, as a rule without a layout sees it. The rule fills `state` and each `neighbour_state[j]`."""

    index: int
    theta: Floats
    neighbour_state: dict[int, dict[str, Any]]
    version: int = 0
    state: dict[str, Any] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        remedy = ". Only a rule with a `layout` has that" if hasattr(Agent, name) else ""
        raise AttributeError(f"an agent has no {name!r}{remedy}")


class PlainInbox(list[Message]):
    """The messages that a rule without a layout may use."""

    def __getattr__(self, name: str) -> Any:
        remedy = ". Only a rule with a `layout` has that" if hasattr(Inbox, name) else ""
        raise AttributeError(f"an inbox has no {name!r}{remedy}")


class WithoutLayout(Rule):
    """A rule with a layout that calls `rule`. It reads the views' arrays whole, as Python is slow by rows."""

    layout: Layout = NO_FIELDS
    compiled = False

    def __init__(self, rule: Rule, is_attacked: bool) -> None:
        if is_attacked:  # lies are written into the rows of a field
            self.layout = Layout()
        self._rule: Any = rule  # its methods take a `PlainAgent`, and a list of messages
        self._sends_alike = sends_alike(rule)
        self._agents: dict[int, PlainAgent] = {}
        self._payloads: dict[int, Floats] = {}  # by message; a reused number overwrites its old payload

    def send(self, agent: Agent, outbox: Outbox) -> None:
        plain, links, messages = self.plain_agent(agent), agent.table.links, agent.table.workspace.messages
        payload = None
        for message in messages.outbox[: messages.outbox_count].tolist():
            if payload is None or not self._sends_alike:
                receiver = int(links.receiver[messages.arc[message]])
                payload = _frozen(self._rule.payload(plain, receiver), plain.theta.dtype)
            self._payloads[message], messages.bits[message] = payload, 8 * payload.nbytes
            if self.layout.message:
                Outgoing(agent.table, message).payload = payload

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> ArrayLike:
        links, workspace = agent.table.links, agent.table.workspace
        messages, used = workspace.messages, workspace.used[: workspace.count]
        columns = links.sender[messages.arc[used]], messages.version[used], messages.weight[used]
        payloads = [self._payloads[message] for message in used.tolist()]
        if self.layout.message:
            payloads = [_frozen(row, row.dtype) for row in agent.table.message_payload[used]]
        received = PlainInbox(map(Message, *(column.tolist() for column in columns), payloads))
        return self._rule.update(self.plain_agent(agent), received, gradient.copy(), step_size)

    def plain_agent(self, agent: Agent) -> PlainAgent:
        """Returns the agent with a copy of its decision, and starts it when it is first asked for."""
        index, agents = agent.at, agent.table.agents
        theta = agents.theta[index].copy()
        if index not in self._agents:
            neighbours = sorted({int(link.index) for link in (*agent.senders, *agent.receivers)})
            self._agents[index] = PlainAgent(index, theta.copy(), {neighbour: {} for neighbour in neighbours})
            self._rule.start(self._agents[index])
        plain = self._agents[index]
        for link in (*agent.senders, *agent.receivers) if len(agent.table.links.is_absent) else ():
            plain.neighbour_state.setdefault(int(link.index), {})
        plain.theta, plain.version = theta, int(agents.version[index])
        return plain


def _frozen(payload: object, dtype: DTypeLike) -> Floats:
    """Returns a copy that nobody can change, since a reused message is read again."""
    if payload is None:
        raise ValueError("payload() returned None; it must return an array of numbers")
    array = np.array(payload, dtype)
    array.flags.writeable = False
    return array
