"""Whether `robust-tracking` reaches the stable point on bad networks. Exit status 1 if a target is missed.

python benchmarks/robust_tracking.py [SPAMBASE_FILE]
"""

import sys

import networkx as nx
import numpy as np
from run import row

import swaynet as sw

QUIET = {"record.events": "off", "record.per_decade": 1}
LOPSIDED = [{"receiver": list(range(12, 25)), "loss": 0.6}]


def rough_scenario(seed, lasting_cut=False):
    """Noiseless, with any mixture of troubles. Also gives the stable point, worked out apart."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    count, directed = int(rng.integers(4, 11)), not lasting_cut and pick(False, True)
    graph = nx.gnp_random_graph(count, rng.uniform(0, 0.4), seed=seed, directed=directed)
    nx.add_cycle(graph, range(count))
    means, sensitivity = rng.normal(8, 5, (count, pick(1, 3))), rng.uniform(-0.3, 1.3, count)
    sensitivity -= max(sensitivity.mean() - 0.8, 0)
    schedule = pick(None, {"kind": "b-connected", "b": 3}, {"kind": "one-peer" if directed else "matching"})
    halves = [list(range(count // 2)), list(range(count // 2, count))]
    healed = [
        {"kind": "cut", "edges": [[1, 2]], "at": 30, "until": 400},
        {"kind": "partition", "groups": halves, "at": 100, "until": 250},
        {"kind": "crash", "agents": [3], "at": 50.5, "until": 300},
        {"kind": "churn", "mean_up": 100, "mean_down": 20, "until": 1000},
    ]
    faults = [fault for fault in healed if rng.random() < 0.4]
    faults += [{"kind": "cut", "edges": [[0, 1]], "at": rng.uniform(0, 500)}] * lasting_cut
    scenario = {
        "seed": seed,
        "steps": 100_000,
        "population": {"mean": means, "variance": 0, "sensitivity": sensitivity},
        "agents": {
            "algorithm": {"kind": "robust-tracking", "forget_after": 1000 if lasting_cut else None},
            "step_size": 0.01,
            "initial": rng.normal(0, 10, count),
            "compute_time": [
                pick(time, {"kind": "exponential", "mean": time}) for time in rng.uniform(0.5, 2, count)
            ],
        },
        "network": {
            "topology": graph,
            "directed": directed,
            "delay": pick(0.3, 4.0, {"kind": "exponential", "mean": 2}),
            "loss": pick(0, 0.3, {"mean_good": 10, "mean_bad": 3}),
            "links": [{"receiver": halves[1], "loss": pick(0, 0.6)}],
            "schedule": schedule,
        },
        "faults": faults,
    }
    return sw.load(scenario).set(QUIET), means.mean(axis=0) / (1 - sensitivity.mean())


def final_distance(seed, lasting_cut=False):
    """Of the agent that ends farthest from the stable point."""
    scenario, stable_point = rough_scenario(seed, lasting_cut)
    summary = sw.run(scenario, engine="compiled").summary
    return float(np.linalg.norm(np.array(summary.theta, float) - stable_point, axis=1).max())


def gap_exponent(steps, seeds):
    """Of the mean gap against the steps, over the last two tenfolds, with noise, delay and lopsided loss."""
    changes = {
        "steps": steps,
        "population.variance": 25,
        "agents.algorithm": "robust-tracking",
        "agents.step_size": {"a0": 40, "a1": 100},
        "network.delay": {"kind": "exponential", "mean": 1},
        "record.per_decade": 5,
    }
    scenario = sw.load("lopsided-loss").set(QUIET | changes)
    runs = [sw.run(scenario.set({"seed": seed}), engine="compiled").metrics for seed in range(seeds)]
    counts, gaps = runs[0]["steps"].to_numpy(), np.mean([run["gap"] for run in runs], axis=0)
    late = counts >= steps / 100
    return float(np.polyfit(np.log(counts[late]), np.log(gaps[late]), 1)[0])


def spambase(path):
    """Each rule at the best of its step sizes on seed 100, and then on three others."""
    changes = {"population.file": path, "population.partition": {"dirichlet": 0.3}, "network.links": LOPSIDED}
    scenario = sw.load("spam").set(QUIET | changes | {"steps": 10_000, "agents.batch": 8})

    def scores(changes, a0, seed):
        varied = changes | {"agents.step_size": {"a0": a0, "a1": 1000}, "seed": seed}
        summary = sw.run(scenario.set(varied), engine="compiled").summary
        return summary.gap, summary.error, summary.worst_accuracy

    for name, changes in {
        "dsgd-gd": {},
        "dsgd-gd with reuse": {"agents.on_missing": "reuse"},
        "robust-tracking": {"agents.algorithm": "robust-tracking"},
    }.items():
        _, a0 = min((scores(changes, a0, 100)[0], a0) for a0 in (100, 300, 1000, 3000, 10_000))
        gap, error, worst = np.array([scores(changes, a0, seed) for seed in range(3)]).T
        print(f"Spambase, {name}, a0 = {a0}: gap {gap}, error {error}, worst accuracy {worst}", flush=True)


if __name__ == "__main__":
    np.set_printoptions(precision=3)
    met = [
        row(name, max(final_distance(seed, cut) for seed in range(100)), "", most=1e-6)
        for name, cut in {"farthest in 100 scenarios": False, "the same with a lasting cut": True}.items()
    ]
    met.append(row("gap with noise: −exponent of k", -gap_exponent(100_000, 100), "", 0.85, 1.15))
    if sys.argv[1:]:
        spambase(sys.argv[1])
    sys.exit(0 if all(met) else 1)
