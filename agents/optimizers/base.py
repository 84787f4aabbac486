"""The base class of optimizers, and what its method is given."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from swaynet.agents.parameters import Parametrised
from swaynet.primitives.row_views import RowView
from swaynet.primitives.structs import Floats


class Learner(RowView):
    """An agent as its optimizer sees it. `Optimizer.direction` describes it."""

    prefix, noun = "kept_", "an optimizer's agent"

    @property
    def index(self) -> int:
        return self.at

    @property
    def steps(self) -> int:
        return self.table.steps[self.at]


class Optimizer(Parametrised):
    """Turns a gradient into the direction of a step, which a rule is given in place of the gradient.

    Subclass it with a `direction`, and give an instance as `agents.optimizer`. It is compiled as a rule is,
    and its constructor's arguments are scenario keys.

    >>> import numpy as np, swaynet as sw
    >>> class Adagrad(sw.Optimizer):
    ...     keeps = ("squares",)
    ...     def direction(self, agent, gradient):
    ...         agent.squares = agent.squares + gradient**2
    ...         return gradient / (np.sqrt(agent.squares) + 1e-10)
    >>> sw.run(sw.load("ring").set({"steps": 10, "agents.optimizer": Adagrad()})).summary.updates
    250
    """

    keeps: Sequence[str] = ()
    """The names of the vectors that each agent keeps. They start at 0, are not sent, and outlast a crash."""
    clip: float = 0.0
    """The gradient's largest norm, which is applied before `direction`. 0 sets no limit."""
    compiled: bool = True
    """False runs it as Python, on either engine."""

    def direction(self, agent: Learner, gradient: Floats) -> ArrayLike:
        """Returns the direction for a `gradient`, which it may write into.

        Beside the vectors in `keeps`, `agent` has its `index`, its `theta`, and `steps`, which counts its
        directions and is 1 for the first.
        """
        raise NotImplementedError("an optimizer needs direction(self, agent, gradient)")
