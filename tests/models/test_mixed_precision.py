"""Rules that compile for decisions of 64 bits compile for those of 32, and give Python's result."""

import numpy as np
import pytest

import swaynet as sw
from classifying import classifier
from support import theta


class Branching(sw.Rule):
    layout = sw.Layout()

    def update(self, agent, inbox, gradient, step_size):
        theta = agent.theta.copy()
        if agent.version % 2:
            theta = theta - step_size * gradient
        return theta


class Looping(sw.Rule):
    layout = sw.Layout()

    def update(self, agent, inbox, gradient, step_size):
        if not inbox:
            return agent.theta
        theta = agent.theta
        for message in inbox:
            theta = theta + message.weight * (message.payload - agent.theta)
        return theta - step_size * gradient


class Aliasing(sw.Rule):
    layout = sw.Layout(agent={"velocity": sw.VECTOR})

    def update(self, agent, inbox, gradient, step_size):
        velocity = agent.velocity if agent.version % 3 else np.zeros(len(gradient))
        velocity += gradient
        step = step_size * velocity
        return agent.theta - step / (1 + abs(step @ gradient) + abs(np.dot(gradient, step)))


@pytest.mark.parametrize("kind", [Branching, Looping, Aliasing])
def test_vectors_of_both_precisions_may_meet(kind):
    in_python = type("InPython", (kind,), {"compiled": False})
    one, other = (sw.run(classifier({"agents.algorithm": rule()})) for rule in (kind, in_python))
    assert theta(one) == pytest.approx(theta(other), abs=1e-5)
    assert one.summary.train_loss < one.metrics["train_loss"][0]


def test_a_defence_may_multiply_weights_and_differences():
    class Plain(sw.Defence):
        def pull(self, heard):
            return heard.weights @ heard.differences

    assert theta(sw.run(classifier({"agents.defence": Plain()}))) == pytest.approx(
        theta(sw.run(classifier())), abs=1e-5
    )


def test_a_pair_that_mixes_them_is_refused_with_the_reason():
    class Pairing(sw.Rule):
        layout = sw.Layout()

        def update(self, agent, inbox, gradient, step_size):
            pair = (agent.theta, 1.0) if agent.version else (step_size * gradient, 2.0)
            return pair[0] * pair[1]

    with pytest.raises(sw.UserCodeError, match="32 and 64 bits"):
        sw.run(classifier({"agents.algorithm": Pairing()}))
