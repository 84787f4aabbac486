"""`fit` finds the cuts and crashes that were planted, from a log that tells of neither, and invents none."""

import itertools

import networkx as nx
import numpy as np
import polars as pl
import pytest

import swaynet as sw

LOSSES = (0, 0.05, 0.3, {"mean_good": 20, "mean_bad": 3}, {"mean_good": 40, "mean_bad": 6})
LEAST, UNTIL = 20, 1200


def planted(seed):
    """Returns a scenario without faults, and a cut and a crash for it that do not meet."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(4, 9))
    graph = nx.connected_watts_strogatz_graph(count, 2 + 2 * (count > 5 and seed % 3 == 0), 0.3, seed=seed)
    agents = {"step_size": 0.05, "compute_time": rng.uniform(0.8, 1.2, count)}
    scenario = {
        "seed": seed,
        "until": UNTIL,
        "population": {"mean": 10},
        "agents": agents | ({"mode": "sync", "timeout": 0.8} if seed % 2 else {}),
        "network": {
            "topology": graph,
            "delay": {"kind": "exponential", "mean": rng.uniform(0.05, 0.5)},
            "loss": LOSSES[seed % len(LOSSES)],
        },
    }
    edge = [str(end) for end in list(graph.edges)[rng.integers(len(graph.edges))]]
    faults = [{"kind": "cut", "edges": [edge]}, {"kind": "crash", "agents": [str(rng.integers(count))]}]
    starts = rng.permutation([rng.uniform(50, 400), rng.uniform(600, 1000)])
    lengths = rng.uniform(20, 70, 2) * (1.5 if seed % 2 else 1)
    return sw.load(scenario), [
        fault | {"at": float(at), "until": float(at + length)}
        for fault, at, length in zip(faults, starts, lengths, strict=True)
    ]


def fitted(run, folder):
    known = run.events.filter(pl.col("event").is_in(["send", "deliver", "update"]))
    known.select("time", "event", "agent", "sender", "receiver", "version").sink_parquet(
        folder / "log.parquet"
    )
    return sw.fit(sw.import_log(folder / "log.parquet"))


def parts(fault):
    return fault["kind"], sorted(fault.get("agents") or fault.get("edges", [[]])[0])


def messages_in(run, fault):
    """Returns the fewest that it took from one direction."""
    reason = {"cut": "cut", "crash": "crashed"}[fault["kind"]]
    return run.events.filter(reason=reason).group_by("sender", "receiver").len().collect()["len"].min()


def check(seed, folder):
    scenario, faults = planted(seed)
    assert "faults" not in fitted(sw.run(scenario, engine="compiled"), folder)
    run = sw.run(scenario.set({"faults": faults}), engine="compiled")
    fit = fitted(run, folder)
    found, doubts = fit.get("faults", []), " ".join(fit.warnings)
    for fault in faults:
        alike = [one for one in found if parts(one) == parts(fault)]
        if not alike and (messages := messages_in(run, fault)) >= LEAST:
            # Among bursts of 6, chance also makes one of this length on both directions at once.
            assert scenario.get("network.loss") == LOSSES[-1] and messages < 30, fault
            assert f"{'–'.join(parts(fault)[1])} from time" in doubts
        for one in alike:
            # An ordinary burst beside an outage makes it look longer.
            assert (one["at"], one["until"]) == pytest.approx((fault["at"], fault["until"]), abs=15)
            found.remove(one)
    assert not found


@pytest.mark.parametrize("seed", range(5))
def test_what_was_planted_is_found_and_nothing_else(seed, tmp_path):
    check(seed, tmp_path)


@pytest.mark.campaign
@pytest.mark.parametrize("seed", range(5, 50))
def test_so_it_is_in_many_scenarios(seed, tmp_path):
    check(seed, tmp_path)


def test_an_outage_is_left_out_of_the_loss_and_may_be_one_way(tmp_path):
    scenario, _ = planted(1)
    silence = {"kind": "degrade", "sender": "0", "receiver": "1", "loss": 1.0, "at": 300}
    found = fitted(
        sw.run(
            scenario.set(
                {
                    "network.topology": "ring",
                    "agents.count": len(scenario.get("agents.compute_time")),
                    "faults": [silence],
                }
            )
        ),
        tmp_path,
    )
    assert found["faults"] == [silence | {"at": pytest.approx(300, abs=3)}]
    assert found["network.links"][0]["loss"] == pytest.approx(0.05, abs=0.04)
    assert "Nothing passed from 0 to 1 from time" in str(found)


def ring_log(down=(0, 0), is_told=True, restarts=False, ahead=0.0, every=1):
    """Writes what three nodes log that send once a second, of which b is down for a while."""
    rows = []
    for node, second in itertools.product("abc", range(200)):
        if node == "b" and down[0] <= second < down[1]:
            continue
        version = second - down[1] * (restarts and node == "b" and second >= down[1])
        for peer in {*"abc"} - {node}:
            is_heard = not (peer == "b" and down[0] <= second < down[1])
            rows += [(second, "send", node, node, peer, version)] * (is_heard or is_told)
            rows += [(second + 0.25, "deliver", peer, node, peer, version)] * is_heard
        rows += [(second + 0.9, "update", node, None, None, version + 1)] * (second % every == 0)
    table = pl.DataFrame(
        rows,
        ["time", "event", "node", "sender", "receiver", "version"],
        orient="row",
        infer_schema_length=None,
    )
    table.with_columns(pl.col("time") + ahead * (pl.col("node") == "b"), waited=0).write_csv("log.csv")
    return sw.import_log("log.csv")


@pytest.mark.parametrize("down", [(0, 40), (60, 100)])
@pytest.mark.parametrize("is_told", [True, False])
def test_a_node_that_begins_late_or_is_killed_was_down_also_if_nobody_sends_to_it(down, is_told):
    run = ring_log(down, is_told)
    found = sw.fit(run)
    assert found["faults"] == [
        {"kind": "crash", "agents": ["b"], "at": pytest.approx(down[0], abs=1), "until": down[1]}
    ]
    assert found["agents.compute_time"]["agents"]["b"] == 1
    assert "down or very slow" in sw.why(run, "b", down[0] + 20).verdict


@pytest.mark.parametrize("ahead", [-70, 45])
def test_versions_that_begin_again_are_paired_on_one_clock(ahead):
    run = ring_log((30, 40), restarts=True, ahead=ahead)
    assert run.summary["measured"]["offsets"] == [0, ahead, 0]
    assert run.links["delay"].to_list() == [0.25] * 6 and run.summary.messages.dropped == 2 * 10


def test_a_log_of_every_tenth_update_gives_no_compute_time():
    run = ring_log(every=10)
    assert "The version jumps at 57 updates" in run.summary.warnings[0]
    assert "agents.compute_time" not in sw.fit(run)
