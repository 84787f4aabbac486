from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import swaynet as sw
from support import alike, both_engines, fast, public_data, small, theta


def test_gaussian_noise_has_the_batch_means_variance_in_each_dimension():
    changes = {
        "agents.count": 5000,
        "steps": 1,
        "agents.step_size": 1,
        "agents.batch": 5,
        "population.variance": 20,
        "population.dimension": 3,
    }
    samples = theta(fast(alike(changes)))
    assert samples.mean(axis=0) == pytest.approx([10] * 3, abs=0.12)
    np.testing.assert_allclose(np.cov(samples.T), 4 * np.eye(3), atol=0.3)


@both_engines
@pytest.mark.parametrize(("response", "sign"), [("raise", 1), ("lower", -1)])
def test_the_logistic_gradient_treats_the_shifted_sample_as_given(response, sign, engine):
    row, start, ridge = np.array([0.5, -1.0, 2.0]), np.array([0.3, -0.2, 0.1, 0.4]), 0.1
    population = {
        "kind": "logistic",
        "data": ([row], [1]),
        "test_fraction": 0,
        "sensitivity": 0.7,
        "ridge": ridge,
        "intercept": True,
        "strategic": [0, 2],
        "response": response,
    }
    agents = {"count": 1, "initial": [start], "step_size": 0.5, "batch": 70}
    expected = start
    for _ in range(5):
        sample = np.append(row, 1) + sign * 0.7 * expected * [1, 0, 1, 0]
        expected = expected - 0.5 * (
            (expit(sample @ expected) - 1) * sample + ridge * expected * [1, 1, 1, 0]
        )
    run = sw.run({"steps": 5, "population": population, "agents": agents}, engine=engine)
    np.testing.assert_allclose(theta(run)[0], expected, atol=1e-12)


def test_logistic_scores_and_stable_point_match_a_direct_sum():
    rng = np.random.default_rng(0)
    rows, gains = rng.normal(size=(60, 3)), np.array([0.1, 0.2, 0.6])
    labels = (rows @ [1, -1, 0.5] + rng.normal(size=60) > 0).astype(int)
    population = {
        "kind": "logistic",
        "data": (rows, labels),
        "test_fraction": 0,
        "partition": "pooled",
        "sensitivity": gains,
    }
    agents = {"count": 3, "step_size": {"a0": 20, "a1": 200}, "batch": 16}
    summary = fast(
        {"steps": 20000, "population": population, "agents": agents, "record": {"events": "off"}}
    ).summary
    mean, stable = np.array(summary.theta_mean), np.array(summary.stable_point)
    margins = np.array([(rows + gain * mean) @ mean for gain in gains])
    assert summary.train_loss == pytest.approx(
        (np.log1p(np.exp(margins)) - labels * margins).mean() + 5e-5 * mean @ mean
    )
    assert summary.train_accuracy == pytest.approx(((margins > 0) == labels).mean())
    shifted = [rows + gain * stable for gain in gains]
    gradient = np.mean([(expit(own @ stable) - labels) @ own / 60 for own in shifted], axis=0) + 1e-4 * stable
    assert np.abs(gradient).max() < 1e-10 and summary.gap < 1e-3


def test_own_and_pooled_leaf_rows_share_a_stable_point():
    own, pooled = (
        fast("leaf", {"steps": 1, "population.partition": name}).summary for name in ("own", "pooled")
    )
    np.testing.assert_allclose(own.stable_point, pooled.stable_point, atol=1e-7)
    assert own.theta != pooled.theta


def test_without_a_stable_point_the_run_says_why():
    summary = fast(small({"population.sensitivity": 1.0})).summary
    assert (
        summary.stable_point is None and summary.gap is None and "average gain" in summary.stable_point_remark
    )


@pytest.mark.parametrize(("sensitivity", "squared_norm"), [(0, 67.838439), (0.1, 16.025256), (1, 0.955350)])
def test_spambase_stable_points(sensitivity, squared_norm):
    changes = {
        "file": public_data("spambase/spambase.data"),
        "partition": "pooled",
        "test_fraction": 0,
        "sensitivity": sensitivity,
    }
    point = sw.check(
        sw.load("spam").set({f"population.{key}": value for key, value in changes.items()})
    ).stable_point
    assert np.square(point).sum() == pytest.approx(squared_norm, abs=1e-6)


def test_the_spam_preset_learns():
    spam = sw.load("spam").set(
        {"population.file": public_data("spambase/spambase.data"), "record.events": "off"}
    )
    assert fast(spam).summary.test_accuracy >= 0.89
    assert fast(spam, {"population.sensitivity.mean": 1}).summary.gap < 0.01


@pytest.mark.parametrize(
    ("preset", "low", "high"),
    [
        ("ring", 100.329 - 4 * 0.137, 100.329 + 4 * 0.137),
        ("lopsided-loss", 67, 69.6),
        ("b-connected", 101.5, 102.7),
        ("all-influence", 99, 101),
        ("neighbour-influence", 74, 75.5),
        ("dropouts", 99, 103),
        ("delays", 98, 102),
        ("congested", 11.5, 13),
        ("churn", 101, 106),
        ("one-way", 44.5, 45.5),
        ("liars", 19.6, 20.4),
    ],
)
def test_presets_land_where_their_comments_say(preset, low, high):
    assert low < fast(preset, {"record.events": "off"}).summary.theta_mean[0] < high


class Median(sw.Population):
    def sample(self, agent, shift, rng):
        return rng.laplace(5.0 + shift)

    def gradient(self, theta, sample):
        return np.sign(theta - sample)


def test_a_users_population_with_its_own_loss():
    population = {"kind": "custom", "model": Median(), "sensitivity": 0.5}
    run = sw.run(alike({"population": population, "steps": 1000}), "run")
    assert run.summary.stable_point == pytest.approx([10], abs=0.2)
    assert run.summary.theta_mean == pytest.approx([10], abs=0.5)
    assert "Median()" in Path("run/scenario.toml").read_text()
    with pytest.raises(sw.InputError, match="never imports"):
        sw.run("run/scenario.toml")


def test_a_users_population_without_a_stable_point_is_reported_as_unknown():
    run = sw.run(alike({"population": {"kind": "custom", "model": Median(), "sensitivity": 1.5}}))
    assert run.summary.stable_point is None and "unknown" in run.summary.stable_point_remark
