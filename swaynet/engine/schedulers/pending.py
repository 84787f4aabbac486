"""What a scheduler has ahead of it, in a form that both engines can take over."""

from typing import Any, NamedTuple

import numpy as np

from swaynet.engine.core.world import World
from swaynet.primitives.structs import IntRows


class Pending(NamedTuple):
    """Rows of a tick and an agent, and of a tick and a parcel, in the order in which they are due.

    A timer counts only if its agent is still due at that tick.
    """

    timers: IntRows
    parcels: IntRows

    def completed(self, world: World) -> "Pending":
        """Adds a timer for each agent that is due and has none yet."""
        due, (ticks, agents) = world.agents.due, self.timers.T
        lacking = np.setdiff1d(np.flatnonzero(due <= world.horizon), agents[due[agents] == ticks])
        timers = np.concatenate([self.timers, np.column_stack([due[lacking], lacking])])
        return self._replace(timers=timers[np.argsort(timers[:, 0], kind="stable")])


def as_rows(pairs: list[Any]) -> IntRows:
    return np.array(pairs, np.int64).reshape(-1, 2)
