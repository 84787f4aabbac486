"""The mean and the metrics are those of the judged agents that are running, and only judged ones diverge."""

import base64
import gzip
import json
import re

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from classifying import blobs, classifier, pytorch
from lying import lie
from support import MEANS, SENSITIVITIES, both_engines, events, fast, small, strict_json, theta
from swaynet.records.verdict import verdict
from swaynet.reports.player import player_section

STABLE = np.mean(MEANS) / (1 - np.mean(SENSITIVITIES))


def crash(agents, at, **keys):
    return {"kind": "crash", "agents": agents, "at": at, **keys}


@both_engines
@pytest.mark.parametrize(("judged", "counted"), [(None, [2, 3, 4, 5]), ([0, 2, 5], [2, 5])])
def test_crashed_agents_are_in_no_metric(engine, judged, counted):
    run = sw.run(small({"faults": [crash([0, 1], 3)], "record.judged": judged}), engine=engine)
    summary, own, everyone = run.summary, theta(run)[counted, 0], judged or range(6)
    means, gains = np.take(MEANS, everyone), np.take(SENSITIVITIES, everyone)
    stable, mean = means.mean() / (1 - gains.mean()), own.mean()
    assert summary.theta_mean == pytest.approx([mean]) and summary.consensus_error == pytest.approx(own.var())
    assert summary.gap == pytest.approx((mean - stable) ** 2)
    assert summary.error == pytest.approx(summary.gap + summary.consensus_error)
    assert summary.risk == pytest.approx(np.mean((mean - means - gains * mean) ** 2) / 2)
    assert summary.optimum_gap == pytest.approx((mean - summary.optimum[0]) ** 2)
    assert summary.down == ["0", "1"][: 1 if judged else 2] and "agent 0" in str(verdict(summary))


def test_under_churn_each_row_has_those_that_the_log_shows_running():
    churn = {"kind": "churn", "mean_up": 6, "mean_down": 3}
    run = fast(small({"steps": None, "until": 40, "faults": [churn], "record.every": 1}))
    log, some_down = events(run), 0
    for row in run.metrics.filter(why="grid").iter_rows(named=True):
        decisions, is_up = np.zeros(6), np.ones(6, bool)
        for event in log.filter(pl.col("time") <= row["time"]).iter_rows(named=True):
            if event["event"] == "update":
                decisions[event["agent"]] = event["theta"][0]
            elif event["event"] in ("crash", "recover"):
                is_up[event["agent"]] = event["event"] == "recover"
        some_down += not is_up.all()
        assert row["theta_mean"] == pytest.approx([decisions[is_up].mean()])
        assert row["consensus_error"] == pytest.approx(decisions[is_up].var())
    assert some_down > 20


def test_with_all_down_the_mean_is_that_of_those_that_ran_last():
    run = fast(small({"faults": [crash([0, 1, 2], 2), crash([3, 4, 5], 20)]}))
    assert run.summary.theta_mean == pytest.approx(theta(run)[3:].mean(axis=0))
    assert run.summary.error is None and run.summary.status == "stalled"


def test_competing_agents_that_crashed_are_not_in_the_gap_to_their_equilibrium():
    run = fast(
        small({"agents.algorithm": "isolated", "population.sensitivity": 0.5, "faults": [crash(0, 2)]})
    )
    assert run.summary.equilibrium_gap == pytest.approx(
        np.mean((theta(run)[1:, 0] - 2 * np.array(MEANS[1:])) ** 2)
    )


class Reporting(sw.Rule):
    compiled = False
    layout = sw.Layout(agent={"steps": sw.NUMBER})

    def update(self, agent, inbox, gradient, step_size):
        agent.steps += 1
        return agent.theta + inbox.pull() - step_size * gradient

    def report(self, agents):
        return {"fewest_steps": agents.steps.min(), "indices": (2**agents.index).sum()}


def test_a_rule_reports_on_those_that_count():
    faults = [crash(0, 3), lie([2]), {"kind": "absent", "agents": [4], "at": 5}]
    run = sw.run(small({"agents.algorithm": Reporting(), "faults": faults, "steps": None, "until": 10}))
    assert (run.summary.fewest_steps, run.summary.indices) == (10, 2**1 + 2**3 + 2**5)


def test_the_mean_model_and_its_buffers_are_the_survivors():
    torch, (rows, labels) = pytorch(), blobs(90, seed=1)
    module = torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 3))
    changes = {"population.hidden": None, "population.module": module, "population.test_data": (rows, labels)}
    run = sw.run(classifier({**changes, "faults": [crash([0, 1], 2)]}))
    mean, survivors = run.model(), [run.model(agent) for agent in (2, 3)]
    for kind, name in (("parameters", "0.weight"), ("buffers", "1.running_mean")):
        expected = np.mean([getattr(one, kind)[name] for one in survivors], axis=0)
        assert getattr(mean, kind)[name] == pytest.approx(expected)
    logits = mean.module(torch.tensor(rows, dtype=torch.float32))
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(labels)).item()
    assert run.summary.test_loss == pytest.approx(loss, rel=1e-5)


