"""Local steps (local SGD; on a graph, Koloskova et al., ICML 2020).

Only versions that are multiples of K are sent. On perfect links,

    Θ ← WΘ − γG  after such a version,    Θ ← Θ − γG  after any other.
"""

from swaynet.agents.parameters import Whole
from swaynet.agents.rules.dsgd_gd import DsgdGd
from swaynet.primitives.jit import short_route


@short_route
class LocalSteps(DsgdGd):
    def __init__(self, every: Whole) -> None:
        self.send_every = every
