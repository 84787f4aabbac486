"""What a rule declares, so that the engine can lay out its state and compile it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from numbers import Integral

from swaynet.agents.rules.views import Agent, Outgoing, Received, Receiver, Sender
from swaynet.primitives.errors import InputError, suggest


class Size(Enum):
    NUMBER = "one number"
    VECTOR = "as many numbers as a decision has"


NUMBER, VECTOR = Size.NUMBER, Size.VECTOR
Fields = Mapping[str, Size | int]


class Reads(StrEnum):
    """Which of a sender's messages an update is given."""

    NEWEST = "newest"  # or, with `on_missing = "reuse"`, the last one again
    NEW = "new"  # the newest, and never twice
    EVERY = "every"


@dataclass(frozen=True)
class Layout:
    """The numbers that a rule keeps and sends, by name. All start at 0.

    A size is `NUMBER`, `VECTOR` (as long as a decision) or a length.

    Args:
        agent: what each agent keeps.
        sender: what an agent keeps for each agent that sends to it.
        receiver: what an agent keeps for each agent that it sends to.
        message: what a message carries. By default that is one vector, `payload`.
        reads: "newest", "new" (the same, but never reused) or "every" message from each sender.
        most_receivers: how many receivers one sending goes to at most, if the rule withholds messages.

    >>> Layout(agent={"velocity": VECTOR}).numbers("agent", dimension=3)
    3
    """

    agent: Fields = field(default_factory=dict)
    sender: Fields = field(default_factory=dict)
    receiver: Fields = field(default_factory=dict)
    message: Fields = field(default_factory=lambda: {"payload": VECTOR})
    reads: Reads = Reads.NEWEST
    most_receivers: int | None = None

    def __post_init__(self) -> None:
        _check(self)
        vars(self)["reads"] = Reads(self.reads)

    def shapes(self, holder: str, dimension: int) -> dict[str, tuple[int, ...]]:
        """Returns the shape of each field that `holder` has: "agent", "sender", "receiver" or "message"."""
        lengths = {NUMBER: (), VECTOR: (dimension,)}
        return {name: lengths.get(size, (size,)) for name, size in getattr(self, holder).items()}

    def numbers(self, holder: str, dimension: int) -> int:
        """Returns how many numbers those fields have together."""
        return sum(int(shape[0]) if shape else 1 for shape in self.shapes(holder, dimension).values())


_VIEWS = {"agent": Agent, "sender": Sender, "receiver": Receiver, "message": Received}


def _check(layout: Layout) -> None:
    if layout.reads not in list(Reads):
        raise InputError(f"layout.reads: {layout.reads!r} is not known. {suggest(str(layout.reads), Reads)}")
    if layout.most_receivers is not None and not _is_length(layout.most_receivers):
        raise InputError(
            f"layout.most_receivers: got {layout.most_receivers!r}. Give a whole number from 1 on."
        )
    for holder, view in _VIEWS.items():
        fields = getattr(layout, holder)
        if not isinstance(fields, Mapping):
            raise InputError(
                f'layout.{holder}: got {fields!r}. Give a dict, such as {{"velocity": sw.VECTOR}}.'
            )
        for name, size in fields.items():
            is_taken = hasattr(view, str(name)) or (view is Received and hasattr(Outgoing, str(name)))
            if not str(name).isidentifier() or is_taken or (holder, name) == ("agent", "theta"):
                raise InputError(f"layout.{holder}: {name!r} is taken, or is no Python name. Choose another.")
            if not (isinstance(size, Size) or _is_length(size)):
                raise InputError(
                    f"layout.{holder}.{name}: got {size!r}. Give sw.NUMBER, sw.VECTOR or a length."
                )


def _is_length(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
