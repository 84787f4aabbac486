import numba
import numpy as np
import pytest
from scipy import stats

from support import alike, events, fast
from swaynet.primitives.draws import SAMPLE, draw_key, normal, uniform
from swaynet.primitives.ticks import to_ticks


@numba.njit
def draws(count):
    normals, uniforms = np.empty(count), np.empty(count)
    for index in range(count):
        key = draw_key(12345, SAMPLE, index % 25, index // 25)
        normals[index], uniforms[index] = normal(key), uniform(key)
    return normals, uniforms


def test_draws_follow_their_laws_and_are_unrelated():
    count = 20_000_000
    normals, uniforms = draws(count)
    assert abs(normals.mean()) < 4 / count**0.5
    assert abs(normals.var() - 1) < 4 * (2 / count) ** 0.5
    edges = np.concatenate([[-np.inf], np.linspace(-4.5, 4.5, 91), [np.inf]])
    observed = np.bincount(np.searchsorted(edges, normals) - 1)
    assert stats.chisquare(observed, count * np.diff(stats.norm.cdf(edges))).pvalue > 1e-3
    assert stats.kstest(uniforms[:200_000], "uniform").pvalue > 1e-3
    for lag in (1, 25):  # the next agent, and the next step
        assert abs(normals[:-lag] @ normals[lag:]) < 4 * count**0.5


@pytest.mark.parametrize(
    ("law", "reference"),
    [
        ({"kind": "exponential", "mean": 2}, stats.expon(scale=2)),
        ({"kind": "uniform", "low": 1, "high": 3}, stats.uniform(1, 2)),
        ({"kind": "lognormal", "median": 2, "sigma": 0.5}, stats.lognorm(0.5, scale=2)),
        ({"kind": "pareto", "minimum": 0.5, "shape": 3}, stats.pareto(3, scale=0.5)),
    ],
)
def test_delays_follow_their_laws(law, reference):
    arrived = events(fast(alike({"steps": 1000, "network.delay": law})), "deliver")
    assert stats.kstest((arrived["time"] - arrived["sent_at"]).to_numpy(), reference.cdf).pvalue > 1e-3


def test_empirical_delays_are_picked_evenly():
    run = fast(alike({"steps": 1000, "network.delay": {"kind": "empirical", "values": [1, 2, 2, 5]}}))
    arrived = events(run, "deliver")
    shares = dict((arrived["time"] - arrived["sent_at"]).value_counts(normalize=True).rows())
    assert shares == pytest.approx({1: 0.25, 2: 0.5, 5: 0.25}, abs=0.02)


def test_ticks_are_exact_at_both_ends_of_time():
    assert to_ticks(0.015) == 15_000_000
    assert to_ticks(8_999_999_999.5) == 8_999_999_999_500_000_000
