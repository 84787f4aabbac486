"""How the time to read a file grows, and how it compares with another release's.

    python benchmarks/readers.py [PYTHON OF THE OTHER RELEASE]

Each figure is the processor time of a process of its own, from after its imports and a small first try.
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
CATEGORIES = """
def work(path):
    sw.run(sw.load("spam").set({"population.file": path, "steps": 20}), engine="compiled")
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


def seconds(python: str, work: str, small: Path, path: Path) -> float:
    command = [python, "-c", TIMED.format(work), small, path]
    return float(subprocess.run(command, cwd=path.parent, check=True, stdout=subprocess.PIPE).stdout)


def edge_list(folder: Path, rows: int, quoted: bool) -> Path:
    rng, path = np.random.default_rng(0), folder / f"edges-{rows}-{quoted}.csv"
    ends = {end: rng.integers(rows // 10, size=rows).astype(str) for end in ("source", "target")}
    frame = pl.DataFrame(ends).with_columns(ms=rng.uniform(1, 99, rows).round(2))
    frame.write_csv(path, quote_style="non_numeric" if quoted else "never")
    return path


def table(folder: Path, categories: int) -> Path:
    rng, path = np.random.default_rng(0), folder / f"table-{categories}.csv"
    words = [f"c{code}" for code in rng.integers(categories, size=5000)]
    pl.DataFrame({"x": rng.normal(size=5000), "word": words, "y": rng.integers(2, size=5000)}).write_csv(path)
    return path


def main(folder: Path, other: str | None) -> None:
    for quoted in (False, True):
        small, tenth, whole = (edge_list(folder, rows, quoted) for rows in (1000, 200_000, 2_000_000))
        short, long = (seconds(sys.executable, EDGES, small, path) for path in (tenth, whole))
        print(
            f"2,000,000 {'quoted ' * quoted}edges: {long:.2f} s, {long / short:.1f} times a tenth (at most 12)"
        )
        if other:
            print(
                f"  {long / seconds(other, EDGES, small, whole):.2f} of the other release's time (at most 1)"
            )
    small = table(folder, 90)
    few, many = (seconds(sys.executable, CATEGORIES, small, table(folder, count)) for count in (100, 1000))
    print(f"1,000 categories in 5,000 rows: {many:.2f} s, {many / few:.1f} times 100 (about 10)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), next(iter(sys.argv[1:]), None))
