"""`sim.set`, branches of a run, and sweeps of branches."""

import os
import shutil

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import swaynet as sw
from classifying import classifier
from resumed import assert_same, interrupted, model_events, resumed
from rough import rough_scenario
from support import ENGINES, events, small
from swaynet.engine.checkpoints.loading import History
from swaynet.evaluation import branches
from swaynet.evaluation.checkpoints import SweepCheckpoints

NOISY = {"population.variance": 4, "agents.compute_time": 1.0, "record.checkpoint_at": [10]}
LAW = {"kind": "exponential", "mean": 0.8}
JUST_AFTER = 10.000000001
CHANGES = [
    {"network.loss": 0.3},
    {"network.loss": {"mean_good": 3, "mean_bad": 2}},
    {"network.delay": LAW, "network.jitter": 0.25},
    {"network.jitter": None, "network.bandwidth": 70, "network.max_wait": 0.5},
    {"network.dropout": {"mean_up": 3, "mean_down": 2}},
    {"network.links": [{"sender": 1, "loss": 0.5, "delay": LAW, "dropout": 0.2}]},
    {"agents.compute_time": {"default": LAW, "agents": {"2": 3.0}}, "agents.timeout": 0.75},
    {"agents.step_size": {"a0": 0.02, "drops": [12], "factor": 0.5}},
    {"population.mean": 3.0, "population.sensitivity.agents.2": 0.1},
    {"seed": 77},
]


def later_faults(scenario, at):
    faults = [
        {"kind": "churn", "mean_up": 3, "mean_down": 1, "at": at, "until": at + 6},
        {"kind": "slow", "agents": 2, "factor": 2.0, "at": at + 1},
        {"kind": "degrade", "sender": 3, "jitter": LAW, "loss": 0.5, "at": at, "until": at + 2, "every": 3},
    ]
    return {f"faults.{len(scenario.settings.faults) + place}": fault for place, fault in enumerate(faults)}


def assert_same_course(one, other):
    assert (one.summary.theta, one.summary.messages) == (other.summary.theta, other.summary.messages)
    assert_frame_equal(model_events(one), model_events(other), check_exact=True)


@pytest.mark.parametrize("seed", range(22))
def test_a_change_before_the_start_equals_the_changed_scenario(seed):
    scenario = rough_scenario(seed).set(
        {"network.period": 1.0, "network.schedule": None, "network.reweight": False}
    )
    changes = [*CHANGES, later_faults(scenario, 3)][seed % 11]
    sim = sw.Simulation(scenario)
    sim.set(changes)
    assert_same_course(sim.run(), sw.run(scenario.set(changes)))


@pytest.mark.parametrize("seed", range(200, 222))
def test_a_random_branch_is_the_same_from_a_checkpoint_from_the_start_and_from_a_script(seed):
    scenario, engine = rough_scenario(seed), ENGINES[seed // 11 % 2]
    stored = sw.run(scenario.set({"record.checkpoint_at": [4]}), engine=engine)
    at, changes = min(stored.summary.time - 0.5, 6.25), [*CHANGES, later_faults(scenario, 7)][seed % 11]
    branch, from_a_checkpoint = resumed(stored, changes | {"record.checkpoint_at": [at + 3]}, at=at)
    assert from_a_checkpoint
    assert_same(branch, sw.resume(sw.run(scenario, engine=engine), changes, at=at))
    sim = sw.Simulation(scenario)
    sim.advance(at)
    sim.set(changes)
    assert_same_course(branch, sim.run())
    again, from_a_checkpoint = resumed(branch)
    assert from_a_checkpoint
    assert_same(branch, again)
    if "faults" in next(iter(changes)):
        assert_same_course(branch, sw.run(scenario.set(changes)))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"network.loss": 0.3, "network.delay": LAW}, {"kind": "degrade", "loss": 0.3, "delay": LAW}),
        ({"network.bandwidth": 50.0}, {"kind": "degrade", "bandwidth": 50.0}),
        ({"agents.compute_time.agents.2": 3.0}, {"kind": "slow", "agents": 2, "factor": 3.0}),
        (
            {"population.mean": 1.0, "population.sensitivity": 0.1},
            {"kind": "shift", "mean": 1, "sensitivity": 0.1},
        ),
    ],
)
def test_a_branch_equals_the_matching_fault(changes, fault, engine):
    branch = sw.resume(sw.run(small(NOISY), engine=engine), changes, at=10)
    faulty = sw.run(small(NOISY | {"faults": [fault | {"at": JUST_AFTER}]}))
    assert_same_course(branch, faulty)
    assert branch.summary.stable_point == faulty.summary.stable_point


