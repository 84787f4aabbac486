"""The log, `why`, `explain`, tables, scripts, replays and resuming, on protocols."""

import json

import numpy as np
import polars as pl
import pytest
from talking import CASES, case, idle, talk

import swaynet as sw
from classifying import blobs
from support import events, small, theta
from swaynet.records.trace import trace_events

KINDS = [{"kind": "fedavg", "local_steps": 2}, {"kind": "fedbuff", "buffer": 3}, "ad-psgd", "all-reduce"]
RANDOM = {"kind": "exponential", "mean": 0.5}


def rough(algorithm, seed=0):
    keys = {"agents.algorithm": algorithm, "seed": seed, "population.variance": 1, "agents.timeout": 4}
    keys |= {"agents.compute_time": RANDOM, "network.delay": RANDOM, "network.uplink": 300, "steps": 20}
    churn = [{"kind": "churn", "mean_up": 15, "mean_down": 3}]
    return small(keys | ({} if algorithm == "all-reduce" else {"network.loss": 0.1, "faults": churn}))


each_kind = pytest.mark.parametrize("algorithm", KINDS, ids=str)


@each_kind
def test_each_message_has_one_number_and_one_fate_and_the_tables_add_up(algorithm):
    run = sw.run(rough(algorithm))
    log, counts = events(run), run.summary.messages
    sent, ended = log.filter(event="send"), log.filter(pl.col("event").is_in(["deliver", "drop"]))
    assert sent["message"].to_list() == list(range(counts.sent)) and ended["message"].is_unique().all()
    keys = ["message", "sender", "receiver", "tag", "version"]
    assert len(ended.join(sent, on=keys, nulls_equal=True)) == counts.delivered + counts.dropped
    taken = log.filter(event="receive")
    assert len(taken.join(log.filter(event="deliver"), on=keys, nulls_equal=True)) == len(taken)
    assert len(taken) == run.links["used"].sum() + counts.late
    agents = sw.analysis.agent_statistics(run)
    assert (
        agents["updates"].equals(run.agents["updates"])
        and agents["values_used"].sum() == run.links["used"].sum()
    )
    assert sw.run(rough(algorithm).set({"record.events": "off"})).summary.theta == run.summary.theta


def test_waiting_and_computing_fill_an_agent_s_time():
    run = sw.run(case("all-reduce"))
    agents, last = (
        sw.analysis.agent_statistics(run),
        events(run, "receive").group_by("receiver").agg(pl.max("time")),
    )
    busy = agents["waited"] + agents["updates"] * run.agents["compute_time"]
    assert busy.to_list() == pytest.approx(last.sort("receiver")["time"].to_list())
    slices = [
        one
        for one in json.loads("".join(trace_events(run, [0], None)))["traceEvents"]
        if one.get("cat") == "agent"
    ]
    assert sum(one["dur"] for one in slices if one["name"] == "waiting") == pytest.approx(
        1e6 * agents["waited"][0]
    )
    assert sum(one["dur"] for one in slices) == pytest.approx(1e6 * run.summary.time)


@each_kind
def test_a_stored_run_is_replayed_and_resumed(algorithm, tmp_path):
    scenario = rough(algorithm)
    sw.run(scenario, tmp_path / "run", engine="compiled")
    assert sw.replay(tmp_path / "run").agrees and sw.open_run(tmp_path / "run").summary.engine == "simpy"
    assert (
        sw.resume(tmp_path / "run", {"steps": 40}).summary.theta
        == sw.run(scenario.set({"steps": 40})).summary.theta
    )
    branch = sw.resume(tmp_path / "run", {"agents.compute_time": 2.0, "population.sensitivity": 0}, at=5)
    before = [events(one).filter(pl.col("time") < 5) for one in (branch, sw.open_run(tmp_path / "run"))]
    assert before[0].equals(before[1]) and sw.replay(branch).agrees


def test_a_script_waits_for_a_tag_and_crashes_the_server():
    sim = sw.Simulation(case("fedavg", {"agents.timeout": 20, "record.events": "off"}))

    def script():
        yield sim.on("send", tag=2, sender="server")
        sim.agents.crash("server")
        sim.population.set_sensitivity(None, 0)
        yield sim.env.timeout(10)
        assert sim.agents["server"].state["begun"] == 2
        sim.agents.revive("server")
        return (yield sim.on("receive", receiver="server")).tag

    process = sim.env.process(script())
    run = sim.run()
    assert process.value == "3" and run.summary["round"] == 5 and sw.replay(run).agrees


@pytest.mark.parametrize(
    ("name", "changes", "agent", "at", "chain", "root"),
    [
        ("fedavg-incast", {}, 2, 8, ["server", "1"], {"kind": "computing", "agent": "1"}),
        ("fedavg-timeout", {}, "server", 14, ["1"], {"kind": "down", "agent": "1"}),
        ("fedavg-server-down", {}, 0, 20, ["server"], {"kind": "down", "agent": "server"}),
        ("fedbuff-cut", {}, 2, 14, ["server"], {"kind": "drop", "reason": "cut", "sender": "2"}),
        ("all-reduce", {"agents.compute_time.2": 30}, 4, 10, ["3", "2"], {"kind": "computing", "agent": "2"}),
        (
            "fedavg",
            {"network.uplink": {"agents": {"server": 20}}},
            "server",
            5,
            ["1"],
            {"kind": "queue", "pipe": "uplink of agent server"},
        ),
        (
            "fedavg",
            {"network.links": [{"receiver": 3, "loss": 1}]},
            0,
            7,
            ["server", "3"],
            {"kind": "drop", "receiver": "3"},
        ),
        (
            "fedavg",
            {"network.links": [{"sender": 3, "delay": 50}]},
            0,
            30,
            ["server", "3"],
            {"kind": "delay", "sender": "3"},
        ),
        ("fedavg", {}, 1, 3, [], {"kind": "none"}),
    ],
)
def test_why_finds_the_planted_root(name, changes, agent, at, chain, root):
    found = sw.why(sw.run(case(name, changes)), agent, at)
    assert [step.waited_for for step in found.chain] == chain and root.items() <= found.root.items()


