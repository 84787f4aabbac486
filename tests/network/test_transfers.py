"""Lines, ports and what strikes them, in cases that can be worked out by hand."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from support import alike, both_engines, events, fast, small

HUB = {
    "agents.count": 12,
    "agents.compute_time": "10s",
    "network.topology": "star",
    "network.model_size": "1GB",
}
FULL_HUB = HUB | {
    "network.uplink": {"default": "1Gbps", "agents": {"0": "100Gbps"}},
    "network.downlink": "1Gbps",
}


def pair(changes):
    """One message of 64 bits each way, at time 0, which takes 8 at the rate of 8."""
    keys = {"agents.count": 2, "agents.compute_time": 100, "steps": None, "until": 99, "network.bandwidth": 8}
    return alike(keys | changes)


def fates(run, sender=0):
    ended = events(run).filter(pl.col("event").is_in(["deliver", "drop"]), sender=sender)
    return [(round(time, 6), reason) for time, reason in ended.select("time", "reason").rows()]


@both_engines
def test_a_link_that_is_never_up_for_as_long_as_a_message_takes_delivers_nothing(engine):
    flapping = {"kind": "cut", "edges": [[0, 1]], "at": 1, "lasting": 9, "every": 10}
    scenario = pair(
        {"agents.compute_time": 10, "until": 1800, "population.mean": [4, 16], "faults": [flapping]}
    )
    run = sw.run(scenario, engine=engine)
    assert (run.summary.messages.delivered, run.summary.messages.dropped) == (0, 360)
    found, checked = str(sw.explain(run)), sw.check(scenario)
    assert found.startswith("Not healthy") and "faults.0" in found and "360 transfers began" in found
    assert "do not agree" in checked.verdict and "none gets through" in checked.warnings[0]


@both_engines
def test_a_hub_that_has_crashed_sends_no_more(engine):
    crash = {"kind": "crash", "agents": 0, "at": 5}
    keys = {
        "agents.compute_time": 1,
        "steps": None,
        "until": 60,
        "network.uplink": "10Gbps",
        "faults": [crash],
    }
    run = sw.run(alike(HUB | keys), engine=engine)
    assert fates(run) == [(5, "crashed")] * 55  # each of the first would have taken 8.8


@both_engines
def test_a_port_takes_in_no_more_than_its_rate_and_is_named(engine):
    scenario = alike(FULL_HUB | {"agents.mode": "sync", "steps": 20})
    run, fullest = sw.run(scenario, engine=engine), sw.check(scenario).busiest_link
    assert (fullest.pipe, fullest.load) == ("downlink of agent 0", pytest.approx(8.8))
    port = run.pipes.row(by_predicate=pl.col("name") == fullest.pipe, named=True)
    assert (port["bits"] / run.summary.time, port["full"]) == pytest.approx((1e9, 1))
    assert sw.why(run, 0, 50).root.pipe == fullest.pipe
    assert "The downlink of agent 0 is full for 100% of the time" in str(sw.explain(run))
    assert sw.plots.plot_pipes(run, Figure().subplots()).get_yticklabels()[0].get_text() == fullest.pipe


@pytest.mark.parametrize("slow", [1, 11])
def test_a_slow_peer_holds_up_nobody_else_whatever_its_number(slow):
    keys = {"network.model_size": "100MB", "network.uplink": "1Gbps", "agents.compute_time": 1000, "steps": 1}
    run = fast(alike(HUB | keys), {"network.links": [{"sender": 0, "receiver": slow, "bandwidth": "10Mbps"}]})
    assert fates(run) == [(round(8e9 / 990e6, 6), None)] * 10 + [(80, None)]


@both_engines
@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"kind": "cut", "edges": [[0, 1]], "at": 8}, (8, None)),
        ({"kind": "cut", "edges": "all", "at": 7.999, "lasting": 1e-6}, (7.999, "cut")),
        ({"kind": "crash", "agents": 0, "at": 8}, (8, None)),
        ({"kind": "crash", "agents": 1, "at": 3, "lasting": 200}, (3, "crashed")),
        ({"kind": "absent", "agents": 1, "at": 3}, (3, "crashed")),
        ({"kind": "absent", "edges": [[0, 1]], "at": 3}, (3, "cut")),
        ({"kind": "degrade", "bandwidth": 0, "at": 2, "lasting": 10}, (18, None)),
        ({"kind": "degrade", "bandwidth": 0, "at": 8}, (8, None)),
        ({"kind": "degrade", "bandwidth": 48, "at": 2}, (3, None)),
        ({"kind": "degrade", "agents": 0, "uplink": 2, "at": 2, "lasting": 8}, (14, None)),
        ({"kind": "degrade", "downlink": 0, "at": 1, "lasting": 1, "every": 2}, (15, None)),
        ({"kind": "degrade", "loss": 1, "delay": 5, "at": 1}, (8, None)),
    ],
)
def test_a_transfer_follows_what_strikes_it(fault, expected, engine):
    assert fates(sw.run(pair({"faults": [fault]}), engine=engine)) == [expected]


@both_engines
@pytest.mark.parametrize(
    "more", [{}, {"network.uplink": 1e6}, {"faults.1": {"kind": "degrade", "uplink": 1e6, "at": 11}}]
)
def test_a_trace_gives_one_time_on_a_pipe_of_its_own_and_beside_others(more, engine):
    Path("rates.csv").write_text("time,bandwidth\n0,4\n10.5,0\n13,8\n")
    run = sw.run(pair({"faults": [{"kind": "trace", "file": "rates.csv"}]}).set(more), engine=engine)
    assert fates(run) == [(13 + 22 / 8, None)] and run.pipes["bits"][0] == pytest.approx(64)


@both_engines
def test_a_rate_of_zero_stalls_a_run_only_if_it_lasts(engine):
    paused = {"kind": "degrade", "agents": 2, "uplink": 0, "at": 3}
    scenario = small({"agents.mode": "sync", "network.bandwidth": 640, "faults": [paused]})
    stalled = sw.run(scenario, engine=engine).summary
    assert (
        stalled.status == "stalled" and "nothing gets through the uplink of agent 2" in stalled.ended_because
    )
    now_and_then = scenario.set({"faults.0.lasting": 50, "faults.0.every": 55})
    assert sw.run(now_and_then, engine=engine).summary.status == "finished"
    for_good = now_and_then.set({"faults.1": paused})
    assert sw.run(for_good, engine=engine).summary.status == "stalled"


def test_a_message_is_dropped_when_it_has_waited_too_long_and_one_whose_turn_it_is_begins():
    run = fast(pair({"agents.compute_time": 2, "until": 17, "network.max_wait": 4}))
    assert fates(run) == [
        (6, "congestion"),
        (8, None),
        (10, "congestion"),
        (12, "congestion"),
        (14, "congestion"),
        (16, None),
    ]
    arrived, dropped = (events(run, name).filter(sender=0) for name in ("deliver", "drop"))
    assert arrived.select("version", "queued", "tries", "transfer", "pipe").row(1) == (2, 4, 1, 8, "link 0→1")
    assert dropped.select("queued", "tries", "pipe").row(0) == (4, 0, "link 0→1")
    assert events(run, "send")["tries"].is_null().all()


def test_the_log_of_a_run_without_pipes_has_nothing_of_them():
    run = fast(small())
    assert not {"pipe", "transfer"} & set(events(run).columns) and run.pipes.is_empty()
    assert events(run, "send").select("queued", "tries").unique().rows() == [(0, 1)]


def test_a_script_sets_ports_as_a_fault_does():
    sim = sw.Simulation(pair({"network.bandwidth": None, "network.downlink": 8}))
    for time, rate in ((2, 0), (5, "4bps"), (9, None)):
        sim.advance(time)
        sim.network.set_uplink([0], rate)
    sim.network.set_downlink(1, 32)
    run = sim.run()
    assert fates(run) == [(10, None)] and fates(run, sender=1) == [(8, None)]
    assert sw.replay(run, engine="compiled").agrees


def test_why_blames_the_sender_whose_crash_broke_a_transfer_off():
    keys = {"agents.mode": "sync", "agents.timeout": 50, "agents.compute_time": 1}
    run = fast(pair(keys | {"faults": [{"kind": "crash", "agents": 0, "at": 3}]}))
    root = sw.why(run, 1, 20).root
    assert (root.kind, root.agent, root.time) == ("down", "0", 3)


def test_fit_finds_the_delay_and_loss_behind_shared_ports():
    keys = {"steps": 3000, "network.uplink": 200, "network.delay": 0.25, "network.loss": 0.2}
    twin = fast(alike(keys).set({"network.uplink": None, "steps": 2}).set(sw.fit(fast(alike(keys)))))
    assert (
        twin.links["delay"].to_numpy() == pytest.approx(0.25) and np.ptp(twin.links["loss"].to_numpy()) < 0.06
    )
    assert twin.links["loss"].mean() == pytest.approx(0.2, abs=0.01)


def test_lasting_moves_with_at_and_equals_until():
    fault = {"kind": "crash", "agents": 1, "at": 4, "lasting": 2.5}
    one, other = (fast(small({"faults": [fault | keys]})) for keys in ({}, {"lasting": None, "until": 6.5}))
    assert events(one).equals(events(other))
    assert events(fast(one.scenario, {"faults.0.at": 20}), "recover")["time"].to_list() == [22.5]


@pytest.mark.parametrize("together", [False, True])
def test_edges_churn_for_their_share_of_the_time_alone_or_as_one(together):
    churn = {"kind": "churn", "edges": [[0, 1], [3, 4]], "mean_up": 30, "mean_down": 10, "together": together}
    run = fast(alike({"steps": 40_000, "faults": [churn], "record.events": "faults"}))
    times = [events(run, "cut").filter(sender=sender)["time"].to_list() for sender in (0, 1, 3)]
    assert times[0] == times[1] and (times[0] == times[2]) == together
    shares = run.links.filter(pl.col("dropped") > 0).select(pl.col("dropped") / pl.col("sent")).to_series()
    assert shares.to_list() == pytest.approx([0.25] * 4, abs=0.03)


@both_engines
def test_a_trace_that_repeats_keeps_no_paused_run_going(engine):
    Path("rates.csv").write_text("time,bandwidth\n0,640\n1,1280\n")
    faults = [
        {"kind": "degrade", "agents": 0, "uplink": 0, "at": 3},
        {"kind": "trace", "file": "rates.csv", "every": 2},
    ]
    scenario = small({"agents.mode": "sync", "network.uplink": 5000, "faults": faults})
    assert sw.run(scenario, engine=engine).summary.status == "stalled"
    resumes = sw.run(scenario.set({"faults.0.until": 101.5}), engine=engine)
    first = events(resumes, "deliver").filter(pl.col("time") > 100, sender=0)["time"][0]
    assert resumes.summary.status == "finished" and first == pytest.approx(101.5 + 64 / 1280)


@pytest.mark.parametrize(("sender", "expected"), [(None, [(0, None)]), (0, [])])
def test_outages_count_a_lost_message_at_its_sending(sender, expected):
    keys = {"agents.compute_time": 1, "until": 9.75, "network.bandwidth": 128}
    run = fast(pair(keys | {"network.links": [{"sender": sender, "loss": 1.0}]}))
    assert sw.analysis.outages(run).select("start", "end").rows() == expected


def test_a_drop_counts_for_the_end_that_crashed():
    crashes = [
        {"kind": "crash", "agents": agent, "at": at, "lasting": 0.25} for agent, at in ((1, 0.5), (0, 8.25))
    ]
    run = fast(pair({"agents.compute_time": 1, "until": 10, "network.bandwidth": 32, "faults": crashes}))
    drops = events(run, "drop")
    assert drops.filter(time=0.5).sort("sender")["agent"].to_list() == [None, 1]
    assert sw.analysis.outages(run)["drops"].to_list() == [2, len(drops) - 2]


def test_fit_takes_no_broken_transfer_for_a_delay_however_late_it_is():
    churn = {"kind": "churn", "edges": "all", "mean_up": 3e6, "mean_down": 1e6}
    computing = {"kind": "uniform", "low": 5e5, "high": 1e6}
    keys = {
        "until": 3e8,
        "network.delay": 1e5,
        "network.bandwidth": 64 / 7e5,
        "agents.compute_time": computing,
    }
    delays = [link["delay"] for link in sw.fit(fast(pair(keys | {"faults": [churn]})))["network.links"]]
    assert [
        np.min(delay["values"] if isinstance(delay, dict) else delay) for delay in delays
    ] == pytest.approx([1e5] * 2)


def test_a_line_that_is_stuck_shows_in_every_answer():
    paused = {"kind": "degrade", "agents": 0, "uplink": 0, "at": 20}
    keys = {"agents.compute_time": 10, "until": 2000, "population.mean": [4, 16], "network.max_wait": 50}
    run = fast(pair(keys | {"faults": [paused]}))
    assert "uplink of agent 0 gets the rate 0 for good" in run.summary.warnings[0]
    assert "ends at the rate 0" in str(sw.explain(run))
    assert sw.plots.plot_queues(run, Figure().subplots()).lines[1].get_ydata()[0] == 1980
    assert sw.plots.plot_graph(run, Figure().subplots(), colour="queue").collections[0].get_array()[0] == 1980
    waiting = fast(run.scenario, {"agents.mode": "sync", "agents.timeout": 30})
    assert (
        "still in line at the run's end, when the uplink of agent 0 had the rate 0"
        in sw.why(waiting, 1, 35).verdict
    )


def test_why_says_where_the_bottleneck_that_it_knows_is_of_a_far_longer_time():
    faults = [
        {"kind": "degrade", "uplink": 1, "until": 30},
        {"kind": "degrade", "downlink": 0, "at": 30, "until": 200},
    ]
    keys = {
        "agents.mode": "sync",
        "agents.timeout": 20,
        "agents.compute_time": 2,
        "until": 400,
        "faults": faults,
    }
    found = sw.why(fast(pair(keys)), 0, 10)
    assert found.root.judged == pytest.approx([0, 200 + 34 / 8]) and "does not say" in found.verdict
