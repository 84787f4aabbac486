"""Whether a scenario is stable.

Slow divergence never reaches 1e12, so it is judged by a pair of runs with one seed and slightly
different starts. They share their noise, so their distance shows the dynamics alone.
"""

from dataclasses import replace

import numpy as np

from swaynet.engine.control.session import Session
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.primitives.draws import NUDGE, generator
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows
from swaynet.primitives.ticks import NEVER
from swaynet.records.store import MemoryStore
from swaynet.scenarios.building.model import build
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario

_NUDGE = 1e-3
_FORGOTTEN = 1e-6  # of the first distance
_ROUNDING = 1e-11  # of the decisions: below it, a small step no longer changes a float


def is_stable(scenario: Scenario) -> bool:
    model = build(scenario)
    initial, population = model.agents.initial, model.population
    means = linear.means if (linear := population.linear_model()) else 0.0
    # Mostly common to all agents, since that is the direction in which populations run away.
    direction = 1 + 0.5 * generator(model.seed, NUDGE).normal(size=initial.shape)
    nudge = _NUDGE * (1 + np.abs(initial).max() + np.abs(means).max()) * direction
    other = build(scenario)  # a user's rule or population may hold state
    one_path = _halfway_and_end(model)
    other_path = one_path and _halfway_and_end(
        replace(other, agents=replace(other.agents, initial=initial + nudge))
    )
    if one_path is None or other_path is None:
        return False
    halfway, end = (np.linalg.norm(one - other) for one, other in zip(one_path, other_path, strict=True))
    return bool(
        end < halfway
        or end <= max(_FORGOTTEN * np.linalg.norm(nudge), _ROUNDING * np.linalg.norm(one_path[1]))
    )


def _halfway_and_end(model: Model) -> tuple[FloatRows, FloatRows] | None:
    """None for a run that diverges."""
    session = Session(model, choose_engine(None, model, scripted=False), MemoryStore())
    session.advance(
        NEVER if model.until is None else model.until // 2,
        NEVER if model.steps is None else model.steps * model.count // 2,
    )
    halfway, updates = session.world.agents.theta.copy(), session.world.updates
    session.advance()
    if session.status == "diverged":
        return None
    if session.world.updates == updates:
        raise InputError(
            "steps: no agent updates in the run's second half, so stability cannot be judged. "
            "Make the run longer, and see with `swaynet run` that it does not stall."
        )
    return halfway, session.world.agents.theta
