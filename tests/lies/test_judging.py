"""What is measured, refused, diagnosed and drawn in a scenario with lies."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from classifying import blobs, classifier
from lying import lie, seven
from support import fast, small, theta

HONEST = [0, 1, 3, 4, 6]
SHORT = sw.load("liars").set({"steps": 400})


@pytest.mark.parametrize("changes", [{"faults": [lie([2, 5], at=50)]}, {"record.judged": HONEST}], ids=list)
def test_points_and_distances_are_those_of_the_judged(changes):
    scenario = seven(0, changes)
    run = fast(scenario)
    means, gains = (np.array(scenario.get(f"population.{key}"))[HONEST] for key in ("mean", "sensitivity"))
    point, own, summary = means.mean(axis=0) / (1 - gains.mean()), theta(run)[HONEST], run.summary
    gaps = np.square(own - point).sum(axis=1)
    assert summary.stable_point == pytest.approx(point) == sw.check(scenario, budget=0).stable_point
    assert sw.check(scenario).trial.metrics["error"] == summary.error
    assert summary.optimum == pytest.approx((1 - gains) @ means / np.square(1 - gains).sum())
    assert summary.theta_mean == pytest.approx(own.mean(axis=0))
    assert (summary.error, summary.worst_gap) == pytest.approx((gaps.mean(), gaps.max()))
    assert summary.consensus_error == pytest.approx(own.var(axis=0).sum())
    assert summary.get("liars") == (["2", "5"] if "faults" in changes else None)
    assert np.flatnonzero(run.agents["judged"]).tolist() == HONEST


def test_a_users_population_is_judged_without_the_liars():
    class Steps(sw.Population):
        def sample(self, agent, shift, rng):
            return agent**2 + shift

        def gradient(self, theta, sample):
            return theta - sample

        def stable_point(self):
            return 55 / 6 / 0.5

    run = sw.run(
        small({"population": {"kind": "custom", "model": Steps(), "sensitivity": 0.5}, "faults": [lie(1)]})
    )
    assert run.summary.stable_point == pytest.approx([54 / 5 / 0.5])


@pytest.mark.parametrize("kind", ["logistic", "classifier"])
def test_a_liars_rows_and_decision_are_in_no_score(kind):
    features, labels = blobs(classes=2)
    owners = np.arange(len(labels)) // 60

    def ending(labels):
        table = pl.DataFrame(features).with_columns(owner=owners, label=labels)
        population = {
            "kind": kind,
            "data": table,
            "label": "label",
            "partition": {"by": "owner"},
            "test_fraction": 0,
        }
        stuck = lie(3, {"kind": "constant", "value": 0.1})
        return fast(classifier({"population": population, "faults": [stuck], "agents.initial": 0.0})).summary

    one, other = ending(labels), ending(np.where(owners == 3, 1 - labels, labels))
    assert one.theta[3] != other.theta[3]
    assert (one.train_loss, one.consensus_error, one.stable_point) == (
        other.train_loss,
        other.consensus_error,
        other.stable_point,
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"faults": [lie([0, 1, 2]), lie([3, 4, 5])]}, "faults.0.agents: every agent lies"),
        ({"faults": [lie(9)]}, "faults.0.agents: there is no agent 9"),
        ({"faults": [lie(1, "signflip")]}, "faults.0.attack: .*sign-flip"),
        ({"faults": [lie(1, sw.Attack())]}, "faults.0.attack: Attack has no forge"),
        (
            {"faults": [lie(1)], "agents.algorithm": "push-sum"},
            "faults.0: the messages of push-sum do not carry",
        ),
        ({"faults": [lie(1)], "record.judged": [1]}, "record.judged: it names no honest agent"),
        ({"agents.defence": "median", "agents.algorithm": "gossip"}, "agents.defence: gossip does not mix"),
        ({"agents.defence": {"kind": "clip", "radius": -1}}, "agents.defence.radius: got -1"),
        ({"agents.defence": "clip"}, "agents.defence: clip takes either"),
        ({"agents.defence": {"kind": "ios", "liars": [1, 1]}}, "agents.defence.liars: 2 values for 6 agents"),
        ({"agents.defence": {"kind": "ios", "liars": 0.5}}, "agents.defence.liars: got 0.5"),
    ],
)
def test_bad_input_gets_one_message(changes, message):
    with pytest.raises(sw.InputError, match=message):
        fast(small(), changes)


def test_a_lie_cannot_begin_unannounced():
    sim = sw.Simulation(small())
    with pytest.raises(sw.InputError, match=r"faults\.0: a lie cannot be added"):
        sim.set({"faults": [lie(1, at=5)]})


def test_a_run_goes_on_with_other_judged_agents_or_another_seed():
    scenario = small({"faults": [lie(1, {"kind": "noise", "deviation": 3})], "record.checkpoint_at": [10]})
    run, changes = fast(scenario), {"steps": 40, "record.judged": [0, 2]}
    assert sw.resume(run, changes=changes).metrics.equals(fast(scenario, changes).metrics)
    assert sw.resume(run, changes={"seed": 5}, at=10).summary.theta != run.summary.theta


def test_check_finds_too_many_liars_a_split_and_starvation():
    facts = sw.check(
        small({"faults": [lie([0, 2])], "agents.defence": {"kind": "ios", "liars": 1}, "network.loss": 0.3})
    )
    said = " ".join(facts.warnings)
    assert facts.lying_senders == [0, 2, 0, 1, 0, 1] and facts.forecast is None
    assert "More liars send to agent 1 " in said and "fall into 2 parts" in said and "was starved in" in said
    assert (
        "Too few agents send" in sw.check(small({"agents.defence": {"kind": "trim", "liars": 1}})).warnings[0]
    )
    assert sw.check(SHORT).warnings == []


def test_explain_blames_the_lie_and_finds_a_defence():
    scenario = SHORT.set({"agents.defence": None, "population.mean": [10.0] * 7 + [30.0] + [10.0] * 4})
    found = sw.explain(fast(scenario))
    cause, remedy = found.causes[0], found.details[0].remedy
    assert (cause.key, cause.agents, found.details[0].kind) == ("faults.0", ["7", "9"], "lied-to")
    without = fast(scenario, cause.change).summary
    assert without.stable_point == [20] and without.error == pytest.approx(cause.value_without)
    assert "agents.defence" in remedy and fast(scenario, remedy).summary.gap < 1


def test_explain_feeds_a_starved_defence():
    changes = {
        "agents.defence": {"kind": "trim", "liars": 2},
        "network.loss": 0.85,
        "population.mean": list(range(12)),
    }
    found = sw.explain(fast(SHORT, changes | {"faults": None, "agents.defence.liars": 3}))
    assert found.details[0].kind == "starved" and "too few messages" in found.details[0].text
    assert found.details[0].remedy


def test_weakest_ranks_the_hub_as_the_worst_liar():
    star = small({"network.topology": nx.star_graph(5), "population.mean": 10, "population.sensitivity": 0.5})
    found = sw.weakest(star, "agents", seeds=1, attack={"kind": "constant", "value": -50}, workers=1)
    assert found.worst.failed == ["0"] and "lying from time 0" in found.verdict
    with pytest.raises(sw.InputError, match=r"`attack`.*`fail=.agents.`"):
        sw.weakest(star, attack="sign-flip")


def test_plots_mark_the_liars():
    run = fast(SHORT, {"steps": 10})
    for plot, label in ((sw.plots.plot_graph, "liar"), (sw.plots.plot_decisions, "a liar's true decision")):
        ax = plot(run, Figure().subplots())
        (marks,) = (one for one in ax.collections if one.get_label() == label)
        assert max(len(marks.get_offsets()), len(marks.get_paths())) == 2
