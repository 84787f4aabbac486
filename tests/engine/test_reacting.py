"""Scripts that wait for events, SimPy's own ways to advance, and making a script's changes again."""

import math
import threading

import numpy as np
import polars as pl
import pytest
from simpy.core import EmptySchedule

import swaynet as sw
from support import EVENT_ORDER, both_engines, events, fast, random_scenario, small
from swaynet.engine.reruns import remade


def same(one, other):
    keys = ("status", "time", "theta", "messages")
    return [one.summary[key] for key in keys] == [other.summary[key] for key in keys] and events(one).sort(
        EVENT_ORDER
    ).equals(events(other).sort(EVENT_ORDER))


def collect(sim, seen, event, **filters):
    while True:
        seen.append((yield sim.on(event, **filters)))
        assert sim.env.now == seen[-1].time


@pytest.mark.parametrize("seed", range(12))
def test_stepping_gives_the_plain_run(seed):
    sim = sw.Simulation(random_scenario(seed))
    while sim.env.peek() < 10:
        due = sim.env.peek()
        sim.env.step()
        assert sim.env.now == due
    assert sim.env.run(until=sim.env.timeout(1.5, "rang")) == "rang"
    with pytest.raises(EmptySchedule):
        while True:
            sim.env.step()
    plain = sw.run(random_scenario(seed))
    assert sim.env.peek() == math.inf and same(sim.run(), plain) and sim.run().metrics.equals(plain.metrics)


def test_stepping_past_a_full_buffer_and_a_full_pool_of_messages():
    scenario = sw.load("ring").set({"steps": 12, "network.topology": "complete", "agents.count": 80})
    sim = sw.Simulation(scenario.set({"network.delay": 6}))
    while sim.env.peek() < 12:
        sim.env.step()
    assert same(sim.run(), fast(scenario, {"network.delay": 6}))


def test_running_until_an_event_stops_before_the_updates_of_its_instant():
    sim = sw.Simulation(small({"faults": [{"kind": "crash", "agents": list(range(6)), "at": 5, "until": 9}]}))
    sim.env.run(until=sim.env.timeout(3))
    assert (sim.env.now, sim.agents.versions.max()) == (3, 2)
    sim.env.run(until=sim.env.timeout(4))
    assert sim.env.now == 7
    assert sim.env.run(until=sim.env.event()) is None and sim.status == "finished"


@pytest.mark.parametrize("seed", range(8))
def test_a_waiting_script_sees_what_the_log_holds_at_any_level(seed):
    logged = sw.run(random_scenario(seed))
    scenario = random_scenario(seed).set({"record.events": ("all", "faults", "off")[seed % 3]})
    sim = sw.Simulation(scenario)
    wanted = {"deliver": {"receiver": 3}, "update": {}, "drop": {}, "timeout": {"agent": 2}, "cut": {}}
    seen = {name: [] for name in wanted}
    for name, filters in wanted.items():
        sim.env.process(collect(sim, seen[name], name, **filters))
    assert same(sim.run(), sw.run(scenario))
    for name, filters in wanted.items():
        assert seen[name] == events(logged).filter(event=name, **filters).to_dicts()


def test_waiting_across_flushes_misses_nothing():
    scenario = sw.load("ring").set({"steps": 12, "network.topology": "complete", "agents.count": 80})
    sim, seen = sw.Simulation(scenario.set({"record.events": "off"})), []
    sim.env.process(collect(sim, seen, "deliver", receiver=[0, "79"], late=False))
    assert events(sim.run()).is_empty() and len(seen) == 2 * 79 * 12


def test_waiting_composes_with_timeouts_and_ends_with_them():
    sim, outcomes = sw.Simulation(small({"record.events": "off"})), []

    def script():
        for version in (2, 20):
            update = sim.on("update", agent=1, version=version)
            outcomes.append((update in (yield update | sim.env.timeout(3)), sim.env.now))

    sim.env.process(script())
    sim.advance(8)
    assert outcomes == [(True, 2), (False, 5)] and not sim._session.world.log.logs_faults


def test_a_script_can_wait_for_another_scripts_event_and_hears_of_a_misspelt_one():
    sim, seen = sw.Simulation(small()), []
    sim.env.process(collect(sim, seen, "alarm", level=2))
    sim.env.process(collect(sim, seen, "delivered"))
    sim.advance(3)
    sim.log("alarm", level=1)
    sim.log("alarm", agent=4, level=2)
    assert "Did you mean 'deliver'?" in sim.run().summary.warnings[-1]
    assert [(record.time, record.agent, record.details) for record in seen] == [(3, 4, {"level": 2})]


