"""Probing: two deployments give the risk's slope along a random direction u, with the reaction counted in.

A cycle deploys c + δu for h versions and c − δu for h more, where c is θ at its start. Every update mixes,
and the cycle's last one also subtracts γ·d·(ℓ₊ − ℓ₋)/(2δ)·u, where ℓ± are the losses as each probe ends.
"""

import numpy as np

from swaynet.agents.parameters import Positive, Switch, Whole
from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.layout import NUMBER, VECTOR, Layout
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
class Probing(Rule):
    """Seeks the optimum, from the losses at two trial deployments around the decision.

    Args:
        radius: how far each probe lies from the decision.
        hold: for how many versions each probe is deployed.
        share: false sends nothing, so that each agent lowers its own risk.
    """

    # `made` is its last decision, and `awaited` that one's version, or −1 while a cycle is spoilt.
    layout = Layout(
        agent=dict.fromkeys(("centre", "direction", "probe", "made"), VECTOR)
        | dict.fromkeys(("first_loss", "awaited"), NUMBER)
    )
    requires = (Need.LOSS,)
    uses_gradient = False

    def __init__(self, radius: Positive, hold: Whole = 1, share: Switch = True) -> None:
        self.radius, self.hold = float(radius), hold
        self.send_every, self.seeks = (1, "optimum") if share else (0, "nash")
        self.needs = (Need.SHORT_MEMORY, *((Need.BALANCED_WEIGHTS, Need.LOCAL_INFLUENCE) if share else ()))

    def start(self, agent: Agent) -> None:
        self.begin_cycle(agent)
        self.deploy_probe(agent, 0, 1.0)

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        theta, pull, place = agent.theta, inbox.pull(), agent.version % (2 * self.hold) + 1
        is_whole = agent.awaited == agent.version
        for k in range(len(theta)):
            is_whole &= theta[k] == agent.made[k]
            theta[k] += pull[k]
        if is_whole and place == self.hold:
            agent.first_loss = agent.loss_at(agent.probe)
        if is_whole and place == 2 * self.hold:
            slope = len(theta) * (agent.first_loss - agent.loss_at(agent.probe)) / (2 * self.radius)
            for k in range(len(theta)):
                theta[k] -= step_size * slope * agent.direction[k]
        if place == 2 * self.hold:
            self.begin_cycle(agent)
            self.deploy_probe(agent, agent.version + 1, 1.0)
        elif is_whole:
            self.deploy_probe(agent, agent.version + 1, 1.0 if place < self.hold else -1.0)
        else:
            agent.awaited = -1
        return theta

    def begin_cycle(self, agent: Agent) -> None:
        """Draws the agent's own direction, since probes that are correlated raise competitors' prices."""
        direction, rng, squares = agent.direction, agent.rng, 0.0
        for k in range(len(direction)):
            direction[k] = rng.standard_normal()
            squares += direction[k] * direction[k]
        for k in range(len(direction)):
            direction[k] /= np.sqrt(squares)
        agent.centre = agent.theta

    def deploy_probe(self, agent: Agent, version: int, side: float) -> None:
        for k in range(len(agent.probe)):
            agent.probe[k] = agent.centre[k] + side * self.radius * agent.direction[k]
        agent.deploy(agent.probe)
        agent.made, agent.awaited = agent.theta, version
