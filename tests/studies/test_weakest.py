import itertools
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import swaynet as sw
from support import alike, metropolis, recursion, small

# Two unlike triangles are joined by two edges, and a slightly odd agent hangs on by one.
EDGES = [(0, 1), (0, 2), (1, 2), (3, 4), (3, 5), (4, 5), (1, 3), (2, 4), (0, 6)]
MEANS = np.array([0, 0, 0, 20, 20, 20, 16.0])
BARBELL = sw.load(
    {
        "steps": 200,
        "population": {"mean": MEANS, "variance": 0, "sensitivity": 0.2},
        "agents": {"step_size": 0.05},
        "network": {"topology": {"edges": EDGES}},
    }
).set({"agents.count": 7})


def error_without(cut):
    """The weight of a silent neighbour stays with the agent itself."""
    weights = metropolis(nx.Graph(EDGES), 7)
    for one, other in cut:
        weights[[one, other], [one, other]] += weights[one, other]
        weights[one, other] = weights[other, one] = 0
    final = recursion(weights, MEANS, 0.2 * np.eye(7), np.zeros(7), [0.05] * 200)
    return np.mean((final - MEANS.mean() / 0.8) ** 2)


def edges_of(entry):
    return sorted(tuple(map(int, pair)) for pair in entry["failed"])


def test_it_equals_brute_force_where_the_worst_pair_lacks_the_worst_edge():
    found = sw.weakest(BARBELL, "edges", 1, up_to=2, workers=1)
    pairs = {cut: error_without(cut) - error_without([]) for cut in itertools.combinations(sorted(EDGES), 2)}
    assert len(found.ranking) == 9 and found.exhaustive and found.sets_tried == 45
    harms = [error_without(edges_of(entry)) - error_without([]) for entry in found.ranking]
    assert [entry.harm for entry in found.ranking] == pytest.approx(harms) == sorted(harms, reverse=True)
    assert edges_of(found.worst) == list(max(pairs, key=pairs.get)) == [(1, 3), (2, 4)]
    assert found.worst.harm == pytest.approx(max(pairs.values())) and edges_of(found.ranking[0]) == [(0, 6)]


def test_a_search_says_that_it_is_one_and_keeps_to_its_budget():
    found = sw.weakest(BARBELL, "edges", 1, up_to=2, budget=20, workers=1)
    assert not found.exhaustive and "search" in found.verdict and found.sets_tried == 19
    assert edges_of(found.worst) == [(1, 3), (2, 4)]


@pytest.mark.parametrize("changes", [{}, {"agents.mode": "sync", "agents.timeout": 2}])
def test_agents_fail_for_good_with_paired_seeds(changes):
    scenario = small(
        {
            "population.variance": 4,
            "network.loss": 0.2,
            "faults": [{"kind": "cut", "edges": [[0, 1]], "at": 3}],
            **changes,
        }
    )
    found = sw.weakest(scenario, "agents", np.int64(3), at=5, metric="worst_gap", workers=1)
    crash = {"kind": "crash", "agents": found.ranking[0].failed, "at": 5}
    failed, whole = (
        [
            sw.run(scenario.set({"seed": seed, "faults.1": fault}), engine="compiled").summary.worst_gap
            for seed in range(3)
        ]
        for fault in (crash, None)
    )
    assert (found.ranking[0].low, found.ranking[0].high) == pytest.approx(
        stats.ttest_rel(failed, whole).confidence_interval()
    )
    assert found.baseline == pytest.approx(np.mean(whole))


def test_in_a_directed_graph_each_arc_fails_alone():
    arcs = [(0, 1), (1, 0), (1, 2), (2, 0)]
    scenario = alike({"agents.count": 3, "network.directed": True, "network.topology": {"edges": arcs}})
    found = sw.weakest(scenario, seeds=1, up_to=2, budget=7, metric="dropped", workers=1)
    assert sorted(edges_of(entry)[0] for entry in found.ranking) == arcs
    assert [entry.harm for entry in (*found.ranking, found.worst)] == [31] * 4 + [62]
    assert "→" in found.verdict and len(sw.plots.plot_weakest(found).patches) == 4


