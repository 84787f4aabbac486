"""No command removes or replaces what it reads."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from support import fast, small


def table(seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame({"x": rng.normal(size=40), "z": rng.normal(size=40), "y": [0, 1] * 20})


def with_data():
    population = {"kind": "logistic", "data": table(), "label": "y", "sensitivity": 0.01}
    return sw.load({"steps": 3, "population": population, "agents": {"count": 3, "step_size": 0.1}})


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("first", ["run", "sweep"])
@pytest.mark.parametrize(
    "then", [["run"], ["sweep", "--workers", 1], ["weakest", "--workers", 1, "--seeds", 2]]
)
def test_data_from_python_outlives_a_forced_command_on_its_own_folder(command, first, then):
    getattr(sw, first)(with_data(), out="A")
    before = contents("A/inputs")
    assert command(then[0], "A/scenario.toml", *then[1:], "--out", "A", "--force").status == 0
    assert before and contents("A/inputs") == before
    assert fast("A/scenario.toml").summary.theta == fast(with_data()).summary.theta


def test_the_data_is_never_absent_even_for_a_moment(monkeypatch):
    sw.run(with_data(), "A")
    before = contents("A/inputs")
    monkeypatch.setattr("swaynet.records.writing.FolderWriter._put", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sw.run("A/scenario.toml", "A", force=True)
    assert contents("A/inputs") == before


def test_a_run_of_a_stored_scenario_keeps_its_own_copy_of_the_data():
    sw.run(with_data(), "A")
    sw.run("A/scenario.toml", "B")
    sw.run(small(), "A", force=True)
    assert sw.replay("B").agrees


@pytest.mark.parametrize(
    "line",
    [
        "sweep --from B --out B",
        "sweep --from B --out alias",
        "sweep --from S/runs/{inner} --out S",
        "resume B --out B",
        "resume S/runs/{inner} --out S",
        "run S/runs/{inner}/scenario.toml --out S",
        "run reader.toml --out B",
        "report B --budget 0 --out B/summary.json",
        "report B --budget 0 --out graph.csv",
        "table S --out graph.csv",
        "sweep B/scenario.toml --workers 1 --out T --table graph.csv",
    ],
)
def test_a_command_that_would_destroy_what_it_reads_is_refused(command, line):
    Path("graph.csv").write_text("a,b\nb,c\nc,d\nd,e\ne,f\nf,a\n")
    scenario = small({"network.topology": {"file": "graph.csv", "header": False}, "network.bandwidth": 1e6})
    fast(scenario, out="B")
    inner = sw.sweep(scenario, out="S", workers=1).results["run"][0]
    rows = {"kind": "logistic", "file": "B/links.parquet", "label": "sender", "positive": 0}
    Path("reader.toml").write_text(
        small({"population": rows | {"features": ["receiver"], "sensitivity": 0}}).to_toml()
    )
    Path("alias").symlink_to("B")
    before = contents("B") | contents("S") | {"graph": Path("graph.csv").read_bytes()}
    result = command(*line.format(inner=inner).split(), "--force")
    assert result.status == 2 and "--out" in result.err and "reads" in result.err, result.err
    assert contents("B") | contents("S") | {"graph": Path("graph.csv").read_bytes()} == before


def test_a_users_file_beside_the_results_may_be_read():
    fast(small(), out="A")
    Path("A/graph.csv").write_text("0,1\n1,2\n2,3\n3,4\n4,5\n")
    run = fast(small({"network.topology": {"file": "A/graph.csv"}}), out="A", force=True)
    assert len(run.links) == 10 and sw.report(run, "A/report.html", budget=0).exists()
