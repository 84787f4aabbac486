"""Measures `weakest`: its search against trying everything, its interval against the truth, and its time.

python benchmarks/outages.py [least] [interval] [backbone] [--graph Geant2012.gml]
"""

import argparse
import itertools
import math
import statistics
import sys
import tempfile
import time

import networkx as nx
import numpy as np
from run import row

import swaynet as sw

UP_TO, LASTING, START = 3, 20, 40
NETWORKS, STUDIES = 30, 200


def random_network(number, connectivity):
    """Every other one also has agents that fail, and the others have a moment to choose."""
    rng = np.random.default_rng(number)
    count, edges = int(rng.integers(7, 10)), int(rng.integers(3, 6)) + connectivity
    graphs = (nx.gnm_random_graph(count, count + edges, int(rng.integers(1e9))) for _ in itertools.count())
    graph = next(one for one in graphs if nx.edge_connectivity(one) >= connectivity)
    scenario = {
        "seed": number,
        "until": 120,
        "population": {"mean": rng.normal(10, 4, count), "variance": 1, "sensitivity": 0.3},
        "agents": {
            "count": count,
            "step_size": {"a0": 12, "a1": 60},
            "compute_time": rng.uniform(0.8, 1.2, count),
        },
        "network": {"topology": graph, "delay": 0.2, "loss": 0.05},
    }
    parts = [("edges", [str(one), str(other)]) for one, other in graph.edges]
    parts += [("agents", str(agent)) for agent in graph] * (number % 2)
    return sw.load(scenario), parts, [START] if number % 2 else np.linspace(START, 80, 9).tolist()


def faults(parts, at):
    return [
        {"kind": "cut" if kind == "edges" else "crash", kind: [name], "at": at, "lasting": LASTING}
        for kind, name in parts
    ]


def peak(scenario, metric, sets, moments):
    """Returns the worst that any of these sets does at any of these moments."""
    failures = [faults(one, at) for one in sets for at in moments]
    return sw.sweep(scenario, {"faults": failures}, during=(START, None)).results[metric].max()


def least(options):
    """The goal lies at random between the worst of all smaller sets, and what some set of one size does."""
    found_least, shares, needless, sizes = 0, [], 0, []
    for number in range(NETWORKS):
        size, metric = 1 + number // 2 % UP_TO, ("worst_gap", "error")[number // 6 % 2]
        scenario, parts, moments = random_network(number, size)
        worst = [peak(scenario, metric, [()], moments[:1])]
        for tried in range(1, size + 1):
            some = moments if tried < size else [moments[number // 2 % len(moments)]]
            worst.append(max(worst[-1], peak(scenario, metric, itertools.combinations(parts, tried), some)))
        size = max(size for size in range(1, len(worst)) if worst[size] > worst[size - 1])
        bound = float(np.random.default_rng(number).uniform(*worst[size - 1 : size + 1]))
        ask = {"at": (moments[0], moments[-1]) if moments[1:] else START, "goal": f"{metric}<={bound}"}
        found = sw.weakest(scenario, [kind for kind, _ in parts], 1, up_to=UP_TO, lasting=LASTING, **ask)
        asked = found.confirmed[-1]
        own = list(zip(asked.kinds, asked.failed, strict=True)) * asked.breaks_goal
        if own:
            fewer = peak(scenario, metric, itertools.combinations(own, len(own) - 1), moments)
            needless += not fewer <= bound < peak(scenario, metric, [own], [asked.at])
        found_least += len(own) == size
        shares.append(found.runs / (len(moments) * sum(math.comb(len(parts), k + 1) for k in range(UP_TO))))
        sizes.append(size)
        print(f"  {len(parts)} parts, least {size}: found {len(own)} in {found.runs} runs, {shares[-1]:.0%}")
    note = f"the least has 1, 2 and 3 parts in {', '.join(str(sizes.count(size)) for size in (1, 2, 3))}"
    yield row("networks in which it finds the least size", found_least, "", 27, note=note)
    cheap = sum(share <= 0.2 for share in shares)
    yield row(
        "those searched with at most a fifth of the runs",
        cheap,
        "",
        27,
        note=f"median {statistics.median(shares):.0%}, most {max(shares):.0%}",
    )
    yield row("reported sets that do not break, or have a needless part", needless, "", most=0)


def interval(options):
    """On a ring of alike agents every edge has the same harm, which 2,000 seeds give."""
    ring = sw.load(
        {
            "until": 60,
            "population": {"mean": 10, "variance": 25, "sensitivity": 0.5},
            "agents": {"count": 6, "step_size": 0.1},
        }
    )
    ask = {"at": 30, "lasting": 10, "metric": "worst_gap"}
    cut = [{"kind": "cut", "edges": [[0, 1]], "at": 30, "lasting": 10}]
    rows = {"record.during": [30], "record.after": [30, 40], "seed": 10**7}
    both = sw.sweep(ring.set(rows), {"faults": [[], cut]}, 2000).metrics.filter(why="grid")
    calm, failed = (part["worst_gap"].to_numpy().reshape(2000, -1) for part in both.partition_by("faults"))
    truth = (failed - calm).max(axis=1).mean()
    studies = [sw.weakest(ring.set({"seed": 100 * number}), workers=1, **ask) for number in range(STUDIES)]
    for name, entries, least in (
        ("fresh", [one.confirmed[0] for one in studies], 0.9),
        ("choosing", [one.ranking[0] for one in studies], None),
    ):
        note = f"truth {truth:.3f}, mean answer {np.mean([one.harm for one in entries]):.3f}"
        yield row(
            f"intervals that hold the true harm, on {name} seeds",
            np.mean([one.low <= truth <= one.high for one in entries]),
            "",
            least,
            note=note,
        )


def backbone(options):
    if not options.graph:
        return print("backbone is skipped without --graph")
    scenario = sw.load(
        {
            "until": "10min",
            "population": {
                "mean": np.random.default_rng(0).normal(10, 3, 40),
                "variance": 1,
                "sensitivity": 0.3,
            },
            "agents": {"compute_time": "100ms", "step_size": 0.01},
            "network": {"topology": {"file": options.graph}, "delay": "10ms", "loss": 0.01},
        }
    )
    sw.sweep(scenario, seeds=8)
    started = time.perf_counter()
    sw.sweep(scenario, seeds=500)
    plain = 4 * (time.perf_counter() - started)
    for name, bound in (("a pair breaks it", 40), ("nothing breaks it", 400)):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            found = sw.weakest(
                scenario,
                ["edges", "agents"],
                out=folder,
                up_to=2,
                at=(60, 480),
                lasting=60,
                goal=f"worst_gap<={bound}",
            )
            seconds = time.perf_counter() - started
        yield row(
            f"40 sites, where {name}: × 2,000 plain runs",
            seconds / plain,
            "×",
            most=1,
            note=f"{found.runs:,} runs in {seconds:.0f} s",
        )


if __name__ == "__main__":
    groups = {group.__name__: group for group in (least, interval, backbone)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(groups))
    parser.add_argument("--graph")
    options = parser.parse_args()
    met = [result for name in options.groups for result in groups[name](options)]
    sys.exit(0 if all(met) else 1)
