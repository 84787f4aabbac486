"""Every reader gives quantities and times their right values, or names what it cannot know."""

import io
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

import reading
import swaynet as sw
from reading import read_file
from support import alike, fast
from swaynet.scenarios.building.model import build
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.files import long_logs
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.traces import read_trace

EDGES = "source,target,{}\nA,B,{}\nB,C,{}\nC,A,{}\n"
MATRIX = "A,0,{0},{2}\nB,{0},0,{1}\nC,{2},{1},0\n"
GML = (
    "graph [ node [ id 0 ] node [ id 1 ] node [ id 2 ] "
    + "".join(f"edge [ source {k} target {(k + 1) % 3} {{0}} {{{k + 1}}} ] " for k in range(3))
    + "]"
)
MESSAGES = "sender,receiver,sent,received\n"

saved = partial(reading.saved, name="input.csv")


def on_edges(content, attribute="delay", key="delay", **keys):
    topology = content if isinstance(content, nx.Graph) else {"file": saved(content)}
    return build(alike({"network.topology": topology, f"network.{key}": {"attribute": attribute, **keys}}))


def on_matrix(content, key="delay", **keys):
    return build(alike({"agents.count": 3, f"network.{key}": {"file": saved(content), **keys}}))


def delays(model):
    return pytest.approx(sorted(set(model.network.mean_delays.tolist())), rel=1e-9)


def traced(content, changes=None, **keys):
    fault = {"kind": "trace", "file": saved(content), **keys}
    return alike({"agents.count": 2, "steps": None, "until": 40.0, "faults": [fault]} | (changes or {}))


def rows(content, **keys):
    """Each row's time and bandwidth."""
    track = build(traced(content, **keys)).faults[0].effects[Setting.TRACE]
    return list(zip((track.ticks / 1e9).round(6).tolist(), track.values[:, 0].tolist(), strict=True))


def link(content, **keys):
    found = sw.fit(saved(content), **keys)["network.links"][0]
    return found["delay"], found["loss"]


@pytest.mark.parametrize(
    ("content", "attribute"),
    [
        ("unit-in-heading.csv", "delay (ms)"),
        ("unit-in-heading.csv", "delay"),
        ("row-of-units.csv", "delay"),
        *((EDGES.format(name, 20, 30, 25), name) for name in ("ms", "delay_ms", "delayMs", "delay in ms")),
        (EDGES.format("delay （ms）", 20, 30, 25), "delay"),
        (EDGES.format("rtt_ms_avg", 20, 30, 25), "rtt_ms_avg"),
        (EDGES.format("delay,unit", "20,ms", "30,ms", "25,ms"), "delay"),
        (EDGES.format("delay,country", "0.02,US", "0.03,US", "0.025,US"), "delay"),
        (EDGES.format("delay (ms)", 20, 30, 25).replace(",", " "), "delay"),
        ("a b 20 ms\nb c 30 ms\nc a 25 ms\n", 2),
        (GML.format('delayUnits "ms" delay', 20, 30, 25), "delay"),
        (EDGES.format("delay [usec]", 20000, 30000, 25000), "delay"),
        (EDGES.format("delay", "20ms", "0.03 s", "25000 usec"), "delay"),
        (EDGES.format("delay (ms)", 20, "0.03 s", 25), "delay"),
        ("source;target;delay\nA;B;20,0 ms\nB;C;0,03 s\nC;A;25 ms\n", "delay"),
        (GML.format("delay_ms", 20, 30, 25), "delay_ms"),
        (GML.format("delay", '"20 ms"', '"30 ms"', '"0.025s"'), "delay"),
        ("a b {'delay_ms': 20}\nb c {'delay_ms': 30}\nc a {'delay_ms': 25}\n", "delay"),
        ("ms,A,B,C\n" + MATRIX.format(20, 30, 25), "weight"),
    ],
)
def test_an_edges_unit_may_stand_anywhere(content, attribute):
    keys = {"format": "adjacency"} if attribute == "weight" else {}
    scenario = alike({"network.topology": {"file": saved(content), **keys}})
    assert delays(build(scenario.set({"network.delay": {"attribute": attribute}}))) == [0.02, 0.025, 0.03]


@pytest.mark.parametrize("values", [(20, 30), ("20ms", "0.03 s"), (20, "0.03 s")])
def test_a_graph_object_has_units_too_and_its_stored_scenario_keeps_them(values):
    graph = nx.Graph([(0, 1, {"delay_ms": values[0]}), (1, 2, {"delay_ms": values[1]})])
    run = fast(alike({"network.topology": graph, "network.delay": {"attribute": "delay_ms"}}), out="run")
    assert set(run.links["delay"]) == {0.02, 0.03} and delays(build(sw.load("run/scenario.toml"))) == [
        0.02,
        0.03,
    ]


