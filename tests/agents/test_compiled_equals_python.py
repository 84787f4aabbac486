"""Compiled code gives Python's result or refuses. It never differs in silence, goes stale or crashes."""

import enum
import math
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from numba.core.registry import cpu_target

import lying
import swaynet as sw
from support import alike, both_engines, fast, theta
from swaynet.agents.lies.attacks import ATTACKS
from swaynet.agents.lies.defences import DEFENCES
from swaynet.agents.optimizers.catalogue import OPTIMIZERS
from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.populations.logistic import Logistic
from swaynet.agents.populations.pricing import Pricing
from swaynet.agents.protocols.base import NoRule
from swaynet.agents.rules.catalogue import RULES
from swaynet.agents.rules.choco import Choco
from swaynet.agents.rules.compressors import Quantize, RandomK, TopK
from swaynet.agents.rules.dsgd_gd import DsgdGd
from swaynet.primitives import jit

SCENARIO = alike({"steps": 12, "population.dimension": 3, "population.variance": 1, "network.loss": 0.4})


def with_own(model):
    if isinstance(model, sw.Rule):
        return SCENARIO.set({"agents.algorithm": model})
    return SCENARIO.set({"population": {"kind": "custom", "model": model, "sensitivity": 0.5}})


def outcome(model, compiled):
    """The decisions at the end, or the refusal."""
    model.compiled = compiled
    try:
        return theta(sw.run(with_own(model), engine="compiled" if compiled else "simpy"))
    except sw.UserCodeError as error:
        return error


def assert_as_python(model):
    np.testing.assert_allclose(outcome(model, True), outcome(model, False), rtol=1e-12)


def defined(source, **names):
    names |= {"sw": sw, "np": np, "math": math}
    exec(source, names)
    return names


