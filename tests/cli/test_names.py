"""Agents whose names are numbers, though not their indices."""

import json

import networkx as nx
import pytest

import swaynet as sw
from support import fast, small
from swaynet.plots import saving


@pytest.fixture
def run():
    changes = {"network.topology": nx.cycle_graph(range(1, 7)), "agents.mode": "sync", "agents.timeout": 3}
    return fast(small(changes | {"network.loss": 0.2, "network.delay": 0.5}), out="run")


@pytest.mark.parametrize(("typed", "name"), [("3", "3"), ("6", "6"), ("0", "1")])
def test_an_option_takes_a_name_first(command, monkeypatch, run, typed, name):
    assert command("why", "run", "--agent", typed, "--at", 5, "--json").json["agent"] == name
    for role, event in (("agent", "update"), ("sender", "send"), ("receiver", "send")):
        lines = command("events", "run", f"--{role}", typed, "--event", event).out.splitlines()
        assert {json.loads(line)[f"{role}_name"] for line in lines} == {name}
    drawn = []
    monkeypatch.setitem(saving.RUN_PLOTS, "messages", lambda run, ax, agents: drawn.extend(agents) or ax)
    command("plot", "run", "--kind", "messages", "--agent", typed, "--out", "plot.png")
    assert [sw.why(run, agent, 5).agent for agent in drawn] == [name]


def test_in_python_an_int_is_an_index_and_a_string_a_name(run):
    assert (sw.why(run, 3, 5).agent, sw.why(run, "3", 5).agent) == ("4", "3")
    with pytest.raises(sw.InputError, match="no agent is named '0'"):
        sw.why(run, "0", 5)


def test_the_log_has_a_name_beside_every_index(command, run):
    rows = [json.loads(line) for line in command("events", "run").out.splitlines()]
    for peers in ("used_peers", "missing_peers"):
        listed = [row for row in rows if row[peers]]
        assert listed and all(row[f"{peers}_names"] == [str(one + 1) for one in row[peers]] for row in listed)
    trace = json.loads(command("events", "run", "--format", "trace").out)["traceEvents"]
    for table in (rows, [event.get("args", {}) for event in trace]):
        for role in ("sender", "receiver", "waited_for"):
            named = [row for row in table if row.get(role) is not None]
            assert named and all(row[f"{role}_name"] == str(row[role] + 1) for row in named)
    assert "used_peers_names" in command("events", "run", "--format", "csv").out
