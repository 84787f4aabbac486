"""Readers account for every line, check declared counts, match names by name, and advise what helps."""

import re
import zipfile

import numpy as np
import openpyxl
import pytest

import swaynet as sw
from reading import read_file, saved
from support import alike, fast
from swaynet.scenarios.building.model import build
from swaynet.scenarios.files import tables
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.files.tables import read_table
from swaynet.scenarios.files.traces import read_trace

GEXF = '<gexf xmlns="http://gexf.net/1.3"><graph><nodes count="{}"><node id="a"/><node id="b"/></nodes>{}'
GEXF += '<edges><edge source="a" target="b"/></edges></graph></gexf>'


def edges_of(records):
    return sorted("-".join(records.names[end] for end in pair) for pair in records.pairs)


def on_graph(content, changes=None, **keys):
    return build(alike({"network.topology": {"file": saved(content), **keys}} | (changes or {})))


@pytest.mark.parametrize(
    ("reader", "content", "keys", "counts"),
    [
        (
            read_graph,
            "Links of 2024\n\n# by hand\nsource,target,ms\n,,ms\na,b,1\nsource,target,ms\nb,c,2\nTotal,,3\n",
            {},
            {"used": 2, "title": 1, "blank": 1, "comment": 1, "header": 2, "units": 1, "totals": 1},
        ),
        (
            read_graph,
            "sep=;\na;b\n#a;b\n;\nb;a",
            {"header": False},
            {"used": 2, "header": 1, "comment": 1, "blank": 1},
        ),
        (read_graph, "anything\nat all\n1 2\n", {"skip": 2}, {"used": 1, "skipped": 2}),
        (read_graph, "time.net", {}, {"used": 5, "header": 2}),
        (read_graph, "mtx-size.mtx", {}, {"used": 3, "header": 2}),
        (read_graph, "workbook.xlsx", {}, {"used": 6, "header": 1}),
        (
            read_table,
            'note,y\n"one\n# two",0\n# three\nfour,1\n',
            {"header": True},
            {"used": 3, "header": 1, "comment": 1},
        ),
        (read_table, "coded.arff", {}, {"used": 6, "header": 5}),
        (read_table, "Heart data\n1 1:2\n\n0 1:3 # late\n", {}, {"used": 2, "title": 1, "blank": 1}),
        (
            read_matrix,
            "Pings\n,a,b\n,ms,ms\na,0,1\nb,1,0\n",
            {},
            {"used": 2, "title": 1, "header": 1, "units": 1},
        ),
        (
            read_trace,
            "0 CONN 1 2 up\n1 CONN 1 2 up\n2 C M1 1 2 500\n4 CONN 2 1 down\n",
            {},
            {"used": 2, "repeat": 1, "about messages": 1},
        ),
    ],
)
def test_every_line_is_counted_under_a_reason(reader, content, keys, counts):
    assert read_file(reader, saved(content), **keys).line_counts == counts


@pytest.mark.parametrize("seed", range(20))
def test_the_notes_counts_add_up_to_the_files_lines(seed):
    rng = np.random.default_rng(seed)
    extras = {
        "blank": "",
        "comment": "# a remark",
        "header": "source,target",
        "repeat": "n1,n0",
        "self-loop": "n2,n2",
    }
    counts = {reason: int(rng.integers(3)) for reason in extras}
    rows = [f"n{k},n{k + 1}" for k in range(5)] + [extras[one] for one in extras for _ in range(counts[one])]
    (note,) = on_graph("\n".join(["source,target", *rng.permutation(rows), ""])).remarks.notes
    total, listed = re.search(r"(\d+) lines: ([^.]*)\.", note).groups()
    found = {reason: int(count) for count, reason in re.findall(r"(\d+) ([a-z-]+)", listed)}
    expected = counts | {"used": 5, "header": counts["header"] + 1}
    assert found == {reason: count for reason, count in expected.items() if count}
    assert int(total) == sum(found.values()) == len(rows) + 1


def test_a_reader_that_loses_a_line_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "without_totals", lambda sheet: type(sheet)(**vars(sheet) | {"claimed": {}}))
    with pytest.raises(sw.InputError, match=r"line 1: .*make it a comment"):
        read_file(read_table, saved("lost,y\n1,0\n2,1\n"))


