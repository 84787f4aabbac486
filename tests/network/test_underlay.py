"""Routes, and the faults and calls that act on cables."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from support import alike, both_engines, events, fast, public_data

# A short way from A to C over B, and a long and narrow one over D.
CABLES = [
    {"ends": ["A", "B"], "delay": 1},
    {"ends": ["B", "C"], "delay": 1},
    {"ends": ["A", "D"], "delay": 2, "bandwidth": 4},
    {"ends": ["D", "C"], "delay": 3},
]
CUT = {"kind": "cut", "cables": [["B", "C"]]}


def two_sites(changes=None):
    underlay = {"cables": CABLES, "bandwidth": 8, "place": ["A", "C"]}
    keys = {"agents.count": 2, "agents.compute_time": 20, "steps": None, "until": 59}
    return alike(keys | {"network.underlay": underlay}).set(changes or {})


def fates(run):
    ended = events(run).filter(pl.col("event").is_in(["deliver", "drop"]), sender=0).sort("version")
    return ended.select(pl.coalesce("reason", pl.col("time").round(6).cast(str))).to_series().to_list()


@both_engines
@pytest.mark.parametrize(
    ("fault", "reroute_after", "expected"),
    [
        (CUT | {"at": 99}, None, ["10.0", "30.0", "50.0"]),
        (CUT | {"at": 4, "until": 30}, None, ["cut", "cut", "50.0"]),
        # Over D from 20, and back over B at 30 with 24 bits left. Its delay stays that of its sending.
        (CUT | {"at": 4, "until": 30}, 16, ["cut", "38.0", "50.0"]),
        (CUT | {"at": 4, "until": 30}, 0, ["14.0", "38.0", "50.0"]),
        ({"kind": "cut", "nodes": "c", "at": 4, "until": 30}, 0, ["cut", "cut", "50.0"]),
        (
            {"kind": "degrade", "cables": [["C", "B"]], "bandwidth": 4, "delay": 9, "at": 4},
            0,
            ["14.0", "46.0"],
        ),
        (
            {"kind": "degrade", "cables": "all", "loss": 1, "at": 4, "lasting": 20},
            0,
            ["10.0", "loss", "50.0"],
        ),
    ],
)
def test_messages_follow_the_cables(fault, reroute_after, expected, engine):
    scenario = two_sites({"faults": [fault], "network.underlay.reroute_after": reroute_after})
    assert fates(sw.run(scenario, engine=engine)) == expected


def test_a_script_does_what_the_faults_do():
    sim = sw.Simulation(two_sites({"network.underlay.reroute_after": 16}))
    sim.advance(4)
    sim.network.cut_cable("c", "B")
    sim.network.cut_cable("B", "C")
    assert sim.network.is_cable_cut("B", "C") and sim.network.is_cut(0, 1)
    assert sim.env.run(until=sim.on("reroute", sender=0)).details == {"route": ["A", "D", "C"]}
    assert sim.network.route(1, 0) == ["C", "D", "A"]
    sim.advance(30)
    sim.network.restore_cable("B", "C")
    sim.advance(44)
    sim.network.set_cable_bandwidth("A", "B", 32)
    sim.network.set_cable_bandwidth("C", "B", None)
    run = sim.run()
    assert fates(run) == ["cut", "38.0", "47.0"] and sw.replay(run, engine="compiled").agrees


@pytest.mark.parametrize("seed", range(10))
def test_a_route_is_the_shortest_and_of_those_the_first_by_its_nodes(seed):
    rng, graph = np.random.default_rng(seed), nx.connected_watts_strogatz_graph(12, 4, 0.3, seed=seed)
    nx.set_edge_attributes(graph, {edge: int(rng.integers(1, 3)) for edge in graph.edges}, "delay")
    keys = {"agents.count": 12, "steps": 1, "network.topology": "complete", "network.underlay": graph}
    links = fast(alike(keys).set({"network.underlay.delay": {"attribute": "delay"}})).links
    for sender, receiver, route, delay in links.select("sender", "receiver", "route", "delay").rows():
        first = min(nx.all_shortest_paths(graph, sender, receiver, "delay"))
        assert route == "→".join(map(str, first)) and delay == pytest.approx(
            nx.path_weight(graph, first, "delay")
        )


def test_random_delays_and_losses_of_cables_add_up():
    cables = [{"ends": list(ends), "delay": {"kind": "exponential", "mean": 1}} for ends in ("AB", "BC")]
    keys = {
        "network.underlay": {"cables": cables, "place": ["A", "C"]},
        "until": 200_000,
        "network.delay": 0.5,
    }
    run = fast(two_sites(keys), {"faults": [{"kind": "degrade", "cables": "all", "loss": 0.1}]})
    delays = events(run, "deliver").select(pl.col("time") - pl.col("sent_at")).to_numpy()
    assert (delays.mean(), delays.var()) == pytest.approx((2.5, 2), rel=0.05)
    assert run.summary.messages.dropped / run.summary.messages.sent == pytest.approx(0.19, abs=0.01)


def test_check_why_explain_and_the_picture_name_the_cable():
    run = fast("backbone")
    assert sw.check("backbone").busiest_link.pipe in ("cable Frankfurt→Vienna", "cable Vienna→Frankfurt")
    assert sw.why(run, 4, 615).root.cable == "Frankfurt–Vienna"
    assert sw.why(run, 4, 800).root.pipe == "cable Milan→Vienna"
    drawn = sw.plots.plot_underlay(run, Figure().subplots())
    assert drawn.collections[0].get_array().max() == run.pipes.filter(kind="cable")["load"].max()
    assert len(drawn.collections[1].get_segments()) == 1
    lasting = fast(two_sites({"until": 9000, "population.mean": [4, 16], "faults": [CUT | {"at": 30}]}))
    assert "Cause: the cut of the cable B–C (faults.0)" in str(sw.explain(lasting))


def test_sites_stand_on_a_public_backbone():
    underlay = {
        "file": public_data("topology-zoo/Geant2012.gml"),
        "delay": {"kind": "great-circle", "fallback": 0.01},
        "bandwidth": "1Gbps",
        "place": {0: "NL", 1: "ES", 2: "GR", 3: "SE"},
    }
    run = fast(
        alike({"agents.count": 4, "network.model_size": "10MB", "network.underlay": underlay}), out="run"
    )
    assert run.links["route"][0].startswith("NL→") and run.links["delay"].is_between(0.004, 0.03).all()
    assert sw.replay("run").agrees and sw.plots.plot_underlay("run", Figure().subplots()).texts


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"network.underlay.place": {0: "A"}}, "place: agent 1 has no place"),
        ({"network.underlay.place": None}, "place: agents 0, 1 have no place"),
        ({"network.underlay.place.1": "Z"}, "place.1: the underlay has no node 'Z'"),
        ({"network.underlay.place": {0: "A", 1: "A", 7: "A"}}, "there is no agent 7"),
        ({"network.underlay.place": ["A"]}, "1 values for 2 agents"),
        (
            {"network.underlay.cables": [{"ends": ["A", "B"]}, {"ends": ["C", "D"]}]},
            r"no cables lead from A \(agent 0\) to C",
        ),
        ({"network.underlay.cables.4": {"ends": ["B", "A"]}}, "cables.4: another cable joins"),
        ({"network.underlay.cables.4": {"ends": ["a", "C"]}}, "differ only in case"),
        ({"network.underlay.cables.0.bandwidth": -1}, "cables.0.bandwidth: got -1"),
        ({"network.underlay": {"place": ["A", "C"]}}, "network.underlay: got"),
        ({"network.downlink": "-1Gbps"}, "network.downlink"),
        ({"faults": [CUT | {"cables": [["A", "C"]]}]}, "no cable joins 'A' and 'C'.*A has cables to B, D"),
        ({"faults": [CUT], "network.underlay": None}, "faults.0.cables: the network has no cables"),
        ({"faults": [CUT | {"edges": [[0, 1]]}]}, "faults.0.cables: it cannot go with edges"),
        ({"faults": [{"kind": "cut"}]}, "it needs either edges, cables or nodes"),
        ({"faults": [CUT | {"until": 3, "lasting": 3}]}, "faults.0.lasting: it says the same as until"),
        ({"faults": [{"kind": "degrade", "uplink": -5}]}, "faults.0.uplink: got -5"),
        ({"faults": [{"kind": "degrade", "agents": 0, "loss": 0.5}]}, "it goes with uplink or downlink"),
        ({"faults": [{"kind": "degrade", "sender": 0, "uplink": 5}]}, "faults.0.sender: a fault on ports"),
        (
            {"faults": [{"kind": "degrade", "cables": "all", "jitter": 5}]},
            "faults.0.jitter: a fault on cables",
        ),
        (
            {"faults": [{"kind": "churn", "cables": "all", "mean_up": 1e-7, "mean_down": 1e-7}]},
            "cuts is above",
        ),
    ],
)
def test_bad_input_gets_one_message(changes, words):
    with pytest.raises(sw.InputError, match=words):
        fast(two_sites(changes))


def test_check_follows_the_routes_and_the_faults_that_the_run_will_meet():
    def fullest(fault):
        found = sw.check(two_sites({"network.underlay.reroute_after": 0, "faults": [fault]}), budget=0)
        during = found.busiest_during
        return found.busiest_link.pipe, found.busiest_link.load, during and (during.pipe, during.load)

    calm, detour = ("cable A→B", pytest.approx(0.4)), ("cable A→D", pytest.approx(0.8))
    assert fullest(CUT | {"at": 10}) == fullest(CUT | {"at": 10, "until": 59}) == (*detour, None)
    assert fullest(CUT | {"at": 10, "until": 20}) == (*calm, detour)
    assert fullest(CUT | {"at": 100}) == (*calm, None)


def test_a_node_under_churn_loses_all_its_cables_at_once():
    churn = {"kind": "churn", "nodes": ["B", "D"], "mean_up": 30, "mean_down": 10}
    cuts = events(fast(two_sites({"until": 2000, "faults": [churn]})), "cut_cable")
    ab, bc, ad = (
        cuts.filter(pl.col("details").str.json_path_match("$.cable") == name)["time"].to_list()
        for name in ("A–B", "B–C", "A–D")
    )
    assert len(ab) > 20 and ab == bc != ad


def test_a_branch_changes_one_cable_and_cables_may_be_plain_pairs():
    underlay = {
        "cables": [["A", "B"], ["B", "C"]],
        "bandwidth": 8,
        "place": ["A", "C"],
        "reroute_after": "never",
    }
    stored = fast(
        two_sites({"network.underlay": underlay}).set({"network.underlay.cables.1": {"ends": ["B", "C"]}})
    )
    branch = sw.resume(stored, {"network.underlay.cables.1.bandwidth": 4}, at=4)
    assert fates(branch)[0] == "12.0" and branch.pipes["rate"].to_list() == [8, 8, 4, 4]


def test_an_attribute_in_several_units_is_not_scaled_as_one():
    underlay = {"file": public_data("topology-zoo/Geant2012.gml"), "place": ["NL", "ES"]}
    speed = {"attribute": "LinkSpeed", "scale": 1e9, "fallback": 1e9}
    with pytest.raises(sw.InputError, match="several units"):
        fast(two_sites({"network.underlay": underlay | {"bandwidth": speed}}))
