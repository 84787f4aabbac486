"""A new kind of population needs nothing but its class and its section."""

from pathlib import Path
from typing import Literal

import numpy as np
import pytest

import swaynet as sw
from resumed import assert_same
from swaynet.scenarios.populations.base import KINDS, Plan, PopulationSection
from swaynet.scenarios.schema.validation import Positive


class Counts(sw.Population):
    """Agent i sees Poisson counts at the rate (i + 1)·rate + shift."""

    compiled = True

    def __init__(self, rates):
        self.rates = rates

    def sample(self, agent, shift, rng):
        return rng.poisson(max(self.rates[agent] + shift[0], 0.0))

    def gradient(self, theta, sample):
        return theta - sample

    def scores(self, theta):
        return {"rate": theta[0]}

    def stable_point(self, gains):
        return self.rates.mean() / (1 - gains.mean())


@pytest.fixture
def toy():
    class CountsSection(PopulationSection):
        kind: Literal["counts"]
        rate: Positive = 1.0

        def plan(self, seed, agents, inputs):
            return Plan(1, lambda graph: Counts(self.rate * np.arange(1, graph.count + 1)))

    population = {"kind": "counts", "rate": 2, "sensitivity": 0.5}
    yield sw.load({"steps": 1000, "population": population, "agents": {"count": 4, "step_size": 0.02}})
    del KINDS["counts"]


def test_it_runs_on_both_engines_and_from_its_stored_folder(toy):
    run = sw.run(toy, "run")
    assert run.summary.stable_point == [10] and run.summary.rate == pytest.approx(10, abs=1)
    assert_same(run, sw.run(toy, engine="compiled"), in_order=False)
    assert 'kind = "counts"' in Path("run/scenario.toml").read_text()
    assert sw.run("run/scenario.toml").summary.theta == run.summary.theta and sw.replay("run").agrees
    assert sw.resume("run", {"steps": 1100}).summary.theta == sw.run(toy.set({"steps": 1100})).summary.theta


def test_its_keys_are_checked_and_can_be_swept(toy):
    with pytest.raises(sw.InputError, match=r"population\.rat: .*'rate'"):
        toy.set({"population.rat": 1})
    results = sw.sweep(toy, {"population.rate": [1, 4]}, seeds=2, workers=1).results.sort("population.rate")
    assert results["rate"].to_list() == pytest.approx([5, 5, 20, 20], rel=0.15)
