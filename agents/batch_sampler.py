"""A population that works on whole batches, in a run. Its gradients are worked out ahead, on other threads.

An agent's decision is fixed while it computes, and so is its shift if nobody else has a part in it.
A result is used only if the batch is still the one that it was made for, so threads change no result.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.influence import Deployment, Influence
from swaynet.agents.oracle import LOSS, Oracle
from swaynet.agents.population_state import Item, PopulationState, Result, feel_shift_from_python
from swaynet.agents.populations.base import Population
from swaynet.agents.populations.batches import Batch, BatchEvaluator
from swaynet.agents.settings import AgentSettings
from swaynet.agents.state import COMPUTING, DOWN, WAITING, Agents, next_batch
from swaynet.primitives.callbacks import PythonHook
from swaynet.primitives.draws import signed_subkey
from swaynet.primitives.global_chance import ahead
from swaynet.primitives.jit import quietly
from swaynet.primitives.structs import Floats
from swaynet.primitives.tasks import Task

_COSTLY_SECONDS = 1e-3  # below this, threads lose more in waiting for Python's lock than they gain
_TIMED_GRADIENTS = 8
_JOBS_PER_THREAD = 4


class _Job(NamedTuple):
    made_for: tuple[int, float, int]  # the agent's attempt, its sensitivity, and the seed
    batch: Batch
    gradient: Floats
    task: Task


class BatchSampler(PopulationState):
    """Has the population's `evaluator` work out each batch's gradient, ahead of its update if it can."""

    saved = ("buffers",)

    def __init__(
        self,
        population: Population,
        settings: AgentSettings,
        agents: Agents,
        deployment: Deployment,
        oracle: Oracle,
        seed: int,
        evaluator: BatchEvaluator,
        influence: Influence,
        threads: int | None,
    ) -> None:
        super().__init__(population, settings, oracle, (), {}, seed)
        self.sample, self._evaluator, self._deployment = (
            PythonHook.weak(self._take_turn),
            evaluator,
            deployment,
        )
        self.name, self.keeps_only_arrays = evaluator.name, not evaluator.remembers
        self._agents, self._influence, self._size = agents, influence, settings.batch
        self._reach, self._is_felt = influence.reach, bool(deployment.is_felt)
        self._no_shift, self._out = np.zeros_like(self._workspace.shift), self._workspace.gradient
        self._threads, self._timings = threads if self._evaluator.thread_safe else 1, list[float]()
        self._pool: ThreadPoolExecutor | None = None
        self._jobs: dict[int, _Job] = {}
        self._spare_gradients: list[Floats] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._evaluator.on_one_thread():
            try:
                yield
                for job in self._jobs.values():
                    job.task.attempt()
            finally:
                wait([job.task.future for job in self._jobs.values()])

    def gradient(self, agent: int) -> Floats:
        shared, self._out = self._out, np.empty_like(self._out)  # a large one is not worth copying
        try:
            self._take_turn(agent)
            return self._out
        finally:
            self._out = shared

    def forget(self, agent: int | None = None) -> None:
        if agent is None:
            self._jobs, self._reach = {}, self._influence.reach
        else:
            self._jobs.pop(agent, None)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with self.running():
            if self._pool is None:
                return [quietly(function, item) for item in items]
            tasks = [self._start(function, item) for item in items]
            return [task.result(meanwhile=islice(tasks, place, None)) for place, task in enumerate(tasks)]

    def _draw(self, agent: int) -> None:
        job = self._jobs.pop(agent, None)
        if job is not None and job.made_for == self._inputs(agent):
            self._batch = job.batch
            self._work_ahead(agent)
            if result := job.task.result(other.task for other in self._jobs.values()):
                self.buffers[agent], self._out[:] = result.buffers, job.gradient
            else:
                self._work_now(agent)
            self._spare_gradients.append(job.gradient)
        else:
            self._batch = self._batch_of(agent)
            if self._rule.uses_gradient:
                self._work_ahead(agent)
                self._work_now(agent)
        self._has_buffers = self._rule.uses_gradient

    def _work_now(self, agent: int) -> None:
        started, theta, out = time.thread_time(), self._agents.theta[agent], self._out
        self.buffers[agent] = quietly(self._evaluator.evaluate, self._batch, theta, out).buffers
        if self._threads is None:
            self._timings.append(time.thread_time() - started)
            if len(self._timings) == _TIMED_GRADIENTS:
                self._threads = _cores() if min(self._timings) > _COSTLY_SECONDS else 1

    def _answer(self, question: int, agent: int) -> None:
        """Evaluates from the buffers that the update began with, and keeps those of the first call."""
        out = None if question == LOSS else self._oracle.gradient
        result = quietly(self._evaluator.evaluate, self._batch, self._oracle.point, out)
        if question == LOSS:
            self._oracle.loss[0] = result.loss
        if not self._has_buffers:
            self.buffers[agent], self._has_buffers = result.buffers, True

    def _work_ahead(self, acting: int) -> None:
        """Starts on the gradients of the agents that are due next, and drops those of crashed agents."""
        agents, influence, jobs = self._agents, self._influence, self._jobs
        threads = self._threads or 1
        if threads == 1 or not self._evaluator.thread_safe:  # a module may begin to draw at any step
            return
        self._pool = self._pool or ThreadPoolExecutor(threads - 1, "swaynet")
        for agent in [agent for agent in jobs if agents.phase[agent] == DOWN]:
            del jobs[agent]
        room = _JOBS_PER_THREAD * threads
        if len(jobs) > room // 2 or (influence.memory and self._is_felt):
            return
        is_ready = ((agents.phase == COMPUTING) | (agents.phase == WAITING))[: len(self._reach)]
        if influence.kind != "local" and self._is_felt:
            is_ready &= influence.sensitivity == 0
        is_ready[[acting, *jobs]] = False
        ready = np.flatnonzero(is_ready)
        for agent in ready[np.argsort(agents.computed_at[ready], kind="stable")[: room - len(jobs)]].tolist():
            batch = self._batch_of(agent)
            try:
                fetched = batch._replace(rows=self._evaluator.fetch(batch))
            except Exception:  # it is raised again in that agent's own turn
                return
            out = self._spare_gradients.pop() if self._spare_gradients else np.empty_like(self._no_shift)
            task = self._start(ahead, self._evaluator.evaluate, fetched, agents.theta[agent], out)
            jobs[agent] = _Job(self._inputs(agent), batch, out, task)

    def _inputs(self, agent: int) -> tuple[int, float, int]:
        return int(self._agents.attempts[agent]), float(self._influence.sensitivity[agent]), self._agents.seed

    def _batch_of(self, agent: int) -> Batch:
        agents, shift = self._agents, self._no_shift
        sensitivity = float(self._influence.sensitivity[agent]) * self._is_felt
        if sensitivity or self._influence.memory:
            feel_shift_from_python(self._deployment, agent)
            shift = self._workspace.shift.copy()
        step = int(next_batch(agents, agent))
        key = int(signed_subkey(agents.sample_stream[agent], step))
        gain = sensitivity * float(self._reach[agent])
        return Batch(self.stream.seed, agent, step, key, self._size, gain, shift, self.buffers[agent].copy())

    def _start(self, function: Callable[..., Any], *arguments: Any) -> Task:
        def work() -> Any:
            with self._evaluator.on_one_thread():
                return quietly(function, *arguments)

        assert self._pool is not None
        task = Task(work)
        self._pool.submit(task.attempt)
        return task


def _cores() -> int:
    import loky

    return loky.cpu_count()
