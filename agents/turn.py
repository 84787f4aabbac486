"""What one update has to work with. Inbox and population fill it in, and the rule reads it."""

from typing import Self

import numpy as np

from swaynet.primitives.messages import Messages
from swaynet.primitives.structs import Counter, Floats, Ints, Register, Struct


class Turn(Struct):
    messages: Messages
    count: Counter  # how many of `used` and `weights` belong to this update
    used: Ints
    weights: Floats
    shift: Floats
    gradient: Floats
    step_size: Register

    @classmethod
    def of(cls, messages: Messages, max_degree: int, dimension: int) -> Self:
        return cls(
            messages=messages,
            used=np.zeros(max_degree),
            weights=np.zeros(max_degree),
            shift=np.zeros(dimension),
            gradient=np.zeros(dimension),
        )
