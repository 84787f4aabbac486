"""Running a stored run again, with what its script changed but without the script's code."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from swaynet.engine.control.script import PlannedChange
from swaynet.engine.control.session import Progress, Session
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.engine.scripting.handles import Controls
from swaynet.primitives.errors import InputError, brief
from swaynet.primitives.ticks import ONE_TICK
from swaynet.records.changes import Change, Moment, changes_in
from swaynet.records.run import Run, RunLike, open_run
from swaynet.records.store import MemoryStore
from swaynet.records.summary import Why
from swaynet.scenarios.building.model import build
from swaynet.scenarios.plain import comparable, storable, users_objects
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load, quieted


def rerun(
    run: Run, keys: Mapping[str, Any] | None = None, *, script: bool = True, progress: Progress | None = None
) -> Run:
    """In memory, on the fastest engine, with `keys` changed, and with or without the `script`'s changes."""
    model = build(scenario := run.scenario.set(keys or {}))
    scripted = script and bool(run.summary.get("scripted"))
    engine = choose_engine(None, model, scripted=False)
    session = Session(model, engine, MemoryStore(), scripted=scripted, progress=progress, given=scenario)
    if scripted:
        plan_changes(session, run, scenario)
    session.advance()
    return session.finish()


def with_own_code(run: RunLike, scenario: ScenarioLike | None) -> Run:
    """Opens a run. With a `scenario`, which must be the stored one, it knows the user's code again."""
    opened = open_run(run)
    if scenario is None:
        return opened
    given = load(scenario)
    stored, found = (comparable(one) for one in (storable(opened.scenario.to_dict()), build(given).filled_in))
    for key in sorted(key for key in stored | found if stored.get(key) != found.get(key)):
        raise InputError(
            f"scenario: {key} is {brief(found.get(key))}, but the run had {brief(stored.get(key))}. "
            "Give the scenario as it ran."
        )
    return opened.with_scenario(given)


def why_code_differs(run: Run, share: float = 0.1) -> str | None:
    """Says so if the user's code now gives other results than it did, over this first `share` of a run."""
    if not users_objects(run.scenario.to_dict()) or run.summary.get("scripted"):
        return None
    early = run.metrics.filter(
        pl.col("why") == Why.STEPS.value, pl.col("updates") <= share * run.summary.updates
    )
    model = build(quieted(run.scenario))
    session, row = Session(model, choose_engine(None, model, False), MemoryStore()), early.row(-1, named=True)
    session.advance(updates=row["updates"])
    now = session.measures.measure(sparing=True)
    names = [name for name in ("gap", "consensus_error") if row[name] is not None]
    if np.allclose(
        [now[name] or 0 for name in names], [row[name] for name in names], 1e-6, 0, equal_nan=True
    ):
        return None
    return "your own code now gives other results. It has changed, or does not draw from its rng alone"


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


def plan_changes(session: Session, run: Run, scenario: Scenario) -> None:
    """Has a session of `scenario` that has not begun make the run's changes, at the same moments."""
    if problem := why_not_repeatable(run):
        raise InputError(problem)
    assert run.changes is not None
    plan(session, scenario, changes_in(run.changes))
    session.script.outlasts_the_agents = outlasts_the_agents(run)


def plan(session: Session, scenario: Scenario, changes: Sequence[Change]) -> None:
    controls = Controls(session, scenario)
    session.script.planned.extend(
        PlannedChange(change, partial(controls.by_name(change.call), *change.arguments)) for change in changes
    )


def outlasts_the_agents(run: Run) -> bool:
    """Whether a script may have kept the run going up to `until`."""
    until, summary = run.scenario.settings.until, run.summary
    is_live = summary.get("scripted") and not summary.get("script_is_recorded")
    return bool(is_live) and until is not None and summary.time >= until - ONE_TICK
