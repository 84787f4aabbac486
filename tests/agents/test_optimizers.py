"""Optimizers and the courses of a step size, against loops in NumPy."""

import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from resumed import assert_same, interrupted, resumed
from support import ENGINES, MEANS, SENSITIVITIES, metropolis, small, theta
from swaynet.agents.rules.catalogue import RULES

STEPS, RING = 15, metropolis(nx.cycle_graph(6), 6)
both_engines = pytest.mark.parametrize("engine", ENGINES)
MOMENTUM = {"kind": "sgd", "momentum": 0.5}


def exact(changes):
    plain = {"steps": STEPS, "population.variance": 0, "agents.step_size": 0.1, "agents.initial": 1.0}
    return small(plain).set(changes)


def with_momentum(mixes_first=False, step_size=lambda step: 0.1, momentum=0.5):
    decisions, velocity = np.ones(6), np.zeros(6)
    for step in range(1, STEPS + 1):
        at = RING @ decisions if mixes_first else decisions
        velocity = momentum * velocity + at - MEANS - np.multiply(SENSITIVITIES, decisions)
        decisions = RING @ decisions - step_size(step) * velocity
    return decisions


class Heavy(sw.Optimizer):
    keeps = ("velocity",)

    def __init__(self, beta=0.5, compiled=True):
        self.beta, self.compiled = beta, compiled

    def direction(self, agent, gradient):
        agent.velocity = self.beta * agent.velocity + gradient
        return agent.velocity


class MixesFirst(sw.Rule):
    layout, uses_gradient = sw.Layout(), False

    def __init__(self, compiled):
        self.compiled = compiled

    def update(self, agent, inbox, gradient, step_size):
        mixed = agent.theta + inbox.pull()
        return mixed - step_size * agent.direction_of(agent.gradient_at(mixed))


@both_engines
@pytest.mark.parametrize(
    "optimizer", [MOMENTUM, Heavy(), Heavy(compiled=False)], ids=["ours", "own", "python"]
)
@pytest.mark.parametrize("rule", ["dsgd-gd", "diffusion", MixesFirst(True), MixesFirst(False)], ids=range(4))
def test_a_rule_steps_along_the_direction(rule, optimizer, engine):
    run = sw.run(exact({"agents.algorithm": rule, "agents.optimizer": optimizer}), engine=engine)
    assert theta(run).ravel() == pytest.approx(with_momentum(rule != "dsgd-gd"), abs=1e-12)


def test_without_an_optimizer_a_direction_is_the_gradient():
    run = sw.run(exact({"agents.algorithm": MixesFirst(True), "agents.optimizer": "sgd"}))
    assert theta(run).ravel() == pytest.approx(with_momentum(True, momentum=0), abs=1e-12)


@pytest.mark.parametrize("kind", sorted(RULES.keys() - {"probing"}))
def test_every_rule_feels_a_clip(kind):
    keys = {"lazy": {"every": 2}, "local-steps": {"every": 2}}
    keys["choco"] = {"compress": {"kind": "top-k", "k": 1}, "consensus_step": 0.5}
    changes = {
        "agents.algorithm": {"kind": kind, **keys.get(kind, {})},
        "agents.optimizer": {"kind": "sgd", "clip": 1e-9},
    }
    assert theta(sw.run(exact(changes))) == pytest.approx(1, abs=1e-6)


def test_its_state_outlasts_a_crash_and_goes_with_a_defence():
    crash = [{"kind": "crash", "agents": 0, "at": 3.5, "until": 7}]
    changes = {"agents.optimizer": MOMENTUM, "agents.algorithm": "isolated", "faults": crash, "steps": 30}
    run = sw.run(exact(changes))
    decision, velocity = 1.0, 0.0
    for _ in range(run.agents["updates"][0]):
        velocity = 0.5 * velocity + (1 - SENSITIVITIES[0]) * decision - MEANS[0]
        decision -= 0.1 * velocity
    assert theta(run)[0, 0] == pytest.approx(decision, abs=1e-12)
    defended = exact({"agents.optimizer": MOMENTUM, "agents.defence": {"kind": "clip", "radius": 1e9}})
    assert theta(sw.run(defended)).ravel() == pytest.approx(with_momentum(), abs=1e-12)


@both_engines
@pytest.mark.parametrize("optimizer", ["adam", Heavy()], ids=["ours", "own"])
def test_a_resumed_run_equals_the_unbroken_one(optimizer, engine):
    scenario = small({"steps": 40, "agents.optimizer": optimizer, "network.loss": 0.2})
    interrupted(scenario, "run", 20, engine)
    run, is_from_checkpoint = resumed("run", scenario=scenario)
    assert is_from_checkpoint
    assert_same(run, sw.run(scenario, engine=engine), in_order=False)


