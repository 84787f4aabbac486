"""Users' files: each way of saving one gives the clean result, or a message that names the cause."""

import json
import re
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

import swaynet as sw
from support import alike, events, fast

TABLE = [["age", "job", "score", "y"]] + [
    [
        str(20 + 3 * row),
        ("cook", "nurse", "pilot")[row % 3],
        f"{row * 0.37 % 2:.2f}",
        ("no", "yes")[row % 4 == 1 or row > 8],
    ]
    for row in range(12)
]
EDGES = [["source", "target"], ["a", "b"], ["b", "c"], ["c", "d"], ["d", "a"], ["a", "c"]]
LATENCIES = [
    ["", "a", "b", "c"],
    ["a", "9", "1.5", "2.25"],
    ["b", "0.5", "9", "3.5"],
    ["c", "4.5", "1.25", "9"],
]
TRACE = [
    ["time", "i", "j"],
    ["100", "1", "2"],
    ["160", "2", "3"],
    ["120", "3", "4"],
    ["100", "4", "1"],
    ["200", "1", "3"],
]


def table(**keys):
    population = {"kind": "logistic", "file": "input.csv", "standardize": True, "sensitivity": 0.1, **keys}
    return alike({"population": population, "agents.count": 3})


SAMPLES = {
    "table": (TABLE, table),
    "edges": (EDGES, lambda: alike({"network.topology": {"file": "input.csv"}})),
    "latencies": (LATENCIES, lambda: alike({"agents.count": 3, "network.delay": {"file": "input.csv"}})),
    "trace": (
        TRACE,
        lambda: alike({"network.schedule": {"kind": "trace", "file": "input.csv", "window": 20}}),
    ),
}


def lines(rows, separator=",", ending="\n"):
    return "".join(separator.join(row) + ending for row in rows)


SAVED = {
    "crlf": lambda rows: lines(rows, ending="\r\n"),
    "cr": lambda rows: lines(rows, ending="\r"),
    "byte-order mark": lambda rows: "\ufeff" + lines(rows),
    "semicolons and decimal commas": lambda rows: lines(rows, ";").replace(".", ","),
    "tabs": lambda rows: lines(rows, "\t"),
    "quotes": lambda rows: lines([[f'"{cell}"' for cell in row] for row in rows]),
    "stray spaces": lambda rows: lines(rows, " , ", " \n"),
    "empty rows": lambda rows: "\n" + lines(rows, ending="\n\n") + "," * (len(rows[0]) - 1) + "\n",
    "title": lambda rows: "Export of last year\n\n" + lines(rows),
    "padded title": lambda rows: "Export" + "," * (len(rows[0]) - 1) + "\n" + lines(rows),
    "comment": lambda rows: "# measured twice, then averaged\n" + lines(rows),
    "upper-case header": lambda rows: lines([[cell.upper() for cell in rows[0]], *rows[1:]]),
    "trailing separator": lambda rows: lines(rows, ending=",\n"),
    "separator hint": lambda rows: "sep=;\n" + lines(rows, ";"),
    "no last newline": lambda rows: lines(rows).rstrip(),
}


def outcome(text, scenario):
    Path("input.csv").write_bytes(text.encode())
    run = fast(scenario, {"agents.initial": 1.0, "network.loss": 0.1})
    return run.summary.agents, run.summary.theta, run.summary.messages, run.links.rows()


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_file_reads_the_same_however_it_is_saved(sample, way):
    rows, scenario = SAMPLES[sample]
    assert outcome(SAVED[way](rows), scenario()) == outcome(lines(rows), scenario())


@pytest.mark.parametrize("sample", ["table", "edges", "trace"])
def test_the_header_may_be_left_out(sample):
    rows, scenario = SAMPLES[sample]
    assert outcome(lines(rows[1:], " "), scenario()) == outcome(lines(rows), scenario())


@pytest.mark.parametrize(
    ("sample", "text", "message"),
    [
        ("table", lines(TABLE).replace("23,", "2x,"), "line 3: column 'age' holds numbers, but '2x'"),
        (
            "table",
            lines(TABLE).replace("23,", ","),
            "line 3 in column 'age'. Set population.missing to \"drop\"",
        ),
        ("table", lines(TABLE).replace("23,", ""), "line 3: this row has 3 cells"),
        ("table", lines(TABLE).replace("yes", "spam"), "population.positive"),
        ("table", lines(TABLE, ";").replace("0.37", "0,37"), "decimal comma"),
        ("table", "x;y\n1.787;0\n343;1\n", "could mark decimals or thousands"),
        ("table", "", "no rows"),
        ("edges", lines(EDGES) + "a.,d\n", "a full stop"),
        ("edges", lines(EDGES) + "A,d\n", "differ only in letter case"),
        ("edges", lines(EDGES) + "e\n", "line 7: this row lacks a node"),
        ("edges", "left,right\n" + lines(EDGES[1:]), "header = true"),
        ("latencies", lines(LATENCIES[:3]), "2 rows"),
        ("latencies", lines(LATENCIES).replace("1.5", "-1.5"), "a→b"),
        ("trace", lines(TRACE).replace("160", "soon"), "line 3"),
        ("trace", "01/02/2024 08:00,1,2\n03/02/2024 08:00,2,3\n", "day_first"),
    ],
)
def test_a_file_that_needs_a_guess_is_refused(sample, text, message):
    with pytest.raises(sw.InputError, match="input.csv.*" + re.escape(message)):
        outcome(text, SAMPLES[sample][1]())


