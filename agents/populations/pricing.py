"""Pricing: the demand is Z ~ N(mean_i + s_i, variance·I), and the loss is −⟨θ, Z⟩ + (λ/2)‖θ‖²."""

from dataclasses import dataclass

import numpy as np

from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.populations.requests import PointRequest
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
@dataclass(frozen=True)
class Pricing(Gaussian):
    """Its gradient is a Gaussian's with the ridge λ as the `curvature`. Only the loss is its own."""

    def loss(self, theta: Floats, sample: Floats) -> float:
        return float(theta @ (self.curvature / 2 * theta - sample))

    def fill_loss(self, request: PointRequest) -> None:
        key, theta, total = request.key, request.theta, 0.0
        for k in range(len(theta)):
            demand = self.batch_mean(request.agent, k, request.shift[k], key)
            total += theta[k] * (self.curvature / 2 * theta[k] - demand)
        request.loss = total

    def risk(self, theta: Floats, gains: Floats) -> float:
        demand = self.means.mean(axis=0)
        risk = self.loss(theta, demand + gains.mean() * theta)
        # At the stable point the terms cancel, and what is left is their rounding.
        return 0.0 if abs(risk) < 1e-14 * abs(theta @ demand) else risk

    def risk_slopes(self, gains: Floats) -> tuple[Floats, Floats]:
        return np.ones(len(gains)), self.curvature - gains
