"""What a script sets equals the same thing in a scenario, and one agent can be read."""

import numpy as np
import pytest

import swaynet as sw
from support import EVENT_ORDER, both_engines, events, fast, small

SYNC = {"agents.mode": "sync", "agents.timeout": 0.5}


def outcome(run):
    return run.summary.theta, run.summary.messages, run.summary.time


def during(scenario, begin, end, at=3, until=8):
    sim = sw.Simulation(scenario)

    def script():
        yield sim.env.timeout(at)
        begin(sim)
        yield sim.env.timeout(until - at)
        end(sim)

    sim.env.process(script())
    return sim.run()


@pytest.mark.parametrize(
    ("keys", "fault", "begin", "end"),
    [
        (
            {},
            {"kind": "degrade", "sender": 0, "receiver": 1, "bandwidth": 20},
            lambda sim: sim.network.set_bandwidth(0, 1, 20),
            lambda sim: sim.network.set_bandwidth(0, 1, np.inf),
        ),
        (
            {},
            {"kind": "degrade", "sender": 0, "receiver": 1, "loss": {"mean_good": 2, "mean_bad": 3}},
            lambda sim: sim.network.set_loss(0, 1, {"mean_good": 2, "mean_bad": 3}),
            lambda sim: sim.network.set_loss(0, 1, 0),
        ),
        (
            {},
            {"kind": "slow", "agents": [1, 4], "factor": 2.5},
            lambda sim: sim.agents.set_compute_time([1, 4], 2.5),
            lambda sim: sim.agents.set_compute_time(None, 1),
        ),
        (
            SYNC,
            {"kind": "crash", "agents": [1, 2]},
            lambda sim: sim.agents.crash([sim.agents[1], 2]),
            lambda sim: sim.agents.revive([1, 2]),
        ),
    ],
    ids=["bandwidth", "bursts", "compute time", "crash in sync"],
)
def test_a_scripts_change_equals_the_fault(keys, fault, begin, end):
    run = during(small(keys), begin, end)
    assert outcome(run) == outcome(fast(small(keys | {"faults": [fault | {"at": 3, "until": 8}]})))
    assert outcome(run) != outcome(fast(small(keys))) and sw.replay(run, engine="compiled").agrees


def test_changes_that_would_never_let_the_run_end_are_refused():
    with pytest.raises(sw.InputError, match=r"agents\.timeout"):
        sw.Simulation(small({"agents.mode": "sync"})).agents.crash(0)
    with pytest.raises(sw.InputError, match="nearer to until"):
        sw.Simulation(small({"steps": None, "until": 9})).agents.set_compute_time(0, 0)


@both_engines
def test_a_change_in_the_instant_in_which_churn_ends_replays(engine):
    churn = {"kind": "churn", "mean_up": 0.1, "mean_down": 100, "until": 3}
    run = during(
        small({"faults": [churn]}), lambda sim: sim.agents.crash(1), lambda sim: sim.agents.revive(1)
    )
    assert sw.replay(run, engine=engine).agrees


def test_one_agent_shows_its_decision_population_and_process():
    sim = sw.Simulation(small())
    agent = sim.agents["2"]
    sim.advance(4)
    assert (agent.index, agent.version, agent.is_crashed, agent.state) == (2, 4, False, {})
    assert (
        agent.theta.tolist()
        == agent.population.deployed.tolist()
        == fast(small({"steps": 4})).summary.theta[2]
    )
    assert (agent.population.mean.tolist(), agent.population.sensitivity) == ([8], 0.6)
    assert [one.name for one in sim.agents] == sim.agents.names and agent.process.env is sim.env
    with pytest.raises(sw.InputError, match=r"agents\.crash"):
        agent.process.interrupt()
    with pytest.raises(sw.InputError, match="no agent 6"):
        sim.agents[6]
    assert events(sim.run()).sort(EVENT_ORDER).equals(events(fast(small())).sort(EVENT_ORDER))


class Counting(sw.Rule):
    def update(self, agent, inbox, gradient, step_size):
        agent.state["steps"] = agent.state.get("steps", 0) + 1
        for message in inbox:
            agent.neighbour_state[message.sender]["heard"] = message.version
        return agent.theta


class DeclaredCounting(sw.Rule):
    compiled = False
    layout = sw.Layout(agent={"steps": sw.NUMBER}, sender={"heard": sw.NUMBER})

    def update(self, agent, inbox, gradient, step_size):
        agent.steps += 1
        for message in inbox:
            message.link.heard = message.version
        return agent.theta


@pytest.mark.parametrize("rule", [Counting, DeclaredCounting])
def test_one_agent_shows_what_its_rule_keeps(rule):
    sim = sw.Simulation(small({"agents.algorithm": rule(), "network.links": [{"sender": 3, "delay": 2.5}]}))
    assert not sim.agents[2].state.get("steps")
    sim.advance(5)
    with pytest.raises(TypeError, match="state"):
        sim.agents[2].state.clear()
    assert sim.agents[2].state == {"steps": 5}
    assert sim.agents[2].neighbour_state == {1: {"heard": 4}, 3: {"heard": 2}}
