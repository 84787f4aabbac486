"""Doing the runs of a grid."""

import copy
import json
import pickle
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from swaynet.engine.checkpoints.loading import History, serves
from swaynet.engine.checkpoints.saving import keep_checkpoints
from swaynet.engine.control.session import Session
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.engine.scripting.simulation import Launch, Setup, Simulation, run_script
from swaynet.metrics import overflowed
from swaynet.records.overflows import note_overflows
from swaynet.records.run import Run
from swaynet.records.store import MemoryStore, Store, strict_json
from swaynet.scenarios.building.model import build, depends_on_seed
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario
from swaynet.studies.batches import Failure, attempt
from swaynet.studies.drafts import Drafts
from swaynet.studies.grid import Cell, Grid
from swaynet.studies.labels import run_name
from swaynet.studies.results import RETURNED, Row, is_usual_metric, row_of
from swaynet.studies.sweep_folder import SweepFolder
from swaynet.studies.workers import Workers
from swaynet.tables.goals import require_metric

_BYTES_OF_KEPT_MODELS = 64 * 2**20


class _Task(NamedTuple):
    name: str
    cell: Cell
    seed: int


def run_missing(
    grid: Grid,
    folder: SweepFolder,
    pool: Workers,
    progress: Callable[[float], None] | None,
    source: Store | None = None,
) -> None:
    """Does those runs that the folder lacks. `source` has the files of the run that the grid starts from."""
    samples = {
        one.name: (cell, _Task(one.name, cell.cells[0], one.seed)) for one, cell in folder.samples(grid)
    }
    with pool.perform(partial(_made_again, samples), list(samples), grid.users_code) as outcomes:
        for name, outcome in outcomes:
            folder.require_same(name, outcome)
    # Seed by seed, so that a sweep that is cut short has a little of every cell.
    cells = [(cell, grid.labels_of(cell)) for cell in grid.cells]
    wanted = [_Task(run_name(labels, seed), cell, seed) for seed in grid.seeds for cell, labels in cells]
    tasks = [task for task in wanted if task.name not in folder.rows]
    history = grid.start.fork.history(grid.engine, source) if grid.start and tasks else None
    runner = _Runner(grid, folder.drafts if pool.cluster is None else None, history)
    with pool.perform(runner, tasks, grid.users_code) as outcomes:
        for done, (task, outcome) in enumerate(outcomes, len(wanted) - len(tasks) + 1):
            folder.add(task.name, outcome)
            if progress is not None:
                progress(done / len(wanted))


def without_log(scenario: Scenario) -> tuple[Scenario, list[str]]:
    """Turns the log off, unless it was asked for. Also returns the note that is owed for that, if any.

    A file's `events = "all"` is meant for single runs, and every stored scenario has it.
    """
    record = scenario.settings.record
    if record.events != "all" or {"record", "record.events"} & scenario.changed_keys:
        return scenario, []
    note = (
        'The runs keep no event log, although the scenario says events = "all". To keep one for each, add '
        '--set record.events=all, or in Python .set({"record.events": "all"}).'
    )
    return scenario.set({"record.events": "off"}), [note] if "events" in record.model_fields_set else []


def run_in_memory(scenario: Scenario, engine: str | None = None) -> MemoryStore:
    model, store = build(scenario), MemoryStore()
    Session(model, choose_engine(engine), store, threads=1).advance()
    return store


def require_metrics(wanted: Mapping[str, str], rows: Iterable[Row]) -> None:
    """Refuses a metric that no row has. `wanted` gives the option that names each."""
    known: dict[str, Any] = {}
    for row in rows:
        known |= row.numbers
        if wanted.keys() <= known.keys():
            return
    for name, option in wanted.items() if known else ():
        require_metric(name, known, option)


def require_metrics_early(wanted: Mapping[str, str], grid: Grid) -> None:
    """Checks the metrics on one step of each cell, so that a misspelt name does not cost the sweep."""

    def first_step(cell: Cell) -> Run:
        return Run(run_in_memory(grid.scenario_of(cell, grid.seeds[0]).set({"steps": 1}), grid.engine))

    unusual = {name: option for name, option in wanted.items() if not is_usual_metric(name)}
    if unusual and grid.setup is None:
        runs = (attempt(first_step, cell) for cell in grid.cells)
        require_metrics(unusual, (row_of(run) for run in runs if not isinstance(run, Failure)))


