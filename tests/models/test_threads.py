"""Gradients that are worked out ahead change no result."""

import threading

import numpy as np
import pytest

import swaynet as sw
from classifying import blobs, large, pytorch
from support import events, small, theta

ROUGH = {
    "agents.count": 7,
    "agents.compute_time": {"kind": "exponential", "mean": 1},
    "network.loss": 0.3,
    "population.sensitivity": 0.1,
    "faults": [
        {"kind": "crash", "agents": [1, 4], "at": 3.5, "until": 9},
        {"kind": "churn", "agents": [2], "mean_up": 3, "mean_down": 0.2},
        {"kind": "shift", "agents": [0, 3], "sensitivity": 0.4, "at": 6.2, "until": 14},
    ],
}


def assert_alike(runs):
    first, *others = runs
    for other in others:
        assert theta(other).tobytes() == theta(first).tobytes()
        assert other.metrics.equals(first.metrics) and other.agents.equals(first.agents)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"agents.mode": "sync", "agents.timeout": 2},
        {"population.influence": "neighbours", "population.sensitivity": [0, 0.1, 0, 0, 0.1, 0, 0]},
        {"population.memory": 0.5},
        {"agents.algorithm": {"kind": "lazy", "every": 3}},
    ],
    ids=["async", "sync", "neighbours", "memory", "lazy"],
)
def test_layers_give_the_same_bits(changes):
    runs = [sw.run(large(ROUGH | changes), threads=threads) for threads in (1, 2, 4)]
    assert_alike(runs)
    assert len(events(runs[0], "crash")) > 3


def test_the_engines_give_the_same_bits():
    assert_alike(
        [sw.run(large(ROUGH), engine="simpy", threads=1), sw.run(large(ROUGH), engine="compiled", threads=3)]
    )


@pytest.mark.parametrize("dropout", [0, 0.3])
def test_a_module_gives_the_same_bits_and_leaves_pytorch_as_it_was(dropout):
    torch = pytorch()
    nn, (rows, labels) = torch.nn, blobs(features=36)
    layers = (
        nn.Conv2d(1, 4, 3),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(64, 3),
    )
    changes = {
        "population.module": nn.Sequential(*layers),
        "population.data": (rows.reshape(-1, 1, 6, 6), labels),
    }
    runs = []
    for threads in (1, 2, 4):
        state, own_threads = torch.manual_seed(threads).get_state(), torch.get_num_threads()
        runs.append(sw.run(large(ROUGH | changes), threads=threads))
        assert torch.equal(torch.get_rng_state(), state) and torch.get_num_threads() == own_threads
    assert_alike(runs)
    variances = [run.model(agent).buffers["1.running_var"].tolist() for run in runs for agent in (0, 1)]
    assert variances == variances[:2] * 3 and variances[0] != variances[1]


def test_dropout_differs_by_seed_agent_and_step():
    torch, masks = pytorch(), []

    class Noting(torch.nn.Linear):
        def forward(self, rows):
            if self.training:
                masks.append(tuple(torch.nn.functional.dropout(torch.ones(64)).tolist()))
            return super().forward(rows)

    for seed in (0, 1):
        sw.run(large({"population.module": Noting(5, 3), "steps": 5, "seed": seed}))
    assert len(set(masks)) >= 2 * 4 * 5


def test_a_script_may_change_what_a_gradient_was_begun_for():
    def run(threads):
        sim = sw.Simulation(large({"agents.count": 7}), threads=threads)
        sim.advance(2.5)
        sim.population.set_sensitivity([0, 1, 2], 0.5)
        sim.agents.crash([1, 6])
        sim.agents.revive([1, 6])
        return sim.run()

    assert_alike([run(1), run(4)])


@pytest.mark.parametrize("thread_safe", [False, True])
def test_a_users_batches_go_to_other_threads_only_if_they_allow_it(thread_safe):
    seen = set()

    class Means(sw.Population):
        def batch_gradient(self, agent, theta, shift, batch, rng):
            seen.add(threading.current_thread())
            return theta - rng.normal(agent + shift, size=(batch, 1)).mean(axis=0)

    Means.thread_safe = thread_safe
    scenario = small({"population": {"kind": "custom", "model": Means(), "sensitivity": 0.3}})
    assert np.array_equal(theta(sw.run(scenario, threads=1)), theta(sw.run(scenario, threads=3)))
    assert (len(seen) > 1) == thread_safe


def test_an_error_on_another_thread_is_raised_at_its_own_update():
    class Fails(sw.Population):
        thread_safe = True

        def batch_gradient(self, agent, theta, shift, batch, rng):
            return theta - 1 / (agent - 4)

    with pytest.raises(sw.UserCodeError, match="agent 4 at step 1: ZeroDivisionError"):
        sw.run(small({"population": {"kind": "custom", "model": Fails()}}), threads=3)


def test_a_module_that_remembers_outside_its_buffers_gives_one_result_however_it_is_run():
    torch = pytorch()

    class WarmingUp(torch.nn.Linear):
        calls = 0

        def forward(self, rows):
            self.calls += self.training
            return super().forward(rows) * min(self.calls / 200, 1)

    scenario = large({"population.hidden": None, "population.module": WarmingUp(5, 3)})
    whole = theta(sw.run(scenario, threads=1))
    assert np.array_equal(theta(sw.run(scenario, threads=2)), whole)
    first = sw.run(scenario.set({"steps": 20, "record.checkpoint_at": [10]}))
    assert np.array_equal(theta(sw.resume(first, {"steps": 30})), whole)
