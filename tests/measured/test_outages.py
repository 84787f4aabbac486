"""`fit` finds the cuts and crashes that were planted, from a log that tells of neither, and invents none."""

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
    found = fitted(run, folder).get("faults", [])
    for fault in faults:
        alike = [one for one in found if parts(one) == parts(fault)]
        assert alike or messages_in(run, fault) < LEAST, fault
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
