"""What other libraries write is read back equal, or refused with a cause. Plain content is never refused."""

import csv
import gzip
import json
import os
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import polars as pl
import pytest
import scipy.io
import scipy.sparse

import swaynet as sw
from reading import read_file
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.files.tables import read_table

SEEDS = range(int(os.environ.get("SWAYNET_FILE_SEEDS", 12)))  # raise it for a longer search
PLAIN = ["Lisbon", "Oslo", "Riga", "Málaga", "Łódź", "東京", "r1", "r2", "r10", "core-3", "O'Hare", "x_y"]
AWKWARD = [
    *("New York", "San Jose", "San Diego", "Room 1", "Paris, TX", "a;b", "a|b", "one\ttwo", "two\nlines"),
    *('5" disk', 'say "hi"', "#tag", "50%", "{x}", "(1, 2)", "[z]", "a&b<c>", "back\\slash", "NA", "inf"),
    *("007", "1.5", "1,5", "-3", "1e5", "10.0.0.1", "source", "to", "12:30", "*star", "'t Zand"),
]
NUMBERS = [2e-05, 1e22, 0.1 + 0.2, 1.234, 1234.5, 1000.0, 7.0, 0.5, 123456789.125, 3.0]


def awkward_for(path):
    """NetworkX quotes nothing in an edge list, and csv does not know that a tab is a blank too."""
    lost = "\n" if ".edgelist" in path else "\t" if path == "space.txt" else "\0"
    return [word for word in AWKWARD if lost not in word]


def random_graph(rng, awkward=(), numbered=False):
    count = int(rng.integers(4, 10))
    graph = nx.random_labeled_tree(count, seed=int(rng.integers(10**6)))
    graph.add_edges_from(rng.choice(count, 2, replace=False).tolist() for _ in range(rng.integers(count)))
    for _, _, values in graph.edges(data=True):
        values["weight"] = float(rng.choice(NUMBERS))
    if numbered:
        return graph
    pool = PLAIN + list(rng.permutation(awkward)[:12])
    return nx.relabel_nodes(graph, dict(enumerate(map(str, rng.choice(pool, count, replace=False)))))


def edge_rows(graph):
    return [["source", "target", "weight"], *map(list, graph.edges(data="weight"))]


def write_csv(rows, path, **options):
    with Path(path).open("w", newline="", encoding=options.pop("encoding", "utf-8")) as file:
        csv.writer(file, **options).writerows(rows)


def write_workbook(rows, path):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def frame(rows):
    return pl.DataFrame(rows[1:], rows[0], orient="row")


ROW_WRITERS = {
    "excel.csv": write_csv,
    "excel.tsv": lambda rows, path: write_csv(rows, path, dialect="excel-tab", encoding="utf-16"),
    "unix.csv": lambda rows, path: write_csv(rows, path, dialect="unix"),
    "semicolon.txt": lambda rows, path: write_csv(rows, path, delimiter=";", quoting=csv.QUOTE_NONNUMERIC),
    "bar.txt": lambda rows, path: write_csv(rows, path, delimiter="|"),
    "space.txt": lambda rows, path: write_csv(rows, path, delimiter=" "),
    "polars.csv": lambda rows, path: frame(rows).write_csv(path, include_bom=True),
    "polars.tsv": lambda rows, path: frame(rows).write_csv(path, separator="\t", float_scientific=True),
    "european.csv": lambda rows, path: frame(rows).write_csv(path, separator=";", decimal_comma=True),
    "quoted-commas.csv": lambda rows, path: frame(rows).write_csv(path, decimal_comma=True),
    "packed.csv.gz": lambda rows, path: Path(path).write_bytes(
        gzip.compress(frame(rows).write_csv().encode())
    ),
    "book.xlsx": write_workbook,
}
GRAPH_WRITERS = {
    **{name: lambda graph, path, w=write: w(edge_rows(graph), path) for name, write in ROW_WRITERS.items()},
    "bare.csv": lambda graph, path: write_csv(edge_rows(graph)[1:], path),
    "pairs.csv": lambda graph, path: write_csv(graph.edges, path),
    "default.edgelist": nx.write_edgelist,
    "default.edgelist.gz": nx.write_edgelist,
    "commas.edgelist": lambda graph, path: nx.write_edgelist(graph, path, delimiter=","),
    "tabs.edgelist": lambda graph, path: nx.write_edgelist(graph, path, delimiter="\t", data=["weight"]),
    "pairs.edgelist": lambda graph, path: nx.write_edgelist(graph, path, data=False),
    "weighted.edgelist.bz2": nx.write_weighted_edgelist,
    "g.gml": nx.write_gml,
    "g.graphml": nx.write_graphml_xml,
    "g.gexf": nx.write_gexf,
    "new.gexf": lambda graph, path: nx.write_gexf(graph, path, version="1.3"),
    "g.net": nx.write_pajek,
    "g.json": lambda graph, path: Path(path).write_text(json.dumps(nx.node_link_data(graph, edges="edges"))),
}


