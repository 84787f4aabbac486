"""What a scheduler has ahead of it, in a form that both engines can take over."""

from typing import NamedTuple

import numpy as np

from swaynet.engine.core.steps import awaits_timeout
from swaynet.engine.core.world import World
from swaynet.primitives.structs import IntRows


class Pending(NamedTuple):
    """Rows of a tick and an agent or a parcel, in the order in which they are due.

    A timeout or a timer counts only if its agent is still due at that tick, and for that reason.
    """

    timeouts: IntRows
    parcels: IntRows
    timers: IntRows

    def completed(self, world: World) -> "Pending":
        """Adds a row for each agent that is due and has none yet."""
        due = world.agents.due
        is_due, is_timeout = due <= world.horizon, awaits_timeout(world, slice(None))

        def with_all(rows: IntRows, wanted: np.ndarray) -> IntRows:
            ticks, agents = rows.T
            lacking = np.setdiff1d(np.flatnonzero(is_due & wanted), agents[due[agents] == ticks])
            rows = np.concatenate([rows, np.column_stack([due[lacking], lacking])])
            return rows[np.argsort(rows[:, 0], kind="stable")]

        return Pending(with_all(self.timeouts, is_timeout), self.parcels, with_all(self.timers, ~is_timeout))


def as_rows(pairs: list[tuple[int, int]]) -> IntRows:
    return np.array(pairs, np.int64).reshape(-1, 2)
