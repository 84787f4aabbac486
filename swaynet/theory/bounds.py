"""The paper's bounds for Gaussian populations, where μ = L = 1. docs/theory.md states them.

`slack` is the product δ·avg ε, the only way in which δ enters.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from swaynet.agents.populations.base import LinearModel
from swaynet.primitives.structs import FloatRows, Floats

MOST_STEPS = 1_000_000
_SLACK_SHARES = np.concatenate([np.geomspace(1e-3, 0.1, 5), np.linspace(0.2, 0.9, 8)])


@dataclass(frozen=True)
class Constants:
    count: int
    rho: float
    margin: float  # 1 − avg|ε|
    reach: float  # (1 + max|ε|)²
    sigma2: float
    varsigma2: float
    varsigma2_at_rest: float  # for (52), which does without A6
    first_gap: float
    first_consensus_error: float

    @classmethod
    def of(
        cls,
        population: LinearModel,
        sensitivity: Floats,
        point: Floats,
        initial: FloatRows,
        batch: int,
        rho: float,
    ) -> Self:
        at_rest = np.square((1 - sensitivity)[:, None] * point - population.means).sum(axis=1)
        centre = initial.mean(axis=0)
        return cls(
            count=len(initial),
            rho=rho,
            margin=1 - float(np.abs(sensitivity).mean()),
            reach=(1 + float(np.abs(sensitivity).max())) ** 2,
            sigma2=gradient_noise(population, batch),
            varsigma2=float((at_rest + np.square(sensitivity - sensitivity.mean())).max()),
            varsigma2_at_rest=float(at_rest.max()),
            first_gap=float(np.square(centre - point).sum()),
            first_consensus_error=float(np.square(initial - centre).sum() / len(initial)),
        )

    def c1(self, slack: float) -> float:
        """Returns Lemma 3's c1. The paper prints a further n in the denominator, with which it is false."""
        return self.reach / (2 * slack)

    @property
    def c2(self) -> float:
        return 4 * (self.sigma2 / self.count + self.reach)

    @property
    def c3(self) -> float:
        return 12 * self.sigma2 + 18 * self.reach

    @property
    def caps(self) -> dict[str, float]:
        """The two limits on the step size. Lemma 3's is the limit of μ̃/c2 as δ goes to 0."""
        return {"lemma_3": max(self.margin, 0) / self.c2, "lemma_4": self.rho / math.sqrt(2 * self.c3)}


class ClosedForm(NamedTuple):
    """The bound (55) after each step, and the step size below which noise outweighs the network."""

    gap: Floats
    crossover_step_size: float


def gradient_noise(population: LinearModel, batch: int) -> float:
    return population.dimension * population.variance / batch


def lemma_3(constants: Constants, gap: float, consensus_error: float, gamma: float, slack: float) -> float:
    """Returns the bound on the next expected gap."""
    c = constants
    carried = (c.c1(slack) * gamma + c.c2 * gamma**2) * consensus_error
    return (1 - (c.margin - slack) * gamma) * gap + carried + 2 * c.sigma2 * gamma**2 / c.count


def iterated_lemmas(constants: Constants, step_sizes: Floats, assume_a6: bool) -> FloatRows:
    """Returns rows of (gap, consensus error) from step 0, each with its best δ, as Lemma 3 allows."""
    c, c2 = constants, constants.c2
    if assume_a6:
        per_gap, base = 12 * (c.sigma2 + c.varsigma2), 9 * (c.sigma2 + c.varsigma2)
    else:
        per_gap, base = 12 * (c.sigma2 + 2 * c.reach), 6 * (c.sigma2 + c.varsigma2_at_rest)
    gap, error = c.first_gap, c.first_consensus_error
    curve = np.full((len(step_sizes) + 1, 2), np.inf)
    curve[0] = gap, error
    for step, gamma in enumerate(step_sizes.tolist(), 1):
        best = math.sqrt(c.reach * error / (2 * gap)) if gap else math.inf
        slack = min(max(best, 1e-300), c.margin - c2 * gamma)
        gap, error = (
            lemma_3(c, gap, error, gamma, slack),
            (1 - c.rho / 2) * error + gamma**2 / c.rho * (per_gap * gap + base),
        )
        if not gap + error < 1e300:
            break
        curve[step] = gap, error
    return curve


def closed_form(constants: Constants, step_sizes: Floats) -> ClosedForm | None:
    """Returns the bound (55), with the δ that meets its conditions and gives the lowest final value."""
    forms = [
        _closed_form(constants, step_sizes, slack)
        for slack in constants.margin * _SLACK_SHARES
        if _unmet_condition(constants, step_sizes, slack) is None
    ]
    return min(forms, key=lambda form: form.gap[-1], default=None)


def closed_form_obstacle(constants: Constants, step_sizes: Floats) -> str | None:
    """Returns the condition of (55) that fails for a middling δ, or None if some δ meets them all."""
    unmet = [_unmet_condition(constants, step_sizes, slack) for slack in constants.margin * _SLACK_SHARES]
    return None if None in unmet else unmet[len(unmet) // 2]


def _unmet_condition(constants: Constants, step_sizes: Floats, slack: float) -> str | None:
    c, gamma = constants, step_sizes
    mu, c1 = c.margin - slack, c.c1(slack)
    ratio = np.append(1.0, gamma[1:] / gamma[:-1]) if gamma.all() else np.ones(len(gamma))
    conditions = {
        "the caps of Lemmas 3 and 4": gamma <= min(mu / c.c2, c.caps["lemma_4"]),
        "the first of (53), 192·c1·(σ² + ς²)·γ² ≤ μ̃ρ²": (
            192 * c1 * (c.sigma2 + c.varsigma2) * gamma**2 <= mu * c.rho**2
        ),
        "the second of (53), which needs γ small beside ρ": (
            ratio * (1 - c.rho / 2) + c.rho / 8 + c.c2 * c.rho * gamma / (8 * c1) <= 1 - mu * gamma / 2
        ),
        "Lemma 6's, that γ falls slowly: (γ_k/γ_k+1)² ≤ 1 + μ̃γ_k+1/4": ratio**-2 <= 1 + mu * gamma / 4,
    }
    return next((name for name, holds in conditions.items() if not holds.all()), None)


def _closed_form(constants: Constants, step_sizes: Floats, slack: float) -> ClosedForm:
    c, gamma = constants, step_sizes
    mu, c1 = c.margin - slack, c.c1(slack)
    start = c.first_gap + 8 * gamma[0] * c1 * c.first_consensus_error / c.rho
    network, noise = 288 * c1 * (c.sigma2 + c.varsigma2) / (c.rho**2 * mu), 8 * c.sigma2 / (mu * c.count)
    later = start * np.cumprod(1 - mu * gamma / 2) + network * gamma**2 + noise * gamma
    return ClosedForm(np.append(start, later), noise / network if network else math.inf)
