"""`explain` by the user's goal or metric, on the user's own code; and `check` by a real run."""

import re
import shlex

import numpy as np
import pytest

import swaynet as sw
from rough import rough_scenario
from support import ROOT, alike, fast, random_scenario, small
from swaynet.evaluation import time_budget
from swaynet.scenarios.assignments import parse_assignment

CASES = sorted((ROOT / "tests/analysis/misjudged").glob("*.toml"))
LOPSIDED = sw.load("lopsided-loss").set({"steps": 3000, "record.events": "off"})
CLEAN = sw.load(ROOT / "tests/analysis/cases/early-outage.toml").set({"faults": [], "until": 2000})
FACTOR = 1.0


def options(text):
    """The changes that a shell would make of the options in a printed line."""
    return dict(parse_assignment(word) for word in shlex.split(text[text.index("--set") :])[1::2])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_each_case_gets_what_its_first_lines_say(case):
    said, run = case.read_text().splitlines()[1], fast(case)
    found = sw.explain(run)
    assert not found.healthy and str(found).startswith("Not healthy")
    if first := re.search(r"first cause is (.+?)\.( |$)", said):
        assert found.causes[0].key in first[1].split(" or ") and len(found.causes) == 1
    cured = fast(case, found.details[0].remedy).summary
    assert cured[found.measure] == found.details[0].tried.value
    if "within 5%" in said:
        assert np.sqrt(cured.error) < 0.05 * np.linalg.norm(cured.stable_point)


@pytest.mark.parametrize("seed", range(18))
def test_every_printed_option_and_every_change_gives_the_quoted_figure(seed):
    scenario = (random_scenario, rough_scenario)[seed % 2](seed)
    scenario = scenario.set({"record.events": ("all", "faults", "off")[seed % 3]})
    run = fast(scenario)
    halved = f"consensus_error<={(run.summary.consensus_error or 1) / 2}"
    found = sw.explain(run, budget=10, **[{}, {"goal": halved}, {"metric": "gap"}][seed // 2 % 3])
    assert found.value == run.summary[found.measure] or run.summary.status == "diverged"
    assert found.say is None or sum(found.say) == pytest.approx(1)
    claims = [(cause.change, found.measure, cause.value_without) for cause in found.causes]
    claims += [(one.remedy, found.measure, one.tried.value) for one in found.details if one.remedy]
    claims += [(row.change, name, value) for row in found.table for name, value in row.numbers.items()]
    for change in (options(line) for line in found.advice if "--set" in line):
        row = next(row for row in found.table if row.change == change)
        claims.append((change, found.measure, row.numbers[found.measure]))
    for change, name, value in claims:
        summary = fast(scenario.set({"record.events": "off"}), change).summary
        assert (None if summary.status == "diverged" else summary[name]) == value


def test_a_goal_decides_what_is_healthy_and_a_repair_is_offered_where_no_setting_meets_it(command):
    fast(ROOT / "tests/analysis/misjudged/cut-off.toml", {"record.events": "off"}, out="run")
    found = command("explain", "run", "--goal", "worst_gap<=1", "--json").json
    assert (found["healthy"], found["goal_met"], found["measure"]) == (False, False, "worst_gap")
    assert found["value"] == pytest.approx(25, rel=0.05) and found["details"][0]["is_repair"]
    assert found["verdict"].endswith("The worst agent is 5.") and "Repair the cut" in found["advice"][0]
    met = sw.explain("run", goal=["worst_gap<=30", "dropped>=1"])
    assert (met.healthy, met.goal_met, met.causes, met.reruns.count) == (True, True, [], 0)


def test_a_goal_on_time_finds_what_makes_the_run_long():
    slow = CLEAN.set({"until": None, "steps": 300, "agents.mode": "sync", "network.delay": 4})
    found = sw.explain(fast(slow), goal="time<=400")
    assert found.causes[0].key == "network.delay" and found.causes[0].value_without == pytest.approx(300)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--goal", "gap<1"], "Write a metric"),
        (["--goal", "worst_gaps<=1"], "worst_gap"),
        (["--metric", "accuracy"], "no 'accuracy'"),
        (["--metric", "gap", "--goal", "gap<=1"], "not both"),
    ],
)
def test_a_bad_measure_gets_one_message(command, arguments, words):
    fast(small(), out="run")
    result = command("explain", "run", *arguments)
    assert result.status == 2 and words in result.err


def test_a_run_that_ends_in_parts_is_not_healthy_even_if_all_is_at_the_stable_point():
    cut = {"kind": "cut", "edges": [[0, 1], [0, 5]], "at": 5}
    found = sw.explain(fast(alike({"steps": 600, "faults": [cut]})))
    assert found.error < 1e-9 and not found.healthy
    assert (found.causes[0].key, found.details[0].kind) == ("faults.0", "cut")


def test_a_spell_far_off_in_mid_run_is_mentioned_with_its_cause():
    split = {"kind": "partition", "groups": [[0, 1, 2, 3], [4, 5, 6, 7]], "at": 1500, "until": 2500}
    found = sw.explain(fast(CLEAN, {"until": 20_000, "faults": [split], "record.events": "off"}))
    assert found.healthy and re.search(r"\(faults.0\).* time 2,?500", str(found))


def test_many_faults_on_one_link_are_one_suspect():
    spells = [
        {"kind": "degrade", "receiver": 7, "loss": 0.9, "at": at, "until": at + 90}
        for at in range(0, 2001, 100)
    ]
    found = sw.explain(fast(CLEAN, {"faults": spells}))
    (cause,) = found.causes
    assert "21 times" in cause.title and CLEAN.set({"faults": spells}).set(cause.change).get("faults") == []


