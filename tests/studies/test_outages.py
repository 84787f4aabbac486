"""Judging a run by its course, and the search for the least that breaks a goal."""

import itertools
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

import swaynet as sw
from classifying import classifier
from support import metropolis, recursion, small

# Four alike sites are all joined. An odd one hangs on two links, and one that is half as odd on two others.
EDGES = [*itertools.combinations(range(4), 2), (0, 4), (1, 4), (2, 5), (3, 5)]
MEANS = np.array([10, 10, 10, 10, 22, 4.0])
SITES = sw.load(
    {
        "until": 200,
        "population": {"mean": MEANS, "variance": 0, "sensitivity": 0},
        "agents": {"count": 6, "step_size": 0.05, "initial": 11.0},
        "network": {"topology": {"edges": EDGES}},
    }
)
OUTAGE = {"at": 60, "lasting": 40, "workers": 1}
# One agent alone halves its distance at each step, so its gap is 4^(3 − t).
HALVING = sw.load(
    {
        "until": 10,
        "population": {"mean": 8, "variance": 0, "sensitivity": 0},
        "agents": {"count": 1, "step_size": 0.5, "initial": 0.0},
    }
)


def worst_gaps(cut=(), at=60, lasting=40):
    """After each step. What is sent from `at` on is missed by the next update."""
    whole = metropolis(nx.Graph(EDGES), 6)
    broken, theta, found = whole.copy(), np.full(6, 11.0), []
    for one, other in cut:
        broken[[one, other], [one, other]] += whole[one, other]
        broken[one, other] = broken[other, one] = 0
    for sent_at in range(200):
        theta = recursion(
            broken if at <= sent_at < at + lasting else whole, MEANS, np.zeros((6, 6)), theta, [0.05]
        )
        found.append(((theta - MEANS.mean()) ** 2).max())
    return np.array(found)


def edges_of(entry):
    return sorted(tuple(map(int, pair)) for pair in entry.failed)


def test_a_sweep_has_the_worst_value_and_the_time_for_which_a_goal_was_unmet():
    done = sw.sweep(HALVING, {"agents.step_size": [0.5, 1]}, goal="gap<=0.5", during=(1.5, 8), workers=1)
    assert done.results["gap"].to_list() == [16, 0] and done.results["goal_met"].to_list() == [False, True]
    assert done.results["time_unmet"].to_list() == pytest.approx([4 - 1.5, 0], abs=0.07)
    assert "worst value from time 1.5 to 8" in str(done) and "time_unmet" in str(done)
    assert sw.sweep(HALVING, metric="max:gap", during=":4", workers=1).results["gap"].item() == 0.25


def test_rows_change_no_result_on_either_engine_and_outlast_resuming():
    noisy = small({"population.variance": 4, "network.loss": 0.2})
    spanned = noisy.set({"record.during": [3.3, 21], "record.every": 0.125})
    for engine in ("simpy", "compiled"):
        run = sw.run(spanned, engine=engine)
        assert run.summary.theta == sw.run(noisy, engine=engine).summary.theta
        assert run.metrics.filter(why="grid")["time"].to_list() == pytest.approx(
            [*np.arange(3.3, 21, 0.125), 21]
        )
    assert sw.resume(sw.run(spanned.set({"steps": 9}), engine="compiled"), {"steps": 30}).metrics.equals(
        run.metrics
    )


def test_a_run_that_stalls_stays_as_it_was_left():
    scenario = small({"steps": None, "until": 50, "agents.algorithm": "fedavg", "network.loss": 1})
    done = sw.sweep(scenario, goal="gap<=1", during=(10, None), workers=1).results
    assert done.select("status", "goal_met", "time_unmet").row(0) == ("stalled", False, 40)


def test_every_row_has_a_costly_metric(monkeypatch):
    monkeypatch.setattr("swaynet.agents.populations.scorer.COSTLY", 1)
    rows = sw.sweep(classifier({"steps": 50}), metric="worst_accuracy", during=":", workers=1).metrics.filter(
        why="grid"
    )
    assert 20 < len(rows) < 40 and not rows["worst_accuracy"].null_count()


def test_a_threshold_and_a_new_link_go_by_the_course():
    found = sw.threshold(
        HALVING, "agents.step_size", (0.1, 0.9), 1, goal="gap<=4", during=(2, None), workers=1
    )
    assert found.threshold == pytest.approx(0.5, abs=2e-3) and found.scan[0]["time_unmet"] == 8
    cut = {"kind": "cut", "edges": [[0, 4], [1, 4]], "at": 60, "lasting": 40}
    best = sw.strongest(
        SITES.set({"faults": [cut]}), seeds=1, metric="worst_gap", during=(60, None), workers=1
    )
    assert "4" in best.added[0] and best.baseline == pytest.approx(worst_gaps(cut["edges"])[59:].max())


