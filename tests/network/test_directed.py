import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from support import MEANS, SENSITIVITIES, alike, events, fast, recursion, small, theta

DIRECTED = {"network.directed": True}


def arcs(run):
    return set(run.links.select("sender", "receiver").rows())


@pytest.mark.parametrize("mode", ["async", "sync"])
@pytest.mark.parametrize("seed", range(6))
def test_a_directed_graph_follows_the_recursion(seed, mode):
    graph = nx.gnp_random_graph(6, 0.4, seed=seed, directed=True)
    hears = nx.to_numpy_array(graph).T + np.eye(6)
    count = hears.sum(axis=1, keepdims=True)
    shift = np.array(SENSITIVITIES)[:, None] * hears / np.sqrt(count)
    run = fast(
        small(DIRECTED),
        {"network.topology": graph, "agents.mode": mode, "population.influence": "neighbours"},
    )
    expected = recursion(hears / count, np.array(MEANS), shift, np.zeros(6), [0.1] * 30)
    np.testing.assert_allclose(theta(run).ravel(), expected, rtol=1e-12)
    as_matrix = fast(run.scenario, {"network.weights": {"matrix": hears / count}})
    np.testing.assert_allclose(theta(as_matrix), theta(run), rtol=1e-12)
    warned = any("not strongly connected" in text for text in run.summary.warnings)
    assert warned != nx.is_strongly_connected(graph)


def test_topologies_give_their_arcs(tmp_path):
    def of(topology, count=None):
        return arcs(fast(alike({**DIRECTED, "network.topology": topology, "agents.count": count})))

    assert of("ring", 3) == {(0, 1), (1, 2), (2, 0)}
    assert of("exponential", 5) == {(i, (i + hop) % 5) for i in range(5) for hop in (1, 2, 4)}
    assert of("path", 3) == of(nx.path_graph(3)) == {(0, 1), (1, 0), (1, 2), (2, 1)}
    (tmp_path / "arcs.csv").write_text("from,to\n0,1\n2,1\n")
    assert of({"file": "arcs.csv"}) == of({"edges": [[0, 1], [2, 1]]}) == {(0, 1), (2, 1)}
    assert len(of({"file": "arcs.csv", "symmetrize": True})) == 4
    undirected = arcs(fast(alike({"network.topology": "exponential", "agents.count": 8})))
    assert undirected == {(i, (i + hop) % 8) for i in range(8) for hop in (1, 2, 4, 6, 7)}


def test_a_contact_gives_both_arcs(tmp_path):
    (tmp_path / "trace.csv").write_text("time,a,b\n0,x,y\n1,y,z\n")
    trace = {"kind": "trace", "file": "trace.csv", "window": 1}
    run = fast(alike({**DIRECTED, "network.schedule": trace}))
    assert set(events(run, "send").filter(version=0).select("sender", "receiver").rows()) == {(0, 1), (1, 0)}


def test_sync_does_not_wait_for_an_arc_that_has_dropped_out():
    changes = {"network.topology": "complete", "agents.mode": "sync", "network.dropout": 0.3, "steps": 200}
    run = fast(alike(DIRECTED), changes | {"network.delay": {"kind": "exponential", "mean": 2}})
    assert run.summary.status == "finished" and run.summary.messages.late == 0
    drops = events(run, "drop")
    assert (
        drops.filter(sender=0, receiver=1)["version"].to_list()
        != drops.filter(sender=1, receiver=0)["version"].to_list()
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({**DIRECTED, "network.weights": "metropolis"}, "needs an undirected graph"),
        ({**DIRECTED, "network.schedule": "matching"}, "needs an undirected graph"),
        ({"network.schedule": "one-peer"}, "network.directed = true"),
        ({"network.topology": nx.cycle_graph(6, nx.DiGraph)}, "network.directed = true"),
        ({**DIRECTED, "faults": [{"kind": "cut", "edges": [[1, 0]]}]}, "no arc from 1 to 0"),
        ({**DIRECTED, "network.weights": {"matrix": (np.eye(6) + np.roll(np.eye(6), 1, 1)) / 2}}, "no edge"),
        ({**DIRECTED, "network.weights": {"matrix": np.eye(6) / 2}}, "row 0 sums to 0.5"),
    ],
)
def test_what_has_no_meaning_is_refused(changes, words):
    with pytest.raises(sw.InputError, match=words):
        fast(small(changes))
