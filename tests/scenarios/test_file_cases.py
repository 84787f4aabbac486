"""Files of the kinds that other programs really write, each with its right result."""

import gzip
import io
import re
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import swaynet as sw
from reading import read_file, saved
from support import alike, fast
from swaynet.scenarios.building.model import build
from swaynet.scenarios.files import document
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.files.tables import read_table
from swaynet.scenarios.files.traces import read_trace
from swaynet.theory.stable_point import stable_point

CITIES = "Lisbon-Málaga Málaga-Paris Lisbon-Paris Oslo-Paris Oslo-Riga Málaga-Riga"
GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'


def on_graph(content, delay=0, **keys):
    return build(alike({"network.topology": {"file": saved(content), **keys}, "network.delay": delay}))


def on_table(content, **keys):
    population = {"kind": "logistic", "file": saved(content), **keys}
    return build(alike({"population": population, "agents.count": 2}))


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


TWO_SHEETS = workbook(old=[["a", "b"], ["b", "c"]], new=[["a", "c"], ["c", "d"]])


@pytest.mark.parametrize(
    ("content", "keys", "nodes", "edges"),
    [
        ("quoted-semicolon.csv", {}, 4, "a-b b-c c-d a-d"),
        ("two-line-cell.csv", {}, 3, "a-b b-c a-c"),
        ("first-row-word.csv", {}, 4, "a-b b-c a-c c-d"),
        ("nx-dicts.edgelist", {}, 4, "0-1 1-2 2-3 0-3"),
        ("nx-tuples.edgelist", {}, 4, "(0,0)-(0,1) (0,0)-(1,0) (0,1)-(1,1) (1,0)-(1,1)"),
        ("adjacency.csv", {}, 5, "0-1 1-2 2-3 3-4 0-4"),
        ("bipartite.konect", {}, 5, "left1-right1 left1-right2 left2-right2 left2-right3"),
        ("mtx-size.mtx", {}, 5, "1-2 2-3 3-5"),
        ("nested.graphml", {}, 6, "x-y y-z a-b b-x a-g"),
        ("gephi.gexf", {}, 2, "a-b"),
        ("pajek.net", {}, 3, "a-b b-c"),
        ("cp1252.csv", {"encoding": "windows-1252"}, 5, CITIES),
        ("utf16.txt", {}, 5, CITIES),
        ("workbook.xlsx", {}, 5, CITIES),
        ("packed.csv.gz", {}, 3, "a-b b-c"),
        ("*Vertices 4\n*Arcs\n1 2\n*Edges\n2 3 0.5\n", {"symmetrize": True}, 4, "1-2 2-3"),
        ('*Vertices 3\n1 "a"\n2 "a"\n*Edgeslist\n3 1 2\n', {}, 3, "a(1)-3 a(2)-3"),
        ('*Vertices 2\n1 "a"\n2 "b"\n*Matrix\n0 1.5\n1.5 0\n', {}, 2, "a-b"),
        (",c,a,b\nc,0,1,0\na,1,0,1\nb,0,1,0\n", {}, 3, "a-c a-b"),
        ("c,b,a,site\n0,1,0,a\n1,0,1,b\n0,1,0,c\n", {}, 3, "a-b b-c"),
        (",a,b,c,remark\na,0,1,0,ok\nb,1,0,1,ok\nc,0,1,0,ok\n", {}, 3, "a-b b-c"),
        (",0,1,2\n0,0,1,0\n1,1,0,1\n2,0,1,0\n", {}, 3, "0-1 1-2"),
        ("0 1 0\n0 0 1\n1 0 0\n", {"format": "adjacency", "symmetrize": True}, 3, "0-1 1-2 0-2"),
        ("0 1 5\n1 2 3\n2 0 4\n", {}, 3, "0-1 1-2 0-2"),
        ("% sym positive\n1 2\t0.5\n2 3\t1.5\n", {}, 3, "1-2 2-3"),
        ("a b 1,5\nb c 2,5\n", {}, 3, "a-b b-c"),
        ("a,b\nb,c,1\nc,d,2\n", {"skip": 0}, 4, "a-b b-c c-d"),
        ("Lee, A;Wu, B\nWu, B;Ng, C\n", {}, 3, "Lee,A-Wu,B Ng,C-Wu,B"),
        ('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n', {}, 3, "a-b b-c"),
        ('a;"5"" b";0,5\nc d;"5"" b";1,5\n', {}, 3, '5"b-a 5"b-cd'),
        ("site 0\tsite 1\nsite 0\tsite 2\n", {}, 3, "site0-site1 site0-site2"),
        ("1\t2\n2 3\n3\t4\n", {}, 4, "1-2 2-3 3-4"),
        ("Report, 2024\n0 1 5\n0 2 6\n0 3 2\n0 4 8\n", {}, 5, "0-1 0-2 0-3 0-4"),
        ("| from | to |\n|---|---|\n| a | b |\n| b | c |\n", {}, 3, "a-b b-c"),
        ("source,target\na,b,5\nb,c,6\n", {}, 3, "a-b b-c"),
        ("#a #b\n#b #c\n", {}, 3, "#a-#b #b-#c"),
        ("a:b\nb:c\n", {"separator": ":"}, 3, "a-b b-c"),
        ("4 3\n0 1\n1 2\n2 3\n", {"skip": 1}, 4, "0-1 1-2 2-3"),
        ("10 1 2\n20 2 3\n30 3 1\n40 1 2\n", {"columns": [1, 2]}, 3, "1-2 2-3 1-3"),
        ("Łódź,Płock\n".encode("cp1250"), {"encoding": "windows-1250"}, 2, "Płock-Łódź"),
        (TWO_SHEETS, {"sheet": "New"}, 3, "a-c c-d"),
        (workbook(notes=[["Read me"]], data=[[], [None, 1, 2], [None, 2, 3.0]]), {}, 3, "1-2 2-3"),
    ],
)
def test_graphs(content, keys, nodes, edges):
    graph = on_graph(content, **keys).network.graph
    found = {"-".join(graph.names[end] for end in edge).replace(" ", "") for edge in graph.edges}
    assert (graph.count, found) == (nodes, set(edges.split()))


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("nx-dicts.edgelist", [0.5] * 4),
        ("gml-exponent.gml", [0.00002]),
        ("graphml-default.graphml", [1, 4]),
        ("a b {'delay': np.float64(0.25), 'path': (1, 2)}\nb c {'delay': 2, 'ok': True}\n", [0.25, 2]),
        (
            'graph [ node [ id 0 label "2e-05" ] node [ id 1 ] edge [ source 0 target 1 delay 3E2 x NaN ] ]',
            [300],
        ),
        (
            '<gexf xmlns="http://gexf.net/1.2"><graph><attributes class="edge"><attribute id="0" '
            'title="delay" type="double"><default>4</default></attribute></attributes><nodes><node id="a"/>'
            '<node id="b"/></nodes><edges><edge source="a" target="b"/></edges></graph></gexf>',
            [4],
        ),
        ("source,target,delay\n,,ms\na,b,8\nb,c,9\n", [8, 9]),
    ],
)
def test_attributes(content, values):
    assert read_file(read_graph, saved(content)).attribute("delay", "key").numbers.tolist() == values


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("first-row-word.csv", {"delay": {"attribute": "ms"}}, "line 2: column 'ms'"),
        ("source,target,ms\na,b,1,5\nb,a,2\n", {"delay": {"attribute": "ms"}}, "line 2: .*decimal comma"),
        ("a b {'rtt': '1 s'}\nb c {'rtt': 8}\n", {"delay": {"attribute": "rtt", "fallback": 1}}, "line 2"),
        ("0 1 0\n0 0 1\n1 0 0\n", {}, 'line 1: .*format = "adjacency"'),
        ("hub,Room 1\nhub,Lab 2\n", {}, 'line 1: .*separator = ",".*separator = " "'),
        ("p,q\nq,r,1\nr,s,2\n", {}, "line 1: .*skip = 1"),
        ("a,b\nb c\nc d\nd e\n", {}, "line 1: .*skip = 1"),
        ("4 3\n0 1\n1 2\n2 3\n", {}, "line 1: .*skip = 1"),
        ("10 1 2\n20 2 3\n30 3 1\n40 1 2\n", {}, r"line 1: .*looks like a time.*columns = \[1, 2\]"),
        ("1,2\n#N/A,3\n2,3\n", {}, "line 2: '#N/A'"),
        ("a,8.5\nb,9\n", {}, "line 1: column 1 .*measurements"),
        ("0,1,0,1\n1,0,1,0\n0,1,0,x\n1,0,1,0\n", {}, 'format = "adjacency"'),
        ("0 1 2 3\n1 2\n2 3 0\n3 0\n", {}, "line 1: .*all its neighbours"),
        ("Id,Label\n0,Ann\n1,Bob\n", {}, "list of nodes"),
        ("km,x,y\n8,a,b\n3,b,c\n5,c,a\n", {}, r"columns = \[1, 2\]"),
        ("source,target\n0,5,6\n1,6,7\n", {}, "line 1: .*cell fewer"),
        ("1 2\n2.0 3\n", {}, "'2.0' and '2'"),
        ("a b\nb c\nc New York\n", {}, "line 3: .*separator"),
        ("(0, 0),(0, 1)\n(0, 1),(1, 1)\n", {}, "line 1: .*separator"),
        ('a,b\nb,"c\nc,d\nd,a\n', {}, "line 2: a quote opens"),
        ("a,b,slow\nb,c,1\nc,a,2\n", {}, "line 1: .*header = true"),
        ("% asym unweighted\n1 2\n2 3\n", {}, "directed"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1,5\n", {}, "line 3"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n", {}, "Matrix Market"),
        ("*Vertices 2\n*Edges\n1 3\n", {}, "line 3"),
        (GRAPHML.format("<graph/><graph/>"), {}, "2 graphs"),
        ("digraph G {\n a -> b;\n}\n", {}, "Graphviz"),
        ("duration.parquet", {}, "Parquet.*a graph"),
        (workbook(s=[["a", "b", 1.234], ["b", "c", "2,5"]]), {"delay": {"attribute": 2}}, "line 1"),
        (TWO_SHEETS, {}, "'old', 'new'.*sheet"),
        (TWO_SHEETS, {"sheet": 7}, "no sheet 7"),
        (TWO_SHEETS[:900], {}, "workbook cannot be read"),
        (gzip.compress(b"a b\n" * 99)[:-9], {}, "cannot be unpacked"),
        ("é,b\n".encode("cp1252"), {"encoding": "utf-8"}, "not utf-8"),
        ("a b\n", {"format": "grahpml"}, "network.topology.format: .*'graphml'"),
        ("a b\n", {"separator": "ab"}, "network.topology.separator"),
        ("a b\n", {"encoding": "rot13"}, "network.topology.encoding"),
    ],
)
def test_graphs_that_are_refused(content, keys, message):
    with pytest.raises(sw.InputError, match=message):
        on_graph(content, **keys)


