"""What a rule may ask for: a gradient or a loss at any point, and a deployment other than its decision."""

import numpy as np
import pytest

import swaynet as sw
from support import MEANS, SENSITIVITIES, both_engines, fast, small, theta


class Asking(sw.Rule):
    """Stays put, and adds up how far the answers are from what they should be."""

    layout = sw.Layout(agent={"miss": sw.NUMBER, "slip": sw.NUMBER, "size": sw.NUMBER, "losses": sw.NUMBER})

    def update(self, agent, inbox, gradient, step_size):
        here, there = agent.gradient_at(agent.theta), agent.gradient_at(agent.theta + 1)
        nudge = np.zeros(len(gradient))
        nudge[0] = 1e-5
        slope = (agent.loss_at(agent.theta + 1 + nudge) - agent.loss_at(agent.theta + 1 - nudge)) / 2e-5
        agent.miss += np.abs(here - gradient).sum()
        agent.slip += abs(slope - there[0])
        agent.size += np.abs(there - here).sum()
        agent.losses += agent.loss_at(agent.theta)
        return agent.theta

    def report(self, agents):
        return {name: getattr(agents, name).mean() for name in self.layout.agent}


class Noisy(sw.Population):
    dimension, compiled = 2, True

    def __init__(self, remembers=False):
        self.remembers, self.level = remembers, np.zeros(6)

    def sample(self, agent, shift, rng):
        if self.remembers:
            self.level[agent] += 1
        return shift + self.level[agent] + rng.normal(0.0, 1.0, 2)

    def gradient(self, theta, sample):
        sample -= theta  # it may spoil what it is lent
        return -sample

    def loss(self, theta, sample):
        return ((theta - sample) ** 2).sum() / 2


class Lossless(Noisy):
    loss = sw.Population.loss


def as_python(owner):
    owner.compiled = False
    return owner


def custom(model):
    return {"kind": "custom", "model": model, "sensitivity": 0.3}


POPULATIONS = {
    "gaussian": {"mean": 3.0, "dimension": 2, "sensitivity": 0.3, "memory": 0.5},
    "pricing": {"kind": "pricing", "mean": 3.0, "dimension": 2, "sensitivity": -0.3, "ridge": 0.5},
    "leaf": {"kind": "leaf", "dimension": 3, "rows": 12, "sensitivity": 0.3, "ridge": 0.1},
    "compiled": custom(Noisy()),
    "python": custom(as_python(Noisy())),
    "compiled, with a memory": custom(Noisy(remembers=True)),
    "python, with a memory": custom(as_python(Noisy(remembers=True))),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_every_question_of_an_update_is_about_one_batch(name):
    changes = {"population": POPULATIONS[name], "agents.batch": 3, "agents.initial": 0.2, "steps": 8}
    runs = [sw.run(small(changes | {"agents.algorithm": rule})) for rule in (Asking(), as_python(Asking()))]
    for run in runs:
        assert run.summary.miss < 1e-12 and run.summary.slip < 1e-6 and run.summary["size"] > 0.1
    assert runs[0].summary.losses == pytest.approx(runs[1].summary.losses)


@pytest.mark.parametrize("batch", [1, 5])
def test_a_gaussian_batchs_loss_has_the_mean_of_its_samples_losses(batch):
    population = {"mean": 3.0, "variance": 4.0, "dimension": 2}
    changes = {"population": population, "agents.batch": batch, "agents.algorithm": Asking(), "steps": 3000}
    assert fast(small(changes)).summary.losses / 3000 == pytest.approx(2 * (3**2 + 4) / 2, rel=0.02)


class Masked(sw.Rule):
    """DSGD-GD without mixing, which shows 7 at first, and then twice its even versions."""

    layout = sw.Layout()

    def start(self, agent):
        agent.deploy(7.0)

    def update(self, agent, inbox, gradient, step_size):
        following = agent.theta - step_size * gradient
        if agent.version % 2:
            agent.deploy(2 * following)
        return following


@both_engines
@pytest.mark.parametrize(("influence", "every"), [("local", 1), ("all", 1), ("local", 3)])
def test_populations_see_what_is_deployed_for_one_version(influence, every, engine):
    reach = np.eye(6) if influence == "local" else np.full((6, 6), 6**-0.5)
    current, shown = np.zeros(6), np.full(6, 7.0)
    for version in range(1, 31):
        current = current - 0.1 * (current - MEANS - SENSITIVITIES * (reach @ shown))
        if version % every == 0:
            shown = current * (1 if version % 2 else 2)
    changes = {"agents.algorithm": Masked(), "population.influence": influence}
    run = sw.run(small(changes).set({"agents.algorithm.deploy_every": every}), engine=engine)
    np.testing.assert_allclose(theta(run).ravel(), current)


@pytest.mark.parametrize("rule", [Asking(), as_python(Asking())], ids=["compiled", "python"])
def test_a_rule_that_asks_a_population_without_a_loss_is_told_so(rule):
    with pytest.raises(sw.InputError, match=r"population.model: .*Asking.*Lossless.*loss\(self"):
        sw.run(small({"population": custom(Lossless()), "agents.algorithm": rule}))


class Early(sw.Rule):
    layout = sw.Layout()

    def __init__(self, slip):
        self.slip = slip

    def start(self, agent):
        if self.slip == 0:
            agent.gradient_at(agent.theta)

    def payload(self, agent, neighbour):
        if self.slip == 1:
            agent.deploy(agent.theta)
        return agent.theta

    def update(self, agent, inbox, gradient, step_size):
        return agent.gradient_at(np.zeros(3))


@pytest.mark.parametrize(
    ("slip", "words"),
    [(0, "only in update"), (1, r"only in start\(\) or update"), (2, "x takes a number or shape")],
)
def test_a_question_out_of_place_or_shape_is_put_down_to_the_rule(slip, words):
    with pytest.raises(sw.UserCodeError, match=f"Early failed for agent 0.*{words}"):
        fast(small({"agents.algorithm": Early(slip)}))
