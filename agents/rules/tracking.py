"""Gradient tracking (Pu and Nedić, 2021). Messages carry θ and a tracker y of the mean gradient:

    y_i ← y_i + Σ_j w_ij (y_j − y_i) + g − g_before
    θ_i ← θ_i + Σ_j w_ij (x_j − θ_i) − γ y_i

It rests on Σ y_i = Σ g_i, which holds only while both ends of an edge mix the same versions.
"""

from swaynet.agents.rules.base import Rule, broadcast
from swaynet.agents.rules.layout import VECTOR, Layout
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox, Outbox
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
class Tracking(Rule):
    """Gradient tracking: steps along a tracker of the mean gradient, so a constant step has no bias.

    A message has 2d numbers.
    """

    layout = Layout(
        agent={"tracker": VECTOR, "last_gradient": VECTOR}, message={"payload": VECTOR, "tracker": VECTOR}
    )
    needs = (Need.SAME_ROUND, Need.BALANCED_WEIGHTS)

    @broadcast
    def send(self, agent: Agent, outbox: Outbox) -> None:
        for message in outbox:
            message.payload, message.tracker = agent.theta, agent.tracker

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        theta, tracker = agent.theta, agent.tracker
        for k in range(len(theta)):
            pull = 0.0
            for message in inbox:
                pull += message.weight * (message.tracker[k] - tracker[k])
            tracker[k] = tracker[k] + pull + gradient[k] - agent.last_gradient[k]
            theta[k] = theta[k] + inbox.pull_at(k) - step_size * tracker[k]
        agent.last_gradient = gradient
        return theta
