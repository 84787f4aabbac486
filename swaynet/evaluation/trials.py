"""A trial is one run of a study: the baseline with some changes, and a seed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from swaynet.engine.control.session import Session
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.engine.scripting.simulation import Setup
from swaynet.evaluation.branches import BranchPoint
from swaynet.evaluation.labels import SETUP, code_in, identity_of, run_name
from swaynet.records.run import Run
from swaynet.scenarios.building.model import build
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.model import Model
from swaynet.scenarios.plain import users_objects
from swaynet.scenarios.scenario import Scenario
from swaynet.scenarios.serverless import unless_it_has_a_server

SCRIPT = "script"  # as a key of a change: the run is made without the changes of the baseline's `script`


class Trial(NamedTuple):
    """One run to make. A `draw` above 0 has other luck on the graph and the data of its seed."""

    name: str  # trials with one name give the same run
    changes: Change
    seed: int
    draw: int = 0

    @classmethod
    def of(cls, changes: Change, seed: int, draw: int = 0) -> Self:
        values = {key: identity_of(key, value) for key, value in changes.items()}
        return cls(f"{run_name(values, seed)}_{draw}", changes, seed, draw)


class Output(NamedTuple):
    """A trial's files, and what the baseline's observer returned."""

    files: Mapping[str, bytes]
    observed: object = None


class Failure(NamedTuple):
    """Why a trial has no output. `details` is the traceback."""

    message: str
    details: str = ""


class LiveRun(NamedTuple):
    """A trial in the process that makes it, for a study that needs more than its summary and metrics.

    The `session` is at its start, unless a setup has run it to its end. `variant` gives another, of the
    trial's model as a function has changed it.
    """

    session: Session
    variant: Callable[[Callable[[Model], Model]], Session]

    def finished(self) -> Run:
        self.session.advance()
        return self.session.finish()


Observer = Callable[[LiveRun], object]


@dataclass(frozen=True)
class Baseline:
    """What the trials of a study have in common. `Evaluator` describes the fields."""

    scenario: Scenario
    setup: Setup | None = None
    engine: str | None = None
    start: BranchPoint | None = None
    script: Run | None = None
    adds_faults: bool = False
    observe: Observer | None = None

    def scenario_of(self, changes: Change, seed: int) -> Scenario:
        """Returns the scenario with which a run begins. A branch makes its changes later."""
        if self.start:
            return self.start.branch(changes, seed).scenario
        scenario = self._changed(changes, seed)
        return scenario.set(idle) if (idle := unless_it_has_a_server(scenario)) else scenario

    def idle_keys(self, changes: Change, seed: int) -> list[str]:
        """Returns the keys in which a run leaves the server's name out, as it has none."""
        return [] if self.start else list(unless_it_has_a_server(self._changed(changes, seed)))

    def _changed(self, changes: Change, seed: int) -> Scenario:
        keys = [key for key in changes if not (key.startswith(SETUP) or (self.script and key == SCRIPT))]
        keys = [key for key in keys if changes[key] or not self.adds_faults]
        return self.scenario.set({key: changes[key] for key in keys} | {"seed": seed})

    def checked_model(self, changes: Change, seed: int) -> Model:
        """Builds a run's model, and refuses one that the engine cannot run."""
        model = build(self.scenario_of(changes, seed))
        choose_engine(self.engine, scripted=self.setup is not None)
        return model

    def carrying(self, files: Mapping[str, InputFile]) -> Self:
        """Returns it with these input files inside, so that workers need no disk."""
        has_them = files.keys() <= self.scenario.carried.keys()
        return self if has_them else replace(self, scenario=self.scenario.carrying(files))

    def users_code(self, changes: Iterable[Change]) -> list[object]:
        """Returns the user's objects and functions that take part in runs with these changes."""
        varied = {id(item): item for one in changes for key in one for item in code_in(key, one[key])}
        return [*users_objects(self.scenario.to_dict()), *filter(None, [self.setup]), *varied.values()]