@pytest.mark.parametrize(
    ("content", "keys", "edges"),
    [
        ("header-like-a-row.csv", {"header": True}, "0-1 1-2 2-3 3-0"),
        ("a,b\na,b\nb,c\n", {"header": True}, "a-b b-c"),
        ("total.csv", {}, "a-b b-c"),
        ("from to ms\n1 2 8\n2 3 14\nTotal 22\n", {}, "1-2 2-3"),
        ("source,target\nShell,BP\nTotal,BP\n", {}, "Shell-BP Total-BP"),
        ("nested.gexf", {}, "A-B A-C B-C G-C"),
        ("dates.gexf", {}, "A-B B-C"),
        ("mixed.graphml", {}, "a-b b-a b-c"),
        ("big-endian.csv", {}, "Gen-K Zürich-Gen"),
        ("big-endian.csv", {"encoding": "utf-16"}, "Gen-K Zürich-Gen"),
        ("big-endian.csv", {"encoding": "utf-16-be"}, "Gen-K Zürich-Gen"),
    ],
)
def test_graphs(content, keys, edges):
    assert edges_of(read_file(read_graph, saved(content), **keys)) == edges.split()


@pytest.mark.parametrize(
    ("content", "weights"),
    [
        ("no-weight.gexf", [2, 1, 3]),
        ("no-weight.net", [1, 5]),
        ("time.net", [7, 9]),
        ("*Vertices 3\n*Arcs\n1 2 [1-3, 7]\n2 3 c Red\n3 1 4 c Red [2-*]\n", [1, 1, 4]),
    ],
)
def test_an_edge_without_a_weight_has_the_formats_own(content, weights):
    assert read_file(read_graph, saved(content)).attribute("weight", "key").numbers.tolist() == weights


@pytest.mark.parametrize(
    ("reader", "content", "keys", "message"),
    [
        (read_graph, "nodes-then-edges.txt", {"skip": 1}, "line 1: .*3 and 2"),
        (read_graph, "nodes-then-edges.txt", {}, "line 1: .*3 and 2"),
        (read_graph, "4 5\n0 1\n1 2\n2 3\n", {"skip": 1}, "4 and 5.*edges 3"),
        (read_graph, "*Vertices 2\n*Matrix\n0 1\n", {}, "says 2 vertices.* 1 rows"),
        (read_graph, '{"nodes": [0, 1], "links": [], "edges": [{"source": 0, "target": 1}]}', {}, "both"),
        (
            read_matrix,
            ",a,b,c,d\na,,,,\nb,1,,,\nc,2,3,,\nd,4,5,6,\n",
            {},
            "line 1: .*Fill in",
        ),
        (read_graph, "routers.cch", {"header": False}, "Rocketfuel"),
        (read_graph, "<NUMBER OF NODES> 3\n1 2 5\n2 3 6\n", {}, "TNTP"),
        (read_graph, "braces.arff", {}, "ARFF.*a graph"),
        (read_graph, "fenced.csv", {}, "line 1: ```.*fence"),
        (read_table, "Here it is:\n~~~\nx,y\n1,0\n~~~\n", {}, "line 2: ~~~.*fence"),
        (read_graph, "formula.xlsx", {}, "B3.*formula.*save it"),
        (read_graph, "big-endian.csv", {"encoding": "utf-16-le"}, "not utf-16-le"),
        (read_trace, "nodes-first.tsv", {}, "'met' and 't1'.*no value.*columns = "),
        (read_trace, "1 16 337\n1 17 1219\n2 18 1580\n", {}, "share no value.*columns = "),
        (read_table, "x,y\n1,5,0\n2,5,1\n7,25,1\n", {}, "line 1: .*skip = 1"),
        (read_table, "x,y,\n1,5,0\n2,5,1\n7,25,1\n", {}, "line 2: .*2 of 3.*separator"),
        (
            read_matrix,
            "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n1 2 3\n",
            {},
            "repeat a cell",
        ),
        (read_table, "@relation r\n@attribute x real\n@attribute y {a}\n@data\n1,a,2\n", {}, "ARFF.*line 5"),
        (read_table, "@relation r\n@attribute x real\n@attribute y {a}\n@data\n1,b\n", {}, "ARFF.*line 5"),
        (read_table, "@relation r\n@attribute x real\nstray\n@data\n1\n", {}, "line 3: .*make it a comment"),
    ],
)
def test_refusals(reader, content, keys, message):
    with pytest.raises(sw.InputError, match=message):
        read_file(reader, saved(content), **keys)


