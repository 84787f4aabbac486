"""A population in a run, and the kernels through which engines and rules ask it for gradients and losses."""

import copy
import pickle
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from swaynet.agents.cross_check import Cells
from swaynet.agents.influence import Deployment, feel_shift
from swaynet.agents.oracle import DEPLOY, DRAW, GRADIENT, LOSS, VERBS, Oracle, consult, questions_of
from swaynet.agents.parameters import own_copy
from swaynet.agents.populations.base import (
    GradientRequest,
    PointRequest,
    Population,
    draws_singly,
    has_batch_gradient,
    has_loss,
    mean_gradient,
    one_loss,
)
from swaynet.agents.rules.base import Rule
from swaynet.agents.settings import AgentSettings
from swaynet.agents.state import Agents
from swaynet.agents.user_code import Call, UserCode, as_vector
from swaynet.agents.workspace import NOBODY, POPULATION, UPDATING_RULE, Workspace
from swaynet.primitives.draws import ESTIMATE, SAMPLE, generator
from swaynet.primitives.errors import InputError
from swaynet.primitives.jit import COMPILES, entry, quietly
from swaynet.primitives.structs import BoundKernel

_TRIAL_DRAWS = 100


class Answering(UserCode):
    """A run's population. `sample(agent)` writes the gradient of a batch into the workspace.

    Kernels can call that if it `has_hook`. Python answers the `oracle` where no kernel does.
    """

    sample: Call
    oracle: Oracle
    has_hook: bool

    def __init__(
        self, population: Population, rule: Rule, methods: tuple[str, ...], fields: dict[str, Any], seed: int
    ) -> None:
        super().__init__(population, methods, fields, seed, SAMPLE, may_compile=bool(methods))
        self.has_hook = self.is_compiled
        self._rule_name = type(rule).__name__
        self._uses_gradient = rule.uses_gradient is not False

    def running(self) -> AbstractContextManager[None]:
        """Holds for as long as the run advances."""
        return nullcontext()

    def forget(self) -> None:
        """Drops what it has worked out ahead, since decisions or gains are changed from outside."""

    def __call__(self, question: int) -> None:
        """Answers what the oracle leaves to Python."""
        workspace = self.oracle.workspace
        if question == DRAW:
            workspace.caller = POPULATION
            self._draw(workspace.agent)
            workspace.caller = NOBODY
        elif workspace.caller != UPDATING_RULE:
            places = "start() or update()" if question == DEPLOY else "update(), where there is a batch"
            raise ValueError(f"agent.{VERBS[question]}() can be called only in {places}")
        elif question == LOSS and not has_loss(self.owner):
            workspace.caller = NOBODY
            method = (
                "batch_loss(self, agent, theta, shift, batch, rng)"
                if has_batch_gradient(self.owner)
                else "loss(self, theta, sample)"
            )
            raise InputError(
                f"population.model: the rule {self._rule_name} asks for a loss, and {self.name} has none. "
                f"Give it a {method}."
            )
        else:
            workspace.caller = POPULATION
            self._answer(question, workspace.agent)
            workspace.caller = UPDATING_RULE

    def _draw(self, agent: int) -> None:
        raise NotImplementedError

    def _answer(self, question: int, agent: int) -> None:
        raise NotImplementedError


class Sampler(Answering):
    """A population that is compiled, or draws one sample at a time.

    To answer the `oracle` it draws the same batch again. If that might give other samples, it keeps them.
    """

    def __init__(
        self,
        population: Population,
        settings: AgentSettings,
        agents: Agents,
        deployment: Deployment,
        workspace: Workspace,
        seed: int,
    ) -> None:
        oracle = self.oracle = Oracle.of(workspace, self)
        shared = {name: np.zeros((1, len(workspace.shift))) for name in GradientRequest.scratch}
        shared["shift"] = workspace.shift[None]
        fields = {
            "agents": agents,
            "deployment": deployment,
            "workspace": workspace,
            "batch": settings.batch,
            "agent_theta": agents.theta,
            "request_gradient": workspace.gradient[None],
            **{f"request_{name}": array for name, array in shared.items()},
        }
        for_questions = {
            "point": oracle.point,
            "point_gradient": oracle.gradient[None],
            "point_loss": oracle.loss,
            "point_one_loss": np.zeros((1, 1)),
            **{f"point_{name}": array for name, array in shared.items()},
        }
        questions = questions_of(settings.rule) - (set() if has_loss(population) else {LOSS})
        fields |= for_questions if questions else {}
        methods = ("fill_gradient", "fill_loss") if LOSS in questions else ("fill_gradient",)
        super().__init__(population.for_batches_of(settings.batch), settings.rule, methods, fields, seed)
        vars(self.table).update(for_questions)  # Python answers also what the rule's code did not show
        self._kept: tuple[Any, list[Any]] = None, []
        is_native = self.is_compiled and COMPILES
        if questions and draws_singly(population) and (not is_native or self._has_memory()):
            self.sample = BoundKernel(draw_in_python, oracle)
            self.keeps_only_arrays = False
            return
        if not self._uses_gradient:
            self.sample = BoundKernel(_only_feel, deployment)
        elif self.is_compiled:
            self.sample = self._hook("gradient", _sample, _sample_in_python)
        else:
            self.sample = partial(_sample_in_python, self.table)
        if is_native and GRADIENT in questions:
            oracle.find_gradient = self._hook("gradient", _find_gradient, partial(_answer, GRADIENT))
        if is_native and LOSS in questions:
            method = "loss" if draws_singly(population) else "fill_loss"
            oracle.find_loss = self._hook(method, _find_loss, partial(_answer, LOSS))

    def _draw(self, agent: int) -> None:
        table = self.table
        feel_own_shift(table, agent)
        samples = self._samples(agent)
        if self._uses_gradient:
            table.workspace.gradient[:] = _mean(self.owner, GRADIENT, table.agent_theta[agent], samples)

    def _answer(self, question: int, agent: int) -> None:
        _answer(question, self.table, agent, self._samples)

    def _hook(self, method: str, kernel: Any, in_python: Any) -> BoundKernel:
        return self.cross_checked(self.compiled(method, kernel if COMPILES else in_python), in_python, _cells)

    def _samples(self, agent: int) -> list[Any]:
        """Returns this update's samples, which are drawn when they are first asked for."""
        update = agent, self.table.agents.attempts[agent]
        if self._kept[0] != update:
            self._kept = update, _draw(self.table, agent)
        return self._kept[1]

    def _has_memory(self) -> bool:
        """Whether drawing samples changes the population, in a trial with a copy."""
        trial, rng, count = own_copy(self.owner), generator(0, ESTIMATE), len(self.table.agent_theta)
        arrays = [own.name.split(".")[1:] for own in self._arrays]

        def state() -> bytes:
            return pickle.dumps([_member(trial, path) for path in arrays])

        before = state()
        try:
            for draw in range(_TRIAL_DRAWS if arrays else 0):
                quietly(trial.sample, draw % count, rng.random(trial.dimension), rng)
                if draw in (0, _TRIAL_DRAWS - 1) and state() != before:
                    return True
        except Exception:  # it may not allow such a shift, and to keep the samples is always right
            return True
        return False


