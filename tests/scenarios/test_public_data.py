import pytest

import swaynet as sw
from support import alike, fast, public_data

UNEVEN = {"population.sensitivity": {"mean": 0.5, "spread": 1}}


@pytest.mark.parametrize(
    ("name", "nodes", "edges"), [("Abilene", 11, 14), ("Geant2012", 40, 61), ("Interoute", 110, 146)]
)
def test_both_formats_of_a_backbone_give_one_result(name, nodes, edges):
    gml, graphml = (
        fast(alike({"network.topology": {"file": public_data(f"topology-zoo/{name}.{suffix}")}, **UNEVEN}))
        for suffix in ("gml", "graphml")
    )
    assert (len(gml.agents), len(gml.links)) == (nodes, 2 * edges)
    assert (gml.summary.agents, gml.summary.theta) == (graphml.summary.agents, graphml.summary.theta)


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("spambase/spambase.data", "4,601 rows, 57 features; 1,813 rows"),
        ("tables/bank-semicolon.csv", "4,521 rows, 51 features (9 text columns one-hot); 521 rows"),
        ("tables/heart_scale", "270 rows, 13 features; 120 rows"),
    ],
)
def test_tables(name, note):
    assert note in fast("spam", {"population.file": public_data(name), "steps": 20}).summary.notes[0]


def test_measured_latencies():
    delay = {"file": public_data("latency/cloudping.csv"), "scale": 0.001}
    links = fast(alike({"agents.count": 21, "network.topology": "complete", "network.delay": delay})).links
    assert len(links) == 420 and (links["delay"][0], links["delay"][20]) == (0.30256, 0.28319)


def test_a_contact_trace():
    schedule = {"kind": "trace", "file": public_data("sociopatterns/tij_InVS.dat"), "window": 3600}
    assert (
        "9,827 contacts, 92 nodes, 755 edges" in fast(alike({"network.schedule": schedule})).summary.notes[0]
    )


def test_spam_on_a_backbone_with_loss_and_delay():
    scenario = sw.load("spam").set(
        {
            "steps": 10_000,
            "record.events": "off",
            "population.file": public_data("spambase/spambase.data"),
            "network": {
                "topology": {"file": public_data("topology-zoo/Geant2012.graphml")},
                "loss": 0.1,
                "delay": {"kind": "exponential", "mean": 1},
            },
        }
    )
    assert fast(scenario).summary.test_accuracy > 0.88