def test_it_names_the_links_behind_which_a_site_hangs_with_their_peak():
    found = sw.weakest(SITES, seeds=1, up_to=2, metric="worst_gap", **OUTAGE)
    excess = worst_gaps([(0, 4), (1, 4)]) - worst_gaps()
    assert edges_of(found.worst) == [(0, 4), (1, 4)] and found.worst.harm == pytest.approx(excess.max())
    assert found.worst.peak_at == 100 and 0 < found.worst.recovery_time < 40
    found = sw.weakest(SITES, seeds=1, up_to=2, **OUTAGE)
    again = sw.analysis.recovery(sw.run(SITES.set({"faults": found.worst.faults})))
    assert again["worst_excess"].item() == pytest.approx(found.worst.harm)
    assert again["recovery_time"].item() == pytest.approx(found.worst.recovery_time, abs=1)


def failover(sim):
    """Gives site 4 two other links once it has not been heard for a while."""
    heard = 0
    while True:
        yield sim.env.timeout(1)
        heard = heard + 1 if sim.network.is_cut(0, 4) and sim.network.is_cut(1, 4) else 0
        if heard == 2:
            sim.network.connect(2, 4)
            sim.network.connect(3, 4)


def test_a_failover_that_covers_them_leaves_others_or_none():
    scenario, ask = (
        SITES.set({"until": 110, "network.spare": [[2, 4], [3, 4]]}),
        {"seeds": 1, "up_to": 2, **OUTAGE},
    )
    assert edges_of(sw.weakest(scenario, goal="worst_gap<=60", **ask).worst) == [(0, 4), (1, 4)]
    covered = sw.weakest(scenario, goal="worst_gap<=60", setup=failover, **ask)
    assert not covered.worst.breaks_goal and covered.exhaustive and covered.sets_tried == 55
    assert edges_of(covered.worst) == [(2, 5), (3, 5)] and "All 55 sets were tried" in covered.verdict


def test_the_least_set_is_shrunk_to_its_shortest_outage_and_written_down(command):
    Path("sites.toml").write_text(SITES.to_toml())
    ask = (
        "--fail",
        "Edges, agents",
        "--up-to",
        3,
        "--at",
        "60:120",
        "--lasting",
        40,
        "--goal",
        "worst_gap<=60",
    )
    worst = command(
        "weakest", "sites.toml", *ask, "--seeds", 1, "--workers", 1, "--out", "weak", "--json"
    ).json["worst"]
    assert len(worst["failed"]) == 2 and worst["breaks_goal"] and worst["broken"] == worst["seeds"] == 4
    run = sw.run("weak/worst.toml")
    assert run.metrics["worst_gap"].max() == pytest.approx(worst["peak"]) and worst["peak"] > 60
    assert "At its worst from time 60 to 200" in command("run", "weak/worst.toml").out
    found = sw.weakest(SITES, seeds=1, up_to=3, goal="worst_gap<=60", **OUTAGE).worst
    least = next(steps for steps in range(40) if worst_gaps([(0, 4), (1, 4)], 60, steps).max() > 60)
    assert least - 1 < found.lasting <= 1.06 * least


def test_it_finds_the_moment_at_which_one_failure_is_enough():
    maintenance = {"kind": "cut", "edges": [[0, 4]], "at": 83, "lasting": 30}
    ask = {"at": (20, 160), "lasting": 30, "goal": "worst_gap<=65", "workers": 1}
    found = sw.weakest(SITES.set({"faults": [maintenance]}), seeds=1, up_to=2, **ask)
    assert (edges_of(found.worst), found.worst.at) == ([(1, 4)], 83) and len(found.worst.faults) == 2


def test_a_search_that_is_interrupted_goes_on_from_its_folder(tmp_path):
    def interrupt(share):
        if share > 0.1:
            raise KeyboardInterrupt

    ask = {"seeds": 2, "up_to": 2, "goal": "worst_gap<=60", **OUTAGE}
    with pytest.raises(KeyboardInterrupt):
        sw.weakest(SITES, out=tmp_path / "weak", progress=interrupt, **ask)
    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.glob("weak/runs/*/summary.json")}
    assert sw.weakest(SITES, out=tmp_path / "weak", **ask) == sw.weakest(SITES, **ask)
    assert len(stamps) > 5 and stamps == {path: path.stat().st_mtime_ns for path in stamps}


