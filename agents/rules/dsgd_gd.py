"""DSGD-GD (Li, Yau and Wai, NeurIPS 2022):

θ_i ← θ_i + Σ_j w_ij (x_j − θ_i) − γ g
"""

from swaynet.agents.rules.base import Rule
from swaynet.agents.turn import Turn
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import FloatRows


class DsgdGd(Rule):
    kernel_number = 0
    vectors_sent = 1


@kernel
def mixed(turn: Turn, own: float, k: int) -> float:
    """One coordinate after mixing. The weight of a neighbour that is not used stays with the agent."""
    pull = 0.0
    for place in range(turn.count):
        pull += turn.weights[place] * (turn.messages.payload[turn.used[place], k] - own)
    return own + pull


@kernel
def dsgd_gd_update(turn: Turn, state: FloatRows, agent: int) -> None:
    for k in range(len(turn.gradient)):
        state[agent, k] = mixed(turn, state[agent, k], k) - turn.step_size * turn.gradient[k]
