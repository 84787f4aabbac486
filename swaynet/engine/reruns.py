"""Running a stored run again, with what its script changed but without the script's code."""

import math
import time

from swaynet.engine.checkpoints.state import can_be_saved
from swaynet.engine.control.session import Session
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.engine.scripting.handles import Controls
from swaynet.engine.scripting.simulation import Launch, Setup, Simulation, run_script
from swaynet.primitives.errors import InputError, brief
from swaynet.primitives.ticks import NEVER, ONE_TICK
from swaynet.records.agreement import have_same_past
from swaynet.records.changes import Change, Moment, changes_in
from swaynet.records.run import Run, RunLike, open_run, stored_scenario
from swaynet.records.store import MemoryStore
from swaynet.records.summary import ENDED_BY_ITSELF, has_live_script
from swaynet.scenarios.building.model import build
from swaynet.scenarios.plain import comparable, storable, users_objects
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load
from swaynet.scenarios.upgrade import means_the_same

# Code whose digest is the same may still draw its own random numbers, which shows at once.
_SHARE_TO_SEE_CHANCE, _STEPS_TO_SEE_CHANCE = 0.02, 3
_READ_ONCE = "Its release read a Dataset once, so give the features and labels as two arrays."


def remade(run: Run, *, with_log: bool = False) -> Session:
    """Makes a run again in memory, with its recorded changes, as far as it got."""
    session = _session_like(run, run.scenario if with_log else _without_log(run))
    session.advance()
    return session


def with_own_code(run: RunLike, scenario: ScenarioLike | None) -> Run:
    """Opens a run. With a `scenario`, which must be the stored one, it knows the user's code again."""
    opened = open_run(run)
    if scenario is None:
        return opened
    if opened.is_measured:
        raise InputError(
            "`scenario`: the run is the log of a real deployment. Give the twin from `fit` in its place."
        )
    given = load(scenario)
    if opened.summary["format_version"] < 4 and given.get("population.buffers") is None:
        given = given.set({"population.buffers": opened.scenario.get("population.buffers")})
    model = build(given)
    stored, found = map(comparable, (storable(stored_scenario(opened.store).to_dict()), model.filled_in))
    is_older = opened.summary["format_version"] < 4 and not model.read_differently
    for key in sorted(key for key in stored | found if stored.get(key) != found.get(key)):
        if is_older and means_the_same(key, stored.get(key), found.get(key)):
            continue
        was_read_once = is_older and "unkept/" in key and any(file.datasets for file in model.files.values())
        raise InputError(
            f"scenario: {key} is {brief(found.get(key))}, but the run had {brief(stored.get(key))}. "
            + (_READ_ONCE if was_read_once else "Give the scenario as it ran.")
        )
    return opened.with_scenario(given)


def why_code_differs(run: Run, setup: Setup | None = None, seconds: float = math.inf) -> str | None:
    """Says so if the user's code, with the script `setup` if given, does not give the run's past again.

    All of the past is made and compared, unless the code's digest is the same. Compiled code then needs only
    a beginning. Other code may read files, which no digest covers, so it gets as far as `seconds` allow.
    """
    if setup is not None:
        again = _with_script(run, setup)
    elif not users_objects(run.scenario.to_dict()):
        return None
    else:
        session, summary = _session_like(run, _without_log(run)), run.summary
        if session.model.code_digest == summary.get("code_digest", ""):
            deadline = time.monotonic() + (0 if can_be_saved(session) else seconds)
            early = max(_SHARE_TO_SEE_CHANCE * summary.updates, _STEPS_TO_SEE_CHANCE * len(summary.agents))
            session.advance(updates=int(early))
            if time.monotonic() < deadline:
                session.advance(pause=lambda: time.monotonic() > deadline)
            session.loop.end_after(session.world.updates + 1)
        session.advance()
        again = session.finish()
    if have_same_past(run, again):
        return None
    return (
        "your own code now gives other results. It has changed, or what it reads has, or it does not draw "
        "from its rng alone"
    )


def branches_of(run: Run) -> list[Change]:
    """Returns those of its changes that `resume` made, and no script."""
    return [Change(tick, Moment(moment), *call) for tick, moment, *call in run.summary.get("branches", ())]


def _session_like(run: Run, scenario: Scenario) -> Session:
    model, scripted = build(scenario), bool(run.summary.get("scripted"))
    session = Session(model, choose_engine(None), MemoryStore(), scripted=scripted, given=scenario)
    plan_changes(session, run, scenario)
    session.loop.end_after(_updates_to_its_end(run))
    return session


def _with_script(run: Run, setup: Setup) -> Run:
    launch = Launch(MemoryStore(), branches_of(run), _updates_to_its_end(run))
    simulation = Simulation(_without_log(run), launch=launch)
    try:
        run_script(setup, simulation)
    except InputError:
        if simulation.status != "finished":  # else it has only tried to go on, past the stored run's end
            raise
    return simulation.run()


def _without_log(run: Run) -> Scenario:
    return run.scenario.set({"record.events": "off"})


def _updates_to_its_end(run: Run) -> int:
    return NEVER if run.summary.status in ENDED_BY_ITSELF else run.summary.updates


def why_not_repeatable(run: Run) -> str | None:
    """Returns the reason, unless `plan_changes` can make the run's changes again."""
    if run.changes is None:
        return "A script took part in this run, and format 1 kept none of its changes. Run the script again."
    within = run.changes.filter(moment=Moment.WITHIN.value)
    if len(within):
        return (
            f"The script called {within['call'][0]} among the updates of time {within['time'][0]:g}, "
            "a moment that cannot be found again. Make changes from a SimPy process."
        )
    return None


def plan_changes(session: Session, run: Run, scenario: Scenario) -> None:
    """Has a session of `scenario` that has not begun make the run's changes, at the same moments."""
    if problem := why_not_repeatable(run):
        raise InputError(problem)
    assert run.changes is not None
    Controls(session, scenario).plan(changes_in(run.changes))
    session.script.outlasts_the_agents = outlasts_the_agents(run)


def outlasts_the_agents(run: Run) -> bool:
    """Tells whether a script may have kept the run going up to `until`."""
    until, summary = run.scenario.settings.until, run.summary
    return has_live_script(summary) and until is not None and summary.time >= until - ONE_TICK
