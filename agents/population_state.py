"""A population in a run, as the engine and the rule see it, however it makes its gradients."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from swaynet.agents.influence import Deployment, feel_shift
from swaynet.agents.oracle import DEPLOY, LOSS, METHODS, Oracle
from swaynet.agents.populations.base import Population
from swaynet.agents.settings import AgentSettings
from swaynet.agents.user_code import UserCode
from swaynet.agents.workspace import NOBODY, POPULATION, UPDATING_RULE
from swaynet.primitives.callbacks import PythonHook
from swaynet.primitives.draws import SAMPLE
from swaynet.primitives.errors import InputError
from swaynet.primitives.jit import entry
from swaynet.primitives.structs import BoundKernel, FloatRows, Floats

Item = TypeVar("Item")
Result = TypeVar("Result")


class PopulationState(UserCode):
    """A run's population. `sample(agent)` writes a batch's gradient into the workspace.

    It answers the `oracle`'s questions about that batch. `buffers` has a row for each agent, with what the
    agent keeps beside its decision.
    """

    owner: Population
    sample: BoundKernel

    def __init__(
        self,
        population: Population,
        settings: AgentSettings,
        oracle: Oracle,
        methods: tuple[str, ...],
        fields: dict[str, Any],
        seed: int,
    ) -> None:
        super().__init__(population, methods, fields, seed, SAMPLE)
        self.buffers: FloatRows = np.tile(population.agent_buffers().first, (len(settings.initial), 1))
        self._rule, self._oracle, self._workspace = settings.rule, oracle, oracle.workspace
        self._has_loss = population.has_loss()
        oracle.ask_python = PythonHook.weak(self._take_question)

    def gradient(self, agent: int) -> Floats:
        """Draws a batch, and returns its gradient as an array that the caller may keep."""
        self.sample(agent)
        return self._workspace.gradient.copy()

    def running(self) -> AbstractContextManager[None]:
        """Returns a context that holds for as long as the run advances."""
        return nullcontext()

    def forget(self, agent: int | None = None) -> None:
        """Drops what it has worked out ahead, for one agent or all, since decisions or gains are changed."""

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Returns the function's results for the items, from the run's threads if it has some."""
        return list(map(function, items))

    def _take_turn(self, agent: int) -> None:
        """Calls `_draw`, so that an error is put down to the population."""
        self._workspace.caller, self._workspace.agent = POPULATION, agent
        self._draw(agent)
        self._workspace.caller = NOBODY

    def _take_question(self, question: int) -> None:
        workspace = self._workspace
        if workspace.caller != UPDATING_RULE:
            places = "start() or update()" if question == DEPLOY else "update(), where there is a batch"
            raise ValueError(f"agent.{METHODS[question]}() can be called only in {places}")
        if question == LOSS and not self._has_loss:
            workspace.caller = NOBODY
            raise InputError(
                f"population.model: the rule {type(self._rule).__name__} asks for a loss, and {self.name} "
                "has none. Give it a loss(self, theta, sample), or a batch_loss like its batch_gradient."
            )
        workspace.caller = POPULATION
        self._answer(question, workspace.agent)
        workspace.caller = UPDATING_RULE

    def _draw(self, agent: int) -> None:
        """Makes the batch of an update in Python, and writes its gradient if the rule uses that."""
        raise NotImplementedError

    def _answer(self, question: int, agent: int) -> None:
        """Writes the oracle's gradient or loss in Python."""
        raise NotImplementedError


def feel_own_shift(deployment: Deployment, agent: int) -> None:
    feel_shift(deployment, agent, len(deployment.shift))


feel_shift_from_python = entry(feel_own_shift)
