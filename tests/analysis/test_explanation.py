import shutil
from pathlib import Path

import numpy as np
import pytest

import swaynet as sw
from support import fast, small

LOPSIDED = sw.load("lopsided-loss")
NO_LOSS = {"network.links": None}
SLOW = {
    **NO_LOSS,
    "agents.compute_time": [1, 1, 1, 3, 3, 3],
    "steps": None,
    "until": 80_000,
    "agents.on_missing": "reuse",
}
EQUAL = (1 / 6, 1 / 6)
SHORT = LOPSIDED.set({**NO_LOSS, "steps": 8000})
SPLIT = {"kind": "partition", "groups": [[0, 1, 2], [3, 4, 5]], "at": 100}


def kinds(explained):
    return [finding.kind for finding in explained.details]


@pytest.mark.parametrize(
    ("changes", "landing", "say", "pace", "first"),
    [
        ({}, 68.3, (0.095, 0.238), 1, "biased"),
        ({"agents.on_missing": "reuse"}, 33.37, EQUAL, 0.67, "slowed"),
        (NO_LOSS, 33.37, EQUAL, 1, "healthy"),
        ({**NO_LOSS, "network.loss": 0.3}, 33.3, EQUAL, 1, "healthy"),
        ({**NO_LOSS, "network.delay": 5}, 33.38, EQUAL, 0.27, "slowed"),
        (SLOW, 77.97, (0.085, 0.248), 1.05, "biased"),
        ({**SLOW, "agents.step_size.clock": "time"}, 33.36, EQUAL, 0.80, "healthy"),
        ({"population.sensitivity": [0.4] * 3 + [1.4] * 3}, None, (0.095, 0.238), 1, "unstable-by-network"),
    ],
)
def test_reference_table(changes, landing, say, pace, first):
    run = fast(LOPSIDED, changes)
    explained = sw.explain(run)
    assert explained.say == pytest.approx(np.repeat(say, 3), abs=0.01)
    assert explained.pace == pytest.approx(pace, abs=0.02) and kinds(explained) == [first]
    if landing is None:
        assert explained.predicted_point is None and explained.effective_sensitivity == pytest.approx(
            1.11, abs=0.01
        )
    else:
        assert run.summary.theta_mean == pytest.approx([landing], rel=0.02)
        limit = {77.97: 80}.get(landing, landing)  # own clocks: say tends to (1, 1, 1, 3, 3, 3) / 12
        assert explained.predicted_point == pytest.approx([limit], rel=0.02)
    if first in ("biased", "unstable-by-network"):
        cured = fast(run.scenario, explained.details[0].remedy).summary
        assert cured.theta_mean == pytest.approx(cured.stable_point, rel=0.02)


@pytest.mark.parametrize(
    "scenario", [sw.load("ring"), LOPSIDED.set({**NO_LOSS, "network.loss": 0.3})], ids=["ring", "even loss"]
)
@pytest.mark.campaign
def test_no_false_alarm_over_twenty_seeds(scenario):
    runs = (fast(scenario, {"seed": seed, "record.events": "off"}) for seed in range(20))
    assert [kinds(sw.explain(run)) for run in runs] == [["healthy", "no-log"]] * 20


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"steps": 100}, "on-its-way", "too small"),
        ({"steps": 20, "agents.step_size": 0.005}, "on-its-way", "too small"),
        ({"agents.step_size": 0.05}, "offset", "too large"),
        ({"network.delay": 5, "agents.mode": "sync"}, "slowed", "waiting"),
        ({"network.links": [{"receiver": [3, 4, 5], "loss": 0.6}]}, "biased", "71.4% of the influence"),
        (
            {"agents.compute_time": [1, 1, 1, 1, 1, 4], "agents.step_size": 0.003},
            "biased",
            "slow computing of agent 5",
        ),
        (
            {
                "agents.on_missing": "reuse",
                "agents.reuse_for": 1e6,
                "faults": [{"kind": "cut", "edges": [[0, 1]], "at": 5}],
            },
            "held",
            "0→1",
        ),
        ({"population.sensitivity": 1.05}, "unstable", "1.05"),
        ({"agents.step_size": 1.5}, "unstable", "overshoots"),
        (
            {"agents.step_size": 0.3, "population.sensitivity": [0, 0, 0, 1.8, 1.8, 1.8]},
            "unstable-by-network",
            "mixes too slowly",
        ),
        ({"faults": [SPLIT]}, "cut", "agents 3, 4, 5 cut off"),
        ({"faults": [{"kind": "crash", "agents": list(range(6)), "at": 9}]}, "stalled", "crashed for good"),
        (
            {"agents.algorithm": "tracking", "network.links": [{"receiver": 3, "loss": 0.6}]},
            "rule-broken",
            "loss",
        ),
    ],
)
def test_each_kind_is_told_apart_and_its_remedy_removes_it(changes, kind, words):
    run = fast(SHORT, changes)
    finding = sw.explain(run).details[0]
    assert finding.kind == kind and words in finding.text
    assert finding.remedy
    after = sw.explain(fast(run.scenario, finding.remedy)).details
    assert not any(one.kind == kind and words in one.text for one in after) and (
        kind == "slowed" or kind not in [one.kind for one in after]
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"faults": [{"kind": "cut", "edges": [[0, 1]], "at": 5}]},
        {"network.links.1": {"sender": 2, "receiver": 3, "loss": 1.0}},
        {"network.schedule": {"kind": "b-connected", "b": 2}, "network.reweight": True},
    ],
)
def test_a_remedy_that_would_do_harm_is_not_offered(changes):
    run = fast(LOPSIDED, {"steps": 8000, **changes})
    finding = sw.explain(run).details[0]
    assert finding.kind == "biased"
    assert fast(run.scenario, finding.remedy).summary.error <= run.summary.error


