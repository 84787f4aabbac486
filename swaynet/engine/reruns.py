"""Running a stored run again, with what its script changed but without the script's code."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from swaynet.engine.control.script import PlannedChange
from swaynet.engine.control.session import Progress, Session
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.engine.scripting.handles import Controls
from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import ONE_TICK
from swaynet.records.changes import Moment, changes_in
from swaynet.records.run import Run
from swaynet.records.store import MemoryStore
from swaynet.scenarios.building.model import build


def rerun(
    run: Run, keys: Mapping[str, Any] | None = None, *, script: bool = True, progress: Progress | None = None
) -> Run:
    """In memory, on the fastest engine, with `keys` changed, and with or without the `script`'s changes."""
    model = build(run.scenario.set(keys or {}))
    scripted = script and bool(run.summary.get("scripted"))
    engine = choose_engine(None, model, scripted=False)
    session = Session(model, engine, MemoryStore(), scripted=scripted, progress=progress)
    if scripted:
        plan_changes(session, run)
    session.advance()
    return session.finish()


def why_not_repeatable(run: Run) -> str | None:
    """None if `plan_changes` can make the run's changes again."""
    if run.changes is None:
        return "A script took part in this run, and format 1 kept none of its changes. Run the script again."
    within = run.changes.filter(moment=Moment.WITHIN.value)
    if len(within):
        return (
            f"The script called {within['call'][0]} among the updates of time {within['time'][0]:g}, "
            "a moment that cannot be found again. Make changes from a SimPy process."
        )
    return None


def plan_changes(session: Session, run: Run) -> None:
    """Has a session that has not begun make the changes of the run's script, at the same moments."""
    if problem := why_not_repeatable(run):
        raise InputError(problem)
    assert run.changes is not None
    controls = Controls(session)
    session.script.planned.extend(
        PlannedChange(tick, moment, partial(controls.by_name(call), *arguments))
        for tick, moment, call, arguments in changes_in(run.changes)
    )
    until = run.scenario.settings.until
    reached_until = until is not None and run.summary.time >= until - ONE_TICK
    session.script.outlasts_the_agents = bool(run.summary.get("scripted")) and reached_until