def test_bandwidth_and_model_size_are_one_cause():
    changes = {"network.model_size": 32e6, "network.bandwidth": 1e7, "agents.mode": "sync"}
    (cause,) = sw.explain(fast(CLEAN, changes)).causes
    assert (cause.key, cause.acts_with) == ("network.bandwidth", ["network.model_size"])


class Plain(sw.Rule):
    layout = sw.Layout()
    compiled = False

    def __init__(self, pull=1.0):
        self.pull = pull

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + self.pull * inbox.pull() - FACTOR * step_size * gradient


OWN = LOPSIDED.set({"agents.algorithm": Plain(), "steps": 400, "agents.step_size": 0.05})


def test_a_users_rule_is_rerun_from_memory_or_from_the_scenario_that_is_handed_over():
    run = sw.run(OWN, "run")
    assert sw.explain(run).causes[0].key == "network.links.0" and sw.replay(run).agrees
    stored = sw.explain("run")
    assert not stored.causes and stored.details[0].kind == "untested" and "scenario=" in str(stored)
    assert sw.explain("run", scenario=OWN).causes[0].key == "network.links.0"
    assert sw.replay("run", scenario=OWN).agrees
    assert "Cause: the loss" in sw.report("run", "run.html", scenario=OWN).read_text(encoding="utf-8")


def test_a_scenario_or_code_that_differs_from_the_runs_is_not_taken_for_it(monkeypatch):
    sw.run(OWN, "run")
    for key, value in (("seed", 5), ("agents.algorithm.pull", 0.5)):
        with pytest.raises(sw.InputError, match=f"scenario: {key[:16]}"):
            sw.explain("run", scenario=OWN.set({key: value}))
    monkeypatch.setitem(globals(), "FACTOR", 2.0)
    found = sw.explain("run", scenario=OWN)
    assert not found.causes and "gives other results" in str(found)


class Seller(sw.Population):
    def __init__(self):
        self.calls = np.zeros(1)

    def sample(self, agent, shift, rng):
        self.calls += 1
        return 10.0 * agent

    def gradient(self, theta, sample):
        return theta - sample

    def scores(self, theta):
        return {"profit": 1000 - (theta[0] - 25) ** 2 * 10}


class Drifter(Seller):
    def gradient(self, theta, sample):
        return np.ones(1)


def test_a_users_score_is_asked_for_and_then_judges_the_run():
    seller = Seller()
    scenario = OWN.set({"population": seller, "agents.algorithm": "dsgd-gd"})
    run = sw.run(scenario.set({"population": Drifter()}))
    assert re.search(r"Cannot tell.*`metric`.*profit", str(sw.explain(run)), re.DOTALL)
    found = sw.explain(sw.run(scenario), metric="max:profit")
    assert (found.measure, found.causes[0].key) == ("profit", "network.links.0") and not seller.calls.any()
    assert found.causes[0].value_without == pytest.approx(1000, abs=1) and found.value < 900


def test_costly_reruns_are_announced_and_made_side_by_side_with_the_same_answer(monkeypatch):
    run = fast(LOPSIDED, {"network.delay": 0.3, "network.dropout": 0.1})
    usual, told, shares = sw.explain(run), [], []
    monkeypatch.setattr(time_budget, "_COSTLY", 0)
    monkeypatch.setattr(time_budget, "cpu_count", lambda: 2)
    found = sw.explain(run, on_estimate=told.append, progress=shares.append)
    assert str(found) == str(usual) and found.reruns.count >= usual.reruns.count
    assert len(told) == 1 and "3 suspects" in told[0] and 0 < max(shares) <= 1


@pytest.mark.parametrize(
    "changes",
    [
        {"agents.algorithm": "robust-tracking"},
        {"faults": [{"kind": "cut", "edges": [[0, 1], [2, 3]], "at": 500, "until": 900, "every": 1000}]},
        {"population.memory": 0.999},
        {"agents.algorithm": Plain(), "steps": 100},
    ],
)
def test_check_runs_what_it_cannot_forecast(changes):
    scenario = LOPSIDED.set(changes)
    trial, summary = sw.check(scenario).trial, sw.run(scenario).summary
    assert (trial.share, trial.theta_mean, trial.metrics["error"]) == (1, summary.theta_mean, summary.error)


def test_check_says_how_far_a_run_got_that_does_not_fit_its_budget(command):
    long = ["--set", "agents.algorithm=robust-tracking", "--set", "steps=1e9"]
    cut = command("check", "ring", *long, "--budget", 0.05, "--json")
    assert 0 < cut.json["trial"]["share"] < 1 and "--budget" in cut.err
    assert command("check", "ring", *long, "--budget", 0, "--json").json["trial"] is None
    assert sw.check("ring").trial is None


def test_a_rule_is_judged_by_the_point_that_it_seeks():
    probing = sw.explain(sw.run("pricing", engine="compiled"))
    assert probing.healthy and probing.measure == "optimum_error" and "off the optimum" in probing.verdict
    deaf = sw.load("pricing").set({"network.links": [{"receiver": [0, 1], "loss": 1.0}]})
    found = sw.explain(sw.run(deaf, engine="compiled"))
    assert not found.healthy and found.causes[0].key == "network.links.0"
    assert found.causes[0].value_without == probing.table[0].numbers[found.measure]
    stable = sw.explain(sw.run(sw.load("pricing").set({"agents.algorithm": "dsgd-gd"}), engine="compiled"))
    assert "off the stable point" in stable.verdict


def test_a_seller_whose_demand_does_not_fall_has_no_stable_point():
    changes = {"agents.algorithm": "dsgd-gd", "population.sensitivity": 0.2, "population.ridge": 0.1}
    found = sw.explain(sw.run(sw.load("pricing").set(changes), engine="compiled"))
    assert found.details[0].kind == "unstable" and "must be below 0.1" in found.details[0].text