def test_the_worst_is_reported_on_seeds_that_did_not_choose_it():
    scenario = small({"population.variance": 4, "network.loss": 0.2, "record.every": 0.25})
    found = sw.weakest(scenario, "agents", 2, at=5, until=25, metric="worst_gap", workers=1)

    def gaps(faults, seed):
        changes = {"faults": faults, "seed": 1_000_000 + seed, "record.during": [5]}
        rows = sw.run(scenario.set(changes), engine="compiled").metrics.filter(
            pl.col("why") == "grid", pl.col("time") <= 28
        )
        return rows["worst_gap"].to_numpy()

    harms = [(gaps(found.worst.faults, seed) - gaps([], seed)).max() for seed in range(8)]
    assert (found.worst.seeds, found.worst.harm) == (8, pytest.approx(np.mean(harms)))


def test_where_chance_alone_differs_no_worst_is_named():
    alone = small({"population.variance": 4, "network.loss": 1})
    assert sw.weakest(alone, seeds=2, at=5.123, lasting=7.77, workers=1).worst is None
    # The error falls all the while, so rows that did not match would show a harm.
    found = sw.weakest(alone.set({"population.variance": 0}), seeds=1, at=5.123, lasting=7.77, workers=1)
    assert found.worst is None and "No harm to error stands out" in found.verdict and found.picture()


def test_a_goal_that_is_missed_anyway_is_said_first():
    found = sw.weakest(SITES, seeds=1, goal="worst_gap<=0.01", **OUTAGE)
    assert found.verdict.startswith("The goal worst_gap<=0.01 from time 60 on is missed with no failure")
    assert (found.worst, found.runs) == (None, 1) and "<img" in found._repr_html_()