def test_the_note_says_what_was_chosen():
    (note,) = fast(
        alike({"network.topology": {"file": saved("cp1252.csv"), "encoding": "windows-1252"}})
    ).summary.notes
    assert 'format = "edgelist", encoding = "windows-1252", separator = ",", header = true' in note


def test_the_limit_holds_for_the_unpacked_size(monkeypatch):
    monkeypatch.setattr(document, "MAX_FILE_BYTES", 100_000)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as parts:
        parts.writestr("xl/sharedStrings.xml", b" " * 100_001)
    # The packed stream is cut short, which only unpacking all of it would find.
    for content in (gzip.compress(b"a b\n" * 100_000)[:-20], archive.getvalue()):
        with pytest.raises(sw.InputError, match=r"unpacked.*2 GiB"):
            on_graph(content)
    assert on_graph(gzip.compress(b"a b\n" * 25_000)).count == 2


@pytest.mark.parametrize(
    ("content", "keys", "contacts"),
    [
        ("one-conn.txt", {}, {"0 1 0 100", "1 2 5 15"}),
        (
            "intervals.tsv",
            {"columns": (2, 0, 1), "end": 3},
            {"1 2 0 30", "1 3 20 25", "2 3 40 90", "3 1 100 110"},
        ),
        (
            "0 CONN p1 p2 up\n2 C M1 p1 p2 500\n4 CONN p2 p1 down\n6 CONN p1 p3 up\n9 CONN p2 p3 down\n",
            {},
            {"p1 p2 0 4", "p1 p3 6 9"},
        ),
        ("% asym positive\n1 2 1 100\n2 3 1 160\n", {}, {"1 2 0 0", "2 3 60 60"}),
        ("time,a,b,state\n7,x,y,DOWN\n1,x,y,UP\n3,x,y,up\n", {}, {"x y 0 6"}),
        ("start,end,u,v\n1,4,a,b\n2,3,b,c\n", {"end": "end"}, {"a b 0 3", "b c 1 2"}),
        (
            workbook(log=[["when", "from", "to"], *([datetime(2024, 1, 2, 8, m), "a", "b"] for m in (0, 2))]),
            {},
            {"a b 0 0", "a b 120 120"},
        ),
    ],
)
def test_traces(content, keys, contacts):
    trace = read_file(read_trace, saved(content), **keys)
    names, start = trace.graph.names, trace.times.min()
    rows = zip(trace.graph.pairs, trace.times - start, trace.ends - start, strict=True)
    assert {f"{names[i]} {names[j]} {begins:g} {ends:g}" for (i, j), begins, ends in rows} == contacts


