"""Measures messages that share pipes: against SimGrid, at scale, and against the queues of the last release.

python benchmarks/transfers.py [simgrid] [scale] [release] [--against COMMIT]
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from release import RELEASE, ROOT, side_by_side, unpack
from run import LOSSY, OFF, row

import swaynet as sw

sys.path.append(str(ROOT / "tests"))
from piped import by_simgrid, has_simgrid

SIZE = 8_000_000
RANDOM = {"agents.compute_time": {"kind": "uniform", "low": 0.5, "high": 1.5}}


def agents(count, steps, topology, changes):
    keys = {"agents.count": count, "steps": steps, "network.topology": topology, "network.model_size": SIZE}
    return sw.load("ring").set(OFF | keys | changes)


def ports(count, rate, spread=0.0):
    up, down = rate * np.random.default_rng(0).uniform(1 - spread, 1 + spread, (2, count))
    return {"network.uplink": up, "network.downlink": down}


def seconds(*scenarios):
    """The median time of a whole call of `sw.run` for each, in turns, and how many messages it delivers."""
    times = [[] for _ in scenarios]
    for _ in range(8):
        counts = []
        for its, scenario in zip(times, scenarios, strict=True):
            started = time.process_time()
            counts.append(sw.run(scenario, engine="compiled").summary.messages.delivered)
            its.append(time.process_time() - started)
    return [(statistics.median(its[1:]), count) for its, count in zip(times, counts, strict=True)]


def simgrid(options):
    """SimGrid gets the same sendings, and is timed without its start and its set-up."""
    if not has_simgrid():
        print("simgrid: skipped without Debian's python3-simgrid")
        return
    cases = {
        "in lock-step": ports(100, 5 * SIZE),
        "random times, unequal ports": ports(100, 8 * SIZE, 0.4) | RANDOM,
        "the same, overloaded": ports(100, 4 * SIZE, 0.4) | RANDOM,
    }
    for name, changes in cases.items():
        scenario = agents(100, 100, {"kind": "random-regular", "degree": 4}, changes)
        logged = sw.run(scenario.set({"record.events": "all"}), engine="compiled")
        sent = logged.events.filter(event="send").group_by("sender", "receiver").agg("time").collect()
        lines = [
            {"pipes": [f"uplink of agent {one}", f"downlink of agent {other}"], "size": SIZE, "sent": times}
            for one, other, times in sent.rows()
        ]
        found = by_simgrid(dict(logged.pipes.select("name", "rate").rows()), lines, exactly=False)
        theirs = sum(map(len, found["ends"])) / found["seconds"]
        ((taken, count),) = seconds(scenario)
        note = f"{count / taken:,.0f} and {theirs:,.0f} transfers/s"
        yield row(f"against SimGrid: {name}", count / taken / theirs, "×", 10, note=note)


def scale(options):
    for name, rate, changes in (
        ("lock-step", 2.5, {}),
        ("random times", 2.5, RANDOM),
        ("90% load", 2.2, RANDOM),
    ):
        (few, few_count), (many, many_count) = seconds(
            *(
                agents(count, 200_000 // count, "ring", ports(count, rate * SIZE, 0.05) | changes)
                for count in (100, 1000)
            )
        )
        note = f"{few / few_count * 1e9:.0f} and {many / many_count * 1e9:.0f} ns"
        ratio = (many / many_count) / (few / few_count)
        yield row(f"ring, a message at 1,000 against 100: {name}", ratio, "×", most=3, note=note)
    for name, changes in (("lock-step", {}), ("random times", RANDOM)):
        free = agents(64, 100, "complete", {"agents.mode": "sync"} | changes)
        (without, _), (shared, _) = seconds(free, free.set(ports(64, 63 * SIZE)))
        note = f"{shared * 1e3:.0f} and {without * 1e3:.0f} ms"
        yield row(f"64 fully connected, with ports: {name}", shared / without, "×", most=10, note=note)


def release(options):
    cases = {
        "ring": ("ring", {}, 0.95),
        "delays and loss": ("ring", LOSSY, 0.95),
        "congested": ("congested", {}, 2 / 3),
    }
    with (
        tempfile.TemporaryDirectory() as scratch,
        side_by_side([unpack(options.against, Path(scratch)), ROOT]) as timed,
    ):
        for name, (preset, changes, least) in cases.items():
            for engine, log, steps in (
                ("compiled", OFF, 100_000),
                ("compiled", {}, 10_000),
                ("simpy", OFF, 5000),
            ):
                turns = timed([preset, changes | log | {"steps": steps}, "run", {"engine": engine}], 9)
                ratio = statistics.median(old / new for old, new in turns)
                yield row(f"speed against before: {name}, {engine}{', log' * (not log)}", ratio, "×", least)


if __name__ == "__main__":
    groups = {group.__name__: group for group in (simgrid, scale, release)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(groups))
    parser.add_argument("--against", default=RELEASE)
    options = parser.parse_args()
    met = [result for name in options.groups for result in groups[name](options)]
    sys.exit(0 if all(met) else 1)
