"""The risk, the optimum and the Nash point, against minimisers of losses that are written out here."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.optimize import minimize, root

import swaynet as sw
from support import fast, small, theta

INFLUENCES = ["local", "all", "matrix"]
PROBING = {"kind": "probing", "radius": 1.0}
QUIET = {"record": {"events": "off", "per_decade": 1}}


def random_market(seed, kind, influence):
    """A scenario, the matrix of its shifts, and each agent's expected loss under given decisions."""
    rng = np.random.default_rng(seed)
    count, dimension, ridge = int(rng.integers(2, 6)), int(rng.integers(1, 4)), rng.uniform(1, 2)
    means, sensitivity = rng.normal(5, 3, (count, dimension)), rng.uniform(-0.6, 0.2, count)
    reach = {"local": np.eye(count), "all": np.full((count, count), count**-0.5)}.get(influence)
    reach = rng.uniform(0, 0.5, (count, count)) if reach is None else reach
    population = {"kind": kind, "mean": means, "sensitivity": sensitivity, "variance": 2.0}
    population["influence"] = {"matrix": reach} if influence == "matrix" else influence
    population |= {"ridge": ridge} if kind == "pricing" else {}

    def losses(judged, deployed):
        demand = means + sensitivity[:, None] * (reach @ deployed)
        if kind == "pricing":
            return (ridge / 2 * judged**2 - judged * demand).sum(axis=1)
        return ((judged - demand) ** 2 + 2.0).sum(axis=1) / 2

    agents = {"count": count, "step_size": 0.05}
    return sw.load({"steps": 20, "population": population, "agents": agents}), means.shape, losses


