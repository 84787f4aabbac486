"""Agents and edges that come and go, spare edges, and which of them to add."""

import itertools

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import swaynet as sw
from classifying import classifier
from resumed import assert_same, interrupted, model_events, resumed
from rough import rough_scenario
from support import ENGINES, MEANS, SENSITIVITIES, events, fast, random_scenario, small, theta

RING = [[agent, (agent + 1) % 6] for agent in range(6)]


def with_absences(scenario, seed):
    """The scenario with a few agents and edges that leave and join, some of them again and again."""
    rng, faults = np.random.default_rng([seed, 2]), list(scenario.get("faults"))
    edges = sw.Simulation(scenario).network.edges
    for _ in range(3):
        at = float(rng.choice([0, 2, 3.5, rng.uniform(0, 9)]))
        until = at + float(rng.choice([0.25, 3, rng.uniform(0, 9)]))
        span = {"at": at, "until": until, "every": until - at + 4.5 if rng.random() < 0.3 else None}
        start = (
            "neighbours" if rng.random() < 0.5 and scenario.get("agents.algorithm") != "push-sum" else None
        )
        agent, edge = (
            {"agents": int(rng.integers(6)), "start": start},
            {"edges": [edges[rng.integers(len(edges))]]},
        )
        faults.append({"kind": "absent", **span, **(agent if rng.random() < 0.5 else edge)})
    return scenario.set({"faults": faults, "network.reweight": False})


@pytest.mark.parametrize("engine", ENGINES)
def test_absent_edges_equal_a_periodic_schedule_with_its_own_weights(engine):
    chords = [[0, 3], [1, 4], [0, 2]]
    scenario = small(
        {"network.topology": {"edges": RING + chords}, "population.variance": 4, "network.loss": 0.2}
    )
    away = [{"kind": "absent", "edges": chords[:2], "at": 1, "until": 3, "every": 4}]
    away += [{"kind": "absent", "edges": [RING[0]], "at": 2, "until": 4, "every": 4}]
    slots = [RING + chords, RING + chords[2:], RING[1:] + chords[2:], RING[1:] + chords]
    scheduled = {"network.schedule": {"kind": "periodic", "slots": slots}, "network.reweight": True}
    one, other = (sw.run(scenario.set(changes), engine=engine) for changes in ({"faults": away}, scheduled))
    assert (one.summary.theta, one.summary.messages) == (other.summary.theta, other.summary.messages)


@pytest.mark.parametrize(
    "waiting", [{"agents.mode": "sync"}, {"agents.max_staleness": 0}, {"agents.max_staleness": 2}]
)
def test_joins_never_stall_agents_that_wait_without_a_timeout(waiting):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        changes = {
            "seed": seed,
            "network.topology": ["ring", "complete", "star"][seed % 3],
            "network.directed": seed % 4 == 0,
            "network.delay": [0, 1.0, {"kind": "exponential", "mean": 1}][rng.integers(3)],
            "agents.compute_time": [1.0, [1, 1, 3, 0.5, 1, 2], {"kind": "exponential", "mean": 1}][
                rng.integers(3)
            ],
            "agents.algorithm": {"kind": "local-steps", "every": 3} if seed % 5 == 0 else "dsgd-gd",
        }
        scenario = with_absences(small(waiting | changes), seed)
        one, other = (sw.run(scenario, engine=engine) for engine in ENGINES)
        assert one.summary.status == "finished", (seed, one.summary.ended_because)
        assert one.summary.theta == other.summary.theta and events(one, "timeout").is_empty()
        assert_frame_equal(model_events(one), model_events(other))


def test_the_engines_agree_on_rough_runs_with_absences_and_each_can_be_resumed():
    for seed in range(25):
        scenario, engine = with_absences(rough_scenario(seed), seed), ENGINES[seed % 2]
        whole, other = sw.run(scenario, engine=engine), sw.run(scenario, engine=ENGINES[1 - seed % 2])
        assert_same(whole, other, in_order=False)
        cut = interrupted(scenario, f"run-{seed}", 15 + 2 * seed, engine)
        new, from_a_checkpoint = resumed(cut)
        assert from_a_checkpoint or cut.summary.status != "interrupted"
        assert_same(whole, new)
        # No update gives away more than all its weight, and nothing is sent where an agent is away.
        if scenario.get("agents.algorithm") != "gossip" and isinstance(scenario.get("network.weights"), str):
            assert (events(whole, "update")["used_weights"].list.sum().max() or 0) <= 1 + 1e-12


