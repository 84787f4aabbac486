"""An agent as its protocol sees it. The engine does what is declared here."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import simpy
from numpy.typing import ArrayLike

from swaynet.agents.protocols.messages import Message
from swaynet.primitives.structs import Floats

Life: TypeAlias = Generator[simpy.Event, Any, Any]
Whom: TypeAlias = int | str | Iterable[int | str]


class ProtocolAgent(ABC):
    """What a protocol's `live` is given. Other agents are given by their indices or names.

    Attributes:
        index, name: its own.
        count: how many agents there are, without the server.
        is_server, server: whether it is the server, and the server's index or None.
        state: a dict for anything that is to outlast a crash.
        weight: 1, or under `weighting = "rows"` its population's factor, which `compute` leaves out.
        model_bits: the size of a decision with its buffers, before `network.model_size` scales it.
        env: the SimPy environment, as for `env.any_of` or `env.event`.

    >>> import swaynet as sw
    >>> class Alone(sw.Protocol):
    ...     def live(self, agent):
    ...         while agent.version < 3:
    ...             agent.step((yield agent.compute()))
    >>> sw.run(sw.load("ring").set({"agents.algorithm": Alone()})).summary.updates
    75
    """

    __slots__ = ()
    index: int
    name: str
    count: int
    is_server: bool
    server: int | None
    state: dict[Any, Any]
    weight: float
    model_bits: int
    env: simpy.Environment

    @property
    @abstractmethod
    def theta(self) -> Floats:
        """Its decision, as a copy that cannot be written into. Assigning one deploys it."""

    @theta.setter
    @abstractmethod
    def theta(self, theta: ArrayLike) -> None: ...

    @property
    @abstractmethod
    def buffers(self) -> Floats:
        """A module's buffers that travel, as one vector that is read and assigned in the same way."""

    @buffers.setter
    @abstractmethod
    def buffers(self, buffers: ArrayLike) -> None: ...

    @property
    @abstractmethod
    def version(self) -> int:
        """How many steps it has made. The server's counts how often its decision was assigned."""

    @property
    @abstractmethod
    def step_size(self) -> float:
        """That of its next step, if it made that now."""

    @property
    @abstractmethod
    def time(self) -> float:
        """The time now."""

    @property
    @abstractmethod
    def timeout(self) -> float:
        """The scenario's `agents.timeout`, which is infinite if it has none."""

    @property
    @abstractmethod
    def receivers(self) -> tuple[int, ...]:
        """Those that it can send to now: not the absent ones, nor those that a schedule leaves out."""

    @property
    @abstractmethod
    def senders(self) -> tuple[int, ...]:
        """Those that can send to it now."""

    @property
    @abstractmethod
    def weights(self) -> Mapping[int, float]:
        """The mixing weight of each of its `senders`."""

    @property
    @abstractmethod
    def rng(self) -> np.random.Generator:
        """Its own NumPy generator, which follows from the seed and the agent alone."""

    @abstractmethod
    def compute(self) -> simpy.Event:
        """Lasts one compute time, and gives a new batch's gradient at the decision that it had at the start.

        The batch is drawn at the end, under the shift of that moment.
        """

    @abstractmethod
    def step(self, gradient: ArrayLike) -> None:
        """Makes one update along a `gradient`, by `agents.optimizer` and its next step size."""

    @abstractmethod
    def outer_direction(self, change: ArrayLike) -> Floats:
        """Returns the direction that the protocol's `outer` optimizer makes of a `change`."""

    @abstractmethod
    def send(
        self, to: Whom, payload: Any, tag: Hashable = None, bits: float | None = None, replace: bool = False
    ) -> None:
        """Sends without waiting.

        Args:
            to: one receiver, or several.
            payload: an array or a number, a tuple or dict of them, or None. It is copied, once.
            tag: a number, a word or a tuple, by which the receiver picks it.
            bits: its size. By default each number has the decisions' precision. `network.model_size`
                scales either.
            replace: drops the messages that still wait for their turn in this direction's line.
        """

    @abstractmethod
    def receive(
        self, tag: Hashable = None, sender: Whom | None = None, timeout: float | None = None
    ) -> simpy.Event:
        """Gives the oldest message with this `tag` from this `sender`, or None once the `timeout` is over.

        None stands for any tag or sender, and `sender` may be several. It takes a message only while it is
        yielded. A message has `sender`, `tag`, `payload`, `sent_at`, and its sender's `version`.
        """

    @abstractmethod
    def received(self, tag: Hashable = None, sender: Whom | None = None) -> list[Message]:
        """Takes all messages with this `tag` from this `sender` that are there now, the oldest first."""

    @abstractmethod
    def discard(self, tag: Hashable = None, sender: Whom | None = None) -> None:
        """Throws away those with this `tag` from this `sender` that are there now. They count as late."""

    @abstractmethod
    def sleep(self, time: float) -> simpy.Event:
        """Lasts this `time`."""

    @abstractmethod
    def start(self, life: Life) -> simpy.Process:
        """Starts the generator `life` as a further process of this agent."""