def test_a_branch_replays_is_explained_reported_and_branched_again():
    scenario = small(NOISY | {"steps": 3000, "agents.step_size": {"a0": 10, "a1": 100}})
    lopsided = {"network.links": [{"receiver": [3, 4, 5], "loss": 0.9}]}
    sw.resume(sw.run(scenario), lopsided | later_faults(scenario, 20), at=10, out="branch")
    assert sw.replay("branch").agrees and sw.replay("branch", engine="compiled").agrees
    found = sw.explain("branch")
    assert [cause.key for cause in found.causes] == ["script"] and "network.links" in str(found)
    sw.report("branch", "branch.html")
    mended = sw.resume("branch", {"network.links": None}, at=100)
    assert mended.changes["time"].to_list() == [10, 100]
    assert mended.summary.gap < sw.open_run("branch").summary.gap / 10


def test_another_seed_gives_another_future_from_the_same_past_and_the_same_data():
    scenario = classifier({"network.topology": {"kind": "erdos-renyi", "p": 0.9}, "network.loss": 0.3})
    stored = sw.run(scenario)
    branch = sw.resume(stored, {"seed": 5}, at=10)
    assert_frame_equal(
        *(model_events(run).filter(model_events(run)["time"] <= 10) for run in (stored, branch))
    )
    assert branch.summary.theta != stored.summary.theta and branch.summary.seed == 5
    assert_frame_equal(branch.agents.select("class_rows"), stored.agents.select("class_rows"))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "changes", [{"network.loss": 0.9, "agents.timeout": 2.0}, {"network.dropout": 0.5}, {"seed": 3}]
)
def test_a_change_leaves_nobody_waiting_for_ever(changes, engine):
    slow = {"agents.mode": "sync", "agents.compute_time": [1, 1, 1, 1, 1, 7.5], "network.dropout": 0.1}
    stored = sw.run(small(slow), engine=engine)
    for at in (3, 20.5, 41):
        assert sw.resume(stored, changes, at=at).summary.status == "finished"


def test_the_later_call_counts_for_what_it_names():
    sim = sw.Simulation(small({"agents.compute_time": 1.0}))
    sim.network.set_loss(0, 1, 1.0)
    sim.agents.set_compute_time([0, 1], 2.0)
    sim.set(
        {"network.links.0": {"sender": 2, "receiver": 3, "loss": 0.5}, "agents.compute_time.agents.1": 1.0}
    )
    done = sim.run()
    assert done.links.filter(done.links["loss"] > 0).select("sender", "loss").rows() == [(0, 1.0), (2, 0.5)]
    assert done.agents["compute_time"].to_list() == [2, 1, 1, 1, 1, 1]


def test_a_refused_change_changes_nothing():
    sim = sw.Simulation(small())
    for changes in ({"network.loss": 0.5, "agents.mode": "sync"}, {"network.loss": np.nan}, ["network.loss"]):
        with pytest.raises(sw.InputError):
            sim.set(changes)
    assert_same_course(sim.run(), sw.run(small()))


def test_a_script_that_stopped_is_resumed_with_its_changes_and_a_note():
    def scripted(stops):
        sim = sw.Simulation(small(NOISY))
        sim.advance(4)
        sim.network.cut(0, 1)
        sim.advance(12)
        if stops:
            sim.stop()
        return sim.run()

    new = sw.resume(scripted(stops=True))
    assert_same_course(new, scripted(stops=False))
    assert "the script itself does not run" in new.summary.notes[-1]


