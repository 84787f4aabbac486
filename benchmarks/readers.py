"""How the time to read a file grows, and how it compares with another release's.

    python benchmarks/readers.py [PYTHON OF THE OTHER RELEASE]

Each figure is the least processor time of three processes, from after their imports and a small first file.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

EDGES = """
from swaynet.scenarios.building.model import build
def work(path):
    build(sw.load("ring").set({"network.topology": {"file": path}}))
"""
READING = """
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.inputs import InputFile, Source
def work(path):
    read_graph(Source(InputFile.read(path, "file"), "network.topology"))
"""
CATEGORIES = """
def work(path):
    sw.run(sw.load("spam").set({"population.file": path, "steps": 20}), engine="compiled")
"""
INSPECTING = """
from swaynet.scenarios.preview import preview
def work(path):
    preview(path, None, {})
"""
TIMED = """
import sys, time
import swaynet as sw
{}
work(sys.argv[1])
start = time.process_time()
work(sys.argv[2])
print(time.process_time() - start)
"""


def seconds(python: str, work: str, small: Path, path: Path, tries: int = 3) -> float:
    command = [python, "-c", TIMED.format(work), small, path]
    return min(float(subprocess.check_output(command, cwd=path.parent)) for _ in range(tries))


def edge_list(folder: Path, rows: int, named: bool) -> Path:
    rng, path = np.random.default_rng(0), folder / f"edges-{rows}-{named}.csv"
    ends = {end: rng.integers(rows // 10, size=rows) for end in ("source", "target")}
    frame = pl.DataFrame(ends).with_columns(ms=rng.uniform(1, 99, rows).round(2))
    frame = frame.with_columns(pl.format("host-{}", end).alias(end) for end in ends) if named else frame
    frame.write_csv(path, quote_style="non_numeric" if named else "never")
    return path


def table(folder: Path, categories: int) -> Path:
    rng, path = np.random.default_rng(0), folder / f"table-{categories}.csv"
    words = [f"c{code}" for code in rng.integers(categories, size=5000)]
    pl.DataFrame({"x": rng.normal(size=5000), "word": words, "y": rng.integers(2, size=5000)}).write_csv(path)
    return path


def wide_table(folder: Path, rows: int, columns: int) -> Path:
    rng, path = np.random.default_rng(0), folder / f"wide-{columns}.csv"
    pl.DataFrame(rng.normal(size=(rows, columns - 1)).round(3)).with_columns(y=np.arange(rows) % 2).write_csv(
        path
    )
    return path


def main(folder: Path, other: str | None) -> None:
    for named in (False, True):
        small, tenth, whole = (edge_list(folder, rows, named) for rows in (1000, 200_000, 2_000_000))
        short, long = (seconds(sys.executable, READING, small, path) for path in (tenth, whole))
        print(f"2,000,000 edges between {'quoted names' if named else 'numbers'}")
        print(f"  read in {long:.2f} s, {long / short:.1f} times a tenth (at most 12)")
        if other:
            now, before = (seconds(python, EDGES, small, whole, 1) for python in (sys.executable, other))
            print(f"  read and built in {now:.2f} s, {now / before:.2f} of the other release's (at most 1)")
    small, wide = wide_table(folder, 4, 10), wide_table(folder, 4, 5000)
    now = seconds(sys.executable, INSPECTING, small, wide)
    against = (
        f", {now / seconds(other, INSPECTING, small, wide, 1):.2f} of the other release's" if other else ""
    )
    print(f"inspect on 4 rows of 5,000 columns: {now:.2f} s (about 1){against}")
    small = table(folder, 90)
    few, many = (seconds(sys.executable, CATEGORIES, small, table(folder, count)) for count in (100, 1000))
    print(f"1,000 categories in 5,000 rows: {many:.2f} s, {many / few:.1f} times 100 (about 10)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), next(iter(sys.argv[1:]), None))
