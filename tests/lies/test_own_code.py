"""Users' attacks and defences, and built-in ones with users' rules."""

import numpy as np
import pytest

import swaynet as sw
from lying import lie, seven
from support import both_engines, fast, theta

TRIM = {"kind": "trim", "liars": 1}


class Flip(sw.Attack):
    def __init__(self, strength=1.0):
        self.strength = strength

    def forge(self, lie):
        return -self.strength * lie.mean


class Trimmed(sw.Defence):
    def __init__(self, liars=1):
        self.liars = liars

    def pull(self, heard):
        for k in range(len(heard.pull)):
            kept = np.sort(heard.differences[:, k])[heard.liars : len(heard.weights) - heard.liars]
            heard.pull[k] = kept.sum() / (len(kept) + 1)
        return heard.pull


class Plain(sw.Rule):
    def update(self, agent, inbox, gradient, step_size):
        return (
            agent.theta
            + sum(one.weight * (one.payload - agent.theta) for one in inbox)
            - step_size * gradient
        )


class Greedy(sw.Rule):
    layout = sw.Layout(reads="every")

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + inbox.pull() - step_size * gradient


def in_python(kind, *arguments):
    return type(kind.__name__, (kind,), {"compiled": False})(*arguments)


@both_engines
@pytest.mark.parametrize("make", [lambda kind: kind(), in_python], ids=["compiled", "python"])
def test_own_classes_equal_the_built_in_ones(engine, make):
    built_in = seven(1, {"network.loss": 0.2, "faults": [lie(2)], "agents.defence": TRIM})
    own = built_in.set({"faults.0.attack": make(Flip), "agents.defence": make(Trimmed)})
    changes = {"faults.0.attack.strength": 3.0, "agents.defence.liars": [1, 0, 1, 1, 0, 1, 1]}
    found, expected = sw.run(own.set(changes), engine=engine), fast(built_in, changes)
    np.testing.assert_allclose(theta(found), theta(expected), atol=1e-10)
    assert found.summary.starved == expected.summary.starved > 0


def test_a_rule_without_a_layout_can_be_attacked():
    scenario = seven(2, {"faults": [lie(2)], "network.loss": 0.3, "agents.on_missing": "reuse"})
    own = sw.run(scenario.set({"agents.algorithm": Plain()}))
    np.testing.assert_allclose(theta(own), theta(fast(scenario)), atol=1e-10)


def test_a_rule_may_use_more_messages_than_it_has_senders():
    changes = {"faults": [lie(2)], "agents.defence": "median", "agents.compute_time": [12.0] + [1.0] * 6}
    compiled, python = (
        sw.run(seven(3, changes | {"agents.algorithm": rule})) for rule in (Greedy(), in_python(Greedy))
    )
    assert compiled.events.collect()["used_peers"].list.len().max() > 20
    np.testing.assert_allclose(theta(compiled), theta(python), atol=1e-10)


def test_a_lie_that_is_no_number_does_not_pass_a_defence():
    class Garbage(sw.Attack):
        compiled = False

        def forge(self, lie):
            return np.array([np.nan, np.inf, -np.inf])

    for kind in ("clip", "trim", "ios"):
        run = fast(seven(), {"faults": [lie(2, Garbage())], "agents.defence": {"kind": kind, "liars": 1}})
        assert run.summary.status == "finished" and np.abs(theta(run)).max() < 30


def test_an_error_names_its_class():
    class Short(sw.Attack):
        compiled = False

        def forge(self, lie):
            return lie.mean[:2]

    class Failing(sw.Defence):
        def pull(self, heard):
            return heard.differences[20]

    with pytest.raises(sw.UserCodeError, match=r"Short failed for agent \d at step 1"):
        fast(seven(), {"faults": [lie(2, Short())]})
    with pytest.raises(sw.UserCodeError, match=r"Failing failed for agent \d at step 1: IndexError"):
        fast(seven(), {"agents.defence": Failing()})


def test_a_rule_that_never_pulls_gets_a_warning():
    class Deaf(sw.Rule):
        layout, compiled = sw.Layout(), False

        def update(self, agent, inbox, gradient, step_size):
            return agent.theta

    run = sw.run(seven(0, {"agents.algorithm": Deaf(), "agents.defence": "median"}))
    assert any("Deaf never called inbox.pull()" in text for text in run.summary.warnings)


def test_a_stored_run_names_an_attack_and_never_imports_it():
    fast(seven(), {"faults": [lie(2, Flip(2.0))]}, out="run")
    stored = sw.open_run("run")
    assert stored.lacks_code and "Flip(strength=2.0)" in stored.scenario.get("faults.0.attack.model")
    with pytest.raises(sw.InputError, match=r"faults\.0\.attack: .* never imports code"):
        sw.run(stored.scenario)
