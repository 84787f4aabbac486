"""Runs of an earlier release that a change of the model touches, and their like that none does."""

import json
import shutil
import zlib
from pathlib import Path

import pytest

import swaynet as sw
from support import fast, small

TOUCHED = {"ties": "exactly at a timeout", "crash": "agents that are down", "liar": "only judged agents"}
each_touched = pytest.mark.parametrize(("folder", "reason"), TOUCHED.items())


@pytest.fixture(autouse=True)
def stored_files(tmp_path):
    shutil.copytree(Path(__file__).with_name("changed-since-3"), tmp_path, dirs_exist_ok=True)


@each_touched
def test_it_opens_with_its_own_numbers_and_a_replay_names_the_change(command, folder, reason):
    assert sw.open_run(folder).summary.gap == json.loads(Path(folder, "summary.json").read_text())["gap"]
    result = command("replay", folder, "--json")
    assert result.status == 1 and reason in result.err and len(result.json["model_changes"]) == 1


@each_touched
def test_explain_makes_its_baseline_anew(folder, reason):
    stored, found = sw.open_run(folder), sw.explain(folder, metric="gap", budget=3)
    assert reason in str(found) and "anew" in str(found)
    assert found.value == fast(stored.scenario).summary.gap != stored.summary.gap
    assert reason in str(sw.explain(folder, budget=0))


@each_touched
def test_it_is_never_mixed_with_new_runs(command, folder, reason):
    fast(small(), out="new")
    for line in (
        f"resume {folder} --set steps=300",
        f"sweep --from {folder}",
        f"report new {folder} --out r.html",
    ):
        result = command(*line.split())
        assert result.status == 2 and reason in result.err
    assert command("report", "no-ties", folder, "--out", "old.html").status == 0


def test_a_touched_sweep_opens_but_gets_no_further_runs():
    before = Path("tied-sweep/results.parquet").read_bytes()
    with pytest.raises(sw.InputError, match="exactly at a timeout"):
        sw.sweep("scenario.toml", {"agents.timeout": [2]}, out="tied-sweep", workers=1)
    assert Path("tied-sweep/results.parquet").read_bytes() == before and len(
        sw.open_sweep("tied-sweep").metrics
    )


def test_timeouts_without_a_tie_touch_nothing():
    stored, untied = sw.open_run("no-ties"), sw.open_sweep("untied-sweep").scenario
    assert sw.replay(stored).agrees and stored.summary.messages.late
    assert (
        sw.resume(stored, {"steps": 20}).summary.theta == fast(stored.scenario, {"steps": 20}).summary.theta
    )
    assert (
        len(sw.sweep(untied, {"agents.timeout": [0.5]}, 2, "untied-sweep", workers=1).results) == 2
    )


def as_format_3(folder, edits):
    """Changes what a folder's files say, and their record to match."""
    edits = {'"format_version": 4': '"format_version": 3', **edits}
    for record in sorted(Path(folder).rglob("files.jsonl"), key=lambda path: -len(path.parts)):
        header, *lines = record.read_text().splitlines()
        entries = [json.loads(line) for line in lines]
        for entry in entries:
            entry.pop("crc32" if "folder" in entry else "", None)
            if entry.get("file", "").endswith((".json", ".toml")):
                path = record.with_name(entry["file"])
                for old, new in edits.items():
                    path.write_text(path.read_text().replace(old, new))
                entry |= {"bytes": path.stat().st_size, "crc32": zlib.crc32(path.read_bytes())}
        record.write_text("\n".join([header, *map(json.dumps, entries), ""]))


def on_a_file(heading, saved_as="utf-8", **keys):
    Path("g.csv").write_text(f"source,target,{heading}\nKöln,Graz,2\nGraz,Wien,3\n", encoding=saved_as)
    network = {"topology": {"file": "g.csv", **keys}, "delay": {"attribute": heading}}
    return sw.load({"steps": 5, "population": {"mean": 1}, "agents": {"step_size": 0.1}, "network": network})


def test_a_stored_scenario_gets_the_encoding_that_was_guessed_for_it():
    first = fast(on_a_file("delay", "cp1252", encoding="windows-1252"), out="run")
    as_format_3("run", {'\nencoding = "windows-1252"': ""})
    assert "encoding" not in Path("run/scenario.toml").read_text()
    assert sw.replay("run").agrees and fast("run/scenario.toml").summary.agents == first.summary.agents


@pytest.mark.parametrize(("heading", "is_same"), [("delay", True), ("delay (ms)", False)])
def test_a_scenario_without_a_scale_is_the_stored_one_only_if_its_file_has_no_unit(heading, is_same):
    """Before format 4, the scale was 1 by default, and was stored."""
    given = on_a_file(heading)
    sw.sweep(given.set({"network.delay.scale": 1.0}), out="sweep", workers=1)
    fast(given, {"network.delay.scale": 1.0}, out="run")
    as_format_3("sweep", {}), as_format_3("run", {})
    assert sw.replay("run").agrees
    for again in (
        lambda: sw.replay("run", scenario=given),
        lambda: sw.sweep(given, None, 2, "sweep", workers=1),
    ):
        if is_same:
            again()
        else:
            with pytest.raises(sw.InputError, match="scale|read otherwise"):
                again()


@pytest.mark.parametrize(
    ("changes", "is_touched"),
    [
        ({"network.bandwidth": 640}, False),
        ({"network.bandwidth": 640, "network.loss": 0.2}, True),
        ({"network.uplink": 640}, True),
        ({"faults": [{"kind": "degrade", "bandwidth": 20, "at": 3, "until": 5}]}, True),
        ({"faults": [{"kind": "degrade", "loss": 0.5, "at": 3, "until": 5}]}, False),
    ],
)
def test_a_run_with_pipes_says_so_unless_it_had_only_links_that_dropped_nothing(changes, is_touched):
    fast(small(changes), out="run")
    as_format_3("run", {})
    assert ["share ports" in text for text in sw.replay("run").model_changes] == [True] * is_touched
