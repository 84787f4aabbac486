"""The one way to make many runs: changes and seeds go in, and summaries and rows of metrics come out."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from swaynet.engine.control.session import Progress
from swaynet.engine.scripting.simulation import Setup
from swaynet.evaluation.arms import ArmsLike, read_arms
from swaynet.evaluation.branches import BranchPoint
from swaynet.evaluation.cluster import Cluster
from swaynet.evaluation.grid import Grid
from swaynet.evaluation.labels import code_in, untuned
from swaynet.evaluation.results import (
    AT_THE_END,
    Result,
    is_usual_metric,
    no_course,
    require_metrics,
    result_of,
)
from swaynet.evaluation.runner import Runner
from swaynet.evaluation.sweep_folder import SweepFolder
from swaynet.evaluation.time_budget import TimeBudget
from swaynet.evaluation.trials import Baseline, Failure, Observer, Output, Trial
from swaynet.evaluation.workers import Keep, Workers
from swaynet.primitives.arguments import Folder, as_count, as_function
from swaynet.primitives.errors import InputError, UserCodeError
from swaynet.primitives.limits import MAX_SWEEP_RUNS
from swaynet.primitives.wording import counted
from swaynet.records.run import Run, RunLike
from swaynet.records.store import MemoryStore
from swaynet.records.sweep import FAILED
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load

_KEPT_FILES = ("summary.json", "metrics.parquet")


class Evaluator:
    """Runs a scenario with changes, and makes no run twice.

    A change is a dict of dotted keys, as `Scenario.set` takes it. "setup.NAME" is a parameter of `setup`.
    Runs keep no event log unless `record.events` was changed with `Scenario.set`, and `notes` says so.

    Args:
        scenario: a scenario, a file, a preset's name or a dict.
        seeds: how many, counted up from the scenario's own.
        budget: the most runs to make, or a `TimeBudget`, whose runs are made in this process.
        setup, start, at, engine, workers, cluster: as for `sweep`.
        progress: is called with the share of `expected_runs` that is done, or of all that were asked for.
        script: a stored run whose script's changes are made again in each run.
        adds_faults: the changes are new faults, so a seed's runs share the time before those begin.
        observe: is called with each run where it is made. What it returns is the result's `observed`.

    >>> evaluator = Evaluator(load("ring").set({"steps": 10}), seeds=2, workers=1)
    >>> calm, cut = evaluator.evaluate([{}, {"network.loss": 1}])
    >>> [result.numbers["dropped"] for result in (*calm, *cut)]
    [0, 0, 550, 550]
    """

    def __init__(
        self,
        scenario: ScenarioLike | None,
        seeds: int = 1,
        *,
        budget: int | TimeBudget = MAX_SWEEP_RUNS,
        setup: Setup | None = None,
        start: RunLike | None = None,
        at: float | None = None,
        engine: str | None = None,
        workers: int | None = None,
        cluster: Cluster = None,
        progress: Progress | None = None,
        script: Run | None = None,
        adds_faults: bool = False,
        observe: Observer | None = None,
    ) -> None:
        self.workers, self._progress = Workers(workers, cluster), as_function(progress, "progress")
        self._clock = budget if isinstance(budget, TimeBudget) else None
        self.most_runs = as_count(MAX_SWEEP_RUNS if self._clock else budget, "budget", most=MAX_SWEEP_RUNS)
        if start is not None:
            if setup is not None:
                raise InputError(
                    "setup: a script cannot begin in the middle of a run. Leave out setup or start."
                )
            point, self._source = BranchPoint.of(start, at, scenario)
            base, self.notes = point.scenario, list[str]()
        elif scenario is None or at is not None:
            raise InputError(
                "`start`: no run is given to branch from. Give one, or else a scenario and no `at`."
            )
        else:
            point, self._source = None, MemoryStore()
            base, self.notes = _without_log(load(scenario))
        self.baseline = Baseline(
            base, as_function(setup, "setup"), engine, point, script, adds_faults, observe
        )
        self.seeds = range(base.settings.seed, base.settings.seed + as_count(seeds, "seeds"))
        self.expected_runs = 0
        self._results: dict[str, Result] = {}
        self._errors: dict[str, Exception] = {}
        self._asked: dict[str, Change] = {}  # it keeps alive the objects that names know by their address
        self._has_files = False
        self._folder: SweepFolder | None = None
        self._stored_code: list[Change] = []

    @property
    def room(self) -> int:
        """For how many more changes the budget of runs has room, each with all seeds."""
        return self.runs_left // len(self.seeds)

    @property
    def runs_left(self) -> int:
        return self.most_runs - len(self._asked)

    def evaluate(self, changes: Sequence[Change], seeds: range | None = None) -> list[list[Result]]:
        """Returns each change's results, in order of seed. While `storing`, all must have the same keys."""
        seeds = seeds or self.seeds
        if not changes:
            return []
        self.check(changes[0])
        if self._folder is None:
            results = self.run([Trial.of(change, seed) for seed in seeds for change in changes])
        else:
            results = self.fill(Grid.listing(self.baseline, changes, seeds, self._stored_code))
            self._stored_code += [one for one in changes if any(map(code_in, one, one.values()))]
            for result in (result for result in results if result.status == FAILED):
                raise InputError(f"A run failed: {result.failure}. The same command tries it again.")
        return [results[place :: len(changes)] for place in range(len(changes))]

    def run(self, trials: Sequence[Trial], within: float = math.inf) -> list[Result]:
        """Returns the results of trials that no folder is to hold. A run that fails raises its error.

        With a `TimeBudget` each may take `within` seconds, and one that does not fit raises OutOfTime.
        """

        def keep(trial: Trial, outcome: Output | Failure) -> None:
            if isinstance(outcome, Output):
                self._keep(trial, outcome)
            elif self.baseline.users_code([trial.changes]):
                raise UserCodeError(outcome.details or outcome.message)
            else:
                raise InputError(outcome.message)

        missing = self._missing(trials, self._results)
        if self._clock is None:
            self.workers.make(Runner(self.baseline), missing, self._reporting(keep, len(missing)))
        else:
            for trial in missing:
                self._on_the_clock(self._clock, trial, within)
        return [self._results[trial.name] for trial in trials]

    def result(self, changes: Change, draw: int = 0, within: float = math.inf) -> Result:
        """Returns the result of one change with the first seed, as `run` does."""
        return self.run([Trial.of(changes, self.seeds[0], draw)], within)[0]

    def prepare(self, changes: Iterable[Change], draws: Sequence[int] = (0,)) -> None:
        """Makes runs that `result` will be asked for, where a `TimeBudget` goes further side by side."""
        if self._clock is not None and self._clock.at_once > 1:
            trials = [Trial.of(change, self.seeds[0], draw) for change in changes for draw in draws]
            missing = self._missing(trials, self._results)
            for trial, output in self._clock.make_side_by_side(self.baseline, missing):
                self._keep(trial, output)

    @contextmanager
    def storing(self, out: Folder | None, force: bool = False, **questions: object) -> Iterator[SweepFolder]:
        """Keeps the runs of `evaluate` and `fill` as a sweep in `out`, and takes those that are there."""
        if not self._has_files:
            self.check({})  # `force` must know the files that it has to spare
        sources = [*self.baseline.scenario.sources, *map(str, filter(None, [self._source.folder]))]
        with SweepFolder(out, sources, force, **questions) as self._folder:
            try:
                yield self._folder
            finally:
                self._folder = None

    def fill(self, grid: Grid) -> list[Result]:
        """Makes the grid's runs that the folder lacks. Returns all, seed by seed, with any that failed.

        If the folder plans tuning runs, those come first, and only the best cells run on the seeds.
        """
        folder = self._folder
        assert folder is not None, "it needs `storing`"
        grid = folder.request(grid)
        baseline, samples = folder.samples(grid)
        self.workers.make(Runner(baseline), samples, folder.require_same)
        if not (tuning := folder.marker["tuning"]):
            return self._store(folder, grid.baseline, grid.trials())
        trials = grid.trials(range(*tuning["seeds"]), tuning["changes"])
        choices = {untuned(labels, folder.marker["best_over"]) for labels in grid.cell_labels}
        self.expected_runs = len(trials) + len(choices) * len(grid.seeds)
        self._store(folder, grid.baseline, trials)
        baseline, trials = grid.baseline, []
        for cell in folder.winners(grid):
            baseline = baseline.carrying(cell.baseline.scenario.carried)
            trials += cell.trials()
        return self._store(folder, baseline, sorted(trials, key=lambda trial: trial.seed))

    def grid(self, vary: Mapping[str, Iterable[object]], arms: ArmsLike = None) -> Grid:
        """Returns every combination of some keys' values in each arm, each checked as by `check`."""
        grid = Grid.of(self.baseline, vary, self.seeds, read_arms(arms))
        self.baseline, self._has_files = grid.baseline, True
        return grid

    def check(self, changes: Change) -> Model:
        """Returns a change's model, or refuses it. From then on its input files go to the workers."""
        model = self.baseline.checked_model(changes, self.seeds[0])
        self.baseline, self._has_files = self.baseline.carrying(model.files), True
        return model

    def require_metrics(self, wanted: Mapping[str, str], changes: Iterable[Change]) -> None:
        """Looks for metrics in one step of each change, so that a misspelt name does not cost the study.

        `wanted` gives the argument that names each.
        """
        for name in wanted.keys() & AT_THE_END if self.baseline.scenario.settings.record.during else ():
            raise no_course(name, wanted[name], ["error", "worst_gap", "worst_accuracy"])
        unusual = {name: argument for name, argument in wanted.items() if not is_usual_metric(name)}
        if unusual and self.baseline.setup is None:
            runner = Runner(Baseline(self.baseline.scenario, engine=self.baseline.engine))

            def first_steps() -> Iterator[Result]:
                for change in changes:
                    with suppress(Exception, SystemExit):  # its whole run will fail too, and be recorded
                        yield _result(runner.prepare(Trial.of(change | {"steps": 1}, self.seeds[0])).make())

            require_metrics(unusual, first_steps())

    def require_room(self, changes: int, what: str, otherwise: str) -> None:
        """Refuses to begin `what` if it takes more changes than the budget has room for."""
        if changes > self.room:
            seeds = len(self.seeds)
            raise InputError(
                f"`budget`: {what} for {counted(seeds, 'seed')} takes {changes * seeds:,} runs, "
                f"and the budget is {self.most_runs:,}. Give more, or {otherwise}."
            )

    def _store(self, folder: SweepFolder, baseline: Baseline, trials: Sequence[Trial]) -> list[Result]:
        missing = self._missing(trials, folder.results)
        start, checkpoints = baseline.start, folder.checkpoints if self.workers.cluster is None else None
        history = start.fork.history(baseline.engine, self._source) if start and missing else None
        runner = Runner(baseline, checkpoints=checkpoints, history=history)
        self.workers.make(runner, missing, self._reporting(folder.add, len(missing)))
        return [folder.results[trial.name] for trial in trials]

    def _missing(self, trials: Sequence[Trial], known: Mapping[str, Result]) -> list[Trial]:
        """Counts the trials against the budget, and returns each that has no result yet."""
        # Runs from a folder count too, so that a search that is resumed takes the same path.
        self._asked |= {trial.name: trial.changes for trial in trials}
        if len(self._asked) > self.most_runs:
            raise InputError(f"`budget`: the study takes over {counted(self.most_runs, 'run')}. Give more.")
        return list({trial.name: trial for trial in trials if trial.name not in known}.values())

    def _keep(self, trial: Trial, output: Output) -> None:
        self._results[trial.name] = _result(output)

    def _reporting(self, keep: Keep, missing: int) -> Keep:
        def keep_and_report(trial: Trial, outcome: Output | Failure) -> None:
            nonlocal missing
            keep(trial, outcome)
            missing -= 1
            if self._progress is not None:
                asked = len(self._asked)
                self._progress(min((asked - missing) / (self.expected_runs or asked), 1))

        return keep_and_report

    def _on_the_clock(self, clock: TimeBudget, trial: Trial, within: float) -> None:
        if trial.name not in self._errors:
            try:
                return self._keep(trial, clock.make(self.baseline, trial, within))
            except (InputError, UserCodeError) as error:
                self._errors[trial.name] = error
        raise self._errors[trial.name]


def _result(output: Output) -> Result:
    store = MemoryStore({name: output.files[name] for name in _KEPT_FILES})
    return result_of(Run(store), lambda: store, observed=output.observed)


def _without_log(scenario: Scenario) -> tuple[Scenario, list[str]]:
    """Turns the log off, unless it was asked for. Also returns the note that is owed for that, if any.

    A file's `events = "all"` is meant for single runs, and every stored scenario has it.
    """
    record = scenario.settings.record
    if record.events != "all" or {"record", "record.events"} & scenario.changed_keys:
        return scenario, []
    note = (
        'The runs keep no event log, although the scenario says events = "all". To keep one for each, add '
        '`record.events="all"` (in Python, with Scenario.set).'
    )
    return scenario.set({"record.events": "off"}), [note] if "events" in record.model_fields_set else []
