"""A twin from an imported log, against the scenario that made that log. And iperf3's output."""

import json
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import swaynet as sw

LEARNING = sw.load(
    {
        "population": {"mean": [4, 8, 12, 16], "variance": 1, "sensitivity": 0.5},
        "agents": {"count": 4, "step_size": 0.05, "mode": "sync", "timeout": 2},
    }
)
WORLD = {
    "until": 1500,
    "agents.compute_time": [1, 1, 1.5, 0.5],
    "network.delay": {"kind": "uniform", "low": 0.2, "high": 0.6},
    "network.links": [{"receiver": 3, "loss": 0.5}],
    "faults": [{"kind": "cut", "edges": [[0, 1]], "at": 300, "until": 500}],
}
KNOWN = "time", "event", "agent", "sender", "receiver", "version", "waited", "theta"


def imported(columns=KNOWN, out=None):
    run = sw.run(LEARNING.set(WORLD), engine="compiled")
    run.events.filter(pl.col("event") != "drop").select(columns).sink_ndjson("log.jsonl")
    return sw.import_log("log.jsonl", out)


def test_a_twin_has_the_world_that_made_the_log(command):
    found = sw.fit(imported(out="real"), scenario=LEARNING)
    assert list(found["agents.compute_time"]["agents"].values()) == [1, 1, 1.5, 0.5]
    assert not found.likeness["differs"].any() and str(found).startswith("The twin is like the real run")
    assert {"updates", "timeouts", "longest silence", "mean decision"} <= {*found.likeness["figure"]}
    Path("learning.toml").write_text(LEARNING.to_toml())
    printed = command("fit", "real", "--scenario", "learning.toml").out
    assert tomllib.loads(printed) == found.twin.to_dict() and printed.count("\n") < 300


def test_a_twin_that_differs_says_so_first():
    found = sw.fit(imported(), scenario=LEARNING.set({"agents.timeout": 0.7}))
    assert str(found).startswith("The twin differs from the real run by more than its seeds do, in updates")


def test_a_scenario_that_does_not_fit_the_log_is_told_where():
    unfit = {"agents.mode": "async", "agents.timeout": None, "population.mean": [[1, 2]] * 4}
    told = str(sw.fit(imported(), scenario=LEARNING.set(unfit)))
    assert "the numbers in a decision (1 real, 2 in the twin)" in told and "The real agents wait" in told


def test_a_twin_takes_the_network_from_the_log_alone_and_says_so():
    guessed = {"network.loss": 0.9, "faults": [{"kind": "crash", "agents": [1], "at": 5}]}
    found = sw.fit(imported(), scenario=LEARNING.set(guessed))
    assert "leaves out the scenario's network.loss, faults.0" in str(found)
    assert not found.likeness["differs"].any()


def test_explain_explains_the_twin_and_says_so():
    told = sw.explain(imported(), scenario=LEARNING)
    assert str(told).startswith("This explains the twin, and not the real run.")
    assert "Cause: the loss of messages on the way from agent 0 to agent 3" in str(told)


def test_without_the_waits_no_compute_time_is_guessed():
    found = sw.fit(imported(KNOWN[:-2]), scenario=LEARNING)
    assert "agents.compute_time" not in found and "No compute times are fitted" in str(found)


@pytest.mark.parametrize("rate", [8e6, None])
def test_a_bandwidth_is_fitted_only_where_the_delay_grows_with_size(rate):
    rng = np.random.default_rng(0)
    sent, size = np.arange(2000.0), rng.integers(1000, 50_000, 2000)
    received = sent + 0.02 + rng.exponential(0.002, 2000) + (8 * size / rate if rate else 0)
    columns = {"sender": "a", "receiver": "b", "sent": sent, "received": received, "bytes": size}
    pl.DataFrame(columns).write_csv("log.csv")
    (link,) = sw.fit(sw.import_log("log.csv"))["network.links"]
    assert link.get("bandwidth") == (rate and pytest.approx(rate, rel=0.01))
    assert np.mean(link["delay"]["values"]) == pytest.approx(0.022, rel=0.02)


def iperf(*intervals, **more):
    sums = [dict(zip(("start", "bits_per_second", "omitted"), one, strict=True)) for one in intervals]
    test = {"start": {"version": "iperf 3.12"}, "intervals": [{"sum": one} for one in sums], **more}
    Path("iperf.json").write_text(json.dumps(test, indent="\t"))
    return "iperf.json"


def test_iperf3s_output_is_a_trace_of_bandwidth(command):
    found = sw.fit(iperf((0, 1e3, True), (0, 1e6, False), (1, 4e6, False)))
    assert "left out 1 interval" in str(found) and command("inspect", "iperf.json").status == 0
    sized = {"agents.count": 2, "steps": 1, "agents.compute_time": 9, "network.model_size": 3e6}
    arrivals = sw.run(sw.load("ring").set(found | sized)).events.filter(event="deliver").collect()
    assert arrivals["time"].to_list() == pytest.approx([1 + 2e6 / 4e6] * 2)
    with pytest.raises(sw.InputError, match="iperf3 failed: unable to connect"):
        sw.fit(iperf(error="unable to connect"))
