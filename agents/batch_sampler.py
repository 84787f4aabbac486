"""A population that works on whole batches, in a run. Its gradients are worked out ahead, on other threads.

An agent's decision is fixed while it computes, and so is its shift if nobody else has a part in it.
A result is used only if the batch is still the one that it was made for, so threads change no result.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.influence import Deployment, Influence
from swaynet.agents.oracle import LOSS, Oracle
from swaynet.agents.populations.base import Population
from swaynet.agents.populations.batches import Batch, BatchPopulation, Outcome, UsersBatches
from swaynet.agents.sampler import Answering, draw_in_python, feel_own_shift
from swaynet.agents.settings import AgentSettings
from swaynet.agents.state import COMPUTING, DOWN, WAITING, Agents
from swaynet.agents.workspace import Workspace
from swaynet.primitives.draws import signed_subkey
from swaynet.primitives.jit import quietly
from swaynet.primitives.structs import BoundKernel, FloatRows, Floats

_COSTLY_SECONDS = 4e-4  # below this, handing a gradient to another thread gains nothing
_TIMED_GRADIENTS = 8
_JOBS_PER_THREAD = 3


class _Job(NamedTuple):
    made_for: tuple[int, float, int]  # the agent's attempt, its sensitivity, and the seed
    batch: Batch
    gradient: Floats
    outcome: Future[Outcome]


class BatchSampler(Answering):
    """Both engines reach it through the oracle. `buffers` has a row for each agent."""

    saved = ("buffers",)

    def __init__(
        self,
        population: Population,
        settings: AgentSettings,
        agents: Agents,
        deployment: Deployment,
        workspace: Workspace,
        seed: int,
        influence: Influence,
        threads: int | None,
    ) -> None:
        super().__init__(
            population, settings.rule, (), {"deployment": deployment, "workspace": workspace}, seed
        )
        self.oracle = Oracle.of(workspace, self)
        self.sample, self.has_hook = BoundKernel(draw_in_python, self.oracle), True
        self._source = (
            population
            if isinstance(population, BatchPopulation)
            else UsersBatches(population, self.table.stream)
        )
        self.keeps_only_arrays = self._source is population
        self.name = getattr(self._source, "name", self.name)
        self.buffers: FloatRows = np.tile(self._source.first_buffers, (len(agents.theta), 1))
        self._agents, self._influence, self._size = agents, influence, settings.batch
        self._reach, self._is_felt = influence.reach, bool(deployment.is_felt)
        self._no_shift = np.zeros_like(workspace.shift)
        self._threads, self._timings = threads if self._source.thread_safe else 1, list[float]()
        self._pool: ThreadPoolExecutor | None = None
        self._jobs: dict[int, _Job] = {}
        self._spare_gradients: list[Floats] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._source.on_one_thread():
            try:
                yield
            finally:
                wait([job.outcome for job in self._jobs.values()])

    def forget(self) -> None:
        self._jobs.clear()
        self._reach = self._influence.reach

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Returns the function's results for the items, from the run's threads."""
        with self.running():
            if self._pool is None:
                return [quietly(function, item) for item in items]
            return list(self._pool.map(lambda item: self._on_a_thread(function, item), items))

    def _draw(self, agent: int) -> None:
        job = self._jobs.pop(agent, None)
        if job is not None and job.made_for == self._inputs(agent):
            self._batch = job.batch
            self._work_ahead(agent)
            self.buffers[agent] = job.outcome.result().buffers
            self.oracle.workspace.gradient[:] = job.gradient
            self._spare_gradients.append(job.gradient)
        else:
            self._batch = self._batch_of(agent)
            if self._uses_gradient:
                self._work_ahead(agent)
                self._work_now(agent)
        self._has_buffers = self._uses_gradient

    def _work_now(self, agent: int) -> None:
        started, theta, out = time.thread_time(), self._agents.theta[agent], self.oracle.workspace.gradient
        self.buffers[agent] = quietly(self._source.evaluate, self._batch, theta, out).buffers
        if self._threads is None:
            self._timings.append(time.thread_time() - started)
            if len(self._timings) == _TIMED_GRADIENTS:
                self._threads = _cores() if min(self._timings) > _COSTLY_SECONDS else 1

    def _answer(self, question: int, agent: int) -> None:
        """Each call starts from the buffers that the update began with, and the first call's are kept."""
        out = None if question == LOSS else self.oracle.gradient
        outcome = quietly(self._source.evaluate, self._batch, self.oracle.point, out)
        if question == LOSS:
            self.oracle.loss[0] = outcome.loss
        if not self._has_buffers:
            self.buffers[agent], self._has_buffers = outcome.buffers, True

    def _work_ahead(self, acting: int) -> None:
        """Starts on the gradients of the agents that are due next, and drops those of crashed agents."""
        agents, influence, jobs = self._agents, self._influence, self._jobs
        room = _JOBS_PER_THREAD * (self._threads or 1)
        if room == _JOBS_PER_THREAD:
            return
        self._pool = self._pool or ThreadPoolExecutor(self._threads, "swaynet")
        for agent in [agent for agent in jobs if agents.phase[agent] == DOWN]:
            del jobs[agent]
        if len(jobs) > room // 2 or (influence.memory and self._is_felt):
            return
        is_ready = (agents.phase == COMPUTING) | (agents.phase == WAITING)
        if influence.kind != "local" and self._is_felt:
            is_ready &= influence.sensitivity == 0
        is_ready[[acting, *jobs]] = False
        ready = np.flatnonzero(is_ready)
        for agent in ready[np.argsort(agents.computed_at[ready], kind="stable")[: room - len(jobs)]].tolist():
            batch = self._batch_of(agent)
            out = self._spare_gradients.pop() if self._spare_gradients else np.empty_like(self._no_shift)
            outcome = self._pool.submit(
                self._on_a_thread, self._source.evaluate, batch, agents.theta[agent], out
            )
            jobs[agent] = _Job(self._inputs(agent), batch, out, outcome)

    def _inputs(self, agent: int) -> tuple[int, float, int]:
        return int(self._agents.attempts[agent]), float(self._influence.sensitivity[agent]), self._agents.seed

    def _batch_of(self, agent: int) -> Batch:
        agents, shift = self._agents, self._no_shift
        sensitivity = float(self._influence.sensitivity[agent]) * self._is_felt
        if sensitivity or self._influence.memory:
            feel_own_shift(self.table, agent)
            shift = self.oracle.workspace.shift.copy()
        step = int(agents.version[agent]) + 1
        key = int(signed_subkey(agents.sample_stream[agent], step))
        gain = sensitivity * float(self._reach[agent])
        return Batch(agent, step, key, self._size, gain, shift, self.buffers[agent].copy())

    def _on_a_thread(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._source.on_one_thread():
            return quietly(function, *arguments)


def _cores() -> int:
    import loky

    return loky.cpu_count()
