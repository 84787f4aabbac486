"""The built-in protocols, against exact cases, closed forms and conservation laws."""

import json

import numpy as np
import polars as pl
import pytest
from talking import CASES, case

import swaynet as sw
from classifying import blobs, pytorch
from support import MEANS, SENSITIVITIES, events, small, theta

RANDOM = {"kind": "exponential", "mean": 1}


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_exact_cases_match(path):
    expected, run = json.loads(path.with_suffix(".json").read_text()), sw.run(path)
    assert theta(run) == pytest.approx(np.array(expected["theta"]), abs=1e-9)
    assert run.summary.time == pytest.approx(expected["time"], abs=1e-6)
    assert run.summary.updates == expected["updates"]
    assert {name: run.summary.messages[name] for name in expected["messages"]} == expected["messages"]


class Table(sw.Population):
    """Notes each sample, so that a test can take the same steps."""

    dimension = 7

    def __init__(self, note):
        self.note = note

    def sample(self, agent, shift, rng):
        noise = rng.normal(agent, 3, 7)
        self.note(noise)
        return noise + shift

    def gradient(self, theta, sample):
        return theta - sample


@pytest.mark.parametrize("count", [1, 2, 5, 9])
def test_all_reduce_is_central_sgd_on_the_pooled_batch(count):
    noted = []
    population = {"kind": "custom", "model": Table(lambda noise: noted.append(noise)), "sensitivity": 0.4}
    keys = {"agents.count": count, "agents.batch": 2, "agents.compute_time": RANDOM, "network.delay": RANDOM}
    sim = sw.Simulation(
        small({"population": population, "steps": 12, "agents.algorithm": "all-reduce"} | keys)
    )
    noted.clear()  # of the search for the stable point
    run, central = sim.run(), np.zeros(7)
    for pooled in np.reshape(noted[: 12 * 2 * count], (12, 2 * count, 7)):
        central -= 0.1 * (central - (pooled + 0.4 * central).mean(axis=0))
    assert theta(run) == pytest.approx(np.tile(central, (count, 1)), abs=1e-9)


@pytest.mark.parametrize("timeout", [None, 0.5])
def test_ad_psgd_keeps_the_agents_sum_even_with_late_answers(timeout):
    keys = {"agents.algorithm": "ad-psgd", "agents.step_size": 0, "agents.initial": MEANS, "steps": 300}
    keys |= {"agents.compute_time": RANDOM, "network.delay": {"kind": "uniform", "low": 0, "high": 0.4}}
    sim = sw.Simulation(small(keys | {"agents.timeout": timeout}))
    sim.advance(3)
    sim.set({"network.delay": 0})  # an answer that is under way at the end is not in the sum
    run = sim.run()
    assert bool(len(events(run, "timeout"))) == bool(timeout)
    assert theta(run).sum() == pytest.approx(sum(MEANS), abs=1e-9) and np.ptp(theta(run)) < 1e-3


def test_ad_psgd_steps_by_the_gradient_from_before_it_answered():
    keys = {"agents.count": 2, "population.mean": 0, "population.sensitivity": 0, "agents.initial": [0, 8]}
    run = sw.run(
        small(
            keys
            | {"agents.algorithm": "ad-psgd", "agents.compute_time": [1, 1.5], "steps": None, "until": 1.6}
        )
    )
    # Both are at 4 when agent 1 has computed, and its gradient is that at 8.
    assert theta(run).ravel() == pytest.approx([4, 4 - 0.1 * 8])


@pytest.mark.parametrize(
    "algorithm", ["fedavg", "all-reduce", {"kind": "fedbuff", "buffer": 6, "staleness": 0}]
)
def test_with_one_local_step_each_lands_on_the_stable_point(algorithm):
    run = sw.run(small({"agents.algorithm": algorithm, "steps": 1500, "record.events": "off"}))
    assert run.summary.theta_mean[0] == pytest.approx(np.mean(MEANS) / (1 - np.mean(SENSITIVITIES)), abs=1e-6)


