"""Whose decisions the mean, the mean model and every metric are taken over."""

from typing import NamedTuple

import numpy as np

from swaynet.agents.state import DOWN, Agents
from swaynet.primitives.structs import FloatRows, Floats, Ints
from swaynet.scenarios.model import Model


class Counted(NamedTuple):
    """The judged `agents` that are running. While none is, those that went down last keep the mean alive.

    Where there is a `server`, its decision stands for that of each judged agent, whoever is down.
    """

    agents: Ints | slice
    are_running: bool
    server: int | None = None

    @classmethod
    def of(cls, model: Model, agents: Agents) -> "Counted":
        if (server := model.network.graph.server) is not None:
            return cls(model.judged, True, server)
        if agents.running == model.count:
            return _EVERYONE if model.judges_all else cls(model.judged, True)
        judged = model.judged
        running, stopped_at = judged[agents.phase[judged] != DOWN], agents.switched_at[judged]
        return cls(running, True) if len(running) else cls(judged[stopped_at == stopped_at.max()], False)

    @property
    def running(self) -> Ints | slice:
        """Those of which an average, a median or the worst is told."""
        return self.agents if self.are_running else slice(0)

    def decisions(self, rows: FloatRows) -> FloatRows:
        """Returns the rows that count, of an array that has one for each agent."""
        return rows[self.agents if self.server is None else slice(self.server, None)]

    def mean(self, rows: FloatRows) -> Floats:
        own = self.decisions(rows)
        return np.add.reduce(own, 0) / len(own)


_EVERYONE = Counted(slice(None), True)  # a slice spares large decisions a copy
