"""What each agent holds, and where it is in its life."""

from typing import Self

import numpy as np

from swaynet.agents.settings import AgentSettings, decayed
from swaynet.primitives.draws import COMPUTE
from swaynet.primitives.durations import DurationTable, draw_duration
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import FloatRows, Floats, Ints, Struct
from swaynet.primitives.ticks import NEVER, TICKS_PER_UNIT, after

STARTING, COMPUTING, WAITING, DOWN, DONE = range(5)
DIVERGENCE = 1e12


class Agents(Struct):
    seed: int
    dimension: int
    a0: float
    a1: float
    decays: bool
    by_time: bool
    timeout: int
    last_version: int  # where an agent stops, in `sync`
    rule: int
    send_every: int
    deploy_every: int
    compute_times: DurationTable
    state: FloatRows  # θ, then the rule's own vectors
    version: Ints
    attempts: Ints  # sends so far: it keys draws, so that they are fresh after a crash
    phase: Ints
    due: Ints  # the tick at which the agent next acts
    computed_at: Ints
    step_total: Floats

    @classmethod
    def of(cls, settings: AgentSettings, steps: int | None, seed: int) -> Self:
        count, dimension = settings.initial.shape
        state = np.zeros((count, dimension * settings.rule.vectors_held))
        state[:, :dimension] = settings.initial
        return cls(
            seed=seed,
            dimension=dimension,
            a0=settings.step_size.a0,
            a1=settings.step_size.a1 or 0.0,
            decays=settings.step_size.a1 is not None,
            by_time=settings.step_size.by_time,
            timeout=NEVER if settings.timeout is None else settings.timeout,
            last_version=steps if settings.sync and steps is not None else NEVER,
            rule=settings.rule.kernel_number,
            send_every=settings.rule.send_every,
            deploy_every=settings.rule.deploy_every,
            compute_times=DurationTable.of(settings.compute_times),
            state=state,
            step_total=np.zeros(count),
            **{name: np.zeros(count) for name in ("version", "attempts", "phase", "due", "computed_at")},
        )

    @property
    def theta(self) -> FloatRows:
        return self.state[:, : self.dimension]


@kernel
def is_multiple(version: int, every: int) -> bool:
    """Nothing is a multiple of 0. The test for 1 spares the usual case a division."""
    return every == 1 or (every > 0 and version % every == 0)


@kernel
def start_computing(agents: Agents, agent: int, now: int) -> None:
    attempt = agents.attempts[agent]
    agents.attempts[agent] = attempt + 1
    if agents.version[agent] >= agents.last_version:
        agents.phase[agent] = DONE
        agents.due[agent] = NEVER
    else:
        end = after(now, draw_duration(agents.compute_times, agent, agents.seed, COMPUTE, agent, attempt))
        agents.phase[agent] = COMPUTING
        agents.due[agent] = end
        agents.computed_at[agent] = end


@kernel
def start_waiting(agents: Agents, agent: int, now: int) -> None:
    agents.phase[agent] = WAITING
    agents.due[agent] = after(now, agents.timeout)


@kernel
def step_size(agents: Agents, version: int, now: int) -> float:
    if not agents.decays:
        return agents.a0
    return decayed(agents.a0, agents.a1, now / TICKS_PER_UNIT if agents.by_time else float(version))


@kernel
def has_diverged(agents: Agents, agent: int) -> bool:
    diverged = False
    for k in range(agents.dimension):
        diverged |= not abs(agents.state[agent, k]) <= DIVERGENCE  # true for NaN as well
    return diverged
