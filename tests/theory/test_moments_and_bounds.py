import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from support import fast, metropolis, random_scenario, recursion, small
from swaynet.agents.populations.gaussian import Gaussian
from swaynet.analysis import theory_curves
from swaynet.scenarios.assignments import parse_assignment
from swaynet.theory.bounds import Constants, lemma_3


@pytest.mark.parametrize(
    ("spread", "expected"),
    [
        (0.2, [100.3290917, 0.1366112, 0.1269640, 0.4595666]),
        (0, [99.5887517, 0.1360838, 0.1876440, 4.902529e-4]),
    ],
)
def test_reference_moments(spread, expected):
    found = sw.check(sw.load("ring").set({"population.sensitivity.spread": spread})).expected
    assert [*found.theta_mean, found.deviation, found.gap] == pytest.approx(expected[:3], abs=5e-8)
    assert found.consensus_error == pytest.approx(expected[3], rel=1.1e-7)


@pytest.mark.parametrize("preset", ["ring", "all-influence", "b-connected"])
def test_means_over_seeds_agree_with_the_exact_moments(preset):
    scenario = sw.load(preset).set({"steps": 2000, "agents.step_size.a1": 1000, "record.per_decade": 1})
    results, expected = sw.sweep(scenario, seeds=200, workers=1).results, sw.check(scenario).expected
    for name, value in {
        "theta_mean": expected.theta_mean[0],
        "gap": expected.gap,
        "consensus_error": expected.consensus_error,
    }.items():
        assert abs(results[name].mean() - value) < 4 * results[name].std() / 200**0.5


@pytest.mark.parametrize("seed", range(60))
def test_wherever_moments_are_offered_a_noiseless_run_equals_them(seed):
    rng = np.random.default_rng(seed)
    calm = {
        "network.loss": 0,
        "network.dropout": 0,
        "network.links": None,
        "faults": None,
        "agents.algorithm": None,
        "agents.timeout": None,
        "agents.max_staleness": None,
    }
    population = {
        "mean": rng.normal(size=(6, 2)),
        "variance": 0,
        "sensitivity": rng.uniform(0, 0.3, 6),
        "influence": rng.choice(["local", "all"]).item(),
    }
    timing = (
        {"agents.compute_time": 0.5, "network.delay": rng.choice([0, 0.5, 0.7]).item()} if seed % 3 else {}
    )
    scenario = random_scenario(seed).set({**calm, **timing, "population": population})
    facts, summary = sw.check(scenario), fast(scenario).summary
    if facts.expected is None:
        assert facts.expected_reason.partition(":")[0] in ("delay", "unequal speeds", "schedule", "reuse")
    else:
        assert facts.expected.theta_mean == pytest.approx(summary.theta_mean, abs=1e-9)
        assert facts.expected.consensus_error == pytest.approx(summary.consensus_error, abs=1e-9)


def with_options(scenario, options):
    return scenario.set(dict(map(parse_assignment, options.split()[1::2])))


@pytest.mark.parametrize("seed", range(30))
def test_exact_moments_stay_under_the_bounds(seed):
    rng = np.random.default_rng(seed)
    count, dimension = int(rng.integers(3, 9)), int(rng.integers(1, 3))
    sensitivity = rng.uniform(-0.5, 1.3, count)
    scenario = sw.load(
        {
            "steps": 400,
            "population": {
                "mean": rng.normal(0, rng.choice([0.1, 3]), (count, dimension)),
                "variance": rng.choice([0, 0.5, 20]),
                "sensitivity": sensitivity * rng.uniform(0, 0.9) / np.abs(sensitivity).mean(),
            },
            "agents": {
                "initial": rng.normal(0, rng.choice([0, 5]), (count, dimension)),
                "step_size": ({"a0": 5, "a1": 0}, 5)[seed % 2],
            },
            "network": {
                "topology": nx.connected_watts_strogatz_graph(count, 2 + 2 * (count > 5), 0.5, seed=seed)
            },
        }
    )
    refused = sw.check(scenario)
    assert not refused.bound_applies and not any("bound" in name for name in theory_curves(scenario).columns)
    for fitting, extra in (("lemmas", []), ("closed_form", ["closed_form_gap"])):
        curves = theory_curves(with_options(scenario, refused.step_sizes_that_fit[fitting]), per_decade=2000)
        assert curves["steps"].to_list() == list(range(401))
        for name in [
            "bound_gap",
            "bound_gap_without_a6",
            "bound_consensus_error",
            "bound_consensus_error_without_a6",
            *extra,
        ]:
            exact = curves["exact_gap" if "gap" in name else "exact_consensus_error"]
            assert (exact <= curves[name] * (1 + 1e-9) + 1e-20).all(), name


