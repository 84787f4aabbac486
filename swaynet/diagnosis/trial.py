"""A trial run: where theory cannot forecast a scenario's end, `check` runs the scenario itself."""

import time

from swaynet.diagnosis.forecast import QUIET
from swaynet.engine.control.session import Session
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.metrics import METRICS
from swaynet.records.store import MemoryStore
from swaynet.records.summary import ENDED_BY_ITSELF, Record
from swaynet.scenarios.building.model import build
from swaynet.scenarios.scenario import Scenario

TRIAL_BUDGET = 5.0


def trial_run(scenario: Scenario, budget: float) -> Record:
    """Where the scenario ends with its own seed, or where it is once `budget` seconds are spent."""
    model, shares = build(scenario.set(QUIET)), [0.0]
    session = Session(
        model, choose_engine(None, model, scripted=False), MemoryStore(), progress=shares.append
    )
    session.advance(0)  # which may have to compile
    deadline = time.monotonic() + budget
    session.advance(pause=lambda: time.monotonic() > deadline)
    session.stop("its budget was spent")
    summary = session.finish().summary
    has_ended = summary.status in ENDED_BY_ITSELF
    return Record(
        status=summary.status,
        share=1.0 if has_ended else shares[-1],
        **{name: summary[name] for name in ("time", "steps", "theta_mean", "stable_point")},
        metrics={
            name: summary[name] for name in (*METRICS, *summary.own_metrics) if summary.get(name) is not None
        },
    )
