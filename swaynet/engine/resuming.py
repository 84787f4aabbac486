"""Going on from a stored run: to its end, beyond it, or with a change from some time on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self

from swaynet.engine.checkpoints.loading import History, newest_history
from swaynet.engine.checkpoints.saving import checkpoint_of, keep_checkpoints
from swaynet.engine.checkpoints.state import can_be_saved
from swaynet.engine.control.session import Progress, Session
from swaynet.engine.model_changes import why_outdated
from swaynet.engine.reruns import (
    branches_of,
    outlasts_the_agents,
    why_code_differs,
    why_not_repeatable,
    with_own_code,
)
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.engine.scripting.handles import Controls
from swaynet.engine.scripting.simulation import Launch, Setup, Simulation, run_script
from swaynet.primitives.arguments import Folder, as_function, as_time, refusal
from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import to_ticks, to_time
from swaynet.records.changes import Change, Moment, changes_in
from swaynet.records.checkpoints import checkpoint_bytes, read_checkpoint
from swaynet.records.processors import Processor, Processors
from swaynet.records.run import Run, RunLike
from swaynet.records.store import MemoryStore, Store, Writer
from swaynet.records.summary import ENDED_BY_ITSELF, has_live_script
from swaynet.records.writing import writer_at
from swaynet.scenarios.building.model import build
from swaynet.scenarios.live_changes import revise
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario, ScenarioLike

# These hold for the whole new run, as if it had had them from the start.
ENDS = ("steps", "until", "agents.algorithm.rounds")
WHOLE_RUN_KEYS = (*ENDS, "name", "record")


def resume(
    run: RunLike,
    changes: Mapping[str, Any] | None = None,
    *,
    at: float | None = None,
    out: Folder | None = None,
    engine: str | None = None,
    scenario: ScenarioLike | None = None,
    setup: Setup | None = None,
    processors: Sequence[Processor] | None = None,
    force: bool = False,
    progress: Progress | None = None,
    on_note: Callable[[str], object] | None = None,
    threads: int | None = None,
) -> Run:
    """Goes on from a run that was killed, interrupted or finished, and returns a new, whole run.

    Args:
        run: a run or its folder, which stays as it is.
        changes: dotted keys. A larger `steps`, `until` or count of rounds makes the run longer. The keys of
            `Simulation.set` take effect after all that is due at the time `at`.
        at: by default the time at which the run ended.
        engine: "simpy" or "compiled". By default it is the run's own, and with a `setup` "simpy".
        scenario: for a stored run that used your own code, its scenario with that code.
        setup: the run's script, as for `sweep`, if that had not ended. It runs again from time 0.
        processors: for the new log. A script whose log was processed does not run again without them.
        on_note: is called with a sentence on where it goes on from, and on any checkpoint that is of no use.
        out, force, progress, threads: as for `run`.

    >>> import swaynet as sw
    >>> ring = sw.load("ring")
    >>> longer = resume(sw.run(ring.set({"steps": 10})), {"steps": 30})
    >>> longer.summary.theta == sw.run(ring.set({"steps": 30})).summary.theta
    True
    """
    stored, tell = with_own_code(run, scenario), as_function(on_note, "on_note") or str
    fork = Fork.of(stored, at, as_function(setup, "setup"))
    branch = fork.branch({} if changes is None else changes)
    model, notes = build(branch.scenario), list(fork.notes)
    engine = choose_engine(engine or (None if setup else stored.summary.get("engine")), scripted=bool(setup))
    if stored.summary.get("processed") and processors is None:
        if setup is not None:
            raise InputError(
                "processors: the run had some, which may have hidden what its script logs. Give them again, "
                "or give [] for an unprocessed log."
            )
        notes.append("The run's processors are not stored, so the new log is unprocessed.")
    chain = Processors(processors or ())
    options: dict[str, Any] = {"progress": as_function(progress, "progress"), "threads": threads}
    with closing(writer_at(out, [*stored.sources, *branch.scenario.sources], force)) as store:
        if setup is None:
            session = branch.session(model, engine, store, processors=chain, **options)
            history = None if chain else newest_history(session, stored.store, notes)
            if history:
                history.resume(session)
                notes.append(f"It goes on from the checkpoint at time {to_time(session.world.now):g}.")
            else:
                notes.append("No checkpoint serves, so the run is made again from time 0.")
            model.remarks.notes += fork.notes if branch.is_scripted else []
        else:
            notes.append("The script runs again from time 0.")
        for note in notes:
            tell(note)
        if setup is None:
            keep_checkpoints(session)
            session.advance()
        else:
            launch = Launch(store, branch.branches)
            simulation = Simulation(branch.scenario, processors=processors or (), launch=launch, **options)
            session, _ = run_script(setup, simulation)
        new = session.finish()
    has_other_end = any(branch.scenario.get(key) != fork.scenario.get(key) for key in ENDS)
    ends = [key for key in ENDS if branch.scenario.get(key) is not None]
    if has_other_end and len(ends) > 1 and new.summary.updates == stored.summary.updates:
        tell(
            f"It makes no more updates than before. A run ends at {' or '.join(ends)}, whichever comes first."
        )
    return new


@dataclass(frozen=True)
class Fork:
    """A stored run at the `tick` where branches leave it.

    `changes` are those that it has recorded, and `branches` those among them that no script made.
    `script_known_until` is the time after which its script would have gone on, unless that had ended.
    """

    scenario: Scenario
    tick: int
    changes: list[Change]
    branches: tuple[Change, ...] = ()
    is_scripted: bool = False
    script_known_until: float | None = None
    outlasts_the_agents: bool = False
    is_its_end: bool = False
    is_whole: bool = False  # it ended by itself, and nothing has been changed since
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, run: Run, at: float | None, setup: Setup | None = None) -> Self:
        if setup is None and (problem := why_not_repeatable(run)):
            raise InputError(problem)
        model, summary = build(run.scenario), run.summary
        for path, sha256 in (run.scenario.settings.inputs or {}).items():
            if path in model.files and model.files[path].sha256 != sha256:
                raise InputError(f"{path} has changed since the run. Put it back, or run the scenario anew.")
        if problem := why_outdated(run):
            raise InputError(f"It cannot go on, because {problem}. Run its scenario.toml anew.")
        if problem := why_code_differs(run, setup):
            raise InputError(f"{'setup' if setup else 'scenario'}: {problem}. Give the code as it ran.")
        tick, end = (
            to_ticks(as_time(summary.time if at is None else at, "at", least=0)),
            to_ticks(summary.time),
        )
        if tick > end:
            raise InputError(
                f"`at`: the run got only as far as time {summary.time:g}. Give a time up to that, or first "
                "resume it to a later end."
            )
        is_whole, known_until = summary.status in ENDED_BY_ITSELF, summary.get("script_known_until")
        had_script = setup is None and has_live_script(summary)
        is_untold = had_script and summary["format_version"] < 4
        notes = {
            "The script's recorded changes are made again, but the script itself does not run.": had_script,
            "The run does not say whether its script had ended. If it had not, give it as setup=.": is_untold,
        }
        recorded = [] if setup or run.changes is None else changes_in(run.changes)
        branches = branches_of(run)
        return cls(
            run.scenario.carrying(model.files),
            tick,
            branches if setup else [change for change in recorded if change.call != "stop"],
            tuple(branches),
            bool(summary.get("scripted")),
            None if setup else summary.time if is_untold and not is_whole else known_until,
            outlasts_the_agents(run),
            tick == end and summary.status in ("finished", "diverged"),
            is_whole,
            tuple(note for note, applies in notes.items() if applies),
        )

    def branch(self, changes: Any) -> Self:
        """Returns the fork with `changes`, which are checked, and recorded at its tick."""
        if not isinstance(changes, Mapping) or not all(isinstance(key, str) for key in changes):
            raise refusal(changes, "changes", "a dict from dotted keys to values, such as {'steps': 5000}")
        whole = {
            key: changes[key]
            for key in changes
            if {key.casefold(), key.casefold().split(".")[0]} & {*WHOLE_RUN_KEYS}
        }
        later, scenario = {key: changes[key] for key in changes if key not in whole}, self.scenario.set(whole)
        has_same_end = all(scenario.get(key) == self.scenario.get(key) for key in ENDS)
        branch = replace(self, scenario=scenario, is_whole=self.is_whole and has_same_end and not later)
        if not has_same_end:
            branch = replace(branch, outlasts_the_agents=False, is_its_end=False)
        known, until = self.script_known_until, scenario.settings.until
        if known is not None and not branch.is_whole and (until is None or until > known):
            raise InputError(
                f"setup: the run's script had not ended by time {known:g}, and what it would do next is not "
                f"stored. Stop there, with until={known:g}, or give it to sw.resume(run, setup=…)."
            )
        if not later:
            return branch
        new = Change(self.tick, Moment.AFTER, "set", [later])
        recorded = _with_change(self.changes, new)
        for change in (change for change in recorded if change.call == "set"):
            revision = revise(scenario, change.arguments[0], change.tick)
            scenario, change.arguments[:] = revision.scenario, [revision.changes]
        if branch.is_its_end:
            raise InputError(
                f"{next(iter(later))}: the run ends at time {to_time(self.tick):g}, so a change there "
                "would do nothing. Give an earlier `at`, or a larger steps or until."
            )
        branches = tuple(_with_change(self.branches, new))
        return replace(branch, changes=recorded, branches=branches, is_scripted=True)

    def session(self, model: Model, engine: str, store: Writer, **options: Any) -> Session:
        """Returns a session at time 0 that will make the recorded changes."""
        origin = {
            "script_is_recorded": self.is_scripted or None,
            "script_known_until": self.script_known_until,
            "branches": self.branches or None,
        }
        session = Session(
            model,
            engine,
            store,
            scripted=self.is_scripted,
            planned=self.changes,
            origin={key: value for key, value in origin.items() if value is not None},
            given=self.scenario,
            **options,
        )
        Controls(session, self.scenario).plan(self.changes)
        session.script.outlasts_the_agents = self.outlasts_the_agents
        return session

    def history(self, engine: str | None, source: Store | None = None) -> History | None:
        """Runs up to its tick, from a checkpoint in `source` if one serves. None if it cannot be saved."""
        model, store = build(self.scenario), MemoryStore()
        # The change that is still to come rules out the checkpoints that lie past it.
        earlier = [change for change in self.changes if change.tick < self.tick]
        past = replace(self, changes=[*earlier, Change(self.tick, Moment.BEFORE, "set", [{}])])
        session = past.session(model, choose_engine(engine), store)
        if not can_be_saved(session):
            return None
        if found := source and newest_history(session, source, []):
            found.resume(session)
        session.script.planned.pop()
        session.loop.pause_before(self.tick)
        session.advance(pause=lambda: session.loop.has_paused)
        # Through its file, so that it shares no array with the session.
        checkpoint = None if session.status else read_checkpoint(checkpoint_bytes(checkpoint_of(session)))
        return History(checkpoint, store) if checkpoint else None


def _with_change(changes: Sequence[Change], new: Change) -> list[Change]:
    """Puts it after all that are made by its tick."""
    before = [change for change in changes if change.tick <= new.tick]
    return [*before, new, *changes[len(before) :]]
