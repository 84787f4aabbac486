"""Attacks and defences do what their formulas say, on any network and on both engines."""

import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from classifying import large
from lying import ATTACKS, defences, defended, forged, lie, seven
from support import both_engines, events, fast, theta

RULES = ["dsgd-gd", "diffusion", "tracking", "robust-tracking", {"kind": "local-steps", "every": 2}]


def rough(seed, attacks=ATTACKS):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    liars = rng.choice(7, pick(1, 2), replace=False).tolist()
    span = pick({}, {"at": 3, "until": 11.5})
    return seven(
        seed,
        {
            "faults": [lie(liars, pick(*attacks), **span)],
            "agents.defence": pick(None, *defences(pick(1, rng.integers(3, size=7).tolist()))),
            "agents.on_missing": pick("self", "reuse"),
            "agents.mode": pick("async", "sync"),
            "agents.timeout": 2.0,
            "agents.compute_time": pick(1.0, rng.uniform(0.5, 2, 7).tolist()),
            "network.loss": pick(0, 0.3),
            "network.delay": pick(0.0, {"kind": "exponential", "mean": 1.0}),
        },
    )


def replayed(scenario, run):
    """Works out every decision again, from the log's record of which update used which message."""
    fault, defence = scenario.get("faults.0"), scenario.get("agents.defence")
    defence = {"kind": defence} if isinstance(defence, str) else defence
    means, gains = np.array(scenario.get("population.mean")), scenario.get("population.sensitivity")
    guards = np.broadcast_to((defence or {}).get("liars", 0), 7)
    versions, told = [[np.array(one)] for one in scenario.get("agents.initial")], {}
    lies = {
        (sender, receiver, version)
        for time, sender, receiver, version in events(run, "send")[
            "time", "sender", "receiver", "version"
        ].rows()
        if sender in fault["agents"]
        and receiver not in fault["agents"]
        and fault["at"] <= time < fault.get("until", 1e9)
    }
    assert lies == set(events(run, "send").filter(reason="lie")["sender", "receiver", "version"].rows())
    starved = 0
    for agent, *used in events(run, "update")["agent", "used_peers", "used_versions", "used_weights"].rows():
        own, weights = versions[agent][-1], np.array(used[2])
        keys = [(peer, agent, version) for peer, version in zip(*used[:2], strict=True)]
        heard = np.array([versions[peer][version] for peer, _, version in keys]).reshape(-1, 3)
        is_lie = np.array([key in lies for key in keys], bool)
        known = own, heard[~is_lie], weights[~is_lie], weights[is_lie].sum()
        for place in np.flatnonzero(is_lie):
            heard[place] = told.setdefault(keys[place], forged(fault["attack"], heard[place].copy(), *known))
        pull = defended(defence, guards[agent], heard - own, weights)
        versions[agent].append(own + pull - 0.1 * (own - means[agent] - gains[agent] * own))
        if "liars" in (defence or {}) and agent not in fault["agents"]:
            starved += len(keys) <= guards[agent] * (1 if defence["kind"] == "ios" else 2)
    return np.array([each[-1] for each in versions]), starved


def test_random_runs_follow_the_formulas():
    for seed in range(40):
        scenario = rough(seed, [attack for attack in ATTACKS if attack["kind"] != "noise"])
        run = fast(scenario)
        expected, starved = replayed(scenario, run)
        np.testing.assert_allclose(theta(run), expected, atol=1e-9, err_msg=f"seed {seed}")
        assert run.summary.get("starved", 0) == starved


def test_the_engines_agree_on_random_runs():
    for seed in range(100, 140):
        scenario = rough(seed).set({"population.variance": 2, "agents.algorithm": RULES[seed % 5]})
        one, other = (sw.run(scenario, engine=engine).summary for engine in ("simpy", "compiled"))
        assert (one.theta, one.messages, one.get("starved")) == (
            other.theta,
            other.messages,
            other.get("starved"),
        )


