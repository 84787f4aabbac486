"""Makes one trial's run, in memory, in whichever process it is asked to."""

import copy
import json
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np

from swaynet.engine.checkpoints.loading import History, serves
from swaynet.engine.checkpoints.saving import keep_checkpoints
from swaynet.engine.control.session import Progress, Session
from swaynet.engine.reruns import plan_changes
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.engine.scripting.simulation import Launch, Setup, Simulation, run_script
from swaynet.evaluation.branches import SharedPast
from swaynet.evaluation.checkpoints import SweepCheckpoints
from swaynet.evaluation.labels import SETUP
from swaynet.evaluation.results import RETURNED
from swaynet.evaluation.trials import SCRIPT, Baseline, LiveRun, Output, Trial
from swaynet.metrics import overflowed
from swaynet.primitives.ticks import to_ticks
from swaynet.records.overflows import note_overflows
from swaynet.records.store import MemoryStore, strict_json
from swaynet.scenarios.building.model import build, depends_on_seed
from swaynet.scenarios.model import Model

_BYTES_OF_KEPT_MODELS = 64 * 2**20
_BYTES_OF_AN_ARC = 200
_SEEDS_BETWEEN_DRAWS = 1_000_003


class ReadyRun(NamedTuple):
    """A run that is set up, and the call that makes it. Under a setup, its session is the script's own."""

    session: Session | None
    make: Callable[[], Output]


@dataclass
class Runner:
    """Makes trials of a baseline. `history` is the state at which its branches leave the stored run.

    With `keeps_models`, a model that no seed changes is built once for the trials that share their changes.
    """

    baseline: Baseline
    threads: int | None = 1
    checkpoints: SweepCheckpoints | None = None
    history: History | None = None
    keeps_models: bool = False
    _models: dict[int, bytes] = field(default_factory=dict)
    _room: int = _BYTES_OF_KEPT_MODELS
    _past: SharedPast = field(default_factory=SharedPast)

    def prepare(self, trial: Trial, progress: Progress | None = None) -> ReadyRun:
        baseline, store = self.baseline, MemoryStore()
        if baseline.setup is not None:
            scenario = baseline.scenario_of(trial.changes, trial.seed)
            simulation = Simulation(scenario, progress=progress, threads=self.threads, launch=Launch(store))
            return ReadyRun(None, partial(self._make_with_setup, trial, baseline.setup, simulation, store))
        session = self._session(trial, self._model(trial), store, progress)
        if history := self._past_of(trial, session):
            history.resume(session)
        keep_checkpoints(session, self.checkpoints and partial(self.checkpoints.save, trial.name))
        return ReadyRun(session, partial(self._make, trial, session, store))

    def _make(self, trial: Trial, session: Session, store: MemoryStore) -> Output:
        def variant(adjust: Callable[[Model], Model]) -> Session:
            return self._session(trial, adjust(self._model(trial)), MemoryStore(), None)

        observed = self.baseline.observe and self.baseline.observe(LiveRun(session, variant))
        session.advance()
        if self.checkpoints:
            self.checkpoints.remove(trial.name)
        return Output(store.files, observed)

    def _make_with_setup(
        self, trial: Trial, setup: Setup, simulation: Simulation, store: MemoryStore
    ) -> Output:
        given = {key.removeprefix(SETUP): to for key, to in trial.changes.items() if key.startswith(SETUP)}
        # A copy, so that a script which changes a list that it is given does not change the next run.
        session, returned = run_script(setup, simulation, **copy.deepcopy(given))
        if returned is not None:
            store.write("summary.json", _with_returned(store.files["summary.json"], returned))
        return self._make(trial, session, store)

    def _session(self, trial: Trial, model: Model, store: MemoryStore, progress: Progress | None) -> Session:
        baseline, engine = self.baseline, choose_engine(self.baseline.engine)
        if trial.draw:
            model = replace(model, seed=(model.seed + trial.draw * _SEEDS_BETWEEN_DRAWS) % 2**63)
        if baseline.start:
            branch = baseline.start.branch(trial.changes, trial.seed)
            return branch.session(model, engine, store, progress=progress, threads=self.threads)
        script = None if SCRIPT in trial.changes else baseline.script
        session = Session(
            model, engine, store, scripted=bool(script), progress=progress, threads=self.threads
        )
        if script:
            plan_changes(session, script, baseline.scenario_of(trial.changes, trial.seed))
        return session

    def _past_of(self, trial: Trial, session: Session) -> History | None:
        """Returns the latest state that spares the run time: its own from before a kill, or a shared one."""
        baseline = self.baseline
        if own := self.checkpoints and self.checkpoints.history(trial.name, session):
            return own
        starts = (fault["at"] for fault in trial.changes.values() if isinstance(fault, dict))
        if baseline.adds_faults and not trial.draw and (tick := to_ticks(min(starts, default=0))):
            return self._past.history(baseline.scenario, tick, trial.seed, baseline.engine)
        return self.history if self.history and serves(self.history.checkpoint, session) else None

    def _model(self, trial: Trial) -> Model:
        carried = self.baseline.scenario.carried
        if (packed := self._models.get(id(trial.changes))) is not None:
            kept = pickle.loads(packed)
            files = {path: carried[path] for path in kept.filled_in["inputs"]}
            return replace(
                kept, seed=trial.seed, filled_in=kept.filled_in | {"seed": trial.seed}, files=files
            )
        model = build(scenario := self.baseline.scenario_of(trial.changes, trial.seed))
        # A large model is not copied only to be found too large.
        fits = self.keeps_models and _BYTES_OF_AN_ARC * model.network.graph.arc_count < self._room
        if fits and not (self.baseline.start or depends_on_seed(scenario) or model.files.keys() - carried):
            packed = self._models[id(trial.changes)] = pickle.dumps(replace(model, files={}))
            self._room -= len(packed)
        return model


def _with_returned(summary_file: bytes, returned: object) -> bytes:
    """Returns the summary with what `setup` returned: a dict's numbers, or one number named `returned`."""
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
    return strict_json(summary).encode()
