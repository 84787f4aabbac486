"""A baseline that ignores the shift: DSGD-GD's update, with g drawn at s_i = 0.

It seeks the non-performative optimum that Li, Yau and Wai (2022) compare with, and is scored on
shifted data like every other rule.
"""

from swaynet.agents.rules.dsgd_gd import DsgdGd
from swaynet.primitives.jit import short_route


@short_route
class Blind(DsgdGd):
    sees_shift = False
    caveat = "It trains on unshifted data, so it seeks the optimum that ignores the shift."
