import networkx as nx
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import swaynet as sw
from support import (
    EVENT_ORDER,
    both_engines,
    events,
    fast,
    metropolis,
    random_scenario,
    random_setting,
    recursion,
    theta,
)


@both_engines
@pytest.mark.parametrize("mode", ["async", "sync"])
@pytest.mark.parametrize("seed", range(9))
def test_perfect_links_give_the_matrix_recursion(seed, mode, engine):
    scenario, graph, means, sensitivity, initial, step_sizes = random_setting(np.random.default_rng(seed))
    count, influence = len(graph), ("local", "all", "neighbours")[seed % 3]
    felt = {
        "local": np.eye(count),
        "all": np.ones((count, count)),
        "neighbours": nx.to_numpy_array(graph) + np.eye(count),
    }[influence]
    shift = sensitivity[:, None] * felt / np.sqrt(felt.sum(axis=1, keepdims=True))
    run = sw.run(scenario.set({"agents.mode": mode, "population.influence": influence}), engine=engine)
    np.testing.assert_allclose(
        theta(run), recursion(metropolis(graph, count), means, shift, initial, step_sizes), atol=1e-9
    )


@both_engines
@pytest.mark.parametrize("seed", range(10))
def test_sync_gives_the_recursion_under_any_delays_and_speeds(seed, engine):
    rng = np.random.default_rng(seed)
    scenario, graph, means, sensitivity, initial, step_sizes = random_setting(rng)
    timing = {
        "agents.mode": "sync",
        "agents.compute_time": [
            {"kind": "exponential", "mean": mean} for mean in rng.uniform(0.1, 3, len(graph))
        ],
        "network.delay": {"kind": "lognormal", "median": rng.uniform(0.1, 5), "sigma": 1.5},
    }
    expected = recursion(metropolis(graph, len(graph)), means, np.diag(sensitivity), initial, step_sizes)
    np.testing.assert_allclose(theta(sw.run(scenario.set(timing), engine=engine)), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(120))
def test_the_engines_agree_and_conserve_messages(seed):
    scenario = random_scenario(seed)
    one, other = sw.run(scenario), fast(scenario)
    np.testing.assert_allclose(theta(one), theta(other), rtol=0, atol=1e-9)
    for key in ("status", "ended_because", "updates", "time", "messages", "warnings"):
        assert one.summary[key] == other.summary[key]
    log = events(one)
    assert log["tick"].is_sorted() and events(other)["tick"].is_sorted()
    assert_frame_equal(log.sort(EVENT_ORDER), events(other).sort(EVENT_ORDER), rel_tol=0, abs_tol=1e-9)
    assert_frame_equal(one.metrics, other.metrics, rel_tol=1e-9, abs_tol=1e-9)

    counts, logged = one.summary.messages, dict(log["event"].value_counts().rows())
    assert counts.sent == counts.delivered + counts.dropped + counts.in_flight
    assert [logged.get(name, 0) for name in ("send", "deliver", "drop", "update")] == [
        counts.sent,
        counts.delivered,
        counts.dropped,
        one.summary.updates,
    ]
    assert 0 <= counts.late <= counts.delivered


@both_engines
@pytest.mark.parametrize("seed", range(12))
def test_recording_changes_no_result(seed, engine):
    scenario = random_scenario(seed)
    plain = sw.run(scenario, engine=engine).summary
    for changes, options in [
        ({"record.events": "off", "record.per_decade": 1}, {}),
        ({"record.events": "faults", "record.per_decade": 500}, {"out": "stored"}),
        ({}, {"processors": [lambda _, __, event: event]}),
    ]:
        other = sw.run(scenario.set(changes), engine=engine, **options).summary
        assert (other.theta, other.messages, other.time) == (plain.theta, plain.messages, plain.time)


@pytest.mark.parametrize("seed", range(30))
def test_the_log_alone_rebuilds_every_decision(seed):
    means, sensitivity = np.arange(6.0), np.linspace(0, 1, 6)
    population = {"mean": means, "variance": 0, "sensitivity": sensitivity}
    scenario = random_scenario(seed).set({"population": population, "agents.algorithm": "dsgd-gd"})
    versions = {(agent, 0): value for agent, value in enumerate(scenario.get("agents.initial"))}
    log = events(fast(scenario))
    arrived = set(log.filter(event="deliver").select("sender", "receiver", "version").rows())
    for update in log.filter(pl.col("event") == "update").iter_rows(named=True):
        agent, own = update["agent"], versions[update["agent"], update["version"] - 1]
        used = list(zip(update["used_peers"], update["used_versions"], update["used_weights"], strict=True))
        assert all((peer, agent, version) in arrived for peer, version, _ in used)
        pull = sum(weight * (versions[peer, version] - own) for peer, version, weight in used)
        gradient = own - means[agent] - sensitivity[agent] * own
        versions[agent, update["version"]] = own + pull - update["step_size"] * gradient
        assert update["theta"] == pytest.approx([versions[agent, update["version"]]], abs=1e-9)


def test_the_network_leaves_the_samples_noise_as_it_was():
    unmixed = sw.load("ring").set({"steps": 50, "network.weights": 0.0})
    other = {
        "network.loss": 0.5,
        "network.topology": "star",
        "network.delay": {"kind": "exponential", "mean": 1},
    }
    assert (
        fast(unmixed).summary.theta
        == fast(unmixed, other).summary.theta
        != fast(unmixed, {"seed": 1}).summary.theta
    )