class _Runner:
    """Gives a task's files. A model that no seed changes is built once, and each run gets a copy."""

    def __init__(self, grid: Grid, drafts: Drafts | None, history: History | None) -> None:
        self._grid, self._drafts, self._history = grid, drafts, history
        self._models: dict[Cell, bytes] = {}
        self._room = _BYTES_OF_KEPT_MODELS if len(grid.seeds) > 1 and not grid.users_code else 0

    def __call__(self, task: _Task) -> Mapping[str, bytes]:
        if self._grid.setup is not None:
            return _scripted_files(self._grid, self._grid.setup, task)
        grid, drafts, store = self._grid, self._drafts, MemoryStore()
        branch = grid.branch_of(task.cell, task.seed) if grid.start else None
        model = build(branch.scenario) if branch else self._model(task)
        engine = choose_engine(grid.engine)
        session = (branch.session if branch else Session)(model, engine, store, threads=1)
        if history := self._past_of(task, session):
            history.resume(session)
        keep_checkpoints(session, drafts and partial(drafts.save, task.name))
        session.advance()
        if drafts:
            drafts.remove(task.name)
        return store.files

    def _past_of(self, task: _Task, session: Session) -> History | None:
        """The latest state that spares this run time: its own from before a kill, or one that it shares."""
        if own := self._drafts and self._drafts.history(task.name, session):
            return own
        if self._grid.past:
            return self._grid.past.history(task.seed, self._grid.engine)
        return self._history if self._history and serves(self._history.checkpoint, session) else None

    def _model(self, task: _Task) -> Model:
        if task.cell in self._models:
            kept = pickle.loads(self._models[task.cell])
            files = {path: self._grid.scenario.carried[path] for path in kept.filled_in["inputs"]}
            return replace(kept, seed=task.seed, filled_in=kept.filled_in | {"seed": task.seed}, files=files)
        scenario = self._grid.scenario_of(task.cell, task.seed)
        model = build(scenario)
        # An arc takes about this many bytes, so a large model is not copied only to be found too large.
        if 200 * model.network.graph.arc_count < self._room and not depends_on_seed(scenario):
            self._models[task.cell] = pickle.dumps(replace(model, files={}))
            self._room -= len(self._models[task.cell])
        return model


def _made_again(samples: Mapping[str, tuple[Grid, _Task]], name: str) -> Mapping[str, bytes]:
    grid, task = samples[name]
    return _Runner(grid, None, None)(task)


def _scripted_files(grid: Grid, setup: Setup, task: _Task) -> Mapping[str, bytes]:
    store = MemoryStore()
    simulation = Simulation(grid.scenario_of(task.cell, task.seed), threads=1, launch=Launch(store))
    # A copy, so that a script which changes a list that it is given does not change the next run.
    _, returned = run_script(setup, simulation, **copy.deepcopy(grid.parameters_of(task.cell)))
    return store.files | ({} if returned is None else _with_returned(store.files["summary.json"], returned))


def _with_returned(summary_file: bytes, returned: Any) -> dict[str, bytes]:
    """The summary with what `setup` returned: a dict's numbers, or one number named `returned`."""
    named = returned if isinstance(returned, Mapping) else {RETURNED: returned}
    plain = {
        str(name): value.item() if isinstance(value, np.generic | np.ndarray) and value.size == 1 else value
        for name, value in named.items()
    }
    numbers = {
        name: value if value is None else int(value) if isinstance(value, int) else float(value)
        for name, value in plain.items()
        if value is None or isinstance(value, Real)
    }
    summary = json.loads(summary_file) | {RETURNED: numbers}
    if isinstance(returned, Mapping):
        summary["warnings"] += [
            f"setup returned {name!r}, which is no number and gets no column."
            for name in plain
            if name not in numbers
        ]
    note_overflows(summary, overflowed(numbers))
    return {"summary.json": strict_json(summary).encode()}