def test_cables_fail_and_a_protocols_server_does():
    backbone = sw.load("backbone").set({"until": "8min", "faults": []})
    found = sw.weakest(backbone, ["cables", "edges"], 1, at="3min", lasting="4min", workers=1)
    assert (found.worst.kinds, found.worst.failed) == (["cables"], [["Madrid", "Paris"]]) and found.picture()
    federated = small({"agents.algorithm": "fedavg", "agents.timeout": 2, "steps": None, "until": 30})
    assert sw.weakest(federated, "agents", 1, at=2, lasting=10, workers=1).worst.failed == ["server"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"during": (300, None)}, "during: the span lies outside the run"),
        ({"during": (50, 250)}, "during: the span lies outside the run"),
        ({"during": (50, 40)}, "`during`"),
        ({"during": 50}, "`during`.*a start and an end"),
        ({"during": (0, 50)}, "over before anything fails"),
        ({"during": (60, None), "metric": "dropped"}, "`metric`: dropped has no course"),
        ({"during": (60, None), "goal": "optimum_standard_error<=1"}, "`goal`"),
        ({"at": (60, 300)}, "`at`: the run ends at time 200"),
        ({"at": "60:"}, "`at`"),
        ({"until": 100}, "`until`: it cannot go with `lasting`"),
        ({"fail": "cables"}, "no cables"),
        ({"fail": []}, "`fail`"),
        ({"goal": "worst_gap<=60", "up_to": 2, "budget": 20}, "`budget`: .* takes"),
    ],
)
def test_a_question_without_an_answer_is_refused(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.weakest(SITES, seeds=1, **OUTAGE | options)


def test_a_span_after_the_last_step_is_refused():
    with pytest.raises(sw.InputError, match="`during`: the run ends at time 30"):
        sw.sweep(small(), during=(40, None), workers=1)
    with pytest.raises(sw.InputError, match="Give one with `goal`"):
        sw.threshold(small(), "network.loss", (0, 1), during=(5, None))


def test_explain_finds_an_outage_that_has_passed():
    faults = [
        {"kind": "cut", "edges": [[0, 4], [1, 4]], "at": 60, "lasting": 40},
        {"kind": "slow", "agents": [2], "factor": 1.1, "at": 20, "lasting": 5},
    ]
    run = sw.run(SITES.set({"faults": faults}), engine="compiled")
    assert sw.explain(run, goal="worst_gap<=60").healthy
    found = sw.explain(run, goal="worst_gap<=60", during=(50, None))
    assert [cause.key for cause in found.causes] == ["faults.0"] and found.details[0].kind == "outage"
    assert found.value == pytest.approx(
        worst_gaps(faults[0]["edges"]).max(), rel=0.02
    ) and "caught up" not in str(found)
    assert found.time_unmet == pytest.approx((worst_gaps(faults[0]["edges"]) > 60).sum(), abs=2)
    mended = sw.sweep(
        run.scenario.set(found.details[0].remedy), goal="worst_gap<=60", during=(50, None), workers=1
    )
    assert mended.results["goal_met"].item()
    for options, message in (
        ({"during": (300, None)}, "outside the run"),
        ({"during": ":", "metric": "sent"}, "no course"),
    ):
        with pytest.raises(sw.InputError, match=message):
            sw.explain(run, **options)


def test_a_short_outage_has_the_same_harm_in_a_long_run():
    ask = {"seeds": 1, "metric": "worst_gap", "up_to": 2, "budget": 30, "at": 20, "lasting": 30, "workers": 1}
    short, long = (sw.weakest(SITES.set({"until": until}), **ask).worst for until in (200, 20_000))
    assert (long.harm, long.calm) == pytest.approx((short.harm, short.calm))
    assert long.recovery_time == pytest.approx(short.recovery_time, rel=0.5)


def test_a_peak_just_after_an_outage_is_seen_by_every_study():
    cut = {"kind": "cut", "edges": [[0, 4], [1, 4]], "at": 600, "lasting": 3}
    late = SITES.set({"until": 3000, "network.delay": 4, "faults": [cut]})
    peak = (
        sw.run(late.set({"record.every": 1}), engine="compiled")
        .metrics.filter(pl.col("time") > 600)["worst_gap"]
        .max()
    )
    assert sw.sweep(late, during=(600, None), workers=1).results["worst_gap"].item() == pytest.approx(peak)
    found = sw.threshold(
        late, "faults.0.lasting", (1, 9), 1, goal=f"worst_gap<={peak + 0.01}", during="600:", workers=1
    )
    assert 3 <= found.threshold <= 4


def test_each_cell_has_a_grid_for_its_own_length():
    done = sw.sweep(SITES, {"until": [400, 800]}, during=(300, None), workers=1)
    assert done.metrics.filter(why="grid").group_by("until").len()["len"].to_list() == [101, 101]


def test_while_all_are_down_a_goal_is_unmet():
    dark = SITES.set({"faults": [{"kind": "crash", "agents": list(range(6)), "at": 60, "lasting": 40}]})
    row = sw.sweep(dark, goal="worst_gap<=50", during=(70, 90), workers=1).results.row(0, named=True)
    assert (row["goal_met"], row["time_unmet"]) == (False, 20)
    found = sw.explain(sw.run(dark, engine="compiled"), goal="worst_gap<=50", during=(50, None))
    assert found.goal_met is False and found.causes[0].key == "faults.0"


def test_a_stall_is_compared_with_all_that_the_calm_run_still_gains():
    federated = small({"agents.algorithm": "fedavg", "steps": 60})
    by_steps, by_time = (
        sw.weakest(federated.set(end), "agents", 1, at=2, lasting=3, workers=1) for end in ({}, {"until": 60})
    )
    assert by_steps.worst.stalled and by_steps.worst.harm == pytest.approx(by_time.worst.harm, rel=0.01)


def test_a_lie_that_is_the_truth_does_no_harm():
    ask = {"fail": "agents", "seeds": 1, "attack": {"kind": "scale", "factor": 1.0}, **OUTAGE}
    assert sw.weakest(SITES, **ask).worst is None
    assert not sw.weakest(SITES, goal="worst_gap<=4", **ask).worst.breaks_goal


def test_of_several_goals_it_tells_of_the_one_that_breaks():
    found = sw.weakest(SITES, seeds=1, up_to=2, goal=["error<=500", "worst_gap<=60"], **OUTAGE)
    assert found.metric == "worst_gap" and found.worst.peak > 60


def test_a_lucky_first_seed_gives_no_all_clear():
    noisy = SITES.set({"population.variance": 25})
    cut = noisy.set({"faults": [{"kind": "cut", "edges": [[0, 4], [1, 4]], "at": 60, "lasting": 40}]})
    peaks = sw.sweep(cut, seeds=12, during=(60, None), workers=1).results["worst_gap"].to_numpy()
    first = int(peaks[:8].argmin())
    found = sw.weakest(
        noisy.set({"seed": first}), up_to=2, goal=f"worst_gap<={peaks[first] + 0.01}", **OUTAGE
    )
    assert (
        found.worst.breaks_goal
        and edges_of(found.worst) == [(0, 4), (1, 4)]
        and found.course["seed"] != first
    )


def test_fresh_seeds_keep_the_random_graph():
    scenario = small({"network.topology": {"kind": "erdos-renyi", "p": 0.5}})
    assert sw.weakest(scenario, seeds=1, metric="dropped", workers=1).worst.low == 62
