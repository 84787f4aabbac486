"""Users' rules and populations, compiled."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import swaynet as sw
from rough import rough_scenario
from support import ROOT, alike, both_engines, events, fast, random_scenario, small, theta

Momentum = runpy.run_path(str(ROOT / "examples/momentum.py"))["Momentum"]
SCALE = 1.0


def uncompiled(instance):
    instance.compiled = False
    return instance


def with_rule(rule, scenario=None):
    return (scenario or small()).set({"agents.algorithm": rule})


@pytest.mark.parametrize("seed", range(6))
def test_momentum_of_zero_is_dsgd_gd(seed):
    scenario = random_scenario(seed)
    assert (
        fast(with_rule(Momentum(0.0), scenario)).summary.theta
        == fast(with_rule("dsgd-gd", scenario)).summary.theta
    )


class Everything(sw.Rule):
    """Uses each part of the seam, with a helper method and a helper function."""

    layout = sw.Layout(
        agent={"seen": sw.NUMBER, "recent": 3},
        sender={"total": sw.VECTOR},
        receiver={"count": sw.NUMBER},
        message={"payload": sw.VECTOR, "stamp": 2},
        reads="every",
        most_receivers=9,
    )

    def __init__(self, weights=(0.5, 0.25), style="noisy"):
        self.weights, self.style, self._size = weights, style, 0.01

    def start(self, agent):
        agent.recent = agent.index + agent.rng.random()

    def send(self, agent, outbox):
        for message in outbox:
            message.link.count += 1
            message.payload, message.stamp[-1], message.bits = agent.theta, message.receiver, 10.5
            if agent.rng.random() < 0.2:
                message.withhold()

    def noise(self, agent):
        return self._size * agent.rng.normal(0.0, 1.0) if self.style == "noisy" else 0.0

    def update(self, agent, inbox, gradient, step_size):
        for message in inbox:
            if message.stamp[0] or message.stamp[1] != agent.index or message.link.index != message.sender:
                raise ValueError("it was meant for another")
            message.link.total += message.payload
        agent.seen += len(inbox)
        agent.recent = agent.recent[::-1]
        extra = agent.recent[0] + agent.time + agent.version
        for sender in agent.senders:
            extra += sender.weight * sender.total[0]
        for receiver in agent.receivers:
            extra += receiver.count
        return (
            agent.theta
            + self.weights[0] * inbox.pull()
            - step_size * clipped(gradient)
            + self.noise(agent)
            + 1e-6 * extra
        )

    def report(self, agents):
        return {"messages_seen": agents.seen.sum()}


def clipped(vector):
    return np.minimum(vector, 5.0) * SCALE


@pytest.mark.parametrize("seed", range(8))
def test_compiled_and_python_give_the_same_run_on_both_engines(seed):
    scenario = rough_scenario(seed).set({"population.dimension": 3})
    runs = [fast(with_rule(Everything(), scenario))]
    runs += [sw.run(with_rule(rule, scenario)) for rule in (Everything(), uncompiled(Everything()))]
    for run in runs:
        np.testing.assert_allclose(theta(run), theta(runs[0]), rtol=1e-12)
        assert run.summary.messages == runs[0].summary.messages
        seen = run.links["used"].filter(~run.agents["crashed"].gather(run.links["receiver"])).sum()
        assert run.summary.messages_seen == seen == run.metrics["messages_seen"][-1]
    if scenario.get("network.model_size") is None:
        assert set(events(runs[0], "send").filter(tries=1)["bits"]) <= {11}


class Scaled(sw.Rule):
    layout = sw.Layout()

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta - step_size * clipped(gradient)


def test_a_changed_global_is_compiled_again(monkeypatch):
    first = theta(fast(with_rule(Scaled()), {"steps": 1}))
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert theta(fast(with_rule(Scaled()), {"steps": 1})).tolist() == (2 * first).tolist()


class Holder(sw.Rule):
    layout = sw.Layout()

    def __init__(self, shape, clip=None):
        self.shape, self.clip, self.options = shape, clip, SimpleNamespace(rate=2.0)

    @staticmethod
    def halved(vector):
        return vector / 2

    def update(self, agent, inbox, gradient, step_size):
        if self.clip is not None:
            gradient = np.maximum(gradient, -self.clip)
        return self.options.rate * self.halved(self.shape(gradient)) if not inbox else agent.theta


def test_a_rule_may_hold_functions_objects_and_none():
    def first_step(*arguments):
        return theta(fast(with_rule(Holder(*arguments)), {"steps": 1, "network.loss": 1}))[0, 0]

    assert [first_step(lambda g: 3 * g), first_step(lambda g: 5 * g, 1.0), first_step(np.sign)] == [
        -12,
        -5,
        -1,
    ]


class Derived(Momentum):
    def __init__(self, half_life):
        super().__init__(0.5 ** (1 / half_life))


def test_parameters_are_keys_and_sweep_columns():
    rule = Derived(1)
    rule.send_every = 2
    changed = with_rule(rule).set({"agents.algorithm.half_life": 0.5})
    model = changed.get("agents.algorithm.model")
    assert (model.beta, model.send_every, rule.beta) == (0.25, 2, 0.5)
    assert with_rule(rule).get("agents.algorithm.beta") == 0.5
    with pytest.raises(sw.InputError, match=r"agents\.algorithm\.bet: .*Did you mean 'beta'"):
        with_rule(rule).set({"agents.algorithm.bet": 1})
    with pytest.raises(sw.InputError, match=r"half_life: Derived refuses it: ZeroDivisionError"):
        with_rule(rule).set({"agents.algorithm.half_life": 0})
    study = sw.sweep(with_rule(Momentum(0.9)), {"agents.algorithm.beta": [0.0, 0.5]}, workers=1).results
    assert study["engine"].to_list() == ["compiled"] * 2
    assert study.sort("agents.algorithm.beta")["gap"][0] == fast(small()).summary.gap


class Generator(Scaled):
    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + sum(message.payload for message in inbox)


class Undeclared(Scaled):
    def update(self, agent, inbox, gradient, step_size):
        step = step_size * gradient
        agent.speed = step
        return agent.theta - step


class HoldsADict(Scaled):
    def __init__(self):
        self.options = {"rate": 1}

    def update(self, agent, inbox, gradient, step_size):
        step = step_size * gradient
        return agent.theta - self.options["rate"] * step


class Counts(Scaled):
    calls = 0

    def update(self, agent, inbox, gradient, step_size):
        step = step_size * gradient
        self.calls += 1
        return agent.theta - step


class Unseeded(Scaled):
    def update(self, agent, inbox, gradient, step_size):
        step = step_size * gradient
        return agent.theta - step + np.random.normal()  # noqa: NPY002


class ReturnsNothing(Scaled):
    def update(self, agent, inbox, gradient, step_size):
        agent.theta -= gradient


@pytest.mark.parametrize(
    ("rule", "lines", "words"),
    [
        (Generator, (0, 1), ""),
        (Undeclared, (2,), "no 'speed'"),
        (HoldsADict, (2,), "self.options"),
        (Counts, (2,), "'calls' is constant"),
        (Unseeded, (2,), "global generator"),
        (ReturnsNothing, (0,), "given none"),
    ],
)
def test_what_cannot_be_compiled_is_named_by_file_and_line(rule, lines, words, tmp_path):
    places = "|".join(str(rule.update.__code__.co_firstlineno + line) for line in lines)
    with pytest.raises(
        sw.UserCodeError, match=rf"test_own_code\.py, line ({places}),.*{words}.*compiled = False"
    ):
        fast(with_rule(rule()), out=tmp_path / "run")
    assert not list(tmp_path.glob("run/*.json"))


class Strays(Scaled):
    def __init__(self, way):
        self.way = way

    def update(self, agent, inbox, gradient, step_size):
        way = self.way if agent.index == 2 and agent.version == 4 else 0
        if way == 1:
            gradient[7] = 1.0
        if way == 2:
            gradient[0] = inbox[5].weight
        if way == 3:
            gradient[0] = inbox.pull_at(9)
        return np.zeros(2) if way == 4 else agent.theta - step_size * gradient


@both_engines
@pytest.mark.parametrize("way", [1, 2, 3, 4])
def test_every_index_is_checked(way, engine):
    with pytest.raises(sw.UserCodeError, match=r"Strays failed for agent 2 at step 5: (Index|Value)Error"):
        sw.run(with_rule(Strays(way)), "run", engine=engine)
    run = sw.open_run("run")
    assert run.summary.status == "interrupted" and len(events(run, "update")) == run.summary.updates >= 24


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sw.Layout(agent={"theta": 1}), "taken"),
        (lambda: sw.Layout(message={"weight": 1}), "taken"),
        (lambda: sw.Layout(agent={"deploy": 1}), "taken"),
        (lambda: fast(with_rule(type("R", (Scaled,), {"layout": "ring"})())), "R.layout"),
        (lambda: fast(with_rule(type("R", (Scaled,), {"seeks": "Optimal"})())), "R.seeks.*'optimum'"),
        (lambda: fast(with_rule(type("R", (Scaled,), {"needs": "nothing"})())), "R.needs.*sw.Need"),
        (lambda: fast(with_rule(type("R", (Scaled,), {"requires": ["loss"]})())), "R.requires"),
        (lambda: fast(with_rule(type("R", (Plain,), {"send": print})())), "R.send.*layout"),
        (lambda: fast(with_rule(sw.Rule())), "update"),
        (lambda: fast(with_population(type("P", (Laplace,), {"loss": 0.3})())), "P.loss"),
        (lambda: sw.Layout(agent={"v": 0}), "sw.VECTOR"),
        (lambda: sw.Layout(agent=["v"]), "Give a dict"),
        (lambda: sw.Layout(reads="all"), "every"),
        (lambda: fast(with_rule(type("R", (Scaled,), {"send_every": -1})())), "R.send_every"),
        (lambda: fast(with_rule(type("R", (Scaled,), {"send_every": 2.0})())), "R.send_every"),
        (lambda: fast(with_rule(type("R", (Scaled,), {"layout": sw.Layout(message={"x": 1})})())), "send"),
        (lambda: fast(with_population(type("P", (Laplace,), {"dimension": 0})())), "P.dimension"),
        (lambda: fast(with_population(type("P", (Laplace,), {"dimension": 2.0})())), "P.dimension"),
        (lambda: fast(with_population(sw.Population())), "sample"),
    ],
)
def test_a_wrong_declaration_is_refused(make, words):
    with pytest.raises(sw.InputError, match=words):
        make()


class Plain(sw.Rule):
    def update(self, agent, inbox, gradient, step_size):
        pull = sum(message.weight * (message.payload - agent.theta) for message in inbox)
        return agent.theta + pull - step_size * gradient


class Laplace(sw.Population):
    compiled = True
    dimension = np.int64(2)

    def __init__(self, centres=(1.0, 2.0, 3.0, 4.0, 5.0, 6.0)):
        self.centres = centres

    def sample(self, agent, shift, rng):
        shift += self.centres[agent] + rng.integers(0, 3) - 1
        return shift + rng.laplace(0.0, 1.0, 2)

    def gradient(self, theta, sample):
        theta -= sample
        return theta

    def scores(self, theta):
        return {"first": theta[0]}

    def stable_point(self, gains):
        return [np.mean(self.centres) / (1 - gains.mean())] * 2


def with_population(model, changes=None):
    return alike({"population": {"kind": "custom", "model": model, "sensitivity": 0.5}, **(changes or {})})


@pytest.mark.parametrize("rule", ["dsgd-gd", Plain()])
def test_a_compiled_population_draws_what_the_plain_one_does(rule):
    changes = {"agents.batch": 3, "agents.algorithm": rule}
    plain, compiled = (
        sw.run(with_population(model, changes)) for model in (uncompiled(Laplace()), Laplace())
    )
    np.testing.assert_allclose(theta(compiled), theta(plain), rtol=1e-12)
    assert compiled.summary.stable_point == [7, 7] and not compiled.summary.gap_unresolved
    assert compiled.metrics["first"].to_list() == [mean[0] for mean in compiled.metrics["theta_mean"]]


def test_a_populations_scores_and_parameters_reach_a_sweep():
    scenario = with_population(Laplace(), {"steps": 2000, "agents.step_size": 0.02})
    results = sw.sweep(scenario, {"population.centres": [[1.0] * 6, [3.0] * 6]}, workers=1).results
    assert sorted(results["first"]) == pytest.approx([2, 6], abs=0.4) and set(results["engine"]) == {
        "compiled"
    }


def scoring(scores):
    return with_population(uncompiled(type("P", (Laplace,), {"scores": scores})()))


def test_scores_that_fail_cost_a_warning():
    for scores, words in ((lambda self, theta: {"a b": 1}, "'a b'"), (lambda self, theta: 1 / 0, "ZeroDiv")):
        summary = sw.run(scoring(scores)).summary
        assert summary.status == "finished" and words in summary.warnings[-1]


@pytest.mark.parametrize("name", ["gap", "risk", "optimum", "nash_gap", "seeks", "liars", "time", "status"])
def test_a_number_whose_name_is_taken_is_refused_before_the_run(name, tmp_path):
    reporting = type(
        "R", (Plain,), {"layout": sw.Layout(), "compiled": False, "report": lambda *_: {name: 1}}
    )
    for scenario, method in (
        (scoring(lambda *_: {name: 1}), "P.scores"),
        (with_rule(reporting()), "R.report"),
    ):
        with pytest.raises(sw.InputError, match=f"{method}.*'{name}'.*'my_{name}'"):
            sw.run(scenario, "run")
        assert not (tmp_path / "run").exists()


def test_a_taken_name_that_appears_late_displaces_nothing_and_costs_a_warning():
    late = sw.run(scoring(lambda self, theta: {"test_accuracy": 0.5} | ({"gap": -1} if theta[0] else {})))
    assert late.metrics["gap"].equals(sw.run(scoring(lambda self: {})).metrics["gap"])
    assert late.summary.test_accuracy == 0.5 and "'my_gap'" in late.summary.warnings[-1]


class Noisy(sw.Population):
    def __init__(self, skip):
        self.skip = skip

    def sample(self, agent, shift, rng):
        return 5.0 + agent + shift + 20 * rng.normal(size=self.skip + 1)[-1]

    def gradient(self, theta, sample):
        return theta - sample


def test_an_estimated_stable_point_has_its_standard_error():
    """The estimate is a mean of 4,002 samples of deviation 20, divided by 1 − 0.5."""
    summaries = [
        sw.run(with_population(Noisy(skip), {"steps": 1, "agents.initial": 15})).summary for skip in range(3)
    ]
    for summary in summaries:
        assert summary.stable_point_error == pytest.approx(20 / np.sqrt(4002) / 0.5, rel=0.05)
        assert abs(summary.stable_point[0] - 15) < 4 * summary.stable_point_error
        assert summary.gap_unresolved == (np.sqrt(summary.gap) < 2 * summary.stable_point_error)
    assert any(summary.gap_unresolved for summary in summaries)
    assert not sw.run(with_population(Noisy(0), {"steps": 1})).summary.gap_unresolved


class Quantile(sw.Population):
    """Its gradient jumps, so a sample average is a staircase."""

    scales = np.array([1.0, 2.0, 3.0, 6.0])

    def sample(self, agent, shift, rng):
        return rng.exponential(self.scales[agent]) + shift[0]

    def gradient(self, theta, sample):
        return (theta > sample) - 0.8


def test_an_estimated_stable_point_has_about_the_standard_error_of_a_quantile():
    population = {"kind": "custom", "model": Quantile(), "sensitivity": 0.3}
    summary = sw.run({"steps": 2, "population": population, "agents": {"count": 4, "step_size": 0.1}}).summary
    tails = np.exp(-0.7 * summary.stable_point[0] / Quantile.scales)
    exact = np.sqrt(np.mean(tails * (1 - tails)) / 4000) / (0.7 * np.mean(tails / Quantile.scales))
    assert summary.stable_point_error == pytest.approx(exact, rel=0.25)


def test_a_rule_without_a_layout_is_told_that_pull_needs_one():
    class Forgetful(sw.Rule):
        def update(self, agent, inbox, gradient, step_size):
            return agent.theta + inbox.pull()

    with pytest.raises(sw.UserCodeError, match=r"'pull'.*`layout`"):
        sw.run(small({"agents.algorithm": Forgetful()}))
