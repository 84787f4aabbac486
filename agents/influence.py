"""The shift that a population feels from the decisions that are deployed."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from swaynet.agents.workspace import Workspace
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import (
    BoundKernel,
    Counter,
    FloatRows,
    Floats,
    Hook,
    Ints,
    RealRows,
    Reals,
    Struct,
)

_THETA, _LOCAL, _ALL, _MATRIX = range(4)  # the first is local too, where `deployed` is θ itself


@dataclass(frozen=True)
class Influence:
    """The shift s_i = ε_i Σ_j A_ij θ_j. `matrix` is A, sparse, for the kinds "neighbours" and "matrix"."""

    kind: str
    sensitivity: Floats
    matrix: Any = None
    memory: float = 0.0
    absent: set[int] = field(default_factory=set)  # the agents whose decisions are in nobody's shift

    @property
    def gains(self) -> Floats:
        """The shift per unit of a decision that everyone deploys."""
        return self.sensitivity * self.reach

    @property
    def reach(self) -> Floats:
        """The gain per unit of sensitivity."""
        count = len(self.sensitivity)
        if self.absent and self.kind != "local":
            is_present = np.isin(np.arange(count), list(self.absent), invert=True)
            return (
                np.full(count, is_present.sum() / np.sqrt(count))
                if self.matrix is None
                else self.matrix @ is_present
            )
        if self.matrix is not None:
            return self.matrix.sum(axis=1)
        return np.full(count, np.sqrt(count) if self.kind == "all" else 1.0)

    @property
    def own_gains(self) -> Floats:
        """The shift per unit of an agent's own decision: the diagonal of `dense`."""
        if self.matrix is not None:
            return self.sensitivity * self.matrix.diagonal()
        return self.sensitivity * (len(self.sensitivity) ** -0.5 if self.kind == "all" else 1.0)

    def dense(self) -> FloatRows:
        """Returns diag(ε)·A, for theory on small networks."""
        count = len(self.sensitivity)
        if self.matrix is not None:
            return self.sensitivity[:, None] * self.matrix.toarray()
        reach = np.full((count, count), count**-0.5) if self.kind == "all" else np.eye(count)
        return self.sensitivity[:, None] * reach


class Deployment(Struct):
    """What populations see. New decisions join it when their instant ends."""

    is_felt: bool  # false for a rule that trains on unshifted samples
    kind: int
    memory: float
    scale: float
    sensitivity: Floats
    first: Ints
    source: Ints
    strength: Floats
    deployed: RealRows
    shown: RealRows
    total: Floats  # Σ deployed, which makes `all` cost the same for any number of agents
    changes_since_sum: Counter
    pending: Ints
    pending_count: Counter
    is_pending: Ints  # a protocol may deploy twice in an instant
    theta: RealRows
    offers: RealRows  # what rules deploy in place of θ
    has_offer: Ints
    withdrawn: RealRows  # what absent agents had deployed. It is empty until one is
    has_had_offers: Counter  # which spares most runs a look at the array
    shift: Reals

    reveal_pending: Hook

    @classmethod
    def of(
        cls, influence: Influence, theta: FloatRows, workspace: Workspace, is_felt: bool, is_theta: bool
    ) -> Self:
        """Makes one. `is_theta` promises that each agent deploys each θ, so a local one needs no copy."""
        matrix, theta = influence.matrix, theta[: len(influence.sensitivity)]  # a server deploys nothing
        kind = {"local": _THETA if is_theta else _LOCAL, "all": _ALL}.get(influence.kind, _MATRIX)
        deployment = cls(
            is_felt=is_felt,
            kind=kind,
            memory=influence.memory,
            scale=len(theta) ** -0.5,
            sensitivity=influence.sensitivity,
            first=[] if matrix is None else matrix.indptr,
            source=[] if matrix is None else matrix.indices,
            strength=[] if matrix is None else matrix.data,
            deployed=theta if kind == _THETA else theta.copy(),
            shown=np.zeros(theta.shape if influence.memory else (0, 0), theta.dtype),
            total=theta.sum(axis=0, dtype=float),
            pending=np.zeros(len(theta)),
            is_pending=np.zeros(len(theta)),
            theta=theta,
            offers=np.zeros(theta.shape, theta.dtype),  # it takes no memory until it is written to
            withdrawn=np.zeros((0, 0), theta.dtype),
            has_offer=np.zeros(len(theta)),
            shift=workspace.shift,
        )
        if kind > _LOCAL:
            deployment.reveal_pending = BoundKernel(_reveal_pending, deployment)
        return deployment

    def withdraw(self, agent: int, withdraws: bool) -> None:
        """Takes an agent's decision out of the others' shifts, or puts it back."""
        if self.kind != _LOCAL and agent < len(self.theta):
            if not self.withdrawn.size:
                self.withdrawn = np.zeros(self.theta.shape, self.theta.dtype)
            if withdraws:
                self.withdrawn[agent] = self.deployed[agent]
            self._show(agent, 0.0 if withdraws else self.withdrawn[agent])

    def replace(self, agent: int, is_withdrawn: bool) -> None:
        """Deploys a decision that was set from outside."""
        if agent >= len(self.theta):
            return
        if is_withdrawn and self.kind != _LOCAL:
            self.withdrawn[agent] = self.theta[agent]
        else:
            self._show(agent, self.theta[agent])

    def part_from_theta(self) -> None:
        """Keeps what is deployed as a copy from now on, if that was θ itself."""
        if self.kind == _THETA:
            self.kind, self.deployed = _LOCAL, self.theta.copy()

    def _show(self, agent: int, decision: Floats | float) -> None:
        self.total[:] += decision - self.deployed[agent]
        self.deployed[agent] = decision

    def show_first_offers(self) -> None:
        """Deploys what the rule offered in `start`."""
        offering = self.has_offer > 0
        self.deployed[offering] = self.offers[offering]
        self.total[:], self.has_offer[:] = self.deployed.sum(axis=0, dtype=float), 0


