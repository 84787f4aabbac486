"""Each analysis against a plain count over the whole log, with parts so small that every boundary is met."""

import itertools

import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from support import events, fast, random_scenario, small
from swaynet import analysis


@pytest.fixture(params=range(8))
def run(request, monkeypatch):
    monkeypatch.setattr("swaynet.records.buffer._PART_ROWS", 97)
    return fast(random_scenario(request.param), {"agents.algorithm": "dsgd-gd"})


def test_link_statistics(run):
    log = events(run)
    for link in analysis.link_statistics(run).iter_rows(named=True):
        own = log.filter(sender=link["sender"], receiver=link["receiver"])
        flights = own.filter(event="deliver")["time", "sent_at"].rows()
        assert (link["sent"], link["delivered"]) == (len(own.filter(event="send")), len(flights))
        assert (link["dropped"], link["dropped_loss"]) == (
            len(own.filter(event="drop")),
            len(own.filter(reason="loss")),
        )
        if flights:
            median = np.quantile([time - sent for time, sent in flights], 0.5, method="inverted_cdf")
            assert link["delay_p50"] == pytest.approx(median, rel=0.006)
        overtaken = [any(other[0] < time and other[1] > sent for other in flights) for time, sent in flights]
        assert link["reordered"] == sum(overtaken)
        sends = own.filter(event="send")
        assert (link["late"], link["bits"]) == (
            len(own.filter(late=True)),
            (sends["bits"] * sends["tries"]).sum(),
        )


def test_agent_statistics(run):
    every_update = events(run, "update")["agent", "tick"].rows()
    for agent in analysis.agent_statistics(run).iter_rows(named=True):
        own = events(run).filter(agent=agent["agent"])
        updates = own.filter(event="update")
        ages = [
            sum(other == peer and made < tick for other, made in every_update) - version
            for tick, peers, versions in updates["tick", "used_peers", "used_versions"].rows()
            for peer, version in zip(peers, versions, strict=True)
        ]
        assert (agent["updates"], agent["timeouts"]) == (len(updates), len(own.filter(event="timeout")))
        assert agent["awaited"] == pytest.approx(
            events(run).filter(waited_for=agent["agent"])["waited"].sum()
        )
        assert agent["waited"] == pytest.approx(updates["waited"].sum())
        assert (agent["values_used"], agent["staleness_max"]) == (len(ages), max(ages, default=None))
        assert not ages or agent["staleness_mean"] == pytest.approx(np.mean(ages))


def test_say_and_pace(run):
    updates = [
        row for row in events(run, "update").iter_rows(named=True) if row["time"] > 0.75 * run.summary.time
    ]
    credit, mass = (
        dict.fromkeys(run.agents["agent", "updates"].rows(), 1 / 6),
        np.zeros(6),
    )
    for row in reversed(updates):
        held = credit.get((row["agent"], row["version"]), 0)
        mass[row["agent"]] += held * row["step_size"]
        shares = zip(
            zip(row["used_peers"], row["used_versions"], strict=True), row["used_weights"], strict=True
        )
        for version, share in [*shares, ((row["agent"], row["version"] - 1), 1 - sum(row["used_weights"]))]:
            credit[version] = credit.get(version, 0) + held * share
    explained = sw.explain(run)
    assert explained.say == pytest.approx(mass / mass.sum())
    assert explained.pace == pytest.approx(mass.sum() / (sum(row["step_size"] for row in updates) / 6))


def test_outages(monkeypatch):
    monkeypatch.setattr("swaynet.records.buffer._PART_ROWS", 7)
    faults = [
        {"kind": "cut", "edges": [[2, 1]], "at": 5, "until": 12},
        {"kind": "cut", "edges": [[0, 5]], "at": 20},
    ]
    assert analysis.outages(fast(small({"faults": faults}))).rows() == [
        (1, 2, 5, 12, 14, "cut"),
        (0, 5, 20, None, 22, "cut"),
    ]
    assert analysis.outages(fast(small())).is_empty()


def test_outages_include_crashes():
    crashes = [{"kind": "crash", "agents": 2, "at": 5, "until": 12}, {"kind": "crash", "agents": 5, "at": 20}]
    run = fast(small({"steps": None, "until": 25.5, "faults": crashes}))
    assert analysis.outages(run).rows() == [
        (1, 2, 5, 12, 7, "crashed"),
        (2, 3, 5, 12, 7, "crashed"),
        (0, 5, 20, None, 6, "crashed"),
        (4, 5, 20, None, 6, "crashed"),
    ]
    assert analysis.agent_statistics(run)["down"].to_list() == [0, 0, 7, 0, 0, 5.5]


