"""Transfers that share pipes: against SimGrid, and by the properties that define fair rates."""

import itertools

import numpy as np
import polars as pl
import pytest
from piped import SIZE, PipedNetwork, by_simgrid, has_simgrid, transfers
from polars.testing import assert_frame_equal

import swaynet as sw
from resumed import assert_same, interrupted, resumed
from support import ENGINES, events, fast
from swaynet.network.transfers import TRYING

TROUBLES = [
    {"kind": "churn", "mean_up": 12, "mean_down": 2},
    {"kind": "churn", "edges": "all", "mean_up": 12, "mean_down": 2},
    {"kind": "churn", "cables": "all", "mean_up": 12, "mean_down": 3},
    {"kind": "degrade", "agents": 1, "uplink": 0, "downlink": 3e6, "at": 4, "lasting": 3, "every": 8},
    {
        "kind": "degrade",
        "cables": [[0, 1]],
        "bandwidth": 5e6,
        "loss": 0.3,
        "delay": 0.2,
        "at": 9,
        "lasting": 6,
    },
]


def troubled(seed):
    rng = np.random.default_rng(seed)
    return (
        PipedNetwork(seed)
        .scenario()
        .set(
            {
                "seed": seed,
                "faults": [fault for fault in TROUBLES if rng.random() < 0.6],
                "network.underlay.reroute_after": [None, 0, 1.0][seed % 3],
                "network.max_wait": [None, 0, 2.0, None][seed % 4],
                "network.loss": 0.2,
                "network.retries": {"count": 2, "after": [0, 0.25][seed % 2]},
            }
        )
    )


