import numpy as np
import pytest

import swaynet as sw
from support import fast, small

UNSTABLE_ROW = sw.load("lopsided-loss").set({"population.sensitivity": [0.4] * 3 + [1.4] * 3})


@pytest.mark.parametrize(("influence", "expected"), [("local", 1), ("all", 1 / 5)])
def test_the_sensitivity_at_which_the_ring_loses_stability(influence, expected):
    scenario = sw.load("ring").set({"population.sensitivity": 0.1, "population.influence": influence})
    found = sw.threshold(scenario, "population.sensitivity", (0.05, 1.7), seeds=2, workers=1)
    assert [found.low, found.threshold, found.high] == pytest.approx([expected] * 3, rel=0.01)
    assert found.stable_side == "below"


def test_the_loss_at_which_lopsided_links_lose_stability():
    found = sw.threshold(UNSTABLE_ROW, "network.links.0.loss", (0, 0.6), workers=1)
    assert found.low < found.threshold < found.high and found.threshold == pytest.approx(0.33, abs=0.01)


def test_a_step_size_that_overshoots():
    # The alternating mode of an even ring has the eigenvalue −1/3 − γ(1 − ε).
    scenario = small({"population.sensitivity": 0.5, "steps": None, "until": 2000})
    assert sw.threshold(scenario, "agents.step_size", (0.1, 3), seeds=1).threshold == pytest.approx(
        4 / 3, rel=0.01
    )


def test_a_whole_number_is_bisected_in_whole_numbers():
    scenario = sw.load("all-influence").set({"steps": 500, "population.sensitivity": 0.18})
    found = sw.threshold(scenario, "agents.count", (3, 60), seeds=1)
    assert (found.low, found.high) == (30, 31)


@pytest.mark.parametrize(("between", "side"), [((0, 0.5), "both stable"), ((1.2, 3), "both unstable")])
def test_both_ends_on_one_side(between, side):
    found = sw.threshold(
        small({"steps": 5000, "population.variance": 1}), "population.sensitivity", between, seeds=1
    )
    assert found.threshold is found.low is found.high is None and side in found.verdict


def test_a_range_of_decades_is_tried_by_ratios():
    # Only steps from about 0.0038 to 0.0075 bring the error down and keep the agents together.
    scenario = small({"steps": 2000})
    runs = {step: fast(scenario, {"agents.step_size": step}).summary for step in (0.0038, 0.0075)}
    goals = [f"gap<={runs[0.0038].gap}", f"consensus_error<={runs[0.0075].consensus_error}"]
    found = sw.threshold(scenario, "agents.step_size", (0.0001, 1), seeds=1, goal=goals)
    assert np.diff(np.log10([one["value"] for one in found.scan])) == pytest.approx([0.25] * 16)
    assert found.seeds[0]["crossings"] == pytest.approx([0.0038, 0.0075], rel=0.01)


def test_stability_is_also_tried_between_the_ends_of_a_range_of_decades():
    scenario = small({"population.sensitivity": 0.5, "steps": None, "until": 2000})
    found = sw.threshold(scenario, "agents.step_size", (0.001, 10), seeds=1)
    assert [one["met"] for one in found.scan] == [float(one["value"] < 4 / 3) for one in found.scan]
    assert len(found.scan) == 17 and found.threshold == pytest.approx(4 / 3, rel=0.01)


def test_seeds_without_a_change_are_counted_beside_those_with_one():
    scenario = small({"steps": 1, "network.loss": 0.5})
    found = sw.threshold(scenario, "network.loss", (0, 0.5), seeds=8, goal="dropped<=11", workers=1)
    unchanging = sum(not one["crossings"] for one in found.seeds)
    assert 0 < unchanging < 8 and f"For {unchanging} more seed" in found.verdict
