"""What the methods of a rule with a layout are given. Each also has the fields that the layout names.

They are rows of the arrays in `RuleState`, and the same code serves compiled and plain Python.
"""

from collections.abc import Collection

import numpy as np

from swaynet.agents.influence import offer
from swaynet.agents.oracle import DEPLOY, DIRECTION, GRADIENT, LOSS, consult
from swaynet.agents.workspace import SENDING_RULE, STARTING_RULE, UPDATING_RULE
from swaynet.network.messages import WITHHELD
from swaynet.primitives.row_views import RowView, RowViews, may_allocate, unshared
from swaynet.primitives.streams import keyed_rng
from swaynet.primitives.structs import Floats
from swaynet.primitives.ticks import TICKS_PER_UNIT

MOST_BITS = 2**40
_HUGE = 1e35  # what a defence sees of a difference that is larger, or is no number


class Sender(RowView):
    """An agent that sends to this one, and what this one keeps for it."""

    prefix, noun = "sender_", "a sender"

    @property
    def index(self) -> int:
        return self.table.links.sender[self.at]

    @property
    def weight(self) -> float:
        """Its weight in the graph that is present, whatever the schedule."""
        return self.table.links.weights[self.at]


class Receiver(RowView):
    """An agent that this one sends to, and what this one keeps for it."""

    prefix, noun = "receiver_", "a receiver"

    @property
    def index(self) -> int:
        return self.table.links.receiver[self.at]


class Senders(RowViews):
    def __len__(self) -> int:
        return self.table.links.first_in[self.at + 1] - self.table.links.first_in[self.at]

    def row(self, place: int) -> Sender:
        links = self.table.links
        return Sender(self.table, links.arcs_in[links.first_in[self.at] + place])


class Receivers(RowViews):
    def __len__(self) -> int:
        return self.table.links.first_out[self.at + 1] - self.table.links.first_out[self.at]

    def row(self, place: int) -> Receiver:
        links, at = self.table.links, self.table.links.first_out[self.at] + place
        return Receiver(self.table, links.arcs_out[at] if len(links.is_absent) else at)


class _Given(RowView):
    """Where a rule's argument is copied to, which checks its length."""

    prefix = "given_"


class Agent(RowView):
    """One agent, with its decision `theta`."""

    prefix, noun = "agent_", "an agent"

    @property
    def index(self) -> int:
        return self.at

    @property
    def version(self) -> int:
        return self.table.agents.version[self.at]

    @property
    def time(self) -> float:
        return self.table.workspace.now / TICKS_PER_UNIT

    @property
    def senders(self) -> Senders:
        """Those that send to it, by index. In an undirected graph these are its receivers too."""
        return Senders(self.table, self.at)

    @property
    def receivers(self) -> Receivers:
        return Receivers(self.table, self.at)

    @property
    def rng(self) -> np.random.Generator:
        """A generator whose draws depend only on the seed, the agent, the method and the step."""
        table = self.table
        occasion = (
            (UPDATING_RULE + 1) * table.agents.attempts[self.at] + table.workspace.caller - STARTING_RULE
        )
        return keyed_rng(table.stream, self.at, occasion)

    @may_allocate
    def gradient_at(self, x: Floats) -> Floats:
        """Returns the mean gradient at `x` of this update's batch."""
        _Given(self.table, 0).x = x
        consult(self.table.oracle, GRADIENT)
        return unshared(self.table.answer)

    @may_allocate
    def direction_of(self, gradient: Floats) -> Floats:
        """Returns the optimizer's direction for a `gradient`. Each call is one step of the optimizer."""
        _Given(self.table, 0).gradient = gradient
        consult(self.table.oracle, DIRECTION)
        return unshared(self.table.answer)

    @may_allocate
    def loss_at(self, x: Floats) -> float:
        """Returns the mean loss at `x` of this update's batch."""
        _Given(self.table, 0).x = x
        consult(self.table.oracle, LOSS)
        return self.table.oracle.loss[0]

    @may_allocate
    def deploy(self, x: Floats) -> None:
        """Has populations see `x` in place of the θ of the version that is being made."""
        if self.table.workspace.caller == SENDING_RULE:
            consult(self.table.oracle, DEPLOY)
        _Given(self.table, 0).x = x
        offer(self.table.deployment, self.at, self.table.oracle.point)


