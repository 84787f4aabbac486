"""What the protocols share whose agents train alone for a while, and then pool their changes.

An agent's change is its decision before its local steps, less that after them.
"""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import simpy

from swaynet.agents.protocols.agent import ProtocolAgent
from swaynet.agents.protocols.base import Protocol
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats


class LocalTraining(Protocol):
    def __init__(self, local_steps: int, proximal: float, outer: Any, outer_step: float) -> None:
        self.local_steps, self.proximal, self.outer, self.outer_step = (
            local_steps,
            proximal,
            outer,
            outer_step,
        )

    def train(self, agent: ProtocolAgent, start: Floats) -> Generator[simpy.Event, Any, Floats]:
        """Makes the local steps of an agent whose decision is `start`, and returns its weighted change."""
        for _ in range(self.local_steps):
            if self.proximal:
                agent.step((yield agent.compute()) + self.proximal * (agent.theta - start))
            else:
                agent.step((yield agent.compute()))
        return agent.weight * (start - agent.theta)

    def step_outside(self, agent: ProtocolAgent, change: Floats, buffers: Floats) -> None:
        agent.theta = agent.theta - self.outer_step * agent.outer_direction(change)
        agent.buffers = buffers
        agent.state["outer_steps"] = agent.state.get("outer_steps", 0) + 1

    def report(self, agents: Sequence[ProtocolAgent]) -> Mapping[str, float]:
        return {"outer_steps": max(agent.state.get("outer_steps", 0) for agent in agents)}

    def warnings(self, agents: Sequence[ProtocolAgent]) -> Sequence[str]:
        what = "the server's decision is still its first" if self.has_server else "the agents pooled nothing"
        return [] if self.report(agents)["outer_steps"] else [f"It made no outer step, so {what}."]

    def require_an_outer_step(self, count: int, steps: int | None, changes: int) -> None:
        """Refuses too few `steps` for `count` agents to make this many `changes`."""
        if steps is not None and steps * count < changes * self.local_steps:
            raise InputError(
                f"steps: {steps:,} allow no outer step, with local_steps = {self.local_steps:,}. "
                f"Give at least {-(-changes * self.local_steps // count):,}, or fewer local steps."
            )