@kernel
def feel_shift(deployment: Deployment, agent: int, dimension: int) -> None:
    """Writes into the workspace the shift that the agent's population shows at this update."""
    if not deployment.is_felt:
        return
    sensitivity, shift = deployment.sensitivity[agent], deployment.shift
    if deployment.kind <= _LOCAL or sensitivity == 0:  # 0 times another's infinite decision is no number
        for k in range(dimension):
            shift[k] = sensitivity * deployment.deployed[agent, k]
    elif deployment.kind == _ALL:
        for k in range(dimension):
            shift[k] = sensitivity * deployment.scale * deployment.total[k]
    else:
        for k in range(dimension):
            felt = 0.0
            for place in range(deployment.first[agent], deployment.first[agent + 1]):
                felt += deployment.strength[place] * deployment.deployed[deployment.source[place], k]
            shift[k] = sensitivity * felt
    if deployment.memory > 0:
        for k in range(dimension):
            shift[k] = deployment.memory * deployment.shown[agent, k] + (1 - deployment.memory) * shift[k]
            deployment.shown[agent, k] = shift[k]


@kernel
def offer(deployment: Deployment, agent: int, decision: Floats) -> None:
    deployment.has_offer[agent] = deployment.has_had_offers = 1
    for k in range(len(decision)):
        deployment.offers[agent, k] = decision[k]


@kernel
def take_offer(deployment: Deployment, agent: int) -> bool:
    """Returns whether the agent has made an offer, which holds for one version."""
    if not (deployment.has_had_offers and deployment.has_offer[agent]):
        return False
    deployment.has_offer[agent] = 0
    return True


@kernel
def deploy(deployment: Deployment, agent: int, dimension: int) -> None:
    if deployment.kind == _LOCAL:
        # Nobody else feels it, so it need not wait for the end of the instant.
        for k in range(dimension):
            deployment.deployed[agent, k] = deployment.theta[agent, k]
        if take_offer(deployment, agent):
            for k in range(dimension):
                deployment.deployed[agent, k] = deployment.offers[agent, k]
    elif deployment.kind != _THETA and not deployment.is_pending[agent]:
        deployment.is_pending[agent] = 1
        deployment.pending[deployment.pending_count] = agent
        deployment.pending_count += 1


def _reveal_pending(deployment: Deployment) -> None:
    count, dimension = deployment.deployed.shape
    for place in range(deployment.pending_count):
        agent = deployment.pending[place]
        deployment.is_pending[agent] = 0
        source = deployment.offers if take_offer(deployment, agent) else deployment.theta
        for k in range(dimension):
            deployment.total[k] += source[agent, k] - deployment.deployed[agent, k]
            deployment.deployed[agent, k] = source[agent, k]
    deployment.changes_since_sum += deployment.pending_count
    deployment.pending_count = 0
    if deployment.kind == _ALL and deployment.changes_since_sum >= count:
        # Summing afresh once in n updates stops rounding errors from piling up.
        deployment.changes_since_sum = 0
        for k in range(dimension):
            total = 0.0
            for agent in range(count):
                total += deployment.deployed[agent, k]
            deployment.total[k] = total