def test_spare_edges_that_are_never_connected_change_no_bit():
    for seed in range(30):
        scenario = (rough_scenario if seed % 3 else random_scenario)(seed)
        if isinstance(scenario.get("network.weights"), str):
            spare = scenario.set({"network.spare": "all"})
            assert_same(sw.run(scenario), sw.run(spare))
            assert_same(sw.Simulation(scenario).run(), sw.Simulation(spare).run())


def test_a_value_from_an_absent_edge_is_used_once_and_never_reused():
    away = [{"kind": "absent", "edges": [[0, 1]], "at": 5.25, "until": 12.25}]
    run = sw.run(small({"agents.on_missing": "reuse", "network.delay": 1.5, "faults": away}))
    updates = events(run, "update").filter(agent=0)
    heard = [time for time, peers in updates.select("time", "used_peers").rows() if 1 in peers]
    assert heard[:7] == [2, 3, 4, 5, 6, 7, 15]


@pytest.mark.parametrize("influence", ["local", "all", "neighbours"])
def test_the_metrics_and_the_stable_point_are_of_those_present(influence):
    changes = {"steps": 6000, "network.topology": "complete", "agents.step_size": {"a0": 20, "a1": 200}}
    changes |= {"population.influence": influence, "population.sensitivity": 0.3}
    run = fast(
        small(changes), {"faults": [{"kind": "absent", "agents": [4, 5], "at": 10}], "record.events": "off"}
    )
    gain = 0.3 * (1 if influence == "local" else 4 / 6**0.5)
    assert run.summary.stable_point == pytest.approx([np.mean(MEANS[:4]) / (1 - gain)])
    assert theta(run)[:4, 0] == pytest.approx(run.summary.stable_point * 4, rel=0.01)
    assert run.summary.theta_mean == pytest.approx(theta(run)[:4].mean(axis=0))
    assert sw.explain(run).healthy


def test_robust_tracking_follows_those_present_and_push_sum_says_that_it_cannot():
    away = {"faults": [{"kind": "absent", "agents": 5, "at": 50}], "steps": 4000, "agents.step_size": 0.02}
    run = fast(small(away), {"agents.algorithm": "robust-tracking", "record.events": "off"})
    assert theta(run)[:5, 0] == pytest.approx(5 * [np.mean(MEANS[:5]) / (1 - np.mean(SENSITIVITIES[:5]))])
    pushing = small(away | {"agents.algorithm": "push-sum", "steps": 60})
    assert "With an absence, it miscounts" in " ".join(fast(pushing).summary.warnings)
    with pytest.raises(sw.InputError, match=r"faults.0.start: this rule works its decision out"):
        fast(pushing, {"faults.0.start": "neighbours"})


def test_explain_names_an_absence_that_parts_the_graph():
    away = [{"kind": "absent", "edges": [[2, 3], [5, 0]], "at": 5}]
    run = fast(small({"faults": away, "steps": 3000, "agents.step_size": {"a0": 10, "a1": 100}}))
    found = sw.explain(run)
    assert (found.causes[0].key, found.details[0].kind) == ("faults.0", "cut")
    assert sw.check(run.scenario).trial.theta_mean == run.summary.theta_mean
    sw.report(run, "page.html")


@pytest.mark.parametrize("make", [small, classifier])
def test_a_scripts_calls_equal_the_faults_and_are_replayed(make):
    faults = [
        {"kind": "absent", "agents": 1, "at": 4.5, "until": 9.5, "start": "neighbours"},
        {"kind": "absent", "edges": [[2, 3]], "at": 4.5, "until": 9.5},
    ]
    sim = sw.Simulation(make(), "run")
    sim.advance(4.5)
    sim.agents.leave(1)
    sim.network.disconnect(2, 3)
    assert 1 not in sim.network.neighbours(2) and (2, 3) not in sim.network.edges
    sim.advance(9.5)
    sim.agents.join(1, start="neighbours")
    sim.network.connect(3, 2)
    assert sim.run().summary.theta == sw.run(make({"faults": faults})).summary.theta
    assert sw.replay("run", engine="compiled").agrees


