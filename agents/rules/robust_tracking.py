"""Gradient tracking by running sums, after ASY-SONATA (Tian, Sun and Scutari, 2020).

A message carries θ and S_j, all that the agent has ever handed to that receiver. R_j is the newest such
sum used from sender j, and o the number of receivers:

    y = g + Σ_j R_j − Σ_j S_j        θ ← θ + Σ_j w_ij (x_j − θ) − γ y        S_j ← S_j + y / (1 + o)

A later message makes up for any that were lost. With `forget_after`, which is our addition, a neighbour
that has been silent for longer is left out of both sums until it is heard again.
"""

import math

from swaynet.agents.parameters import Timespan
from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.layout import NUMBER, VECTOR, Layout
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox, Outbox
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats

_HALF_A_TICK = 5e-10  # so that rounding cannot lengthen a silence of exactly `forget_after`


@short_route
class RobustTracking(Rule):
    """Gradient tracking by running sums, so that a later message makes up for any that were lost.

    A message has 2d numbers.

    Args:
        forget_after: a neighbour that has been silent for longer is left out until it is heard again.
    """

    layout = Layout(
        sender={"received": VECTOR, "heard_at": NUMBER},
        receiver={"handed": VECTOR},
        message={"payload": VECTOR, "handed": VECTOR},
    )
    catches_up = True
    forget_after: float

    def __init__(self, forget_after: Timespan | None = None) -> None:
        self.forgets = forget_after is not None
        self.forget_after = math.inf if forget_after is None else float(forget_after)
        if self.forgets:
            self.needs = [Need.STRONGLY_CONNECTED, Need.TWO_WAY_SILENCE, Need.SHORT_SILENCES]
            self.requires = [Need.UNDIRECTED]
        else:
            self.needs, self.requires = [Need.STRONGLY_CONNECTED, Need.LINKS_RETURN], []

    def send(self, agent: Agent, outbox: Outbox) -> None:
        for message in outbox:
            message.payload, message.handed = agent.theta, message.link.handed

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        for message in inbox:
            if message.is_new:
                message.link.received, message.link.heard_at = message.handed, agent.time
        theta, senders, receivers = agent.theta, agent.senders, agent.receivers
        since = agent.time - self.forget_after - _HALF_A_TICK
        for k in range(len(theta)):
            y = gradient[k]
            for sender in senders:
                y += sender.received[k] if sender.heard_at >= since else 0.0
            for place in range(len(receivers)):
                if not self.forgets or senders[place].heard_at >= since:
                    y -= receivers[place].handed[k]
            for place in range(len(receivers)):
                if not self.forgets or senders[place].heard_at >= since:
                    receivers[place].handed[k] += y / (1 + len(receivers))
            theta[k] = theta[k] + inbox.pull_at(k) - step_size * y
        return theta
