"""Competing agents: each follows its own population alone, and they meet at θ = (curvature·I − E)⁻¹·means.

E is diag(ε)·A. This is the game that Li, Yau and Wai (2022, section H) set against their cooperating agents.
Agents that also count the shift which they cause themselves meet at the Nash point.
"""

from dataclasses import dataclass

import numpy as np

from swaynet.agents.influence import Influence
from swaynet.agents.populations.base import LinearModel
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.primitives.threads import one_blas_thread
from swaynet.theory.stable_point import repels

MOST_AGENTS_WITH_A_MATRIX = 2000


@dataclass(frozen=True)
class Equilibrium:
    """Where competing agents meet: `theta` has a row for each, or `remark` says why it is None."""

    theta: FloatRows | None
    remark: str | None = None

    def of_agents(self, agents: Ints | slice) -> "Equilibrium":
        return self if self.theta is None else Equilibrium(self.theta[agents])

    def gap(self, theta: FloatRows) -> float | None:
        """Returns the mean over agents of ‖θ_i − θ*_i‖²."""
        return None if self.theta is None else float(np.square(theta - self.theta).sum() / len(theta))


_TOO_MANY = Equilibrium(
    None, f"under this influence it is sought only for up to {MOST_AGENTS_WITH_A_MATRIX:,} agents"
)
_NASH_REPELS = Equilibrium(None, "none attracts, so the agents' answers to each other do not settle")


def equilibrium(population: LinearModel, influence: Influence) -> Equilibrium:
    """Solves for it. It attracts small steps if E's eigenvalues have real parts below the curvature."""
    means, curvature = population.means, population.curvature
    count, sensitivity = len(means), influence.sensitivity[:, None]
    is_local, common = influence.kind == "local" or (influence.kind, count) == ("all", 1), 0.0
    if is_local:
        largest = sensitivity.max()
    elif influence.kind == "all":
        common = sensitivity.sum() / np.sqrt(count)
        largest = max(common, 0.0)  # E has the rank 1, so its other eigenvalues are 0
    elif count <= MOST_AGENTS_WITH_A_MATRIX:
        largest = _largest_real_part(influence.dense(), curvature)
    else:
        return _TOO_MANY
    if repels(largest, curvature):
        found = f"the reactions have an eigenvalue of {largest:.4g}"
        return Equilibrium(None, f"it repels: {found}, and it must be below {curvature:g}")
    if is_local:
        return Equilibrium(means / (curvature - sensitivity))
    if influence.kind == "all":
        shift = sensitivity * means.sum(axis=0) / (np.sqrt(count) * (curvature - common))
        return Equilibrium((means + shift) / curvature)
    with one_blas_thread():
        return Equilibrium(
            np.linalg.solve(curvature * np.eye(count) - influence.dense(), means).astype(float)
        )


@one_blas_thread()
def nash_point(population: LinearModel, influence: Influence) -> Equilibrium:
    """Solves for the decisions at which no agent can lower its own risk by moving alone."""
    means, own, count = population.means, influence.own_gains, len(population.means)
    weights, curvatures = population.risk_slopes(own)
    if (flat := np.flatnonzero(weights * (curvatures - own) <= 0)).size:
        return Equilibrium(None, f"agent {flat[0]}'s own risk has no single lowest point")
    if influence.kind == "local" or count == 1:
        return Equilibrium(means / (curvatures - own)[:, None])
    if influence.kind == "all" and (weights * curvatures > 0).all():  # by Sherman and Morrison's formula
        alone, reach = means / curvatures[:, None], own / curvatures
        if repels(reach.sum()):
            return _NASH_REPELS
        return Equilibrium(alone + np.outer(reach, alone.sum(axis=0)) / (1 - reach.sum()))
    if count > MOST_AGENTS_WITH_A_MATRIX:
        return _TOO_MANY
    slopes = np.diag(curvatures) - influence.dense()
    if repels(_largest_real_part(-weights[:, None] * slopes, 0.0), 0.0):
        return _NASH_REPELS
    return Equilibrium(np.linalg.solve(slopes, means).astype(float))


def _largest_real_part(reactions: FloatRows, curvature: float) -> float:
    """Returns the largest real part of an eigenvalue, or Gershgorin's quick bound on it if that attracts."""
    own = np.diag(reactions)
    bound = float((np.abs(reactions).sum(axis=1) - np.abs(own) + own).max())
    with one_blas_thread():
        return float(np.linalg.eigvals(reactions).real.max()) if repels(bound, curvature) else bound