def test_other_spellings_of_one_value_are_one_value():
    respelled = lines(TABLE).replace("cook", "Cook.", 1).replace("nurse", "ｎｕｒｓｅ", 1)
    assert outcome(respelled, table()) == outcome(lines(TABLE), table())
    edges = SAMPLES["edges"][1]()
    assert outcome("1 2,\n2 3,\n", edges)[0] == ["1", "2", "3"]
    assert outcome("a caf\u00e9\ncafe\u0301 b\nb a\n", edges)[0] == ["a", "b", "café"]


def test_unknown_encodings_and_huge_files_are_refused():
    Path("input.csv").write_bytes(lines(TABLE).replace("cook", "kućharz").encode("cp1250"))
    with pytest.raises(sw.InputError, match=r"line 2.*windows-1250.*UTF-8.*encoding"):
        fast(table())
    with Path("input.csv").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(sw.InputError, match="2 GiB"):
        fast(table())


def test_a_table_gives_one_result_in_every_format():
    rng = np.random.default_rng(1)
    rows, labels = rng.normal(size=(30, 3)).round(3), rng.integers(2, size=30)
    frame = pl.DataFrame(rows, schema=["a", "b", "c"]).with_columns(y=labels)
    frame.write_csv("input.csv")
    frame.write_parquet("table.parquet")
    frame.with_columns(y=np.where(labels, "ham", "spam")).write_csv("words.csv")
    Path("table.svm").write_text("".join(f"{2 * y - 1:+} 1:{a} 2:{b} 3:{c}\n" for a, b, c, y in frame.rows()))
    others = [
        {"population.file": "table.parquet"},
        {"population.file": "table.svm"},
        {"population.file": "words.csv", "population.positive": "Ham", "population.label": "Y"},
        {"population.data": frame},
        {"population.data": frame.to_numpy()},
        {"population.data": (rows, labels)},
    ]
    clean = fast(table()).summary
    assert all(fast(table(), changes).summary.theta == clean.theta for changes in others)
    assert f"30 rows, 3 features; {labels.sum()} rows" in clean.notes[0]


def test_a_table_from_python_is_kept_with_its_run():
    scenario = table().set({"population.data": (np.eye(8), [0, 1] * 4)})
    stored = fast(scenario, out="run").summary
    assert fast("run/scenario.toml").summary.theta == stored.theta and sw.replay("run").agrees
    assert fast(scenario, out="run", force=True).summary.theta == stored.theta


def test_empty_cells_and_constant_columns():
    def read(text, **keys):
        return outcome(text, table(test_fraction=0, **keys))[1]

    header, rest = "x,k,y\n", "1,7,0\n2,7,1\n6,7,1\n"
    assert read(header + ",7,0\n" + rest, missing="mean") == read(header + "3,7,0\n" + rest)
    assert read(header + ",7,0\n" + rest, missing="drop") == read(header + rest)
    assert np.isfinite(read(header + rest)).all()
    assert len(read("x,job,y\n1,cook,0\n2,,1\n3,cook,1\n")[0]) == 3


def test_partition_by_a_column_names_the_agents_and_gives_them_its_rows():
    Path("input.csv").write_text("x,site,y\n" + "1,north,1\n1,south,0\n" * 3)
    scenario = table(partition={"by": "site"}, test_fraction=0, standardize=False)
    summary = fast(scenario, {"agents.count": None, "agents.algorithm": "isolated"}).summary
    assert summary.agents == ["north", "south"] and summary.theta[0][0] > 0 > summary.theta[1][0]


def test_a_small_dirichlet_alpha_gives_agents_unlike_classes():
    Path("input.csv").write_text("1,0\n1,1\n" * 500)
    errors = [
        fast(
            table(partition={"dirichlet": alpha}, standardize=False), {"agents.count": 8, "agents.batch": 64}
        ).summary.consensus_error
        for alpha in (0.1, 1000)
    ]
    assert errors[0] > 10 * errors[1]


