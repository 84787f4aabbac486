"""Decisions of 32 bits, messages that share their content, and what is stored of them."""

import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import swaynet as sw
from classifying import blobs, classifier, large, pytorch
from support import ROOT, events, small, theta
from swaynet.plots.saving import RUN_PLOTS

CHOCO = {"kind": "choco", "consensus_step": 0.3, "compress": {"kind": "top-k", "k": 400}}
WIDE = {"population.dimension": 1001, "agents.initial": [0, 1, 2, 3, 4, 5], "steps": 25}
ROUGH = {
    "network.delay": {"kind": "exponential", "mean": 6},
    "network.loss": 0.2,
    "faults": [
        {"kind": "crash", "agents": 1, "at": 3, "until": 9},
        {"kind": "cut", "edges": [[2, 3]], "at": 5, "until": 8},
    ],
}


class Weighted(sw.Rule):
    layout, compiled = sw.Layout(message={"payload": sw.VECTOR, "age": sw.NUMBER}), False

    @sw.broadcast
    def send(self, agent, outbox):
        for message in outbox:
            message.payload, message.age, message.bits = agent.theta, agent.version, 10 + agent.index
            if agent.version % 5 == 4:
                message.withhold()

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + inbox.pull() - step_size * gradient / (1 + sum(message.age for message in inbox))


class Biased(Weighted):
    """It inherits a layout, and no promise."""

    def send(self, agent, outbox):
        for message in outbox:
            message.payload, message.age = agent.theta + message.receiver, 0


class Plain(sw.Rule):
    def update(self, agent, inbox, gradient, step_size):
        return (
            agent.theta
            + sum(one.weight * (one.payload - agent.theta) for one in inbox)
            - step_size * gradient
        )


@pytest.mark.parametrize(
    ("rule", "changes"),
    [
        ("dsgd-gd", {"agents.on_missing": "reuse"}),
        ("dsgd-gd", {"agents.mode": "sync", "agents.timeout": 4, "network.schedule": "matching"}),
        ("push-sum", {}),
        (Weighted(), {}),
        (Biased(), {}),
    ],
)
def test_shared_messages_change_no_coordinate(rule, changes):
    """The coordinates are alike and apart, so a wide run repeats a narrow one, which shares nothing."""
    scenario = small(WIDE | ROUGH | changes | {"agents.algorithm": rule})
    wide, narrow = sw.run(scenario), sw.run(scenario.set({"population.dimension": 1}))
    assert theta(wide) == pytest.approx(np.tile(theta(narrow), 1001), rel=1e-12)
    assert wide.links["sent", "used"].equals(narrow.links["sent", "used"])
    assert (wide.summary.messages.bits == narrow.summary.messages.bits) == (type(rule) is Weighted)


@pytest.mark.parametrize("rule", ["dsgd-gd", Plain()], ids=["layout", "none"])
def test_memory_grows_with_the_agents_and_not_with_the_arcs(rule):
    scenario = classifier(
        {"population.hidden": [5000], "agents.count": 24, "network.topology": "complete", "steps": 5}
    )
    sw.run(large({"agents.algorithm": rule, "steps": 1}))
    tracemalloc.start()
    sim = sw.Simulation(scenario.set({"agents.algorithm": rule, "record.events": "off"}))
    sim.advance(4)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < sim.agents.theta.nbytes * 10 and sim.agents.theta.dtype == np.float32


def test_messages_under_way_are_limited_in_bytes(monkeypatch):
    monkeypatch.setattr("swaynet.engine.core.world.MAX_BYTES_UNDER_WAY", 10**6)
    with pytest.raises(sw.InputError, match=r"network\.delay: .* limit of 1,000,000 bytes"):
        sw.run(large({"network.delay": 500, "steps": 400}))


@pytest.mark.parametrize(
    "rule",
    [
        "tracking",
        "robust-tracking",
        "push-sum",
        "extra",
        "gossip",
        "diffusion",
        "isolated",
        "blind",
        CHOCO,
        Plain(),
    ],
    ids=lambda rule: rule if isinstance(rule, str) else type(rule).__name__,
)
def test_every_rule_learns_in_32_bits_what_it_does_in_64(rule):
    scenario = large({"agents.algorithm": rule, "agents.step_size": 0.03, "population.sensitivity": 0.1})
    run, exact = sw.run(scenario), sw.run(scenario.set({"population.precision": 64}))
    assert run.agents["test_loss"].to_list() == pytest.approx(exact.agents["test_loss"].to_list(), rel=1e-3)
    assert run.summary.test_loss < run.metrics["test_loss"][0] / 3


@pytest.mark.parametrize(
    ("changes", "bits"),
    [
        ({}, 32 * 1803),
        ({"population.precision": 64}, 64 * 1803),
        ({"agents.algorithm": "tracking"}, 2 * 32 * 1803),
        ({"agents.algorithm": CHOCO}, 400 * (32 + 11)),
        ({"agents.algorithm": Plain()}, 32 * 1803),
        ({"agents.algorithm": "tracking", "network.model_size": 10**6, "network.bandwidth": 1e9}, 2 * 10**6),
    ],
)
def test_a_messages_size_follows_the_precision(changes, bits):
    messages = sw.run(large(changes | {"steps": 2})).summary.messages
    assert messages.bits == bits * messages.sent