# Each changes the vector `v`, given the whole numbers `n` and `self.k`. Some values make each a slip.
SLIPS = [
    "for i in range(self.k):\n    last = v * 0.5\nv = last",
    "if self.k > 1:\n    scale = 0.5\nv = v * scale",
    "v = v + np.ones(abs(self.k) % 5)",
    "v += np.ones(abs(self.k) % 5)",
    "np.add(v, np.ones(abs(self.k) % 5), v)",
    "v = v[: self.k].copy()",
    "v = v + v[self.k]",
    "v = v / 10**self.k",
    "v = v / (2**self.k - 1 + 0.5)",
    "v = v / (1 << abs(self.k))",
    "v = v + (self.k % (2**64 - 1) > 3)",
    "v = v + 1 / (1 + self.k**2 * 10**9 * 10**9)",
    "v = v + 7 // self.k + n",
    "v = v + 1 / (1 + 1 / float(self.k * self.k))",
    "v = v + min(1.0, math.log(self.k + 1))",
    "v = v / (1 + int(10.0**self.k))",
    "v = v * A / B",
]
RULE = """
class Made(sw.Rule):
    layout = sw.Layout()
    def update(self, agent, inbox, v, step_size):
        n, slip = len(inbox), self.slip if agent.version == self.when else -1
{}
        return agent.theta + inbox.pull() - step_size * v
"""
POPULATION = """
class Made(sw.Population):
    dimension = 3
    def stable_point(self):
        return np.zeros(3)
    def sample(self, n, shift, rng):
        return n, shift + rng.normal(5.0, 1.0, 3)
    def gradient(self, theta, sample):
        n, v = sample[0], theta - sample[1]
        slip = self.slip if n == self.when else -1
{}
        return v
"""


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.campaign
def test_made_up_classes_with_slips_equal_python_or_are_refused(seed):
    """Seeds 0 and 1 share the slips out among two rules, and 2 and 3 among two populations."""
    slips = np.random.default_rng(seed // 2).permutation(SLIPS)[seed % 2 :: 2]
    branches = [f"if slip == {place}:\n{textwrap.indent(slip, '    ')}" for place, slip in enumerate(slips)]
    template = (RULE, POPULATION)[seed // 2]
    model = defined(template.format(textwrap.indent("\n".join(branches), " " * 8)), A=1, B=11)["Made"]()
    rng, kinds = np.random.default_rng(seed), []
    for model.slip in range(len(slips)):
        for model.k in (2, 3, -2, 0, 64):
            model.when = int(rng.integers(6))
            compiled, python = outcome(model, True), outcome(model, False)
            kinds.append(type(compiled))
            if isinstance(compiled, sw.UserCodeError):
                assert "cannot be compiled" not in str(compiled)
            else:
                assert isinstance(python, np.ndarray), (slips[model.slip], model.k, python)
                np.testing.assert_allclose(compiled, python, rtol=1e-9, err_msg=slips[model.slip])
    assert kinds.count(np.ndarray) > 15 and kinds.count(sw.UserCodeError) > 5


READER = """
def helper():
    return settings.RATE + len(ITEMS) + ITEMS[0]
class Reader(sw.Rule):
    layout = sw.Layout()
    def update(self, agent, inbox, gradient, step_size):
        late = A / B + helper() + Mode.FAST.value + WEIGHTS[1] if agent.version == 8 else 1.0
        return agent.theta - step_size * late * gradient
"""


def test_whatever_a_rule_reads_may_change_between_runs():
    """The values count only at a step that is not run both ways, so stale code would go unnoticed."""
    settings, weights = ModuleType("settings"), np.zeros(2)
    settings.RATE = 1
    names = defined(READER, A=1, B=11, ITEMS=(1, 2), WEIGHTS=weights, settings=settings)
    names["Mode"] = enum.Enum("Mode", {"FAST": 1})
    changes = [
        lambda: names.update(A=11, B=1),
        lambda: names.update(ITEMS=(12,)),
        lambda: names.update(Mode=enum.Enum("Mode", {"FAST": 2})),
        lambda: weights.fill(0.5),
        lambda: setattr(settings, "RATE", 2),
    ]
    assert_as_python(names["Reader"]())
    for change in np.random.default_rng(0).permutation(changes):
        change()
        assert_as_python(names["Reader"]())


class Slips(sw.Rule):
    """Slips at one update that is not run both ways."""

    layout = sw.Layout()

    def __init__(self, way, digits=2):
        self.way, self.digits = way, digits

    def update(self, agent, inbox, gradient, step_size):
        way = self.way if agent.version == 8 else ""
        if way == "unbound":
            for message in inbox:
                last = message
            gradient = gradient + last.payload
        if way == "power":
            gradient = gradient * 10**-self.digits
        if way == "overflow":
            gradient = gradient / (2 ** (32 * self.digits) - 1)
        if way == "division":
            gradient = gradient * min(1.0, 1 / len(inbox))
        if way == "endless":
            while gradient[0] < 1e10:
                gradient[0] += 1e-1
        # NumPy's numbers may be divided by zero, as happens here at the first step.
        clipped = min(1.0, 10 / agent.version, 50 / np.abs(agent.theta).sum())
        return agent.theta + inbox.pull() - step_size * clipped * gradient


@both_engines
@pytest.mark.parametrize(
    ("way", "words"),
    [
        ("unbound", "'last' is read before it has a value"),
        ("power", r"negative power.*10\.0 \*\* -n"),
        ("overflow", "does not fit in 64 bits"),
        ("division", "ZeroDivisionError"),
    ],
)
def test_a_late_slip_is_refused_where_it_happens(way, words, engine):
    with pytest.raises(sw.UserCodeError, match=f"at step 9: .*{words}"):
        sw.run(with_own(Slips(way)).set({"network.loss": 0.9}), engine=engine)


def test_what_numpy_allows_is_not_refused():
    assert_as_python(Slips("none"))


@both_engines
def test_a_second_signal_ends_an_endless_loop(engine):
    def press_ctrl_c_again_and_again(share):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2, 0.2)

    scenario = with_own(Slips("endless")).set({"record.every": 1})
    before = signal.signal(signal.SIGVTALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with pytest.raises(sw.Interrupted) as stopped:
            sw.run(scenario, engine=engine, progress=press_ctrl_c_again_and_again)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert stopped.value.run.summary.updates == 6 * 8


class Weighted(sw.Rule):
    layout = sw.Layout()

    def __init__(self, weights):
        self.weights = weights

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta - step_size * len(self.weights * 2) * gradient


def test_the_first_calls_are_run_both_ways_and_a_difference_is_refused_with_both_values():
    """A list is repeated where an array is doubled."""
    with pytest.raises(sw.UserCodeError, match=r"agent 0, agent\.theta has 2 where Python gives 4"):
        fast(with_own(Weighted([1.0, 1.0])), {"population.variance": 0})


def test_an_array_that_is_set_as_a_key_stays_an_array():
    changed = with_own(Weighted(np.ones(1))).set({"agents.algorithm.weights": np.ones(2)})
    assert theta(fast(changed)).tolist() == theta(fast(with_own(Weighted(np.ones(2))))).tolist()


def test_a_masked_array_is_refused():
    with pytest.raises(sw.UserCodeError, match=r"self\.weights is a MaskedArray"):
        fast(with_own(Weighted(np.ma.array([1.0, 9.0], mask=[False, True]))))


class OneNumber(sw.Population):
    dimension = 2

    def sample(self, agent, shift, rng):
        return 1.0

    def gradient(self, theta, sample):
        return theta[0] - sample


class OneDecision(DsgdGd):
    def update(self, agent, inbox, gradient, step_size):
        return gradient[0]


@pytest.mark.parametrize("kind", [OneNumber, OneDecision])
def test_one_number_is_not_spread_over_a_vector(kind):
    for compiled in (True, False):
        assert "returned shape (1,); it must return shape" in str(outcome(kind(), compiled))


class Remembering(sw.Population):
    """Its agents' means follow the shift slowly."""

    def __init__(self, memory):
        if memory is not None:
            self.memory = memory

    memory = np.zeros(6)

    def sample(self, agent, shift, rng):
        self.memory[agent] += 0.01 * (shift[0] + 1 - self.memory[agent])
        return 5 + self.memory[agent]

    def gradient(self, theta, sample):
        return theta - sample

    def scores(self, theta):
        return {"remembered": self.memory[0]}


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("memory", [np.zeros(6), [0.0] * 6, None], ids=["array", "list", "class"])
def test_searches_and_runs_start_from_their_own_copies(memory, compiled):
    population, decision, remembered = Remembering(memory), 0.0, 0.0
    population.compiled = compiled
    for _ in range(12):
        remembered += 0.01 * (0.5 * decision + 1 - remembered)
        decision -= 0.1 * (decision - 5 - remembered)
    summary = sw.run(with_own(population)).summary
    assert summary.theta_mean == pytest.approx([decision]) and summary.remembered == pytest.approx(remembered)
    assert not any(population.memory)


class Forgetful(DsgdGd):
    layout = sw.Layout(message={"payload": sw.VECTOR, "zero": sw.NUMBER, "in_place": 2}, receiver={"last": 3})

    def send(self, agent, outbox):
        for message in outbox:
            message.zero = 0.0
            message.in_place[1] = agent.version
            message.link.last = message.payload


@pytest.mark.parametrize("compiled", [True, False])
def test_a_field_that_is_never_assigned_is_warned_of(compiled):
    rule = Forgetful()
    rule.compiled = compiled
    (warning,) = [text for text in sw.run(with_own(rule)).summary.warnings if "assigned" in text]
    assert warning.startswith("Forgetful.send() never assigned message.payload")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("v = sum(m.payload for m in inbox)", "a generator expression .* a for loop"),
        ("p = 0; p += v", r"a vector is added to a number.*np\.zeros"),
        ("v = np.sort(np.ones((2, 3)), axis=0)[0]", r"sort\(\) takes no `axis`.*each row or column"),
        ("v = agent.rng.normal(v, 1.0)", r"rng\.normal\(\) takes only numbers"),
        ("v = v * RATES['a']", "the global RATES. Make it a number"),
        ("v = v + noise()", "it calls .*in noise: it draws from a global generator"),
    ],
)
def test_a_construct_that_cannot_be_compiled_is_named_with_what_to_write(line, words):
    source = RULE.format(" " * 8 + line) + "def noise():\n    return np.random.normal()"
    rule = defined(source, RATES={"a": 1.0})["Made"]()
    rule.slip = rule.when = 0
    with pytest.raises(sw.UserCodeError, match=f"Made cannot be compiled: <string>, line 6, .*{words}"):
        fast(with_own(rule))