def test_a_log_of_ups_and_downs_becomes_slots():
    schedule = {"kind": "trace", "file": saved("one-conn.txt"), "window": 10}
    network = build(alike({"network.schedule": schedule})).network
    assert network.graph.names == ["0", "1", "2"]
    assert network.schedule.slots.tolist() == [*range(11), 0, 1]
    with pytest.raises(sw.InputError, match="longer window"):
        build(alike({"network.schedule": schedule | {"window": 1e-7}}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("intervals.tsv", "columns = [2, 0, 1] and end = 3"),
        ("time-last.txt", "columns = [2, 0, 1]"),
        ("100 130 1 2\n120 125 2 3\n140 190 3 1\n", "columns = [0, 2, 3]"),
    ],
)
def test_times_are_not_taken_for_nodes(content, message):
    with pytest.raises(sw.InputError, match=re.escape(message)):
        read_file(read_trace, saved(content))


def test_the_time_may_come_last():
    trace = read_file(read_trace, saved("time-last.txt"), columns=(2, 0, 1))
    rows = np.loadtxt(saved("time-last.txt"), int)
    assert np.array_equal(np.array(trace.graph.names, int)[trace.graph.pairs], rows[:, :2])
    assert np.array_equal(trace.times, rows[:, 2])


def test_matrices():
    matrix = read_file(read_matrix, saved("matrix-units.csv"))
    assert matrix.labels == ["Lisbon", "Madrid", "Oslo", "Paris"] and matrix.values[2, 0] == 1310.75
    assert "line 2" in matrix.notes[0]
    headed = read_file(read_matrix, saved("b,a\n0,1\n2,0\n"))
    assert headed.ordered_for(["a", "b"], "key").numbers.tolist() == [[0, 2], [1, 0]]
    with pytest.raises(sw.InputError, match="list of edges"):
        read_file(read_matrix, saved("source,target,ms\n0,1,5\n1,2,3\n2,0,4\n"))


