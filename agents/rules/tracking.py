"""Gradient tracking (Pu and Nedić, 2021). Messages carry θ and a tracker y of the mean gradient:

    y_i ← y_i + Σ_j w_ij (y_j − y_i) + g − g_before
    θ_i ← θ_i + Σ_j w_ij (x_j − θ_i) − γ y_i

It rests on Σ y_i = Σ g_i, which holds only while both ends of an edge mix the same versions.
"""

from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.dsgd_gd import mixed
from swaynet.agents.turn import Turn
from swaynet.primitives.jit import outlined_kernel
from swaynet.primitives.structs import FloatRows


class Tracking(Rule):
    kernel_number = 1
    vectors_held = 3  # θ, y, g_before
    vectors_sent = 2


@outlined_kernel
def tracking_update(turn: Turn, state: FloatRows, agent: int) -> None:
    dimension = len(turn.gradient)
    for k in range(dimension):
        y, before = dimension + k, 2 * dimension + k
        state[agent, y] = mixed(turn, state[agent, y], y) + turn.gradient[k] - state[agent, before]
        state[agent, before] = turn.gradient[k]
        state[agent, k] = mixed(turn, state[agent, k], k) - turn.step_size * state[agent, y]
