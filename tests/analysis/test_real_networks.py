"""`explain`, `check` and the tables where links have queues or are one-way, and under further rules."""

import re

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from support import MEANS, ROOT, SENSITIVITIES, alike, fast, small

CLEAN = sw.load(ROOT / "tests/analysis/cases/early-outage.toml").set({"faults": [], "until": 2000})
SYNC = {"agents.mode": "sync"}
NARROW = {
    "network.model_size": 32e6,
    "network.bandwidth": 1e9,
    "network.links": [{"sender": 4, "receiver": 5, "bandwidth": 8e6}],
}
ARCS = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 0), (5, 2), (5, 3)]
ONE_WAY = {"network.directed": True, "network.topology": {"edges": [list(arc) for arc in ARCS]}}
EXPONENTIAL = {"network.directed": True, "network.topology": "exponential"}


def fault(kind, **keys):
    return {"faults": [{"kind": kind, **keys}]}


@pytest.mark.parametrize(
    ("changes", "key", "kind", "agent"),
    [
        (NARROW, "network.links.0", "congested", "4"),
        (NARROW | SYNC, "network.links.0", "congested", "5"),
        (
            {"network.uplink": {"default": 1e4, "agents": {"0": 30}}, "network.max_wait": 1},
            "network.uplink",
            "congested",
            "0",
        ),
        (
            SYNC | {"agents.timeout": 10} | fault("cut", edges=[[2, 3]], at=10, until=30, every=40),
            "faults.0",
            "timeouts",
            "2",
        ),
        (SYNC | fault("slow", agents=3, factor=8, at=500, until=1800), "faults.0", "straggler", "3"),
        (fault("degrade", receiver=[5, 6, 7], loss=0.9, at=500), "faults.0", "biased", "7"),
        (fault("shift", agents=[0, 1], mean=60, at=1900), "faults.0", "recovering", "0"),
        (fault("churn", agents=[5, 6, 7], mean_up=10, mean_down=90), "faults.0", "set-back", "6"),
        (SYNC | {"network.jitter": {"kind": "exponential", "mean": 2}}, "network.jitter", "slowed", None),
        ({"network.topology": "star", "network.weights": "uniform"}, "network.weights", "biased", "0"),
        (
            {"agents.algorithm": "push-sum"} | fault("crash", agents=3, at=1000),
            "faults.0",
            "tiny-weight",
            "3",
        ),
        ({"agents.algorithm": "extra", "network.delay": 1.5}, "network.delay", "rule-broken", None),
    ],
)
def test_a_planted_trouble_is_named(changes, key, kind, agent):
    explained = sw.explain(fast(CLEAN, changes))
    assert (explained.causes[0].key, explained.details[0].kind) == (key, kind)
    assert agent is None or agent in explained.causes[0].agents


def test_a_rule_that_closes_in_on_another_point_is_called_biased():
    changes = {"network.links": None, "steps": 6000, "agents.algorithm": "gossip", "network.topology": "star"}
    assert sw.explain(fast("lopsided-loss", changes)).details[0].kind == "biased"
    assert sw.explain(fast("lopsided-loss", changes | {"steps": 20})).details[0].kind == "on-its-way"


def test_a_run_that_runs_away_without_reaching_the_ceiling_is_called_unstable():
    changes = {"network.links": None, "steps": 3000, "network.delay": 10, "agents.step_size": 0.5}
    run = fast("lopsided-loss", changes | {"agents.algorithm": "robust-tracking"})
    finding = sw.explain(run).details[0]
    assert (run.summary.status, finding.kind) == ("finished", "unstable-by-network") and finding.remedy


def test_push_sum_with_an_unstable_population_is_not_blamed_on_its_weight():
    explained = sw.explain(
        fast(CLEAN, {"agents.algorithm": "push-sum", "population.sensitivity": 1.2, "network.loss": 0.1})
    )
    assert explained.details[0].kind == "unstable" and not explained.causes


def test_one_way_links_bias_dsgd_gd_by_the_left_eigenvector_and_robust_tracking_cures_it():
    scenario = small(ONE_WAY | {"steps": 5000, "agents.step_size": {"a0": 20, "a1": 500}})
    weights = nx.to_numpy_array(nx.DiGraph(ARCS), range(6)).T + np.eye(6)
    say = np.linalg.matrix_power(weights / weights.sum(axis=1, keepdims=True), 500)[0]
    facts, explained = sw.check(scenario), sw.explain(fast(scenario))
    assert facts.forecast.limit == pytest.approx([say @ MEANS / (1 - say @ SENSITIVITIES)], rel=1e-3)
    assert not (
        facts.weights_are_balanced or facts.bound_applies or facts.needs[0].met or facts.assumptions[3].holds
    )
    assert facts.expected.theta_mean == pytest.approx(fast(scenario).summary.theta_mean)
    assert explained.causes[0].key == "network.directed"
    assert explained.details[0].remedy["agents.algorithm"] == "robust-tracking"


@pytest.mark.parametrize(("count", "rho"), [(8, 0.5), (16, 0.4), (32, 1 / 3), (1024, 2 / 11)])
def test_rho_of_the_directed_exponential_graph(count, rho):
    assert sw.check(alike(EXPONENTIAL | {"agents.count": count, "steps": 1})).rho == pytest.approx(rho)


def test_one_peer_rounds_are_a_schedule_like_any_other():
    scenario = small(EXPONENTIAL | {"network.schedule": "one-peer", "network.reweight": True})
    facts, run = sw.check(scenario), fast(scenario)
    assert facts.expected.consensus_error == pytest.approx(run.summary.consensus_error)
    assert facts.b == sw.analysis.b_connectivity(run)["b"][0] == 3  # hops of 2 and 4 never join odd to even


