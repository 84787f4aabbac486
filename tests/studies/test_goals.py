"""Goals, and the numbers of scripts, in sweeps and thresholds."""

import numpy as np
import pytest
from scipy import stats

import swaynet as sw
from support import alike, fast, small
from swaynet.analysis import cell_means

# Equal agents without noise: the distance to the stable point, 20, shrinks by 1 − γ/2 at each step.
EXACT = alike({"steps": 100, "record.per_decade": 200})


def test_a_goal_gives_its_share_and_what_it_cost():
    done = sw.sweep(EXACT, {"agents.step_size": [0.01, 0.1, 9]}, 2, goal="error<=1", workers=1)
    cells, steps = cell_means(done), np.log(1 / 20) / np.log(0.95)
    assert cells["goal_met"].to_list() == [0, 1, 0] and cells["diverged"].to_list() == [0, 0, 2]
    assert cells["steps_to_goal"].to_list() == [None, pytest.approx(steps, abs=1e-6), None]
    assert cells["time_to_goal", "sent_to_goal"].row(1) == pytest.approx((steps, 12 * (steps + 1)))
    wilson = stats.binomtest(2, 2).proportion_ci(method="wilson")
    assert cells["goal_met_low", "goal_met_high"].row(1) == pytest.approx(wilson)


def test_a_goal_counts_from_when_it_stays_met():
    shaken = small(
        {
            "steps": 400,
            "record.every": 1,
            "faults": [{"kind": "partition", "groups": [[0, 1, 2], [3, 4, 5]], "at": 150, "until": 200}],
        }
    )
    metrics = fast(shaken).metrics.filter(why="grid")
    bound = 2 * metrics["error"][-1]
    missed = metrics.filter(metrics["error"] > bound)["time"]
    assert metrics["error"][149] < bound and missed[-1] > 200
    assert missed[-1] <= sw.sweep(shaken, goal=f"error<={bound}").results["time_to_goal"][0] <= missed[-1] + 1


def test_all_goals_must_hold_and_a_stored_sweep_takes_a_new_one():
    def met(goal):
        return (
            sw.sweep(EXACT, {"network.loss": [0, 0.5]}, 1, "sweep", goal=goal, workers=1)
            .results["goal_met"]
            .to_list()
        )

    assert met("dropped >= 1") == met(None) == [False, True]
    assert met(["dropped>=1", "gap≤1e-30"]) == [False, False]


def test_a_metric_without_a_value_is_not_judged(command):
    result = command(
        "sweep",
        "ring",
        "--set",
        "steps=5",
        "--vary",
        "population.sensitivity=0.5,1",
        "--goal",
        "gap<=1e9",
        "--workers",
        1,
        "--json",
    )
    assert [(cell["met"], cell["judged"]) for cell in result.json["cells"]] == [(1, 1), (0, 0)]
    assert "1 run cannot be judged" in result.err


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("gap<1", ">= or <="),
        ("gap<=1+1", "a number"),
        ("gap<=nan", "a number"),
        ("gap", "quotes"),
        ("__import__('os').mkdir('made')>=0", "have no"),
        ("wurst_gap<=1", "Did you mean 'worst_gap'"),
        ("worst_accuracy>=0.9", "have no"),
        ("time_to_goal<=5", "until"),
    ],
)
def test_a_bad_goal_is_refused_before_any_run(goal, message, command, tmp_path):
    result = command("sweep", "ring", "--goal", goal, "--out", "sweep")
    assert result.status == 2 and message in result.err and not list(tmp_path.iterdir())


def test_a_threshold_lies_where_direct_runs_start_to_fail():
    scenario = small({"steps": 400, "population.variance": 1, "agents.step_size": 0.05})
    found = sw.threshold(scenario, "network.delay", (0, 30), 1, goal="worst_gap<=150", tolerance=1e-4)
    below, above = (
        fast(scenario, {"network.delay": delay}).summary.worst_gap for delay in (found.low, found.high)
    )
    assert below <= 150 < above and found.high - found.low < 1e-3 * found.high
    assert (
        found.monotone
        and found.met_side == "below"
        and found.verdict in found._repr_html_().replace("&lt;", "<")
    )


