"""What `explain` names where faults are many, and what it advises."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

import swaynet as sw
from support import fast
from swaynet.evaluation import time_budget

SITES = sw.load(
    {
        "until": 600,
        "population": {"mean": np.linspace(4, 26, 12).round(1), "variance": 1, "sensitivity": 0.5},
        "agents": {"count": 12, "step_size": {"a0": 8, "a1": 100}},
        "record": {"events": "off"},
    }
)
IN_ROUNDS = {"agents.mode": "sync", "agents.timeout": 6, "network.loss": 0.005}
IN_ROUNDS |= {"network.delay": 0.05, "network.jitter": 0.02}
RESTARTS = [{"kind": "crash", "agents": site, "at": 100 + 40 * site, "lasting": 30} for site in range(12)]
REGION = {"kind": "crash", "agents": [8, 9, 10, 11], "at": 200, "until": 560}


def test_a_rolling_restart_is_one_cause():
    found = sw.explain(fast(SITES, IN_ROUNDS | {"faults": RESTARTS}))
    assert [cause.key for cause in found.causes] == ["faults", "agents.timeout"] and not found.untested
    assert found.causes[0].change == {f"faults.{place}": None for place in range(12)}
    assert "12 crash faults" in found.details[0].headline and "between time 100 and 570" in str(found)


def test_faults_of_a_kind_are_not_named_a_few_in_each_round():
    run = fast(SITES, IN_ROUNDS | {"faults": RESTARTS, "agents.timeout": 2, "network.topology": "complete"})
    found = sw.explain(run, goal="error<=0.001")
    assert sum(all(key.startswith("faults") for key in row.change) for row in found.table[1:]) == 1


@pytest.mark.parametrize("harmful", [[5], [2, 9]])
def test_the_few_faults_of_a_kind_that_do_the_harm_are_singled_out(harmful):
    faults = [{"kind": "crash", "agents": site, "at": 5 + site, "lasting": 1} for site in range(12)]
    for place, sites in zip(harmful, ([8, 9], [10, 11]), strict=False):
        faults[place] = REGION | {"agents": sites}
    found = sw.explain(fast(SITES, {"faults": faults}))
    assert sorted(cause.key for cause in found.causes) == [f"faults.{place}" for place in harmful]


def test_a_row_names_all_that_its_rerun_lacks():
    deaf = [{"receiver": sites, "loss": 0.7} for sites in ([0, 1], [2, 3])]
    changes = {"network.links": deaf, "agents.initial.agents.6": 1e9, "network.topology": "complete"}
    found = sw.explain(fast(SITES, changes))
    later = [row for row in found.table if "agents.initial" in row.change and len(row.change) > 1]
    assert len(later) == 2
    assert all(row.rerun.endswith("(agents.initial gone too)") for row in later)


def test_the_shortest_run_that_will_do_is_offered_and_a_repair_beside_it():
    run = fast(SITES, {"faults": [REGION]})
    found = sw.explain(run)
    assert found.advice == [
        "Remedy: --set until=4800",
        "Or repair the crash of agents 8, 9, 10, 11 (faults.0).",
    ]
    assert found.details[0].remedy == {"until": 4800} and not found.details[0].is_repair
    healthy = [sw.explain(fast(run.scenario, {"until": until})).healthy for until in (1200, 4800)]
    assert healthy == [False, True]


def test_a_setting_that_helps_is_offered_beside_the_repair():
    found = sw.explain(fast(SITES, {"network.links": [{"receiver": [10, 11], "bandwidth": 4}]}))
    assert found.table[-1].numbers["error"] < found.error / 10 and found.details[0].is_repair
    assert "Repair the limit" in found.advice[0]
    assert found.advice[1:] == [f"Partial remedy: {found.table[-1].rerun}"]


def test_only_one_setting_is_the_nearest():
    changes = {"network.topology": "complete", "network.links": [{"receiver": [9, 10, 11], "loss": 0.7}]}
    run = fast(SITES, changes | {"faults": [REGION | {"agents": [0, 1, 2]}]})
    found = sw.explain(run, goal="error<=0.0001")
    best, other = sorted(
        (row for row in found.table if "--set" in row.rerun), key=lambda row: row.numbers["error"]
    )
    assert str(found).count("No setting") == str(found).count("nearest") == 1
    assert {f"The nearest setting is: {best.rerun}", f"Partial remedy: {other.rerun}"} < set(found.advice)


@pytest.fixture
def machine(monkeypatch):
    """A clock by which 600 units of a run's time take the processor 5 s, and `load` times as long to pass."""
    clock = SimpleNamespace(work=0.0, load=1)
    faked = SimpleNamespace(process_time=lambda: clock.work, monotonic=lambda: clock.work * clock.load)

    def make(timed, allowed, whole=time_budget._TimedRun.make):
        ready = timed.ready

        def slowly():
            for share in np.arange(1, 201) / 200:
                clock.work += 5 * ready.session.model.until / 600e9 / 200
                timed._watch(share)
            return ready.make()

        timed.ready = ready._replace(make=slowly)
        return whole(timed, allowed)

    monkeypatch.setattr(time_budget._TimedRun, "make", make)
    monkeypatch.setattr(time_budget.Runner, "prepare", unwatched)
    monkeypatch.setattr(time_budget, "time", faked)
    monkeypatch.setattr(time_budget, "cpu_count", lambda: 1)
    return clock


def unwatched(runner, trial, _, prepare=time_budget.Runner.prepare):
    return prepare(runner, trial)


def advised(found):
    return [int(seconds) for seconds in re.findall(r"`budget=(\d+)`", str(found))]


@pytest.mark.parametrize("changes", [{"faults": [REGION]}, IN_ROUNDS | {"faults": RESTARTS}])
def test_the_advised_budget_is_enough_whatever_the_first_budget_and_the_load(machine, changes):
    run, advice = fast(SITES, changes), set()
    for budget, machine.load in ((0.5, 1), (3, 3), (20, 1), (20, 3), (40, 2)):
        (seconds,) = advised(sw.explain(run, budget=budget))
        advice.add(seconds)
    (seconds,) = advice
    found = sw.explain(run, budget=seconds)
    assert seconds > 40 and not advised(found) and not found.untested and found.reruns.length == 1
    assert not re.search("lack of time|no time", str(found)) and found.details[0].remedy


def test_the_advised_budget_is_larger_than_one_that_was_too_small(machine, monkeypatch):
    monkeypatch.setattr("swaynet.diagnosis.findings.notes._RERUNS_FOR_REMEDIES", -1000)
    assert advised(sw.explain(fast(SITES, {"faults": [REGION]}), budget=20)) == [40]
