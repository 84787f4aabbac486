"""A run's last row is like any other, and the summary is measured apart from it."""

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from classifying import blobs, classifier
from support import small

TEST_ROWS = blobs(3000, seed=1)
SAMPLED = {"population.data": blobs(900), "population.test_data": TEST_ROWS}


class Noisy(sw.Population):
    dimension = 1

    def sample(self, agent, shift, rng):
        return rng.normal(3 + shift[0], 1.0)

    def gradient(self, theta, sample):
        return theta - sample

    def loss(self, theta, sample):
        return (theta[0] - sample) ** 2 / 2

    def stable_point(self):
        return [3.0]

    optimum = stable_point


@pytest.mark.parametrize(
    "scenario",
    [
        classifier(),
        classifier(SAMPLED),
        classifier({**SAMPLED, "population.hidden": [2000]}),
        classifier({"population.test_data": blobs(300), "population.sensitivity": [0, 0.1, 0.2, 0.3]}),
        small({"population": {"kind": "custom", "model": Noisy()}, "agents.count": 4}),
    ],
    ids=["small", "sampled", "costly", "several gains", "estimated risk"],
)
def test_a_longer_run_has_the_same_rows(scenario):
    short = sw.run(scenario.set({"steps": 25}))
    longer = sw.resume(short, {"steps": 40})
    assert longer.metrics.filter(pl.col("steps") <= 25).equals(short.metrics)


def test_the_summary_uses_all_test_rows_and_says_so():
    run, (rows, labels) = sw.run(classifier(SAMPLED)), TEST_ROWS
    accuracies = [np.mean(run.model(agent).predict(rows) == labels) for agent in (None, *range(4))]
    assert run.summary.test_accuracy == pytest.approx(accuracies[0]) != run.metrics["test_accuracy"][-1]
    assert run.agents["accuracy"].to_list() == pytest.approx(accuracies[1:])
    assert run.summary.worst_accuracy == pytest.approx(min(accuracies[1:]))
    assert any("3,000" in note and "summary" in note for note in run.summary.notes)


def test_a_goal_that_only_the_summary_meets_has_a_cost():
    run = sw.run(classifier(SAMPLED))
    whole, sampled = run.summary.test_loss, run.metrics["test_loss"][-1]
    goal = f"test_loss{'<=' if whole < sampled else '>='}{(whole + sampled) / 2}"
    row = sw.sweep(classifier(SAMPLED), goal=goal, workers=1).results.row(0, named=True)
    assert row["goal_met"] and 0 <= row["steps_to_goal"] <= 30


def test_measuring_from_a_script_changes_no_row():
    scenario = classifier({**SAMPLED, "population.hidden": [2000], "agents.batch": 500})
    sim = sw.Simulation(scenario)
    for time in range(1, 30):
        sim.advance(time)
        sim.measure()
    assert sim.run().metrics.equals(sw.run(scenario).metrics)


def test_a_decision_that_a_script_sets_is_scored_at_once():
    sim = sw.Simulation(classifier({"population.test_data": blobs(90), "record.every": 1}))
    sim.advance(20)
    sim.agents.set_theta(0, 0)
    row = sim.run().metrics.filter(why="fault").row(0, named=True)
    assert (row["worst_accuracy"], row["worst_loss"]) == pytest.approx((1 / 3, np.log(3)))
