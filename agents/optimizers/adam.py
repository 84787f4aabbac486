"""Adam (Kingma and Ba, 2015) and AdamW (Loshchilov and Hutter, 2019), as in `torch.optim`.

m ← β₁m + (1 − β₁)g,    v ← β₂v + (1 − β₂)g²,    direction = m̂ / (√v̂ + ε), where the hats undo the start at 0
"""

import numpy as np

from swaynet.agents.optimizers.base import Learner, Optimizer
from swaynet.agents.parameters import NonNegative, Positive, TwoDecays
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
class Adam(Optimizer):
    """Adam: divides each coordinate's mean gradient by its usual size.

    Args:
        betas: the shares of its mean gradient and of its mean square that an agent keeps at each step.
        eps: what is added to the divisor.
        weight_decay: the multiple of the decision that is added to the gradient.
        clip: the gradient's largest norm.
    """

    keeps = ("mean", "square")

    def __init__(
        self,
        betas: TwoDecays = [0.9, 0.999],  # noqa: B006 (a list, as a scenario holds it)
        eps: Positive = 1e-8,
        weight_decay: NonNegative = 0.0,
        clip: Positive | None = None,
    ) -> None:
        self.beta1, self.beta2 = map(float, betas)
        self.eps, self.clip = float(eps), float(clip or 0)
        self.decay_before, self.decay_after = float(weight_decay), 0.0

    def direction(self, agent: Learner, gradient: Floats) -> Floats:
        theta, mean, square, steps = agent.theta, agent.mean, agent.square, float(agent.steps)
        beta1, beta2, before, after = self.beta1, self.beta2, self.decay_before, self.decay_after
        root = np.sqrt(1 - beta2**steps)
        factor, eps = root / (1 - beta1**steps), self.eps * root
        for k in range(len(theta)):
            slope = gradient[k] + before * theta[k]
            mean[k] = beta1 * mean[k] + (1 - beta1) * slope
            square[k] = beta2 * square[k] + (1 - beta2) * slope * slope
            gradient[k] = factor * mean[k] / (np.sqrt(square[k]) + eps) + after * theta[k]
        return gradient


@short_route
class AdamW(Adam):
    """AdamW: Adam, whose weight decay is not divided.

    Args:
        betas: the shares of its mean gradient and of its mean square that an agent keeps at each step.
        eps: what is added to the divisor.
        weight_decay: the multiple of the decision that is added to the direction.
        clip: the gradient's largest norm.
    """

    def __init__(
        self,
        betas: TwoDecays = [0.9, 0.999],  # noqa: B006 (a list, as a scenario holds it)
        eps: Positive = 1e-8,
        weight_decay: NonNegative = 0.01,
        clip: Positive | None = None,
    ) -> None:
        super().__init__(betas, eps, 0.0, clip)
        self.decay_after = float(weight_decay)