@pytest.mark.parametrize("kind", ["fedavg", "all-reduce"])
def test_weighting_by_rows_counts_each_row_once(kind):
    population = {"kind": "classifier", "data": blobs(), "partition": {"dirichlet": 0.3}, "precision": 64}
    scenario = sw.load({"steps": 1, "population": population, "agents": {"count": 4, "step_size": 0.5}})
    alone = sw.run(scenario.set({"agents.algorithm": "isolated"}))
    sizes = alone.agents["class_rows"].list.sum().to_numpy()
    pooled = sw.run(scenario.set({"agents.algorithm": kind, "population.weighting": "rows"}))
    assert np.ptp(sizes) > 10
    assert pooled.summary.theta_mean == pytest.approx(np.average(alone.decisions, 0, sizes), abs=1e-12)


@pytest.mark.parametrize("kind", ["fedavg", "all-reduce", {"kind": "fedbuff", "buffer": 4}])
def test_batch_statistics_are_averaged(kind):
    nn = pytorch().nn
    population = {
        "kind": "classifier",
        "data": blobs(),
        "module": nn.Sequential(nn.BatchNorm1d(5), nn.Linear(5, 3)),
    }
    scenario = sw.load(
        {"steps": 1, "population": population, "agents": {"count": 4, "step_size": 0.1, "batch": 8}}
    )
    alone, pooled = (sw.run(scenario.set({"agents.algorithm": one})) for one in ("isolated", kind))
    expected, found = (run.model().module[0].running_mean.numpy() for run in (alone, pooled))
    assert found == pytest.approx(expected, abs=1e-6) and np.abs(found).max() > 0.01


def test_rounds_alone_end_a_run_and_clients_are_drawn_afresh():
    algorithm = {"kind": "fedavg", "clients": 2, "local_steps": 3, "rounds": 40}
    run = sw.run(small({"agents.algorithm": algorithm, "steps": None}))
    assert (run.summary.status, run.summary["round"], run.summary.updates) == ("finished", 40, 40 * 2 * 3)
    drawn = events(run, "send").filter(sender=6).group_by("tag").agg(pl.col("receiver").sort())["receiver"]
    assert set(drawn.list.n_unique()) == {2} and drawn.n_unique() > 10


def test_the_last_round_is_finished_although_a_client_is_dead():
    keys = {"agents.algorithm": "fedavg", "agents.timeout": 20, "steps": 1, "network.delay": 0.25}
    run = sw.run(
        small(
            keys
            | {"faults": [{"kind": "crash", "agents": 5, "at": 1.3}], "network.uplink": {"agents": {"5": 64}}}
        )
    )
    # All have stepped at time 1.25, and one change never leaves its sender. The server gives up at 20.
    mean = 0.1 * np.mean(MEANS[:5])
    assert run.summary.time == pytest.approx(20.25) and run.summary["outer_steps"] == 1
    assert theta(run).ravel() == pytest.approx([*[mean] * 5, 0.1 * MEANS[5], mean])


def test_replacing_keeps_a_slow_client_s_line_short():
    keys = {
        "agents.algorithm": {"kind": "fedavg", "quorum": 5},
        "network.links": [{"receiver": 0, "bandwidth": 6.4}],
    }
    run = sw.run(small(keys | {"steps": None, "until": 200}))
    delays = sw.analysis.link_statistics(run).filter(receiver=0).row(0, named=True)
    assert delays["delay_max"] < 11.1 and delays["dropped_replaced"] > 170


def test_the_server_starts_from_the_mean_and_the_data_stay_as_they_are():
    population = {"kind": "classifier", "data": blobs(), "partition": {"dirichlet": 0.3}}
    scenario = sw.load({"steps": 2, "population": population, "agents": {"count": 4, "step_size": 0.5}})
    rows = [
        sw.run(scenario.set({"agents.algorithm": one})).agents["class_rows"][:4]
        for one in ("dsgd-gd", "fedavg")
    ]
    assert rows[0].equals(rows[1])
    run = sw.run(small({"agents.algorithm": "fedavg", "agents.initial": MEANS}))
    assert run.metrics["theta_mean"][0].to_list() == [10] and run.summary.agents[-1] == "server"


@pytest.mark.parametrize("influence", ["all", "neighbours"])
def test_the_server_s_decision_is_in_nobody_s_shift(influence):
    scenario = small({"population.influence": influence, "population.sensitivity": 0.2})
    central, served = (sw.run(scenario.set({"agents.algorithm": one})) for one in ("all-reduce", "fedavg"))
    assert served.summary.theta_mean == pytest.approx(central.summary.theta_mean, abs=1e-9)