@pytest.mark.parametrize(
    "content",
    [
        "delay (ms),A,B,C\n" + MATRIX.format(20, 30, 25),
        ",A,B,C\n,ms,ms,ms\n" + MATRIX.format(20, 30, 25),
        "Latency in ms\n,A,B,C\n" + MATRIX.format(20, 30, 25),
        "Measured over 3 days (US)\n,A,B,C\n" + MATRIX.format(0.02, 0.03, 0.025),
        ",A,B,C\n" + MATRIX.format("20ms", "0.03s", "25 ms"),
        "0,20ms,25ms\n20ms,0,30ms\n25ms,30ms,0\n",
    ],
)
def test_a_matrixs_unit_may_stand_anywhere(content):
    assert delays(on_matrix(content)) == [0.02, 0.025, 0.03]


def test_rates_and_shares_take_their_headings_units():
    rates = on_edges(EDGES.format("rate (MB/s)", 1, 2, 3), "rate", "bandwidth").network.rates
    shares = on_edges(EDGES.format("loss (%)", 1, 2, 0.5), "loss", "loss").network.loss
    assert set(rates) == {8e6, 16e6, 24e6} and set(shares) == {0.01, 0.02, 0.005}


def test_a_scale_takes_the_place_of_a_stated_unit_and_multiplies_a_cells_own():
    for content in ("unit-in-heading.csv", "row-of-units.csv", EDGES.format("delay (km)", 20, 30, 25)):
        for scale in (1, 0.001):
            model = on_edges(content, scale=scale)
            assert delays(model) == [20 * scale, 25 * scale, 30 * scale] and not model.read_differently
    halved = on_edges(EDGES.format("delay (ms)", "40ms", "60ms", "50ms"), scale=0.5)
    assert delays(halved) == [0.02, 0.025, 0.03] and not halved.read_differently
    assert delays(on_edges(EDGES.format("delay (ms)", 20, "0.03s", 25), scale=1)) == [20, 25, 30]
    assert "network.delay" in on_edges("unit-in-heading.csv").read_differently[0]


@pytest.mark.parametrize(
    ("load", "content", "named"),
    [
        (on_edges, "bare-cell.csv", "line 3: .*'30'"),
        (on_edges, GML.format("delay", '"20 ms"', 30, '"25 ms"'), "edge 1–2.*'30"),
        (on_edges, nx.Graph([(0, 1, {"delay": "2ms"}), (1, 2, {"delay": 30})]), r"edges\.1.*'30"),
        (on_matrix, ",A,B,C\n" + MATRIX.format("20ms", 30, "25ms"), "line 4: .*'30'"),
        (rows, "time,delay\n0,20ms\n1,30\n", "line 3: .*'30'"),
        (rows, "time,loss\n0,5%\n1,0.5\n", "line 3: .*'0.5'"),
        (link, MESSAGES + "a,b,1s,2s\na,b,3s,4\n", "line 3: .*'4'"),
        (link, "sender,receiver,sent (ms),received\na,b,1,2\n", "'received' has no unit"),
        (on_edges, EDGES.format("delay", "2MB", "3MB", "4MB"), "line 2: .*'MB'"),
        (on_edges, EDGES.format("delay (km)", 2, 3, 4), r"'km'.*network\.delay\.scale"),
        (on_edges, EDGES.format("delay_min", 2, 3, 4), "'min' may be a unit"),
        (on_edges, "source,target,delay (s)\n,,ms\nA,B,1\nB,C,2\n", "'s' and 'ms'"),
        (on_edges, EDGES.format("delay,unit", "20,ms", "1,s", "25,ms"), "'ms' and 's'"),
        (
            link,
            "PING b (b) 56(84) bytes of data.\n3 packets transmitted, 3 received\n",
            "line 2: .*3 replies",
        ),
        (on_edges, "second-table.csv", "line 6"),
        (on_edges, "source,target,delay\nA,B,8\nB,C,9\nsite,country,staff\nA,PT,3\n", "line 4"),
        (on_edges, "source,target\nA,B\nB,C\n\nsite,country\nA,PT\n", "line 5"),
        (link, "epoch-ms-log.csv", r'columns = \["sender", "receiver", "sent \(ms\)", "received \(ms\)"\]'),
        (rows, "epoch-ms-trace.csv", r'columns = \["time \(ms\)", "bandwidth \(Mbps\)"\]'),
        (rows, "time,bandwidth\n45353.25,1\n45353.5,2\n", r"time \(days\)"),
        (link, MESSAGES + "a,b,45353.25,45353.250001\n", r"sent \(days\)"),
        (link, "day-or-month.csv", "day_first = true"),
        (link, MESSAGES + "a,b,13/03/2026 08:00,03/14/2026 08:00\n", "line 2: '03/14/2026"),
        (link, MESSAGES + "a,b,2026-03-01T10:00:00+02:00,2026-03-01T10:00:01\n", "line 2: .*time zone"),
        (link, MESSAGES + "a,b,1,0.5\n", "a→b took -0.5"),
        (rows, "uptime-trace.csv", r"faults\.0\.from_first"),
        (rows, "agent,from,until\n0,500,600\n", r"faults\.0\.from_first"),
        (rows, "headless-trace.txt", "columns = "),
        (rows, "time (ms);rate\n0;1.5 Mbps\n1.500;2 Mbps\n", "line 3: .*'1.500'.*decimal"),
        (rows, "time,delay,bw\n0,1,5\n", "'bw'.*bandwidth.*columns = "),
    ],
)
def test_what_cannot_be_known_is_refused_by_name(load, content, named):
    with pytest.raises(sw.InputError, match=named):
        load(content)


