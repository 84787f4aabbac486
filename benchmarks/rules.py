"""Measures the further rules on the compiled ring, against the floor. Exit status 1 if a target is missed.

python benchmarks/rules.py
"""

import statistics
import sys
import time

from floor import floor_rate
from run import OFF, row

import swaynet as sw


def choco(**compress):
    return {"kind": "choco", "consensus_step": 0.5, "compress": compress}


TARGETS = {
    "dsgd-gd, for comparison": ("dsgd-gd", None),
    "robust-tracking": ("robust-tracking", 10),
    "robust-tracking with forget_after": ({"kind": "robust-tracking", "forget_after": 20}, 10),
    "push-sum": ("push-sum", 6),
    "extra": ("extra", 6),
    "gossip": ("gossip", 6),
    "choco, top-k": (choco(kind="top-k", k=1), 6),
    "choco, random-k": (choco(kind="random-k", k=1), 6),
    "choco, quantize": (choco(kind="quantize", levels=4), 6),
}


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


if __name__ == "__main__":
    met = [measure(name, *target) for name, target in TARGETS.items()]
    sys.exit(0 if all(met) else 1)
