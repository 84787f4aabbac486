"""Lazy deployment (Mendler-Dünner, Perdomo, Zrnic and Hardt, NeurIPS 2020).

The update is DSGD-GD's, but after version k the population reacts to version K·⌊k/K⌋.
"""

from swaynet.agents.parameters import Whole
from swaynet.agents.rules.dsgd_gd import DsgdGd
from swaynet.primitives.jit import short_route


@short_route
class Lazy(DsgdGd):
    def __init__(self, every: Whole) -> None:
        self.deploy_every = every
