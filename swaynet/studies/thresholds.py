"""Where stability is lost, by bisection.

Slow divergence never reaches 1e12, so a value is judged by a pair of runs with one seed and slightly
different starts. They share their noise, so their distance shows the dynamics alone.
"""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.populations.gaussian import Gaussian
from swaynet.engine.scheduler import choose_engine
from swaynet.engine.session import Progress, Session
from swaynet.primitives.draws import NUDGE, generator
from swaynet.primitives.errors import InputError, UserCodeError
from swaynet.primitives.structs import FloatRows
from swaynet.primitives.ticks import NEVER
from swaynet.records.store import MemoryStore
from swaynet.records.summary import Record
from swaynet.scenarios.building.model import build
from swaynet.scenarios.model import Model
from swaynet.scenarios.plain import users_objects
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load
from swaynet.studies.grid import Grid
from swaynet.studies.workers import Failure, Workers

_NUDGE = 1e-3
_FORGOTTEN = 1e-6  # of the first distance
_ROUNDING = 1e-11  # of the decisions: below it, a small step no longer changes a float
_MOST_HALVINGS = 40


class _Bracket(NamedTuple):
    low: float
    high: float
    low_is_stable: bool
    high_is_stable: bool


def threshold(
    scenario: ScenarioLike,
    vary: str,
    between: tuple[float, float],
    seeds: int = 4,
    *,
    tolerance: float = 1e-3,
    workers: int | None = None,
    cluster: Any = None,
    progress: Progress | None = None,
) -> Record:
    """Bisects the numeric key `vary` for each seed, until the bracket is within `tolerance` of its size.

    `threshold` is the mean over seeds, and `low` and `high` enclose every seed's bracket. All three are
    None if both ends are on one side. `verdict` says it in words.
    """
    pool, (low, high) = Workers(workers, cluster), sorted(between)
    if not -math.inf < low < high < math.inf:
        raise InputError(f"--between: got {between[0]} and {between[1]}. Give two different finite numbers.")
    if not 0 < tolerance < 1:
        raise InputError(f"--tolerance: got {tolerance}. Give a share between 0 and 1, such as 0.001.")
    quiet = load(scenario).set({"record.events": "off", "record.per_decade": 1})
    grid, _ = Grid.of(quiet, {vary: [low, high]}, seeds).validated(None, scripted=False)
    key, base = next(iter(grid.values)), grid.scenario
    work = functools.partial(_bisect, base, key, low, high, tolerance)
    found: dict[int, _Bracket] = {}
    tasks = range(base.settings.seed, base.settings.seed + seeds)
    users_code = users_objects(base.to_dict())
    for seed, outcome in pool.perform(work, tasks, users_code):
        if isinstance(outcome, Failure):
            raise UserCodeError(outcome.details) if users_code else InputError(outcome.message)
        found[seed] = outcome
        if progress is not None:
            progress(len(found) / seeds)
    return _conclude(key, low, high, dict(sorted(found.items())))


def is_stable(scenario: Scenario) -> bool:
    model = build(scenario)
    initial, population = model.agents.initial, model.population
    means = population.means if isinstance(population, Gaussian) else 0.0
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


def _bisect(base: Scenario, key: str, low: float, high: float, tolerance: float, seed: int) -> _Bracket:
    def judge(value: float) -> bool:
        return is_stable(base.set({key: value, "seed": seed}))

    whole = isinstance(base.set({key: low}).get(key), int) and not key.endswith("positive")
    low_is_stable, high_is_stable = judge(low), judge(high)
    for _ in range(_MOST_HALVINGS if low_is_stable != high_is_stable else 0):
        middle = (low + high) // 2 if whole else (low + high) / 2
        if middle == low or high - low <= tolerance * abs(middle):
            break
        low, high = (middle, high) if judge(middle) == low_is_stable else (low, middle)
    return _Bracket(low, high, low_is_stable, high_is_stable)


def _conclude(key: str, low: float, high: float, by_seed: dict[int, _Bracket]) -> Record:
    crossing = [bracket for bracket in by_seed.values() if bracket.low_is_stable != bracket.high_is_stable]
    result = Record(key=key, threshold=None, low=None, high=None, stable_side=None)
    if crossing:
        result.update(
            threshold=float(np.mean([(bracket.low + bracket.high) / 2 for bracket in crossing])),
            low=min(bracket.low for bracket in crossing),
            high=max(bracket.high for bracket in crossing),
            stable_side="below" if crossing[0].low_is_stable else "above",
        )
        verdict = (
            f"Stable {result.stable_side} {key} = {result.threshold:.4g} "
            f"(from {result.low:.4g} to {result.high:.4g} over {len(crossing)} seeds)."
        )
        if len(crossing) < len(by_seed):
            verdict += (
                f" For {len(by_seed) - len(crossing)} more seeds both ends are on one side: widen --between."
            )
    else:
        sides = {"stable" if bracket.low_is_stable else "unstable" for bracket in by_seed.values()}
        verdict = (
            f"No threshold: both ends are on one side. {key} = {low:g} and {high:g} are both "
            f"{' or, for other seeds, '.join(sorted(sides))}. Widen --between."
        )
    seeds = [{"seed": seed, **bracket._asdict()} for seed, bracket in by_seed.items()]
    return Record(result, verdict=verdict, seeds=seeds)
