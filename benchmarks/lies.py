"""Measures the defences: their speed, which attacks they stand, and a published setting on Fashion-MNIST.

python benchmarks/lies.py [speed] [table] [fashion]

The exit status is 1 if a target is missed.
"""

import gzip
import statistics
import sys
from pathlib import Path

import networkx as nx
import numpy as np
from floor import floor_rate
from rules import rate
from run import OFF, row

import swaynet as sw

FASHION = Path("/usr/share/datasets/fashion-mnist")
ATTACKS = {
    "constant": {"value": 100},
    "scale": {"factor": 10},
    "noise": {"deviation": 100},
    "sign-flip": {},
    "little": {"z": 1},
    "dissensus": {},
}
LINKS = {
    "perfect": {},
    "slow": {"network.delay": {"kind": "exponential", "mean": 5}},
    "lossy": {"network.loss": 0.6},
    "lossy, `reuse`": {"network.loss": 0.6, "agents.on_missing": "reuse"},
}


def defences(liars):
    return {
        "`clip`, radius 0.1": {"kind": "clip", "radius": 0.1},
        **{f"`{kind}`": {"kind": kind, "liars": liars} for kind in ("clip", "trim", "ios")},
        "`median`": "median",
    }


def speed():
    """25 agents of degree 4, of which one lies."""
    lie = {"kind": "lie", "agents": [0], "attack": "sign-flip"}
    base = sw.load("ring").set(OFF | {"network.topology": nx.circulant_graph(25, [1, 2]), "faults": [lie]})
    for name, defence in defences(1).items():
        scenario = base.set({"agents.defence": defence})
        rate(scenario.set({"steps": 2}))
        yield row(name, statistics.median(rate(scenario) / floor_rate() for _ in range(5)), "× floor", 4)


def table():
    """Prints the table of docs/lies.md: the honest agents' distance to their stable point, over 5 seeds."""
    print("| links | defence | no liar |", " | ".join(f"`{kind}`" for kind in ATTACKS), "| starved |")
    print("|---" * (len(ATTACKS) + 4) + "|")
    honest = {"faults": None, "record.judged": [agent for agent in range(12) if agent not in (7, 9)]}
    attacks = [honest, *({"faults.0.attack": {"kind": kind, **keys}} for kind, keys in ATTACKS.items())]
    for links, changes in LINKS.items():
        for name, defence in {"none": None, **defences(2)}.items():
            scenario, cells = sw.load("liars").set(OFF | changes | {"agents.defence": defence}), []
            for attack in attacks:
                runs = [sw.run(scenario.set(attack | {"seed": seed}), engine="compiled") for seed in range(5)]
                ends = [run.summary for run in runs]
                if any(end.status == "diverged" for end in ends):
                    cells.append("diverges")
                else:
                    off = np.mean([100 * end.error**0.5 / end.stable_point[0] for end in ends])
                    cells.append(f"{off:.0f}" if off < 1000 else "> 1000")
            starved = np.mean([end.get("starved", 0) / (10 * end["steps"]) for end in ends])
            cells.append(f"{starved:.0%}" if starved > 0.005 else "")
            print("|", " | ".join([links if defence is None else "", name, *cells]), "|")
    return []


def images(part):
    pixels, labels = (
        np.frombuffer(
            gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset
        )
        for name, offset in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return pixels.reshape(-1, 784).astype(np.float32) / 127.5 - 1, labels


def fashion():
    """The setting of Wu, Chen and Ling (2023). The targets are those of an independent NumPy loop."""
    (pixels, labels), liars = images("train"), [7, 9]
    graph = nx.complete_graph(12)
    graph.remove_edges_from((agent, agent + 6) for agent in range(6))
    classes = [0, 1, 2, 3, 4, 5, 6, 0, 7, 0, 8, 9]
    base = sw.load(
        {
            "steps": 2500,
            "population": {
                "kind": "classifier",
                "data": [(pixels[labels == label], labels[labels == label]) for label in classes],
                "test_data": images("t10k"),
                "hidden": [],
                "ridge": 0.01,
            },
            "agents": {
                "batch": 32,
                "step_size": {"a0": 0.9, "a1": 0, "power": 0.5},
                "algorithm": "diffusion",
            },
            "network": {"topology": graph},
            "faults": [{"kind": "lie", "agents": liars, "attack": "sign-flip"}],
            "record": {"events": "off", "per_decade": 1},
        }
    )
    ios = {"kind": "ios", "liars": [len(set(graph[agent]) & set(liars)) for agent in range(12)]}
    for name, defence, least, most in (("ios", ios, 0.729, 0.768), ("no defence", None, 0.56, 0.64)):
        for seed in range(3):
            initial = 6 * np.random.default_rng(seed).standard_normal((12, 7850))
            scenario = base.set({"seed": seed, "agents.initial": initial, "agents.defence": defence})
            accuracy = sw.run(scenario, engine="compiled").summary.test_accuracy
            yield row(f"{name}, seed {seed}", accuracy, "accuracy", least, most, f"and ≤ {most}")


if __name__ == "__main__":
    met = [result for group in sys.argv[1:] or ["speed", "table", "fashion"] for result in globals()[group]()]
    sys.exit(0 if all(met) else 1)
