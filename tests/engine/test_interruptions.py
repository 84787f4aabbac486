"""Whatever ends a run, its records agree or it says that it is incomplete."""

import signal

import pytest

import swaynet as sw
from support import events, fast, small
from swaynet.records import log


def agrees(run):
    return len(events(run, "update")) == run.summary.updates == run.metrics["updates"][-1]


@pytest.mark.parametrize(("signals", "status"), [(1, "interrupted"), (2, "interrupted"), (3, "incomplete")])
@pytest.mark.parametrize("out", ["run", None])
def test_signals_during_a_flush(monkeypatch, signals, status, out):
    waiting, encode = [signal.SIGINT] * signals, log.parquet_bytes

    def disturbed(frame):
        while waiting:
            signal.raise_signal(waiting.pop())
        return encode(frame)

    monkeypatch.setattr(log, "parquet_bytes", disturbed)
    with pytest.raises(sw.Interrupted) as stopped:
        fast(small({"steps": 9000}), out=out)
    run = stopped.value.run
    assert run.summary.status == status and agrees(run) == (status == "interrupted")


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
