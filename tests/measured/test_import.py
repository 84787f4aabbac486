"""A simulated run's log, exported and imported again, against that run. And logs as people write them."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import swaynet as sw
from support import small
from swaynet.importing import sources, spill, timeline
from swaynet.records.export import export_events
from swaynet.scenarios.files import long_logs

LAW = {"kind": "exponential", "mean": 0.3}
CRASH = {"kind": "crash", "agents": [2], "at": 8.5, "lasting": 6}
CUT = {"kind": "cut", "edges": [[3, 4]], "at": 17, "lasting": 4}
NAMED = {
    "edges": [
        ["Oslo", "=Rome"],
        ["=Rome", "<b>"],
        ["<b>", "Bern"],
        ["Bern", "Kyiv"],
        ["Kyiv", "Riga"],
        ["Riga", "Oslo"],
    ]
}
LOSSY = {
    "network.delay": LAW,
    "network.loss": 0.1,
    "population.variance": 1,
    "agents.compute_time": [1, 1, 1.5, 1, 1, 1],
}
SYNC = LOSSY | {"agents.mode": "sync", "agents.timeout": 1.5, "faults": [CRASH, CUT]}
SCENARIOS = {
    "async": LOSSY | {"faults": [CRASH]},
    "sync": SYNC,
    "named": SYNC | {"network.topology": NAMED, "faults": [CRASH]},
    "bounded": LOSSY | {"agents.max_staleness": 2, "agents.timeout": 3},
    "pipes": SYNC | {"network.bandwidth": 100, "faults": []},
    "fedavg": LOSSY
    | {"agents.algorithm": {"kind": "fedavg", "local_steps": 2}, "agents.timeout": 4, "faults": [CRASH]},
}


def exported(run, form="jsonl"):
    return "".join(export_events(run, form, (), (), None))


def written(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def assert_same_tables(run, again, tolerance=1e-9):
    assert again.summary.agents == run.summary.agents or sorted(again.summary.agents) == sorted(
        run.summary.agents
    )
    for table in ("agent_statistics", "link_statistics", "staleness", "outages", "decisions"):
        one, other = (
            getattr(sw.analysis, table)(each).drop("gap", "bits", strict=False) for each in (run, again)
        )
        assert_frame_equal(one, other, check_dtypes=False, abs_tol=tolerance)
    assert again.summary.theta_mean == pytest.approx(run.summary.theta_mean)
    for name in ("sent", "delivered", "dropped", "in_flight", "late"):
        assert again.summary.messages[name] == run.summary.messages[name]


def answers(run, times):
    return [sw.why(run, agent, at).lines for agent in range(0, len(run.summary.agents), 2) for at in times]


@pytest.mark.parametrize(
    ("name", "form"),
    [*((name, "jsonl") for name in SCENARIOS), ("named", "csv"), ("fedavg", "csv"), ("sync", "parquet")],
)
def test_an_export_gives_the_same_tables_and_the_same_answers(name, form):
    run = sw.run(small(SCENARIOS[name]), "run")
    files = (
        list(Path("run/events").iterdir())
        if form == "parquet"
        else written(f"log.{form}", exported(run, form))
    )
    again = sw.import_log(files, "real")
    assert again.summary.engine == "measured" and sw.open_run("real").summary == again.summary
    assert_same_tables(run, again)
    times = np.linspace(0.7, 0.9 * run.summary.time, 9)
    assert answers(again, times) == [
        [line.replace("this scenario", "this log") for line in lines] for lines in answers(run, times)
    ]


def by_node(run, offsets, rng):
    """Writes a file for each node, with the rows that it saw, by its own clock and in no order."""
    rows = [json.loads(line) for line in exported(run).splitlines()]
    files = {}
    for row in map(rows.__getitem__, rng.permutation(len(rows))):
        arrives = row["event"] == "deliver" or row["reason"] == "crashed"
        node = next(
            row[role] for role in (("receiver",) if arrives else ("agent", "sender")) if row[role] is not None
        )
        row["time"] += offsets[node]
        row["sent_at"] = None if row["sent_at"] is None else row["sent_at"] + offsets[row["sender"]]
        files.setdefault(f"node{node}.jsonl", []).append(json.dumps(row))
    return [written(name, "\n".join(lines) + "\n") for name, lines in files.items()]


@pytest.mark.parametrize("in_pieces", [False, True])
def test_so_it_does_shuffled_and_split_by_node(in_pieces, monkeypatch):
    if in_pieces:
        monkeypatch.setattr(long_logs, "_BYTES_AT_ONCE", 20_000)
        for module in (sources, spill, timeline):
            monkeypatch.setattr(module, "ROWS_IN_A_BUCKET", 300)
    run = sw.run(small(SYNC))
    again = sw.import_log(by_node(run, np.zeros(6), np.random.default_rng(0)))
    assert_same_tables(run, again)
    assert answers(again, [3.3, 10.1, 19.9, 30.2]) == answers(run, [3.3, 10.1, 19.9, 30.2])
    assert sum(int(note.split()[1]) for note in again.summary["notes"]) == len(run.events.collect())


def test_and_within_the_error_of_the_offsets_when_clocks_differ():
    run, offsets = sw.run(small(SYNC)), np.array([0, 5.25, -3, 0.5, 40, 2.125])
    again = sw.import_log(by_node(run, offsets + 0, np.random.default_rng(1)))
    errors = np.array(again.summary["measured"]["offsets"]) - offsets
    assert np.abs(errors).max() < 0.02 and "each clock is taken as this far ahead" in " ".join(
        again.summary["notes"]
    )
    for agent, at in ((1, 10.1), (3, 19.9), (5, 3.9), (4, 20.7)):
        one, other = sw.why(run, agent, at), sw.why(again, agent, at)
        assert (other.root.kind, [step.waited_for for step in other.chain]) == (
            one.root.kind,
            [step.waited_for for step in one.chain],
        )
        assert other.root.time == pytest.approx(one.root.time, abs=0.04)


def test_a_log_with_only_what_a_program_knows_gives_the_same_answers():
    """It has no drops, no time of sending on a delivery, and does not say whose message ended a wait."""
    run = sw.run(small(SYNC | {"faults": [CRASH]}))
    kept = run.events.filter(pl.col("event") != "drop").select(
        "time", "event", "agent", "sender", "receiver", "version", "waited"
    )
    kept.collect().write_csv("log.csv")
    again, times = sw.import_log("log.csv"), np.linspace(0.7, 0.9 * run.summary.time, 12)
    assert answers(again, times) == answers(run, times)
    assert run.summary.messages.dropped - 3 <= again.summary.messages.dropped <= run.summary.messages.dropped
    assert "cannot tell of decisions (no theta), staleness" in str(again)
    for unknown in (
        sw.analysis.staleness,
        sw.analysis.decisions,
        sw.analysis.queue_waits,
        sw.plots.plot_decisions,
    ):
        with pytest.raises(sw.InputError, match="needs the column"):
            unknown(again)
    assert sw.analysis.link_statistics(again).select("late", "bits", "queued_max").row(0) == (None,) * 3


MESSAGES = """Sender;Receiver;Round;Sent (ms);Received (ms);Bytes
a;b;0;0;20,5;100
b;a;0;5;;100
a;b;1;1000;1020;100
"""
UPDATES = "node,version,time,theta,Loss,level\na,1,1,2.0,0.5,info\nb,1,1.5,4.0,0.7,info\n"


def test_tables_of_messages_and_of_updates_go_together():
    run = sw.import_log([written("m.csv", MESSAGES), written("u.csv", UPDATES)])
    assert run.links.select("sent", "dropped", "delay", "bits").rows() == [
        (2, 0, pytest.approx(0.02025), 1600),
        (1, 1, 0, 800),
    ]
    assert (run.summary.theta_mean, run.summary.consensus_error, run.summary["loss"]) == ([3], 1, 0.6)
    assert run.metrics["theta_mean"][1] is None and "Ignored: level." in run.summary["notes"][1]
    with pytest.raises(sw.InputError, match="needs the column waited"):
        sw.why(run, "a", 1)


def events(*rows, **names):
    keys = [names.get(key, key) for key in ("timestamp", "event", "node", "sender", "receiver", "version")]
    return "".join(
        json.dumps({key: value for key, value in zip(keys, row, strict=True) if value is not None}) + "\n"
        for row in rows
    )


SEND, DELIVER = (
    ("2026-03-01T10:00:00Z", "send", "a", None, "b", 0),
    ("2026-03-01T10:00:00.25Z", "recv", "b", "a", None, 0),
)


def test_other_names_dates_and_lines_that_are_no_events():
    text = "Traceback (most recent call last):\n" + events(SEND, DELIVER, DELIVER, timestamp="when")
    run = sw.import_log(written("log.jsonl", text), columns={"time": "when"})
    assert (run.summary.time, run.summary.time_unit, run.links["delay"].item()) == (0.25, "s", 0.25)
    assert "4 lines: 2 used, 1 no JSON (line 1), 1 repeat" in run.summary["notes"][0]


@pytest.mark.parametrize("end", [-3, -25])
def test_a_last_line_that_was_cut_off_is_counted_and_does_no_harm(end):
    second = [(time.replace(":00:", ":01:"), *rest, 1) for time, *rest, _ in (SEND, DELIVER)]
    run = sw.import_log(
        [written("a.jsonl", events(SEND, second[0])[:end]), written("b.jsonl", events(DELIVER, second[1]))]
    )
    assert run.summary.messages.delivered == 1 and "1 cut off (line 2)" in run.summary["notes"][0]
    assert "1 whose sending was cut off" in run.summary["notes"][1]
    assert "1 cut off (line 4)" in sw.import_log(written("m.csv", MESSAGES[:-10])).summary["notes"][0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            [events(SEND, (*DELIVER[:5], 7))],
            r"0\.log, line 2: version 7 from a to b is delivered, and no line tells",
        ),
        (
            [events(SEND, DELIVER), events(("2026-03-01T10:00:09Z", *DELIVER[1:]))],
            r"0\.log, line 2 and 1\.log, line 1 contradict",
        ),
        (
            [UPDATES, UPDATES.replace("1.5", "1.6")],
            r"0\.log, line 3 and 1\.log, line 3 contradict each other on when b",
        ),
        (
            [MESSAGES, MESSAGES.replace("1020", "")],
            "contradict each other on what became of version 1 from a to b",
        ),
        (["sender,receiver,sent\na,b,1\n"], r"0\.log, line 1: it has no column received"),
        ([events(SEND, DELIVER, version="v")], "line 1: this row has no version"),
        ([events(SEND, DELIVER).replace("0}\n{", "0}\n\n{")[:-2] + ",}\n"], "line 3: this line is no whole"),
        ([events(SEND) + '{"event": \n' + events(DELIVER)], "line 2: this line is no whole JSON object"),
        (
            [events(SEND, (DELIVER[0], "got", *DELIVER[2:]))],
            "nothing is ever delivered. The events are: .*got",
        ),
        (["sender,receiver,sent,received\na,b,5,4\n"], "line 2: the message arrives 1 before it is sent"),
        (["sender,receiver,sent,received\na,b,1767225600000,1767225600020\n"], r"no unit.*sent \(ms\)"),
        (["agent,version,ts\na,1,1767225600000000000\n"], r"""no unit.*"time \(ns\)" = 'ts'"""),
        ([events((*SEND[:5], 9), DELIVER)], "That sender's log begins at version 9"),
        ([events((*SEND[:4], "*", 0), DELIVER)], "Log a send for each receiver"),
        (["sender,receiver,sent,received\na,b,1,2\nA,b,2,3\n"], "differ only in letter case"),
        (['agent,version,time,theta\na,1,1,"[1, 2]"\na,2,2,[1]\n'], "line 3: theta has 1 number"),
        (["agent,version,time (ms),waited\na,1,1000,20\n"], "waited has no unit"),
    ],
)
def test_bad_input_is_refused_with_its_file_and_line(files, message):
    with pytest.raises(sw.InputError, match=message):
        sw.import_log([written(f"{place}.log", text) for place, text in enumerate(files)], "real")
    assert not Path("real").exists()


def test_the_commands_work_on_it_or_say_why_not(command):
    run = sw.run(small(SCENARIOS["named"]), "run")
    assert "Measured for" in command("import", written("log.csv", exported(run, "csv")), "--out", "real").out
    for kind in ("decisions", "convergence", "graph", "messages", "staleness"):
        assert command("plot", "real", "--kind", kind, "--out", f"{kind}.png").status == 0
    assert json.loads(command("events", "real", "--format", "trace").out)["traceEvents"]
    assert len(pl.read_csv(io.StringIO(command("events", "real", "--format", "csv").out))) == len(
        run.events.collect()
    )
    for sources_, page in ((["real"], "one.html"), (["real", "run"], "two.html")):
        assert command("report", *sources_, "--budget", 0, "--out", page).status == 0
        text = Path(page).read_text(encoding="utf-8")
        assert "Measured for" in text and "<b>" not in text and "No setting differs" not in text
    for refused in (["replay", "real"], ["resume", "real"], ["explain", "real"], ["sweep", "--from", "real"]):
        done = command(*refused)
        assert done.status == 2 and "the log of a real deployment" in done.err
    assert command("import", "log.csv", "--out", "real").status == 2
    assert command("import", "log.csv", "--out", "real", "--force").status == 0


def test_a_decision_that_is_not_finite_is_not_passed_over_in_silence():
    rows = [{"agent": "a", "version": k, "time": k, "theta": theta} for k, theta in ((1, 2.0), (2, np.inf))]
    run = sw.import_log(written("log.jsonl", "".join(json.dumps(row) + "\n" for row in rows)))
    assert "not finite on 1 update, such as log.jsonl, line 2" in run.summary.warnings[0]


@pytest.mark.parametrize("last", [0.5, np.nan])
def test_nested_fields_are_columns(last):
    rows = [
        {"time": k, "fields": {"node": "a", "version": k}, "metrics": {"theta": 1e13, "loss": loss}}
        for k, loss in ((1, 0.5), (2, last))
    ]
    run = sw.import_log(written("log.jsonl", "".join(json.dumps(row) + "\n" for row in rows)))
    assert (run.summary.theta_mean, run.summary["metrics_loss"]) == ([1e13], 0.5)
    assert "has diverged" in run.summary.warnings[0]
