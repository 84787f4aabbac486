"""The compiled gradient of dense layers, against differences of the loss."""

import numpy as np
import pytest

from swaynet.agents.populations.layers import Layers


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 12, 13])
@pytest.mark.parametrize("widths", [(1, 2), (7, 3), (6, 5, 4), (9, 1, 7, 2)])
def test_it_is_the_slope_of_the_loss(widths, rows):
    rng, layers = np.random.default_rng(rows), Layers(widths)
    theta = rng.normal(size=layers.parameters.size)
    batch = None, rng.normal(size=(rows, widths[0])), rng.integers(widths[-1], size=rows), 0
    found = np.full_like(theta, np.nan)
    layers.train(theta, *batch, found)
    rises = [
        layers.train(theta + h, *batch, None) - layers.train(theta - h, *batch, None)
        for h in 1e-6 * np.eye(len(theta))
    ]
    assert found == pytest.approx(np.array(rises) / 2e-6, abs=1e-6)
