"""Sizes, queues, retries, jitter and bursts, against closed forms."""

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from support import alike, events, fast, small


def one_arc(changes, steps=40_000):
    network = {"topology": {"edges": [[0, 1]]}, "directed": True}
    return fast(alike({"agents.count": 2, "steps": steps, "network": network}), changes)


def spells(flags):
    """The lengths of the runs of True, and of False."""
    edges = np.flatnonzero(np.diff(flags.astype(int)))
    lengths, kinds = np.diff(edges), flags[edges[1:]]
    return lengths[kinds], lengths[~kinds]


def near(samples, mean):
    return abs(np.mean(samples) - mean) < 4 * np.std(samples) / np.sqrt(len(samples))


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_message_is_lost_only_if_every_try_is(count):
    run = one_arc({"network.loss": 0.6, "network.retries": {"count": count, "after": 0.125}})
    counts, share = run.summary.messages, 0.6 ** (count + 1)
    assert abs(counts.dropped / counts.sent - share) < 4 * np.sqrt(share / counts.sent)
    assert near(events(run, "send")["tries"].to_numpy(), (1 - share) / 0.4) or count == counts.resent == 0
    arrived = events(run, "deliver").join(
        events(run, "send").select("version", "tries"), on="version", suffix="_"
    )
    np.testing.assert_allclose(
        arrived["time"] - arrived["sent_at"], 0.125 * (arrived["tries_"] - 1), atol=2e-9
    )


def test_bursts_have_geometric_lengths_and_advance_by_tries():
    bursty = {"network.loss": {"mean_good": 12, "mean_bad": 4}}
    run = one_arc(bursty)
    lost = np.isin(np.arange(run.summary.messages.sent), events(run, "drop")["version"])
    bad, good = spells(lost)
    assert near(bad, 4) and near(good, 12) and near(bad == 1, 1 / 4)
    retried = one_arc(bursty | {"network.retries": {"count": 1000}}, steps=5000)
    tries = events(retried, "send")["tries"].to_numpy()
    assert (np.cumsum(tries) - 1).tolist() == np.flatnonzero(~lost)[: len(tries)].tolist()


def test_bursts_start_from_the_stationary_state():
    run = fast(alike({"agents.count": 4000, "steps": 1, "network.loss": {"mean_good": 300, "mean_bad": 100}}))
    assert len(events(run, "drop").filter(version=0)) / 8000 == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("load", [0.3, 0.7])
def test_the_mean_wait_is_that_of_an_m_d_1_queue(load):
    changes = {"agents.compute_time": {"kind": "exponential", "mean": 1}, "network.bandwidth": 64 / load}
    waits = events(one_arc(changes, steps=200_000), "deliver")["queued"].to_numpy()
    batches = waits[: len(waits) // 50 * 50].reshape(50, -1).mean(axis=1)
    assert near(batches, load**2 / (2 * (1 - load)))


def test_jitter_is_added_before_rounding():
    uniform = {"kind": "uniform", "low": 0, "high": 0.5}
    arrived = events(one_arc({"network.delay": 2.0, "network.jitter": uniform}, 5000), "deliver")
    delays = (arrived["time"] - arrived["sent_at"]).to_numpy()
    assert near(delays, 2.25) and 2 <= delays.min() < 2.01 and 2.49 < delays.max() <= 2.5
    assert events(one_arc({"network.jitter": 1.0}, 3), "deliver")["tick"][0] == 10**9


@pytest.mark.parametrize(
    ("changes", "bits"),
    [
        ({"population.dimension": 5}, 320),
        (
            {"population.dimension": 5, "agents.algorithm": "tracking", "network.model_size": 32_000_000},
            64_000_000,
        ),
        ({"population.dimension": 3, "agents.algorithm": "push-sum", "network.model_size": 100}, 134),
        ({"network.model_size": 10**15}, 10**15),
    ],
)
def test_sizes_follow_the_model_and_are_rounded_up(changes, bits):
    run = one_arc(changes, steps=20_000)
    assert events(run, "send")["bits"].unique().to_list() == [bits]
    assert run.summary.messages.bits == pytest.approx(bits * run.summary.messages.sent, rel=1e-11)


def test_dropout_of_one_link_takes_its_edge_both_ways():
    run = fast(alike({"steps": 2000, "network.links": [{"sender": 1, "receiver": 2, "dropout": 0.4}]}))
    there, back = (events(run, "drop").filter(sender=sender)["version"].to_list() for sender in (1, 2))
    assert there == back and len(there) == run.summary.messages.dropped / 2 == pytest.approx(800, abs=90)


def test_a_queue_that_will_grow_is_warned_of_before_the_run():
    def warnings(changes):
        return [text for text in sw.check(alike(changes)).warnings if "grow without end" in text]

    assert "1.6 times" in warnings({"network.bandwidth": 40})[0]
    assert "1.28 times" in warnings({"network.uplink": 100})[0]
    assert warnings({"network.bandwidth": 80, "network.loss": 0.5, "network.retries": {"count": 1}})
    for relief in ({"network.max_wait": 2}, {"agents.mode": "sync"}, {"agents.compute_time": 2}):
        assert not warnings({"network.bandwidth": 40, **relief})


def test_a_backlog_that_was_not_foreseen_is_told_after_the_run():
    narrow = {"kind": "degrade", "sender": 0, "receiver": 1, "bandwidth": 16, "at": 0, "until": 1000}
    run = fast(alike({"steps": 100, "faults": [narrow]}))
    assert any("long queue" in text and "0→1" in text for text in run.summary.warnings)
    assert run.links.filter(pl.col("backlog") > 0)["backlog"].to_list() == [101 * 4 - 100]


def test_bandwidth_comes_from_a_matrix_or_an_attribute(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target,mbit\na,b,2\nb,c,5\na,b,3\n")
    (tmp_path / "rates.csv").write_text(",a,b,c\na,0,30,0\nb,20,0,50\nc,0,40,0\n")
    line = alike({"network.topology": {"file": "edges.csv"}})
    by_attribute = fast(line, {"network.bandwidth": {"attribute": "mbit", "scale": 100}})
    assert by_attribute.links["bandwidth"].to_list() == [300, 300, 500, 500]
    by_matrix = fast(line, {"network.bandwidth": {"file": "rates.csv", "scale": 10}})
    assert by_matrix.links["bandwidth"].to_list() == [300, 200, 500, 400]
    with pytest.raises(sw.InputError, match="the bandwidth of a→b is 0"):
        fast(line, {"network.bandwidth": {"matrix": np.zeros((3, 3))}})


@pytest.mark.parametrize(
    "changes",
    [
        {"network.uplink": []},
        {"network.uplink": 1e-320},
        {"network.bandwidth": 1e-320},
        {"network.links": [{"sender": 0, "bandwidth": 1e-320}]},
        {"faults": [{"kind": "degrade", "bandwidth": 1e-320}]},
    ],
)
def test_a_rate_that_cannot_be_meant_is_refused(changes):
    with pytest.raises(sw.InputError, match=r"uplink|bandwidth"):
        sw.run(small(changes))


@pytest.mark.filterwarnings("error")
def test_the_least_rate_overflows_nothing():
    scenario = small({"network.bandwidth": 1e-300, "network.model_size": 1e15})
    assert fast(scenario).summary.messages.delivered == 0 and sw.check(scenario).forecast is None