@pytest.mark.parametrize("kind", ["clip", "ios"])
def test_guarding_against_nobody_gives_the_usual_pull(kind):
    for seed in range(8):
        plain = rough(seed).set({"faults": None, "agents.defence": None, "agents.algorithm": RULES[seed % 5]})
        guarded = fast(plain, {"agents.defence": {"kind": kind, "liars": 0}})
        np.testing.assert_allclose(theta(guarded), theta(fast(plain)), atol=1e-10)


@pytest.mark.parametrize("defence", [{"kind": "trim", "liars": 2}, "median"], ids=str)
def test_few_lies_cannot_draw_an_agent_out_of_the_honest_range(defence):
    for seed, attack in enumerate([*ATTACKS, {"kind": "constant", "value": 1e30}]):
        changes = {
            "agents.step_size": 0,
            "network.topology": nx.complete_graph(7),
            "faults": [lie([5, 6], attack)],
        }
        scenario = seven(seed, changes | {"agents.defence": defence})
        start = np.array(scenario.get("agents.initial"))[:5]
        updates = events(fast(scenario), "update")
        seen = np.array(updates.filter(updates["agent"] < 5)["theta"].to_list())
        assert (start.min(axis=0) - 1e-12 <= seen).all() and (seen <= start.max(axis=0) + 1e-12).all()
        assert np.ptp(seen[-5:], axis=0).max() < np.ptp(start, axis=0).max()


@both_engines
def test_the_order_of_agents_within_an_instant_changes_nothing(engine):
    for seed in range(10):
        attack = [one for one in ATTACKS if one["kind"] != "noise"][seed % 5]
        scenario = seven(
            seed, {"agents.defence": defences(1)[(seed + seed // 5) % 5], "faults": [lie([2], attack)]}
        )
        order = np.random.default_rng(seed).permutation(7)
        place = np.argsort(order)
        keys = ("population.mean", "population.sensitivity", "agents.initial")
        renumbered = scenario.set(
            {key: np.array(scenario.get(key))[order] for key in keys}
            | {
                "network.topology.edges": place[scenario.get("network.topology.edges")],
                "faults.0.agents": place[[2]],
            }
        )
        one, other = (theta(sw.run(each, engine=engine)) for each in (scenario, renumbered))
        np.testing.assert_allclose(one[order], other, atol=1e-9)


def test_noise_is_standard_normal_around_the_mean():
    pair = {
        "steps": 1,
        "population": {"mean": 0, "dimension": 4000},
        "agents": {"count": 2, "initial": 3, "step_size": 0},
    }
    changes = {"network.topology": "path", "faults": [lie(1, {"kind": "noise", "deviation": 5})]}
    told = 2 * theta(fast(pair, changes))[0] - 3
    assert (told.mean(), told.std()) == pytest.approx((3, 5), abs=0.25)


def test_of_overlapping_attacks_the_last_counts():
    faults = [lie(2, {"kind": "constant", "value": value}, at=value) for value in range(5)]
    apart = [fault | {"until": fault["at"] + 1} for fault in faults[:-1]] + faults[-1:]
    overlapping, one_by_one, first = (
        theta(fast(seven(), {"faults": each})) for each in (faults, apart, faults[:1])
    )
    assert (overlapping == one_by_one).all() and not np.allclose(overlapping, first)


class Unshared(sw.Rule):
    """DSGD-GD, but each message has a row of its own."""

    layout = sw.Layout()

    def payload(self, agent, neighbour):
        return agent.theta

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + inbox.pull() - step_size * gradient


@both_engines
def test_a_lie_in_a_large_model_reaches_only_its_own_receiver(engine):
    changes = {"network.topology": "complete", "network.delay": {"kind": "exponential", "mean": 8}}
    faults = [lie([1, 2], {"kind": "little", "z": 2}, at=4)]
    scenario = large(
        changes | {"faults": faults, "agents.on_missing": "reuse", "agents.defence": defences(1)[0]}
    )
    shared, apart = (
        sw.run(scenario.set({"agents.algorithm": rule}), engine=engine) for rule in ("dsgd-gd", Unshared())
    )
    np.testing.assert_allclose(theta(shared), theta(apart), atol=1e-4)
    assert not np.allclose(theta(shared), theta(fast(scenario, {"faults": None})), atol=1e-2)