@pytest.mark.parametrize(
    ("content", "keys", "rows", "first"),
    [
        ("single-quotes.csv", {}, 12, [0, 3, -1]),
        ("qid.svm", {}, 12, [0, 3, 0]),
        ("x;y\n1.787;0\n343;1\n", {"decimal": ","}, 2, [1787, 0]),
        ("x;y\n1.787;0\n343;1\n", {"decimal": "."}, 2, [1.787, 0]),
        ("age,smoker\n30,smoker\n40,no\n", {}, 2, [30, "smoker"]),
        ("0,1,2,y\n5,6,7,1\n8,9,1,0\n", {}, 2, [5, 6, 7, 1]),
        ('"x" "y"\n"1" 0.5 1\n"2" 1.5 0\n', {}, 2, [0.5, 1]),
        ("@relation r\n@attribute x real\n@attribute y {a,b}\n\n@data\n1.5,a\n2,b\n", {}, 2, [1.5, "a"]),
        ("site,x,y\nn,1,0\nn,2,1\nTotal,3,1\n", {}, 2, ["n", 1, 0]),
        ('note,y\n"one\n# two",0\nthree,1\n', {"header": True}, 2, ["one\n# two", 0]),
    ],
)
def test_tables(content, keys, rows, first):
    columns = read_file(read_table, saved(content), **keys).columns
    assert (len(columns[0]), [column[0] for column in columns]) == (rows, first)