@both_engines
@pytest.mark.parametrize(
    ("given", "course"),
    [
        ({"a0": 0.2, "warmup": 4}, lambda k: 0.2 * min(k / 4, 1)),
        ({"a0": 2, "a1": 9, "warmup": 4}, lambda k: 2 / (9 + k) * min(k / 4, 1)),
        ({"a0": 0.2, "cosine": 10, "clock": "time"}, lambda k: 0.1 * (1 + np.cos(np.pi * min(k, 10) / 10))),
        (lambda k: 0.3 / k**0.5, lambda k: 0.3 / k**0.5),
        ({"a0": 0.1, "function": lambda k: k % 3, "warmup": 2}, lambda k: 0.1 * (k % 3) * min(k / 2, 1)),
    ],
)
def test_a_step_size_takes_its_course(given, course, engine):
    scenario = exact({"agents.step_size": given})
    wanted = with_momentum(step_size=course, momentum=0)
    assert theta(sw.run(scenario, engine=engine)).ravel() == pytest.approx(wanted, abs=1e-12)
    gap = np.square(wanted.mean() - np.mean(MEANS) / (1 - np.mean(SENSITIVITIES)))
    assert sw.analysis.theory_curves(scenario)["exact_gap"][-1] == pytest.approx(gap)


def test_a_folder_has_only_the_name_of_a_function():
    scenario = exact({"agents.step_size": lambda k: 0.1 / k})
    sw.run(scenario, "run")
    assert sw.open_run("run").lacks_code and sw.explain("run").verdict
    assert "agrees" in sw.replay("run", scenario=scenario).verdict
    with pytest.raises(sw.InputError, match="never imports code"):
        sw.run("run/scenario.toml")


def test_explain_blames_adam_where_agents_are_unlike_and_no_theory_speaks_of_it():
    means = {"population.mean": [1, 1, 1, 1, 1, 55], "population.sensitivity": 0, "steps": 3000}
    scenario = exact(means | {"agents.optimizer": "adam", "agents.step_size": {"a0": 5, "a1": 20}})
    assert "the optimizer" in str(sw.explain(sw.run(scenario, engine="compiled")))
    assert sw.check(scenario).forecast is None


def test_a_step_size_that_rises_has_no_bounds_and_one_that_ends_at_zero_a_warning():
    rising = exact({"agents.step_size": {"a0": 0.5, "warmup": 10}, "population.sensitivity": 0.1})
    assert "never rises" in str(dict(sw.check(rising, theory=True)))
    run = sw.run(exact({"agents.step_size": {"a0": 0.1, "cosine": 9}}))
    assert "is 0 from step 9 on" in " ".join(run.summary.warnings)


class AsksItself(sw.Rule):
    layout = sw.Layout()

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta - step_size * agent.gradient_at(agent.theta)


class Scalar(sw.Optimizer):
    compiled = False

    def direction(self, agent, gradient):
        return None


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"agents.optimizer": "rmsprop"}, "agents.optimizer"),
        ({"agents.optimizer": {"kind": "adam", "betas": [0.9]}}, "agents.optimizer.betas"),
        ({"agents.optimizer": {"kind": "adam", "betas": [0.9, 1]}}, "agents.optimizer.betas"),
        ({"agents.optimizer": {"kind": "sgd", "nesterov": True}}, "needs a momentum"),
        ({"agents.optimizer": "adam", "agents.algorithm": {"kind": "probing", "radius": 1}}, "would ignore"),
        ({"agents.optimizer": {"kind": "adam", "lr": 0.1}}, "optimizer.lr: the learning rate is agents.step"),
        ({"agents.optimizer": "adam", "agents.algorithm": AsksItself()}, "AsksItself would ignore"),
        ({"agents.optimizer": sw.Optimizer()}, "has no direction"),
        ({"agents.step_size": {"a0": 1, "a1": 5, "cosine": 9}}, "cannot go with a1"),
        ({"agents.step_size": {"a0": 1, "warmup": 9, "cosine": 9}}, "after the warmup"),
        ({"agents.step_size": {"a0": 1, "warmup": 9, "final": 0.1}}, "cosine: this key is missing"),
        ({"agents.step_size": lambda k: 1 / (3 - k) ** 2}, r"k = 3 .*test_optimizers.py, line \d+.*ZeroDiv"),
        ({"agents.step_size": lambda k: -1}, "returns -1"),
    ],
)
def test_bad_input_is_named(changes, words):
    with pytest.raises(sw.InputError, match=words):
        sw.run(exact(changes))


def test_a_failing_optimizer_is_named():
    with pytest.raises(sw.UserCodeError, match=r"Scalar failed for agent 0 at step 1.*returned None"):
        sw.run(exact({"agents.optimizer": Scalar()}))