def test_a_spare_edge_that_is_connected_equals_one_that_was_absent():
    sim = sw.Simulation(small({"network.spare": "all"}), "run")
    sim.advance(7.5)
    sim.network.connect(0, 3)
    sim.agents.set_theta([1, 2], 40.0)
    run = sim.run()
    other = sw.Simulation(
        small(
            {
                "network.topology": {"edges": [*RING, [0, 3]]},
                "faults": [{"kind": "absent", "edges": [[0, 3]], "until": 7.5}],
            }
        )
    )
    other.advance(7.5)
    other.agents.set_theta([1, 2], [40.0])
    assert run.summary.theta == other.run().summary.theta and len(run.links) == 14
    assert sw.replay("run", engine="compiled").agrees and sw.explain("run").reruns.count
    assert sw.resume("run", {"steps": 40}).links["sent"].min() == 33
    sw.report("run", "page.html")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"faults": [{"kind": "absent"}]}, "faults.0: it needs either agents or edges"),
        ({"faults": [{"kind": "absent", "agents": "Oslo"}]}, "no agent is named 'Oslo'"),
        ({"faults": [{"kind": "absent", "edges": [[0, 3]]}]}, "no edge between"),
        ({"network.spare": [[0, 1]]}, "network.spare: for 0 and 1, the graph has that edge"),
        ({"network.spare": "all", "network.weights": 0.2}, "Give network.weights a name"),
        ({"network.connected": [[0, 3]], "network.schedule": "matching"}, "in no slot"),
    ],
)
def test_bad_members_are_refused(changes, message):
    with pytest.raises(sw.InputError, match=message):
        sw.run(small(changes))


def test_an_edge_that_is_no_spare_cannot_be_connected():
    with pytest.raises(sw.InputError, match=r"List it in network.spare"):
        sw.Simulation(small({"network.spare": [[0, 2]]})).network.connect(0, 3)


CHAIN = {"network.topology": "path", "population.variance": 2, "steps": 60}


def test_strongest_equals_brute_force_at_each_turn(command):
    def error(added):
        edges = [*RING[:5], *([int(end) for end in edge] for edge in added)]
        runs = [fast(small(CHAIN), {"network.topology": {"edges": edges}, "seed": seed}) for seed in range(3)]
        return np.mean([run.summary.error for run in runs])

    found, chosen = sw.strongest(small(CHAIN), add=2, workers=1), []
    spares = [[str(one), str(other)] for one, other in itertools.combinations(range(6), 2) if other > one + 1]
    for entry in found.rounds:
        chosen.append(
            min((edge for edge in spares if edge not in chosen), key=lambda edge: error([*chosen, edge]))
        )
        assert (entry.edge, entry.value) == (chosen[-1], pytest.approx(error(chosen)))
    assert found.added == chosen and len(chosen) == 2 and len(found.ranking) == 10
    result = command("strongest", "ring", "--set", "agents.count=5", "--set", "steps=30", "--workers", 1)
    assert result.status == 0 and "Each spare edge alone" in result.out


def test_strongest_goes_by_gain_for_the_cost_and_stops_at_the_goal(tmp_path):
    (tmp_path / "offers.csv").write_text("source,target,price\n0,5,1000\n1,4,1\n0,2,900\n")
    scenario = small(CHAIN | {"network.spare": {"file": "offers.csv"}})
    plain, cheap = (sw.strongest(scenario, cost=cost, workers=1) for cost in (None, "price"))
    assert (plain.added, cheap.added) == ([["0", "5"]], [["1", "4"]])
    goal = f"error<={(plain.baseline + plain.rounds[0].value) / 2}"
    found = sw.strongest(scenario, add=3, goal=goal, workers=1)
    assert found.goal_met and len(found.added) == 1
    with pytest.raises(sw.InputError, match="`budget`"):
        sw.strongest(scenario, budget=5)


def test_push_sum_is_warned_of_an_absence_that_a_script_makes():
    sim = sw.Simulation(small({"agents.algorithm": "push-sum"}))
    sim.agents.leave(2)
    sim.agents.join(2, start="own")
    assert sum(sw.Need.SAME_MEMBERS.wish in text for text in sim.run().summary.warnings) == 1