INSTALLED = """
import swaynet as sw
A, B = 1, 11
class Options:
    rate = 0.5
class Installed(sw.Rule):
    layout, options = sw.Layout(), Options()
    def update(self, agent, inbox, gradient, step_size):
        return agent.theta[-1:] * self.options.rate + A / B * (agent.version == 8)
"""
USER = """
import sys, installed, swaynet as sw
from swaynet.primitives import notices
notices.always, installed.A, installed.B = True, int(sys.argv[1]), int(sys.argv[2])
scenario = sw.load("ring").set({"steps": 9, "agents.initial": 0, "agents.algorithm": installed.Installed()})
print(sw.run(scenario, engine="compiled").summary.theta_mean[0])
"""


def test_an_installed_rule_is_compiled_once_for_all_processes_and_again_when_it_changes():
    Path("site-packages").mkdir()
    Path("site-packages/installed.py").write_text(INSTALLED)
    paths = os.pathsep.join(["site-packages", os.environ.get("PYTHONPATH", "")])

    def process(*numbers):
        command = [sys.executable, "-c", USER, *numbers]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return float(done.stdout), "Compiling" in done.stderr

    assert process("1", "11")[0] == pytest.approx(1 / 11)
    assert process("1", "11") == (pytest.approx(1 / 11), False)
    assert process("11", "1")[0] == pytest.approx(11)


