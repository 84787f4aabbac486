"""The store of messages. A message is a row number, from its sending until its receiver is done with it."""

from typing import Annotated, Self, TypeAlias

import numpy as np

from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Counter, Floats, Ints, Pack, Struct, grown

NONE = -1
WITHHELD = -1  # in place of its bits: the rule sends nothing to this receiver
TRUE = -1  # the mark of a message that is no lie
BYTES_PER_ENVELOPE = 64
_PerMessage: TypeAlias = Annotated[Ints, Pack("message")]


class Messages(Struct):
    """The envelopes of all messages. A rule keeps what each holds under the same number.

    If the store `shares`, all messages of one sending have one `content`, and that is the rule's number.
    """

    arc: _PerMessage
    version: _PerMessage
    sent_at: _PerMessage
    weight: Annotated[Floats, Pack("message")]
    bits: _PerMessage
    following: _PerMessage  # the next message in the same parcel, or later in the same inbox
    preceding: Ints  # the one before it in its inbox, unless it is the first
    free: Ints
    free_count: Counter
    outbox: Ints  # the messages of the current sending
    outbox_count: Counter

    shares: bool
    content: Ints
    readers: Ints  # for each content, how many messages still have it
    free_contents: Ints
    free_content_count: Counter
    addressed: Counter  # the outbox's true count, while the rule sees only its first message

    lie: Ints  # each message's mark, in a run with lies
    sends_lies: Counter  # whether the current sending may hold some, so that each message needs a content
    most_contents: int  # of one sending

    @classmethod
    def empty(cls, max_degree: int, shares: bool) -> Self:
        unfilled: dict[str, list[int]] = {
            name: [] for name in ("arc", "preceding", "free", "content", "readers", "free_contents")
        }
        return cls(outbox=np.zeros(max_degree), shares=shares, lie=[], most_contents=1, **unfilled)

    def allow_lies(self) -> None:
        self.lie, self.most_contents = np.full(len(self.arc) + 1, TRUE), max(len(self.outbox), 1)

    @property
    def content_count(self) -> int:
        return len(self.readers if self.shares else self.arc)

    def grow(self, extra: int) -> None:
        size = len(self.arc)
        self.resize("arc", size + extra)
        self.preceding, self.free = (
            grown(self.preceding, size + extra),
            _freed(self.free, self.free_count, extra),
        )
        self.free_count += extra
        if self.shares:
            self.content = grown(self.content, size + extra)
        if len(self.lie):
            self.lie = grown(self.lie, size + extra)

    def add_contents(self, extra: int) -> None:
        self.readers = grown(self.readers, len(self.readers) + extra)
        self.free_contents = _freed(self.free_contents, self.free_content_count, extra)
        self.free_content_count += extra


def _freed(free: Ints, count: int, extra: int) -> Ints:
    """Returns a longer stack of free numbers, with the new ones on top of the first `count`."""
    size, longer = len(free), grown(free, len(free) + extra)
    longer[count : count + extra] = np.arange(size + extra - 1, size - 1, -1)
    return longer


@kernel
def envelope(messages: Messages, arc: int, version: int, weight: float, bits: int, now: int) -> int:
    """Returns a new message."""
    messages.free_count -= 1
    message = messages.free[messages.free_count]
    messages.arc[message] = arc
    messages.version[message] = version
    messages.sent_at[message] = now
    messages.weight[message] = weight
    messages.bits[message] = bits
    return message


@kernel
def release(messages: Messages, message: int) -> None:
    messages.free[messages.free_count] = message
    messages.free_count += 1
    if messages.shares:
        content = messages.content[message]
        messages.readers[content] -= 1
        if messages.readers[content] == 0:
            messages.free_contents[messages.free_content_count] = content
            messages.free_content_count += 1


@kernel
def share_content(messages: Messages) -> None:
    """Gives the outbox's messages one content, and hides all but the first, so that it is written once."""
    count = messages.addressed = messages.outbox_count
    if count and not messages.sends_lies:
        messages.outbox_count = 1
    content = NONE
    for place in range(count):
        if place < messages.outbox_count:
            messages.free_content_count -= 1
            content = messages.free_contents[messages.free_content_count]
        messages.content[messages.outbox[place]] = content
        messages.readers[content] += 1


@kernel
def show_whole_outbox(messages: Messages) -> None:
    if messages.outbox_count:
        messages.outbox_count = messages.addressed
        for place in range(1, messages.addressed):
            messages.bits[messages.outbox[place]] = messages.bits[messages.outbox[0]]


@kernel
def lacks_contents(messages: Messages) -> bool:
    return messages.shares != 0 and messages.free_content_count < messages.most_contents
