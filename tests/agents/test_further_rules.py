"""`extra`, `push-sum`, `choco` and `gossip`, against references in NumPy and NetworkX alone."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from support import alike, both_engines, events, fast, metropolis, random_setting, small, theta
from swaynet.agents.rules.compressors import Quantize, RandomK, TopK

each_mode = pytest.mark.parametrize("mode", ["async", "sync"])
each_direction = pytest.mark.parametrize("directed", [False, True])


def choco(share=0.4, **compress):
    return {"kind": "choco", "consensus_step": share, "compress": compress}


def settings(directed):
    """Random scenarios, each with its arcs and weights (row i is receiver i's), gradient, start and steps."""
    for seed in range(5):
        scenario, graph, means, sensitivity, initial, steps = random_setting(np.random.default_rng(seed))
        count, weights = len(graph), metropolis(graph, len(graph))
        if directed:
            graph = nx.gnp_random_graph(count, 0.4, seed=seed, directed=True)
            nx.add_cycle(graph, range(count))
            scenario = scenario.set({"network.directed": True, "network.topology": graph})
        arcs = nx.to_numpy_array(graph, range(count)).T
        if directed:
            weights = (arcs + np.eye(count)) / (1 + arcs.sum(axis=1, keepdims=True))

        def gradient(current, means=means, sensitivity=sensitivity):
            return (1 - sensitivity[:, None]) * current - means

        yield scenario, arcs, weights, gradient, initial, steps


def assert_ends_at(expected, scenario, rule, mode, engine):
    run = sw.run(scenario.set({"agents.algorithm": rule, "agents.mode": mode}), engine=engine)
    np.testing.assert_allclose(theta(run), expected, rtol=1e-9, atol=1e-9)


@both_engines
@each_mode
@each_direction
def test_extra_equals_its_papers_recursion_over_two_steps(directed, mode, engine):
    for scenario, _, weights, gradient, before, steps in settings(directed):
        both = np.eye(len(weights)) + weights
        current = weights @ before - steps[0] * gradient(before)
        for last, step in itertools.pairwise(steps):
            change = step * gradient(current) - last * gradient(before)
            before, current = current, both @ current - both / 2 @ before - change
        assert_ends_at(current, scenario, "extra", mode, engine)


@both_engines
@each_mode
@each_direction
def test_push_sum_equals_the_recursion_with_columns_that_sum_to_one(directed, mode, engine):
    for scenario, arcs, _, gradient, initial, steps in settings(directed):
        shares = (arcs + np.eye(len(arcs))) / (1 + arcs.sum(axis=0))
        # Version 0 hands nothing over, so the first update mixes nothing.
        x, y = initial - steps[0] * gradient(initial), np.ones((len(arcs), 1))
        for step in steps[1:]:
            x, y = shares @ x - step * gradient(x / y), shares @ y
        assert_ends_at(x / y, scenario, "push-sum", mode, engine)
        reported = fast(scenario, {"agents.algorithm": "push-sum"}).summary.least_weight
        assert reported == pytest.approx(y.min())


def top(vectors, k):
    ranks = np.argsort(np.argsort(-np.abs(vectors), axis=-1, kind="stable"), axis=-1)
    return np.where(ranks < k, vectors, 0)


@both_engines
@each_mode
@each_direction
def test_choco_equals_its_recursion(directed, mode, engine):
    for scenario, _, weights, gradient, current, steps in settings(directed):
        public, k = np.zeros_like(current), max(current.shape[1] - 1, 1)
        for step in steps:
            public = public + top(current - public, k)
            current = current + 0.4 * (weights @ public - public) - step * gradient(current)
        assert_ends_at(current, scenario, choco(kind="top-k", k=k), mode, engine)


@both_engines
@each_mode
@each_direction
def test_robust_tracking_equals_a_recursion_without_running_sums(directed, mode, engine):
    for scenario, arcs, weights, gradient, current, steps in settings(directed):
        shares = (arcs + np.eye(len(arcs))) / (1 + arcs.sum(axis=0))
        tracker = before = np.zeros_like(current)
        for step in steps:
            tracker, before = shares @ tracker + gradient(current) - before, gradient(current)
            current = weights @ current - step * tracker
        assert_ends_at(current, scenario, "robust-tracking", mode, engine)


@pytest.mark.parametrize(
    "compress", [{"kind": "random-k", "k": 2}, {"kind": "quantize", "levels": 2}], ids=str
)
def test_choco_with_a_random_compressor_keeps_the_mean_and_agrees(compress):
    initial = np.random.default_rng(0).normal(size=(6, 5))
    changes = {"population.dimension": 5, "agents.initial": initial, "agents.step_size": 1e-300}
    scenario = alike(changes | {"agents.algorithm": choco(**compress), "steps": 400})
    ended = theta(fast(scenario))
    np.testing.assert_allclose(ended, np.tile(initial.mean(axis=0), (6, 1)), atol=1e-9)
    short = scenario.set({"steps": 10})
    np.testing.assert_allclose(theta(sw.run(short, engine="simpy")), theta(fast(short)), rtol=0, atol=1e-12)


def compressed(compressor, vector, rng):
    vector = np.array(vector, float)
    compressor.apply(vector, np.zeros(len(vector)), rng)
    return vector


def test_top_k_keeps_the_largest_and_of_equals_the_first():
    rng = np.random.default_rng(0)
    for _ in range(300):
        dimension = int(rng.integers(1, 20))
        vector, k = rng.integers(-4, 5, dimension), int(rng.integers(1, dimension + 1))
        kept = compressed(TopK(k), vector, None)
        assert kept.tolist() == top(vector, k).tolist()
        assert np.square(kept - vector).sum() <= (1 - k / dimension) * np.square(vector).sum() + 1e-9


def test_random_k_keeps_k_unscaled_and_each_place_as_often():
    rng, vector = np.random.default_rng(0), np.arange(1.0, 9)
    draws = np.array([compressed(RandomK(3), vector, rng) for _ in range(4000)])
    assert ((draws == vector).sum(axis=1) == 3).all() and ((draws == 0).sum(axis=1) == 5).all()
    np.testing.assert_allclose((draws != 0).mean(axis=0), 3 / 8, atol=0.03)
    error = np.square(draws - vector).sum(axis=1).mean()
    assert error == pytest.approx((1 - 3 / 8) * np.square(vector).sum(), rel=0.02)


@pytest.mark.parametrize(("dimension", "levels"), [(1, 1), (16, 1), (16, 4), (9, 16)])
def test_quantize_is_unbiased_but_for_its_scale_and_meets_its_bound(dimension, levels):
    rng = np.random.default_rng(0)
    vector, tau = rng.normal(size=dimension), 1 + min(dimension / levels**2, math.sqrt(dimension) / levels)
    draws = np.array([compressed(Quantize(levels), vector, rng) for _ in range(1500)])
    rung = np.linalg.norm(vector) / (levels * tau)
    np.testing.assert_allclose(draws / rung, np.rint(draws / rung), atol=1e-9)
    np.testing.assert_allclose(draws.mean(axis=0), vector / tau, atol=0.05 * rung)
    assert np.square(draws - vector).sum(axis=1).mean() <= (1 - 1 / tau) * np.square(vector).sum()
    assert not compressed(Quantize(levels), np.zeros(dimension), rng).any()


@pytest.mark.parametrize(
    ("rule", "dimension", "bits"),
    [
        (choco(kind="top-k", k=1), 1, 64),
        (choco(kind="top-k", k=3), 16, 3 * (64 + 4)),
        (choco(kind="top-k", k=3), 17, 3 * (64 + 5)),
        (choco(kind="random-k", k=3), 17, 3 * 64),
        (choco(kind="quantize", levels=3), 10, 64 + 10 * 3),
        (choco(kind="quantize", levels=4), 10, 64 + 10 * 4),
        ("extra", 10, 640),
        ("gossip", 10, 640),
        ("push-sum", 10, 704),
        ("robust-tracking", 10, 1280),
    ],
    ids=str,
)
def test_the_bits_of_a_message(rule, dimension, bits):
    messages = fast(small({"agents.algorithm": rule, "population.dimension": dimension})).summary.messages
    assert messages["bits"] == bits * messages["sent"] > 0


def test_keeping_more_than_there_is_is_refused():
    with pytest.raises(sw.InputError, match=r"compress\.k"):
        fast(small({"agents.algorithm": choco(kind="random-k", k=2)}))


@pytest.mark.parametrize("slots", [1, 2, 3])
def test_gossip_sends_each_version_to_one_of_the_slots_receivers_each_as_often(slots):
    graph, steps = nx.wheel_graph(6), 3000
    schedule = {"kind": "b-connected", "b": slots} if slots > 1 else None
    changes = {"network.topology": graph, "network.schedule": schedule, "steps": steps - 1}
    sends = events(fast(small(changes | {"agents.algorithm": "gossip"})), "send")
    assert not sends.select("sender", "version").is_duplicated().any()
    for slot in range(slots):
        present = nx.Graph(sorted(map(sorted, graph.edges))[slot::slots])
        counts = dict.fromkeys(present.to_directed().edges, 0)
        for sender, receiver in sends.filter(sends["version"] % slots == slot)[
            "sender", "receiver"
        ].iter_rows():
            counts[sender, receiver] += 1
        assert sum(counts.values()) == len(present) * steps // slots
        for (sender, _), count in counts.items():
            share, draws = 1 / present.degree[sender], steps // slots
            assert abs(count - share * draws) <= 4 * math.sqrt(draws * share * (1 - share))


@both_engines
def test_gossip_averages_with_what_was_sent_to_it(engine):
    for scenario, arcs, _, gradient, current, steps in settings(directed=False):
        sends = events(sw.run(scenario.set({"agents.algorithm": "gossip"}), engine=engine), "send")
        for version, step in enumerate(steps):
            heard, now = np.eye(len(arcs)), sends.filter(version=version)
            heard[now["receiver"].to_numpy(), now["sender"].to_numpy()] = 1
            current = heard @ current / heard.sum(axis=1, keepdims=True) - step * gradient(current)
        assert_ends_at(current, scenario, "gossip", "async", engine)


EXPONENTIAL = {"network.directed": True, "network.topology": "exponential"}


@pytest.mark.parametrize(("count", "rho"), [(8, 0.5), (16, 0.4), (32, 1 / 3)])
def test_the_directed_exponential_graph_has_its_known_rho(count, rho):
    assert sw.check(alike(EXPONENTIAL | {"agents.count": count})).rho == pytest.approx(rho)


@both_engines
@pytest.mark.parametrize("count", [6, 8, 16, 25, 32])
def test_one_peer_averages_exactly_in_log_n_rounds_if_n_is_a_power_of_two(count, engine):
    initial, rounds = np.random.default_rng(count).normal(size=count), math.ceil(math.log2(count))
    agents = {"count": count, "initial": initial, "step_size": 1e-300}
    schedule = {"network.schedule": {"kind": "one-peer"}, "network.reweight": True}
    run = sw.run(alike(EXPONENTIAL | schedule | {"agents": agents, "steps": rounds}), engine=engine)
    miss = np.abs(theta(run) - initial.mean()).max()
    assert miss < 1e-14 if count == 2**rounds else miss > 0.01