def _member(owner: Any, path: list[str]) -> Any:
    return _member(getattr(owner, path[0]), path[1:]) if path else owner


def _cells(table: Any, agent: int) -> Cells:
    """Returns what a call of the population for this agent may change."""
    return {
        "the gradient": (table.workspace.gradient, ...),
        "the gradient at a point": (table.point_gradient, ...),
        "the loss": (table.point_loss, ...),
        "the shift's memory": (table.deployment.shown, slice(agent, agent + 1)),
    }


def _sample(table: Any, agent: int) -> None:
    request = GradientRequest(table, 0)
    feel_shift(table.deployment, agent, len(request.shift))
    table.workspace.caller, table.workspace.agent, table.stream.is_set = POPULATION, agent, 0
    table.owner.fill_gradient(request)
    table.workspace.caller = NOBODY


def _only_feel(deployment: Deployment, agent: int) -> None:
    feel_shift(deployment, agent, len(deployment.shift))


def _find_gradient(table: Any, agent: int) -> None:
    table.workspace.caller, table.stream.is_set = POPULATION, 0
    table.owner.fill_gradient(PointRequest(table, 0))
    table.workspace.caller = UPDATING_RULE


def _find_loss(table: Any, agent: int) -> None:
    table.workspace.caller, table.stream.is_set = POPULATION, 0
    table.owner.fill_loss(PointRequest(table, 0))
    table.workspace.caller = UPDATING_RULE


def draw_in_python(oracle: Oracle, agent: int) -> None:
    oracle.workspace.agent = agent
    consult(oracle, DRAW)


def _sample_in_python(table: Any, agent: int) -> None:
    population, agents, workspace = table.owner, table.agents, table.workspace
    if not draws_singly(population):
        quietly(_sample, table, agent)
        return
    feel_own_shift(table, agent)
    workspace.caller, workspace.agent = POPULATION, agent
    rng = generator(table.stream.seed, SAMPLE, agent, int(agents.version[agent]) + 1)
    workspace.gradient[:] = mean_gradient(
        population, agent, agents.theta[agent], workspace.shift, table.batch, rng
    )
    workspace.caller = NOBODY


def _answer(question: int, table: Any, agent: int, kept: Any = None) -> None:
    """Answers in plain Python: from the samples that `kept(agent)` gives, or else from a new drawing."""
    if not draws_singly(table.owner):
        quietly(_find_loss if question == LOSS else _find_gradient, table, agent)
        return
    table.workspace.caller = POPULATION
    samples = kept(agent) if kept else _draw(table, agent)
    answer = table.point_loss if question == LOSS else table.point_gradient
    answer[0] = _mean(table.owner, question, table.point, samples)
    table.workspace.caller = UPDATING_RULE


def _draw(table: Any, agent: int) -> list[Any]:
    """Returns copies, since a population may fill one array again and again."""
    rng = generator(table.stream.seed, SAMPLE, agent, int(table.agents.version[agent]) + 1)
    shift = table.workspace.shift
    return [copy.deepcopy(table.owner.sample(agent, shift.copy(), rng)) for _ in range(table.batch)]


def _mean(population: Population, question: int, theta: Any, samples: list[Any]) -> Any:
    lent = map(copy.deepcopy, samples)
    if question == LOSS:
        return sum(one_loss(population, theta, sample) for sample in lent) / len(samples)
    each = (as_vector(population.gradient(theta.copy(), sample), len(theta), "gradient") for sample in lent)
    return sum(each) / len(samples)


@entry
def feel_own_shift(table: Any, agent: int) -> None:
    feel_shift(table.deployment, agent, len(table.workspace.shift))
