"""DSGD-GD (Li, Yau and Wai, NeurIPS 2022):

θ_i ← θ_i + Σ_j w_ij (x_j − θ_i) − γ g
"""

from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.layout import Layout
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
class DsgdGd(Rule):
    """Decentralized SGD: mixes with the neighbours' decisions, and steps down the gradient."""

    layout = Layout()
    needs: tuple[Need, ...] = (Need.BALANCED_WEIGHTS,)

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        theta, pull = agent.theta, inbox.pull()
        for k in range(len(theta)):
            theta[k] = theta[k] + pull[k] - step_size * gradient[k]
        return theta