def dense(graph):
    return nx.to_numpy_array(graph, sorted(graph))


NUMBERED_WRITERS = {
    "edges.txt": lambda graph, path: np.savetxt(path, edge_rows(graph)[1:], header="source target weight"),
    "whole.csv": lambda graph, path: np.savetxt(path, list(graph.edges), "%d", ","),
    "matrix.txt": lambda graph, path: np.savetxt(path, dense(graph)),
    "matrix.csv": lambda graph, path: np.savetxt(path, dense(graph), "%.17g", ","),
    "dense.mtx": lambda graph, path: scipy.io.mmwrite(path, dense(graph)),
    "sparse.mtx": lambda graph, path: scipy.io.mmwrite(path, scipy.sparse.coo_array(dense(graph))),
    "general.mtx": lambda graph, path: scipy.io.mmwrite(
        path, scipy.sparse.coo_array(dense(graph)), symmetry="general"
    ),
    **{name: GRAPH_WRITERS[name] for name in ("default.edgelist", "weighted.edgelist.bz2", "g.net", "g.gml")},
}


def read_or_refusal(reader, path, may_refuse):
    try:
        return read_file(reader, path)
    except sw.InputError as error:
        assert may_refuse and str(error).startswith(path), f"{error}\n{Path(path).read_bytes()[:600]}"
        return None


def assert_same_graph(records, graph, path):
    names = [str(int(name) - 1) for name in records.names] if path.endswith(".mtx") else records.names
    weights = records.edge_attributes.get("weight", records.edge_attributes.get("2"))
    weights = weights and weights.numbers
    found = {
        frozenset(names[end] for end in pair): None if weights is None else weights[row]
        for row, pair in enumerate(records.pairs)
    }
    weighted = not path.startswith(("pairs", "whole"))
    written = {
        frozenset(map(str, ends)): pytest.approx(weight, rel=1e-15) if weighted else None
        for *ends, weight in graph.edges(data="weight")
    }
    assert (sorted(names), found) == (sorted(map(str, graph)), written), repr(
        Path(path).read_text(errors="replace")[:600]
    )


@pytest.mark.parametrize("path", GRAPH_WRITERS)
def test_graphs_with_names(path):
    for seed in SEEDS:
        awkward = awkward_for(path) if seed % 4 else []
        graph = random_graph(np.random.default_rng([seed, len(path)]), awkward)
        GRAPH_WRITERS[path](graph, path)
        records = read_or_refusal(read_graph, path, awkward)
        if records and "weight" not in records.unreadable:
            assert_same_graph(records, graph, path)


@pytest.mark.parametrize("path", NUMBERED_WRITERS)
def test_graphs_with_numbers(path):
    for seed in SEEDS:
        graph = random_graph(np.random.default_rng(seed), numbered=True)
        NUMBERED_WRITERS[path](graph, path)
        assert_same_graph(read_file(read_graph, path), graph, path)