def test_a_path_one_way_is_never_b_connected():
    path = {
        "network.directed": True,
        "network.topology": {"edges": [[agent, agent + 1] for agent in range(5)]},
    }
    assert sw.analysis.b_connectivity(fast(small(path)))["b"][0] is None


def test_check_gives_the_load_on_the_busiest_link_and_no_forecast_for_an_endless_queue():
    facts = sw.check(CLEAN.set(NARROW))
    assert facts.busiest_link == {
        "pipe": "link 4→5",
        "sender": "4",
        "receiver": "5",
        "load": 4,
        "message_bits": 32e6,
    }
    assert facts.forecast is None and "queue" in facts.forecast_reason


@pytest.mark.parametrize(
    "changes",
    [
        {"network.max_wait": 0, "network.links": [{"receiver": [6, 7], "bandwidth": 16}]},
        fault("shift", agents=[0, 1], mean=60, sensitivity=0.1, at=1900),
        fault("slow", agents=[6, 7], factor=8, at=500),
    ],
)
def test_the_forecast_follows_queues_and_lasting_faults(changes):
    forecast = sw.check(CLEAN.set(changes)).forecast
    assert forecast.theta_mean == pytest.approx(fast(CLEAN, changes).summary.theta_mean, rel=0.01)


def test_check_gives_competing_agents_their_equilibrium_or_says_that_it_repels():
    isolated = small({"agents.algorithm": "isolated"})
    assert sw.check(isolated).equilibrium is None and "repels" in sw.check(isolated).equilibrium_remark
    assert np.ravel(sw.check(isolated.set({"population.sensitivity": 0.5})).equilibrium) == pytest.approx(
        2 * np.array(MEANS)
    )


def test_queues_and_bits_reach_the_tables_and_plots():
    changes = {
        "network.links": [{"sender": 0, "receiver": 1, "bandwidth": 32}],
        "network.loss": 0.2,
        "network.retries": {"count": 2},
    }
    lossy, run = fast(small(changes)), fast(small(changes | {"network.loss": 0}))
    table = sw.analysis.link_statistics(lossy)
    assert table["bits"].sum() == lossy.summary.messages.bits
    assert 0 <= lossy.summary.messages.resent - table["resent"].sum() <= 2  # of the one in transfer
    line, still_there, _ = sw.plots.plot_queues(run, Figure().subplots()).lines
    assert still_there.get_xydata().tolist() == [[15, 15], [30, 0]]
    assert line.get_label() == "0→1" and line.get_ydata() == pytest.approx(
        range(14)
    )  # each takes 2, one a step
    assert (
        sw.plots.plot_convergence(run, Figure().subplots(), against="bits").lines[0].get_xdata()[-1]
        == (31 * 11 + 16) * 64
    )


def test_a_scripts_changes_are_a_suspect_and_stay_in_the_other_reruns():
    def scripted(scenario, agents):
        sim = sw.Simulation(scenario.set({"until": 800, "record.events": "off"}))
        sim.advance(500)
        sim.agents.crash(agents)
        return sw.explain(sim.run())

    explained = scripted(CLEAN.set({"network.loss": 0.05}), [6, 7])
    assert [(cause.key, cause.agents) for cause in explained.causes] == [("script", ["6", "7"])]
    assert explained.details[0].kind == "crashed"
    explained = scripted(CLEAN.set({"network.links": [{"receiver": [0], "loss": 0.9}]}), [6, 7])
    link = next(cause for cause in explained.causes if cause.key == "network.links.0")
    assert link.value_without > 100 * explained.value_without_any


class Rough(sw.Population):
    def sample(self, agent, shift, rng):
        return rng.normal(1 + shift[0], 10)

    def gradient(self, theta, sample):
        return theta - sample

    def scores(self, theta):
        return {"profit": 7 - theta[0] ** 2}


def test_a_users_scores_and_an_unresolved_gap_reach_the_verdict_and_plots():
    population = {"kind": "custom", "model": Rough(), "sensitivity": 0}
    run = sw.run(alike({"population": population, "steps": 1500, "agents.step_size": {"a0": 1, "a1": 5}}))
    assert "profit" in run._repr_html_() and "unresolved" in run._repr_html_()
    assert (
        sw.plots.plot_metric(run, Figure().subplots(), metric="profit").lines[0].get_ydata()[-1]
        == run.summary["profit"]
    )
    assert sw.explain(run).details[0].kind == "unresolved"


def test_the_graph_by_delay_counts_the_time_in_the_queue_and_on_the_link():
    narrow = {"sender": 4, "receiver": 5, "bandwidth": 80, "delay": 0.1}
    exponential = {"kind": "exponential", "mean": 1}
    run = fast(
        small(
            {"steps": 3000, "network.delay": 1, "network.links": [narrow], "agents.compute_time": exponential}
        )
    )
    arrived = run.events.filter(event="deliver", sender=4, receiver=5).collect()
    drawn = sw.plots.plot_graph(run, Figure().subplots(), colour="delay").collections[0].get_array()
    assert run.links.row(int(drawn.argmax()))[:2] == (4, 5)
    assert drawn.max() == pytest.approx((arrived["time"] - arrived["sent_at"]).mean(), rel=0.02)


def test_explain_and_check_blame_a_pipe_that_retries_overload():
    scenario = sw.load(ROOT / "tests/analysis/misjudged/retry-storm.toml")
    named = re.search(r"The (link \S+) is full for", str(sw.explain(run := fast(scenario))))[1]
    assert run.pipes.filter(name=named)["full"].item() == pytest.approx(run.pipes["full"].max(), rel=0.1)
    assert sw.check(scenario).busiest_link.load > 1
