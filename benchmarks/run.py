"""Measures speed and memory against their targets. Exit status 1 if one is missed.

python benchmarks/run.py [simpy] [compiled] [scale] [sweep] [explain] [check] [--spambase FILE]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OFF = {"record.events": "off"}
LOSSY = {"network.delay": {"kind": "exponential", "mean": 2}, "network.loss": 0.1}
ROUGH = {
    "network.bandwidth": 640,
    "network.jitter": {"kind": "exponential", "mean": 0.2},
    "network.loss": {"mean_good": 45, "mean_bad": 5},
    "faults": [{"kind": "churn", "mean_up": 200, "mean_down": 20}],
}


def measure(kind, *flags, **options):
    command = [sys.executable, Path(__file__).with_name("measure.py"), kind, json.dumps(options), *flags]
    return json.loads(subprocess.check_output(command))


def row(name, value, unit, least=None, most=None, note=""):
    met = (least is None or value >= least) and (most is None or value <= most)
    target = f"≥ {least:g}" if least is not None else "" if most is None else f"≤ {most:g}"
    print(f"{name:<52}{value:>8.3g} {unit:<9}{target:<8}{'' if met else 'MISSED':<7}{note}", flush=True)
    return met


def speed(name, preset, changes, engine, least=None):
    found = measure("run", "one-core", preset=preset, changes=changes, engine=engine, against_floor=True)
    note = f"{found['rate']:,.0f} updates/s; floor {found['floor']:,.0f}"
    return row(f"{engine}: {name}", found["ratio"], "× floor", least, note=note)


def simpy(options):
    yield speed("ring, log off", "ring", OFF, "simpy", 0.4)
    yield speed("ring, full log", "ring", {}, "simpy", 0.12)


def compiled(options):
    yield speed("ring, log off", "ring", OFF, "compiled", 15)
    yield speed("ring with delays and loss, log off", "ring", OFF | LOSSY, "compiled", 10)
    yield speed(
        "ring with a user's Momentum, log off", "ring", OFF | {"agents.algorithm": "Momentum"}, "compiled", 8
    )
    yield speed("ring with queues, jitter, bursts and churn", "ring", OFF | ROUGH, "compiled", 8)
    yield speed("ring, full log", "ring", {}, "compiled")
    if options.spambase:
        yield speed("spam, log off", "spam", OFF | {"population.file": options.spambase}, "compiled", 1.5)
    else:
        print("compiled: spam is skipped without --spambase FILE")
    _, *later = (seconds_to_start() for _ in range(6))
    yield row("compiled: a tiny run, after its first start", statistics.median(later), "s", most=3)


def seconds_to_start():
    command = [sys.executable, "-m", "swaynet.cli", "run", "ring", "--set=steps=5", "--engine=compiled"]
    # An installed package has its bytecode, and an editable one must be allowed to write it.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        subprocess.run(command, cwd=scratch, env=environment, capture_output=True, check=True)
        return time.perf_counter() - started


def scale(options):
    crowd = measure("run", preset="ring", changes={"agents.count": 10_000, "steps": 100}, engine="simpy")
    yield row("simpy: 10,000 agents, 100 steps, full log", crowd["mib"], "MiB", most=1024)
    short, long = (
        measure("run", preset="ring", changes={"steps": steps}, engine="simpy") for steps in (20_000, 200_000)
    )
    note = f"{short['mib']:.0f} and {long['mib']:.0f} MiB"
    yield row(
        "simpy: memory of a logged run ten times as long",
        long["mib"] / short["mib"],
        "×",
        most=1.1,
        note=note,
    )
    everyone = OFF | {"steps": 100, "population.sensitivity.mean": 0.002}
    fewer, more = (
        measure(
            "run",
            "one-core",
            preset="all-influence",
            changes=everyone | {"agents.count": count},
            engine="compiled",
        )
        for count in (10_000, 100_000)
    )
    yield row("compiled: 100,000 agents, all influence, 100 steps", more["mib"], "MiB", most=1024)
    yield row("compiled: cost of an update, against 10,000 agents", fewer["rate"] / more["rate"], "×", most=2)
    million = measure(
        "run", preset="ring", changes=OFF | {"agents.count": 10**6, "steps": 5}, engine="compiled"
    )
    yield row("compiled: 1,000,000 agents on a ring", million["mib"], "MiB", most=1536)
    few, many = (measure("set_delays", links=links)["seconds"] for links in (400, 4000))
    yield row(
        "set_delay: 4,000 laws against 400", many / few, "×", most=13, note=f"{few:.2f} and {many:.2f} s"
    )
    few, many = (measure("overlaps", count=count)["seconds"] for count in (300, 3000))
    yield row(
        "3,000 overlapping faults against 300", many / few, "×", most=13, note=f"{few:.2f} and {many:.2f} s"
    )


def sweep(options):
    one, two = (measure("sweep", workers=workers)["seconds"] for workers in (1, 2))
    yield row(
        "sweep: two workers against one", one / two, "×", 1.7, note=f"120 runs in {one:.1f} and {two:.1f} s"
    )


def explain(options):
    found = []
    for steps in (40_000, 400_000):  # 125 events a step
        with tempfile.TemporaryDirectory() as scratch:
            measure("run", preset="ring", changes={"steps": steps}, engine="compiled", out=scratch)
            found.append(measure("explain", folder=scratch))
    yield row("explain: 50,000,000 events", found[1]["seconds"], "s", most=60)
    yield row("explain: its memory", found[1]["mib"], "MiB", most=2048)
    yield row(
        "explain: time, against a tenth of the events",
        found[1]["seconds"] / found[0]["seconds"],
        "×",
        most=12,
    )


def check(options):
    for name, topology in (("random regular", {"kind": "random-regular", "degree": 4}), ("ring", "ring")):
        found = measure("check", changes={"agents.count": 100_000, "network.topology": topology})
        note = f"ρ {'=' if found['exact'] else '≤'} {found['rho']:.6g}"
        yield row(f"check: 100,000 agents, {name}", found["seconds"], "s", most=60, note=note)


if __name__ == "__main__":
    groups = {group.__name__: group for group in (simpy, compiled, scale, sweep, explain, check)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(groups))
    parser.add_argument("--spambase", help="the path of spambase.data")
    options = parser.parse_args()
    met = [result for name in options.groups for result in groups[name](options)]
    sys.exit(0 if all(met) else 1)
