"""Stopping a run at a chosen moment, and comparing two runs to the bit."""

import signal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import swaynet as sw
from swaynet.engine.control.main_loop import MainLoop

ORDER = ["tick", "event", "agent", "sender", "receiver", "version", "sent_at", "reason", "details"]


def interrupted(scenario, folder, calls, engine="simpy", stride=3):
    """The run that a signal stops after so many calls of its scheduler, each of at most `stride` events."""
    proceed, count = MainLoop.proceed, iter(range(calls, -1, -1))

    def in_small_steps(loop, *limits):
        loop.scheduler.events_per_call = loop.scheduler._actions_per_call = stride
        goes_on = proceed(loop, *limits)
        if next(count, None) == 0:
            signal.raise_signal(signal.SIGINT)
        return goes_on

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MainLoop, "proceed", in_small_steps)
        try:
            return sw.run(scenario, folder, engine=engine)
        except sw.Interrupted as stopped:
            return stopped.run


def resumed(run, *arguments, **options):
    """The new run, and whether it began at a checkpoint."""
    notes = []
    new = sw.resume(run, *arguments, on_note=notes.append, **options)
    return new, "from the checkpoint" in notes[-1]


def assert_same(one, other, in_order=True, apart_from=()):
    """The order of events within an instant is promised only within one engine."""
    summaries = [
        {**run.summary, "theta": run.summary.theta, "mean": run.summary.theta_mean} for run in (one, other)
    ]
    for summary in summaries:
        for key in ("engine", *apart_from):
            summary.pop(key, None)
    differing = [key for key in summaries[0] | summaries[1] if summaries[0].get(key) != summaries[1].get(key)]
    assert not differing, [(key, *(summary.get(key) for summary in summaries)) for key in differing]
    for table in ("metrics", "agents", "agent_metrics", "points", "links", "pipes"):
        assert_frame_equal(getattr(one, table), getattr(other, table), check_exact=True)
    logs = [run.events.collect() for run in (one, other)]
    assert_frame_equal(*(log if in_order else log.sort(ORDER) for log in logs), check_exact=True)


def model_events(run):
    kept = pl.col("event").is_in(["send", "deliver", "drop", "update", "timeout", "crash", "recover"])
    return run.events.filter(kept).sort(ORDER).collect()
