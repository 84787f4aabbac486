"""One writer for a folder, the record of its files, and what --force may remove."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from support import ROOT, alike, events, fast, small, start_command, wait_until

LONG = {"steps": 9000}
PART = "events/part-0000001.parquet"


def everything(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def tiny_sweep(out="sweep", **options):
    return sw.sweep(small({"steps": 3}), {"network.loss": [0, 0.5]}, out=out, workers=1, **options)


def test_the_record_gives_each_files_size_and_rows():
    fast(small(LONG), out="run")
    _, *entries = map(json.loads, Path("run/files.jsonl").read_text().splitlines())
    files = {str(path.relative_to("run")): len(data) for path, data in everything("run").items()}
    del files["files.jsonl"], files[".swaynet.lock"]
    assert {entry["file"]: entry["bytes"] for entry in entries} == files
    for entry in entries:
        if entry["file"].endswith(".parquet"):
            assert entry["rows"] == len(pl.read_parquet(Path("run", entry["file"])))


def test_a_second_writer_is_refused_until_the_first_has_ended():
    sim = sw.Simulation(small(), "run")
    sim.advance(5)
    for start in (lambda: fast(small(), out="run", force=True), lambda: tiny_sweep("run", force=True)):
        with pytest.raises(sw.InputError, match="`out`: another"):
            start()
    assert len(events(sim.run(), "update")) == 180
    sw.Simulation(small(), "run", force=True).advance(5)  # dropped before its end
    assert fast(small(), out="run", force=True).summary.status == "finished"


def test_a_dead_runs_lock_stops_nobody(command):
    process = start_command("run", "ring", "--set", "steps=1e9", "--out", "run")
    wait_until(Path("run/summary.json").exists)
    refused = command("run", "ring", "--out", "run", "--force")
    process.kill()
    process.communicate()
    assert refused.status == 2 and "is writing" in refused.err
    assert len(events(fast(small(), out="run", force=True), "update")) == 180


@pytest.mark.parametrize(
    "name", [PART, "metrics.parquet", "agents.parquet", "links.parquet", "scenario.toml", "files.jsonl"]
)
@pytest.mark.parametrize("accident", ["deleted", "another run's"])
def test_a_missing_or_foreign_file_is_named(command, name, accident):
    fast(small(LONG), out="run")
    Path("run", name).unlink()
    if accident != "deleted":
        fast(small(LONG | {"network.loss": 0.1}), out="other")
        shutil.copy(Path("other", name), Path("run", name))
    for result in (command("explain", "run"), command("events", "run")):
        assert result.status == 2 and (name in result.err or name == "files.jsonl")


def test_a_file_of_the_same_size_and_a_further_part_are_noticed():
    fast(small(LONG), out="run")
    data = bytearray(Path("run", PART).read_bytes())
    data[100] ^= 1
    Path("run", PART).write_bytes(data)
    with pytest.raises(sw.InputError, match=PART):
        events(sw.open_run("run"))
    shutil.copy(Path("run", PART), "run/events/part-0000009.parquet")
    with pytest.raises(sw.InputError, match="part-0000009"):
        sw.open_run("run")


def test_an_open_run_never_reads_the_run_that_replaced_it():
    old = fast(small(), out="run")
    fast(small({"network.loss": 0.5}), out="run", force=True)
    with pytest.raises(sw.InputError, match=r"metrics\.parquet"):
        _ = old.metrics


@pytest.mark.parametrize("stored", [False, True], ids=["format-2", "format-1"])
def test_force_removes_only_what_was_written_and_follows_no_link(stored):
    if stored:
        shutil.copytree(ROOT / "tests/stored/format-1", ".", dirs_exist_ok=True)
    else:
        fast(small(LONG), out="run"), tiny_sweep()
    fast(small(), out="outside")
    Path("run/inputs").mkdir()
    mine = [Path("run/events/part-mine.parquet"), Path("run/inputs/table-2024.parquet")]
    for path in mine:
        path.write_text("mine")
    own = sorted(Path("sweep/runs").iterdir())
    shutil.copytree("outside", "sweep/runs/0123456789abcdef")
    shutil.rmtree(own[0])
    own[0].symlink_to(Path("outside").absolute())
    Path("sweep/runs/link").symlink_to(Path("outside").absolute())
    kept = everything("outside") | everything("sweep/runs/0123456789abcdef")

    assert len(events(fast(small(), out="run", force=True), "update")) == 180
    sw.sweep(small({"steps": 3}), {"network.delay": [1]}, out="sweep", workers=1, force=True)
    assert [path.read_text() for path in mine] == ["mine"] * 2 and not own[1].exists()
    assert everything("outside") | everything("sweep/runs/0123456789abcdef") == kept


def test_force_neither_writes_through_a_link_nor_trusts_a_name_outside():
    fast(small(), out="run")
    Path("run/events").rename("elsewhere")
    Path("run/events").symlink_to(Path("elsewhere").absolute())
    with pytest.raises(sw.InputError, match="is a link"):
        fast(small(), out="run", force=True)
    Path("run/events").unlink()
    with Path("run/files.jsonl").open("a") as record:
        record.write('{"file": "../elsewhere/part-0000000.parquet"}\n')
    with pytest.raises(sw.InputError, match=r"files\.jsonl"):
        sw.open_run("run")
    assert fast(small(), out="run", force=True).summary.status == "finished"
    assert Path("elsewhere/part-0000000.parquet").exists()


def test_nothing_is_removed_until_the_new_run_can_start():
    fast(small(), out="run")
    before, name = everything("run"), os.fsdecode(b"caf\xe9")
    for out in ("run", "new/folder"):
        with pytest.raises(sw.InputError, match="UTF-8"):
            fast(small({"name": name}), out=out, force=True)
    assert everything("run") == before and not Path("new").exists()


def test_each_file_is_synced_before_the_record_names_it(monkeypatch):
    synced, fsync = {}, os.fsync

    def watch(descriptor):
        record = Path("run/files.jsonl")
        synced[os.fstat(descriptor).st_ino] = record.read_text() if record.exists() else ""
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watch)
    fast(small(LONG), out="run")
    for line in Path("run/files.jsonl").read_text().splitlines()[1:]:
        name = json.loads(line)["file"]
        assert name == "links.parquet" or line not in synced[Path("run", name).stat().st_ino]
    tiny_sweep()
    written = [path for path in Path("sweep").rglob("*") if path.name != ".swaynet.lock"]
    assert {path.stat().st_ino for path in written} <= synced.keys()


def test_a_tilde_is_the_home_folder(command, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert command("run", "ring", "--set", "steps=3", "--out", "~/r1").status == 0
    assert fast(small(), out="~/r2").path == tmp_path / "home/r2"
    assert command("events", "~/r1").status == 0 and len(events(sw.open_run("~/r2"))) > 0
    assert not Path("~").exists()


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9"), "a[1]*?", "x=1/y=2", "s3:", "a%20b #", "./~"])
def test_any_folder_that_run_accepts_can_be_read(command, name):
    name = Path(name).absolute() if "~" in name else name
    assert command("run", "ring", "--set", "steps=3", "--out", name).status == 0
    assert command("explain", name).status == 0
    assert len(command("events", name).out.splitlines()) == len(events(sw.open_run(name))) > 300


def test_a_run_keeps_its_folder_when_the_program_moves():
    sim = sw.Simulation(small(), "run")
    Path("there").mkdir()
    os.chdir("there")
    assert len(events(sim.run(), "update")) == 180 and not Path("run").exists()


def test_very_many_decisions_leave_the_summary_small(command):
    wide = alike({"agents.count": 40, "population.dimension": 3000, "steps": 2, "population.variance": 1})
    sim = sw.Simulation(wide, "run")
    sim.run()
    assert Path("run/summary.json").stat().st_size < 150_000
    np.testing.assert_array_equal(sw.open_run("run").summary.theta, sim.agents.theta)
    assert sw.replay(fast(wide)).agrees
    assert len(command("run", "run/scenario.toml", "--json").json["theta"]) == 40


def test_a_gap_in_a_log_of_format_1_is_named():
    shutil.copytree(ROOT / "tests/stored/format-1/run", "run")
    assert events(sw.open_run("run"))["bits"].is_null().all()
    Path("run/events/part-0000000.parquet").rename(Path("run", PART))
    with pytest.raises(sw.InputError, match="part-0000000"):
        sw.open_run("run")
