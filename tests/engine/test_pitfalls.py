"""Faults that users of other simulators and graph libraries have met."""

import gc
import os
import tracemalloc
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from support import alike, both_engines, events, fast, small, start_command, strict_json, theta


@both_engines
def test_a_message_that_comes_a_tick_before_the_timeout_is_used(engine):
    waiting = {"agents.mode": "sync", "agents.timeout": 1.000000001, "network.delay": 2.0}
    run = sw.run(small(waiting), engine=engine)
    assert events(run, "timeout").is_empty()
    assert run.summary.theta == fast(small()).summary.theta


@both_engines
def test_all_agents_that_are_due_at_until_update(engine):
    assert sw.run(small({"steps": None, "until": 7}), engine=engine).summary.updates == 6 * 7


@both_engines
def test_time_does_not_drift(engine):
    run = sw.run(small({"steps": None, "until": 15, "agents.compute_time": 0.015}), engine=engine)
    assert run.agents["updates"].to_list() == [1000] * 6


@both_engines
def test_delays_overlap_and_do_not_queue(engine):
    arrived = events(sw.run(small({"network.delay": 10}), engine=engine), "deliver").filter(
        sender=0, receiver=1
    )
    assert arrived.select("sent_at", "time").rows()[:2] == [(0, 10), (1, 11)]


@pytest.mark.parametrize(
    ("key", "value"), [("delay", np.nan), ("delay", np.inf), ("delay", -1), ("loss", 20)]
)
def test_impossible_links_are_refused(key, value):
    with pytest.raises(sw.InputError, match=f"network.{key}"):
        small({f"network.{key}": value})


@both_engines
def test_one_agent_does_plain_gradient_descent(engine):
    run = sw.run(alike({"agents.count": 1}), engine=engine)
    assert run.summary.messages.sent == 0
    assert theta(run)[0, 0] == pytest.approx(20 * (1 - 0.95**30))


@pytest.mark.parametrize(
    ("count", "topology", "edges", "weight"),
    [(2, "ring", 1, 1 / 2), (4, {"kind": "torus", "rows": 2}, 4, 1 / 3)],
)
def test_tiny_rings_have_no_doubled_edge(count, topology, edges, weight):
    links = fast(alike({"agents.count": count, "network.topology": topology})).links
    assert links["weight"].to_list() == [weight] * 2 * edges


@pytest.mark.parametrize("loss", [0.01, 0.2])
def test_a_lost_message_is_not_a_zero(loss):
    run = fast(alike({"population.sensitivity": 0, "network.loss": loss, "steps": 500}))
    assert run.summary.messages.dropped > 0
    assert run.summary.theta_mean == pytest.approx([10], abs=1e-9)


def test_the_hash_seed_changes_no_bit():
    Path("edges.txt").write_text("pear fig\nfig plum\nplum lime\nlime pear\nkiwi fig\n")
    arguments = [
        "run",
        "ring",
        "--set",
        "network.topology.file=edges.txt",
        "--set",
        "steps=30",
        "--set",
        "network.loss=0.2",
        "--json",
    ]
    processes = [start_command(*arguments, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
    one, other = (strict_json(process.communicate()[0]) for process in processes)
    assert len(one["theta"]) == 5 and (one["agents"], one["theta"]) == (other["agents"], other["theta"])


@pytest.mark.parametrize("node", [int, str])
def test_nodes_are_in_natural_order(node):
    graph = nx.path_graph(node(number) for number in (10, 2, 12, 1, 3, 11, 4, 5, 9, 8, 7, 6))
    assert fast(alike({"network.topology": graph})).summary.agents == [str(number) for number in range(1, 13)]


def test_odd_names_are_kept_as_typed():
    Path("edges.csv").write_text(
        'from,to\nroom #1,São Paulo\nSão Paulo,"the ""hub"""\nO\'Hare,room #1\n', encoding="utf-8"
    )
    fast(alike({"network.topology": {"file": "edges.csv"}}), out="run")
    assert sw.open_run("run").summary.agents == ["O'Hare", "room #1", "São Paulo", 'the "hub"']


@both_engines
@pytest.mark.parametrize("step_size", [5.0, 1e308])
def test_a_run_that_diverges_stores_strict_json(step_size, engine):
    sw.run(small({"agents.step_size": np.float64(step_size), "steps": np.int64(500)}), "run", engine=engine)
    summary = strict_json(Path("run/summary.json").read_text())
    assert summary["status"] == "diverged" and summary["updates"] % 6 == 0


def test_numpy_values_in_an_event_are_strict_json():
    sim = sw.Simulation(small())
    sim.log("probe", values=np.array([1.5, np.nan]), count=np.int32(2))
    assert strict_json(events(sim.run(), "probe")["details"][0]) == {"values": [1.5, None], "count": 2}


@both_engines
@pytest.mark.campaign
def test_many_runs_leave_nothing_behind(engine):
    scenario = small({"steps": 3, "population.variance": 1, "network.loss": 0.3})
    first = sw.run(scenario, engine=engine).summary
    tracemalloc.start()
    held = []
    for _ in range(2):
        assert all(sw.run(scenario, engine=engine).summary == first for _ in range(100))
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 100_000


@both_engines
def test_a_log_that_is_off_is_never_touched(engine):
    seen = []
    scenario = small({"record.events": "off", "network.loss": 0.5})
    run = sw.run(scenario, "run", engine=engine, processors=[lambda *arguments: seen.append(arguments)])
    assert not seen and events(run).is_empty() and not Path("run/events").exists()
