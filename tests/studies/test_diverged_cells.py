"""A cell with diverged runs has no plain mean, and ranks below the others. An overflow is such a run."""

import math

import numpy as np
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from support import small
from swaynet.analysis import cell_curves, cell_means, paired_differences, save_table, select
from swaynet.comparison.sweep_tables import sweep_tables, sweep_verdict

RULE, LOSS = "agents.algorithm", "network.loss"


class Scored(sw.Rule):
    """Its score is its `level`, but it `fails` in that way whenever the agents start below 0."""

    compiled = False
    layout = sw.Layout()

    def __init__(self, level, fails):
        self.level, self.fails = level, fails

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + 1e13 * (
            self.fails == "always" or (self.fails == "diverge" and agent.theta[0] < 0)
        )

    def report(self, agents):
        if self.fails == "raise":
            math.exp(-1000 * agents.theta[0, 0])
        bad = {"overflow": math.inf, "lack": math.nan}.get(self.fails, self.level)
        return {"score": bad if agents.theta[0, 0] < 0 else self.level}


def unlucky(sim):
    """Seeds 1, 3, 5 and so on start below 0."""
    sim.agents.set_theta(None, -1 if sim.scenario.settings.seed % 2 else 1)


def column(table, name):
    return [row[table.header.index(name)] for row in table.rows]


def study(*rules, metric="score", **options):
    vary = {RULE: list(rules), LOSS: [0, 0.5]}
    return sw.sweep(small({"steps": 3}), vary, 4, setup=unlucky, metric=metric, workers=1, **options)


@pytest.fixture(scope="module", params=["diverge", "overflow", "raise"])
def mixed(request):
    return study(Scored(5, "never"), Scored(1, request.param), Scored(3, "always"))


def test_frames_keep_the_survivors_mean_apart(mixed):
    cells, pairs = cell_means(mixed, ["score"])[::2], paired_differences(mixed, metrics=["score"])[::2]
    assert cells["diverged", "score", "score_survivors"].rows() == [
        (0, 5, None),
        (2, None, 1),
        (4, None, None),
    ]
    assert pairs["diverged", "score", "score_survivors"].rows() == [(2, None, -4), (4, None, None)]
    curves = cell_curves(mixed, "score")
    assert 1 not in set(curves["score"]) and set(curves["score_survivors"]) == {None, 1}


def test_no_table_or_verdict_makes_it_the_winner(mixed, tmp_path):
    means, paired = (column(table, "score")[::2] for table in sweep_tables(mixed))
    assert means == ["5 ± 0", "2 diverged, others 1", "4 diverged"] and paired[0] == "2 diverged, others -4"
    markdown, latex = (save_table(mixed, name).read_text("utf-8") for name in ("t.md", "t.tex"))
    assert (
        markdown.count("**5 ± 0**") == 2 == markdown.count("**") / 2 and latex.count("diverged, others") == 2
    )
    span, worst = sweep_verdict(mixed)[1:3]
    assert "is 5 in each cell, of the 2 cells" in span and "always" in worst and "4 of 4" in worst
    sw.report(mixed, "sweep.html")
    assert "2 diverged, others 1" in (tmp_path / "sweep.html").read_text("utf-8")


def test_no_figure_draws_it_as_a_mean(mixed):
    heat = sw.plots.plot_heat_map(mixed, Figure().subplots())
    assert set(heat.images[0].get_array().compressed()) == {5}
    means = sw.plots.plot_means(mixed, Figure().subplots())
    assert [line.get_fillstyle() for line in means.lines if 1 in line.get_ydata()] == ["none"]
    curves = sw.plots.plot_curves(mixed, Figure().subplots(), where={LOSS: 0})
    assert {"2/4 diverged", "4/4 diverged"} <= {text.get_text() for text in curves.texts}


@pytest.mark.parametrize("goal", [None, "score<=2"])
@pytest.mark.parametrize("fails", ["diverge", "overflow"])
def test_the_best_value_is_one_that_never_diverged(fails, goal):
    done = study(Scored(1, fails), Scored(5, "never"), goal=goal, metric=None if goal else "score")
    assert set(select(done, best_over=RULE).results["score"]) == {5}


def test_a_score_without_a_value_is_no_divergence_but_does_not_win():
    done = study(Scored(1, "lack"), Scored(5, "never"))
    assert set(done.results["status"]) == {"finished"}
    assert "**1" not in (text := save_table(done, "t.md").read_text("utf-8")) and "**5" in text


def test_an_overflow_that_a_script_returns_counts_too():
    done = sw.sweep(
        small({"steps": 2}),
        seeds=2,
        workers=1,
        setup=lambda sim: {"cost": [1, np.inf][sim.scenario.settings.seed]},
    )
    assert (
        done.results["status"].to_list() == ["finished", "diverged"] and "cost" in done.results["warnings"][1]
    )


class Exploding(sw.Rule):
    compiled = False
    layout = sw.Layout()

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + inbox.pull() - step_size * gradient

    def report(self, agents):
        return {"cost": np.exp(agents.theta.mean())}


@pytest.mark.parametrize("goal", [None, "consensus_error<=1"])
def test_a_threshold_ends_where_the_score_overflows(goal):
    scenario = small({RULE: Exploding(), "population.sensitivity": 0, "agents.step_size": 0.5, "steps": 20})
    found = sw.threshold(scenario, "population.mean", (100, 1000), 1, goal=goal, workers=1)
    assert found.threshold == pytest.approx(math.log(np.finfo(float).max), rel=2e-3)


class Fragile(Exploding):
    """Its cost overflows if agent 0 has three senders, or agent 2 none."""

    layout = sw.Layout(agent={"heard": sw.NUMBER})

    def update(self, agent, inbox, gradient, step_size):
        agent.heard = len(inbox)
        return super().update(agent, inbox, gradient, step_size)

    def report(self, agents):
        return {"cost": np.inf if agents.heard[0] == 3 or agents.heard[2] == 0 else 1.0}


def test_searches_put_an_overflow_last_among_gains_and_first_among_harms():
    path = small({RULE: Fragile(), "steps": 5})
    gains = sw.strongest(path.set({"network.spare": [[0, 3], [1, 4]]}), seeds=2, workers=1)
    assert [(one.edge, one.diverged) for one in gains.ranking] == [(["1", "4"], 0), (["0", "3"], 2)]
    assert gains.ranking[1].value is None and "2 of 2 diverged" in str(gains)
    harms = sw.weakest(path, fail="edges", up_to=2, seeds=2, workers=1)
    assert (sorted(harms.worst.failed), harms.worst.diverged) == ([["1", "2"], ["2", "3"]], 8)
