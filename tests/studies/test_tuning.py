"""Runs that only choose the best values, and that never read a test row."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from classifying import blobs, classifier, pytorch
from support import fast, small
from swaynet.analysis import cell_means, save_table, select
from swaynet.scenarios.building.model import build

STEP, BATCH, SEEN = "agents.step_size", "agents.batch", "The choice saw the test rows"
NOISY, FIRST = small({"population.variance": 30}), 1_000_000
ARMS = {"Async": {}, "Sync": {"agents.mode": "sync", "network.delay": 1}}
VALUES = {"Async": {STEP: [0.01, 0.2, 9], BATCH: [1, 8]}, "Sync": {STEP: [0.001, 0.003], BATCH: [None]}}
VARY = {STEP: VALUES["Async"][STEP], f"Sync:{STEP}": VALUES["Sync"][STEP], f"Async:{BATCH}": [1, 8]}
TUNED = {"arms": ARMS, "best_over": [STEP, BATCH], "tune_seeds": 2, "workers": 1}


class Halved(sw.Rule):
    def update(self, agent, inbox, gradient, step_size):
        return agent.theta - step_size * gradient / 2


@pytest.fixture(scope="module")
def study():
    return sw.sweep(NOISY, VARY, 3, **TUNED)


def error(arm, step, batch, seed):
    summary = fast(NOISY, ARMS[arm] | {STEP: step, BATCH: batch, "seed": seed}).summary
    return np.inf if summary.status == "diverged" else summary.error


def test_only_the_winners_that_are_found_by_hand_run_on_the_seeds(study):
    expected = []
    for arm, values in VALUES.items():
        tried = [(arm, step, batch) for step in values[STEP] for batch in values[BATCH]]
        best = min(tried, key=lambda cell: error(*cell, FIRST) + error(*cell, FIRST + 1))
        expected += [(*best, seed, error(*best, seed)) for seed in range(3)]
    assert study.results.select("arm", STEP, BATCH, "seed", "error").rows() == expected
    assert cell_means(study).select("arm", STEP, BATCH, "runs").rows() == [
        (*row[:3], 3) for row in expected[::3]
    ]


def test_the_choice_and_its_runs_are_shown(study):
    text = str(study)
    assert (
        "16 tuning runs in 8 cells: 12 finished, 4 diverged" in text and "These are the tuning runs" in text
    )
    assert f"(with arm = Sync) the best {STEP} is at the edge" in text and SEEN not in text
    table = save_table(study, "t.md").read_text("utf-8")
    assert "| Async | 0.2 | 8† |" in table and "| Sync | 0.003† | – |" in table
    assert select(study, best_over="none").results.equals(study.tuning)
    assert study.run(study.tuning["run"][0]).summary.seed == FIRST
    assert "Async" not in str(select(study, {"arm": "Sync"}))
    for options in ({"best_over": STEP}, {"where": {STEP: 0.01}}):
        with pytest.raises(sw.InputError, match="only the best ran"):
            select(study, **options)


@pytest.mark.parametrize("against", ["time", "bits"])
def test_a_curve_for_each_arm(study, against):
    lines = sw.plots.plot_curves(study, Figure().subplots(), against=against).lines
    assert [line.get_label() for line in lines] == list(ARMS)
    ends = cell_means(study).select(against, "error").to_numpy()
    assert np.array([line.get_xydata()[-1] for line in lines]) == pytest.approx(ends)


@pytest.mark.parametrize("stop", [0.01, 0.4, 0.8])
def test_an_interrupted_sweep_goes_on(study, stop):
    def interrupt(share):
        if share > stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sw.sweep(NOISY, VARY, 3, "s", progress=interrupt, **TUNED)
    assert "incomplete" in str(sw.open_sweep("s"))
    assert ("has not been run" in str(sw.open_sweep("s"))) == (stop < 0.7)
    done, shares = len(list(Path("s/runs").iterdir())), []
    sw.sweep(NOISY, VARY, 3, "s", arms=ARMS, workers=1, progress=shares.append)
    assert len(shares) == 22 - done and shares == sorted(shares) and shares[-1] == 1
    assert str(sw.open_sweep("s")) == str(study) and sw.open_sweep("s").tuning.equals(study.tuning)


def test_more_seeds_and_values_are_added():
    def again(steps, seeds, **options):
        done = sw.sweep(NOISY, {STEP: steps}, seeds, "s", workers=1, **options)
        assert done.summary.missing == 0
        return cell_means(done).select(STEP, "runs").rows()

    assert again([0.001, 0.01], 1, best_over=STEP, tune_seeds=1) == [(0.01, 1)]
    assert again([0.2], 2) == [(0.2, 2)]
    assert again([9], 3) == [(0.2, 3)]
    assert again([9], 3, metric="max:error") == [(0.001, 3)]


def test_users_rules_tune_on_workers():
    options = {"arms": {"Mine": {"agents.algorithm": Halved()}}, "best_over": STEP, "tune_seeds": 1}
    here = sw.sweep(NOISY, {STEP: [0.01, 0.2]}, 2, workers=1, **options)
    sw.sweep(NOISY, {STEP: [0.01, 0.2]}, 1, "s", workers=2, **options)
    assert sw.sweep(NOISY, {STEP: [0.01, 0.2]}, 2, "s", workers=2, **options).results.equals(here.results)


def test_tuning_runs_that_all_diverge_or_fail():
    def broken(sim):
        raise ValueError("no luck")

    options = {"best_over": STEP, "tune_seeds": 1, "workers": 1}
    assert "so none is best" in str(sw.sweep(small(), {STEP: [9, 90]}, **options))
    failed = sw.sweep(small(), {STEP: [0.1, 0.2]}, setup=broken, **options)
    assert failed.results.is_empty() and "no luck" in str(failed) and "No best value" in str(failed)
    with pytest.raises(sw.InputError, match="nothing to tune"):
        sw.sweep(small(), {STEP: [0.1]}, tune_seeds=1)


def with_rows(kind, spoil):
    """A scenario whose test rows are nonsense if they are to `spoil`."""
    (features, labels), (tests, answers) = blobs(), blobs(60, seed=1)
    test_data = (1e3 * tests[::-1], answers) if spoil else (tests, answers)
    if kind == "classifier":
        return classifier({"population.test_data": test_data, "population.standardize": True})
    if kind == "task":
        torch = pytorch()
        torch.manual_seed(0)
        population = {"module": torch.nn.Linear(5, 3), "data": (features, labels), "test_data": test_data}
        population["loss"] = lambda module, batch: torch.nn.functional.cross_entropy(
            module(batch[0]), batch[1]
        )
        return classifier({"steps": 5, "population": {"kind": "task", **population}})

    def logistic(rows):
        data = pl.DataFrame(rows).with_columns(label=labels % 2)
        return classifier({"population": {"kind": "logistic", "data": data, "split_seed": 3}})

    is_test = np.isin(features[:, 0], build(logistic(features)).population.test_features[:, 0])
    assert is_test.sum() == 60
    return logistic(np.where(is_test[:, None] & spoil, -1e3 * features, features))


@pytest.mark.parametrize(
    ("kind", "metric"), [("classifier", None), ("task", None), ("logistic", "test_accuracy")]
)
def test_spoilt_test_rows_change_no_tuning_run(kind, metric):
    clean, spoilt = (
        sw.sweep(with_rows(kind, spoil), {STEP: [0.01, 0.3]}, best_over=STEP, metric=metric, workers=1)
        for spoil in (False, True)
    )
    score = metric or "test_loss"
    assert len(clean.tuning) == 4 and clean.tuning[score].count() == 4 and clean.tuning.equals(spoilt.tuning)
    assert clean.results[score][0] != spoilt.results[score][0]
    whole = sw.run(with_rows(kind, False).set({STEP: clean.results[STEP][0]}), threads=1)
    assert clean.results[score][0] == whole.summary[score]
    assert "held out a tenth" in str(clean) and SEEN not in str(clean) and "split_seed" not in str(clean)


@pytest.mark.parametrize("partition", ["own", "pooled"])
def test_a_tenth_of_the_training_rows_is_held_out(partition):
    scenario = sw.load("leaf").set({"population.rows": 2, "population.partition": partition})
    whole, held = (
        build(scenario.set({"population.validation_fraction": share})).population for share in (0, 0.1)
    )
    assert sorted([*held.features[:, 0], *held.test_features[:, 0]]) == sorted(whole.features[:, 0])
    assert len(held.test_labels) == 5
    for agent in range(25):
        before, after = (set(one.features[one.start[agent] : one.stop[agent], 0]) for one in (whole, held))
        assert after and after == before - set(held.test_features[:, 0])


def test_only_a_test_score_is_tuned_apart_unasked():
    leaf = sw.load("leaf").set({"steps": 5, "agents.count": 3, "population.dimension": 3})

    def tuning(**options):
        return sw.sweep(leaf, {STEP: [0.01, 0.3]}, 2, best_over=STEP, workers=1, **options).tuning

    assert tuning().is_empty() and tuning(metric="train_accuracy").is_empty()
    assert len(tuning(goal="worst_accuracy>=0.5")) == len(tuning(metric="max:test_accuracy")) == 4


def test_one_cell_with_test_rows_is_enough():
    vary = {STEP: [0.01, 0.3], "population.test_fraction": [0.2, 0]}
    assert "held out a tenth" in str(sw.sweep(classifier(), vary, best_over=STEP, workers=1))


def test_a_choice_that_saw_the_test_rows_says_so():
    vary = {STEP: [0.01, 0.3]}
    plain = sw.sweep(classifier(), vary, 2, workers=1)
    assert SEEN in str(select(plain, best_over=STEP))
    assert SEEN not in str(select(plain, best_over=STEP, metric="train_loss"))
    sw.sweep(classifier(), vary, 2, "s", best_over=STEP, tune_seeds=0, workers=1)
    marker = Path("s/sweep.json")  # as an earlier release wrote it
    marker.write_text(
        marker.read_text().replace('"tune_seeds": 0, ', "").replace('"finished"', '"incomplete"')
    )
    assert "tune_seeds" not in marker.read_text() and SEEN in save_table("s", "t.tex").read_text()
    assert SEEN in str(sw.sweep(classifier(), vary, 2, "s", best_over=STEP, workers=1))
    mended = str(sw.sweep(classifier(), vary, 2, "s", tune_seeds=1, workers=1))
    assert SEEN not in mended and "Set population.split_seed" in mended
