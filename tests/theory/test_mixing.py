import itertools

import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from support import alike, metropolis

RING = sw.load("ring").set({"steps": 1})


def test_reference_rates():
    assert sw.check(RING).rho == pytest.approx(0.0209445592476, abs=1e-13)
    for b, rate in ((2, 0.0248910451448), (5, 0.0271504043660)):
        facts = sw.check(RING.set({"network.schedule": {"kind": "b-connected", "b": b}}))
        assert (facts.b, facts.rho_bar) == (b, pytest.approx(rate, abs=1e-13))


def test_a_long_ring_has_its_closed_form():
    facts = sw.check(RING.set({"agents.count": 20_000}))
    assert facts.rho_is_exact and facts.rho == pytest.approx(4 / 3 * np.sin(np.pi / 20_000) ** 2, rel=1e-5)


@pytest.mark.parametrize(
    "changes",
    [
        {"network.topology": {"kind": "random-regular", "degree": 4}},
        {"network.topology": {"kind": "torus", "rows": 10}, "network.weights": 0.249},
        {"network.topology": "star"},
        {"network.schedule": {"kind": "b-connected", "b": 3}},
        {"network.weights": 0.5},
    ],
)
@pytest.mark.parametrize("factorise", [True, False])
def test_sparse_methods_equal_dense_ones(changes, factorise, monkeypatch):
    scenario = RING.set({"agents.count": 120, **changes})
    dense = sw.check(scenario)
    monkeypatch.setattr("swaynet.theory.mixing._MOST_DENSE", 10)
    monkeypatch.setattr("swaynet.theory.mixing._MOST_FACTOR_NUMBERS", 10**9 * factorise)
    sparse = sw.check(scenario)
    assert [sparse.rho, sparse.get("rho_bar", 1)] == pytest.approx(
        [dense.rho, dense.get("rho_bar", 1)], rel=1e-5, abs=1e-9
    )


def test_out_of_iterations_the_rate_is_called_a_bound_and_is_one(monkeypatch):
    monkeypatch.setattr("swaynet.theory.mixing._MOST_FACTOR_NUMBERS", 0)
    monkeypatch.setattr("swaynet.theory.mixing._MOST_ITERATIONS", 50)
    facts = sw.check(RING.set({"agents.count": 5000, "agents.step_size": 1e-12}))
    assert (
        not facts.rho_is_exact and not facts.bound_applies and facts.rho > 4 / 3 * np.sin(np.pi / 5000) ** 2
    )


@pytest.mark.parametrize("seed", range(25))
def test_b_and_rho_bar_equal_a_search_of_every_window(seed):
    rng, edges = np.random.default_rng(seed), list(itertools.combinations(range(6), 2))
    slots = [
        [edge for edge in edges if rng.random() < density]
        for density in rng.choice([0, 0.1, 0.25], rng.integers(1, 9))
    ]
    windows = {
        b: [(slots * 2)[start : start + b] for start in range(len(slots))] for b in range(1, len(slots) + 1)
    }

    def joins(window):
        return nx.is_connected(nx.compose(nx.empty_graph(6), nx.Graph(itertools.chain(*window))))

    def rate(window):
        product = np.eye(6) - 1 / 6
        for slot in window:
            product = metropolis(nx.Graph(slot), 6) @ product
        return 1 - np.linalg.norm(product, 2)

    b = next((b for b in windows if all(map(joins, windows[b]))), None)
    facts = sw.check(
        alike(
            {
                "network": {
                    "topology": "complete",
                    "schedule": {"kind": "periodic", "slots": slots},
                    "reweight": True,
                }
            }
        )
    )
    assert facts.b == b
    assert facts.rho_bar == (b and pytest.approx(min(map(rate, windows[b])), abs=1e-12))
