"""Rules with DSGD-GD's update, which differ in what they send, deploy or train on."""

from swaynet.agents.parameters import Whole
from swaynet.agents.rules.dsgd_gd import DsgdGd
from swaynet.primitives.jit import short_route


@short_route
class Lazy(DsgdGd):
    """Lazy deployment (Mendler-Dünner, Perdomo, Zrnic and Hardt, NeurIPS 2020).

    Args:
        every: populations see only the versions that are multiples of this.
    """

    def __init__(self, every: Whole) -> None:
        self.deploy_every = every


@short_route
class LocalSteps(DsgdGd):
    """Local steps (local SGD; on a graph, Koloskova et al., ICML 2020).

    On perfect links, Θ ← WΘ − γG after a version that is sent, and Θ ← Θ − γG after any other.

    Args:
        every: only the versions that are multiples of this are sent and waited for.
    """

    def __init__(self, every: Whole) -> None:
        self.send_every = every


@short_route
class Isolated(DsgdGd):
    """A baseline without messages: θ_i ← θ_i − γ g.

    This is greedy deployment by each agent alone (Mendler-Dünner et al., NeurIPS 2020).
    """

    send_every = 0
    needs = ()
    caveat = "It sends no messages, so each agent seeks the stable point of its own population."


@short_route
class Blind(DsgdGd):
    """A baseline that ignores the shift: g is drawn at s_i = 0.

    It seeks the non-performative optimum that Li, Yau and Wai (2022) compare with, and is scored on
    shifted data like every other rule.
    """

    sees_shift = False
    caveat = "It trains on unshifted data, so it seeks the optimum that ignores the shift."
