"""A sample of benchmarks/robust_tracking.py, and what `forget_after` does about a crash."""

import runpy

import numpy as np
import pytest

from support import MEANS, ROOT, SENSITIVITIES, fast, small, theta


@pytest.fixture
def campaign(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return runpy.run_path(str(ROOT / "benchmarks/robust_tracking.py"))


@pytest.mark.parametrize("lasting_cut", [False, True])
def test_it_reaches_the_stable_point_on_rough_networks(campaign, lasting_cut):
    assert max(campaign["final_distance"](seed, lasting_cut) for seed in range(4)) < 1e-6


def test_with_noise_and_a_falling_step_its_gap_falls_as_one_over_k(campaign):
    assert campaign["gap_exponent"](steps=30_000, seeds=30) == pytest.approx(-1, abs=0.2)


def test_with_forget_after_the_survivors_of_a_crash_reach_their_own_stable_point():
    changes = {
        "steps": 5000,
        "agents.algorithm": {"kind": "robust-tracking", "forget_after": 10},
        "faults": [{"kind": "crash", "agents": [5], "at": 20.5}],
        "record.events": "off",
    }
    expected = np.mean(MEANS[:5]) / (1 - np.mean(SENSITIVITIES[:5]))
    np.testing.assert_allclose(theta(fast(small(changes)))[:5], expected, rtol=0, atol=1e-9)


def test_long_delays_cap_its_step_size_and_not_that_of_the_default_rule():
    def error(rule, delay, step_size):
        changes = {"agents.algorithm": rule, "network.delay": delay, "agents.step_size": step_size}
        return fast(small(changes | {"steps": 40_000, "record.events": "off"})).summary.error

    assert error("robust-tracking", 5, 0.3) < 1e-12
    assert error("robust-tracking", 10, 0.05) > 1e9 and error("dsgd-gd", 10, 0.05) < 10
