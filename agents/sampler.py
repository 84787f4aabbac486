"""A population in a run, and the kernel through which engines ask it for a gradient."""

from functools import partial
from typing import Any

import numpy as np

from swaynet.agents.cross_check import Cells
from swaynet.agents.influence import Deployment, feel_shift
from swaynet.agents.populations.base import GradientRequest, Population, mean_gradient
from swaynet.agents.state import Agents
from swaynet.agents.user_code import Call, UserCode
from swaynet.agents.workspace import NOBODY, POPULATION, Workspace
from swaynet.primitives.draws import SAMPLE, generator
from swaynet.primitives.jit import COMPILES, entry, quietly


class Sampler(UserCode):
    """A run's population. `sample(agent)` writes the gradient of a batch into the workspace."""

    sample: Call

    def __init__(
        self,
        population: Population,
        batch: int,
        agents: Agents,
        deployment: Deployment,
        workspace: Workspace,
        seed: int,
    ) -> None:
        fields = {
            "agents": agents,
            "deployment": deployment,
            "workspace": workspace,
            "batch": batch,
            "agent_theta": agents.theta,
            "request_shift": workspace.shift[None],
            "request_gradient": workspace.gradient[None],
            **{f"request_{name}": np.zeros((1, len(workspace.shift))) for name in GradientRequest.scratch},
        }
        super().__init__(population.for_batches_of(batch), ("fill_gradient",), fields, seed, SAMPLE)
        in_python = partial(_sample_in_python, seed)
        if self.is_compiled:
            sample = self.compiled("gradient", _sample if COMPILES else in_python)
            self.sample = self.cross_checked(sample, in_python, _cells)
        else:
            self.sample = partial(in_python, self.table)


def _cells(table: Any, agent: int) -> Cells:
    """Returns what a call of the population for this agent may change."""
    memory = table.deployment.shown, slice(agent, agent + 1)
    return {"the gradient": (table.workspace.gradient, ...), "the shift's memory": memory}


def _sample(table: Any, agent: int) -> None:
    request = GradientRequest(table, 0)
    feel_shift(table.deployment, agent, len(request.shift))
    table.workspace.caller, table.workspace.agent, table.stream.is_set = POPULATION, agent, 0
    table.owner.fill_gradient(request)
    table.workspace.caller = NOBODY


def _sample_in_python(seed: int, table: Any, agent: int) -> None:
    population, agents, workspace = table.owner, table.agents, table.workspace
    if type(population).fill_gradient is not Population.fill_gradient:
        quietly(_sample, table, agent)
        return
    _feel_shift(table, agent)
    workspace.caller, workspace.agent = POPULATION, agent
    rng = generator(seed, SAMPLE, agent, int(agents.version[agent]) + 1)
    workspace.gradient[:] = mean_gradient(
        population, agent, agents.theta[agent], workspace.shift, table.batch, rng
    )
    workspace.caller = NOBODY


@entry
def _feel_shift(table: Any, agent: int) -> None:
    feel_shift(table.deployment, agent, len(table.workspace.shift))
