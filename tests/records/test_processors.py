"""structlog as its users know it."""

import io
import json
import logging

import numpy as np
import pytest
import structlog

import swaynet as sw
from support import events, fast, small

TINY = {"steps": 4}


def plain_log():
    return events(fast(small(TINY)))


def test_a_renderer_streams_while_the_log_is_stored_as_usual(capsys):
    stream = io.StringIO()
    run = fast(
        small(TINY), processors=[structlog.processors.JSONRenderer()], logger=structlog.WriteLogger(stream)
    )
    lines = [json.loads(line) for line in stream.getvalue().splitlines()]
    assert events(run).equals(plain_log())
    assert [(line["tick"], line["event"]) for line in lines] == plain_log().select("tick", "event").rows()
    run = fast(small(TINY), processors=[structlog.dev.ConsoleRenderer(colors=False)])
    assert events(run).equals(plain_log()) and len(capsys.readouterr().out.splitlines()) == len(lines)


@pytest.mark.parametrize(
    ("processor", "added"),
    [
        (structlog.processors.EventRenamer("message"), {"message": "send"}),
        (structlog.stdlib.add_logger_name, {"logger": "swaynet"}),
        (structlog.stdlib.filter_by_level, {}),
        (structlog.processors.add_log_level, {"level": "info"}),
        (structlog.processors.format_exc_info, {}),
        (structlog.processors.TimeStamper("now", key="time"), {"time": "now"}),
        (lambda _, __, event: event | {"sender": "ann"}, {"sender": "ann"}),
    ],
)
def test_common_processors_leave_the_columns_whole(processor, added):
    log = events(fast(small(TINY), processors=[processor]))
    assert log.drop("details").equals(plain_log().drop("details"))
    assert json.loads(log["details"][0] or "{}") == added


@pytest.mark.parametrize(
    "last", [structlog.stdlib.render_to_log_kwargs, structlog.processors.LogfmtRenderer()]
)
def test_events_reach_a_logger_of_the_standard_library(caplog, last):
    with caplog.at_level(logging.INFO):
        run = fast(small(TINY), processors=[last], logger=logging.getLogger("study"))
    assert len(caplog.records) == len(plain_log()) and events(run).equals(plain_log())


@pytest.mark.parametrize("processors", [[], [structlog.contextvars.merge_contextvars]])
def test_a_scripts_details_may_have_any_name_and_numpy_values(processors):
    sim = sw.Simulation(small(TINY), processors=processors)
    sim.log("note", sender="ann", time=7, version=3, by={np.int64(1): np.longdouble(0.5), (1, 2): np.nan})
    note = events(sim.run(), "note").row(0, named=True)
    assert (note["time"], note["sender"], note["version"]) == (0, None, None)
    expected = {"sender": "ann", "time": 7, "version": 3, "by": {"1": 0.5, "(1, 2)": None}}
    assert json.loads(note["details"]) == expected


def test_context_variables_have_their_value_at_the_event():
    sim = sw.Simulation(small(TINY), processors=[structlog.contextvars.merge_contextvars])

    def script():
        structlog.contextvars.bind_contextvars(phase="early")
        yield sim.env.timeout(2)
        with structlog.contextvars.bound_contextvars(phase="own"):
            sim.log("note")
        structlog.contextvars.bind_contextvars(phase="late")

    sim.env.process(script())
    try:
        log = events(sim.run())
    finally:
        structlog.contextvars.clear_contextvars()
    for time, event, details in log.select("time", "event", "details").rows():
        assert json.loads(details)["phase"] == ("own" if event == "note" else "early" if time < 2 else "late")


@pytest.mark.parametrize("steps", [4, 4000], ids=["in the last flush", "midway"])
def test_a_processor_that_raises_leaves_a_whole_run(steps):
    def failing(_, __, event):
        if event["time"] >= 2:
            raise OSError("the collector is down")
        return event

    with pytest.raises(OSError, match="collector"):
        fast(small({"steps": steps}), out="run", processors=[failing])
    run = sw.open_run("run")
    assert run.summary.status == "interrupted" and "unprocessed" in run.summary.ended_because
    assert len(events(run, "update")) == run.summary.updates == run.metrics["updates"][-1]


def test_wrong_processors_get_a_message():
    with pytest.raises(sw.InputError, match="`processors`"):
        fast(small(TINY), processors=structlog.processors.JSONRenderer())
    with pytest.raises(TypeError, match="processor 1 returned str"):
        fast(small(TINY), processors=[structlog.processors.JSONRenderer(), structlog.stdlib.add_log_level])


def hiding(_, __, event):
    if event["event"] == "login" and event["time"] == 3:
        raise OSError("the collector is down")
    return {name: value for name, value in event.items() if name not in ("token", "theta")}


def logging_in(sim, times=(1, 2)):
    for time in times:
        yield sim.env.timeout(time - sim.env.now)
        sim.log("login", token="secret")


def test_what_a_processor_hides_is_not_stored_after_it_has_raised():
    sim = sw.Simulation(small(), "run", processors=[hiding])
    sim.env.process(logging_in(sim, (1, 3, 4)))
    with pytest.raises(OSError, match="collector"):
        sim.run()
    log = events(sw.open_run("run"))
    assert len(log.filter(event="login")) == 3 and log["details"].count() == log["theta"].count() == 0


def test_nor_when_its_script_runs_again():
    sim = sw.Simulation(small({"steps": 1}), processors=[hiding])
    sim.env.process(logging_in(sim))
    with pytest.raises(sw.InputError, match="processors"):
        sw.resume(sim.run(), {"steps": 5}, setup=logging_in)
    log = events(sw.resume(sim.run(), {"steps": 5}, setup=logging_in, processors=[hiding]), "login")
    assert len(log) == 2 and log["details"].count() == 0