def test_each_row_of_an_edge_list_gives_its_own_direction():
    content = "source,target,delay\nA,B,8\nB,A,2\n"
    own, both = on_edges(content), on_edges(content, per_direction=False)
    assert own.network.mean_delays.tolist() == [8, 2] and own.read_differently
    assert both.network.mean_delays.tolist() == [2, 2] and not both.read_differently


def test_uplinks_come_from_the_nodes_of_a_graph_file():
    network = {
        "topology": {"file": saved("node-uplinks.gml")},
        "uplink": {"attribute": "host_bandwidth_up"},
        "delay": {"attribute": "latency"},
    }
    run = fast(alike({"network": network, "agents.count": None}), out="run")
    assert run.links["delay"].to_list() == [0.009, 0.009]
    assert build(sw.load("run/scenario.toml")).network.rates.tolist() == [1_024_000, 2_048_000]
    with pytest.raises(sw.InputError, match=r"network\.uplink\.attribute.*host_bandwidth_up"):
        build(run.scenario.set({"network.uplink.attribute": "bandwidth_up"}))


@pytest.mark.parametrize(
    "content",
    [
        "unnamed-columns.tsv",
        "1 2 3 160 1\n1 3 220 290 1\n2 3 400 410 1\n1 2 530 600 2\n",
        "p,q,r\n1,2,3\n2,3,1\n3,1,2\n",
        "from,to,first,last\na,b,1,5\nb,c,2,6\n",
        "time,from,to,end\n1,a,b,5\n2,b,c,6\n",
    ],
)
def test_contacts_whose_columns_are_in_doubt_ask_for_them(content):
    with pytest.raises(sw.InputError, match="columns = "):
        read_file(read_trace, saved(content))


def test_contacts_keep_the_files_unit_and_have_one_order_of_day_and_month():
    trace = read_file(read_trace, saved("unnamed-columns.tsv"), columns=(2, 0, 1), end=3)
    assert trace.graph.names == ["1", "2", "3"] and trace.duration == 597
    assert (
        read_file(read_trace, saved("time (ms),a,b\n1700000000000,x,y\n1700000000020,y,z\n")).duration == 20
    )
    dated = read_file(read_trace, saved("row,a,b,seen\n1,x,y,2026-03-01 08:00\n2,y,z,2026-03-01 08:01\n"))
    assert dated.duration == 60 and dated.read_differently
    night = "start,end,a,b\n03/12/2026 23:00,03/13/2026 01:00,x,y\n"
    trace = read_file(read_trace, saved(night), end="end")
    assert trace.duration == 7200 and trace.read_differently


@pytest.mark.parametrize(
    ("content", "keys", "expected"),
    [
        ("epoch-ms-log.csv", {"columns": ["sender", "receiver", "sent (ms)", "received (ms)"]}, (0.02, 0)),
        ("over-midnight.csv", {}, (0.02, 0)),
        ("repeated-rows.csv", {}, (0.02, 0.5)),
        (
            "sender,receiver,sent,received,seq\na,b,0,,1\na,b,0,,2\na,b,0,,2\na,b,1,2,3\na,b,1,2,4\n",
            {},
            (1, 0.5),
        ),
        (MESSAGES + 'a,b,"2026-03-01 08:00:20,100","2026-03-01 08:00:20,120"\n', {}, (0.02, 0)),
        (MESSAGES + "a,b,2026-03-01 10:00:00 +0200,2026-03-01 08:00:01 GMT\n", {}, (1, 0)),
        (
            "a b 0 20\na b 1000 1020\n",
            {"columns": ["sender", "receiver", "sent_usec", "received_usec"]},
            (2e-5, 0),
        ),
    ],
)
def test_logs(content, keys, expected):
    assert link(content, **keys) == expected


