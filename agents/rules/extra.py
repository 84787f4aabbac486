"""EXTRA (Shi, Ling, Wu and Yin, 2015), which removes the bias of a constant step with one vector a message:

    p = Σ_j w_ij (x_j − θ)        θ ← θ + p + u − γ g        u ← u + p / 2

It rests on Σ u_i = 0, which holds only while both ends of an edge use the same round and weight.
While an edge is away, u goes on pushing its ends apart.
"""

from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.layout import VECTOR, Layout
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
class Extra(Rule):
    """EXTRA: removes the bias of a constant step by adding up past disagreements."""

    layout = Layout(agent={"correction": VECTOR})
    needs = (Need.SAME_ROUND, Need.SYMMETRIC_WEIGHTS, Need.STEADY_EDGES)

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        theta, correction = agent.theta, agent.correction
        for k in range(len(theta)):
            pull = inbox.pull_at(k)
            theta[k] = theta[k] + pull + correction[k] - step_size * gradient[k]
            correction[k] += pull / 2
        return theta