def test_what_tables_become():
    assert "12 rows, 2 features; 6 rows" in on_table("single-quotes.csv").remarks.notes[0]
    assert "12 rows, 2 features; 6 rows" in on_table("qid.svm").remarks.notes[0]
    assert read_file(read_table, saved("duration.parquet")).columns[0].tolist() == list(range(80))
    warning = on_table("id-column.csv").remarks.warnings[0]
    assert "'customer' differs on every row" in warning and "population.features" in warning
    assert not on_table("id-column.csv", features=["spend"]).remarks.warnings
    with_units = "mass,y\n" + "".join(f"{row}.5 kg,{row % 2}\n" for row in range(6))
    with pytest.raises(sw.InputError, match="'mass' holds numbers with more"):
        on_table(with_units)
    with pytest.raises(sw.InputError, match="holds numbers with more"):
        on_table("x,y\n" + "(2),0\n1,1\n" * 9)
    assert on_table(with_units, categorical=["mass"]).dimension == 6


def test_a_no_break_space_in_a_scenario_is_named():
    with pytest.raises(sw.InputError, match=r"line 1.*no-break space"):
        sw.load(saved("nbsp.toml"))


@pytest.mark.parametrize(
    ("name", "use", "counts"),
    [
        ("utf16.txt", "graph", {"nodes": 5, "edges": 6, "parts": 1}),
        ("mtx-size.mtx", "graph", {"nodes": 5, "edges": 3, "parts": 2}),
        ("one-conn.txt", "trace", {"contacts": 2, "nodes": 3, "edges": 2}),
        ("matrix-units.csv", "delays", {"agents": 4, "empty cells": 0}),
        ("id-column.csv", "table", {"rows": 12, "columns": 3, "features": 13, "in class 1": 4}),
    ],
)
def test_inspect_gives_lines_that_run(name, use, counts, command):
    shown = command("inspect", saved(name), "--json").json
    assert (shown["use"], shown["counts"]) == (use, counts) and shown["rows"]
    assert shown["scenario"] in command("inspect", saved(name), "--as", use).out
    rest = "count = 2\n" if use == "table" else "[population]\nmean = 1\n"
    Path("s.toml").write_text(f"steps = 2\n[agents]\nstep_size = 0.1\n{rest}{shown['scenario']}\n")
    assert build(sw.load("s.toml")).count == counts.get("nodes", counts.get("agents", 2))


def test_inspect_takes_the_key_that_a_refusal_names(command):
    refused = command("inspect", saved("intervals.tsv"))
    assert refused.status == 2 and "columns = [2, 0, 1] and end = 3" in refused.err
    keys = ["--set", "columns=[2, 0, 1]", "--set", "end=3"]
    assert command("inspect", saved("intervals.tsv"), *keys, "--json").json["counts"]["nodes"] == 3
    assert command("inspect", saved("intervals.tsv"), "--as", "picture").status == 2


@pytest.mark.parametrize("ridge", [1e-3, 0])
def test_the_stable_point_of_many_categories_has_no_gradient(ridge):
    rng = np.random.default_rng(0)
    rows = "".join(f"{rng.normal():.3f},c{row % 210},{row // 210 % 2}\n" for row in range(840))
    keys = {"ridge": ridge, "standardize": True, "intercept": True, "test_fraction": 0, "sensitivity": 0.1}
    population = on_table(rows.replace(",0\n", ",1\n", 100), **keys).population
    theta = stable_point(population, np.full(2, 0.1)).theta
    shifted = population.features + 0.1 * population.direction * theta
    chances = 1 / (1 + np.exp(-shifted @ theta))
    gradient = shifted.T @ (chances - population.labels) / 840 + population.ridge * theta
    hessian = shifted.T @ (shifted * (chances * (1 - chances))[:, None]) / 840 + np.diag(population.ridge)
    assert np.abs(gradient).max() < 1e-9
    assert np.allclose(population.exact_expectations(np.full(2, 0.1), None).derivatives(theta)[1], hessian)
