"""Each agent's own standing, and the rows of the metrics."""

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import swaynet as sw
from support import both_engines, fast, small, theta
from swaynet.metrics import BUILT_IN_NAMES
from swaynet.records.summary import RESERVED_NAMES
from swaynet.scenarios.building.model import build

CRASH = {"kind": "crash", "agents": [5], "at": 4.5}


def classifiers(count, rows=20, **population):
    leaf = {"kind": "leaf", "dimension": 5, "rows": rows, "sensitivity": {"mean": 0.3, "spread": 0.5}}
    agents = {"count": count, "step_size": 0.1}
    return sw.load({"steps": 20, "population": leaf | population, "agents": agents})


def test_error_and_worst_gap_count_running_agents_only():
    run = fast(small({"faults": [CRASH]}))
    own = np.square(theta(run) - run.summary.stable_point).sum(axis=1)
    assert own.argmax() == 5 and run.agents["gap"].to_numpy() == pytest.approx(own)
    assert (run.summary.error, run.summary.worst_gap) == pytest.approx((own[:5].mean(), own[:5].max()))
    whole = fast(small()).metrics
    assert whole["error"].to_numpy() == pytest.approx((whole["gap"] + whole["consensus_error"]).to_numpy())


def test_with_nobody_running_or_no_stable_point_there_is_no_error():
    for changes in ({"faults": [CRASH | {"agents": list(range(6))}]}, {"population.sensitivity": 1.1}):
        summary = fast(small(changes)).summary
        assert (summary.error, summary.worst_gap) == (None, None)


def test_each_agent_is_scored_by_its_own_decision():
    scenario = classifiers(7).set({"network.loss": 1, "faults": [CRASH]})
    run, rows = fast(scenario), build(scenario).population
    expected = [
        np.mean(((rows.test_features + gain * rows.direction * own) @ own > 0) == rows.test_labels)
        for own, gain in zip(theta(run), run.agents["gain"], strict=True)
    ]
    assert run.agents["accuracy"].to_list() == pytest.approx(expected)
    running = np.delete(expected, 5)
    assert run.summary.worst_accuracy == min(running) < run.summary.median_accuracy == np.median(running)
    assert fast(classifiers(3, test_fraction=0)).summary.worst_accuracy is None


def test_costly_scoring_is_thinned_and_says_so():
    run = fast(classifiers(8000, rows=4, test_fraction=0.5), {"steps": 9, "record.events": "off"})
    scored = run.metrics.drop_nulls("worst_accuracy")["steps"].to_list()
    assert scored == [0, 1, 2, 4, 8] and run.agents["accuracy"].min() == run.summary.worst_accuracy
    assert "of 32,000 test rows" in run.summary.notes[0] and "doubled" in run.summary.notes[1]


@both_engines
def test_rows_at_faults_and_on_a_grid_change_nothing_else(engine):
    scenario = small({"faults": [CRASH | {"until": 7}], "agents.compute_time": 0.5, "until": 12})
    plain, run = (sw.run(one, engine=engine) for one in (scenario, scenario.set({"record.every": 1.5})))
    assert run.metrics.filter(pl.col("why") != "grid").equals(plain.metrics)
    assert run.metrics["time"].is_sorted() and run.metrics["why"][-1] == "steps"
    assert run.metrics.filter(why="fault").select("time", "updates").rows() == [(4.5, 48), (7.0, 73)]
    grid = run.metrics.filter(why="grid")
    assert grid["time"].to_list() == [1.5 * k for k in range(9)]
    assert grid["gap"][4] == sw.run(scenario.set({"until": 6}), engine=engine).summary.gap


def test_a_grid_neither_prolongs_a_stalled_run_nor_grows_without_bound():
    run = fast(small({"faults": [CRASH | {"agents": list(range(6))}], "record.every": 1}))
    assert (run.summary.status, run.summary.time) == ("stalled", 4.5)
    assert run.metrics.filter(why="grid")["time"].to_list() == [0, 1, 2, 3, 4]
    with pytest.raises(sw.InputError, match=r"record\.every: 1,000,000 rows"):
        fast(small({"steps": None, "until": 1000, "record.every": 0.001}))


def test_the_warning_of_bias_is_a_field():
    summary = fast("lopsided-loss", {"steps": 50}).summary
    assert summary.bias_warning in summary.warnings and fast(small()).summary.bias_warning is None


def test_a_run_that_has_landed_is_not_warned_of_bias():
    slight, gross = (fast("lopsided-loss", {"network.links.0.loss": loss}).summary for loss in (0.005, 0.1))
    assert slight.imbalances == gross.imbalances == ["unequal links"]
    assert sw.explain(fast("lopsided-loss", {"network.links.0.loss": 0.005})).healthy
    assert slight.warnings == [] and gross.warnings == [gross.bias_warning]


def test_a_fault_that_keeps_repeating_is_thinned_and_crowds_out_no_other():
    flapping = {"kind": "cut", "edges": [[0, 1]], "at": 0.25, "until": 0.5, "every": 0.5}
    run = fast(small({"steps": 3000, "faults": [flapping, CRASH | {"at": 2900.1}], "record.events": "off"}))
    times = run.metrics.filter(why="fault")["time"]
    assert times[:2000].to_list() == [0.25 * k for k in range(1, 2001)]
    assert 2900.1 in times and len(times) < 3100 and "changes have none" in run.summary.notes[-1]
    assert set(times[2000:] % 0.5) >= {0, 0.25}


def test_no_name_of_a_summary_is_left_for_a_populations_scores():
    run = fast(small({"agents.algorithm": "isolated"}))
    names = {*run.summary, *run.summary.messages, *run.metrics.columns}
    assert "equilibrium" in names and names - RESERVED_NAMES - BUILT_IN_NAMES <= set(run.metrics.columns) - {
        "why"
    }


def test_the_logistic_stable_point_is_sought_with_one_blas_thread(monkeypatch):
    seen, solve = set(), np.linalg.lstsq

    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]]

    def watched(*arguments):
        seen.update(threads())
        return solve(*arguments)

    monkeypatch.setattr(np.linalg, "lstsq", watched)
    with threadpool_limits(2):
        before = threads()
        fast(classifiers(3))
        assert seen <= {1} and threads() == before and bool(seen) == bool(before)


@pytest.mark.parametrize("sensitivity", [0.5, 1.0])
def test_rows_that_are_measured_later_equal_those_measured_at_once(sensitivity, monkeypatch):
    shift = {"kind": "shift", "agents": [1], "mean": 40, "at": 3.5, "until": 9}
    scenario = small({"faults": [shift, CRASH], "population.sensitivity": sensitivity, "record.every": 0.2})
    later = fast(scenario, {"steps": 8})
    monkeypatch.setattr("swaynet.engine.recording.measures._MOST_NUMBERS_COPIED", 0)
    assert later.metrics.equals(fast(scenario, {"steps": 8}).metrics) and later.metrics["risk"].n_unique() > 1