@pytest.mark.parametrize("path", ["g.gml", "g.graphml", "g.gexf", "g.net", "g.json", "default.edgelist"])
def test_arcs_keep_their_direction(path):
    for seed in SEEDS:
        graph = nx.DiGraph(list(random_graph(np.random.default_rng(seed)).edges(data=True)))
        GRAPH_WRITERS[path](graph, path)
        records = read_file(read_graph, path)
        assert {(records.names[one], records.names[other]) for one, other in records.pairs} == set(
            graph.edges
        )
        assert records.directed is (None if path.endswith("edgelist") else True)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (nx.write_adjlist, "adjacency list"),
        (nx.write_multiline_adjlist, "adjacency list"),
        (nx.write_graph6, "graph6"),
        (nx.write_sparse6, "sparse6"),
        (lambda graph, path: np.save(path, dense(graph)), "a binary file"),
        (lambda graph, path: scipy.sparse.save_npz(path, scipy.sparse.csr_array(dense(graph))), "zip"),
        (lambda graph, path: scipy.io.savemat(path, {"a": dense(graph)}), "a binary file"),
        (lambda graph, path: frame(edge_rows(graph)).write_ipc(path), "a binary file"),
        (lambda graph, path: frame(edge_rows(graph)).write_ndjson(path), "JSON"),
    ],
)
def test_a_format_that_is_not_read_is_named(write, name):
    with Path("unnamed").open("wb") as file:
        write(random_graph(np.random.default_rng(0), numbered=True), file)
    with pytest.raises(sw.InputError, match=name):
        read_file(read_graph, "unnamed")


def random_table(rng, awkward):
    count, words = int(rng.integers(8, 20)), list(rng.choice(PLAIN, 3))
    words += [word for word in rng.permutation(awkward)[:3] if not word[-1].isdigit()] + [""] * bool(awkward)
    makers = [
        lambda: (rng.choice(NUMBERS, count) * rng.choice([-1, 1], count)).tolist(),
        lambda: rng.integers(-5, 3000, count).tolist(),
        lambda: rng.choice(words, count).tolist(),
    ]
    columns = [makers[kind]() for kind in rng.permutation([0, *rng.integers(3, size=rng.integers(4))])]
    labels = [[0, 1], ["no", "yes"]][rng.integers(2)]
    columns.append([labels[row % 2] for row in range(count)])
    titles = PLAIN + [word for word in awkward if not word[-1].isdigit() and word[0] != "#"]
    names = [f"{title}" for title in rng.choice([t for t in titles if t not in words], len(columns), False)]
    return names, columns


TABLE_WRITERS = {
    **ROW_WRITERS,
    "bare.csv": lambda rows, path: write_csv(rows[1:], path),
    "bare.txt": lambda rows, path: write_csv(rows[1:], path, delimiter=";"),
    "t.parquet": lambda rows, path: frame(rows).write_parquet(path),
}


@pytest.mark.parametrize("path", TABLE_WRITERS)
def test_tables(path):
    for seed in SEEDS:
        awkward = awkward_for(path) if seed % 4 else []
        names, columns = random_table(np.random.default_rng([seed, len(path)]), awkward)
        TABLE_WRITERS[path]([names, *map(list, zip(*columns, strict=True))], path)
        if table := read_or_refusal(read_table, path, awkward):
            written = [one if isinstance(one[0], str) else pytest.approx(one, rel=1e-15) for one in columns]
            expected = ([""] * len(names) if path.startswith("bare") else names), written
            assert (table.names, [list(one) for one in table.columns]) == expected, [Path(path).read_bytes()]


@pytest.mark.parametrize("path", ROW_WRITERS)
def test_labelled_matrices(path):
    for seed in SEEDS:
        rng = np.random.default_rng([seed, len(path)])
        names = list(random_graph(rng, awkward_for(path) if seed % 4 else []))
        values = rng.choice(NUMBERS, (len(names), len(names)))
        ROW_WRITERS[path](
            [["site", *names], *([n, *row] for n, row in zip(names, values.tolist(), strict=True))], path
        )
        if matrix := read_or_refusal(read_matrix, path, seed % 4 > 0):
            assert matrix.labels == names and np.allclose(matrix.values, values, rtol=1e-15, atol=0)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";"])
def test_arrays(delimiter):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        values = rng.choice(NUMBERS, (size := rng.integers(2, 9), size))
        np.savetxt("array.txt.gz", values, delimiter=delimiter, header="measured\ntwice" * (seed % 2))
        assert np.array_equal(read_file(read_matrix, "array.txt.gz").values, values)
        assert np.array_equal(np.transpose(read_file(read_table, "array.txt.gz").columns), values)
