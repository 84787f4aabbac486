"""What a script reads refuses every form of write."""

import copy
import json
import pickle

import numpy as np
import pytest

import swaynet as sw
from support import MEANS, small


class Keeping(sw.Rule):
    def start(self, agent):
        agent.state["kept"] = {"vector": np.ones(2), "list": [1]}

    def update(self, agent, inbox, gradient, step_size):
        for message in inbox:
            agent.neighbour_state[message.sender]["last"] = np.array(message.payload)
        return agent.theta - step_size * gradient


@pytest.fixture
def sim():
    simulation = sw.Simulation(small({"agents.algorithm": Keeping()}))
    simulation.advance(3)
    return simulation


@pytest.mark.parametrize(
    "read",
    [
        "sim.agents.theta",
        "sim.agents.theta[0]",
        "sim.agents.versions",
        "sim.agents[0].theta",
        "sim.agents[0].population.mean",
        "sim.agents[0].population.deployed",
        "sim.agents[0].population.model.means",
        "sim.agents[0].state.kept['vector']",
        "sim.agents[0].neighbour_state[1].last",
    ],
)
def test_every_array_refuses_every_write(sim, read):
    for write in ("t += 1", "t[0] = 1", "t.fill(1)", "np.copyto(t, 1)", "np.add(t, 1, out=t)", "t.flat = 1"):
        with pytest.raises(ValueError, match="read-only"):
            exec(f"t = {read}; {write}", {"sim": sim, "np": np})


@pytest.mark.parametrize(
    ("write", "remedy"),
    [
        ("sim.agents.theta = 1", "set_theta"),
        ("sim.agents[0].theta = 1", "set_theta"),
        ("sim.agents[0].is_crashed = True", "agents.crash"),
        ("sim.agents[0].compute_time = 2", "set_compute_time"),
        ("sim.agents[0].population.sensitivity = 0.1", "set_sensitivity"),
        ("sim.agents[0].population['sensitivity'] = 0.1", "set_sensitivity"),
        ("sim.agents[0].population.update(mean=1)", "set_mean"),
        ("sim.agents[0].population.model.means = 1", "set_mean"),
        ("sim.agents[0].population.model.variance = 1", "sim.set"),
        ("sim.agents[0].state.kept['list'].append(2)", "rule"),
        ("sim.agents[0].state.speed = 1", "rule"),
        ("del sim.agents[0].neighbour_state[1]", "rule"),
        ("sim.agents.names[0] = 'Oslo'", "names"),
        ("sim.population.sensitivity = 0.1", "set_sensitivity"),
        ("sim.network.loss = 0.5", "set_loss"),
        ("sim.network.edges.remove((0, 1))", "disconnect"),
        ("sim.network.neighbours(0).append(3)", "connect"),
        ("sim.steps = 5", "sim.set"),
        ("sim.scenario = None", "sim.set"),
        ("del sim.network", "sim.set"),
    ],
)
def test_a_write_is_refused_with_the_call_that_makes_the_change(sim, write, remedy):
    with pytest.raises((AttributeError, TypeError), match=remedy):
        exec(write, {"sim": sim})


def test_what_was_read_stays_as_it_was_and_its_copies_are_the_scripts_own(sim):
    theta, edges, population = sim.agents.theta, sim.network.edges, sim.agents[0].population
    then = theta.tolist()
    sim.advance(6)
    assert theta.tolist() == then != sim.agents.theta.tolist()
    theta.copy()[0] = (2 * theta)[0] = 1
    for own in (edges.copy(), copy.deepcopy(edges), pickle.loads(pickle.dumps(edges))):
        own.remove((0, 1))
    assert json.loads(json.dumps(edges))[0] == [0, 1] and isinstance(population.model, sw.Population)
    copy.deepcopy(population).model.means[0] = 99
    assert sim.agents[0].population.mean == MEANS[0]
