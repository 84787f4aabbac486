"""What a run keeps of each agent over time, against its log, its models and closed forms."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from classifying import classifier
from support import ENGINES, alike, events, fast
from swaynet.engine.recording import agent_rows, metrics

SHIFT = {"kind": "shift", "at": 10.5, "until": 20.5, "mean": 30}


@pytest.mark.parametrize("engine", ENGINES)
def test_each_gap_is_that_of_the_logged_decision_to_the_point_of_that_time(engine):
    run = sw.run(alike({"population.variance": 1, "faults": [SHIFT], "record.every": 1}), engine=engine)
    assert run.points.rows() == [(0, [20]), (10.5, [60]), (20.5, [20])]
    point = pl.when(pl.col("time").is_between(10.5, 20.5)).then(60).otherwise(20)
    logged = events(run, "update").select("time", "agent", true=(pl.col("theta").list.first() - point) ** 2)
    both = logged.join(run.agent_metrics, ["time", "agent"])
    assert len(both) == 30 * 6 and both["gap"].to_list() == pytest.approx(both["true"].to_list())


def test_each_accuracy_is_that_of_a_run_that_ends_then():
    scenario = classifier({"steps": 60, "record.every": 20, "record.events": "off"})
    kept = fast(scenario).agent_metrics
    for time in (20, 60):
        assert kept.filter(time=time)["accuracy"].equals(fast(scenario, {"steps": time}).agents["accuracy"])


def test_the_plot_has_a_line_for_each_agent():
    run = fast(classifier())
    lines = sw.plots.plot_agents(run, Figure().subplots(), agents=[2]).lines
    assert len(lines) == len(run.agents) and lines[-1].get_label() == "agent 2"
    assert lines[-1].get_ydata()[-1] == run.agents["accuracy"][2]
    with pytest.raises(sw.InputError, match="kept no number for each agent"):
        sw.plots.plot_agents(fast(alike({"record.events": "off"})))


def test_past_its_limit_the_table_grows_only_with_the_logarithm_of_the_time(monkeypatch):
    monkeypatch.setattr(agent_rows, "_MOST_ROWS", 60)
    times = fast(alike({"steps": 2000, "record.every": 1})).agent_metrics["time"].unique().to_numpy()
    assert len(times) < 250 and times[-1] == 2000 and (times[12:-1] / times[11:-2]).min() >= 1.02


def test_a_point_that_was_not_worked_out_is_not_guessed(monkeypatch):
    monkeypatch.setattr(metrics, "_WORK_FOR_A_FAULT", 0)
    flapping = {"kind": "shift", "at": 0.5, "lasting": 1, "every": 2, "mean": 30}
    points = fast(alike({"steps": 100, "faults": [flapping]})).points
    for time in range(1, 100):
        (point,) = points.filter(pl.col("time") <= time)["point"][-1]
        assert point == (60 if time % 2 else 20) or (time > 20 and np.isnan(point))