def test_a_graph_gives_one_result_in_every_format():
    graph = nx.relabel_nodes(nx.petersen_graph(), lambda node: f"n{node}")
    nx.write_gml(graph, "graph.gml")
    nx.write_graphml(graph, "graph.graphml")
    nx.write_edgelist(graph, "graph.txt")
    Path("graph.json").write_text(json.dumps(nx.node_link_data(graph, edges="links")))
    scenario = alike({"population.sensitivity": {"mean": 0.5, "spread": 1}, "agents.count": None})
    sources = [{"file": f"graph.{suffix}"} for suffix in ("gml", "graphml", "txt", "json")] + [
        {"edges": list(graph.edges)}
    ]
    clean = fast(scenario, {"network.topology": graph}).summary
    for source in sources:
        summary = fast(scenario, {"network.topology": source}).summary
        assert (summary.agents, summary.theta) == (clean.agents, clean.theta)


def test_untidy_gml_becomes_a_simple_graph_with_every_node():
    nodes = 'node [ id 0 label "A" ]\nnode [ id 1 label "A" ]\nnode [ id 2 ]\nnode [ id 3 label "B" ]\n'
    edges = "".join(
        f"edge [ source {one} target {other} ]\n" for one, other in ["01", "10", "12", "22", "23"]
    )
    Path("graph.gml").write_text(f"graph [\n{nodes}{edges}]")
    run = fast(alike({"network.topology": {"file": "graph.gml"}}))
    assert run.summary.agents == ["A (0)", "A (1)", "2", "B"] and len(run.links) == 6
    assert (
        "merged 1 repeated edge" in run.summary.notes[-1] and "dropped 1 self-loop" in run.summary.notes[-1]
    )


def test_directed_and_disconnected_files():
    nx.write_graphml(nx.DiGraph([(0, 1), (1, 0), (1, 2), (7, 8)]), "graph.graphml")
    scenario = alike({"network.topology": {"file": "graph.graphml"}})
    with pytest.raises(sw.InputError, match="symmetrize = true"):
        fast(scenario)
    run = fast(scenario, {"network.topology.symmetrize": True, "network.topology.largest_component": True})
    assert run.summary.agents == ["0", "1", "2"] and len(run.links) == 4


def test_a_latency_matrix_is_read_by_sender_and_label():
    Path("input.csv").write_text(lines(LATENCIES))
    triangle = {"edges": [["c", "b"], ["b", "a"], ["a", "c"]]}
    run = fast(
        alike(
            {
                "agents.count": None,
                "network.topology": triangle,
                "network.delay": {"file": "input.csv", "scale": 2},
            }
        )
    )
    assert run.links["delay"].to_list() == [3, 4.5, 1, 7, 9, 2.5]


def test_delays_from_an_attribute_and_from_coordinates():
    graph = nx.Graph()
    graph.add_nodes_from([("a", {"Latitude": 0, "Longitude": 0}), ("b", {"Latitude": 90, "Longitude": 10})])
    graph.add_edge("a", "b", RTT=8)
    scenario = alike({"network.topology": graph})
    assert fast(scenario, {"network.delay": {"attribute": "rtt", "scale": 0.5}}).links["delay"].to_list() == [
        4,
        4,
    ]
    by_distance = {"network.delay": {"kind": "great-circle", "scale": 1}}
    assert fast(scenario, by_distance).links["delay"][0] == pytest.approx(10_007.5, abs=0.1)
    graph.add_edge("b", "nowhere")
    with pytest.raises(sw.InputError, match="no Latitude and Longitude: nowhere"):
        fast(scenario, {"network.topology": graph, **by_distance})


@pytest.mark.parametrize(
    "layout",
    [
        "{}",
        "2024-03-25T08:00:{:02}Z",
        "2024-03-25 08:00:{:02}",
        "25/03/2024 08:00:{:02}",
        "3/25/2024 8:00:{:02} AM",
    ],
)
def test_a_trace_fills_its_slots_and_repeats(layout):
    contacts = [(45, "b", "c"), (5, "a", "b"), (14, "c", "b"), (15, "a", "c")]
    Path("input.csv").write_text(
        "".join(f"{layout.format(time)},{one},{other},badge\n" for time, one, other in contacts)
    )
    sends = events(
        fast(alike({"steps": 6, "network.schedule": {"kind": "trace", "file": "input.csv", "window": 10}})),
        "send",
    )
    sent = sorted(sends.filter(pl.col("sender") < pl.col("receiver"))["time", "sender", "receiver"].rows())
    assert sent == [(0, 0, 1), (0, 1, 2), (1, 0, 2), (4, 1, 2), (5, 0, 1), (5, 1, 2), (6, 0, 2)]


def test_a_contact_holds_in_every_slot_that_it_touches():
    Path("input.csv").write_text("t,i,j,until\n5,a,b,25\n16,b,c,16\n30,a,c,44\n")
    schedule = {"kind": "trace", "file": "input.csv", "window": 10, "end": "until"}
    sends = events(fast(alike({"steps": 3, "network.schedule": schedule})), "send")
    sent = sorted(sends.filter(pl.col("sender") < pl.col("receiver"))["time", "sender", "receiver"].rows())
    assert sent == [(0, 0, 1), (1, 0, 1), (1, 1, 2), (2, 0, 1), (2, 0, 2), (3, 0, 2)]
