"""Units, and the fault that replays a trace."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import swaynet as sw
from resumed import assert_same, interrupted, model_events, resumed
from support import ENGINES, alike, events, fast, small

PAIR = {"agents.count": 2, "network.topology": "path", "steps": None, "until": 40.0}


def traced(text, changes=None, **keys):
    Path("trace.csv").write_text(text)
    return alike(PAIR | {"faults": [{"kind": "trace", "file": "trace.csv", **keys}]}).set(changes or {})


def arrivals(run, sender=0):
    return dict(events(run, "deliver").filter(sender=sender).select("sent_at", "time").rows())


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("network.delay", "20ms", 0.02),
        ("network.delay", "1.5 us", 1.5e-6),
        ("until", "2 h", 7200),
        ("until", "2.5 Days", 216_000),
        ("agents.timeout", "1e3ms", 1),
        ("network.model_size", "4MB", 32_000_000),
        ("network.model_size", "1KiB", 8192),
        ("network.model_size", "3 Mbit", 3_000_000),
        ("network.bandwidth", "100Mbps", 1e8),
        ("network.bandwidth", "100 MBPS", 1e8),
        ("network.bandwidth", "2MB/s", 16e6),
        ("network.uplink", "64 kbit/s", 64e3),
    ],
)
def test_a_value_may_have_a_unit(key, text, value):
    assert small({key: text}).get(key) == value


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("network.delay", "5 parsecs", "'parsecs' is no unit of time"),
        ("network.delay", "5m", "'m' is no unit of time"),
        ("network.delay", "5MB", "no unit of time"),
        ("network.bandwidth", "5MB", "no unit of rate"),
        ("network.model_size", "4mb", "bits or bytes"),
        ("network.delay", "-5ms", "network.delay: got"),
        ("network.loss", "5ms", "network.loss: got"),
    ],
)
def test_a_unit_that_does_not_fit_is_refused(key, text, message):
    with pytest.raises(sw.InputError, match=message):
        small({key: text})


@pytest.mark.parametrize("engine", ENGINES)
def test_a_try_follows_the_rate_through_an_outage(engine):
    run = sw.run(traced("time,bandwidth\n0,64\n10.5,0\n13,128\n", {"agents.compute_time": 10}), engine=engine)
    assert arrivals(run)[10] == pytest.approx(13.25, abs=2e-9)


def exact_end(rate_at, changes, start, bits):
    """By exact fractions, from each moment at which the rate may change to the next."""
    left = Fraction(bits)
    for stop in (moment for moment in changes if moment > start):
        if rate_at(start) * (stop - start) >= left:
            return start + left / rate_at(start)
        left, start = left - rate_at(start) * (stop - start), stop
    return None


@pytest.mark.parametrize("seed", range(8))
def test_arrivals_equal_the_integral_of_a_random_rate(seed):
    rng = np.random.default_rng(seed)
    times = sorted(rng.choice(np.arange(1, 24), 6, replace=False).tolist())
    rates, cap = rng.choice([0, 20, 64, 300, 1000], 6).tolist(), [None, 200][seed % 2]
    every, length = [(None, 1000), (7, 7), (9, 5)][seed % 3]

    def rate_at(time):
        passed = (time - 2) % every if every else time - 2
        held = [rate for quarter, rate in zip(times, rates, strict=True) if Fraction(quarter, 4) <= passed]
        return min(held[-1] if held and time >= 2 and passed < length else 90, cap or 1e9)

    text = "time,bandwidth\n" + "".join(
        f"{time / 4},{rate}\n" for time, rate in zip(times, rates, strict=True)
    )
    keys = {"at": 2, "every": every, "until": 7 if length == 5 else None}
    scenario = traced(text, {"network.bandwidth": 90, "network.uplink": cap, "network.delay": 0.5}, **keys)
    expected, free = {}, Fraction(0)
    for sent in range(41):
        free = (
            free is not None and exact_end(rate_at, [Fraction(k, 4) for k in range(170)], max(free, sent), 64)
        ) or None
        if free is not None and free < 39.4:
            expected[sent] = float(free) + 0.5
    for engine in ENGINES:
        found = {
            sent: time for sent, time in arrivals(sw.run(scenario, engine=engine)).items() if time < 39.9
        }
        assert found == pytest.approx(expected, abs=1e-6)


def test_delay_and_loss_equal_degrade_faults_and_those_overrule_a_trace():
    rows = "time,sender,receiver,delay,loss\n5,0,1,2.5,0.5\n7,1,0,,1\n12,0,1,,\n"
    late = {"kind": "degrade", "at": 9, "until": 20, "loss": 0.25}
    faults = [
        {"kind": "degrade", "sender": 0, "at": 5, "until": 12, "delay": 2.5, "loss": 0.5},
        {"kind": "degrade", "sender": 1, "at": 7, "loss": 1},
    ]
    one, other = fast(traced(rows, {"faults.1": late})), fast(alike(PAIR | {"faults": [*faults, late]}))
    assert model_events(one).equals(model_events(other))


@pytest.mark.parametrize("every", [None, 5])
def test_a_try_that_can_never_end_stays_under_way(every):
    run = fast(traced("time,bandwidth\n0,0\n", {"network.loss": 0.5}, at=10, every=every))
    assert run.summary.messages.in_flight == 62 and max(arrivals(run).values()) < 10


def test_a_mahimahi_file_gives_its_packets_and_begins_again():
    run = fast(traced("1\n1\n4\n10\n", {"network.model_size": "15kB", "agents.compute_time": 1.0}))
    # Ten packets: four in each period of 10 ms, and then the two of its first millisecond.
    assert arrivals(run)[3] == pytest.approx(3.021, abs=1e-8)


def test_a_table_of_outages_equals_crashes():
    rows = "Site;From;Until\n1;@00;@04\n0;@09;\n1;@02;@06\n".replace("@", "2026-03-01 08:00:")
    crashes = [{"kind": "crash", "agents": 1, "at": 3, "until": 9}, {"kind": "crash", "agents": 0, "at": 12}]
    assert model_events(fast(traced(rows, at=3))).equals(
        model_events(fast(alike(PAIR | {"faults": crashes})))
    )


@pytest.mark.parametrize(
    "text",
    [
        "Time (ms),Bandwidth [kbps],Latency_ms\n0,0.064,250\n10500,0,250\n13000,0.128,500\n",
        "time,bandwidth,delay\n0s,64bps,250ms\n10.5 s,0,0.25s\n13s,16 B/s,500 ms\n",
        "time,bandwidth,delay\ns,kbps,ms\n0,0.064,250\n10.5,0,250\n13,0.128,500\n",
        "Uplink of the van\n\nTIME;RATE;DELAY;note\n0;64;0,25;a\n\n10,5;0;0,25;b\n13;128;0,5;c\n",
    ],
)
def test_a_trace_as_people_write_it_gives_the_same_run(text):
    clean = fast(traced("time,bandwidth,delay\n0,64,0.25\n10.5,0,0.25\n13,128,0.5\n"))
    assert arrivals(fast(traced(text))) == arrivals(clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,delay\n0,1\n5,1\n3,1\n", "line 4: the clock runs backwards"),
        (
            "time,sender,delay\n0,0,1\n1,Oslo,1\n",
            "line 3: in the column of the sender: no agent is named 'Oslo'",
        ),
        ("time,delay\n0,1\n1,3 parsecs\n", "line 3: in the column of the delay, 'parsecs' is no unit"),
        ("time,delay (furlongs)\n0,1\n", "'furlongs' is no unit"),
        ("time,bandwidth\n0,1\n1,-4\n", "line 3: the bandwidth is negative"),
        ("time,loss\n0,20\n", "line 2: the loss is above 1"),
        ("time,sender,receiver,loss\n0,1,1,0\n", "line 2: the graph has no such link"),
        ("time,delay\n0,1\n1,2,5\n2,1\n", "line 3: this row has more cells"),
        ("0,1\n5,2\n", "columns = "),
        ("agent,from,until\n0,5,3\n", "line 2: the clock runs backwards"),
        ("3\n2\n", "line 2: the clock runs backwards"),
    ],
)
def test_a_bad_trace_is_refused_with_its_line(text, message):
    with pytest.raises(sw.InputError, match=message):
        sw.run(traced(text))


def test_a_trace_is_one_suspect_and_its_run_is_replayed_and_resumed():
    Path("trace.csv").write_text(
        "time,receiver,loss,bandwidth\n" + "".join(f"{t},{3 + t % 3},0.9,{500 + t}\n" for t in range(50))
    )
    changes = {"faults": [{"kind": "trace", "file": "trace.csv"}], "agents.step_size": {"a0": 10, "a1": 100}}
    run = fast(small(changes | {"steps": 3000}), out="run")
    found = sw.explain("run")
    assert [(cause.key, cause.title) for cause in found.causes] == [("faults.0", "the trace in trace.csv")]
    assert sw.replay("run").agrees and sw.check(run.scenario).trial.theta_mean == run.summary.theta_mean
    sw.report("run", "page.html")
    new, from_a_checkpoint = resumed(interrupted(small(changes), "cut", 60))
    assert from_a_checkpoint
    assert_same(sw.run(small(changes)), new)


def test_a_deep_short_dip_of_degrade_holds_transfers_only_while_it_lasts():
    run = fast(small({"faults": [{"kind": "degrade", "bandwidth": 1, "at": 3, "until": 4}]}))
    assert events(run, "deliver").filter(version=3)["time"].to_list() == pytest.approx([4] * 12)
    assert not run.summary.warnings
