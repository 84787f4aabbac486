"""The seam between update rules and engines."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from numpy.typing import ArrayLike

from swaynet.primitives.structs import Floats

IN_PYTHON = -1


class Message(NamedTuple):
    """A neighbour's payload, as an update uses it."""

    sender: int
    version: int
    weight: float
    payload: Floats


@dataclass
class Agent:
    """One agent, as a rule sees it. `state` and each `neighbour_state[j]` are the rule's to fill."""

    index: int
    theta: Floats
    neighbour_state: dict[int, dict[str, Any]]
    version: int = 0
    state: dict[str, Any] = field(default_factory=dict)


class Rule:
    """Subclass it with an `update`, and give an instance as `agents.algorithm`.

    >>> class Plain(Rule):
    ...     def update(self, agent, inbox, gradient, step_size):
    ...         pull = sum(message.weight * (message.payload - agent.theta) for message in inbox)
    ...         return agent.theta + pull - step_size * gradient
    """

    send_every: int = 1
    """Only versions that are multiples of this are sent and waited for. 0 sends nothing."""
    deploy_every: int = 1
    """Populations see only versions that are multiples of this."""
    sees_shift: bool = True
    """Whether training samples are shifted. Scores always are."""
    caveat: str | None = None
    """What `check` and `explain` should tell of a rule that does not seek the stable point."""

    # A built-in rule has a kernel in place of the methods below. Its state is a row of vectors,
    # θ first, and its payload is the start of that row.
    kernel_number: ClassVar[int] = IN_PYTHON
    vectors_held: ClassVar[int] = 1
    vectors_sent: ClassVar[int] = 0

    def start(self, agent: Agent) -> None:
        """Sets up the agent's state before its first send."""

    def payload(self, agent: Agent, neighbour: int) -> ArrayLike:
        """The numbers to send to one neighbour. It is also called for messages that are then lost."""
        return agent.theta

    def update(self, agent: Agent, inbox: list[Message], gradient: Floats, step_size: float) -> ArrayLike:
        """The agent's next decision."""
        raise NotImplementedError("a rule needs update(self, agent, inbox, gradient, step_size)")
