"""A population in a run, if it is compiled or draws one sample at a time."""

import copy
import pickle
from collections.abc import Iterable
from functools import partial
from operator import attrgetter

import numpy as np

from swaynet.agents.cross_check import Cells
from swaynet.agents.influence import Deployment, feel_shift
from swaynet.agents.oracle import GRADIENT, LOSS, Oracle
from swaynet.agents.parameters import own_copy
from swaynet.agents.population_state import PopulationState, feel_own_shift, feel_shift_from_python
from swaynet.agents.populations.base import Population, draw_samples, gradient_over, loss_over
from swaynet.agents.populations.requests import GradientRequest, PointRequest
from swaynet.agents.rule_state import RuleState
from swaynet.agents.settings import AgentSettings
from swaynet.agents.state import Agents, next_batch
from swaynet.agents.user_code import overrides
from swaynet.agents.workspace import NOBODY, POPULATION, UPDATING_RULE
from swaynet.primitives.callbacks import PythonHook
from swaynet.primitives.draws import ESTIMATE, SAMPLE, generator
from swaynet.primitives.jit import quietly
from swaynet.primitives.structs import BoundKernel, DynamicStruct

_TRIAL_DRAWS = 100


class Sampler(PopulationState):
    """Answers a rule by drawing the same batch again. If that might give other samples, it keeps them."""

    def __init__(
        self,
        population: Population,
        settings: AgentSettings,
        agents: Agents,
        deployment: Deployment,
        oracle: Oracle,
        seed: int,
        rule_state: RuleState,
    ) -> None:
        workspace = oracle.workspace
        shared = {name: np.zeros((1, len(workspace.shift))) for name in GradientRequest.scratch}
        shared["shift"] = workspace.shift[None]
        fields = {
            "agents": agents,
            "deployment": deployment,
            "workspace": workspace,
            "batch": settings.batch,
            "agent_theta": agents.theta,
            "request_gradient": workspace.gradient[None],
            "point": oracle.point,
            "point_gradient": oracle.gradient[None],
            "point_loss": oracle.loss,
            "point_one_loss": np.zeros((1, 1)),
            **{f"{view}_{name}": array for view in ("request", "point") for name, array in shared.items()},
        }
        asked = rule_state.questions - (set() if population.has_loss() else {LOSS})
        singly = self._draws_singly = not overrides(population, Population.fill_gradient)
        # A rule in Python may never ask, and a user's loss need not compile unless one does.
        compiled = asked if rule_state.is_compiled or not singly else set()
        methods = ("fill_gradient", "fill_loss") if LOSS in compiled else ("fill_gradient",)
        super().__init__(population.for_batches_of(settings.batch), settings, oracle, methods, fields, seed)
        self._kept: list[object] | None = None  # this update's samples, if it keeps them
        self._keeps_samples = bool(asked) and singly and (not self.is_compiled or self._changes_itself())
        if not (settings.rule.uses_gradient or self._keeps_samples):
            self.sample = BoundKernel(feel_own_shift, deployment)
        elif self._keeps_samples or (singly and not self.is_compiled):
            self.sample, self.keeps_only_arrays = PythonHook.weak(self._take_turn), False
            return
        else:
            self.sample = self.hook("gradient", _sample, _cells, _sample_singly if singly else None)
        if GRADIENT in compiled:
            in_python = partial(_answer_singly, GRADIENT) if singly else None
            oracle.find_gradient = self.hook("gradient", _find_gradient, _cells, in_python)
        if LOSS in compiled:
            in_python = partial(_answer_singly, LOSS) if singly else None
            oracle.find_loss = self.hook("loss", _find_loss, _cells, in_python)

    def _draw(self, agent: int) -> None:
        table = self.table
        feel_shift_from_python(table.deployment, agent)
        if self._keeps_samples:  # as copies, since a population may fill one array again and again
            self._kept = list(map(copy.deepcopy, _samples(table, agent)))
        if self._rule.uses_gradient:
            samples = _samples(table, agent, self._kept)
            table.workspace.gradient[:] = gradient_over(self.owner, table.agent_theta[agent], samples)

    def _answer(self, question: int, agent: int) -> None:
        if self._draws_singly:
            _answer_singly(question, self.table, agent, self._kept)
        else:
            quietly(_find_loss if question == LOSS else _find_gradient, self.table, agent)

    def _changes_itself(self) -> bool:
        """Tells whether drawing samples changes a compiled population's arrays, in a trial with a copy."""
        if not self._arrays:
            return False
        trial, rng, count = own_copy(self.owner), generator(0, ESTIMATE), len(self.table.agent_theta)
        arrays_of = attrgetter(*(own.name.removeprefix("self.") for own in self._arrays))
        before = pickle.dumps(arrays_of(trial))
        try:
            for draw in range(_TRIAL_DRAWS):
                quietly(trial.sample, draw % count, rng.random(trial.dimension), rng)
                if draw in (0, _TRIAL_DRAWS - 1) and pickle.dumps(arrays_of(trial)) != before:
                    return True
        except Exception:  # it may not allow such a shift, and to keep the samples is always right
            return True
        return False


def _cells(table: DynamicStruct, agent: int) -> Cells:
    """Returns what a call of the population for this agent may change."""
    return {
        "the gradient": (table.workspace.gradient, ...),
        "the gradient at a point": (table.point_gradient, ...),
        "the loss": (table.point_loss, ...),
        "the shift's memory": (table.deployment.shown, slice(agent, agent + 1)),
    }


def _sample(table: DynamicStruct, agent: int) -> None:
    request = GradientRequest(table, 0)
    feel_shift(table.deployment, agent, len(request.shift))
    table.workspace.caller, table.workspace.agent, table.stream.is_set = POPULATION, agent, 0
    table.owner.fill_gradient(request)
    table.workspace.caller = NOBODY


def _find_gradient(table: DynamicStruct, agent: int) -> None:
    table.workspace.caller, table.stream.is_set = POPULATION, 0
    table.owner.fill_gradient(PointRequest(table, 0))
    table.workspace.caller = UPDATING_RULE


def _find_loss(table: DynamicStruct, agent: int) -> None:
    table.workspace.caller, table.stream.is_set = POPULATION, 0
    table.owner.fill_loss(PointRequest(table, 0))
    table.workspace.caller = UPDATING_RULE


def _sample_singly(table: DynamicStruct, agent: int) -> None:
    """Does what `_sample` does, in plain Python."""
    feel_shift_from_python(table.deployment, agent)
    table.workspace.caller, table.workspace.agent = POPULATION, agent
    table.workspace.gradient[:] = gradient_over(table.owner, table.agent_theta[agent], _samples(table, agent))
    table.workspace.caller = NOBODY


def _answer_singly(question: int, table: DynamicStruct, agent: int, kept: list[object] | None = None) -> None:
    """Does what `_find_gradient` or `_find_loss` does, in plain Python."""
    table.workspace.caller = POPULATION
    if question == LOSS:
        table.point_loss[0] = loss_over(table.owner, table.point, _samples(table, agent, kept))
    else:
        table.point_gradient[0] = gradient_over(table.owner, table.point, _samples(table, agent, kept))
    table.workspace.caller = UPDATING_RULE


def _samples(table: DynamicStruct, agent: int, kept: list[object] | None = None) -> Iterable[object]:
    """Returns this update's samples for one use: copies of those that were `kept`, or else a new drawing."""
    if kept is not None:
        return map(copy.deepcopy, kept)
    rng = generator(table.stream.seed, SAMPLE, agent, int(next_batch(table.agents, agent)))
    return draw_samples(table.owner, agent, table.workspace.shift, table.batch, rng)