def test_a_server_has_ports_a_place_and_links_of_its_own():
    cables = [{"ends": ["a", "b"], "delay": 0.5}]
    underlay = {"cables": cables, "place": {**dict.fromkeys(range(6), "a"), "server": "b"}}
    keys = {"network.underlay": underlay, "network.uplink": {"agents": {"server": 6 * 64}}}
    keys |= {"network.links": [{"sender": 0, "receiver": "server", "delay": 2}], "steps": 1}
    run = sw.run(small(keys | {"agents.algorithm": "fedavg"}))
    assert run.summary.time == pytest.approx((1 + 0.5) + 1 + 2.5 + (1 + 0.5))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"agents.algorithm": {"kind": "all-reduce", "local_steps": 7}}, "steps: 30 is no multiple.*Give 35"),
        ({"agents.algorithm": {"kind": "fedavg", "local_steps": 31}}, "steps: 30 allow no outer step"),
        ({"agents.algorithm": {"kind": "fedbuff", "buffer": 181}}, "steps: 30 allow no outer step"),
        ({"agents.algorithm": {"kind": "fedavg", "quorum": 3, "clients": 2}}, "quorum: 3 is more than the 2"),
        ({"agents.algorithm": {"kind": "fedavg", "outer": "adan"}}, "agents.algorithm.outer.*adam"),
        (
            {"agents.algorithm": {"kind": "fedavg", "outer": {"kind": "sgd", "nesterov": True}}},
            "outer.nesterov",
        ),
        ({"agents.algorithm": "all-reduce", "network.topology": "star"}, "network.topology: .*from 1 to 2"),
        ({"agents.algorithm": "ad-psgd", "network.directed": True, "network.weights": "uniform"}, "one-way"),
        ({"agents.algorithm": "fedavg", "agents.defence": "median"}, "agents.defence: .*is a protocol"),
        (
            {"agents.algorithm": "fedavg", "network.delay": {"attribute": "ms"}},
            "network.delay: .*underlay",
        ),
        (
            {"agents.algorithm": "fedavg", "faults": [{"kind": "slow", "agents": "server", "factor": 2}]},
            "does not compute",
        ),
        ({"faults": [{"kind": "crash", "agents": "server"}]}, "faults.0.agents: there is no server"),
        (
            {
                "agents.algorithm": "fedavg",
                "network.topology": {"nodes": [*"abcde", "Server"], "edges": [[0, 1]]},
            },
            "Rename",
        ),
    ],
)
def test_what_cannot_work_is_refused(changes, words):
    with pytest.raises(sw.InputError, match=words):
        sw.run(small(changes))


def test_a_run_says_first_that_it_made_no_outer_step_or_left_clients_out():
    short = sw.run(
        small({"agents.algorithm": {"kind": "fedavg", "local_steps": 9}, "until": 5, "agents.mode": "sync"})
    )
    assert (
        "no outer step" in short.summary.warnings[0]
        and "agents.mode has no effect" in short.summary.warnings[1]
    )
    assert "never used the work of agents 1, 4" in sw.run(case("fedavg-quorum")).summary.warnings[0]
    assert not sw.run(case("fedavg")).summary.warnings


def test_a_client_that_fedbuff_never_hears_is_named():
    faults = [{"kind": "degrade", "sender": 2, "loss": 1, "at": 0.5}]
    run = sw.run(small({"agents.algorithm": "fedbuff", "faults": faults, "agents.timeout": 3}))
    assert "never used the work of agent 2" in run.summary.warnings[0]


def test_without_a_timeout_a_loss_is_never_silent():
    stalled = sw.run(small({"agents.algorithm": "fedavg", "network.loss": 0.05})).summary
    assert (
        stalled.status == "stalled"
        and "agent server waits for a message with the tag" in stalled.ended_because
    )
    thinned = sw.run(
        small(
            {
                "agents.algorithm": "fedbuff",
                "faults": [{"kind": "cut", "edges": [[2, "server"]], "at": 4.5, "until": 6}],
            }
        )
    ).summary
    assert thinned.status == "finished" and "Set agents.timeout" in " ".join(thinned.warnings)