def meddled(seed, **changes):
    sim = sw.Simulation(random_scenario(seed).set(changes))

    def by_the_clock():
        sim.network.set_loss(0, 1, 0.5)
        yield sim.env.timeout(3)
        sim.network.cut(4, 5)
        sim.network.set_delay(2, 1, {"kind": "exponential", "mean": np.float32(0.5)})
        yield sim.env.timeout(3)
        sim.network.restore(5, 4)
        sim.population.set_sensitivity([0, 2], 0.1)
        sim.network.set_bandwidth(3, 4, 100)
        sim.agents.set_compute_time([5], {"kind": "uniform", "low": 1, "high": 2})

    def in_answer():
        while True:
            yield sim.on("update", agent=1)
            sim.agents.crash(2)
            yield sim.on("send", sender=0)
            sim.agents.revive(2)
            yield sim.on("send", sender=2)
            sim.network.set_loss(2, 3, sim.env.now % 1)
            sim.log("note")

    sim.env.process(by_the_clock())
    sim.env.process(in_answer())
    sim.advance(4)
    sim.network.set_loss(3, 2, 1)
    return sim.run()


@both_engines
@pytest.mark.parametrize("seed", range(10))
def test_a_scripted_run_replays_without_its_code(seed, engine):
    found = sw.replay(meddled(seed), engine=engine)
    assert found.agrees and found.events_compared > 50, found.verdict


def test_a_rerun_can_change_keys_and_leave_the_script_out():
    run = meddled(0, **{"record.events": "off"})
    again = remade(run).finish()
    assert again.summary.theta == run.summary.theta != fast(random_scenario(0)).summary.theta
    assert again.changes.equals(run.changes)


def test_a_script_that_stops_the_run_or_outlasts_the_agents_replays():
    sim = sw.Simulation(small())
    sim.advance(4.5)
    sim.stop("enough")
    assert remade(sim.run()).finish().summary.theta == sim.run().summary.theta and sw.replay(sim.run()).agrees
    sim = sw.Simulation(small({"until": 20}))
    sim.agents.crash(None)
    sim.env.timeout(100)
    assert sim.run().summary.status == "finished" and sw.replay(sim.run()).agrees


def test_a_change_among_the_updates_of_an_instant_is_not_replayed():
    sim = sw.Simulation(small())
    while sim.agents.versions.max() == 0:
        sim.env.step()
    sim.network.cut(2, 3)
    with pytest.raises(sw.InputError, match=r"network\.cut among the updates of time 1"):
        sw.replay(sim.run())


@pytest.mark.parametrize("kind", [list, np.array, pl.Series])
def test_a_mask_picks_agents(kind):
    sim = sw.Simulation(small())
    sim.agents.crash(kind([False] * 4 + [True] * 2))
    assert [agent for agent in range(6) if sim.agents.is_crashed(agent)] == [4, 5]
    for wrong in (kind([True, False]), True, [True, 2, 0, 0, 0, 0]):
        with pytest.raises(sw.InputError, match="mask"):
            sim.agents.crash(wrong)


def test_numpy_numbers_are_numbers():
    sim = sw.Simulation(small())
    sim.advance(np.int64(2))
    sim.advance(np.longdouble(3))
    sim.advance(updates=np.int32(24))
    sim.network.set_loss(np.int8(0), np.array(1), np.longdouble(0.5))
    assert sim.env.now == 4


def test_a_call_from_another_thread_or_after_the_end_is_refused():
    sim, errors = sw.Simulation(small()), []

    def intrude():
        for call in (lambda: sim.log("note"), lambda: sim.agents.crash(0), sim.env.step):
            with pytest.raises(sw.InputError, match="another thread") as refused:
                call()
            errors.append(refused.value)

    def script():
        yield sim.env.timeout(1)
        thread = threading.Thread(target=intrude)
        thread.start()
        thread.join()

    sim.env.process(script())
    assert same(sim.run(), fast(small())) and len(errors) == 3
    with pytest.raises(sw.InputError, match="has ended"):
        sim.log("note")


def test_an_agent_cannot_crash_in_its_own_update():
    sims = []

    class Quitter(sw.Rule):
        def update(self, agent, inbox, gradient, step_size):
            sims[0].agents.crash(agent.index)

    sims.append(sw.Simulation(small({"agents.algorithm": Quitter()})))
    with pytest.raises(sw.UserCodeError, match="its own update"):
        sims[0].run()
