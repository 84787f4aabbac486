"""Whatever happens to a sweep's folder, no result is lost or mixed up."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from support import ROOT, small
from swaynet.records.paths import sync

SCENARIO = small({"steps": 10, "population.variance": 1})


def study(seeds=3, out="sweep", **options):
    return sw.sweep(SCENARIO, {"network.loss": [0, 0.3]}, seeds, out, workers=1, **options)


def zeroed(path):
    path.write_bytes(bytes(path.stat().st_size))


@pytest.mark.parametrize(
    "damage",
    [
        lambda run, other: (run / "summary.json").write_bytes(b""),
        lambda run, other: (run / "links.parquet").unlink(),
        lambda run, other: zeroed(run / "metrics.parquet"),
        lambda run, other: shutil.copy(other / "agents.parquet", run),
        lambda run, other: shutil.copytree(other, run, dirs_exist_ok=True),
        lambda run, other: shutil.rmtree(run),
    ],
)
def test_a_run_that_is_not_whole_is_done_again(damage):
    first = study().results
    run, other = (Path("sweep/runs", name) for name in first["run"][:2])
    kept, agents = (other / "summary.json").stat().st_mtime_ns, sw.open_run(run).agents
    damage(run, other)
    Path("sweep/results.parquet").unlink()
    assert study().results.equals(first) and sw.open_run(run).agents.equals(agents)
    assert len(sw.open_sweep("sweep").metrics) and (other / "summary.json").stat().st_mtime_ns == kept


def test_a_lost_run_of_an_earlier_command_is_not_dropped_in_silence(command):
    arguments = ["sweep", "ring", "--set", "steps=2", "--out", "sweep", "--vary"]
    command(*arguments, "network.loss=0")
    shutil.rmtree(next(Path("sweep/runs").iterdir()))
    assert "Missing: 1 run" in command(*arguments, "network.loss=0.1").out


@pytest.mark.parametrize("force", [False, True])
def test_a_second_sweep_into_a_live_folder_is_refused(force):
    def intrude(share):
        with pytest.raises(sw.InputError, match="`out`: another"):
            study(force=force)

    assert study(1, progress=intrude).results.equals(study(1, None).results)


def test_force_removes_only_the_sweeps_own_runs():
    name = study().results["run"][0]
    sw.run(SCENARIO, "elsewhere", engine="compiled")
    shutil.copytree("elsewhere", "sweep/runs/0123456789abcdef")
    Path("sweep/runs/link").symlink_to(Path("elsewhere").absolute())
    Path("sweep/runs", name, "notes.txt").write_text("mine")
    study(1, force=True)
    assert all(
        sw.open_run(folder).summary.updates == 60 for folder in ("elsewhere", "sweep/runs/0123456789abcdef")
    )
    assert Path("sweep/runs", name, "notes.txt").exists() and len(list(Path("sweep/runs").iterdir())) == 4


def test_force_removes_nothing_until_the_new_sweep_can_start():
    before = study().results
    with pytest.raises(sw.InputError, match="UTF-8"):
        sw.sweep(SCENARIO.set({"name": "caf\udce9"}), out="sweep", force=True)
    assert sw.open_sweep("sweep").results.equals(before)


def test_runs_reach_the_disk_before_the_results_name_them(monkeypatch):
    def watch(path):
        if Path(path).name == "summary.json":
            named[Path(path).parent.name] = pl.read_parquet("sweep/results.parquet")["run"].to_list()
        sync(path)

    named = {}
    monkeypatch.setattr("swaynet.records.writing.sync", watch)
    assert set(study().results["run"]) == named.keys()
    assert not any(run in earlier for run, earlier in named.items())


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert study(out="~/sweep").results.equals(sw.open_sweep("~/sweep").results)
    assert Path("home/sweep/sweep.json").exists() and not Path("~").exists()


def test_numpy_numbers_are_numbers():
    vary = {"network.loss": np.array([0, 0.3])}
    done = sw.sweep(SCENARIO, vary, np.int64(3), workers=np.int32(1))
    assert done.results.equals(study(out=None).results)
    found = sw.threshold(
        SCENARIO, "steps", np.array([1, 9]), np.int64(1), goal="sent<=50", tolerance=np.float32(0.01)
    )
    assert (found.low, found.high) == (3, 4)


def test_a_table_from_python_is_kept_with_the_sweep():
    rows = np.random.default_rng(0).normal(size=(60, 2))
    table = pl.DataFrame({"a": rows[:, 0], "b": rows[:, 1], "label": rows[:, 0] > rows[:, 1] ** 2 - 1})
    scenario = sw.load(
        {
            "steps": 3,
            "population": {"kind": "logistic", "data": table, "sensitivity": 0.1},
            "agents": {"count": 3, "step_size": 0.1},
        }
    )
    accuracy = sw.sweep(scenario, out="sweep").results["worst_accuracy"][0]
    assert sw.run(sw.open_sweep("sweep").scenario, engine="compiled").summary.worst_accuracy == accuracy


@pytest.mark.campaign
def test_sweeps_that_are_killed_at_random_moments_open_and_resume():
    script = ROOT / "benchmarks/killed_sweeps.py"
    done = subprocess.run([sys.executable, script, "2"], capture_output=True, text=True)
    assert done.returncode == 0 and "All 2 agree" in done.stdout, done.stderr
