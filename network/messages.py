"""The store of messages. A message is a row number, from its sending until its receiver is done with it."""

from typing import Annotated, Self, TypeAlias

import numpy as np

from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Counter, Floats, Ints, Pack, Struct, grown

NONE = -1
WITHHELD = -1  # in place of its bits: the rule sends nothing to this receiver
NUMBERS_PER_MESSAGE = 6  # beside its contents, as the limit on messages under way counts them
_PerMessage: TypeAlias = Annotated[Ints, Pack("message")]


class Messages(Struct):
    """The envelopes of all messages. A rule keeps what each holds under the same number."""

    arc: _PerMessage
    version: _PerMessage
    sent_at: _PerMessage
    weight: Annotated[Floats, Pack("message")]
    bits: _PerMessage
    following: _PerMessage  # the next message in the same parcel, or later in the same inbox
    preceding: Ints  # the one before it in its inbox, unless it is the first
    free: Ints
    free_count: Counter
    outbox: Ints  # the messages of the sending in hand
    outbox_count: Counter

    @classmethod
    def empty(cls, max_degree: int) -> Self:
        return cls(outbox=np.zeros(max_degree), arc=[], preceding=[], free=[])

    def grow(self, extra: int) -> None:
        size = len(self.arc)
        self.resize("arc", size + extra)
        self.preceding, self.free = grown(self.preceding, size + extra), grown(self.free, size + extra)
        self.free[self.free_count : self.free_count + extra] = np.arange(size + extra - 1, size - 1, -1)
        self.free_count += extra


@kernel
def claim(messages: Messages) -> int:
    messages.free_count -= 1
    return messages.free[messages.free_count]


@kernel
def release(messages: Messages, message: int) -> None:
    messages.free[messages.free_count] = message
    messages.free_count += 1
