import json
import runpy
from pathlib import Path

import pytest

import swaynet as sw
from support import ROOT, fast
from swaynet.evaluation import time_budget

CASES = sorted((ROOT / "tests" / "analysis" / "cases").glob("*.toml"))
CLEAN = sw.load(CASES[0]).set({"faults": [], "record.events": "off"})
KINDS = {
    "ended-crash": "recovering",
    "healed-partition": "recovering",
    "late-joiners": "recovering",
    "long-timeout": "timeouts",
    "short-timeout": "timeouts",
    "straggler": "straggler",
    "early-outage": "healthy",
    "healthy": "healthy",
}


def keys(explained):
    return [cause.key for cause in explained.causes]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_each_case_gets_its_cause_agent_and_limit(case):
    expected, explained = json.loads(case.with_suffix(".json").read_text()), sw.explain(fast(case))
    assert explained.details[0].kind == KINDS.get(case.stem, "biased")
    if expected["first_cause_is_one_of"]:
        assert keys(explained)[0] in expected["first_cause_is_one_of"] and not explained.healthy
    else:
        assert explained.healthy and not explained.causes
    if expected["names_agent"]:
        assert expected["names_agent"] in explained.causes[0].agents
    if expected["limit"]:
        assert explained.predicted_point == pytest.approx([expected["limit"]], rel=0.03)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.campaign
def test_planted_troubles(seed):
    judged = runpy.run_path(str(ROOT / "benchmarks" / "troubles.py"))["judge_explain"](seed)
    assert judged["right"] is not False and not judged["alarm"] and not any(judged["worse"])


def test_two_faults_that_hide_each_other_are_named_together():
    crash = {"kind": "crash", "agents": [5, 6, 7], "at": 3000}
    harmless = {"kind": "cut", "edges": [[0, 1]], "at": 5, "until": 9}
    explained = sw.explain(fast(CLEAN, {"faults": [crash, harmless, crash]}))
    assert keys(explained) == ["faults.0", "faults.2"] and explained.causes[0].together_with == ["faults.2"]
    assert (
        fast(CLEAN, {"faults": [crash, harmless, crash]})
        .scenario.set(explained.causes[0].change)
        .get("faults.0.kind")
        == "cut"
    )


def test_one_bad_row_among_many_is_found_in_few_reruns():
    rows = [{"receiver": place % 5, "delay": 0.001 * place} for place in range(128)]
    rows[77] = {"receiver": [5, 6, 7], "loss": 0.6}
    explained = sw.explain(fast(CLEAN, {"network.links": rows}))
    assert keys(explained) == ["network.links.77"] and explained.reruns.count < 30 and not explained.untested


def test_a_removal_that_only_changes_the_luck_of_a_noisy_run_is_no_cause():
    noisy = CLEAN.set(
        {
            "population.variance": 20_000,
            "agents.compute_time": {"kind": "uniform", "low": 0.5, "high": 1.5},
            "until": 1500,
        }
    )
    assert [keys(sw.explain(fast(noisy, {"seed": seed}))) for seed in range(6)] == [[]] * 6


def test_a_trace_that_also_gives_the_graph_can_be_taken_away():
    contacts = (
        [(time, "a", "b") for time in range(400)]
        + [(time, "c", "d") for time in range(400)]
        + [(0, "b", "c")]
    )
    Path("contacts.txt").write_text("".join(f"{time} {one} {other}\n" for time, one, other in contacts))
    scenario = {
        "steps": 2000,
        "population": {"mean": [1, 2, 30, 40], "variance": 0},
        "agents": {"step_size": 0.01},
        "network": {"schedule": {"kind": "trace", "file": "contacts.txt", "window": 1}},
    }
    assert keys(sw.explain(fast(scenario))) == ["network.schedule"]


def test_what_could_not_be_tried_is_called_untested_and_is_no_cause():
    explained = sw.explain(fast(CASES[1]), budget=0)
    assert (explained.causes, explained.untested, explained.healthy) == ([], ["faults.0"], False)
    assert explained.details[0].kind == "untested" and not explained.details[0].remedy
    with pytest.raises(sw.InputError, match="budget"):
        sw.explain(fast(CLEAN), budget=-1)


def test_reruns_that_do_not_fit_are_rescaled_and_say_so(monkeypatch):
    def make(timed, allowed, whole=time_budget._TimedRun.make):
        if timed.ready.session.model.until > 2000e9:
            raise time_budget.OutOfTime(1.5 * allowed)
        return whole(timed, allowed)

    monkeypatch.setattr(time_budget._TimedRun, "make", make)
    explained = sw.explain(fast(CASES[1]))
    assert keys(explained) == ["faults.0"] and explained.reruns.length == pytest.approx(2 / 9)
    assert "shortened" in [one.kind for one in explained.details] and not explained.details[0].remedy


def test_a_notebook_shows_the_findings_with_names_as_text():
    names = ["<b>", *"bcdefgh"]
    changes = {"network.topology.nodes": names, "faults": [{"kind": "crash", "agents": "<b>", "at": 9}]}
    shown = sw.explain(fast(CLEAN, changes))._repr_html_()
    assert "crash of agent &lt;b&gt;" in shown and "<b>" not in shown
