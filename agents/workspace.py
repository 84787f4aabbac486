"""What the acting agent has to work with. Mailbox and population fill it in, and the rule reads it."""

from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from swaynet.network.messages import Messages
from swaynet.primitives.structs import Counter, Ints, Reals, Register, Struct

NOBODY, STARTING_RULE, SENDING_RULE, UPDATING_RULE, POPULATION, ATTACK, DEFENCE, OPTIMIZER = range(8)


class Workspace(Struct):
    messages: Messages
    now: Counter
    count: Counter  # how many of `used` belong to this update
    used: Ints
    shift: Reals
    gradient: Reals
    step_size: Register
    # Whose method is running, and for whom, so that an error in it can be put down to it.
    caller: Counter
    agent: Counter

    @classmethod
    def of(cls, messages: Messages, most_senders: int, dimension: int, dtype: DTypeLike) -> Self:
        return cls(
            messages=messages,
            used=np.zeros(most_senders),
            shift=np.zeros(dimension, dtype),
            gradient=np.zeros(dimension, dtype),
        )
