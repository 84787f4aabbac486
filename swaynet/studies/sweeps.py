"""Sweeps: a grid of scenarios, times seeds."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from swaynet.comparison.selection import Keys, find_keys
from swaynet.engine.control.session import Progress
from swaynet.engine.scripting.simulation import Setup
from swaynet.primitives.arguments import Folder, as_function, as_number
from swaynet.primitives.errors import InputError
from swaynet.records.run import RunLike
from swaynet.records.sweep import Sweep
from swaynet.scenarios.scenario import ScenarioLike, load
from swaynet.studies.branches import Start
from swaynet.studies.grid import Grid
from swaynet.studies.results import DERIVED
from swaynet.studies.runner import require_metrics, require_metrics_early, run_missing, without_log
from swaynet.studies.sweep_folder import SweepFolder
from swaynet.studies.workers import Workers
from swaynet.tables.goals import GoalsLike, Objective, parse_goals


def sweep(
    scenario: ScenarioLike | None = None,
    vary: Mapping[str, Iterable[Any]] | None = None,
    seeds: int = 1,
    out: Folder | None = None,
    *,
    workers: int | None = None,
    cluster: Any = None,
    target_gap: float | None = None,
    goal: GoalsLike = None,
    metric: str | Sequence[str] | None = None,
    best_over: Keys = None,
    setup: Setup | None = None,
    start: RunLike | None = None,
    at: float | None = None,
    engine: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Runs every combination of some values, for several seeds.

    The same call on the same `out` does only the runs that are missing or failed.
    Runs keep no event log unless `record.events` was changed with `Scenario.set`.

    Args:
        scenario: a scenario, a file, a preset's name or a dict.
        vary: dotted keys, each with its values. "setup.NAME" is the parameter NAME of `setup`.
        seeds: how many, counted up from the scenario's own.
        out: the folder. By default the results stay in memory.
        workers: how many processes. By default one for each core.
        cluster: a Dask scheduler's address, or a client, in their place.
        target_gap: adds the time, steps and messages after which the gap stayed within it.
        goal: such as "worst_accuracy>=0.9", or a list of which all must hold. It adds `goal_met`, and the
            time, steps, messages and bits after which it stayed met.
        metric: the metric, or a list of them, that tables and plots show. The first says what is best.
        best_over: a varied key, or several, at whose best value tables and plots show each cell.
        setup: called with each run's `Simulation` before it starts. A generator becomes a process.
            The numbers in a dict that it returns become columns.
        start, at: a run, and a time in it. Each cell is then a branch, as from `resume`. A `scenario` is
            needed only for your own code, or for changes that all cells share.
        engine: "simpy" or "compiled". By default the fastest that can run each cell.
        force: replace the sweep in `out`.
        progress: called now and then with the share that is done.

    >>> vary = {"network.loss": [0, 0.5]}
    >>> done = sweep(load("ring").set({"steps": 10}), vary, seeds=2, goal="dropped<=100", workers=1)
    >>> done.results.select("network.loss", "seed", "goal_met").rows()
    [(0.0, 0, True), (0.0, 1, True), (0.5, 0, False), (0.5, 1, False)]
    """
    pool, goals = Workers(workers, cluster), parse_goals(goal)
    target = None if target_gap is None else as_number(target_gap, "--target-gap", above=0)
    metrics: list[Any] = (
        list(metric) if isinstance(metric, list | tuple) else [] if metric is None else [metric]
    )
    named = {Objective.parse(text).metric: "--metric" for text in metrics} | {
        one.metric: "--goal" for one in goals
    }
    as_function(progress, "progress")
    if start is None and (scenario is None or at is not None):
        raise InputError("--from: no run is given to branch from. Give one, or else a scenario and no --at.")
    if start is not None and setup is not None:
        raise InputError("setup: a script cannot begin in the middle of a run. Leave out setup or start.")
    fork, source = (None, None) if start is None else Start.of(start, at, scenario)
    base, notes = (fork.scenario, []) if fork else without_log(load(cast(ScenarioLike, scenario)))
    grid = Grid.of(base, {} if vary is None else vary, seeds, as_function(setup, "setup"), engine, fork)
    tuned = find_keys(best_over, list(grid.labels), "--best-over")
    if tuned and len(grid.seeds) < 2:
        raise InputError("--best-over: one seed cannot both choose and report. Give --seeds 2 or more.")
    for name in (one.metric for one in goals if one.metric in DERIVED):
        raise InputError(
            f"--goal: {name} follows from a goal. For a deadline, end the runs there with until."
        )
    require_metrics_early({name: option for name, option in named.items() if name not in DERIVED}, grid)
    questions = {
        "target_gap": target,
        "goals": None if goal is None else list(map(str, goals)),
        "metrics": None if metric is None else metrics,
        "best_over": None if best_over is None else tuned,
        "notes": notes,
    }
    sources = [*grid.scenario.sources, *([str(source.folder)] if source and source.folder else ())]
    with SweepFolder(out, sources, force, **questions) as folder:
        run_missing(folder.request(grid), folder, pool, progress, source)
        try:
            require_metrics(named, folder.rows.values())
        except InputError:
            folder.marker |= {"goals": None, "metrics": None}  # the runs are kept for the next call
            raise
        finally:
            folder.save("finished")
    return folder.sweep
