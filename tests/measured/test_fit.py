"""Fitting a network to measurements, and units beyond a scenario's keys."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from support import alike, fast
from swaynet.scenarios.files import long_logs


def log_of(rows, name="log.csv", header="sender,receiver,sent,received"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return name


def by_direction(found):
    return {(link["sender"], link["receiver"]): link for link in found["network.links"]}


@pytest.mark.parametrize(
    "queues", [{}, {"network.bandwidth": 150, "network.retries": {"count": 1, "after": 0.1}}]
)
def test_a_runs_own_log_gives_its_scenario_back(queues):
    changes = {
        "agents.count": 3,
        "steps": 8000,
        "network.delay": {"kind": "uniform", "low": 0.5, "high": 1.5},
        "network.loss": 0.1,
        "network.links": [
            {"sender": 0, "receiver": 1, "delay": 2.0, "loss": {"mean_good": 20, "mean_bad": 4}}
        ],
        "faults": [{"kind": "churn", "agents": 2, "mean_up": 15, "mean_down": 3}],
    }
    found = sw.fit(fast(alike(changes | queues)))
    links = by_direction(found)
    bursty, (churn,) = links.pop(("0", "1")), found["faults"]
    # Each bound is about four standard errors: of 350 bursts, 450 outages, and 6,000 messages or more.
    assert bursty["delay"] == 2 and bursty["loss"] == pytest.approx({"mean_good": 20, "mean_bad": 4}, rel=0.2)
    assert [churn["mean_up"], churn["mean_down"]] == pytest.approx([15, 3], rel=0.2)
    for link in links.values():
        assert link["loss"] == pytest.approx(0.1, abs=0.016)
        assert link["delay"]["values"] == pytest.approx(np.linspace(0.5025, 1.4975, 200), abs=0.03)
    figures = found.comparison
    assert figures["simulated"].to_list() == pytest.approx(figures["measured"].to_list(), rel=0.25)
    assert (
        not found.warnings
        and fast(alike({"steps": 10, "agents.count": 3}).set(found)).summary.status == "finished"
    )


def test_independent_loss_is_seldom_called_bursty_or_changed():
    found = sw.fit(
        fast(alike({"agents.count": 15, "network.topology": "complete", "steps": 400, "network.loss": 0.25}))
    )
    kinds = [isinstance(link["loss"], dict) for link in found["network.links"]]
    assert len(kinds) == 210 and np.mean(kinds) <= 0.05 and not found.warnings


def test_the_command_prints_lines_that_are_a_scenario(command):
    rows = [
        row
        for k in range(150)
        for row in (("Oslo", 'A"b', k, k + 0.02), ('A"b', "Oslo", k, "" if k % 10 == 3 else k + 0.03))
    ]
    quoted = [
        [
            f'"{cell.replace(chr(34), 2 * chr(34))}"' if isinstance(cell, str) and cell else cell
            for cell in row
        ]
        for row in rows
    ]
    result = command("fit", log_of(quoted))
    network = tomllib.loads(result.out)["network"]
    assert network["topology"] == {"edges": [['A"b', "Oslo"]]} and "0.1 / 0." in result.out
    assert [(link["delay"], link["loss"]) for link in network["links"]] == [(0.03, 0.1), (0.02, 0)]


def test_it_says_where_rows_are_few_a_link_changed_and_clocks_differ():
    rng = np.random.default_rng(0)
    rows = [("a", "b", k, k + 0.5 + 0.1 * (k > 300) + 0.01 * rng.random()) for k in range(600)]
    rows += [("b", "a", k, k - 0.3) for k in range(50)] + [("c", "a", 1, 1.5)]
    found = sw.fit(log_of(rows))
    said = " ".join(found.warnings)
    for words in (
        "clocks of a and b differ",
        "fit of b→a, c→a is rough",
        "on a→b (delay)",
        "no way back for c→a",
    ):
        assert words in said
    assert (
        by_direction(found)["b", "a"]["delay"] == pytest.approx(0.1, abs=1e-3) and found["network.directed"]
    )


def test_outages_give_each_agents_means():
    rows = [
        ("a", "10min", "12min"),
        ("a", "11min", "14min"),
        ("a", "30min", "32min"),
        ("b", "38min", "40min"),
        ("c", "39min", ""),
    ]
    found = sw.fit(log_of(rows, header="site,from,until"))
    means = [(fault["agents"], fault["mean_up"], fault["mean_down"]) for fault in found["faults"]]
    assert means == [(["a"], 12 * 60, 3 * 60), (["b"], 28 * 60, 2 * 60)] and "for c, so" in found.warnings[0]


def test_a_long_log_is_read_in_pieces_with_the_same_result_and_true_lines(monkeypatch):
    rng = np.random.default_rng(1)
    rows = [
        (*rng.permutation(["a", "b"]), k, "" if rng.random() < 0.1 else k + rng.integers(9))
        for k in range(900)
    ]
    name = log_of(rows, header="A day's log\nsender,receiver,sent (ms),received (ms)")
    whole = sw.fit(name)
    monkeypatch.setattr(long_logs, "_BYTES_AT_ONCE", 2000)
    assert sw.fit(name) == whole
    rows[700] = "a", "b", "", 3
    with pytest.raises(sw.InputError, match=r"line 703: .*no sent"):
        sw.fit(log_of(rows, header="A day's log\nsender,receiver,sent (ms),received (ms)"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Pinging a [10.0.0.1] with 32 bytes of data:\nReply from 10.0.0.1: bytes=32 time=3ms TTL=64\n",
            "Windows's ping",
        ),
        (
            "Connecting to host a, port 5201\n[ ID] Interval           Transfer     Bitrate\n",
            "iperf3's output",
        ),
        ("time,delay\n0,1\n", 'kind "trace"'),
        ("sender,receiver,sent,received\na,a,0,1\n", "line 2: the sender"),
        ("sender,receiver,sent,received\na,b,0,1\nA,b,1,2\n", "differ only in letter case"),
        ("sender,receiver,sent,received\na,b,1,2\na,b,3,-1\n", "line 3: it is received at 0"),
        ("sender,receiver,sent,received\na,b,0,1\na.,b,1,2\n", "or a full stop"),
        ("agent,from,until\na,5,3\n", "line 2: the clock"),
    ],
)
def test_what_is_no_log_is_refused_by_name(command, text, message):
    Path("log.txt").write_text(text)
    result = command("fit", "log.txt")
    assert result.status == 2 and message in result.err


def test_attributes_and_matrices_may_have_units_gaps_and_loss():
    Path("edges.csv").write_text("from,to,delay,rate,loss\n5h,3d,20ms,1Mbps,5%\n3d,x,0.5 s,2 MB/s,\n")
    Path("delays.csv").write_text(",5h,3d,x\n5h,,20ms,\n3d,20 ms,,0.5s\nx,1s,,\n")
    keys = {
        "network.topology": {"file": "edges.csv"},
        "network.bandwidth": {"attribute": "rate"},
        "network.loss": {"attribute": "loss", "fallback": 0.25},
    }
    for delay in ({"attribute": "delay"}, {"file": "delays.csv", "fallback": "500ms"}):
        links = fast(alike(keys | {"network.delay": delay})).links
        assert set(links.select("delay", "bandwidth", "loss").rows()) == {
            (0.02, 1e6, 0.05),
            (0.5, 16e6, 0.25),
        }
    matrix = {"agents.count": 2, "network.loss": {"matrix": [[0, 0.5], [0.25, 0]]}}
    assert fast(alike(matrix)).links["loss"].to_list() == [0.5, 0.25]


def test_times_are_printed_and_taken_with_units_once_the_scenario_has_one(command):
    options = (
        "--set",
        "steps=none",
        "--set",
        "until=60h",
        "--set",
        "agents.compute_time={kind=exponential, mean=1h}",
    )
    assert "Finished at 2.5 days, after" in command("run", "ring", *options, "--out", "run").out
    assert "Finished at time 20, after" in command("run", "ring", "--set", "steps=20").out
    assert (
        command("resume", "run", "--at", "1.5days", "--set", "network.delay=5min", "--out", "new").status == 0
    )
    assert sw.open_run("new").changes["time"].to_list() == [129_600]
    assert len(command("events", "run", "--between", "0", "2h").out.splitlines()) > 50
    ax = sw.plots.plot_decisions("run", Figure().subplots())
    ax.figure.draw_without_rendering()
    assert "1 day" in [label.get_text() for label in ax.get_xticklabels()]
    done = sw.sweep(alike(), {"network.delay": ["20ms", "1s"]}, goal="time<=1min", workers=1)
    assert done.results.select("network.delay", "goal_met").rows() == [(0.02, True), (1.0, True)]


def test_messages_that_still_queue_do_not_raise_the_loss():
    jammed = {"agents.count": 2, "steps": 4000, "network.loss": 0.1, "network.bandwidth": 8}
    found = sw.fit(sw.run(sw.load("ring").set(jammed), engine="compiled"))
    assert [link["loss"] for link in found["network.links"]] == pytest.approx([0.1, 0.1], abs=0.015)
    assert not found.warnings
