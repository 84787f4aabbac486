import json

import numpy as np
import pytest

import swaynet as sw
from support import EVENT_ORDER, ROOT, events, fast, random_scenario, small, theta


def scripted(scenario, *actions, **options):
    """Each action is (time, function of the simulation)."""
    sim = sw.Simulation(scenario, **options)

    def script():
        for time, action in actions:
            yield sim.env.timeout(time - sim.env.now)
            action(sim)

    sim.env.process(script())
    return sim.run()


def test_a_script_that_cuts_equals_the_cut_case():
    case = sw.load(ROOT / "tests/cases/faults/cut.toml")
    run = scripted(
        case.set({"faults": None}),
        (5, lambda sim: sim.network.cut(1, 2)),
        (25, lambda sim: sim.network.restore(2, 1)),
        out="run",
    )
    assert run.summary.theta == fast(case).summary.theta
    assert events(run).sort(EVENT_ORDER).equals(events(fast(case)).sort(EVENT_ORDER))
    assert sw.open_run("run").summary.scripted and not fast(case).summary.scripted


@pytest.mark.parametrize(("start", "end"), [(0, 4), (3, 8), (3.5, 3.75)])
def test_a_script_that_crashes_equals_the_fault(start, end):
    run = scripted(
        small(), (start, lambda sim: sim.agents.crash([1, "4"])), (end, lambda sim: sim.agents.revive([1, 4]))
    )
    fault = fast(small({"faults": [{"kind": "crash", "agents": [1, 4], "at": start, "until": end}]}))
    assert (run.summary.theta, run.summary.messages) == (fault.summary.theta, fault.summary.messages)


def test_a_script_changes_links():
    run = scripted(
        small(),
        (10, lambda sim: sim.network.set_delay(0, 1, 2.5)),
        (20, lambda sim: sim.network.set_loss(1, 0, 1.0)),
    )
    arrived = events(run, "deliver").filter(sender=0, receiver=1)
    assert arrived.filter(sent_at=10)["time"][0] == 12.5 and arrived.filter(sent_at=9)["time"][0] < 9.001
    assert events(run, "drop").select("sender", "receiver", "time").rows() == [
        (1, 0, time) for time in range(20, 31)
    ]
    assert json.loads(events(run, "set_delay")["details"][0]) == {"delay": 2.5}


def test_a_script_changes_the_population_and_so_the_stable_point():
    def change(sim):
        sim.population.set_mean(None, 3)
        sim.population.set_sensitivity(None, 0.25)

    run = scripted(small({"steps": 600}), (50, change))
    assert run.summary.stable_point == [4] and run.summary.theta_mean == pytest.approx([4])
    assert len(events(run, "set_mean")) == len(events(run, "set_sensitivity")) == 6


def test_a_script_sees_the_decisions_from_before_its_instant():
    seen = []
    scripted(small(), (7, lambda sim: seen.append((sim.env.now, sim.agents.theta))))
    assert seen[0][0] == 7
    np.testing.assert_array_equal(seen[0][1], theta(fast(small({"steps": 6}))))


def test_a_script_stops_the_run():
    run = scripted(small(), (4.5, lambda sim: sim.stop("enough")))
    assert [run.summary[key] for key in ("status", "ended_because", "time", "updates")] == [
        "interrupted",
        "enough",
        4.5,
        24,
    ]


@pytest.mark.parametrize("seed", range(10))
def test_advancing_in_pieces_changes_nothing(seed):
    sim = sw.Simulation(random_scenario(seed))
    sim.advance(0)
    sim.advance(3)
    assert sim.env.now == 3
    sim.env.run(until=6.25)
    sim.advance(updates=60)
    pieces, whole = sim.run().summary, sw.run(random_scenario(seed)).summary
    assert (pieces.theta, pieces.messages, pieces.time) == (whole.theta, whole.messages, whole.time)


def test_a_script_that_runs_for_ever_does_not_keep_a_stalled_run_going():
    sim = sw.Simulation(
        small({"faults": [{"kind": "crash", "agents": list(range(6)), "at": 2.5}], "until": 500})
    )

    def watch():
        while True:
            yield sim.env.timeout(1)

    sim.env.process(watch())
    assert sim.run().summary.updates == 12


def test_a_script_that_fails_leaves_a_whole_run():
    with pytest.raises(ZeroDivisionError):
        scripted(small(), (4.5, lambda _: 1 / 0), out="run")
    run = sw.open_run("run")
    assert run.summary.status == "interrupted" and len(events(run, "update")) == run.summary.updates == 24


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda sim: sim.network.cut(0, 3), "no edge between 0 and 3"),
        (lambda sim: sim.network.set_loss(0, 1, 20), "network.set_loss"),
        (lambda sim: sim.network.set_delay(0, 1, -1), "network.set_delay"),
        (lambda sim: sim.agents.crash(9), "no agent 9"),
        (lambda sim: sim.population.set_mean(0, np.nan), "finite"),
        (lambda sim: sim.env.timeout(float("nan")), "env.timeout"),
        (lambda sim: sim.log("send"), "model's own"),
    ],
)
def test_bad_calls_are_refused(action, message):
    with pytest.raises(sw.InputError, match=message):
        action(sw.Simulation(small()))