def test_repeats_are_counted():
    assert "2 repeats" in " ".join(sw.fit(saved("repeated-rows.csv")).notes)


@pytest.mark.parametrize(
    "content",
    [
        "ping-repeats.txt",
        "PING b (192.0.2.7): 56 data bytes\n64 bytes from 192.0.2.7: icmp_seq=0 ttl=60 time=40.000 ms\n"
        "Request timeout for icmp_seq\u00a01\n",
    ],
)
def test_a_ping_counts_its_first_replies_and_all_its_requests(content):
    links = {one["receiver"]: (one["delay"], one["loss"]) for one in sw.fit(saved(content))["network.links"]}
    assert links == {"b": (0.02, 0.5), "here": (0.02, 0)}


def test_outages_last_from_their_first_time_and_have_one_order_of_day_and_month():
    assert sw.fit(saved("day-or-month.csv"), day_first=False)["faults"][0]["mean_down"] == 7200
    found = sw.fit(saved("date-numbers.csv"))
    assert [fault["mean_up"] for fault in found["faults"]] == pytest.approx([2.937, 2.896], abs=1e-3)
    in_seconds = sw.fit(saved("date-numbers.csv"), columns=["agent", "from (days)", "until (days)"])
    assert in_seconds["faults"][0]["mean_up"] == pytest.approx(2.937 * 86_400, rel=1e-3)


def test_the_pieces_of_a_long_log_have_one_order_of_day_and_month(monkeypatch):
    def log(*days):
        hours = (f"{day}/2026 {hour:02}" for day in days for hour in range(24))
        return saved("agent,from,until\n" + "".join(f"a,{hour}:00,{hour}:30\n" for hour in hours))

    whole = sw.fit(log("03/31", "04/01", "04/02"))
    monkeypatch.setattr(long_logs, "_BYTES_AT_ONCE", 200)
    assert sw.fit("input.csv") == whole and whole["faults"][0]["mean_down"] == 1800
    with pytest.raises(sw.InputError, match="day_first"):
        sw.fit(log("04/01", "04/02"))


@pytest.mark.parametrize(
    ("content", "keys", "expected"),
    [
        ("epoch-ms-trace.csv", {"columns": ["time (ms)", "bandwidth"]}, [(0, 1e6), (10, 4e6)]),
        ("epoch-ms-trace.csv", {"time_scale": 0.001}, [(0, 1e6), (10, 4e6)]),
        ("uptime-trace.csv", {"from_first": True}, [(0, 1e6), (10, 4e6)]),
        ("headless-trace.txt", {"columns": ["time", "bandwidth (Mbps)"]}, [(0, 1.5e6), (5, 2.5e6)]),
        ("0 x 1\n5 y 2\n", {"columns": ["time", "", "bandwidth (B/s)"]}, [(0, 8), (5, 16)]),
        ("ts,dl\n0,1\n5,2\n", {"columns": ["time", "bandwidth (kbps)"]}, [(0, 1e3), (5, 2e3)]),
        ("rate,delay,time\n1,x,0\n2,y,5\n", {"columns": ["time", "bandwidth"]}, [(0, 1), (5, 2)]),
        (
            "ul,dl,ts\n7,1,0\n7,2,5\n",
            {"columns": {"time": 2, "bandwidth (MB/s)": "dl"}},
            [(0, 8e6), (5, 16e6)],
        ),
        ("time (s) bandwidth (Mbps)\n0 1.5\n5 2.5\n", {}, [(0, 1.5e6), (5, 2.5e6)]),
        ("time,bandwidth,unit\n0,1,kbps\n5,2,kbps\n", {}, [(0, 1e3), (5, 2e3)]),
        ("dotted-dates.csv", {}, [(0, 5e5), (1, 0)]),
        ("time;bandwidth\n2026-03-01 08:00:20,100;1\n2026-03-01 08:00:21,600;2\n", {}, [(0, 1), (1.5, 2)]),
        ("time;rate\nSun, 01 Mar 2026 08:00:20 GMT;1\nSun Mar  1 08:00:25 2026;2\n", {}, [(0, 1), (5, 2)]),
        ("date,time,rate\n2026-03-01,23:59:59,1\n2026-03-02,00:00:04,2\n", {}, [(0, 1), (5, 2)]),
        ("time (usec),bandwidth\n0,100mbit\n500000,64 Kibit\n", {}, [(0, 1e8), (0.5, 65_536)]),
    ],
)
def test_traces(content, keys, expected):
    assert rows(content, **keys) == expected


