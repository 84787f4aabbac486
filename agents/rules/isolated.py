"""A baseline without messages: θ_i ← θ_i − γ g.

This is greedy deployment by each agent alone (Mendler-Dünner et al., NeurIPS 2020).
"""

from swaynet.agents.rules.dsgd_gd import DsgdGd
from swaynet.primitives.jit import short_route


@short_route
class Isolated(DsgdGd):
    send_every = 0
    needs = ()
    caveat = "It sends no messages, so each agent seeks the stable point of its own population."