@pytest.mark.parametrize("influence", INFLUENCES)
@pytest.mark.parametrize("kind", ["gaussian", "pricing"])
@pytest.mark.parametrize("seed", range(4))
def test_the_closed_forms_are_what_a_minimiser_finds(seed, kind, influence):
    scenario, shape, losses = random_market(seed, kind, influence)

    def risk(point):
        return losses(*[np.broadcast_to(point, shape)] * 2).mean()

    def own_slopes(flat, counts_its_shift):
        decisions, nudges = flat.reshape(shape), np.eye(flat.size).reshape(-1, *shape)
        return [
            np.subtract(
                *(losses(decisions + step, decisions + counts_its_shift * step) for step in (at, -at))
            )[place // shape[1]]
            for place, at in enumerate(nudges)
        ]

    facts, run = sw.check(scenario.set({"agents.algorithm": "isolated"}), budget=0), fast(scenario)
    best, summary = minimize(risk, np.zeros(shape[1]), jac="3-point", tol=1e-10), run.summary
    assert facts.optimum == summary.optimum == pytest.approx(best.x, abs=1e-5)
    assert facts.risk_at_optimum == pytest.approx(best.fun)
    assert facts.risk_at_stable_point == pytest.approx(risk(facts.stable_point))
    stable = np.broadcast_to(facts.stable_point, shape)
    answer = minimize(
        lambda point: losses(np.broadcast_to(point, shape), stable).mean(), best.x, jac="3-point"
    )
    assert facts.stable_point == pytest.approx(answer.x, abs=1e-4)
    for name, counts_its_shift in (("equilibrium", 0), ("nash", 1)):
        found = root(own_slopes, np.zeros(shape).ravel(), (counts_its_shift,)).x
        assert np.ravel(facts[name]) == pytest.approx(found, abs=1e-6)

    assert run.metrics["risk"].to_list() == pytest.approx([risk(row) for row in run.metrics["theta_mean"]])
    gaps = np.square(theta(run) - summary.optimum).sum(axis=1)
    assert (summary.optimum_error, summary.worst_optimum_gap) == pytest.approx((gaps.mean(), gaps.max()))
    assert summary.optimum_gap == pytest.approx(np.square(theta(run).mean(axis=0) - summary.optimum).sum())


def test_probing_earns_what_the_optimum_does_and_the_stable_point_nothing():
    means = [6.5488, 6.7152, 6.6028, 6.5449, 6.4237]
    changes = {"population.mean": [means] * 6, "agents.step_size.a0": 1, "agents.initial": 0, "steps": 20_000}
    scenario = sw.load("pricing").set(changes | QUIET)
    assert -fast(scenario).summary.risk == pytest.approx(35.946, abs=0.01)
    plain = fast(scenario, {"agents.algorithm": "dsgd-gd"}).summary
    assert plain.risk_at_stable_point == 0 and plain.risk == pytest.approx(0, abs=0.3)


SELLERS = {
    "steps": 20_000,
    "population": {
        "kind": "pricing",
        "mean": [20, 15],
        "sensitivity": 1.0,
        "influence": {"matrix": [[-2, 1.2], [0.6, -3]]},
    },
    "agents": {"count": 2, "step_size": {"a0": 1, "a1": 50}, "algorithm": PROBING | {"share": False}},
} | QUIET


def test_sellers_who_probe_alone_reach_the_nash_point():
    summary = fast(SELLERS).summary
    assert np.ravel(summary.nash) == pytest.approx([5.928, 3.093], abs=1e-3) and not summary.warnings
    assert np.ravel(summary.theta) == pytest.approx([5.928, 3.093], rel=0.02)
    assert (summary.seeks, summary.messages.sent) == ("nash", 0)


@pytest.mark.parametrize(("hold", "price"), [(1, 7.57), (30, 4.14)])
def test_under_memory_a_probe_must_be_held(hold, price):
    changes = {
        "population.mean": 12,
        "population.memory": 0.9,
        "agents.algorithm.hold": hold,
        "steps": 60_000,
    }
    step_size = {"agents.step_size": {"a0": 2 * hold, "a1": 50 * hold}}
    summary = fast("pricing", changes | step_size | QUIET).summary
    assert summary.theta_mean == pytest.approx([price], abs=0.05)
    assert ["takes a hold of 29" in text for text in summary.warnings] == [True] * (hold == 1)


def test_agents_that_share_under_wide_influence_miss_the_optimum_and_are_warned():
    summary = fast("pricing", {"population.influence": "all", "population.sensitivity": -0.6} | QUIET).summary
    assert summary.theta_mean[0] > 1.5 * summary.optimum[0] and "miss the optimum" in summary.warnings[0]


def test_after_a_jump_of_versions_probing_only_mixes_until_the_next_cycle():
    """Agent 0 hears nobody, and comes back in the middle of a cycle. Each whole cycle halves its distance."""
    changes = {
        "population": {"kind": "pricing", "mean": 12, "sensitivity": -1.5, "variance": 0},
        "agents": {"count": 2, "step_size": 1 / 6, "mode": "sync", "timeout": 0.0},
        "agents.algorithm": PROBING | {"hold": 3},
        "network.loss": 1.0,
        "faults": [{"kind": "crash", "agents": [0], "at": 4.5, "until": 8.5}],
        "steps": 24,
    }
    assert theta(fast("pricing", changes)).ravel() == pytest.approx([4 - 4 / 2**2, 4 - 4 / 2**4])


def test_a_risk_without_a_lowest_point_is_said_to_have_none(command):
    options = "--set", "population.sensitivity=0.6", "--set", "population.ridge=1", "--set", "steps=20"
    assert "none: the risk has no lowest point" in command("check", "pricing", *options).out
    assert "finds no optimum: the risk has no lowest point" in command("run", "pricing", *options).out


def test_a_run_is_told_and_drawn_by_the_point_that_it_seeks(command):
    told = command("run", "pricing", "--engine", "compiled", "--out", "probing").out
    assert "The optimum is 4," in told and "at the stable point, 8, it is 0" in told
    assert "optimum gap" in [line.get_label() for line in sw.plots.plot_convergence("probing", axes()).lines]
    assert sw.plots.plot_decisions("probing", axes()).lines[-1].get_ydata()[0] == 4
    runs = {"probing": "probing", "plain": fast("pricing", {"agents.algorithm": "dsgd-gd"})}
    curve, *_, probing, plain = sw.plots.plot_risk(runs, axes()).lines
    prices, risks = curve.get_data()
    assert risks == pytest.approx(-prices * (12 - 1.5 * prices))
    assert [*probing.get_xydata()[0], *plain.get_xydata()[0]] == pytest.approx([4, -24, 8, 0], abs=0.2)


def axes():
    return Figure().subplots()


def test_a_sweep_shows_the_risk_if_a_rule_seeks_the_optimum(command):
    rules = 'agents.algorithm=dsgd-gd,{kind = "probing", radius = 1}'
    shown = command(
        "sweep", "pricing", "--set", "steps=50", "--vary", rules, "--seeds", 2, "--workers", 1
    ).out
    assert "risk" in shown and "optimum_gap" in shown


def test_pricing_shares_the_gaussians_moments_and_forecast():
    changes = {"population.ridge": 0.4, "population.variance": 0, "agents.algorithm": "dsgd-gd", "steps": 60}
    scenario = sw.load("pricing").set(changes | {"population.sensitivity": [-2, -1, -0.5, 0, -1, -3]})
    facts, landed = sw.check(scenario), fast(scenario).summary.theta_mean
    assert facts.expected.theta_mean == pytest.approx(landed) and not facts.bound_applies
    assert facts.forecast.theta_mean == pytest.approx(landed, rel=0.02)
    assert facts.forecast.limit == pytest.approx([12 / (0.4 + 1.25)])


def test_a_logistic_optimum_is_a_local_minimum_of_the_loss_on_shifted_rows():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(60, 2))
    labels = rows @ [1, -1] + rng.normal(size=60) > 0
    np.savetxt("rows.csv", np.c_[rows, labels], delimiter=",")
    population = {
        "kind": "logistic",
        "file": "rows.csv",
        "ridge": 0.05,
        "test_fraction": 0,
        "sensitivity": 0.8,
    }
    scenario = small({"population": population | {"partition": "pooled"}})

    def risk(point):
        margins = (rows + 0.8 * point) @ point
        return np.mean(np.logaddexp(0, margins) - labels * margins) + 0.025 * point @ point

    facts = sw.check(scenario, budget=0)
    assert facts.optimum == pytest.approx(minimize(risk, facts.stable_point).x, abs=1e-4)
    assert facts.optimum_remark == "a local optimum" and facts.risk_at_optimum < facts.risk_at_stable_point
    probing = {"agents.algorithm": PROBING | {"radius": 0.1}, "agents.batch": 200, "steps": 4000}
    summary = fast(scenario, probing | {"agents.step_size": {"a0": 8, "a1": 100}} | QUIET).summary
    assert summary.risk == pytest.approx(risk(np.array(summary.theta_mean)))
    assert summary.optimum_gap < summary.gap / 10