def test_a_trace_must_begin_within_its_fault_and_within_a_run_that_ends_by_steps():
    for scenario in (
        traced("uptime-trace.csv", {"until": None, "steps": 1000}),
        traced("time,delay\n20,1\n", every=10),
    ):
        with pytest.raises(sw.InputError, match="from_first"):
            build(scenario)
    slow = {"until": None, "steps": 10, "agents.mode": "sync", "network.delay": 100}
    assert fast(traced("time,loss\n500,0\n", slow)).summary.time > 500


def test_a_study_may_shorten_a_run_to_before_its_trace():
    scenario = traced("agent,from,until\n0,30,35\n")
    for shortened in (fast(scenario).scenario.set({"until": 5}), scenario.set({"steps": 1})):
        assert "from_first" in fast(shortened).summary.warnings[0]


def test_a_run_says_that_a_link_never_frees():
    (warning,) = fast(traced("ends-at-zero.csv")).summary.warnings
    assert "never free" in warning and "e+09" not in warning


@pytest.mark.parametrize(
    ("name", "first_row", "advice"),
    [
        ("mahimahi.down", [0, 12e6], "[[faults]]"),
        ("dotted-dates.csv", [0, 5e5], "[[faults]]"),
        ("over-midnight.csv", ["a", "b", 0, 0.02], "swaynet fit"),
        ("ping-repeats.txt", ["here", "b", 0, 0.02], "swaynet fit"),
        ("unit-in-heading.csv", ["A", "B", 0.02], "[network]"),
    ],
)
def test_inspect_shows_what_would_be_read(name, first_row, advice, command):
    shown = command("inspect", saved(name), "--json").json
    assert shown["rows"][0] == first_row and advice in shown["scenario"]


def test_inspect_gives_a_traces_lines_with_its_columns(command):
    assert "columns = " in command("inspect", saved("headless-trace.txt")).err
    keys = ["--set", 'columns={time = 0, "bandwidth (MB/s)" = 1}']
    lines = command("inspect", saved("headless-trace.txt"), *keys, "--json").json["scenario"]
    Path("s.toml").write_text(
        f"steps = 9\n[agents]\ncount = 2\nstep_size = 0.1\n[population]\nmean = 1\n{lines}"
    )
    assert build(sw.load("s.toml")).faults[0].effects[Setting.TRACE].values[:, 0].tolist() == [12e6, 20e6]


def test_text_that_is_not_unicode_needs_its_encoding_unless_it_declares_one():
    with pytest.raises(sw.InputError, match=r'line 2: .*Łódź.* encoding = "windows-1250"'):
        read_file(read_graph, saved("a,b\nŁódź,b\n".encode("cp1250")))
    xml = '<?xml version="1.0" encoding="ISO-8859-2"?><graphml><graph><node id="Łódź"/></graph></graphml>'
    assert read_file(read_graph, saved(xml.encode("iso-8859-2"))).names == ["Łódź"]


def classifier(file, **keys):
    population = {"kind": "classifier", "file": file, **keys}
    return sw.load({"steps": 100, "population": population, "agents": {"count": 2, "step_size": 0.5}})


@pytest.mark.parametrize(
    "names", ["X_train y_train X_test y_test", "train_images train_labels test_images test_labels"]
)
def test_an_npz_has_its_test_set_in_any_letter_case_and_may_hold_anything_else(names):
    x, stream = np.linspace(-1, 1, 40)[:, None], io.BytesIO()
    arrays = dict(zip(names.split(), (x, x[:, 0] > 0, x[[0, -1]], [True, False]), strict=True))
    np.savez(stream, **arrays, seed=7, settings={"a": 1})
    scenario = classifier(saved(stream.getvalue(), name="rows.npz"))
    assert fast(scenario).summary.test_accuracy == 0 and build(scenario).read_differently


def test_a_model_of_a_table_without_a_header_takes_a_frames_columns_by_their_places():
    text = "".join(f"{k % 2},{('red', 'blue')[k % 2]},{k % 5}\n" for k in range(40))
    fast(classifier(saved(text), label=0, features=[2, 1], header=False), out="run")
    model, frame = sw.open_run("run").model(), pl.read_csv("input.csv", has_header=False)
    for given in (frame, frame[:, [2, 1]]):
        assert model.predict(given).tolist() == [0, 1] * 20
    with pytest.raises(sw.InputError, match="1 columns"):
        model.predict(frame[:, [1]])