def test_the_players_curves_leave_an_agent_out_while_it_is_down():
    run = fast(small({"faults": [crash(0, 1, until=25)], "steps": None, "until": 40}))
    worst = dict(
        map(tuple, player_section({"run": run}).player["runs"][0]["measures"][0]["curves"][1]["points"])
    )
    decisions = events(run, "update").filter(time=20)["theta"].explode().to_numpy()
    assert len(decisions) == 5 and worst[20] == pytest.approx(np.abs(decisions - STABLE).max() / STABLE, 1e-5)


def test_the_plot_of_the_risk_leaves_out_an_agent_that_is_absent():
    run = fast(small({"faults": [{"kind": "absent", "agents": [5], "at": 3}]}))
    places, risks = sw.plots.plot_risk(run, Figure().subplots()).lines[0].get_data()
    misses = np.outer(places, 1 - np.array(SENSITIVITIES[:5])) - MEANS[:5]
    assert risks == pytest.approx((misses**2).mean(axis=1) / 2)


def test_a_crashed_agent_does_not_hide_that_the_others_are_stable():
    scenario = small({"faults": [crash(0, 1)], "steps": 1500, "agents.step_size": 0.2})
    found = sw.threshold(scenario, "population.sensitivity", (0.1, 1.7), 1, tolerance=0.01, workers=1)
    assert found.threshold == pytest.approx(1, abs=0.02)


def with_a_liar(gain, changes=None):
    gains = [0.5] * 7 + [gain] + [0.5] * 4
    return sw.load("liars").set({"population.sensitivity": gains, "steps": 600}).set(changes or {})


@both_engines
@pytest.mark.parametrize("defence", ["ios", "trim", "clip"])
def test_a_liar_that_overflows_changes_nothing_for_the_honest(engine, defence, tmp_path):
    changes = {"agents.defence.kind": defence, "steps": 300}
    run, tame = sw.run(with_a_liar(1e4, changes), "run", engine=engine), fast(with_a_liar(0.5, changes))
    summary, honest = (
        strict_json((tmp_path / "run/summary.json").read_text()),
        run.agents["judged"].to_numpy(),
    )
    assert (summary["status"], summary["theta"][7]) == ("finished", [None]) and "7" in summary["warnings"][0]
    assert (theta(run)[honest] == theta(tame)[honest]).all() and run.metrics.equals(tame.metrics)


@pytest.mark.parametrize("defence", [{"kind": "ios", "liars": 2}, {"kind": "trim", "liars": 2}, "median"])
def test_a_defence_drops_a_lie_that_is_no_number_as_it_does_a_large_one(defence):
    def ends(gain, attack):
        return fast(with_a_liar(gain, {"agents.defence": defence, "faults": [lie([7], attack)]})).summary

    wild, large = ends(1e4, {"kind": "scale", "factor": 1}), ends(0.5, {"kind": "constant", "value": 1e6})
    assert wild.theta[7] == [None] and wild.theta_mean == pytest.approx(large.theta_mean, abs=0.05)


def test_an_honest_agent_still_diverges_and_so_does_one_that_is_named():
    undefended = {"agents.defence": None, "faults": [lie([7], {"kind": "scale", "factor": 1})]}
    assert fast(with_a_liar(30, undefended)).summary.status == "diverged"
    alone = {"agents.algorithm": "isolated", "population.sensitivity": [0.5] * 5 + [30]}
    ends = [fast(small({**alone, "record.judged": judged})).summary.status for judged in ([0], [0, 5])]
    assert ends == ["finished", "diverged"]


def test_an_overflow_reaches_no_population_that_is_deaf_to_it_and_no_newcomer():
    late = {"kind": "absent", "agents": [0], "at": 1, "until": 400, "start": "neighbours"}
    changes = {"population.influence": "all", "population.sensitivity": [0] * 7 + [1e4] + [0] * 4}
    summary = fast(with_a_liar(0, {**changes, "faults": [lie([7]), late]})).summary
    assert (summary.status, summary.theta[7]) == ("finished", [None]) and summary.worst_gap < 0.1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("gain", [30, 1e4])
def test_a_run_with_such_a_liar_is_replayed_drawn_and_reported(gain, tmp_path):
    run = fast(with_a_liar(gain), out="run")
    assert sw.replay(run).agrees
    low, high = sw.plots.plot_decisions(run, Figure().subplots()).get_ylim()
    assert -100 < low < 0 and 19 < high < 100
    sw.report(run, "run.html")
    packed = re.search(r'id="player-data">(.*?)<', (tmp_path / "run.html").read_text("utf-8"))[1]
    assert strict_json(gzip.decompress(base64.b64decode(packed)))["runs"]
    assert json.dumps(sw.explain(run), allow_nan=False)
