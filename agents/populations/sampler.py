"""The one kernel through which engines ask a compiled population for a gradient."""

from typing import Any

import numpy as np

from swaynet.agents.influence import Deployment, feel_shift
from swaynet.agents.populations.base import Population, Request
from swaynet.agents.state import Agents
from swaynet.agents.turn import NOBODY, POPULATION, Turn
from swaynet.agents.user_code import Guest
from swaynet.primitives.draws import SAMPLE


class Sampler(Guest):
    def __init__(
        self,
        population: Population,
        batch: int,
        agents: Agents,
        deployment: Deployment,
        turn: Turn,
        seed: int,
    ) -> None:
        scratch = {f"request_{name}": np.zeros((1, len(turn.shift))) for name in Request.scratch}
        arrays = {
            "agent_theta": agents.theta,
            "request_shift": turn.shift[None],
            "request_gradient": turn.gradient[None],
        }
        shared = {
            "agents": agents,
            "deployment": deployment,
            "turn": turn,
            "batch": batch,
        }
        super().__init__(
            population.for_batches_of(batch),
            bool(population.compiled),
            arrays | scratch | shared,
            seed,
            SAMPLE,
        )


def sample(table: Any, agent: int) -> None:
    request = Request(table, 0)
    feel_shift(table.deployment, agent, len(request.shift))
    table.turn.caller, table.turn.agent, table.stream.is_set = POPULATION, agent, 0
    table.guest.fill_gradient(request)
    table.turn.caller = NOBODY
