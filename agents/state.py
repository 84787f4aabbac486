"""What each agent holds, and where it is in its life."""

import weakref
from functools import partial
from typing import Annotated, Self, TypeAlias

import numpy as np

from swaynet.agents.influence import Deployment, deploy, take_offer
from swaynet.agents.settings import AgentSettings, is_multiple
from swaynet.agents.step_size import StepSize, annealed, decayed, dropped, warmed
from swaynet.primitives.callbacks import PythonHook
from swaynet.primitives.divergence import DIVERGENCE
from swaynet.primitives.draws import COMPUTE, SAMPLE, stream_keys
from swaynet.primitives.durations import DurationTable, draw_duration
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.structs import Counter, Floats, Hook, Ints, Pack, RealRows, Register, Struct
from swaynet.primitives.ticks import NEVER, TICKS_PER_UNIT, after, rounded_ticks

STARTING, COMPUTING, WAITING, DOWN, IDLE = range(5)
_PerAgent: TypeAlias = Annotated[Ints, Pack("agent")]


class Agents(Struct):
    seed: int
    a0: float
    a1: float
    power: float
    drops: Floats
    factor: float
    warmup: float
    cosine: float
    final: float
    ask_function: Hook  # it takes the clock, and leaves the step size in `last_step_size`
    decays: bool
    is_constant: bool
    is_the_papers: bool
    by_time: bool
    last_clock: Counter  # agents in lock-step share a step size, and a division is slow
    last_step_size: Register
    timeout: int
    last_version: int  # where an agent stops, in `sync`
    send_every: int
    deploy_every: int
    compute_times: DurationTable
    slowness: Floats  # empty unless a fault slows someone
    theta: RealRows
    version: _PerAgent
    attempts: _PerAgent  # sends so far: it keys draws, so that they are fresh after a crash
    phase: _PerAgent
    due: _PerAgent  # the tick at which the agent next acts
    computed_at: _PerAgent
    step_total: Annotated[Floats, Pack("agent")]
    skipped: _PerAgent  # versions that it took over on recovering, in `sync`
    sample_stream: _PerAgent
    batches: Ints  # how many each has drawn, under a protocol. A rule draws one for each version
    crashes: Ints  # how many faults hold the agent down
    switched_at: Ints  # when it last crashed or recovered
    is_judged: Ints  # only these make a run diverge
    diverged: Counter
    running: Counter  # how many are up
    unfinished: Counter  # how many of those are short of `last_version`

    @classmethod
    def of(cls, settings: AgentSettings, steps: int | None, seed: int, can_slow: bool, judged: Ints) -> Self:
        count = len(settings.initial)
        agents = cls(
            seed=seed,
            drops=[],
            batches=np.zeros(count if settings.protocol else 0),
            timeout=NEVER if settings.timeout is None else settings.timeout,
            last_version=steps if settings.sync and steps is not None else NEVER,
            send_every=settings.rule.send_every,
            deploy_every=settings.rule.deploy_every,
            compute_times=DurationTable.of(settings.compute_times),
            slowness=np.ones(count if can_slow else 0),
            theta=settings.initial.copy(),
            switched_at=np.full(count, -1),
            sample_stream=stream_keys(seed, SAMPLE, np.arange(count)),
            running=count,
            unfinished=count,
            crashes=np.zeros(count, np.int64),
            is_judged=np.bincount(judged, minlength=count),
        )
        agents.take_step_size(settings.step_size)
        return agents

    def take_step_size(self, step: StepSize) -> None:
        self.a1, self.decays, self.last_clock = step.a1 or 0.0, step.a1 is not None, -1
        numbers = "a0", "power", "drops", "factor", "warmup", "cosine", "final"
        for name in (*numbers, "is_constant", "is_the_papers", "by_time"):
            setattr(self, name, getattr(step, name))
        self.ask_function = PythonHook(partial(_ask, weakref.proxy(self), step)) if step.function else None


def _ask(agents: Agents, step: StepSize, clock: int) -> None:
    agents.last_step_size = float(step.at(clock / TICKS_PER_UNIT if step.by_time else clock))


@kernel
def start_computing(agents: Agents, agent: int, now: int) -> None:
    attempt = agents.attempts[agent]
    agents.attempts[agent] = attempt + 1
    if agents.version[agent] >= agents.last_version:
        agents.phase[agent] = IDLE
        agents.due[agent] = NEVER
    else:
        duration = draw_duration(agents.compute_times, agent, agents.seed, COMPUTE, agent, attempt)
        if len(agents.slowness) and agents.slowness[agent] != 1 and duration != NEVER:
            duration = rounded_ticks(duration / TICKS_PER_UNIT * agents.slowness[agent])
        end = after(now, duration)
        agents.phase[agent] = COMPUTING
        agents.due[agent] = end
        agents.computed_at[agent] = end


@kernel
def next_batch(agents: Agents, agent: int) -> int:
    """Returns the number that keys the agent's next samples."""
    return (agents.batches[agent] if len(agents.batches) else agents.version[agent]) + 1


@kernel
def start_waiting(agents: Agents, agent: int, now: int) -> None:
    agents.phase[agent] = WAITING
    agents.due[agent] = after(now, agents.timeout)


@kernel
def step_size(agents: Agents, version: int, now: int) -> float:
    if agents.is_constant:
        return agents.a0
    clock = now if agents.by_time else version
    if clock != agents.last_clock:
        reading = now / TICKS_PER_UNIT if agents.by_time else float(version)
        agents.last_clock = clock
        agents.last_step_size = (
            decayed(agents.a0, agents.a1, 1.0, reading)
            if agents.is_the_papers
            else _further_step_size(agents, reading)
        )
    return agents.last_step_size


@outlined_kernel
def _further_step_size(agents: Agents, clock: float) -> float:
    if agents.ask_function:
        agents.ask_function(agents.last_clock)
        return agents.last_step_size
    plain = decayed(agents.a0, agents.a1, agents.power, clock) if agents.decays else agents.a0
    if agents.cosine:
        plain = annealed(agents.a0, agents.final, agents.warmup, agents.cosine, clock)
    return dropped(warmed(plain, agents.warmup, clock), agents.drops, agents.factor, clock)


@kernel
def adopt(agents: Agents, deployment: Deployment, agent: int, dimension: int) -> None:
    """Makes the decision that the rule has just written the agent's next version."""
    agents.version[agent] += 1
    if agents.version[agent] == agents.last_version:
        agents.unfinished -= 1
    if is_multiple(agents.version[agent], agents.deploy_every):
        deploy(deployment, agent, dimension)
    else:
        take_offer(deployment, agent)
    note_divergence(agents, agent, dimension)


@kernel
def note_divergence(agents: Agents, agent: int, dimension: int) -> None:
    diverged = False
    for k in range(dimension):
        diverged |= not abs(agents.theta[agent, k]) <= DIVERGENCE  # true for NaN as well
    if diverged and agents.is_judged[agent]:
        agents.diverged = 1


@kernel
def has_finished(agents: Agents) -> bool:
    """Tells whether someone is up, and all who are up have made their last round of `sync`."""
    return agents.unfinished == 0 and agents.running > 0
