"""Competing agents, against θ = (I − E)⁻¹·means with E written out by hand."""

import numpy as np
import pytest

import swaynet as sw
from support import both_engines, fast, small, theta

MEANS = np.random.default_rng(0).normal(5, 3, (6, 2))
SENSITIVITY = np.array([0.1, 0.5, -0.4, 0.3, 0.6, 0.2])
MATRIX = np.random.default_rng(1).uniform(0, 0.6, (6, 6))
PATH = np.eye(6) + np.eye(6, k=1) + np.eye(6, k=-1)
ONE_WAY_RING = np.eye(6) + np.roll(np.eye(6), -1, axis=1)
INFLUENCES = {
    "local": ({}, np.eye(6)),
    "memory": ({"population.memory": 0.7}, np.eye(6)),
    "all": ({"population.influence": "all"}, np.full((6, 6), 6**-0.5)),
    "neighbours": (
        {"population.influence": "neighbours", "network.topology": "path"},
        PATH / np.sqrt(PATH.sum(axis=1, keepdims=True)),
    ),
    "senders": ({"population.influence": "neighbours", "network.directed": True}, ONE_WAY_RING / 2**0.5),
    "matrix": ({"population.influence": {"matrix": MATRIX}}, MATRIX),
}
each_influence = pytest.mark.parametrize(("changes", "reach"), INFLUENCES.values(), ids=INFLUENCES)


def competing(changes, sensitivity=SENSITIVITY):
    population = {"population.mean": MEANS, "population.sensitivity": sensitivity}
    return small({"agents.algorithm": "isolated", "record.events": "off"} | population | changes)


def meeting_point(reach, sensitivity=SENSITIVITY, means=MEANS):
    return np.linalg.solve(np.eye(6) - sensitivity[:, None] * reach, means)


@both_engines
@each_influence
def test_check_and_the_summary_give_the_equilibrium_and_the_gap_to_it(changes, reach, engine):
    expected, run = meeting_point(reach), sw.run(competing(changes), engine=engine)
    np.testing.assert_allclose(sw.check(competing(changes)).equilibrium, expected)
    np.testing.assert_allclose(run.summary.equilibrium, expected)
    assert run.summary.equilibrium_gap == pytest.approx(np.square(theta(run) - expected).sum() / 6)
    assert run.metrics["equilibrium_gap"][0] == pytest.approx(np.square(expected).sum() / 6)


@each_influence
def test_it_attracts_just_below_an_eigenvalue_of_one_and_repels_just_above(changes, reach):
    critical = SENSITIVITY / np.linalg.eigvals(SENSITIVITY[:, None] * reach).real.max()
    below, above = (fast(competing(changes | {"steps": 30_000}, share * critical)) for share in (0.95, 1.05))
    np.testing.assert_allclose(theta(below), meeting_point(reach, 0.95 * critical))
    assert below.summary.equilibrium_gap < 1e-12
    assert above.summary.status == "diverged" and above.summary.equilibrium is None
    assert "repels" in above.summary.equilibrium_remark and "1.05" in above.summary.equilibrium_remark


def test_it_follows_a_shift():
    shift = {"kind": "shift", "agents": [2], "mean": [1.0, 2.0], "sensitivity": 0.8, "at": 50}
    run = fast(competing({"steps": 3000, "faults": [shift]}))
    means, sensitivity = MEANS.copy(), SENSITIVITY.copy()
    means[2], sensitivity[2] = [1, 2], 0.8
    np.testing.assert_allclose(run.summary.equilibrium, meeting_point(np.eye(6), sensitivity, means))
    assert run.summary.equilibrium_gap < 1e-12


def test_agents_that_talk_have_none():
    assert "equilibrium" not in sw.check(small()) and fast(small()).summary.get("equilibrium") is None