@pytest.mark.parametrize(
    ("reader", "content", "keys", "warning"),
    [
        (read_graph, "# Nodes: 4 Edges: 5\n0 1\n1 2\n2 3\n", {}, "line 1: it says 4 and 5"),
        (read_graph, "# Nodes: 4 Edges: 3\n0 1\n1 2\n2 3\n", {}, None),
        (read_graph, "9 3\n0 1\n1 2\n2 3\n", {"skip": 1}, "it says 9 and 3, but the file has nodes 4"),
        (read_graph, "4 3\n0 1\n1 2\n2 3\n", {"skip": 1}, None),
        (read_graph, "% sym unweighted\n% 3 3 3\n1 2\n2 3\n", {}, "says 3 rows, but has 2"),
        (read_graph, GEXF.format(3, ""), {}, "says 3 nodes, but has 2"),
        (read_graph, GEXF.format(2, ""), {}, None),
        (
            read_graph,
            GEXF.format(2, '<edges><edge source="a" target="z"/></edges>'),
            {},
            "not listed, such as 'z'",
        ),
        (read_graph, '*Vertices 2\n1 "a"\n1 "b"\n*Edges\n1 2\n', {}, "node 1 is listed twice"),
        (read_table, "3 2\n1,5,0\n2,6,1\n", {"skip": 1}, None),
        (read_table, "150 2\n1,5,0\n2,6,1\n", {"skip": 1}, "it says 150 and 2"),
        (read_trace, "time,user,item\n1,16,337\n2,17,1219\n", {}, None),
    ],
)
def test_warnings(reader, content, keys, warning):
    warnings = read_file(reader, saved(content), **keys).warnings
    assert [warning in text for text in warnings] == ([] if warning is None else [True])


def test_a_refusal_advises_only_keys_that_help():
    with pytest.raises(sw.InputError) as refusal:
        read_file(read_graph, saved("0,1,0,1\n1,0,1,0\n0,1,0,x\n1,0,1,0\n"))
    advice, failure = str(refusal.value).split(" With ")
    assert "edgelist" in advice and "adjacency" not in advice and "line 3" in failure


def test_a_formula_with_a_stored_value_or_an_empty_text_is_read():
    book = openpyxl.Workbook()
    for row in (["source", "target", "ms"], ["a", "b", "=1+1"], ["b", "c", '=""']):
        book.active.append(row)
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("saved.xlsx", "w") as calculated:
        for name in plain.namelist():
            data = re.sub(rb"1\+1</f><v ?/?>(</v>)?", b"1+1</f><v>2</v>", plain.read(name))
            calculated.writestr(name, data.replace(b'<c r="C3"', b'<c r="C3" t="str"'))
    np.testing.assert_equal(read_file(read_graph, "saved.xlsx").attribute("ms", "key").numbers, [2, np.nan])


def test_a_removal_in_a_dynamic_konect_file_ends_a_contact():
    trace = read_file(read_trace, saved("dynamic.konect"))
    spans = dict(
        zip(map(tuple, trace.graph.pairs.tolist()), zip(trace.times, trace.ends, strict=True), strict=True)
    )
    assert len(trace.times) == 3 and spans[0, 1] == (100, 200)


@pytest.mark.parametrize(
    ("content", "names", "last_row"),
    [
        ("coded.arff", "income region repaid", [25, "2", "no"]),
        ("quoted.arff", "x zip job class", [4, "1", "a b", "no"]),
        ("sparse.arff", "x y z class", [0, 7, 5, "0"]),
        ("braces.arff", "age repaid", ["30-39", "no"]),
        (
            "% Weka\n@RELATION my data\n@ATTRIBUTE\tn\tINTEGER [1, 9]\n@attribute on date 'yyyy'\n"
            "@attribute s string\n@attribute city{Köln,'New York'}\n"
            "@data\n1,2020,x,Köln\n1.5,2021,?,'New York'\n",
            "n on s city",
            [1.5, "2021", "", "New York"],
        ),
    ],
)
def test_arff(content, names, last_row):
    table = read_file(read_table, saved(content))
    assert (table.names, [column[-1] for column in table.columns]) == (names.split(), last_row)


def test_inspect_takes_arff_for_a_table_and_counts_its_lines(command):
    shown = command("inspect", saved("coded.arff"), "--json").json
    assert (shown["use"], shown["counts"]["features"], shown["lines"]) == (
        "table",
        4,
        {"used": 6, "header": 5},
    )
    assert "4 lines: 2 used, 1 header, 1 totals (line 4)" in command("inspect", saved("total.csv")).out


