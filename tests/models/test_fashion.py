"""Fashion-MNIST. The figures are from a NumPy loop that shares no code with swaynet."""

import pytest

import swaynet as sw
from classifying import needs_fashion


@needs_fashion
@pytest.mark.parametrize(("hidden", "a0", "accuracy"), [([], 100, 0.818), ([128], 200, 0.843)], ids=str)
def test_the_mean_model_is_as_good_as_an_independent_loops(hidden, a0, accuracy):
    even = {"network.loss": 0, "population.partition": "even", "record.per_decade": 1}
    scenario = sw.load("fashion").set(even | {"population.hidden": hidden, "agents.step_size.a0": a0})
    assert sw.run(scenario, threads=1).summary.test_accuracy == pytest.approx(accuracy, abs=0.01)
