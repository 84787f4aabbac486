"""Attacks: what a lie says in place of its sender's decision. A new one is listed in `ATTACKS`."""

import numpy as np
from numpy.typing import ArrayLike

from swaynet.agents.parameters import Parametrised, Positive, Real
from swaynet.primitives.draws import pair
from swaynet.primitives.jit import short_route
from swaynet.primitives.row_views import RowView
from swaynet.primitives.streams import keyed_rng
from swaynet.primitives.structs import Floats


class Lie(RowView):
    """A lie that its receiver is about to use. `Attack.forge` describes its vectors."""

    prefix, noun = "lie_", "a lie"
    vectors = ("payload", "theta", "mean", "deviation", "pull")

    @property
    def sender(self) -> int:
        return self.table.forgery.sender

    @property
    def receiver(self) -> int:
        return self.table.workspace.agent

    @property
    def version(self) -> int:
        return self.table.forgery.version

    @property
    def total_weight(self) -> float:
        return self.table.forgery.total_weight

    @property
    def rng(self) -> np.random.Generator:
        return keyed_rng(self.table.stream, pair(self.sender, self.receiver), self.version)


class Attack(Parametrised):
    """What a lie says in place of its sender's decision.

    Subclass it with a `forge`, and give an instance as the `attack` of a `lie` fault. It is compiled as a
    rule is, and its constructor's arguments are scenario keys.

    >>> import swaynet as sw
    >>> class Echo(sw.Attack):
    ...     def forge(self, lie):
    ...         return lie.theta
    >>> fault = {"kind": "lie", "agents": [3], "attack": Echo()}
    >>> sw.run(sw.load("ring").set({"steps": 10, "faults": [fault]})).summary.liars
    ['3']
    """

    compiled: bool = True
    """False runs it as Python, on either engine."""

    def forge(self, lie: Lie) -> ArrayLike:
        """Returns the decision that the message carries in place of the true one, `lie.payload`.

        `lie.theta` is the receiver's decision. `lie.mean` and `lie.deviation` are taken over that and the
        true messages of this update, and `lie.pull` is those messages' pull. `lie.total_weight` is that of
        its lies. There are also `lie.sender`, `lie.receiver`, `lie.version` and `lie.rng`.
        """
        raise NotImplementedError("an attack needs forge(self, lie)")


@short_route
class Constant(Attack):
    """Says one number, as a stuck sensor does.

    Args:
        value: the number in each coordinate.
    """

    def __init__(self, value: Real) -> None:
        self.value = float(value)

    def forge(self, lie: Lie) -> float:
        return self.value


@short_route
class Scale(Attack):
    """Says a multiple of the true decision, as a fault of units does.

    Args:
        factor: what the true decision is multiplied by.
    """

    def __init__(self, factor: Real) -> None:
        self.factor = float(factor)

    def forge(self, lie: Lie) -> Floats:
        for k in range(len(lie.payload)):
            lie.payload[k] *= self.factor
        return lie.payload


@short_route
class Noise(Attack):
    """Says the honest mean with Gaussian noise (Wu, Chen and Ling, 2023).

    Args:
        deviation: the noise's standard deviation in each coordinate.
    """

    def __init__(self, deviation: Positive) -> None:
        self.deviation = float(deviation)

    def forge(self, lie: Lie) -> Floats:
        rng = lie.rng
        for k in range(len(lie.payload)):
            lie.payload[k] = lie.mean[k] + self.deviation * rng.standard_normal()
        return lie.payload


@short_route
class SignFlip(Attack):
    """Says the opposite of the honest mean (Wu, Chen and Ling, 2023).

    Args:
        strength: what that opposite is multiplied by.
    """

    def __init__(self, strength: Positive = 1.0) -> None:
        self.strength = float(strength)

    def forge(self, lie: Lie) -> Floats:
        for k in range(len(lie.payload)):
            lie.payload[k] = -self.strength * lie.mean[k]
        return lie.payload


@short_route
class Little(Attack):
    """Hides a bias in the honest spread (Baruch, Baruch and Goldberg, 2019).

    Args:
        z: how many standard deviations below the honest mean it lies.
    """

    def __init__(self, z: Real) -> None:
        self.z = float(z)

    def forge(self, lie: Lie) -> Floats:
        for k in range(len(lie.payload)):
            lie.payload[k] = lie.mean[k] - self.z * lie.deviation[k]
        return lie.payload


@short_route
class Dissensus(Attack):
    """Cancels the pull of the true messages (He, Karimireddy and Jaggi, 2022).

    Args:
        strength: the share of that pull that the lies cancel.
    """

    def __init__(self, strength: Positive = 1.0) -> None:
        self.strength = float(strength)

    def forge(self, lie: Lie) -> Floats:
        factor = self.strength / lie.total_weight if lie.total_weight != 0 else 0.0
        for k in range(len(lie.payload)):
            lie.payload[k] = lie.theta[k] - factor * lie.pull[k]
        return lie.payload


ATTACKS: dict[str, type[Attack]] = {
    "constant": Constant,
    "scale": Scale,
    "noise": Noise,
    "sign-flip": SignFlip,
    "little": Little,
    "dissensus": Dissensus,
}
