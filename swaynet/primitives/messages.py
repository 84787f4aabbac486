"""The pool of messages. A message is a row number: links fill the row and inboxes hold the number."""

from typing import Self

import numpy as np

from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Counter, FloatRows, Floats, Ints, Struct, grown

NONE = -1
_COLUMNS = ("arc", "version", "sent_at", "weight", "payload", "following", "free")


class Messages(Struct):
    arc: Ints  # the receiver's arc to the sender
    version: Ints
    sent_at: Ints
    weight: Floats
    payload: FloatRows
    following: Ints  # the next message in the same parcel, or later in the same inbox
    free: Ints
    free_count: Counter

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(**{**{name: [] for name in _COLUMNS}, "payload": np.zeros((0, width))})

    @property
    def numbers_per_message(self) -> int:
        return self.payload.shape[1] + len(_COLUMNS) - 1

    def grow(self, extra: int) -> None:
        size = len(self.arc)
        for name in _COLUMNS:
            setattr(self, name, grown(getattr(self, name), size + extra))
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