def test_harm_to_a_metric_of_which_more_is_better():
    found = sw.weakest(BARBELL.set({"steps": 10}), seeds=1, metric="max:delivered", workers=1)
    assert {entry.harm for entry in found.ranking} == {20} and "lowers delivered" in found.verdict


def test_a_failure_that_diverges_comes_first():
    scenario = BARBELL.set({"population.sensitivity": [0.2] * 6 + [3], "agents.step_size": 0.1, "steps": 300})
    found = sw.weakest(scenario, seeds=1, workers=1)
    assert (found.worst.failed, found.worst.harm, found.worst.diverged) == ([["0", "6"]], None, 4)
    assert "5 of 5 seeds diverge" in found.verdict and "<img" in found._repr_html_()


def test_a_random_graph_is_the_same_for_every_seed():
    scenario = small({"steps": 5, "network.topology": {"kind": "erdos-renyi", "p": 0.5}})
    found = sw.weakest(scenario, seeds=3, metric="dropped", workers=1)
    assert {entry.harm for entry in found.ranking} == {12} and "that of seed 0" in found.verdict


def test_the_command_stores_its_ranking_and_resumes(command):
    Path("sites.csv").write_text("from,to\nOslo,$x^2$\n$x^2$,<b>\n<b>,Oslo\n")
    arguments = [
        "weakest",
        "ring",
        "--set",
        "steps=20",
        "--set",
        "network.topology.file=sites.csv",
        "--seeds",
        2,
        "--workers",
        1,
        "--out",
        "weak",
    ]
    first = command(*arguments, "--json").json
    stamps = {path: path.stat().st_mtime_ns for path in Path("weak/runs").glob("*/summary.json")}
    assert {frozenset(entry["failed"][0]) for entry in first["ranking"]} == set(
        map(frozenset, itertools.combinations(["Oslo", "$x^2$", "<b>"], 2))
    )
    assert json.loads(Path("weak/weakest.json").read_text()) | {"path": "weak"} == first
    assert command(*arguments, "--up-to", 2, "--json").json["ranking"] == first["ranking"]
    assert len(stamps) == 4 * (2 + 8) and stamps == {path: path.stat().st_mtime_ns for path in stamps}
    assert Path("weak/weakest.png").read_bytes().startswith(b"\x89PNG")
    assert len(sw.open_sweep("weak").results.filter(seed=0)) == 7


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"fail": "edge"}, "Did you mean 'edges'"),
        ({}, {"up_to": 0}, "`up_to`"),
        ({}, {"at": 5, "until": 5}, "`until`"),
        ({}, {"at": 500}, "before anything fails"),
        ({}, {"up_to": 2, "budget": 5}, "`budget`"),
        ({}, {"metric": "eror"}, "Did you mean 'error'"),
        ({"population.sensitivity": 1}, {}, "no value"),
        ({"agents.step_size": 9}, {}, "converge first"),
        ({"agents.mode": "sync"}, {}, "agents.timeout"),
    ],
)
def test_a_question_without_an_answer_is_refused(changes, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.weakest(small(changes), seeds=1, workers=1, **options)


def test_more_single_failures_than_the_budget_allows_are_refused():
    with pytest.raises(sw.InputError, match=r"`budget`: .*100,000 edges.*200,002 runs"):
        sw.weakest(sw.load("ring").set({"agents.count": 100_000}), "edges", 2)
    chain = sw.load("ring").set({"agents.count": 4, "steps": 5})
    assert len(sw.weakest(chain, "agents", 2, budget=10, workers=1).ranking) == 4
    with pytest.raises(sw.InputError, match="the budget is 9"):
        sw.weakest(chain, "agents", 2, budget=9)
