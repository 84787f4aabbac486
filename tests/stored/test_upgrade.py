"""Once a stored folder is open, it looks like one of today's."""

from pathlib import Path

import numpy as np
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


def test_a_scenario_file_keeps_an_older_name_of_a_format():
    Path("ring.txt").write_text("0\t1\n1\t2\n2\t0\n")
    Path("old.toml").write_text(
        'steps = 2\n[population]\nmean = 1\n[agents]\nstep_size = 0.1\n'
        '[network]\ntopology = {file = "ring.txt", format = "Edge_List"}\n'
    )
    assert np.shape(sw.run("old.toml").summary.theta) == (3, 1)
    with pytest.raises(sw.InputError, match="edgelist"):
        sw.run(small({"network.topology": {"file": "ring.txt", "format": "edge-list"}}))
