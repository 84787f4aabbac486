"""What long traces, long logs and `strongest` cost. Each figure is printed beside its target.

python benchmarks/measured.py [--geant FILE]
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import swaynet as sw

LOADING = """
import json, re, sys, time
import swaynet as sw
from swaynet.scenarios.building.model import build
scenario = sw.load("ring").set({"faults": [{"kind": "trace", "file": sys.argv[1]}]})
started = time.perf_counter()
build(scenario)
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())  # ru_maxrss would count the parent's
print(json.dumps([time.perf_counter() - started, int(peak[1]) / 2**10]))
"""


def loading(rows, folder):
    """The seconds and MiB in a process of its own."""
    rng, path = np.random.default_rng(0), Path(folder, f"{rows}.csv")
    senders = rng.integers(25, size=rows)
    columns = {"time": np.arange(rows) / 100, "sender": senders, "receiver": (senders + 1) % 25}
    pl.DataFrame(columns | {"bandwidth": rng.integers(10**6, size=rows)}).write_csv(path)
    return json.loads(subprocess.check_output([sys.executable, "-c", LOADING, path]))


def traces():
    with tempfile.TemporaryDirectory() as folder:
        (short, _), (seconds, mib) = (loading(rows, folder) for rows in (100_000, 1_000_000))
    print(f"a trace of 1,000,000 rows: {seconds:.1f} s (under 5), {mib:.0f} MiB (under 500)")
    print(f"that is {seconds / short:.1f} times one of 100,000 (at most 12)")


def fitting(rows=10_000_000):
    rng, code = np.random.default_rng(0), "import sys, swaynet as sw; sw.fit(sys.argv[1])"
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log.csv").open("wb") as file:
        for first in range(0, rows, 100_000):
            senders, sent = rng.integers(25, size=100_000), (first + np.arange(100_000)) / 100
            received = pl.Series(sent + rng.exponential(0.02, 100_000)).scatter(
                rng.integers(100_000, size=5000), None
            )
            table = pl.DataFrame(
                {"sender": senders, "receiver": (senders + 1) % 25, "sent": sent, "received": received}
            )
            table.write_csv(file, include_header=not first, float_precision=4)
        file.flush()
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", code, file.name], check=True)
    mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**10
    print(
        f"a log of {rows:,} messages is fitted in {time.perf_counter() - started:.0f} s "
        f"and {mib:.0f} MiB (under 1024)"
    )


def links(graph):
    changes = {"network.topology": {"file": graph}, "steps": 2000, "population.sensitivity": 0.5}
    scenario = sw.load("ring").set(changes)
    scenario = scenario.set({"population.mean": np.linspace(5, 15, len(sw.Simulation(scenario).agents))})
    started = time.perf_counter()
    found = sw.strongest(scenario, add=3)
    print(f"strongest adds three links in {time.perf_counter() - started:.0f} s (under 60): {found.verdict}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--geant", help="Geant2012.gml, from the Internet Topology Zoo")
    options = parser.parse_args()
    traces()
    fitting()
    if options.geant:
        links(options.geant)
