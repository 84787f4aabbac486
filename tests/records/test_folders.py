import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest
import structlog

import swaynet as sw
from support import both_engines, events, fast, small, start_command, strict_json, wait_until

ENDLESS = ["run", "ring", "--set", "steps=1e9", "--out", "run", "--json"]


def test_a_run_folder_opens_without_swaynet():
    summary = fast(small({"network.loss": 0.2, "steps": 9000}), out="run").summary
    assert len(list(Path("run/events").iterdir())) > 1
    assert (
        duckdb.sql("select count(*) from 'run/events/*.parquet' where event = 'drop'").fetchall()[0][0]
        == summary.messages.dropped
    )
    assert pl.read_parquet("run/events/*.parquet")["tick"].is_sorted()
    assert pl.read_parquet("run/metrics.parquet")["gap"][-1] == summary.gap
    assert json.loads(Path("run/summary.json").read_text())["format_version"] == 4


def test_the_faults_level_leaves_out_only_the_traffic():
    scenario = small({"network.loss": 0.2, "faults": [{"kind": "crash", "agents": 1, "at": 2, "until": 4}]})
    wanted = events(fast(scenario)).filter(~pl.col("event").is_in(["send", "deliver", "update"]))
    assert events(fast(scenario, {"record.events": "faults"})).equals(wanted)
    assert set(wanted["event"]) == {"drop", "crash", "recover"}


@pytest.mark.parametrize(
    ("changes", "logged"),
    [
        ({"population.dimension": 8}, True),
        ({"population.dimension": 9}, False),
        ({"population.dimension": 9, "record.theta": True}, True),
    ],
)
def test_decisions_are_logged_up_to_eight_dimensions_or_on_request(changes, logged):
    assert events(fast(small(changes)), "update")["theta"].is_not_null().all() == logged


@both_engines
def test_processors_can_add_to_events_and_drop_them(engine):
    def tag(_, __, event):
        if event["event"] == "send":
            raise structlog.DropEvent
        return {**event, "study": "A"}

    log = events(sw.run(small(), engine=engine, processors=[tag]))
    assert set(log["event"]) == {"deliver", "update"} and set(log["details"]) == {'{"study": "A"}'}
    assert log.filter(event="update").drop("details").equals(events(fast(small()), "update").drop("details"))


def test_swaynet_leaves_the_host_programs_logging_alone():
    program = (
        "import logging, sys, swaynet as sw; assert 'numpy' not in sys.modules; "
        "sw.run(sw.load('ring').set({'steps': 2})); import structlog; "
        "assert not structlog.is_configured() and not logging.root.handlers"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout == b""


def test_force_replaces_only_what_swaynet_wrote():
    fast(small({"steps": 9000}), out="run")
    Path("run/notes.txt").write_text("mine")
    with pytest.raises(sw.InputError, match="`force=True`"):
        fast(small(), out="run")
    with pytest.raises(sw.InputError, match="timeout"):
        fast(small({"agents.mode": "sync", "network.loss": 0.5}), out="run", force=True)
    assert sw.open_run("run").summary.updates == 54_000
    assert len(events(fast(small(), out="run", force=True), "update")) == 180
    assert Path("run/notes.txt").read_text() == "mine"


def test_force_refuses_a_users_file_that_has_one_of_our_names():
    Path("scenario.toml").write_text("mine")
    with pytest.raises(sw.InputError, match="did not write"):
        fast(small(), out=".", force=True)
    assert Path("scenario.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "message"), [(None, "is not a run"), ("{", "damaged"), ('{"format_version": 99}', "Upgrade")]
)
def test_a_folder_that_cannot_be_read_says_why(text, message):
    if text:
        Path("summary.json").write_text(text)
    with pytest.raises(sw.InputError, match=message):
        sw.open_run(".")


@pytest.mark.parametrize(("engine", "number"), [("simpy", signal.SIGINT), ("compiled", signal.SIGTERM)])
def test_a_signal_leaves_a_whole_run(engine, number):
    process = start_command(*ENDLESS, "--engine", engine)
    wait_until(Path("run/events/part-0000000.parquet").exists)
    process.send_signal(number)
    out, err = process.communicate(timeout=60)
    run = sw.open_run("run")
    assert process.returncode == 130 and "Traceback" not in err
    assert strict_json(out)["status"] == run.summary.status == "interrupted"
    assert len(events(run, "update")) == run.summary.updates == run.metrics["updates"][-1]
    assert sw.replay(run, engine="compiled").agrees


def test_after_a_kill_all_that_was_flushed_opens():
    process = start_command(*ENDLESS)
    wait_until(Path("run/events/part-0000001.parquet").exists)
    process.kill()
    process.communicate()
    run = sw.open_run("run")
    assert run.summary.status == "incomplete" and len(events(run)) > 100_000
    assert "cut-short" in [finding.kind for finding in sw.explain(run).details]
    assert sw.replay(run, engine="compiled").agrees
    assert "incomplete" in sw.report(run, "page.html").read_text()


def test_a_slow_run_is_flushed_by_the_clock(monkeypatch):
    monkeypatch.setattr("swaynet.engine.control.session.FLUSH_SECONDS", 0)
    sim = sw.Simulation(small(), "run")
    sim.advance(10)
    assert sw.open_run("run").summary.status == "incomplete"
    assert len(events(sw.open_run("run"), "update")) >= 50


def test_a_full_disk_is_a_failure_of_the_machine():
    fast(small())  # so that the cache of compiled code is already written

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    process = start_command(*ENDLESS, "--engine", "compiled", preexec_fn=limit_files)
    _, err = process.communicate(timeout=120)
    assert process.returncode == 1 and "part-0000000.parquet" in err and "Traceback" not in err
    assert sw.open_run("run").summary.status == "incomplete" and events(sw.open_run("run")).is_empty()
    assert not list(Path("run").rglob("*.tmp"))