def test_a_server_whose_clients_are_all_dead_does_not_go_on_for_ever():
    faults = [{"kind": "crash", "agents": list(range(6)), "at": 3}]
    keys = {"agents.algorithm": "fedavg", "agents.timeout": 2, "faults": faults, "record.events": "off"}
    summary = sw.run(small(keys)).summary
    assert summary.status == "stalled" and "nobody has called agent.step()" in summary.ended_because


def _federated(changes, **keys):
    base = {"agents.count": 4, "population.mean": [1, 2, 3, 10], "population.sensitivity": 0}
    return small(base | {"agents.algorithm": {"kind": "fedavg", **keys}}).set(changes)


@pytest.mark.parametrize(("steps", "keys"), [(208, {}), (200, {"clients": 3}), (25, {})])
@pytest.mark.parametrize("delay", [0, 0.3, 4])
def test_a_timeout_that_no_round_needs_changes_nothing(steps, keys, delay):
    changes = {"steps": steps, "agents.compute_time": [1, 1, 1, 5], "network.delay": delay}
    never, long = (
        sw.run(_federated(changes | {"agents.timeout": timeout}, local_steps=10, **keys)).summary
        for timeout in (None, 1000)
    )
    assert (long.theta_mean, long.time, long.round) == (never.theta_mean, never.time, never.round)


def test_a_long_outage_that_repeats_is_no_stall(monkeypatch):
    monkeypatch.setattr("swaynet.engine.schedulers.protocols.scheduler._CALLS", 200)
    cut = {"kind": "cut", "edges": "all", "at": 10, "lasting": 500, "every": 2000}
    assert (
        sw.run(_federated({"steps": 20, "agents.timeout": 2, "faults": [cut]})).summary.status == "finished"
    )


def test_a_run_goes_on_for_more_rounds():
    scenario = _federated({"steps": None}, rounds=3, local_steps=2)
    longer = sw.resume(sw.run(scenario), {"agents.algorithm.rounds": 5}).summary
    assert (longer.round, longer.theta) == (
        5,
        sw.run(scenario.set({"agents.algorithm.rounds": 5})).summary.theta,
    )


def test_a_key_inside_a_varied_table_is_varied_whatever_their_order():
    vary = {"agents.algorithm.local_steps": [4], "agents.algorithm": ["fedavg", "all-reduce"]}
    assert sw.sweep(_federated({"steps": 40}), vary, workers=1).results["outer_steps"].to_list() == [10, 10]


def test_a_value_with_which_runs_stall_is_not_the_cheapest():
    scenario = _federated({"steps": 200, "network.loss": 0.05})
    done = sw.sweep(scenario, {"agents.timeout": [None, 3]}, 2, metric="bits", best_over="timeout", workers=1)
    assert sw.analysis.select(done).results["status"].to_list() == ["finished"]


def test_what_is_fitted_to_a_servers_run_can_be_put_back():
    scenario = _federated({"steps": 20, "network.delay": 0.25})
    run = sw.run(scenario)
    assert sw.run(scenario.set({"network.delay": 0} | sw.fit(run))).summary.time == run.summary.time


def test_what_cannot_work_with_a_server_is_refused():
    with pytest.raises(sw.InputError, match="no edge can be added"):
        sw.strongest(_federated({}))
    with pytest.raises(sw.InputError, match=r"agents\.timeout: within 0"):
        sw.run(_federated({"agents.timeout": 0}))


def test_clients_that_keep_their_buffers_are_scored_with_them():
    nn = pytest.importorskip("torch").nn
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    rows = 10 + 5 * (rng.normal(size=(3, 6))[labels] + rng.normal(size=(600, 6)))
    module = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3))
    data = {"data": (rows[:400], labels[:400]), "test_data": (rows[400:], labels[400:])}
    agents = {"count": 3, "batch": 16, "step_size": 0.1, "algorithm": {"kind": "fedavg", "local_steps": 5}}
    population = {"kind": "classifier", "module": module, "buffers": "local", **data}
    run = sw.run({"steps": 60, "population": population, "agents": agents})

    def by_hand(agent):
        return (run.model(agent).predict(rows[400:]) == labels[400:]).mean()

    assert run.summary.test_accuracy == pytest.approx(by_hand(None)) and by_hand(None) > 0.7
    assert run.agents["accuracy"][:3].to_list() == pytest.approx([*map(by_hand, range(3))])
