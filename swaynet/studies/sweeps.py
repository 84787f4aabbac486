"""Sweeps: a grid of scenarios, times seeds."""

import contextlib
import functools
import math
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, NamedTuple

from swaynet.engine.recorder import INCOMPLETE
from swaynet.engine.scheduler import choose_engine
from swaynet.engine.session import Folder, Progress, Session
from swaynet.engine.simulation import Simulation
from swaynet.primitives.errors import InputError
from swaynet.records.store import MemoryStore
from swaynet.records.sweep import Sweep
from swaynet.scenarios.building.model import build
from swaynet.scenarios.plain import users_objects
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load
from swaynet.studies.grid import Grid, run_name
from swaynet.studies.ledger import Ledger
from swaynet.studies.workers import Workers

Setup = Callable[[Simulation], Any]


class _Task(NamedTuple):
    name: str
    cell: tuple[int, ...]
    seed: int


def sweep(
    scenario: ScenarioLike,
    vary: Mapping[str, Iterable[Any]] | None = None,
    seeds: int = 1,
    out: Folder | None = None,
    *,
    workers: int | None = None,
    cluster: Any = None,
    target_gap: float | None = None,
    setup: Setup | None = None,
    engine: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Runs every combination of the values in `vary`, with `seeds` seeds from the scenario's own.

    The same call on the same `out` does only the runs that are missing or failed. `cluster` is a Dask
    scheduler's address or a client. `setup` is called with each run's `Simulation` before it starts.
    Runs keep no event log unless `record.events` was changed with `Scenario.set`.

    >>> done = sweep(load("ring").set({"steps": 10}), {"network.loss": [0, 0.5]}, seeds=2, workers=1)
    >>> done.results.select("network.loss", "seed").rows()
    [(0.0, 0), (0.0, 1), (0.5, 0), (0.5, 1)]
    """
    pool, base = Workers(workers, cluster), _without_log(load(scenario))
    if target_gap is not None and not 0 < target_gap < math.inf:
        raise InputError(f"--target-gap: got {target_gap}. Give a gap above 0.")
    grid, files = Grid.of(base, vary or {}, seeds).validated(engine, scripted=setup is not None)
    seed_range = range(base.settings.seed, base.settings.seed + seeds)
    shared_code = [*users_objects(base.to_dict()), *filter(None, [setup])]
    ledger = Ledger(grid, seed_range, files, shared_code, target_gap, out, force)
    # Seed by seed, so that a sweep that is cut short has a little of every cell.
    named = ((cell, seed) for seed in seed_range for cell in grid.cells)
    wanted = [_Task(run_name(grid.labels_of(cell), seed), cell, seed) for cell, seed in named]
    tasks = [task for task in wanted if not ledger.has(task.name)]

    work = functools.partial(_perform, grid, setup, engine)
    done = len(wanted) - len(tasks)
    try:
        for task, outcome in pool.perform(work, tasks, shared_code + users_objects(grid.values)):
            ledger.add(task.name, outcome)
            done += 1
            if progress is not None:
                progress(done / len(wanted))
        ledger.save("finished")
    except BaseException:
        if done:
            with contextlib.suppress(OSError):
                ledger.save(INCOMPLETE)
        raise
    finally:
        stored = ledger.close()
    return Sweep(stored)


def _without_log(scenario: Scenario) -> Scenario:
    """A file's `events = "all"` is the default for single runs, and is no request for hundreds of logs."""
    asked = scenario.settings.record.events != "all" or {"record", "record.events"} & scenario.changed_keys
    return scenario if asked else scenario.set({"record.events": "off"})


def _perform(grid: Grid, setup: Setup | None, engine: str | None, task: _Task) -> dict[str, bytes]:
    scenario, store = grid.scenario_of(task.cell).set({"seed": task.seed}), MemoryStore()
    if setup is None:
        model = build(scenario)
        Session(model, choose_engine(engine, model, scripted=False), store).advance()
    else:
        simulation = Simulation(scenario, store=store)
        process = setup(simulation)
        if isinstance(process, Generator):
            simulation.env.process(process)
        simulation.run()
    return store.files
