"""A wait that times out ends before the messages of its instant arrive."""

import pytest

import swaynet as sw
from support import ENGINES, EVENT_ORDER, both_engines, events, fast, small

DEAD = {"network.links": [{"sender": 2, "receiver": 3, "loss": 1.0}]}


def ties_in(run):
    return [warning for warning in run.summary.warnings if "ties" in warning]


@both_engines
@pytest.mark.parametrize("waiting", [{"agents.mode": "sync"}, {"agents.max_staleness": 0}])
@pytest.mark.parametrize(("timeout", "used"), [(0.5, []), (0.500000001, [1, 5])])
def test_a_message_that_comes_exactly_at_the_timeout_is_too_late(engine, waiting, timeout, used):
    scenario = small({**waiting, "steps": 1, "network.delay": 1.5, "agents.timeout": timeout})
    run = sw.run(scenario, engine=engine)
    assert events(run, "update").filter(agent=0)["used_peers"].to_list() == [used]
    assert len(events(run, "timeout")) == (0 if used else 6)
    assert [warning[:6] for warning in ties_in(run)] == ([] if used else ["6 of 6"])


@both_engines
def test_constant_delays_time_out_about_as_often_as_with_a_trace_of_jitter(engine):
    ring = small({"agents.mode": "sync", "agents.timeout": 0.5, "network.delay": 0.1, "steps": 300, **DEAD})
    exact = sw.run(ring, engine=engine)
    jittered = fast(ring, {"network.jitter": {"kind": "uniform", "low": 0, "high": 1e-6}})
    assert len(events(exact, "timeout")) == pytest.approx(len(events(jittered, "timeout")), rel=0.1)
    assert len(events(exact, "timeout")) > 0.8 * exact.summary.updates


def test_timeouts_that_are_no_ties_get_no_remark():
    delay = {"kind": "exponential", "mean": 1}
    run = fast(small({"agents.mode": "sync", "agents.timeout": 0.5, "network.delay": delay}))
    assert len(events(run, "timeout")) > 10 and not ties_in(run)


@pytest.mark.parametrize(("timeout", "loses_rounds"), [(0.5, True), (0.500000001, False)])
def test_a_rule_that_needs_every_round_is_warned_of_a_tie(timeout, loses_rounds):
    changes = {"agents.mode": "sync", "network.delay": 1.5, "agents.algorithm": "extra"}
    run = fast(small(changes | {"agents.timeout": timeout}))
    assert any("extra needs" in warning for warning in run.summary.warnings) == loses_rounds
    assert (run.summary.messages.late > 0) == loses_rounds


def test_a_wait_that_an_absence_ends_just_at_its_timeout_is_alike_on_both_engines():
    links = [{"sender": 2, "receiver": 3, "delay": 9}]
    leaves = {"kind": "absent", "agents": [2], "at": 1.5}
    scenario = small(
        {"agents.max_staleness": 0, "agents.timeout": 0.5, "network.links": links, "faults": [leaves]}
    ).set({"network.delay": 0.5})
    one, other = (events(sw.run(scenario, engine=name)).drop("theta").sort(EVENT_ORDER) for name in ENGINES)
    assert one.equals(other)
    assert one.filter(event="update", agent=3)["used_versions"][0].to_list() == [1]