def test_32_bits_stay_close_to_64():
    narrow, wide = (sw.run(large(ROUGH | {"population.precision": bits})) for bits in (32, 64))
    assert narrow.decisions.dtype == np.float32 and narrow.decisions == pytest.approx(
        wide.decisions, abs=1e-5
    )
    assert narrow.summary.consensus_error == pytest.approx(wide.decisions.var(axis=0).sum(), rel=1e-3)


def test_no_long_vector_is_in_json_or_the_metrics_and_all_can_still_be_read(command):
    Path("own.toml").write_text(
        sw.run(large(), "first").scenario.to_toml().replace('"inputs/', '"first/inputs/')
    )
    result = command("run", "own.toml", "--out", "run", "--json", "--threads", 2)
    run, stored = sw.open_run("run"), json.loads(Path("run/summary.json").read_text())
    assert (
        stored["theta"] is stored["theta_mean"] is result.json["theta"] is result.json["theta_mean"] is None
    )
    assert "theta_mean" not in run.metrics.columns and events(run, "update")["theta"].is_null().all()
    assert run.summary.theta_mean == pytest.approx(theta(run).mean(axis=0), abs=1e-6)
    assert run.summary.theta_norm == pytest.approx(np.linalg.norm(run.summary.theta_mean))
    assert stored["classifier"]["parameters"]["0.weight"] == [200, 5]
    assert np.concatenate(list(run.model(3).parameters.values()), axis=None).tolist() == run.summary.theta[3]
    assert "by agent and class" in result.err and "1,803 parameters, has a test accuracy" in result.err
    assert sw.replay("first").agrees


def test_every_plot_and_study_takes_a_classifier(command):
    crash = [{"kind": "crash", "agents": 1, "at": 3, "until": 9}]
    sw.run(large({"network.bandwidth": 1e5, "faults": crash}), "run")
    for kind in RUN_PLOTS.keys() - {"causes", "recovery", "risk", "underlay"}:
        assert command("plot", "run", "--kind", kind, "--out", f"{kind}.svg").status == 0
    command("plot", "run", "--out", "usual.svg")
    assert "worst agent, test" in Path("usual.svg").read_text()
    logged = sw.run(classifier({"record.theta": True}))
    assert sw.plots.plot_decisions(logged).lines[0].get_ydata()[0] == pytest.approx(
        logged.metrics["theta_mean"][0][0]
    )
    study = sw.sweep(large(), {"agents.step_size": [0.0001, 0.1]}, seeds=2, workers=1, engine="simpy")
    assert set(sw.analysis.select(study, best_over="agents.step_size").results["agents.step_size"]) == {0.1}
    assert sw.plots.plot_curves(study).get_ylabel() == "test accuracy"
    assert sw.weakest(large({"steps": 5}), "agents", seeds=2, workers=1).metric == "worst_accuracy"


def test_a_stored_run_needs_its_module_and_its_unkept_rows_again():
    torch = pytorch()
    rows, labels = blobs(600, features=1000)
    scenario = classifier(
        {"population.module": torch.nn.Linear(1000, 3), "population.data": (rows, labels), "steps": 5}
    )
    run = sw.run(scenario, "run")
    assert (
        not Path("run/inputs").exists() and "Linear(in_features=1000" in Path("run/scenario.toml").read_text()
    )
    stored = sw.open_run("run")
    assert stored.model().parameters["weight"].shape == (3, 1000)
    for refused, message in (
        (lambda: sw.replay("run"), "scenario="),
        (lambda: stored.model().predict(rows), "holds no code"),
        (lambda: stored.model(module=torch.nn.Linear(1000, 4)).predict(rows), "not of the kind"),
    ):
        with pytest.raises(sw.InputError, match=message):
            refused()
    assert np.array_equal(
        stored.model(module=torch.nn.Linear(1000, 3)).logits(rows), run.model().logits(rows)
    )
    assert sw.replay("run", scenario=scenario).agrees and sw.replay(run).agrees
    assert sw.replay(sw.run(scenario.set({"population.module": None}))).agrees


def test_a_sweep_knows_its_module_again_and_tells_another():
    torch = pytorch()

    def study(seed, losses):
        torch.manual_seed(seed)
        scenario = classifier({"population.module": torch.nn.Linear(5, 3), "steps": 3})
        return sw.sweep(scenario, {"network.loss": losses}, seeds=1, out="study", workers=1, engine="simpy")

    assert len(study(0, [0]).results) == 1 and len(study(0, [0.5]).results) == 2
    with pytest.raises(sw.InputError, match=r"population\.module"):
        study(1, [0.2])


def test_a_classifier_that_format_3_stored_predicts_as_it_did():
    run, row = sw.open_run(ROOT / "tests/stored/format-3/classifier"), np.eye(30)[:1]
    assert run.model().logits(row)[0] == pytest.approx([0.03634438, 0.00140681, 0.00281283], abs=1e-8)
    assert run.model(1).logits(row)[0] == pytest.approx([0.03163013, 0.02630695, -0.01565573], abs=1e-8)


def test_it_runs_as_plain_python_too():
    run = sw.run(large(ROUGH | {"population.sensitivity": 0.1}), "compiled")
    command = [sys.executable, "-m", "swaynet.cli", "run", "scenario.toml", "--out", "../python"]
    subprocess.run(command, cwd="compiled", env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
    assert sw.open_run("python").decisions == pytest.approx(run.decisions, abs=1e-5)
