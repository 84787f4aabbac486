import traceback

import numpy as np
import pytest

import swaynet as sw
from support import both_engines, events, fast, metropolis, random_scenario, random_setting, small, theta

RULES = [
    "dsgd-gd",
    "tracking",
    "isolated",
    "blind",
    {"kind": "lazy", "every": 4},
    {"kind": "local-steps", "every": 3},
]


def rule_recursion(rule, weights, means, sensitivity, initial, step_sizes):
    kind, every = (rule, 1) if isinstance(rule, str) else (rule["kind"], rule["every"])
    current, deployed = initial, initial
    tracker = before = np.zeros_like(initial)
    for version, gamma in enumerate(step_sizes):
        if kind != "lazy" or version % every == 0:
            deployed = current
        gradient = current - means - (kind != "blind") * sensitivity[:, None] * deployed
        silent = kind == "isolated" or (kind == "local-steps" and version % every)
        if kind == "tracking":
            tracker, before = weights @ tracker + gradient - before, gradient
            gradient = tracker
        current = (current if silent else weights @ current) - gamma * gradient
    return current


@both_engines
@pytest.mark.parametrize("mode", ["async", "sync"])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_each_rule_equals_its_recursion(rule, mode, engine):
    for seed in range(3):
        scenario, graph, *arrays = random_setting(np.random.default_rng(seed))
        run = sw.run(scenario.set({"agents.algorithm": rule, "agents.mode": mode}), engine=engine)
        np.testing.assert_allclose(
            theta(run), rule_recursion(rule, metropolis(graph, len(graph)), *arrays), rtol=0, atol=1e-9
        )


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_the_engines_agree_under_loss_and_delay(rule):
    links = {
        "network.loss": 0.3,
        "network.delay": {"kind": "exponential", "mean": 2},
        "population.variance": 1,
    }
    scenario = small({"agents.algorithm": rule, **links})
    np.testing.assert_allclose(theta(sw.run(scenario)), theta(fast(scenario)), rtol=0, atol=1e-9)


@pytest.mark.parametrize("kind", ["lazy", "local-steps"])
def test_every_one_is_the_default_rule(kind):
    for scenario in map(random_scenario, range(5)):
        periodic, plain = (
            fast(scenario, {"agents.algorithm": rule}) for rule in ({"kind": kind, "every": 1}, "dsgd-gd")
        )
        assert periodic.summary.theta == plain.summary.theta


@pytest.mark.parametrize(("rule", "landing"), [("tracking", 33.33333), ("dsgd-gd", 35.46187)])
def test_tracking_removes_the_bias_of_a_constant_step(rule, landing):
    run = fast(
        "lopsided-loss",
        {"network.links": None, "agents.step_size": 0.05, "agents.algorithm": rule, "record.events": "off"},
    )
    assert run.summary.theta_mean == pytest.approx([landing], abs=5e-6)


def test_only_local_steps_and_isolated_send_less():
    sent = [fast(small({"agents.algorithm": rule})).summary.messages.sent for rule in RULES]
    assert sent == [12 * 31, 12 * 31, 0, 12 * 31, 12 * 31, 12 * 11]


class HandWrittenTracking(sw.Rule):
    def start(self, agent):
        agent.state.update(y=np.zeros_like(agent.theta), before=0)

    def payload(self, agent, neighbour):
        return [agent.theta, agent.state["y"]]

    def update(self, agent, inbox, gradient, step_size):
        own = np.array([agent.theta, agent.state["y"]])
        mixed, y = own + sum(message.weight * (message.payload - own) for message in inbox)
        agent.state.update(y=y + gradient - agent.state["before"], before=gradient)
        return mixed - step_size * agent.state["y"]


@pytest.mark.parametrize("seed", range(15))
def test_a_users_rule_meets_the_same_network_and_noise(seed):
    own = sw.run(random_scenario(seed).set({"agents.algorithm": HandWrittenTracking()}))
    built_in = fast(random_scenario(seed), {"agents.algorithm": "tracking"})
    np.testing.assert_allclose(theta(own), theta(built_in), rtol=1e-9, atol=1e-9)
    assert own.summary.messages == built_in.summary.messages


class Addressed(sw.Rule):
    def payload(self, agent, neighbour):
        count = agent.neighbour_state[neighbour]["sent"] = (
            agent.neighbour_state[neighbour].get("sent", -1) + 1
        )
        return [agent.index, neighbour, count]

    def update(self, agent, inbox, gradient, step_size):
        assert all(
            list(message.payload) == [message.sender, agent.index, message.version] for message in inbox
        )
        return agent.theta + len(inbox)


def test_each_neighbour_gets_its_own_payload():
    run = sw.run(small({"agents.algorithm": Addressed(), "network.loss": 0.2, "network.delay": 1.5}))
    assert theta(run).sum() == run.links["used"].sum() > 200


class Faulty(sw.Rule):
    def __init__(self, fault):
        self.fault = fault

    def update(self, agent, inbox, gradient, step_size):
        return self.fault() if (agent.index, agent.version) == (2, 4) else agent.theta


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(lambda: [1, 2], r"shape \(2,\)"), (lambda: None, "None"), (lambda: {}["x"], "KeyError")],
)
def test_a_faulty_rule_stops_the_run_and_keeps_its_log(fault, cause):
    with pytest.raises(sw.UserCodeError, match=f"agent 2 at step 5.*{cause}") as raised:
        sw.run(small({"agents.algorithm": Faulty(fault)}), "run")
    assert not isinstance(raised.value.__cause__, sw.UserCodeError)
    if cause == "KeyError":
        assert "self.fault()" in "".join(traceback.format_exception(raised.value))
    run = sw.open_run("run")
    assert run.summary.status == "interrupted" and len(events(run, "update")) == run.summary.updates >= 24