def test_the_printed_c1_fails_where_the_corrected_one_holds():
    sensitivity, gamma = np.array([0.0] * 12 + [1.6] * 13), 1e-5
    slack, disagreement = 0.2 * sensitivity.mean(), (sensitivity - sensitivity.mean())[:, None]
    initial, means = 1 + 0.6 * disagreement, np.zeros((25, 1))
    constants = Constants.of(Gaussian(means, 0), sensitivity, np.zeros(1), initial, 1, 0.02)
    gap = (
        recursion(metropolis(nx.cycle_graph(25), 25), means, np.diag(sensitivity), initial, [gamma]).mean()
        ** 2
    )
    corrected = lemma_3(constants, 1, initial.var(), gamma, slack)
    printed = corrected - constants.c1(slack) * (1 - 1 / 25) * gamma * initial.var()
    assert gamma < (constants.margin - slack) / constants.c2 and printed < gap <= corrected


def test_the_crossover_is_where_the_terms_of_the_closed_form_meet():
    scenario = sw.load("ring").set({"steps": 100, "agents.step_size": {"a0": 200, "a1": 1e8}})
    step = sw.check(scenario).crossover_step
    assert (
        step > 1 and sw.check(scenario.set({"agents.step_size.a1": 1e8 + 1000})).crossover_step == step - 1000
    )


def test_check_on_the_ring():
    facts = sw.check(sw.load("ring").set({"steps": 1}))
    assert (facts.agents, facts.edges, facts.components, facts.sigma2) == (25, 25, 1, 50)
    assert [facts.contraction, facts.varsigma2, *facts.stable_point] == pytest.approx(
        [0.9, 18**2 + 0.18**2, 100]
    )
    assert facts.diverge_alone == ["19", "20", "21", "22", "23", "24"]
    assert [one.name for one in facts.assumptions if not one.holds] == ["A8"]
    assert facts.size == {"updates": 25, "messages": 100, "events": 225}


def test_all_influence_is_set_beside_the_competitive_condition():
    facts = sw.check(small({"population.influence": "all", "population.sensitivity": [0, 0, 0, 0, 0.6, 0.8]}))
    assert [facts.contraction, facts.competitive] == pytest.approx([1.4 / 6**0.5, 1])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"network.delay": 2}, "delay"),
        ({"network.loss": 0.1}, "loss"),
        ({"network.dropout": 0.1}, "dropout"),
        ({"agents.compute_time": [1, 1, 1, 1, 1, 2]}, "unequal speeds"),
        ({"population.memory": 0.5}, "memory"),
        ({"population.influence": "neighbours", "population.sensitivity": 0.1}, "influence"),
        ({"network.schedule": {"kind": "b-connected", "b": 2}}, "schedule"),
        ({"population.sensitivity": 1.1}, "contraction"),
        ({"network.topology": {"edges": [[0, 1], [4, 5]]}}, "mixing"),
        ({"population": {"kind": "leaf", "dimension": 3}}, "population"),
        ({"agents.algorithm": {"kind": "lazy", "every": 2}}, "rule"),
        ({"agents.algorithm": "tracking", "network.loss": 0.1}, "tracking"),
        ({"agents.step_size": 0.1}, "step size"),
    ],
)
def test_each_departure_from_the_theorems_is_named(changes, reason):
    fitting = small({"agents.step_size": 1e-4})
    facts = sw.check(fitting.set(changes))
    assert sw.check(fitting).bound_applies and not facts.bound_applies and facts.bounds is None
    assert facts.reasons[0].startswith(reason)
    assert reason not in ("rule", "tracking") or facts.expected is facts.step_size_caps is None