class Received(RowView):
    """A message that an update uses."""

    prefix, noun = "message_", "a message"

    @property
    def sender(self) -> int:
        return self.table.links.sender[self.table.workspace.messages.arc[self.at]]

    @property
    def link(self) -> Sender:
        return Sender(self.table, self.table.workspace.messages.arc[self.at])

    @property
    def version(self) -> int:
        return self.table.workspace.messages.version[self.at]

    @property
    def weight(self) -> float:
        return self.table.workspace.messages.weight[self.at]

    @property
    def is_new(self) -> bool:
        """Whether it is used for the first time."""
        mailboxes = self.table.mailboxes
        return (
            mailboxes.held_since[mailboxes.inbox_of_arc[mailboxes.messages.arc[self.at]]]
            == mailboxes.workspace.now
        )


class Inbox(RowViews):
    @classmethod
    def variant_for(cls, names: Collection[str]) -> type["Inbox"]:
        return DefendedInbox if "defence" in names else cls

    def __len__(self) -> int:
        return self.table.workspace.count

    def row(self, place: int) -> Received:
        return Received(self.table, self.table.workspace.used[place])

    def pull(self) -> Floats:
        """Returns Σ weight · (payload − θ). The weight of a sender who is not here stays with the agent."""
        theta, pull = Agent(self.table, self.at).theta, self.table.pull
        if len(theta) == 1:
            pull[0] = self.pull_at(0)
            return pull
        for k in range(len(theta)):
            pull[k] = 0.0
        for message in self:
            weight, payload = message.weight, message.payload
            for k in range(len(theta)):
                pull[k] += weight * (payload[k] - theta[k])
        return pull

    def pull_at(self, k: int) -> float:
        """Returns one coordinate of `pull()`."""
        own, total = Agent(self.table, self.at).theta[k], 0.0
        for message in self:
            total += message.weight * (message.payload[k] - own)
        return total


class DefendedInbox(Inbox):
    """The inbox of a run with a defence, which other runs do not even compile."""

    def pull(self) -> Floats:
        pull = self.table.pull
        self.defend()
        for k in range(len(pull)):
            pull[k] = self.table.guard.pull[k]
        return pull

    def pull_at(self, k: int) -> float:
        """Returns a coordinate. The defence runs once, on whole vectors, before the rule has moved any."""
        if not self.table.guard.is_current:
            self.defend()
        return self.table.guard.pull[k]

    def defend(self) -> None:
        guard, theta = self.table.guard, Agent(self.table, self.at).theta
        for place in range(len(self)):
            message = self.row(place)
            guard.weights[place], guard.senders[place] = message.weight, message.sender
            payload = message.payload
            for k in range(len(theta)):
                difference = payload[k] - theta[k]
                guard.differences[place, k] = max(difference, -_HUGE) if difference < _HUGE else _HUGE
        self.table.defence.find_pull(self.at)
        guard.is_current = guard.was_asked = 1


class Outgoing(RowView):
    """A message to fill in."""

    prefix, noun = "message_", "a message"

    @property
    def receiver(self) -> int:
        return self.table.links.receiver[self.table.workspace.messages.arc[self.at]]

    @property
    def link(self) -> Receiver:
        return Receiver(self.table, self.table.workspace.messages.arc[self.at])

    @property
    def bits(self) -> int:
        return self.table.workspace.messages.bits[self.at]

    @bits.setter
    def bits(self, bits: float) -> None:
        whole = int(np.ceil(bits)) if 0 < bits < MOST_BITS else MOST_BITS if bits > 0 else 0
        self.table.workspace.messages.bits[self.at] = whole

    def withhold(self) -> None:
        """Keeps the message back: nothing is sent to this receiver, or counted."""
        self.table.workspace.messages.bits[self.at] = WITHHELD


class Outbox(RowViews):
    def __len__(self) -> int:
        return self.table.workspace.messages.outbox_count

    def row(self, place: int) -> Outgoing:
        return Outgoing(self.table, self.table.workspace.messages.outbox[place])
