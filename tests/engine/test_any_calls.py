"""Any sequence of public calls, wrong ones among them, gives a true run or a message of ours."""

import math
import os
import subprocess
import sys
from contextlib import suppress
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from simpy.core import EmptySchedule

import swaynet as sw
from support import EVENT_ORDER, events, random_scenario
from swaynet.records.buffer import MODEL_EVENTS

CHECKS_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
WRONG = (
    st.sampled_from([None, True, -1, 6, 2**70, 10**400, 1.5, math.nan, math.inf, 1e300, 1j, np.bool_(True)])
    | st.sampled_from(["", "nobody", b"0", object(), {}, {"kind": "x"}])
    | st.sampled_from([[], [[0, 1]], [None], np.array([0.5]), np.zeros((2, 2), int), range(9)])
)


def weighted(*shares):
    """Pairs of a weight and a strategy. `one_of` would merge repeats, and weigh each by its branches."""
    return st.sampled_from([one for weight, one in shares for _ in range(weight)]).flatmap(lambda one: one)


def mostly(*right):
    return weighted((8, st.one_of(*right)), (1, WRONG))


AGENT = mostly(st.integers(0, 5), st.integers(0, 5).map(str), st.integers(0, 5).map(np.uint8))
AGENTS = AGENT | st.lists(AGENT, max_size=3) | st.lists(st.booleans(), min_size=5, max_size=7).map(np.array)
EDGE = weighted(
    (4, st.integers(0, 4).flatmap(lambda low: st.permutations([low, low + 1]))), (1, st.tuples(AGENT, AGENT))
)
SPAN = mostly(st.sampled_from([0, 1e-12, 0.5, 1, np.int64(2), np.float32(0.25), np.longdouble(3)]))
SHARE = mostly(st.sampled_from([0, 0.3, 1, np.float32(0.5)]))
DURATION = SPAN | st.just({"kind": "exponential", "mean": 1})
EVENT = mostly(st.sampled_from([*MODEL_EVENTS, "note"]))


def call(name, *arguments, **options):
    return st.tuples(st.just(name), st.tuples(*arguments), st.fixed_dictionaries({}, optional=options))


def on_a_link(name, *values):
    return st.tuples(EDGE, *values).map(lambda drawn: (name, (*drawn[0], *drawn[1:]), {}))


READINGS = st.one_of(
    call("measure"),
    call("env.peek"),
    call("read", AGENT),
    call("agents.is_crashed", AGENT),
    call("network.neighbours", AGENT),
    on_a_link("network.is_cut"),
    call("log", EVENT, agent=AGENT, sender=WRONG),
    call("on", EVENT, agent=AGENTS, receiver=AGENTS, version=SPAN, reason=WRONG),
    call("env.timeout", SPAN),
)
ADVANCES = st.one_of(
    call("steps", st.integers(1, 60)),
    call("later", SPAN),
    call("advance", SPAN, updates=mostly(st.integers(0, 90))),
    call("until_timeout", SPAN),
    call("until_event", EVENT),
)
CHANGES = st.one_of(
    on_a_link("network.cut"),
    on_a_link("network.restore"),
    on_a_link("network.set_loss", SHARE),
    on_a_link("network.set_delay", DURATION),
    on_a_link("network.set_bandwidth", mostly(st.sampled_from([64, 1e4, None]))),
    call("agents.set_compute_time", AGENTS, mostly(st.sampled_from([0.5, 2]))),
    call("agents.crash", AGENTS),
    call("agents.revive", AGENTS),
    call("population.set_mean", AGENTS, SHARE),
    call("population.set_sensitivity", AGENTS, SHARE),
)
ENDINGS = call("stop") | call("run")


def programs(calls):
    """Calls from outside, and processes that make theirs after a time or after an event."""
    waits = st.one_of(call("env.timeout", SPAN), call("on", EVENT))
    process = call("process", st.lists(st.tuples(waits, calls), min_size=1, max_size=4))
    return st.lists(weighted((3, calls), (2, ADVANCES), (1, process)), min_size=6, max_size=14)


def make(sim, name, arguments, options):
    def script(steps):
        for wait, then in steps:
            if (event := make(sim, *wait)) is not None:
                yield event
            make(sim, *then)

    composed = {
        "steps": lambda count: [sim.env.step() for _ in range(count)],
        "later": lambda span: sim.env.run(
            sim.env.now + span if type(span) in (int, float) and span < 9 else span
        ),
        "until_timeout": lambda span: sim.env.run(until=sim.env.timeout(span)),
        "until_event": lambda event: sim.env.run(until=sim.on(event) | sim.env.timeout(2)),
        "read": lambda agent: attrgetter("theta", "population", "state", "neighbour_state")(
            sim.agents[agent]
        ),
        "process": lambda steps: sim.env.process(script(steps)),
    }
    with suppress(sw.InputError, EmptySchedule):
        return (composed.get(name) or attrgetter(name)(sim))(*arguments, **options)


def driven(seed, program):
    sim = sw.Simulation(random_scenario(seed))
    for one in program:
        make(sim, *one)
    return sim.run()


def model_events(run):
    log = events(run)
    return log.filter(log["event"].is_in(list(MODEL_EVENTS))).sort(EVENT_ORDER)


seeded = settings(
    max_examples=int(os.environ.get("EXAMPLES", 50)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def only_if(applies):
    def mark(test):
        test.__test__ = applies
        return test

    return mark


@only_if(not CHECKS_BOUNDS)
@pytest.mark.campaign
def test_the_properties_hold_under_bounds_checks():
    """Numba reads the switch once, so they need a process of their own."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "2 passed" in done.stdout, done.stdout + done.stderr


@only_if(CHECKS_BOUNDS)
@seeded
@given(st.integers(0, 40), programs(READINGS | ADVANCES))
def test_calls_that_change_nothing_give_the_plain_run(seed, program):
    run, plain = driven(seed, program), sw.run(random_scenario(seed))
    assert (run.summary.theta, run.summary.messages) == (plain.summary.theta, plain.summary.messages)
    assert model_events(run).equals(model_events(plain))


@only_if(CHECKS_BOUNDS)
@seeded
@given(st.integers(0, 40), programs(weighted((24, CHANGES), (4, READINGS), (1, ADVANCES), (1, ENDINGS))))
def test_calls_that_change_things_give_a_whole_run_that_replays(seed, program):
    run = driven(seed, program)
    counts, messages = dict(events(run)["event"].value_counts().rows()), run.summary.messages
    assert counts.get("update", 0) == run.summary.updates == run.metrics["updates"][-1]
    assert (
        counts.get("send", 0) == messages.sent == messages.delivered + messages.dropped + messages.in_flight
    )
    assert events(run)["tick"].is_sorted() and run.metrics["time"].is_sorted()
    if "within" not in run.changes["moment"]:
        found = sw.replay(run)
        assert found.agrees, found.verdict
