import networkx as nx
import numpy as np
import polars as pl
import pytest

from support import MEANS, SENSITIVITIES, alike, events, fast, metropolis, recursion, small, theta


def graph_of(topology, count=12, **changes):
    run = fast(alike({"agents.count": count, "steps": 1, "network.topology": topology, **changes}))
    return nx.Graph(run.links.select("sender", "receiver").rows())


@pytest.mark.parametrize(
    ("topology", "reference"),
    [
        ("ring", nx.cycle_graph(12)),
        ("path", nx.path_graph(12)),
        ("star", nx.star_graph(11)),
        ("complete", nx.complete_graph(12)),
        ({"kind": "grid", "rows": 3}, nx.grid_2d_graph(3, 4)),
        ({"kind": "torus", "rows": 3}, nx.grid_2d_graph(3, 4, periodic=True)),
    ],
)
def test_regular_topologies_equal_networkx(topology, reference):
    assert nx.utils.edges_equal(graph_of(topology).edges, nx.convert_node_labels_to_integers(reference).edges)


@pytest.mark.parametrize(
    ("topology", "edges"),
    [
        ({"kind": "erdos-renyi", "p": 0.2}, 990),
        ({"kind": "random-regular", "degree": 4}, 200),
        ({"kind": "small-world", "degree": 6, "p": 0.3}, 300),
        ({"kind": "scale-free", "m": 2}, 196),
        ({"kind": "geometric", "radius": 0.2}, 520),
    ],
)
def test_random_topologies_have_their_size_and_follow_the_seed(topology, edges):
    one, same, other = (set(graph_of(topology, 100, seed=seed).edges) for seed in (0, 0, 1))
    assert one == same != other and len(one) == pytest.approx(edges, rel=0.15)


@pytest.mark.parametrize(
    ("weights", "expected"), [("lazy-metropolis", 1 / 6), ("max-degree", 1 / 3), (0.2, 0.2)]
)
def test_weights(weights, expected):
    assert fast(small({"network.weights": weights})).links["weight"].unique().to_list() == [expected]


def test_a_given_matrix_need_not_be_symmetric():
    weights = 0.5 * np.eye(6) + 0.4 * np.roll(np.eye(6), 1, 1) + 0.1 * np.roll(np.eye(6), -1, 1)
    expected = recursion(weights, np.c_[MEANS], np.diag(SENSITIVITIES), np.zeros((6, 1)), [0.1] * 30)
    np.testing.assert_allclose(
        theta(fast(small({"network.weights": {"matrix": weights}}))), expected, atol=1e-9
    )


def test_loss_strikes_each_direction_at_its_own_rate():
    links = [{"receiver": 3, "loss": 0.9}, {"sender": "2", "receiver": 3, "loss": 0.5}]
    run = fast(small({"steps": 5000, "network.loss": 0.1, "network.links": links}))
    rates = {
        (sender, receiver): dropped / sent
        for sender, receiver, dropped, sent in run.links["sender", "receiver", "dropped", "sent"].rows()
    }
    assert rates == pytest.approx(dict.fromkeys(rates, 0.1) | {(4, 3): 0.9, (2, 3): 0.5}, abs=0.03)


@pytest.mark.parametrize(
    ("dropout", "share", "spell"), [(0.25, 0.25, 4 / 3), ({"mean_up": 12, "mean_down": 4}, 0.25, 4)]
)
def test_dropout_takes_both_directions_for_spells_of_the_right_length(dropout, share, spell):
    drops = events(fast(alike({"agents.count": 2, "steps": 40000, "network.dropout": dropout})), "drop")
    one, other = (drops.filter(sender=sender)["version"].to_numpy() for sender in (0, 1))
    assert np.array_equal(one, other) and drops["reason"].unique().to_list() == ["edge_down"]
    assert len(one) / 40000 == pytest.approx(share, abs=0.02)
    assert len(one) / np.count_nonzero(np.diff(one) > 1) == pytest.approx(spell, rel=0.07)


def test_bursty_dropout_starts_from_its_stationary_state():
    run = fast(
        alike({"agents.count": 4000, "steps": 1, "network.dropout": {"mean_up": 300, "mean_down": 100}})
    )
    assert run.summary.messages.dropped / run.summary.messages.sent == pytest.approx(0.25, abs=0.03)


def test_sync_does_not_wait_on_an_edge_that_has_dropped_out():
    run = fast(small({"agents.mode": "sync", "network.dropout": 0.4}))
    assert (run.summary.status, run.summary.time) == ("finished", 30)
    assert run.summary.theta == fast(small({"network.dropout": 0.4})).summary.theta


def test_each_slot_of_a_matching_is_maximal_and_new():
    graph = nx.petersen_graph()
    sends = events(fast(alike({"network.topology": graph, "network.schedule": {"kind": "matching"}})), "send")
    slots = [
        frozenset(slot["sender", "receiver"].rows())
        for slot in sends.filter(pl.col("sender") < pl.col("receiver")).partition_by("time")
    ]
    assert all(nx.is_maximal_matching(graph, set(slot)) for slot in slots) and len(set(slots)) > 20


def test_reweight_gives_each_slot_its_own_metropolis_weights():
    slots = [[(0, 1), (1, 2), (3, 4)], [(2, 3), (4, 5), (5, 0)]]
    expected = np.zeros((6, 1))
    for step in range(30):
        expected = recursion(
            metropolis(nx.Graph(slots[step % 2]), 6), np.c_[MEANS], np.diag(SENSITIVITIES), expected, [0.1]
        )
    run = fast(small({"network.schedule": {"kind": "periodic", "slots": slots}, "network.reweight": True}))
    np.testing.assert_allclose(theta(run), expected, atol=1e-9)


def test_weights_from_several_slots_never_sum_to_over_one():
    changes = {
        "network.topology": "complete",
        "network.schedule": "matching",
        "network.reweight": True,
        "network.period": 1,
    }
    updates = events(fast(small({**changes, "agents.compute_time": [1, 1, 1, 1, 1, 9]})), "update")
    assert updates["used_peers"].list.len().max() > 2
    assert updates["used_weights"].list.sum().max() == pytest.approx(1)