def test_why_tells_of_sleep_and_of_a_message_that_a_crash_took():
    def live(agent):
        if agent.index == 1:
            agent.send(0, None, "early")
            yield agent.sleep(12)
            agent.send(2, None, "late")
        else:
            yield agent.sleep(3)
            yield agent.receive(sender=1)
        yield from idle(agent)

    run = sw.run(talk(live, {"faults": [{"kind": "crash", "agents": 0, "at": 1, "until": 2}]}))
    assert "agent 1 was asleep from time 0, for 12" in sw.why(run, 2, 6).verdict
    assert (
        "agent 0 was down or absent from time 1, for 1, and so missed the message with the tag early"
        in sw.why(run, 0, 6).verdict
    )


@each_kind
def test_why_agrees_with_the_logged_waits(algorithm):
    run = sw.run(rough(algorithm, seed=1))
    waits = events(run, "receive").filter(pl.col("waited") > 0.01, process=0).gather_every(7).head(15)
    for wait in waits.iter_rows(named=True):
        found = sw.why(run, wait["receiver"], wait["time"] - wait["waited"] / 2)
        assert (
            found.chain[0].since
            <= wait["time"] - wait["waited"] + 1e-8
            < wait["time"]
            <= found.chain[0].until
        )
        assert found.root.kind != "unknown"


SETTLED = {"steps": 400, "agents.step_size": {"a0": 10, "a1": 30}, "agents.algorithm": "fedavg"}


@pytest.mark.parametrize(
    ("changes", "key", "kind", "words"),
    [
        (
            {"agents.compute_time.agents.2": 6},
            "agents.compute_time",
            "straggler",
            "slow computing of agent 2",
        ),
        (
            {"network.uplink": {"agents": {"server": 100}}},
            "network.uplink",
            "congested",
            "uplink of agent server is full",
        ),
        ({"agents.algorithm.quorum": 4}, "agents.algorithm.quorum", "left-out", "0% came from agents 4, 5"),
        (
            {"network.loss": 0.02, "agents.algorithm": "all-reduce"},
            "network.loss",
            "stalled",
            "network.retries",
        ),
    ],
)
def test_explain_names_the_planted_cause(changes, key, kind, words):
    found = sw.explain(sw.run(small(SETTLED).set(changes)), budget=200)
    assert (found.causes[0].key, found.details[0].kind) == (key, kind) and words in str(found)


def test_explain_calls_a_calm_run_healthy():
    assert sw.explain(sw.run(small(SETTLED))).healthy


@pytest.mark.parametrize("path", CASES[4::4], ids=lambda path: path.stem)
def test_check_and_the_report_take_a_server(path, tmp_path):
    assert sw.check(path).trial.theta_mean == sw.run(path).summary.theta_mean
    sw.report(sw.run(path), tmp_path / "page.html", budget=0)
    assert "s decision is (2." in (tmp_path / "page.html").read_text()


def test_the_scores_and_the_model_are_the_server_s():
    rows, labels = blobs()
    population = {
        "kind": "classifier",
        "data": (rows, labels),
        "test_data": (rows, labels),
        "partition": {"dirichlet": 0.1},
    }
    agents = {"count": 4, "step_size": 0.5, "algorithm": {"kind": "fedavg", "local_steps": 5}}
    run = sw.run({"until": 9.5, "population": population, "agents": agents})
    assert np.ptp(theta(run), axis=0).max() > 0.1 and run.summary.theta_mean == run.summary.theta[-1]
    right = (run.model().predict(rows) == labels).mean()
    assert run.summary.test_accuracy == run.summary.worst_accuracy == pytest.approx(right)
    assert run.metrics.filter(pl.col("time") < 5)["test_accuracy"].n_unique() == 1


def test_a_cell_without_a_server_does_without_its_name_and_the_table_says_so():
    faults = [
        {"kind": "crash", "agents": ["server", 1], "at": 4, "until": 8},
        {"kind": "cut", "edges": [[0, "server"]], "at": 9},
    ]
    keys = {"network.uplink": {"default": 640, "agents": {"server": 64}}, "agents.timeout": 30}
    scenario = small(keys | {"faults": faults, "network.links": [{"sender": "server", "delay": 1}]})
    done = sw.sweep(
        scenario, arms={"Gossip": {}, "FedAvg": {"agents.algorithm": "fedavg"}}, seeds=1, workers=1
    )
    plain = small({"network.uplink": 640, "faults": [faults[0] | {"agents": 1}]})
    assert done.results["gap"].to_list() == [
        sw.run(one).summary.gap for one in (plain, scenario.set({"agents.algorithm": "fedavg"}))
    ]
    assert (
        "without a server (Gossip), its name in network.uplink.agents, network.links, faults has no effect"
        in str(done)
    )
    named = small({"network.topology": {"nodes": [*"abcde", "server"], "edges": [[0, 5]]}, "faults": faults})
    assert sw.sweep(named, seeds=1, workers=1).results["gap"][0] == sw.run(named).summary.gap
