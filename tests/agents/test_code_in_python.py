"""Code that is not compiled: both engines reach it through the same hooks."""

import gc
import signal
import weakref

import numpy as np
import pytest

import swaynet as sw
from lying import lie
from resumed import assert_same, interrupted
from support import both_engines, events, small
from swaynet.engine.core.world import World
from swaynet.scenarios.building.model import build


class Acting:
    """It calls `act` in the fifth call for agent 2."""

    compiled, calls = False, 0

    def __init__(self, act=None):
        self.act = act

    def note(self, agent):
        self.calls += agent == 2
        if self.act and agent == 2 and self.calls == 5:
            self.act()


class WithoutLayout(Acting, sw.Rule):
    def start(self, agent):
        agent.state["gradients"] = []

    def update(self, agent, inbox, gradient, step_size):
        self.note(agent.index)
        agent.state["gradients"].append(gradient)
        pull = sum(message.weight * (message.payload - agent.theta) for message in inbox)
        return agent.theta + pull - step_size * np.median(agent.state["gradients"][-3:], axis=0)


class WithLayout(Acting, sw.Rule):
    layout = sw.Layout(agent={"velocity": sw.VECTOR})

    def update(self, agent, inbox, gradient, step_size):
        self.note(agent.index)
        agent.velocity = agent.velocity / 2 + agent.gradient_at(agent.theta - step_size * gradient)
        return agent.theta + inbox.pull() - step_size * agent.velocity


class Samples(Acting, sw.Population):
    def sample(self, agent, shift, rng):
        self.note(agent)
        return agent + shift + rng.laplace()

    def gradient(self, theta, sample):
        return theta - sample

    def stable_point(self):
        return 5.0


class Echo(Acting, sw.Attack):
    def forge(self, lie):
        self.note(lie.receiver)
        return -lie.theta + lie.rng.normal()


class Bounded(Acting, sw.Defence):
    def pull(self, heard):
        self.note(heard.agent)
        return heard.weights @ np.clip(heard.differences, -1.0, 1.0)


PLACES = {
    WithoutLayout: lambda code: {"agents.algorithm": code},
    WithLayout: lambda code: {"agents.algorithm": code},
    Samples: lambda code: {"population": {"kind": "custom", "model": code, "sensitivity": 0.5}},
    Echo: lambda code: {"faults": [lie(1, code)]},
    Bounded: lambda code: {"agents.defence": code},
}
ROUGH = {"population.variance": 1, "network.loss": 0.2, "network.delay": {"kind": "exponential", "mean": 0.7}}
each_kind = pytest.mark.parametrize("kind", PLACES)


def scenario(kind, act=None):
    return small(ROUGH).set(PLACES[kind](kind(act)))


@each_kind
def test_both_engines_give_the_same_run(kind):
    one, other = (sw.run(scenario(kind), engine=engine) for engine in ("simpy", "compiled"))
    assert_same(one, other, in_order=False)
    assert other.summary.engine == "compiled" and other.summary.theta != sw.run(small(ROUGH)).summary.theta


@each_kind
@both_engines
def test_an_error_is_put_down_to_its_class_and_leaves_a_whole_run(kind, engine):
    with pytest.raises(sw.UserCodeError, match=f"{kind.__name__} .*agent 2 .*ZeroDivisionError") as raised:
        sw.run(scenario(kind, lambda: 1 / 0), "run", engine=engine)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    run = sw.open_run("run")
    assert run.summary.status == "interrupted" and len(events(run, "update")) == run.summary.updates >= 24


@each_kind
@both_engines
@pytest.mark.parametrize("signals", [1, 2])
def test_ctrl_c_stops_the_run_and_a_second_one_stops_the_code(kind, engine, signals):
    returned = []

    def press():
        for _ in range(signals):
            signal.raise_signal(signal.SIGINT)
        returned.append(True)

    with pytest.raises(sw.Interrupted) as stopped:
        sw.run(scenario(kind, press), engine=engine)
    run = stopped.value.run
    assert bool(returned) == (signals == 1) and run.summary.status == "interrupted"
    assert 24 <= run.summary.updates == len(events(run, "update")) < 100


@each_kind
@pytest.mark.parametrize(("first", "then"), [("compiled", "simpy"), ("simpy", "compiled")])
def test_a_run_goes_on_on_the_other_engine(kind, first, then):
    stopped = interrupted(scenario(kind), "run", 30, first)
    assert stopped.summary.status == "interrupted"
    whole = sw.run(scenario(kind), engine=then)
    assert_same(sw.resume("run", scenario=scenario(kind), engine=then), whole)


def test_a_sweep_takes_the_compiled_engine():
    results = sw.sweep(scenario(WithoutLayout), seeds=1, workers=1).results
    assert results.select("engine", "gap").row(0) == ("compiled", sw.run(scenario(WithoutLayout)).summary.gap)


@each_kind
def test_a_hook_into_python_keeps_no_run_alive(kind):
    world = World.of(build(scenario(kind)))
    decisions = weakref.ref(world.agents.theta)
    gc.collect()
    gc.disable()
    try:
        del world
        assert decisions() is None
    finally:
        gc.enable()
