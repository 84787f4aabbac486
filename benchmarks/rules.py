"""Measures the further rules against the floor, and how soon a process with a rule of your own starts.

python benchmarks/rules.py [speed] [start]

The exit status is 1 if a target is missed.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from floor import floor_rate
from run import OFF, row

import swaynet as sw


def choco(**compress):
    return {"kind": "choco", "consensus_step": 0.5, "compress": compress}


TARGETS = {
    "dsgd-gd, for comparison": ("dsgd-gd", None),
    "robust-tracking": ("robust-tracking", 10),
    "robust-tracking with forget_after": ({"kind": "robust-tracking", "forget_after": 20}, 10),
    "diffusion": ("diffusion", 10),
    "probing": ({"kind": "probing", "radius": 1}, 10),
    "push-sum": ("push-sum", 6),
    "extra": ("extra", 6),
    "gossip": ("gossip", 6),
    "choco, top-k": (choco(kind="top-k", k=1), 6),
    "choco, random-k": (choco(kind="random-k", k=1), 6),
    "choco, quantize": (choco(kind="quantize", levels=4), 6),
}

TINY_RUN = """
import runpy, sys
import swaynet as sw
rule = runpy.run_path(sys.argv[1])["Momentum"](0.5) if sys.argv[1:] else "dsgd-gd"
sw.run(sw.load("ring").set({"steps": 5, "agents.algorithm": rule}), engine="compiled")
"""


def rate(scenario):
    started = time.perf_counter()
    summary = sw.run(scenario, engine="compiled").summary
    assert summary.status == "finished"
    return summary.updates / (time.perf_counter() - started)


def measure(name, algorithm, least):
    scenario = sw.load("ring").set(OFF | {"agents.algorithm": algorithm})
    rate(scenario.set({"steps": 2}))
    pairs = [(rate(scenario), floor_rate()) for _ in range(5)]
    note = "{:,.0f} updates/s; floor {:,.0f}".format(*map(statistics.median, zip(*pairs, strict=True)))
    return row(name, statistics.median(ours / floor for ours, floor in pairs), "× floor", least, note=note)


def speed():
    return [measure(name, *target) for name, target in TARGETS.items()]


def start():
    """Whole processes in turns. The first pair fills the cache, and does not count."""

    def seconds(*example):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", TINY_RUN, *example], check=True)
        return time.perf_counter() - started

    _, *pairs = ((seconds(), seconds(Path(__file__).parents[1] / "examples/momentum.py")) for _ in range(8))
    note = "{:.2f} s built-in, {:.2f} s your own".format(*map(statistics.median, zip(*pairs, strict=True)))
    ratio = statistics.median(own / built_in for built_in, own in pairs)
    return [row("a second process with a rule of your own", ratio, "× time", most=1.3, note=note)]


if __name__ == "__main__":
    met = [result for group in sys.argv[1:] or ["speed", "start"] for result in globals()[group]()]
    sys.exit(0 if all(met) else 1)