def test_merging_what_differs_is_a_warning():
    scenario = sw.load(saved("two-way-pings.toml"))
    for changes, delays in (
        ({"network.delay.per_direction": False}, [20, 10, 20, 10]),
        ({}, [20, 10, 80, 12]),
    ):
        model = build(scenario.set(changes))
        assert model.network.mean_delays * 1000 == pytest.approx(delays)
        assert not model.remarks.warnings
    by_ms = {"network.delay": {"attribute": "ms"}}
    assert (
        "a→b is 0.001 but a→b is 0.002" in on_graph("from,to,ms\na,b,1\na,b,2\n", by_ms).remarks.warnings[0]
    )
    assert not on_graph("from,to,ms\na,b,1\nb,a,1\n", by_ms).remarks.warnings
    population = {"kind": "logistic", "file": saved("job,y\ncook,0\nCook,1\npilot,1\n"), "test_fraction": 0}
    (warning,) = build(alike({"population": population, "agents.count": 2})).remarks.warnings
    assert "'cook' and 'Cook'" in warning


def test_groups_go_by_position_only_if_no_name_matches():
    scenario = sw.load(saved("site-names.toml"))
    with pytest.raises(sw.InputError, match=r"UK.*GB"):
        build(scenario)
    notes = build(scenario.set({"network.topology.edges": [["a", "b"], ["b", "c"]]})).remarks.notes
    assert "by position: DE to a, GB to b, NL to c" in notes[-1]
    by_name = {"edges": [["DE", "NL"], ["NL", "GB"]], "nodes": ["NL", "DE", "GB"]}
    population = build(scenario.set({"network.topology": by_name})).population
    assert population.labels[population.start].tolist() == [1, 1, 0]


def test_a_matrix_goes_by_position_only_if_no_name_matches():
    def on_chain(content, ends="abc"):
        chain = {"edges": [list(ends[:2]), list(ends[1:])]}
        return build(
            alike({"agents.count": 3, "network.topology": chain, "network.delay": {"file": saved(content)}})
        )

    rows = "0,1,2\n3,0,4\n5,6,0\n"
    with pytest.raises(sw.InputError, match=r"agents c,.* named x"):
        on_chain("b,a,x\n" + rows)
    assert "by position" in on_chain(rows).remarks.notes[-1]
    assert "by position" in on_chain(",1,2,3\n1,0,1,2\n2,3,0,4\n3,5,6,0\n", [0, 1, 2]).remarks.notes[-1]
    with pytest.raises(sw.InputError, match=r"agents 1,.* named 7"):
        on_chain(",2,0,7\n2,0,1,2\n0,3,0,4\n7,5,6,0\n", [0, 1, 2])


def test_a_wide_table_is_read_in_blocks_of_columns(command, monkeypatch):
    values = np.random.default_rng(0).integers(2, size=(4, 5000))
    np.savetxt("wide.csv", values, "%d", ",", header=",".join(f"c{k}" for k in range(5000)), comments="")
    for module in ("numerals", "sheet"):
        monkeypatch.setattr(f"swaynet.scenarios.files.{module}.CELLS_AT_ONCE", 3001)
    assert np.array_equal(np.transpose(read_file(read_table, "wide.csv").columns), values)
    assert command("inspect", "wide.csv", "--json").json["counts"]["features"] == 4999


def test_class_1_may_have_several_labels():
    scenario = sw.load(saved("stages.toml"))
    model = build(scenario)
    assert model.population.labels.sum() == 3 and "is 1 or 2 or 3" in model.remarks.notes[0]
    with pytest.raises(sw.InputError, match=r"positive.*4\.0.*'stage'.*0, 1, 2, 3"):
        build(scenario.set({"population.positive": [1, 4]}))
    with pytest.raises(sw.InputError, match=r"population\.positive: .*or a list"):
        scenario.set({"population.positive": []})


def test_a_class_that_is_missing_from_the_training_or_test_rows_is_a_warning():
    scenario, warned = sw.load(saved("rare-class.toml")), set()
    for seed in range(60):
        model = build(scenario.set({"seed": seed}))
        for rows, labels in (("training", model.population.labels), ("test", model.population.test_labels)):
            said = any(f"The {rows} rows hold no row of class 1" in text for text in model.remarks.warnings)
            assert said == (not labels.any())
            warned |= {rows} if said else set()
    assert warned == {"training", "test"}


def test_check_and_run_say_that_an_intercept_absorbs_a_common_shift():
    scenario = sw.load(saved("rare-class.toml")).set({"population.test_fraction": 0})
    common = scenario.set({"population.sensitivity": 0.5})
    reacting, still = fast(common).summary, fast(scenario).summary
    assert reacting.stable_point[0] == pytest.approx(still.stable_point[0], rel=1e-4)
    for warnings in (reacting.warnings, sw.check(common).warnings):
        assert any("intercept absorbs" in text for text in warnings)
    for changes in (
        {"population.sensitivity": 0},
        {"population.sensitivity": [0.1, 0.5]},
        {"population.intercept": False},
    ):
        assert not build(common.set(changes)).remarks.warnings
