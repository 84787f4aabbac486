"""Step sizes with a power, and with drops."""

import numpy as np
import pytest

import swaynet as sw
from support import both_engines, events, small

STEPS = np.arange(1, 31)


@both_engines
@pytest.mark.parametrize(
    ("step_size", "wanted"),
    [
        ({"a0": 0.9, "a1": 0, "power": 0.5}, 0.9 / np.sqrt(STEPS)),
        ({"a0": 0.4, "drops": [10, 25], "factor": 0.5}, [0.4] * 10 + [0.2] * 15 + [0.1] * 5),
        (
            {"a0": 1, "a1": 3, "drops": [7], "factor": 0.1, "clock": "time"},
            1 / (3 + 2 * STEPS) / np.where(STEPS > 3, 10, 1),
        ),
    ],
    ids=["power", "drops", "both by time"],
)
def test_each_update_takes_its_step_size(engine, step_size, wanted):
    run = sw.run(small({"agents.step_size": step_size, "agents.compute_time": 2}), engine=engine)
    assert events(run, "update").filter(agent=2)["step_size"].to_list() == pytest.approx(wanted, rel=1e-14)


@pytest.mark.parametrize(
    "step_size", [{"a0": 0.3, "a1": 1, "power": 0.6}, {"a0": 0.1, "drops": [9], "factor": 0.1}]
)
def test_check_withholds_its_forecast_and_still_gives_the_exact_mean(step_size):
    scenario = small({"agents.step_size": step_size})
    found = sw.check(scenario)
    assert found.forecast is None and "no other course" in found.forecast_reason
    assert found.expected.theta_mean == pytest.approx(sw.run(scenario).summary.theta_mean)


@pytest.mark.parametrize(
    ("step_size", "key"),
    [({"a0": 1}, "a1"), ({"a0": 1, "drops": [3]}, "factor"), ({"a0": 1, "a1": 1, "factor": 0.5}, "drops")],
)
def test_an_incomplete_step_size_is_refused(step_size, key):
    with pytest.raises(sw.InputError, match=rf"agents\.step_size\.{key}: this key is missing"):
        small({"agents.step_size": step_size})


def test_one_vector_may_start_all_agents():
    run = sw.run(small({"agents.initial": [[1, 2, 3]], "agents.step_size": 0}))
    assert run.summary.theta == [[1, 2, 3]] * 6