class Customers(sw.Population):
    def sample(self, agent, shift, rng):
        return rng.poisson(max(30 + shift[0], 0))

    def gradient(self, theta, sample):
        return 2 * theta - sample

    def loss(self, theta, sample):
        return theta**2 - theta * sample


class Stating(Customers):
    def optimum(self, gains):
        return 30 / (2 - 2 * gains.mean())


class Lossless(Customers):
    loss = sw.Population.loss


class Failing(Customers):
    def loss(self, theta, sample):
        return 1 / 0


def shops(model, rule="dsgd-gd"):
    population = {"kind": "custom", "model": model, "sensitivity": -1.5}
    return small({"population": population, "steps": 3, "agents.algorithm": rule} | QUIET)


def test_a_users_optimum_is_estimated_or_stated():
    estimated, stated = (sw.run(shops(model)).summary for model in (Customers(), Stating()))
    assert abs(estimated.optimum[0] - 6) < 3 * estimated.optimum_standard_error < 0.5
    assert (stated.optimum, stated.optimum_standard_error) == ([6], None)
    price = stated.theta_mean[0]
    assert stated.risk == pytest.approx(price**2 - price * (30 - 1.5 * price), rel=0.02)


def test_a_population_without_a_loss_has_no_risk_and_is_refused_to_probing():
    summary = sw.run(shops(Lossless())).summary
    assert "risk" not in summary and not summary.warnings
    with pytest.raises(sw.InputError, match=r"agents\.algorithm: .*loss\(self, theta, sample\)"):
        sw.check(shops(Lossless(), PROBING))


def test_a_loss_that_fails_leaves_the_risk_unknown_and_says_why():
    summary = sw.run(shops(Failing())).summary
    assert (summary.status, summary.risk) == (
        "finished",
        None,
    ) and "ZeroDivisionError" in summary.optimum_remark
