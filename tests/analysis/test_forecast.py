import numpy as np
import pytest

import swaynet as sw
from support import MEANS, SENSITIVITIES, fast

LOPSIDED = sw.load("lopsided-loss").set({"record.events": "off"})
SLOW = {"network.links": None, "agents.compute_time": [1, 1, 1, 3, 3, 3]}
COMPLETE = {
    "network.topology": "complete",
    "agents.step_size.a0": 100,
    "population.sensitivity": [0.5] * 3 + [1.4] * 3,
}
BURSTS = {
    "network.dropout": {"mean_up": 40, "mean_down": 10},
    "network.delay": {"kind": "exponential", "mean": 2},
}
LEAF = {"kind": "leaf", "dimension": 3, "ridge": 0.05, "sensitivity": 0.1, "heterogeneity": 0.5}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        SLOW,
        SLOW | COMPLETE,
        BURSTS,
        {"steps": 300},
        {"network.links": None, "agents.step_size": 0.05},
        {"faults": [{"kind": "crash", "agents": 5, "at": 30_000}]},
        {"faults": [{"kind": "crash", "agents": 5, "at": 3}]},
        {"population": LEAF, "agents.batch": 32, "steps": 5000},
    ],
)
def test_the_forecast_is_where_runs_end(changes):
    scenario = LOPSIDED.set(changes)
    seeds = [0] if "population" in changes else range(6)  # generated rows change with the seed
    ends = np.mean([fast(scenario, {"seed": seed}).summary.theta_mean for seed in seeds], axis=0)
    assert np.linalg.norm(sw.check(scenario).forecast.theta_mean - ends) < 0.04 * np.linalg.norm(ends)


def test_with_reuse_and_own_clocks_say_tends_to_the_compute_time():
    forecast = sw.check(LOPSIDED.set(SLOW | {"agents.on_missing": "reuse"})).forecast
    say = np.array([1, 1, 1, 3, 3, 3]) / 12
    assert forecast.say == pytest.approx(say, abs=1e-3)
    assert forecast.low[0] - 0.01 <= say @ MEANS / (1 - say @ SENSITIVITIES) <= forecast.high[0] + 0.01


def test_a_network_that_makes_the_run_unstable_is_foreseen():
    forecast = sw.check(LOPSIDED.set({"population.sensitivity": [0.4] * 3 + [1.4] * 3})).forecast
    assert forecast.stable is False and forecast.limit is None


def test_a_fault_that_ends_does_not_move_the_limit_and_is_owned_up_to():
    fault = {"kind": "crash", "agents": 5, "at": 30_000, "until": 39_000}
    forecast = sw.check(LOPSIDED.set({"network.links": None, "faults": [fault]})).forecast
    assert forecast.limit == pytest.approx([100 / 3]) and "faults.0" in forecast.remarks[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"agents.algorithm": "tracking"}, "another rule"),
        ({"faults": [{"kind": "partition", "groups": [[0, 1, 2], [3, 4, 5]], "at": 9}]}, "cut in parts"),
        ({"agents.step_size": 1.5}, "small steps"),
        ({"network.dropout": {"mean_up": 1e7, "mean_down": 1e3}}, "too slowly"),
        ({"agents.count": 501, "population": {"mean": 1}}, "up to 500 agents"),
    ],
)
def test_where_it_cannot_tell_it_says_why(changes, words):
    facts = sw.check(LOPSIDED.set(changes))
    assert facts.forecast is None and words in facts.forecast_reason


@pytest.mark.parametrize("memory", [0.3, 0.9, 0.99, 0.999])
def test_the_end_is_forecast_rightly_under_memory_or_not_at_all(memory):
    population = {"mean": 10, "variance": 0, "sensitivity": 0.5, "memory": memory}
    scenario = {"steps": 3000, "population": population, "agents": {"count": 4, "step_size": 0.05}}
    found = sw.check(scenario).forecast
    assert found.limit == pytest.approx([20])
    if memory < 0.5:
        assert found.theta_mean == pytest.approx(fast(scenario).summary.theta_mean, rel=0.01)
    else:
        assert found.theta_mean is None and "memory" in found.remarks[0]


def test_a_rehearsal_in_which_nobody_gets_to_update_gives_up():
    churn = {"kind": "churn", "mean_up": 0.05, "mean_down": 1}
    facts = sw.check(LOPSIDED.set({"steps": None, "until": 100, "faults": [churn]}))
    assert facts.forecast is None and "took too long" in facts.forecast_reason