def test_a_logistic_runs_predicted_point_is_where_it_lands():
    population = {"kind": "leaf", "dimension": 3, "ridge": 0.05, "sensitivity": 0.1, "heterogeneity": 0.5}
    run = fast(
        LOPSIDED, {"population": population, "agents.batch": 16, "network.links.0.loss": 0.85, "seed": 1}
    )
    explained, landed = sw.explain(run), np.array(run.summary.theta_mean)
    assert kinds(explained)[0] == "biased"
    assert np.linalg.norm(explained.predicted_point - landed) < 0.2 * np.linalg.norm(
        explained.stable_point - landed
    )


def test_without_a_log_it_finds_the_same_cause_and_says_how_to_get_the_rest():
    explained = sw.explain(fast(LOPSIDED, {"record.events": "off"}))
    assert explained.say is None and explained.predicted_point == pytest.approx([68.3], rel=0.01)
    assert explained.causes[0].key == "network.links.0" and "--set record.events=all" in explained.findings[1]
    assert kinds(sw.explain(fast(SHORT, {"record.events": "off", "faults": [SPLIT]}))) == ["cut", "no-log"]


@pytest.mark.parametrize(
    "rule",
    ["tracking", "blind", "isolated", {"kind": "lazy", "every": 2}, {"kind": "local-steps", "every": 2}],
    ids=str,
)
def test_other_rules_never_get_the_default_rules_answer(rule):
    explained = sw.explain(fast(small({"agents.algorithm": rule})))
    assert "other-rule" in kinds(explained)
    assert (
        explained.say
        is explained.pace
        is explained.effective_sensitivity
        is explained.predicted_point
        is None
    )


def test_a_run_whose_input_is_gone_still_gets_say_and_pace():
    Path("data").mkdir()
    Path("data/rows.csv").write_text("1,0\n2,1\n3,0\n4,1\n" * 5)
    run = fast(small({"population": {"kind": "logistic", "file": "data/rows.csv"}}), out="run")
    shutil.rmtree("data")
    assert sw.explain(run).pace == pytest.approx(1) and "no-prediction" in kinds(sw.explain("run"))


def test_a_run_that_was_killed_before_its_second_summary_is_not_said_to_have_made_no_update(monkeypatch):
    monkeypatch.setattr("swaynet.records.buffer._PART_ROWS", 97)
    sim = sw.Simulation(sw.load("lopsided-loss"), "killed")
    sim.advance(300)
    assert sw.open_run("killed").summary.updates == 0 and len(sw.open_run("killed").events.collect())
    text = " ".join(sw.explain("killed").findings)
    assert "summary lags its log" in text and "no update" not in text


def test_a_run_that_ends_with_all_agents_down_is_not_said_to_lack_a_stable_point():
    crash = {"kind": "crash", "agents": list(range(6)), "at": 10, "until": 100}
    verdict = sw.explain(fast(small({"until": 30, "faults": [crash]})), budget=0).verdict
    assert "down" in verdict and "stable point" not in verdict
