"""Whatever ends a run, its records agree or it says that it is incomplete."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import swaynet as sw
from support import ROOT, events, fast, small, start_command
from swaynet.records import log


def agrees(run):
    return len(events(run, "update")) == run.summary.updates == run.metrics["updates"][-1]


@pytest.mark.parametrize(("signals", "status"), [(1, "interrupted"), (2, "interrupted"), (3, "incomplete")])
@pytest.mark.parametrize("out", ["run", None])
def test_signals_during_a_flush(monkeypatch, signals, status, out):
    waiting, take = [signal.SIGINT] * signals, log.Block.frame

    def disturbed(*arguments):
        while waiting:
            signal.raise_signal(waiting.pop())
        return take(*arguments)

    monkeypatch.setattr(log.Block, "frame", disturbed)
    with pytest.raises(sw.Interrupted) as stopped:
        fast(small({"steps": 9000}), out=out)
    run = stopped.value.run
    assert run.summary.status == status and (status == "incomplete" or agrees(run))


def test_a_second_signal_ends_a_script_that_never_returns():
    sim = sw.Simulation(small(), "run")

    def stuck():
        yield sim.env.timeout(4.5)
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        pytest.fail("the script went on")

    sim.env.process(stuck())
    with pytest.raises(sw.Interrupted):
        sim.run()
    assert sw.open_run("run").summary.updates == 24 and agrees(sw.open_run("run"))


@pytest.mark.parametrize("error", [OSError("no such table"), SystemExit(3), MemoryError()], ids=repr)
def test_any_error_of_a_script_leaves_a_whole_run(error):
    sim = sw.Simulation(small(), "run")

    def failing():
        yield sim.env.timeout(4.5)
        raise error

    sim.env.process(failing())
    with pytest.raises(type(error)):
        sim.run()
    run = sw.open_run("run")
    assert (run.summary.status, run.summary.updates) == ("interrupted", 24) and agrees(run)
    assert sim.run().summary == run.summary


@pytest.mark.campaign
def test_runs_that_are_killed_at_random_moments_agree_with_themselves():
    done = subprocess.run([sys.executable, ROOT / "benchmarks/kills.py", "4"], capture_output=True, text=True)
    assert done.returncode == 0 and "All 4 agree" in done.stdout, done.stderr


@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_stream_is_no_error(closed):
    process = start_command("presets", "ring", preexec_fn=lambda: os.close(closed))
    assert process.communicate()[1] == "" and process.returncode == 0


def test_what_is_known_before_a_run_is_told_before_it_and_once(command):
    def give_up(warning):
        raise SystemExit(warning)

    with pytest.raises(SystemExit, match="no effect"):
        fast(small({"agents.timeout": 1}), out="run", on_warning=give_up)
    assert not Path("run").exists()
    result = command("run", "ring", "--set", "steps=3", "--set", "agents.timeout=1", "--json")
    (warning,) = result.json["warnings"]
    assert result.err.startswith(f"Warning: {warning}") and result.err.count(warning) == 1
