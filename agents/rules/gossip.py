"""Gossip learning (Ormándi, Hegedűs and Jelasity, 2013). Each version goes to one receiver, drawn at random:

θ ← the plain average of θ and the new messages − γ g
"""

from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.layout import Layout, Reads
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox, Outbox
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
class Gossip(Rule):
    """Gossip learning: sends each version to one random receiver, and averages with what is new.

    It ignores `network.weights` and `reuse`. With `max_staleness` it needs a `timeout`.
    """

    layout = Layout(reads=Reads.NEW, most_receivers=1)
    needs = (Need.EQUAL_DEGREES, Need.EQUAL_SPEEDS)
    requires = (Need.ASYNC,)

    def send(self, agent: Agent, outbox: Outbox) -> None:
        chosen = int(agent.rng.random() * len(outbox))
        for place in range(len(outbox)):
            if place == chosen:
                outbox[place].payload = agent.theta
            else:
                outbox[place].withhold()

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        theta = agent.theta
        for k in range(len(theta)):
            total = theta[k]
            for message in inbox:
                total += message.payload[k]
            theta[k] = total / (1 + len(inbox)) - step_size * gradient[k]
        return theta
