"""Competing agents: each follows its own population alone, and they meet at θ = (I − E)⁻¹·means.

E is diag(ε)·A. This is the game that Li, Yau and Wai (2022, section H) set against their cooperating agents.
"""

from dataclasses import dataclass

import numpy as np

from swaynet.agents.influence import Influence
from swaynet.primitives.structs import FloatRows
from swaynet.primitives.threads import one_blas_thread
from swaynet.theory.stable_point import repels

MOST_AGENTS_WITH_A_MATRIX = 2000


@dataclass(frozen=True)
class Equilibrium:
    """Where competing agents meet: `theta` has a row for each, or `remark` says why it is None."""

    theta: FloatRows | None
    remark: str | None = None

    def gap(self, theta: FloatRows) -> float | None:
        """The mean over agents of ‖θ_i − θ*_i‖²."""
        return None if self.theta is None else float(np.square(theta - self.theta).sum() / len(theta))


def equilibrium(means: FloatRows, influence: Influence) -> Equilibrium:
    """Solves for it. It attracts small steps if every eigenvalue of E has a real part below 1."""
    count, sensitivity = len(means), influence.sensitivity[:, None]
    if influence.kind == "local":
        largest = sensitivity.max()
    elif influence.kind == "all":
        largest = sensitivity.sum() / np.sqrt(count)
    elif count <= MOST_AGENTS_WITH_A_MATRIX:
        largest = _largest_real_part(influence.dense())
    else:
        return Equilibrium(
            None, f"under this influence it is sought only for up to {MOST_AGENTS_WITH_A_MATRIX:,} agents"
        )
    if repels(largest):
        return Equilibrium(
            None, f"it repels: the reactions have an eigenvalue of {largest:.4g}, and it must be below 1"
        )
    if influence.kind == "local":
        return Equilibrium(means / (1 - sensitivity))
    if influence.kind == "all":
        return Equilibrium(means + sensitivity * means.sum(axis=0) / (np.sqrt(count) * (1 - largest)))
    with one_blas_thread():
        return Equilibrium(np.linalg.solve(np.eye(count) - influence.dense(), means).astype(float))


def _largest_real_part(reactions: FloatRows) -> float:
    """The largest real part of an eigenvalue, or Gershgorin's quick bound on it if that attracts."""
    own = np.diag(reactions)
    bound = float((np.abs(reactions).sum(axis=1) - np.abs(own) + own).max())
    with one_blas_thread():
        return float(np.linalg.eigvals(reactions).real.max()) if repels(bound) else bound
