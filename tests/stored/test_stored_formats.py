"""Files that a release wrote. They are never regenerated: a new format version gets a new folder."""

import json
import itertools
import shutil
from pathlib import Path

import polars as pl
import pytest

import swaynet as sw
from support import ENGINES, events


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name, autouse=True)
def stored_files(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def test_a_stored_run_opens_whole(command):
    run = sw.open_run("run")
    assert run.summary.messages.items() >= {"sent": 168, "delivered": 133, "dropped": 26, "in_flight": 9, "late": 7}.items()
    assert (len(events(run)), len(events(run, "update")), run.metrics["updates"][-1]) == (411, 80, 80)
    assert (len(run.agents), run.links["sent"].sum()) == (4, 168)
    assert sum(sw.explain(run).say) == pytest.approx(1)
    assert command("report", "run", "--out", "run.html").status == 0


def test_a_stored_scenario_gives_the_stored_run():
    assert sw.replay("run").agrees
    assert sw.run(sw.load("scenario.toml")).summary.gap == pytest.approx(sw.open_run("run").summary.gap)


def test_a_stored_sweep_opens_and_can_be_extended():
    before = sw.open_sweep("sweep")
    gaps = before.results["gap"].to_list()
    assert gaps == pytest.approx([46.58, 51.41], abs=0.01)
    assert [before.run(name).summary.gap for name in before.results["run"]] == gaps
    after = sw.sweep(sw.load("scenario.toml"), {"network.loss": [0.5]}, seeds=1, out="sweep", workers=1)
    assert after.results["network.loss"].to_list() == [0, 0.3, 0.5]
    assert after.results["gap"].to_list()[:2] == gaps


def test_a_stored_sweep_has_todays_columns_and_its_target_gap_as_a_goal():
    had_target = json.loads(Path("sweep/sweep.json").read_text())["target_gap"] is not None
    stored, before = pl.read_parquet("sweep/results.parquet"), sw.open_sweep("sweep")
    results = before.results
    assert results["failure"].to_list() == [None, None] and "target_gap" not in before.summary
    assert [name for name in results.columns if name.startswith("final_") or name.endswith("_to_gap")] == []
    assert results.width == stored.width + had_target and "2 runs" in str(before)
    if "final_error" in stored.columns:
        assert results["error"].to_list() == [before.run(name).summary.error for name in results["run"]]
    after = sw.sweep(sw.load("scenario.toml"), {"network.loss": [0.5]}, seeds=1, out="sweep", workers=1)
    assert before.summary.get("goals") == after.summary.goals == (["gap<=100"] if had_target else None)
    assert after.results.select(results.columns).head(2).equals(results)


def test_every_stored_run_replays_on_both_engines():
    folders = [path.parent for path in Path().glob("*/summary.json")]
    assert folders
    for folder, engine in itertools.product(folders, ENGINES):
        found = sw.replay(folder, engine=engine)
        # One that loses messages on links with a bandwidth now logs that when their transfers end.
        is_touched = sw.open_run(folder).scenario.get("network.bandwidth") is not None
        assert found.agrees != is_touched and ("share ports" in found.verdict) == is_touched


def test_a_stored_branch_can_be_resumed():
    if not Path("branch").exists():
        pytest.skip("this format has no checkpoints")
    assert sw.resume("branch").summary.theta == sw.open_run("branch").summary.theta