@pytest.mark.skipif(not has_simgrid(), reason="Debian's python3-simgrid is not installed")
@pytest.mark.parametrize("first", range(0, 100, 10))
def test_transfers_end_when_they_do_in_simgrid(first):
    for seed in range(first, first + 10):
        network = PipedNetwork(seed)
        run = sw.run(network.scenario(), engine=ENGINES[seed // 2 % 2])
        lines = [
            {
                "pipes": network.pipes(*arc),
                "size": SIZE,
                "sent": [*np.arange(0, 25.01, network.compute[arc[0]])],
            }
            for arc in network.arcs
        ]
        ours = transfers(run).partition_by("sender", "receiver", as_dict=True)
        for arc, theirs in zip(network.arcs, by_simgrid(network.rates, lines)["ends"], strict=True):
            ends = ours[arc]["ended"].to_list() if arc in ours else []
            assert len(ends) >= sum(end < 24.5 for end in theirs) > 0
            assert ends == pytest.approx(theirs[: len(ends)], rel=0, abs=1e-6), (seed, arc)


@pytest.mark.parametrize("seed", range(24))
def test_no_pipe_is_over_its_rate_and_each_transfer_has_a_full_one_on_which_none_is_faster(seed):
    network, sim, looks = PipedNetwork(seed), sw.Simulation(troubled(seed)), 0
    model, state = sim._session.model.network, sim._session.world.links.lines.transfers
    number_of = {model.pipe_name(pipe): pipe for pipe in range(len(model.pipe_rates))}
    for time in np.arange(0, 25, 0.13):
        sim.advance(time)
        users = {}
        for arc in np.flatnonzero(state.phase == TRYING):
            sender, receiver = int(model.graph.sender[arc]), int(model.graph.receiver[arc])
            nodes = sim.network.route(sender, receiver)
            own = [f"link {sender}→{receiver}", f"uplink of agent {sender}", f"downlink of agent {receiver}"]
            for name in own + [f"cable {one}→{other}" for one, other in itertools.pairwise(nodes)]:
                users.setdefault(name, {})[arc] = state.rate[arc]
        held, all_in_transfer = set(), set()
        for name, rates in users.items():
            capacity, taken = model.pipe_rates[number_of[name]], sum(rates.values())
            assert taken <= capacity * (1 + 1e-9), (time, name)
            all_in_transfer |= rates.keys()
            if taken >= capacity * (1 - 1e-9):
                held |= {arc for arc, rate in rates.items() if rate >= max(rates.values()) * (1 - 1e-9)}
        assert held == all_in_transfer, time
        looks += len(held)
    assert looks > network.count


@pytest.mark.parametrize("seed", range(24))
def test_the_engines_agree_and_conserve_messages(seed):
    one, other = (sw.run(troubled(seed), engine=engine) for engine in ENGINES)
    assert_same(one, other, in_order=False)
    log, counts = events(one), one.summary.messages
    message = ["sender", "receiver", "version", "sent_at"]
    sends = log.filter(event="send").with_columns(sent_at="time")
    ends = log.filter(pl.col("event").is_in(["deliver", "drop"]))
    assert not ends.select(message).is_duplicated().any() and ends.join(sends, message, "anti").is_empty()
    assert (len(sends), len(ends)) == (counts.sent, counts.delivered + counts.dropped)
    assert counts.in_flight == len(sends.join(ends, message, "anti"))
    sent, received = (one.pipes.filter(kind=kind)["bits"] for kind in ("uplink", "downlink"))
    assert counts.delivered * SIZE <= sent.sum() * (1 + 1e-9) <= counts.bits * (1 + 2e-9)
    assert received.sum() <= sent.sum() * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_the_table_of_pipes_has_the_bits_that_passed_and_the_load_that_they_are(seed):
    network = PipedNetwork(seed)
    # Everyone sends once, and all has arrived by the end.
    run = fast(network.scenario(), {"agents.compute_time": 1000, "until": 900})
    users = [name for arc in network.arcs for name in network.pipes(*arc)]
    assert set(run.pipes["name"]) == set(network.rates)
    for name, bits, load, full in run.pipes.select("name", "bits", "load", "full").rows():
        assert bits == pytest.approx(users.count(name) * SIZE, rel=1e-9, abs=1e-6)
        assert load == pytest.approx(bits / network.rates[name] / 900, rel=1e-6) and full <= load * (1 + 1e-6)
    assert run.pipes["held"].sum() == pytest.approx(transfers(run)["transfer"].sum())


@pytest.mark.parametrize("seed", range(20))
def test_renumbering_the_agents_changes_no_time(seed):
    network = PipedNetwork(seed)
    order = np.random.default_rng(seed).permutation(network.count)
    keys = {"agents.mode": ["async", "sync"][seed // 2 % 2], "agents.timeout": 5, "network.max_wait": 3}
    plain, renumbered = (events(fast(network.scenario(its), keys)) for its in (None, order))
    numbers, columns = pl.col("sender", "receiver"), ["tick", "event", "sender", "receiver", "version"]
    moved = plain.with_columns(numbers.replace(range(network.count), order))
    assert_frame_equal(*(log.select(columns).sort(columns) for log in (moved, renumbered)))


@pytest.mark.parametrize("seed", range(12))
def test_a_run_that_is_resumed_in_mid_transfer_equals_the_unbroken_one(seed):
    scenario, engine = troubled(seed), ENGINES[seed // 3 % 2]
    stops = (interrupted(scenario, f"stopped-{calls}", calls, engine) for calls in range(12 + seed, 60, 5))
    stopped = next(run for run in stops if run.links["backlog"].sum() > 0)
    assert stopped.summary.status == "interrupted"
    new, from_a_checkpoint = resumed(stopped)
    assert from_a_checkpoint
    assert_same(sw.run(scenario, engine=engine), new)


@pytest.mark.parametrize("seed", range(8))
def test_a_branch_in_mid_transfer_is_the_same_from_a_checkpoint_and_from_a_script(seed):
    scenario, engine = troubled(seed).set({"faults": TROUBLES}), ENGINES[seed % 2]
    later = {"kind": "churn", "cables": "all", "together": True, "mean_up": 4, "mean_down": 1, "at": 12}
    changes = [
        {"network.uplink.1": 2e6, "network.downlink": 9e6},
        {"network.underlay.reroute_after": 0.5, "network.max_wait": 0.5, "network.uplink": 4e6},
        {"network.bandwidth": 3e6, "seed": 99},
        {f"faults.{len(scenario.settings.faults)}": later},
    ][seed // 2]
    stored = sw.run(scenario.set({"record.checkpoint_at": [7.3]}), engine=engine)
    branch, from_a_checkpoint = resumed(stored, changes, at=10.1)
    sim = sw.Simulation(scenario)
    sim.advance(10.1)
    sim.set(changes)
    scripted = sim.run()
    assert from_a_checkpoint and not branch.pipes.equals(stored.pipes)
    assert (branch.summary.theta, branch.summary.messages) == (
        scripted.summary.theta,
        scripted.summary.messages,
    )
    assert_frame_equal(branch.pipes, scripted.pipes, check_exact=True)
    assert sw.replay(scripted, engine="compiled").agrees
