import os
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import swaynet as sw
from support import events, fast, small, start_command, wait_until
from swaynet.analysis import cell_curves, cell_means, paired_differences
from swaynet.evaluation import workers

NOISY = small({"population.variance": 1, "seed": 10})
VARY = {"network.loss": [0, 0.3], "network.delay": [0, {"kind": "exponential", "mean": 2}]}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).glob("runs/*/summary.json")}


def test_a_sweep_equals_its_runs_whatever_the_workers_and_order():
    done = sw.sweep(NOISY, VARY, 2, "sweep", workers=2)
    backwards = sw.sweep(NOISY, {key: values[::-1] for key, values in reversed(VARY.items())}, 2, workers=1)
    assert backwards.results.select(done.results.columns).sort("run").equals(done.results.sort("run"))
    last = pl.read_parquet("sweep/results.parquet").row(-1, named=True)
    alone = fast(NOISY, {"network.loss": 0.3, "network.delay": VARY["network.delay"][1], "seed": 11})
    assert (last["seed"], last["gap"], last["engine"]) == (11, alone.summary.gap, "compiled")
    assert done.run(last["run"]).metrics.equals(alone.metrics) and not list(Path("sweep").rglob("events"))


def test_a_log_is_kept_on_request():
    done = sw.sweep(NOISY.set({"record.events": "all"}), out="sweep")
    assert len(events(done.run(done.results["run"][0]), "update")) == 180


def test_more_seeds_or_values_extend_a_sweep():
    sw.sweep(NOISY, {"network.loss": [0.2, 0]}, 2, "sweep", workers=1)
    before = stamps("sweep")
    sw.sweep(NOISY, {"network.loss": [0.0, 0.2]}, 3, "sweep", workers=1)
    extended = sw.sweep(NOISY, {"network.loss": [0.1]}, 3, "sweep", workers=1, goal="gap<=500")
    assert before.items() < stamps("sweep").items()
    assert extended.results.equals(
        sw.sweep(NOISY, {"network.loss": [0, 0.1, 0.2]}, 3, workers=1, goal="gap<=500").results
    )
    assert extended.results["time_to_goal"].is_between(10, 20).all()


@pytest.mark.parametrize(
    ("scenario", "vary", "message"),
    [
        (NOISY.set({"steps": 31}), {"network.loss": [0]}, "differs in steps"),
        (NOISY, {"network.delay": [0]}, "varied keys"),
    ],
)
def test_a_different_scenario_in_the_same_folder_is_refused(scenario, vary, message):
    first = sw.sweep(NOISY, {"network.loss": [0, 0.1]}, out="sweep", workers=1).results
    with pytest.raises(sw.InputError, match=message):
        sw.sweep(scenario, vary, out="sweep")
    assert sw.open_sweep("sweep").results.equals(first)
    assert len(sw.sweep(scenario, vary, out="sweep", force=True).results) == len(stamps("sweep")) == 1


