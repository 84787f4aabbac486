"""A user's population that gives a whole batch's gradient, and each agent's own scores."""

import numpy as np
import pytest

import swaynet as sw
from support import MEANS, SENSITIVITIES, both_engines, small, theta


class Singly(sw.Population):
    def sample(self, agent, shift, rng):
        return rng.normal(MEANS[agent] + shift[0])

    def gradient(self, theta, sample):
        return theta - sample

    def loss(self, theta, sample):
        return (theta[0] - sample) ** 2 / 2


class AtOnce(sw.Population):
    def batch_gradient(self, agent, theta, shift, batch, rng):
        theta -= rng.normal(MEANS[agent] + shift[0], size=batch).mean()  # it is its own to change
        return theta

    def batch_loss(self, agent, theta, shift, batch, rng):
        return np.square(theta[0] - rng.normal(MEANS[agent] + shift[0], size=batch)).mean() / 2

    def scores(self, theta, gains):
        return {"shift": theta[0] * gains.mean()}


def scenario(model, changes=None):
    population = {"kind": "custom", "model": model, "sensitivity": SENSITIVITIES}
    return small({"population": population, "agents.batch": 4}).set(changes or {})


@both_engines
@pytest.mark.parametrize("rule", ["dsgd-gd", "diffusion", {"kind": "probing", "radius": 1}], ids=str)
def test_it_equals_the_same_samples_one_at_a_time(engine, rule):
    changes = {"agents.algorithm": rule, "population.memory": 0.3, "network.loss": 0.2}
    at_once, singly = sw.run(scenario(AtOnce(), changes), engine=engine), sw.run(scenario(Singly(), changes))
    assert theta(at_once) == pytest.approx(theta(singly), abs=1e-12)
    for name in ("stable_point", "risk", "optimum"):
        assert at_once.summary[name] == pytest.approx(singly.summary[name], rel=1e-6)


def test_its_faults_are_put_down_to_it():
    class Short(sw.Population):
        dimension = 3

        def batch_gradient(self, agent, theta, shift, batch, rng):
            return theta[: 2 if agent == 4 else 3]

    with pytest.raises(
        sw.UserCodeError, match=r"Short failed for agent 4 at step 1: .* returned shape \(2,\)"
    ):
        sw.run(scenario(Short()))
    with pytest.raises(sw.InputError, match="batch_loss"):
        sw.run(scenario(Short(), {"agents.algorithm": {"kind": "probing", "radius": 1}}))


def test_scores_are_taken_for_each_agent_on_request():
    crash = [{"kind": "crash", "agents": 5, "at": 20}]
    run = sw.run(scenario(AtOnce(), {"record.agent_scores": True, "faults": crash}))
    own = theta(run)[:, 0] * SENSITIVITIES
    assert run.agents["own_shift"].to_numpy() == pytest.approx(own)
    found = [run.summary[f"{word}_shift"] for word in ("lowest", "median", "highest")]
    assert found == pytest.approx(np.quantile(own[:5], [0, 0.5, 1]))
    assert "lowest_shift" not in sw.run(scenario(AtOnce())).summary
