"""Once a stored folder is open, it looks like one of today's."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from support import small

STORED = Path(__file__).parent


def test_the_first_format_has_todays_columns_and_invents_no_value():
    old, new = (sw.open_run(STORED / f"format-{number}/run") for number in (1, 2))
    for table in ("metrics", "links"):
        assert dict(getattr(old, table).schema) == dict(getattr(new, table).schema)
    assert old.summary.error == pytest.approx(new.summary.error)
    assert old.summary.worst_gap == pytest.approx(new.summary.worst_gap)
    assert (old.summary.messages.bits, old.links["bits"].count(), old.metrics["error"].count()) == (None, 0, 0)
    assert sw.analysis.link_statistics(old)["queued_max"].count() == 0


def test_a_users_number_moves_out_of_the_way_of_a_built_in_one():
    run = sw.open_run(STORED / "taken-names-3/run")
    assert run.summary.own_metrics == ["own_risk", "own_optimum"]
    assert (run.summary.own_risk, run.summary.own_optimum) == (2 * run.summary.theta_mean[0], 5)
    assert run.metrics["own_risk"][-1] == run.summary.own_risk
    assert not {"risk", "optimum"} & {*run.summary, *run.metrics.columns}
    assert "own_risk" in sw.report(run, "page.html", budget=0).read_text(encoding="utf-8")


def test_in_a_sweep_it_moves_in_the_results_the_goal_and_the_metric():
    folder = STORED / "taken-names-3/sweep"
    sweep, stored = sw.open_sweep(folder), pl.read_parquet(folder / "results.parquet")
    summary, results = sweep.summary, sweep.results
    assert (summary.goals, summary.metrics) == (["own_risk>=7"], ["max:own_risk"])
    assert summary.own_metrics == ["own_optimum", "own_risk"] and not {"risk", "optimum"} & {*results.columns}
    assert results["own_risk"].to_list() == stored["risk"].to_list()
    assert sw.analysis.cell_curves(sweep, "own_risk")["own_risk"][-1] == results["own_risk"][-1]
    assert "own risk" in sw.analysis.save_table(sweep, "table.md").read_text(encoding="utf-8")


def test_what_the_first_format_did_not_record_is_no_axis_and_no_cost():
    for plot, folder in ((sw.plots.plot_convergence, "run"), (sw.plots.plot_curves, "sweep")):
        with pytest.raises(sw.InputError, match=r"`against`.*bits"):
            plot(STORED / "format-1" / folder, against="bits")
    assert sw.analysis.time_to_gap(STORED / "format-1/run", 1e9)["steps"].item() == 0


def _stored(marker):
    folders = (path.parent.relative_to(STORED).as_posix() for path in STORED.glob(f"*/*/{marker}"))
    return pytest.mark.parametrize("folder", sorted(folders))


@_stored("summary.json")
def test_every_stored_run_goes_through_the_commands(command, folder):
    run = STORED / folder
    assert command("report", run, "--out", "page.html", "--budget", 1).status == 0
    assert command("plot", run, "--out", "plot.png").status == 0
    assert command("explain", run, "--budget", 1, "--json").json["verdict"]
    replayed = command("replay", run, "--json")
    if sw.open_run(run).lacks_code:
        assert replayed.status == 2 and "code" in replayed.err
    else:
        assert replayed.json["agrees"] or replayed.json["model_changes"]


@_stored("sweep.json")
def test_every_stored_sweep_goes_through_the_commands(command, folder):
    for name, out in (("report", "page.html"), ("plot", "plot.png"), ("table", "table.tex")):
        assert command(name, STORED / folder, "--out", out).status == 0


def test_a_scenario_file_keeps_an_older_name_of_a_format():
    Path("ring.txt").write_text("0\t1\n1\t2\n2\t0\n")
    Path("old.toml").write_text(
        'steps = 2\n[population]\nmean = 1\n[agents]\nstep_size = 0.1\n'
        '[network]\ntopology = {file = "ring.txt", format = "Edge_List"}\n'
    )
    assert np.shape(sw.run("old.toml").summary.theta) == (3, 1)
    with pytest.raises(sw.InputError, match="edgelist"):
        sw.run(small({"network.topology": {"file": "ring.txt", "format": "edge-list"}}))
