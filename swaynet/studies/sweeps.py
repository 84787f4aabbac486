"""Sweeps: a grid of scenarios, times seeds."""

from collections.abc import Iterable, Mapping, Sequence

from swaynet.comparison.selection import Keys, find_keys
from swaynet.comparison.sweep_answer import SweepAnswer
from swaynet.engine.control.session import Progress
from swaynet.engine.scripting.simulation import Setup
from swaynet.evaluation.arms import ArmsLike
from swaynet.evaluation.cluster import Cluster
from swaynet.evaluation.evaluator import Evaluator
from swaynet.evaluation.results import DERIVED, require_courses, require_metrics
from swaynet.evaluation.spans import SpanLike, judged_during
from swaynet.evaluation.tuning import plan_tuning
from swaynet.primitives.arguments import Folder, as_count
from swaynet.primitives.errors import InputError
from swaynet.records.run import RunLike, open_run
from swaynet.scenarios.scenario import ScenarioLike, load
from swaynet.tables.goals import UNMET, GoalsLike, Objective, parse_goals


def sweep(
    scenario: ScenarioLike | None = None,
    vary: Mapping[str, Iterable[object]] | None = None,
    seeds: int = 1,
    out: Folder | None = None,
    *,
    arms: ArmsLike = None,
    workers: int | None = None,
    cluster: Cluster = None,
    goal: GoalsLike = None,
    metric: str | Sequence[str] | None = None,
    during: SpanLike = None,
    best_over: Keys = None,
    tune_seeds: int | None = None,
    setup: Setup | None = None,
    start: RunLike | None = None,
    at: float | None = None,
    engine: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> SweepAnswer:
    """Runs every combination of some values, for several seeds.

    The same call on the same `out` does only the runs that are missing or failed.
    Runs keep no event log unless `record.events` was changed with `Scenario.set`.

    Args:
        scenario: a scenario, a file, a preset's name or a dict.
        vary: dotted keys, each with its values. "setup.NAME" is the parameter NAME of `setup`.
            "ARM:KEY" varies in that arm alone.
        seeds: how many, counted up from the scenario's own.
        out: the folder. By default the results stay in memory.
        arms: names, each with a dict of changes, or a TOML file with a table for each. Every arm runs
            with the varied values, and the results get a column `arm`.
        workers: how many processes. By default one for each core.
        cluster: a Dask scheduler's address, or a client, in their place.
        goal: such as "worst_accuracy>=0.9", or a list of which all must hold. It adds `goal_met`, and the
            time, steps, messages and bits after which it stayed met.
        metric: the metric, or a list of them, that tables and plots show. The first says what is best.
        during: a start and an end, of which either may be None. A metric is then its worst value in that
            span, and a goal must hold throughout it. `time_unmet` says for how long it did not.
        best_over: a varied key, or several, at whose best value tables and plots show each cell.
        tune_seeds: how many further seeds choose those values, so that only the best run on `seeds`. With 0,
            half of `seeds` choose. By default 0, or 2 for a choice by a test score, which these runs take
            on a tenth of the training rows.
        setup: called with each run's `Simulation` before it starts. A generator becomes a process.
            The numbers in a dict that it returns become columns.
        start, at: a run, and a time in it. Each cell is then a branch, as from `resume`. A `scenario` is
            needed only for your own code, or for changes that all cells share.
        engine: "simpy" or "compiled". By default the fastest that can run each cell.
        force: replace the sweep in `out`.
        progress: called now and then with the share that is done.

    Returns:
        The sweep. Print it for the verdict and each cell's means, or read its `results`.

    >>> import swaynet as sw
    >>> vary = {"network.loss": [0, 0.5]}
    >>> done = sweep(sw.load("ring").set({"steps": 10}), vary, seeds=2, goal="dropped<=100", workers=1)
    >>> done.results.select("network.loss", "seed", "goal_met").rows()
    [(0.0, 0, True), (0.0, 1, True), (0.5, 0, False), (0.5, 1, False)]
    """
    goals = parse_goals(goal)
    metrics = [] if metric is None else list(metric) if isinstance(metric, list | tuple) else [metric]
    named = {Objective.parse(text).metric: "metric" for text in metrics}
    named |= {one.metric: "goal" for one in goals}
    if scenario is None and start is not None and during is not None:
        scenario = open_run(start).scenario
    scenario = None if scenario is None else judged_during(load(scenario), during)
    evaluator = Evaluator(
        scenario,
        seeds,
        setup=setup,
        start=start,
        at=at,
        engine=engine,
        workers=workers,
        cluster=cluster,
        progress=progress,
    )
    grid = evaluator.grid({} if vary is None else vary, arms)
    tuned = find_keys(best_over, list(grid.labels), "best_over")
    tune_seeds = None if tune_seeds is None else as_count(tune_seeds, "tune_seeds", least=0)
    for name in (one.metric for one in goals if one.metric in (*DERIVED, UNMET)):
        raise InputError(
            f"`goal`: {name} follows from a goal. For a deadline, end the runs there with until."
        )
    measured = {name: named[name] for name in named if name not in (*DERIVED, UNMET)}
    evaluator.require_metrics(measured, grid.changes)
    with evaluator.storing(
        out,
        force,
        goals=None if goal is None else list(map(str, goals)),
        metrics=None if metric is None else metrics,
        best_over=None if best_over is None else tuned,
        tune_seeds=tune_seeds,
        notes=[*evaluator.notes, *grid.notes],
    ) as folder:
        asked = folder.questions()
        if tune_seeds and not asked["best_over"]:
            raise InputError("`tune_seeds`: there is nothing to tune. Name a varied key with `best_over`.")
        folder.marker["tuning"] = plan_tuning(grid, asked, is_new=bool(tuned))
        evaluator.fill(grid)
        try:
            require_metrics(named, folder.results.values())
            require_courses(measured, folder.results.values())
        except InputError:
            folder.marker |= {"goals": None, "metrics": None}  # the runs are kept for the next call
            raise
        finally:
            folder.finish()
    return folder.sweep