def test_other_numba_code_keeps_numbas_typing():
    assert "resolve_setattr" not in vars(cpu_target.typing_context)


ARGUMENTS = {
    "lazy": [(2,)],
    "probing": [(0.5, 2)],
    "local-steps": [(2,)],
    "robust-tracking": [(2.0,)],
    "choco": [(0.5, TopK(2)), (0.5, RandomK(2)), (0.5, Quantize(4))],
}


def test_every_marked_class_is_run_both_ways_below():
    tested = {*RULES.values(), TopK, RandomK, Quantize, Gaussian, Logistic, Pricing}
    tested |= {*ATTACKS.values(), *DEFENCES.values(), *OPTIMIZERS.values()}
    assert tested | {sw.Rule, sw.Population, NoRule} == jit._MARKED  # these never run


@pytest.mark.parametrize("name", RULES)
@pytest.mark.campaign
def test_a_marked_rule_gives_the_same_by_the_full_route(name):
    for arguments in ARGUMENTS.get(name, [()]):
        marked, unmarked = RULES[name](*arguments), type("Unmarked", (RULES[name],), {})(*arguments)
        assert jit.takes_short_route(marked) and not jit.takes_short_route(unmarked)
        assert theta(fast(with_own(marked))).tolist() == theta(fast(with_own(unmarked))).tolist()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_marked_optimizer_gives_the_same_by_the_full_route(name):
    keys = {"weight_decay": 0.1, "clip": 5} | ({"momentum": 0.5, "nesterov": True} if name == "sgd" else {})
    unmarked = type("Unmarked", (OPTIMIZERS[name],), {})(**keys)
    assert not jit.takes_short_route(unmarked)
    runs = [
        fast("ring", {"steps": 20, "agents.optimizer": one}) for one in ({"kind": name, **keys}, unmarked)
    ]
    np.testing.assert_allclose(*map(theta, runs), rtol=1e-12)


def test_marked_attacks_and_defences_give_the_same_by_the_full_route(monkeypatch):
    pairs = zip(lying.ATTACKS, [*lying.defences(1), None], strict=True)
    scenarios = [
        lying.seven(0, {"faults": [lying.lie(2, one)], "agents.defence": other}) for one, other in pairs
    ]
    assert [attack["kind"] for attack in lying.ATTACKS] == list(ATTACKS)
    assert {defence["kind"] for defence in lying.defences(1)} == set(DEFENCES)
    marked = [theta(fast(scenario)) for scenario in scenarios]
    monkeypatch.setattr(jit, "_MARKED", jit._MARKED - {*ATTACKS.values(), *DEFENCES.values()})
    np.testing.assert_allclose([theta(fast(scenario)) for scenario in scenarios], marked, rtol=1e-12)


@pytest.mark.parametrize("population", [{"mean": 3.0}, {"kind": "leaf", "dimension": 4, "rows": 12}])
def test_a_marked_population_gives_the_same_by_the_full_route(population, monkeypatch):
    scenario = SCENARIO.set({"population": population | {"memory": 0.5}, "agents.batch": 6})
    marked = theta(fast(scenario))
    monkeypatch.setattr(jit, "_MARKED", jit._MARKED - {Gaussian, Logistic})
    np.testing.assert_allclose(theta(fast(scenario)), marked, rtol=1e-12)


def test_a_marked_rule_that_holds_a_users_object_or_function_takes_the_full_route():
    replaced = DsgdGd()
    replaced.payload = lambda agent, neighbour: agent.theta[::-1]
    assert not jit.takes_short_route(replaced)
    assert not jit.takes_short_route(Choco(0.5, type("Mine", (TopK,), {})(1)))
