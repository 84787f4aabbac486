"""A sweep keeps only the stored runs that are whole, in their place, and what its code gives today."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import swaynet as sw
from support import ROOT, small


def reads_a_file(sim, agent=0):
    sim.agents.set_theta(agent, np.fromfile("start.bin"))


def returns_a_file(sim, agent=0):
    return {"level": float(np.fromfile("start.bin")[0])}


@pytest.mark.parametrize("setup", [reads_a_file, returns_a_file])
@pytest.mark.parametrize("key", ["network.loss", "setup.agent"])
@pytest.mark.parametrize(("value", "seeds"), [(0, 4), (0, 2), (1, 2)], ids=["seeds", "nothing", "a value"])
def test_a_sweep_whose_code_reads_a_changed_file_is_refused(setup, key, value, seeds):
    def sweep(value, seeds):
        return sw.sweep(small(), {key: [value]}, seeds, "out", setup=setup, workers=1)

    np.array([0.0]).tofile("start.bin")
    first = sweep(0, 2).results
    np.array([149.0]).tofile("start.bin")
    with pytest.raises(sw.InputError, match=r"differs in (theta|level)"):
        sweep(value, seeds)
    assert sw.open_sweep("out").results.equals(first)
    np.array([0.0]).tofile("start.bin")
    assert len(sweep(value, seeds).results) == seeds + 2 * value


def swap(folder, names):
    one, other = (Path(folder, "runs", name) for name in names)
    one.rename("aside"), other.rename(one), Path("aside").rename(other)


def test_runs_that_were_swapped_are_made_again():
    first = sw.sweep(small(), {"network.loss": [0, 0.5]}, out="out", workers=1).results
    swap("out", first["run"])
    with pytest.raises(sw.InputError, match="not the run"):
        sw.open_sweep("out").run(first["run"][0])
    again = sw.sweep(small(), {"network.loss": [0, 0.5]}, out="out", workers=1)
    assert again.results.equals(first) and again.run(first["run"][0]).summary.messages.dropped == 0


@pytest.mark.parametrize("version", [1, 2, 3])
def test_so_are_those_of_an_older_format(version):
    shutil.copytree(ROOT / f"tests/stored/format-{version}", "old")
    first = sw.open_sweep("old/sweep").results
    swap("old/sweep", first["run"])
    again = sw.sweep("old/scenario.toml", {"network.loss": [0, 0.3]}, out="old/sweep", workers=1)
    assert again.results["dropped"].equals(first["dropped"])


@pytest.mark.parametrize("name", ["events/part-0000000.parquet", "links.parquet"])
def test_a_run_with_a_damaged_file_is_made_again(name):
    logged = small({"record.events": "all"})
    path = Path("out/runs", sw.sweep(logged, out="out", workers=1).results["run"][0], name)
    whole = path.read_bytes()
    path.write_bytes(whole[:100] + bytes([whole[100] ^ 1]) + whole[101:])
    sw.sweep(logged, out="out", workers=1)
    assert path.read_bytes() == whole


@pytest.mark.parametrize("study", [["sweep"], ["weakest", "--seeds", 2]])
@pytest.mark.parametrize(("line", "is_told"), [('[record]\nevents = "all"', True), ("", False)])
def test_a_study_says_that_it_keeps_no_log_where_the_file_asks_for_one(command, study, line, is_told):
    Path("s.toml").write_text(
        f"steps = 5\n[population]\nmean = 1\nsensitivity = 0.1\n[agents]\ncount = 3\nstep_size = 0.1\n{line}"
    )
    result = command(study[0], "s.toml", *study[1:], "--workers", 1)
    assert result.status == 0 and ("--set record.events=all" in result.out) == is_told


@pytest.mark.parametrize("changed", ["a.txt", "b.txt"])
@pytest.mark.parametrize("workers", [1, 2])
def test_each_cell_that_grows_is_checked(changed, workers):
    def setup(sim, file):
        sim.network.set_loss(0, 1, float(Path(file).read_text()))

    files = [str(Path(name).absolute()) for name in ("a.txt", "b.txt")]
    for file in files:
        Path(file).write_text("0.1")
    sw.sweep(small(), {"setup.file": files}, 1, "out", setup=setup, workers=1)
    Path(changed).write_text("0.9")
    with pytest.raises(sw.InputError, match="differs in"):
        sw.sweep(small(), {"setup.file": files}, 2, "out", setup=setup, workers=workers)