def test_a_changed_input_file_is_a_different_scenario():
    scenario = NOISY.set({"network.topology": {"file": "edges.txt"}})
    Path("edges.txt").write_text("0 1\n2 3\n4 5\n")
    sw.sweep(scenario, out="sweep")
    Path("edges.txt").write_text("0 2\n1 3\n4 5\n")
    with pytest.raises(sw.InputError, match=r"edges\.txt"):
        sw.sweep(scenario, seeds=2, out="sweep")


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        ({"network.loss": [0, 20]}, {}, "network.loss=20"),
        ({"network.loss": [0, 0.1], "agents.mode": ["async", "sync"]}, {}, "agents.timeout"),
        ({"network.loss": np.linspace(0, 1, 1001)}, {"seeds": 1000}, "1,000,000"),
        ({"network.loss": []}, {}, "no values"),
        ({"seed": [1, 2]}, {}, "`seeds`"),
        ({}, {"workers": 0}, "`workers`"),
        ({}, {"setup": print, "engine": "compiled"}, "simpy"),
    ],
)
def test_every_cell_is_checked_before_the_first_starts(vary, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.sweep(NOISY, vary, out="sweep", **options)
    assert not Path("sweep").exists()


def test_setup_adds_a_script_to_each_run():
    def outage(sim):
        yield sim.env.timeout(5)
        sim.network.cut(0, 1)

    results = sw.sweep(NOISY, seeds=2, setup=outage, workers=2).results
    fault = sw.sweep(
        NOISY.set({"faults": [{"kind": "cut", "edges": [[0, 1]], "at": 5}]}), seeds=2, workers=1
    ).results
    assert results.drop("engine").equals(fault.drop("engine")) and results["engine"][0] == "simpy"


def test_failed_runs_are_recorded_stop_no_others_and_are_tried_again(tmp_path):
    def fragile(sim):
        seed = sim.scenario.get("seed")
        if not (tmp_path / "mended").exists() and seed in (11, 13):
            return os._exit(1) if seed == 13 else 1 / 0

    results = sw.sweep(NOISY, seeds=6, out="sweep", setup=fragile, workers=2).results
    assert results["status"].to_list() == ["finished", "failed", "finished", "failed", "finished", "finished"]
    assert "ZeroDivisionError" in results["failure"][1] and "died" in results["failure"][3]
    Path("mended").touch()
    assert set(sw.sweep(NOISY, seeds=6, out="sweep", setup=fragile, workers=1).results["status"]) == {
        "finished"
    }


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_after_a_kill_the_same_command_does_what_is_missing(number, status, command):
    arguments = [
        "sweep",
        "delays",
        "--vary",
        "network.loss=0,0.1",
        "--seeds",
        15,
        "--out",
        "sweep",
        "--workers",
        2,
    ]
    process = start_command(*arguments, start_new_session=True)
    wait_until(lambda: len(stamps("sweep")) >= 3)
    os.killpg(process.pid, number) if number == signal.SIGINT else process.kill()
    _, err = process.communicate(timeout=60)  # returns only once the workers have gone too
    before = stamps("sweep")
    assert process.returncode == status and "Traceback" not in err
    assert len(before) < 30 and sw.open_sweep("sweep").summary.status == "incomplete"
    assert command(*arguments, "--json").json["runs"] == 30
    assert before.items() < stamps("sweep").items() and set(sw.open_sweep("sweep").results["status"]) == {
        "finished"
    }


def test_ctrl_c_never_strikes_while_the_pool_holds_a_lock(monkeypatch):
    wait, went_on = workers.wait, []

    def struck(*arguments):
        signal.raise_signal(signal.SIGINT)
        went_on.append(True)
        return wait(*arguments)

    monkeypatch.setattr(workers, "wait", struck)
    with pytest.raises(KeyboardInterrupt):
        sw.sweep(sw.load("ring").set({"steps": 5}), {"network.loss": [0, 0.1]}, workers=2)
    assert went_on == [True]


class Plain(sw.Rule):
    def update(self, agent, inbox, gradient, step_size):
        return (
            agent.theta
            + sum(one.weight * (one.payload - agent.theta) for one in inbox)
            - step_size * gradient
        )


def test_means_intervals_and_paired_differences():
    done = sw.sweep(
        NOISY, {"agents.algorithm": ["blind", "dsgd-gd", Plain()], "agents.step_size": [0.1, 9]}, 5, workers=2
    )
    blind, default = done.results["gap"][:5].to_numpy(), done.results["gap"][10:15].to_numpy()
    means, paired = cell_means(done), paired_differences(done)
    assert means["diverged"].to_list() == [0, 5] * 3 and means["gap"][1] is None
    assert means["gap_low", "gap_high"].row(0) == pytest.approx(
        stats.ttest_1samp(blind, 0).confidence_interval()
    )
    assert paired["gap_low", "gap_high"].row(0) == pytest.approx(
        stats.ttest_rel(blind, default).confidence_interval()
    )
    assert paired["pairs"].to_list() == [5, 0, 5, 0] and paired["gap"][2] == pytest.approx(0, abs=1e-9)
    curve = cell_curves(done, against="sent").filter(
        pl.col("agents.algorithm") == "blind", pl.col("agents.step_size") == 0.1
    )
    assert curve["sent", "gap"].row(-1) == pytest.approx((12 * 31, blind.mean()))


@pytest.mark.parametrize(
    "changes",
    [
        {"network.topology": {"kind": "erdos-renyi", "p": 0.6}},
        {"population": {"kind": "leaf", "dimension": 2, "sensitivity": 0.1}},
        {"network.dropout": 0.2, "faults": [{"kind": "degrade", "loss": 0.5, "delay": 2, "at": 4}]},
        {"faults": [{"kind": "shift", "agents": [0], "mean": 40, "sensitivity": 0, "at": 4}]},
    ],
)
def test_a_run_owes_nothing_to_the_one_before_it(changes):
    done = sw.sweep(NOISY.set(changes), seeds=2, workers=1)
    last, alone = (
        done.run(done.results["run"][1]),
        fast(NOISY.set(changes), {"seed": 11, "record.events": "off"}),
    )
    assert last.summary == alone.summary and last.scenario.to_dict() == alone.scenario.to_dict()