def test_a_branch_that_is_stopped_before_its_change_still_makes_it(monkeypatch):
    stored = sw.run(small({"population.variance": 4}))
    expected = sw.resume(stored, {"network.loss": 0.5}, at=25)
    with monkeypatch.context() as patch:
        patch.setattr(
            sw, "run", lambda _, out, engine: sw.resume(stored, {"network.loss": 0.5}, at=25, out=out)
        )
        assert interrupted(None, "branch", 10).summary.time < 25
    assert_same(expected, sw.resume("branch"))
    shorter = sw.resume(stored, {"steps": 20, "network.loss": 0.5}, at=25)
    assert "ended before the change at time 25" in shorter.summary.warnings[-1]


@pytest.fixture
def restored(monkeypatch):
    """The ticks of the checkpoints that sessions of this process go on from."""
    ticks, resume = [], History.resume

    def counting(history, session):
        ticks.append(history.checkpoint["tick"])
        resume(history, session)

    monkeypatch.setattr(History, "resume", counting)
    return ticks


def test_each_cell_of_a_sweep_is_a_branch_of_one_history(restored, command):
    stored = sw.run(small(NOISY), "run")
    longer = stored.scenario.set({"steps": 40, "network.delay": 2.0})
    done = sw.sweep(longer, {"network.loss": [0.1, 0.6]}, 2, "sweep", start="run", at=25, workers=1)
    assert restored == [9 * 10**9 + 1] + 4 * [24 * 10**9 + 1]  # a message takes one tick
    for loss, seed, gap in done.results.select("network.loss", "seed", "gap").rows():
        changes = {"steps": 40, "network.delay": 2.0, "network.loss": loss, "seed": seed}
        assert sw.resume(stored, changes, at=25).summary.gap == gap
    assert done.results["gap"].n_unique() == 4
    options = "--set", "steps=40", "--set", "network.delay=2", "--vary", "network.loss=0.1,0.6", "--seeds", 2
    assert (
        command("sweep", "--from", "run", "--at", 25, *options, "--out", "again", "--workers", 2).status == 0
    )
    assert sw.open_sweep("again").results["gap"].to_list() == done.results["gap"].to_list()
    assert "differs in --at" in command("sweep", "--from", "run", "--at", 20, *options, "--out", "again").err
    assert "cannot change" in command("sweep", "--from", "run", "--at", 20, "--vary", "agents.batch=1,2").err
    assert "--from" in command("sweep", "ring", "--at", 20).err


@pytest.mark.parametrize(("fail", "lasting"), [("edges", None), ("agents", None), ("edges", 5)])
def test_weakest_pays_for_the_past_once_and_finds_the_same(restored, monkeypatch, fail, lasting):
    scenario, rankings = small({"population.variance": 4, "network.delay": LAW}), []
    for worth_sharing in (np.inf, -1):
        monkeypatch.setattr(branches, "_WORTH_SHARING", worth_sharing)
        rankings.append(sw.weakest(scenario, fail, seeds=2, at=20, lasting=lasting, workers=1).ranking)
    # A seed's first run has its own past: 2 seeds of 6 failures, and 8 fresh ones of 3.
    assert rankings[0] == rankings[1] and len(restored) == 2 * 5 + 8 * 2


def test_a_long_run_of_a_killed_sweep_goes_on_from_its_checkpoint(restored, monkeypatch, tmp_path):
    scenario = small(
        {"population.variance": 4, "steps": 500, "record.checkpoint": 1e-9, "record.events": "all"}
    )
    save = SweepCheckpoints.save

    def copy_as_a_kill_would_leave_it(drafts, run, session, checkpoint):
        save(drafts, run, session, checkpoint)
        if checkpoint["tick"] > 100 * 10**9 and not (tmp_path / "killed").exists():
            shutil.copytree("sweep", "killed")

    monkeypatch.setattr(SweepCheckpoints, "save", copy_as_a_kill_would_leave_it)
    whole, again = (sw.sweep(scenario, seeds=2, out=out, workers=1) for out in ("sweep", "killed"))
    assert len(restored) == 1 and restored[0] > 100 * 10**9
    assert_frame_equal(whole.results, again.results)
    name = whole.results["run"][0]
    assert_frame_equal(*(events(sw.open_run(f"{out}/runs/{name}")) for out in ("sweep", "killed")))
    assert not [name for name in os.listdir("killed") if "checkpoint" in name]  # noqa: PTH208
