"""Diffusion (Sayed's adapt-then-combine, begun at the combining): the gradient is taken after mixing.

m = θ_i + Σ_j w_ij (x_j − θ_i),    θ_i ← m − γ g(m)
"""

from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.layout import Layout
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
class Diffusion(Rule):
    """Diffusion: mixes first, and takes the gradient at the mixed decision."""

    layout = Layout()
    needs = (Need.BALANCED_WEIGHTS,)
    uses_gradient = False

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        theta, pull = agent.theta, inbox.pull()
        for k in range(len(theta)):
            theta[k] += pull[k]
        at_the_mix = agent.direction_of(agent.gradient_at(theta))
        for k in range(len(theta)):
            theta[k] -= step_size * at_the_mix[k]
        return theta
