"""SGD as in `torch.optim`: g ← g + λθ, v ← βv + g, and the direction is v, or with Nesterov g + βv."""

from swaynet.agents.optimizers.base import Learner, Optimizer
from swaynet.agents.parameters import Decay, NonNegative, Positive, Switch
from swaynet.primitives.errors import InputError
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
class Sgd(Optimizer):
    """Stochastic gradient descent. Without keys, the direction is the gradient.

    Args:
        momentum: the share of its velocity that an agent keeps at each step.
        nesterov: whether the direction looks one step of the velocity ahead.
        weight_decay: the multiple of the decision that is added to the gradient.
        clip: the gradient's largest norm.
    """

    keeps = ("velocity",)

    def __init__(
        self,
        momentum: Decay = 0.0,
        nesterov: Switch = False,
        weight_decay: NonNegative = 0.0,
        clip: Positive | None = None,
    ) -> None:
        if nesterov and not momentum:
            raise InputError("agents.optimizer.nesterov: it needs a momentum. Give one, such as 0.9.")
        self.momentum, self.nesterov = float(momentum), nesterov
        self.weight_decay, self.clip = float(weight_decay), float(clip or 0)

    @property
    def is_plain(self) -> bool:
        return not (self.momentum or self.weight_decay or self.clip)

    def direction(self, agent: Learner, gradient: Floats) -> Floats:
        theta, velocity, momentum, weight_decay = (
            agent.theta,
            agent.velocity,
            self.momentum,
            self.weight_decay,
        )
        for k in range(len(theta) if weight_decay else 0):
            gradient[k] += weight_decay * theta[k]
        looks_ahead = self.nesterov
        for k in range(len(theta) if momentum else 0):
            velocity[k] = momentum * velocity[k] + gradient[k]
            gradient[k] = gradient[k] + momentum * velocity[k] if looks_ahead else velocity[k]
        return gradient