def test_recovery_from_a_crash_of_a_lone_agent():
    # Its distance is 10·0.99^k after k updates, and its twin has made 101 more.
    scenario = {
        "until": 1000,
        "population": {"mean": 10, "variance": 0},
        "agents": {"count": 1, "step_size": 0.01},
    }
    faults = [
        {"kind": "crash", "agents": 0, "at": 50, "until": 150},
        {"kind": "crash", "agents": 0, "at": 2000},
    ]
    first, never = analysis.recovery(fast(scenario, {"faults": faults})).iter_rows(named=True)
    updates = np.log(0.02 / (1 - 0.99**101)) / np.log(0.99)
    assert first["recovered"] and first["recovery_time"] == pytest.approx(updates - 49, abs=3)
    assert first["worst_error"] == pytest.approx((10 * 0.99**49) ** 2) and never["recovered"] is None
    # A fault from time 0 is not blamed for the error with which the run starts.
    early = analysis.recovery(fast(scenario, {"faults": [faults[0] | {"at": 0, "until": 2}]})).row(
        0, named=True
    )
    assert early["worst_excess"] == pytest.approx(100 * (1 - 0.99**4), rel=0.01) and early["worst_at"] == 2


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_b_connectivity_of_a_schedule(mode):
    scenario = small(
        {"agents.mode": mode, "network.topology": "path", "network.schedule": {"kind": "b-connected", "b": 4}}
    )
    assert analysis.b_connectivity(fast(scenario))["b"][0] == 4
    assert analysis.b_connectivity(fast(scenario, {"network.schedule": None}))["b"][0] == 1


@pytest.mark.parametrize("seed", range(4))
def test_b_connectivity_under_loss(seed):
    run = fast(small({"network.loss": 0.5, "steps": 80, "seed": seed}))
    arrived = events(run, "deliver")["version", "sender", "receiver"].rows()

    def joins(start, b):
        graph = nx.DiGraph((one, other) for slot, one, other in arrived if start <= slot < start + b)
        return len(graph) == 6 and nx.is_strongly_connected(graph)

    smallest = next(b for b in itertools.count(1) if all(joins(start, b) for start in range(80 - b)))
    assert analysis.b_connectivity(run)["b"][0] == smallest


def test_b_connectivity_gives_the_window_in_which_the_agents_were_never_joined():
    run = fast(small({"faults": [{"kind": "partition", "groups": [[0], [1, 5]], "at": 10}]}))
    assert analysis.b_connectivity(run).row(0) == (None, 10, 28, 10, 29)


def test_rates_and_time_to_gap_of_a_known_curve():
    # Alone and unshifted, with γ = 1/(1 + k), the distance after k steps is exactly 10/(1 + k).
    run = fast(
        {
            "steps": 10_000,
            "population": {"mean": 10, "variance": 0},
            "agents": {"count": 1, "step_size": {"a0": 1, "a1": 1}},
        }
    )
    assert analysis.rates(run)["slope"].to_list() == [pytest.approx(-2, abs=0.002), None]
    assert analysis.time_to_gap(run, 0.009, 200, 1e-9)["time"].to_list() == [
        pytest.approx(10 / 0.009**0.5 - 1, rel=0.003),
        0,
        None,
    ]


def test_analyses_of_the_log_say_how_to_get_one():
    with pytest.raises(sw.InputError, match=r'record\.events="all"'):
        analysis.link_statistics(fast(small({"record.events": "faults"})))


def test_a_report_reads_the_log_once_for_all_its_tables_and_once_for_the_player(monkeypatch):
    """The player's frames lie at the faults and waits that the first pass finds."""
    faults = [{"kind": "crash", "agents": 2, "at": 5, "until": 9}]
    changes = {"agents.mode": "sync", "agents.timeout": 2.5, "network.uplink": 100, "faults": faults}
    run, passes, event_parts = fast(small(changes)), [], sw.Run.event_parts

    def counted(self, columns=None, backwards=False):
        passes.append(backwards)
        return event_parts(self, columns, backwards)

    monkeypatch.setattr(sw.Run, "event_parts", counted)
    page = sw.report(run, "page.html", budget=0).read_text(encoding="utf-8")
    assert passes.count(False) == 2
    assert all(words in page for words in ("most drops", "Outages", "smallest B", "How old", "The queues"))
