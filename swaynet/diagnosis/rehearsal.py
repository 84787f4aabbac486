"""A rehearsal of a network's timing, which measures how much each agent's gradients count.

When messages travel never depends on what they hold. So the engine runs with a stand-in population, whose
gradient at agent i is always minus the i-th unit vector, and a step size of 1. Coordinate i of the
decisions then grows at the rate at which agent i earns credit.
"""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from swaynet.agents.influence import Influence
from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.state import DOWN
from swaynet.agents.step_size import StepSize
from swaynet.engine.control.session import Session
from swaynet.network.description import BITS_PER_NUMBER
from swaynet.network.weights import mixing_matrix
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.ticks import to_time
from swaynet.records.store import MemoryStore
from swaynet.scenarios.model import Model
from swaynet.theory.drift import MOST_WITH_OFFSETS

MOST_AGENTS = 500
BATCHES = 16
_LOOKS = 8  # at the agents' leads, in each batch
_FIRST_STEPS = 2000
_WORK = 9e8  # in numbers mixed, of which an update and a message each count as many as these:
_UPDATE, _MESSAGE = 100, 100
_MOST_SECONDS = 2.0  # of processor time, for a network that is much dearer than its size suggests


@dataclass(frozen=True)
class Rehearsal:
    """`rates` are updates per unit of time. `credit` is per unit of time too, with a row for each batch.

    `leads[a, i]` is how much more of agent i's credit is with agent a than with the average agent.
    `disagreement` is how far the running agents are from counting the same gradients: 0 where they move as
    one, and about 1 where they are cut in parts. `kept` is the share of the credit earned early that is
    still earned late: it falls towards 0 where a value that is never refreshed holds everyone back.
    """

    rates: Floats
    credit: FloatRows
    leads: FloatRows
    duration: float
    disagreement: float = 0.0
    kept: float = 1.0

    @classmethod
    def of_lock_step(cls, model: Model) -> "Rehearsal":
        rates = np.full(model.count, 1 / model.agents.compute_times.means.max())
        leads = np.zeros((0, 0))
        if model.count <= MOST_WITH_OFFSETS:
            weights = mixing_matrix(model.network.graph, model.network.weights).toarray()
            leads = np.linalg.pinv(np.eye(model.count) - weights)
        return cls(rates, rates[None] / model.count, leads, np.inf)


def rehearsals(model: Model, effort: float = 1.0) -> Iterator[Rehearsal]:
    """Yields ever longer ones, while the work allows. Each carries on from the last."""
    count = model.count
    network = copy.copy(model.network)
    network.model_bits = BITS_PER_NUMBER * count  # so that a message keeps its size
    stand_in = replace(
        model,
        steps=None,
        until=None,
        network=network,
        population=Gaussian(np.eye(count), 0.0),
        influence=Influence("local", np.ones(count)),
        agents=replace(model.agents, initial=np.zeros((count, count)), step_size=StepSize(1.0)),
    )
    session = Session(stand_in, "compiled", MemoryStore())
    per_step = count * (count + _UPDATE) + model.network.graph.arc_count * (2 * count + _MESSAGE)
    left = effort * _WORK / per_step
    steps = min(_FIRST_STEPS, left / 2)
    session.advance(0)  # which may have to compile
    if not _advanced(session, round(steps * count / 4), time.process_time() + effort * _MOST_SECONDS):
        return
    deadline = time.process_time() + effort * _MOST_SECONDS
    while steps >= BATCHES and (rehearsal := _measured(session, round(steps * count / BATCHES), deadline)):
        yield rehearsal
        left -= steps
        if left < 1.5 * steps:
            return
        steps = left if left < 10 * steps else 4 * steps


def _advanced(session: Session, updates: int, deadline: float) -> bool:
    """Runs up to this count of `updates`, which churn can put off for ever. Returns whether in time."""
    session.advance(updates=updates, pause=lambda: time.process_time() > deadline)
    return time.process_time() <= deadline


def _measured(session: Session, updates_in_a_batch: int, deadline: float) -> Rehearsal | None:
    """Measures the next stretch of the run. None if it comes to a stop, or the time is up."""
    world, agents = session.world, session.world.agents
    first_theta, first_versions = agents.theta.copy(), agents.version.copy()
    times, sums = [to_time(world.now)], [agents.theta.sum(axis=0)]
    leads, chance = np.zeros_like(first_theta), np.random.default_rng(0)
    for _ in range(BATCHES):
        # At uneven moments, which cannot fall in step with a schedule.
        shares = np.append(np.sort(chance.random(_LOOKS - 1)), 1)
        for updates in world.updates + np.ceil(shares * updates_in_a_batch).astype(int):
            if not _advanced(session, int(updates), deadline):
                return None
            leads += agents.theta / (BATCHES * _LOOKS)
        times.append(to_time(world.now))
        sums.append(agents.theta.sum(axis=0))
    duration = times[-1] - times[0]
    if session.status is not None or not duration:
        return None
    rates = (agents.version - first_versions) / duration
    running = (rates > 0) | (agents.phase != DOWN)
    gained = (agents.theta - first_theta)[running]
    common = gained.mean(axis=0)
    total = max(float(common.sum()), 1e-300)
    return Rehearsal(
        rates,
        np.diff(sums, axis=0) / running.sum() / (duration / BATCHES),
        (leads - leads[running].mean(axis=0)) * np.outer(running, running),
        duration,
        disagreement=float(np.abs(gained - common).sum(axis=1).mean()) / total,
        kept=total / duration / (sums[0].sum() / running.sum() / times[0]),
    )
