"""Faults that repeat, degrade, slow, shift and churn; crashes in sync; and values by name."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

import swaynet as sw
from support import alike, both_engines, events, fast, small, theta

CHURN = {"kind": "churn", "mean_up": 30, "mean_down": 10}
SYNC = {"agents.mode": "sync", "agents.timeout": 2}


def switches(run):
    log = events(run).filter(pl.col("event").is_in(["crash", "recover"]))
    return log.with_columns(spell=pl.col("time") - pl.col("time").shift(fill_value=0).over("agent"))


def test_churn_has_exponential_spells():
    run = fast(alike({"steps": None, "until": 20_000, "record.events": "faults", "faults": [CHURN]}))
    ups, downs = (switches(run).filter(event=name)["spell"].to_numpy() for name in ("crash", "recover"))
    for spells, mean in ((ups, 30), (downs, 10)):
        assert spells.mean() == pytest.approx(mean, rel=4 / np.sqrt(len(spells)))
        assert (spells > mean).mean() == pytest.approx(np.exp(-1), abs=2 / np.sqrt(len(spells)))
    assert ups.sum() / (6 * 20_000) == pytest.approx(0.75, abs=0.02)


def test_churn_keeps_to_its_turns_and_its_rate():
    turns = CHURN | {"at": 5, "until": 7, "every": 10, "mean_down": 1e6}
    log = switches(
        fast(alike({"steps": None, "until": 30_008, "record.events": "faults", "faults": [turns]}))
    )
    assert (log.filter(event="recover")["time"] % 10 == 7).all() and (log["time"] % 10).is_between(5, 7).all()
    assert len(log) / 2 / (6 * 3001) == pytest.approx(1 - np.exp(-2 / 30), rel=0.12)


def test_removing_another_fault_leaves_the_churn_as_it_was():
    cut = {"kind": "cut", "edges": [[0, 1]], "until": 9}
    one, other = (
        switches(fast(alike({"steps": 99, "faults": faults}))) for faults in ([cut, CHURN], [CHURN])
    )
    assert len(one) and one.equals(other)


@both_engines
@pytest.mark.parametrize("ending", [{"steps": 1000}, {"steps": None, "until": 1e9}])
def test_faults_that_recur_do_not_keep_a_dead_run_going(engine, ending):
    flapping = {"kind": "cut", "edges": [[0, 1]], "until": 1, "every": 200}
    faults = [flapping, CHURN, {"kind": "crash", "agents": list(range(6)), "at": 50}]
    summary = sw.run(alike({**ending, "faults": faults}), engine=engine).summary
    assert (summary.status, summary.time) == ("stalled", 50)


def test_a_crash_of_everyone_that_repeats_is_no_stall():
    everyone = {"kind": "crash", "agents": list(range(6)), "at": 2.5, "until": 8, "every": 10}
    assert fast(alike({"faults": [everyone]})).summary.status == "finished"


@both_engines
def test_sync_ends_when_all_who_are_up_have_made_their_rounds(engine):
    def ending(*faults, **changes):
        run = sw.run(alike({**SYNC, "steps": 10, "faults": list(faults), **changes}), engine=engine)
        return run.summary.status, run.summary.time, run.agents["updates"].to_list()

    assert ending({"kind": "crash", "agents": 2, "at": 3.5}, **{"agents.timeout": 0})[::2] == (
        "finished",
        [10, 10, 3, 10, 10, 10],
    )
    lagging = {"agents.timeout": 0, "agents.compute_time": {"agents": {"2": 100}}}
    assert ending({"kind": "crash", "agents": 2, "at": 20.5}, **lagging)[:2] == ("finished", 20.5)
    returns = {"kind": "crash", "agents": 4, "at": 0.5, "until": 15}
    assert ending(returns, **lagging) == ("finished", 1000, [10, 10, 10, 10, 0, 10])


def test_of_two_faults_the_later_in_the_list_wins_and_the_base_returns():
    faults = [
        {"kind": "degrade", "delay": 0.5, "at": 4, "until": 6},
        {"kind": "degrade", "sender": 0, "delay": 0.25, "at": 2, "until": 5},
    ]
    arrived = events(fast(alike({"steps": 8, "network.delay": 0.125, "faults": faults})), "deliver")
    delays = arrived.filter(sender=0, receiver=1).select(pl.col("time") - pl.col("sent_at"))["time"]
    assert delays.to_list() == [0.125, 0.125, 0.25, 0.25, 0.25, 0.5, 0.125, 0.125]


def test_a_scripts_value_waits_for_the_fault_to_end():
    sim = sw.Simulation(alike({"steps": 6, "faults": [{"kind": "degrade", "delay": 0.5, "until": 4}]}))
    sim.advance(1.5)
    sim.network.set_delay(0, 1, 0.25)
    arrived = events(sim.run(), "deliver").filter(sender=0, receiver=1)
    assert (arrived["time"] - arrived["sent_at"]).to_list() == [0.5] * 4 + [0.25] * 2


def test_the_gap_follows_a_shift():
    run = fast(alike({"steps": 600, "faults": [{"kind": "shift", "mean": 30, "at": 200, "until": 400}]}))
    before, after = run.metrics.filter(time=200.0, why="fault"), run.metrics.filter(time=400.0, why="fault")
    assert (before["gap"][0], after["gap"][0]) == pytest.approx((1600, 1600), rel=1e-3)
    assert run.summary.stable_point == [20] and run.summary.gap < 1e-4


def test_values_by_name_equal_a_list():
    graph = nx.relabel_nodes(nx.cycle_graph(3), dict(enumerate(["DE", "St. Gallen", "uk"])))
    listed = {
        "agents.compute_time": [5.0, 2.0, 2.0],
        "population.mean": [10, 1, 10],
        "agents.initial": [0, 0, 3],
    }
    named = {
        "agents.compute_time": {"default": 2.0, "agents": {"DE": 5.0}},
        "population.mean.agents.St. Gallen": 1,
        "agents.initial.agents": {"UK": 3},
    }
    one, other = (fast(alike({"network.topology": graph}), changes) for changes in (listed, named))
    assert theta(one).tolist() == theta(other).tolist() == theta(fast(other.scenario)).tolist()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"faults": [{"kind": "crash", "agents": 0, "every": 5}]}, "never ends cannot repeat"),
        ({"faults": [{"kind": "crash", "agents": 0, "until": 5, "every": 5}]}, "faults.0.every"),
        ({"faults": [{"kind": "crash", "agents": 0, "until": 1e-8, "every": 1e-7}]}, "repeats is above"),
        ({"faults": [{"kind": "churn", "mean_up": 1e-9, "mean_down": 1e-9}]}, "crashes is above"),
        ({"faults": [{"kind": "degrade", "sender": 0}]}, "changes nothing"),
        ({"faults": [{"kind": "slow", "factor": 0}]}, "faults.0.factor"),
        ({"faults": [{"kind": "shift", "mean": [1, 2]}]}, "2 numbers"),
        ({"faults": [{"kind": "shift", "mean": 1}], "population": {"kind": "leaf"}}, "only a gaussian"),
        ({"faults": [CHURN], "agents.mode": "sync"}, "agents.timeout"),
        ({"faults": [{"kind": "degrade", "loss": 0.1}], "agents.mode": "sync"}, "agents.timeout"),
        ({"network.bandwidth": 9, "network.max_wait": 1, "agents.mode": "sync"}, "max_wait"),
        ({"network.loss": {"mean_good": 5, "mean_bad": 2}, "agents.max_staleness": 1}, "agents.timeout"),
        ({"network.bandwidth": 0}, "network.bandwidth"),
        ({"agents.compute_time": {"agents": {"nobody": 2}}}, "no agent is named 'nobody'"),
        ({"population.mean": {"agents": {"1": 2}}}, "population.mean.default"),
    ],
)
def test_what_has_no_meaning_is_refused(changes, words):
    with pytest.raises(sw.InputError, match=words):
        fast(small(changes))


def test_faults_that_only_delay_need_no_timeout():
    faults = [{"kind": "slow", "factor": 3, "agents": 1}, {"kind": "degrade", "delay": 4, "until": 9}]
    slowed = fast(small({"agents.mode": "sync", "faults": faults}))
    assert theta(slowed).tolist() == theta(fast(small())).tolist()


def test_a_rule_that_catches_up_is_not_warned_of_unequal_links():
    plain, robust = (
        fast("lopsided-loss", {"steps": 99, "agents.algorithm": rule})
        for rule in ("dsgd-gd", "robust-tracking")
    )
    assert (
        plain.summary.imbalances == ["unequal links"]
        and robust.summary.imbalances == robust.summary.warnings == []
    )


def test_the_compiled_loop_takes_up_a_feature_in_mid_run():
    late = {"kind": "degrade", "delay": {"kind": "exponential", "mean": 2}, "at": 10}
    scenario = small({"faults": [late], "record.events": "off"})
    assert fast(scenario).summary.theta == sw.run(scenario).summary.theta != fast(small()).summary.theta


@pytest.mark.parametrize(
    ("fault", "compute_time", "is_endless"),
    [
        (CHURN | {"mean_up": 0.05}, 1, True),
        (CHURN | {"mean_up": 0.05}, {"kind": "uniform", "low": 1, "high": 2}, True),
        ({"kind": "crash", "agents": [*range(6)], "until": 0.5, "every": 1}, 1, True),
        (CHURN | {"mean_up": 0.05}, {"kind": "exponential", "mean": 1}, False),
        (CHURN | {"mean_up": 0.05, "agents": [0, 1]}, 1, False),
        (CHURN | {"mean_up": 0.05, "until": 9}, 1, False),
        (CHURN, 1, False),
    ],
)
def test_a_run_whose_agents_are_never_up_for_a_whole_step_is_warned_of(fault, compute_time, is_endless):
    sim = sw.Simulation(small({"steps": 5, "faults": [fault], "agents.compute_time": compute_time}))
    sim.advance(3000)
    assert (sim.status is None) == is_endless
    sim.stop()
    assert any("may never reach steps" in text for text in sim.run().summary.warnings) == is_endless


@pytest.mark.parametrize("seed", range(4))
def test_of_many_overlapping_faults_the_last_in_the_list_counts(seed):
    rng = np.random.default_rng(seed)
    starts, lengths, senders = rng.uniform(0, 25, 40), rng.uniform(1, 12, 40), rng.integers(0, 6, (40, 2))
    faults = [
        {"kind": "degrade", "sender": some, "delay": (place + 1) / 100, "at": at, "until": at + length}
        for place, (at, length, some) in enumerate(zip(starts, lengths, senders, strict=True))
    ]
    arrived = events(fast(small({"faults": faults, "network.delay": 0.9})), "deliver")
    for sender, sent_at, time in arrived.select("sender", "sent_at", "time").rows():
        holds = (starts <= sent_at) & (sent_at < starts + lengths) & (senders == sender).any(axis=1)
        assert time - sent_at == pytest.approx((np.flatnonzero(holds)[-1] + 1) / 100 if holds.any() else 0.9)
