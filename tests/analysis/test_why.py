"""`why` finds the one thing that was planted."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from support import alike, events, fast
from swaynet.records import buffer
from swaynet.reports.player import player_section

KINDS = ("drop", "computing", "queue", "down")


def planted(seed):
    """A calm scenario, the same with one trouble, and the root that should be found."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % 4]
    count, is_sync = int(rng.integers(5, 14)), seed // 4 % 2
    waiting = (
        {"agents.mode": "sync"}
        if is_sync
        else {"agents.max_staleness": 0 if kind == "drop" else int(rng.integers(3))}
    )
    changes = {
        "seed": seed,
        "steps": None,
        "until": 120.0,
        "agents.count": count,
        "agents.timeout": float(rng.choice([25, 40])),
        "agents.compute_time": [1.0, {"kind": "uniform", "low": 0.7, "high": 1.3}][rng.integers(2)],
        "network.topology": ["ring", "path", {"kind": "small-world", "degree": 2, "p": 0.3}][rng.integers(3)],
        "network.delay": [0.0, 0.25, {"kind": "uniform", "low": 0, "high": 0.5}][rng.integers(3)],
    }
    calm = alike(changes | waiting)
    sends = events(fast(calm), "send").filter(pl.col("time").is_between(10, 20))
    message = sends.row(int(rng.integers(len(sends))), named=True)
    link, at = {end: message[end] for end in ("sender", "receiver")}, message["time"]
    span, names = {"at": at, "until": at + 1e-6}, {end: str(agent) for end, agent in link.items()}
    trouble = {
        # Outside `sync` the next message makes up for a drop, unless that is dropped too.
        "drop": {
            "faults": [
                {"kind": "degrade", "loss": 1.0, **link, **span, **({} if is_sync else {"until": at + 5})}
            ]
        },
        "computing": {"faults": [{"kind": "slow", "agents": link["sender"], "factor": 16, **span}]},
        "queue": {"network.links": [{**link, "bandwidth": 64 / 16}]},
        "down": {"faults": [{"kind": "crash", "agents": link["sender"], "at": at + 0.1, "until": at + 16}]},
    }[kind]
    whom = names if kind in ("drop", "queue") else {"agent": names["sender"]}
    return calm.set(trouble), {"kind": kind, **whom}


@pytest.mark.parametrize("seed", range(48))
def test_the_planted_root_is_found_from_every_agent_that_it_holds_up(seed):
    scenario, root = planted(seed)
    run = fast(scenario)
    held = (
        events(run, "update").filter(pl.col("waited") > 8).unique("agent", keep="first", maintain_order=True)
    )
    assert len(held)
    for agent, time, waited in held.select("agent", "time", "waited").rows():
        found = sw.why(run, agent, time - np.random.default_rng(agent).uniform(0.01, 0.99) * waited)
        assert {key: found.root.get(key) for key in root} == root, str(found)
        assert [step.waited_for for step in found.chain[:-1]] == [step.agent for step in found.chain[1:]]
        assert (found.chain[0].since, found.chain[0].until) == pytest.approx((time - waited, time))


def one_drop(changes=None):
    drop = {"kind": "degrade", "sender": 9, "receiver": 10, "loss": 1.0, "at": 10, "until": 10.5}
    waiting = {"agents.count": 20, "agents.mode": "sync", "agents.timeout": 40.0, "network.topology": "path"}
    return alike(waiting | {"faults": [drop]}).set(changes or {})


def test_a_drop_four_hops_away_is_found_across_the_parts_of_the_log(command, monkeypatch):
    monkeypatch.setattr(buffer, "_PART_ROWS", 50)
    fast(one_drop(), out="run")
    result = command("why", "run", "--agent", 14, "--at", 40)
    assert all(words in result.out.splitlines()[0] for words in ("version 10", "from 9", "lost"))
    found = command("why", "run", "--agent", 14, "--at", 40, "--json").json
    assert [step["agent"] for step in found["chain"]] == ["14", "13", "12", "11", "10"]
    assert found["root"].items() >= {"sender": "9", "receiver": "10", "reason": "loss", "time": 10}.items()
    life = command("events", "run", "--sender", 9, "--receiver", 10, "--version", 10).out.splitlines()
    assert [json.loads(line)["event"] for line in life] == ["send", "drop"]
    assert sw.why("run", 14, 3.5).root.kind == "none"


def test_the_plot_of_messages_shows_the_chain():
    ax = sw.plots.plot_messages(fast(one_drop()), Figure().subplots(), between=(8, 60))
    assert {"9", "10"} <= {label.get_text() for label in ax.get_yticklabels()}


def test_a_wait_that_never_ends_is_followed():
    sim = sw.Simulation(one_drop({"faults": None, "agents.timeout": None}))
    sim.advance(5.5)
    sim.network.cut(3, 4)
    run = sim.run()
    found = sw.why(run, 7, run.summary.time)
    assert (found.root.kind, found.root.reason, found.root.sender) == ("drop", "cut", "3")


def test_what_cannot_be_asked_gets_a_sentence(command):
    fast(one_drop(), out="run", progress=lambda _: shutil.copytree("run", "killed", dirs_exist_ok=True))
    fast(one_drop({"record.events": "faults"}), out="quiet")
    for folder, agent, at, words in (
        ("quiet", 1, 5, "--set record.events=all"),
        ("run", 1, 500, "--at: the run ends"),
        ("killed", 1, 50, "--at: the run is incomplete"),
        ("run", "Oslo", 5, "no agent is named 'Oslo'"),
    ):
        result = command("why", folder, "--agent", agent, "--at", at)
        assert result.status == 2 and words in result.err
    assert "nobody waits" in str(sw.why(fast(alike()), 1, 5))
    assert "is incomplete" in str(player_section({"": sw.open_run("killed")}).player["runs"][0]["notes"])