def test_an_answer_that_is_not_monotone_says_so():
    found = sw.threshold(
        EXACT.set({"network.topology": "complete", "agents.count": 1}),
        "agents.step_size",
        (0.01, 5),
        1,
        goal="gap<=1",
    )
    slowest = 2 * (1 - 20**-0.01)
    assert found.seeds[0]["crossings"] == pytest.approx([slowest, 4 - slowest], rel=2e-3)
    assert found.threshold == pytest.approx(4 - slowest, rel=2e-3)
    assert found.monotone is False and "not monotone" in found.verdict


def test_a_goal_that_is_never_met_has_no_threshold(command):
    result = command(
        "threshold",
        "ring",
        "--set",
        "steps=5",
        "--vary",
        "network.loss",
        "--between",
        0,
        1,
        "--goal",
        "gap<=1",
        "--seeds",
        1,
        "--json",
    )
    assert result.json["threshold"] is None and "missed at all 9" in result.json["verdict"]


def test_a_sweep_varies_the_parameters_of_setup_and_keeps_its_numbers():
    def outage(sim, At, edges):
        yield sim.env.timeout(At)
        sim.network.cut(*edges.pop())
        return {"gap": sim.measure()["gap"], "cut_at": np.float32(sim.env.now), "who": "me"}

    vary = {"setup.At": [5, np.int64(10)], "setup.edges": [[(0, 1)]]}
    done = sw.sweep(small(), vary, out="sweep", setup=outage, goal="cut_at<=7", workers=1)
    cuts = [
        fast(small({"faults": [{"kind": "cut", "edges": [[0, 1]], "at": at}]})).summary.gap for at in (5, 10)
    ]
    assert done.results["setup.At", "cut_at", "goal_met"].rows() == [(5, 5, True), (10, 10, False)]
    assert (
        done.results["gap"].to_list() == cuts and (done.results["returned_gap"] > done.results["gap"]).all()
    )
    assert "'who', which is no number" in done.results["warnings"][0]
    assert sw.sweep(small(), vary, out="sweep", setup=outage, workers=1).results.equals(done.results)
    assert sw.plots.plot_means(done, metric="cut_at").lines[0].get_ydata().tolist() == [5, 10]


def test_a_dict_may_be_filled_during_the_run_and_a_parameter_may_be_a_function():
    def counting(sim, weigh):
        def tick():
            while True:
                yield sim.env.timeout(7.5)
                seen["ticks"] += weigh(1)

        seen = {"ticks": 0}
        sim.env.process(tick())
        return seen

    done = sw.sweep(
        small({"steps": 25}), {"setup.weigh": [lambda x: x, lambda x: 2 * x]}, setup=counting, workers=1
    )
    assert done.results["ticks"].to_list() == [3, 6]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"at": [1]}, "setup.at"),
        ({"setup.at": [1], "setup.att": [1]}, "Did you mean 'at'"),
        ({}, "missing.*'at'"),
    ],
)
def test_parameters_that_setup_does_not_take_are_refused(vary, message):
    with pytest.raises(sw.InputError, match=message):
        sw.sweep(small(), vary, setup=lambda sim, at: None)


def test_a_number_of_any_name_is_kept_and_breaks_no_table():
    names = ["seed", "runs", "cell", "price", "price_high", "goal_met", "^a.*$", "failure", "risk"]
    returned = {name: float(place) for place, name in enumerate(names)}
    done = sw.sweep(small({"steps": 2}), seeds=2, setup=lambda sim: returned, goal="runs>=1", workers=1)
    cell = cell_means(done).row(0, named=True)
    columns = [
        "own_seed",
        "own_runs",
        "own_cell",
        "price",
        "own_price_high",
        "returned_goal_met",
        "own_^a.*$",
        "own_failure",
        "own_risk",
    ]
    assert [cell[name] for name in columns] == list(returned.values())
    assert (cell["runs"], cell["met"], cell["price_high"]) == (2, 2, 3) and "price" in done._repr_html_()


def test_every_number_of_a_summary_is_a_metric():
    done = sw.sweep(small({"network.loss": 0.2}))
    summary, cell = done.run(done.results["run"][0]).summary, cell_means(done).row(0, named=True)
    numbers = {
        name: value for name, value in {**summary, **summary.messages}.items() if type(value) in (int, float)
    }
    assert {name for name in numbers if cell.get(name) != numbers[name]} == {"format_version", "seed"}
    assert done.results["failure", "error"].row(0) == (None, summary.error)
