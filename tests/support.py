"""What the tests share. The references here use NumPy and NetworkX alone, and no code of the engine."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import swaynet as sw

ROOT = Path(__file__).parents[1]
ENGINES = ["simpy", "compiled"]
both_engines = pytest.mark.parametrize("engine", ENGINES)
EVENT_ORDER = ["tick", "event", "agent", "sender", "receiver", "version", "sent_at"]
MEANS = [4.0, 6.0, 8.0, 12.0, 14.0, 16.0]
SENSITIVITIES = [0.2, 0.4, 0.6, 0.8, 1.0, 1.2]


def public_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is not beside the repository")
    return path


def descendants(kind):
    return [found for child in kind.__subclasses__() for found in (child, *descendants(child))]


def small(changes=None):
    """Six unlike agents on a ring, without noise."""
    return sw.load(
        {
            "steps": 30,
            "population": {"mean": MEANS, "variance": 0, "sensitivity": SENSITIVITIES},
            "agents": {"count": 6, "step_size": 0.1},
        }
    ).set(changes or {})


def alike(changes=None):
    """For any number of agents."""
    return small({"population.mean": 10, "population.sensitivity": 0.5}).set(changes or {})


def fast(scenario, changes=None, **options):
    return sw.run(sw.load(scenario).set(changes or {}), engine="compiled", **options)


def theta(run):
    return np.array(run.summary.theta, float)


def events(run, name=None):
    log = run.events.collect()
    return log if name is None else log.filter(event=name)


def metropolis(graph, count):
    weights = np.zeros((count, count))
    for one, other in graph.edges:
        weights[one, other] = weights[other, one] = 1 / (1 + max(graph.degree[one], graph.degree[other]))
    return weights + np.diag(1 - weights.sum(axis=1))


def recursion(weights, means, shift, initial, step_sizes):
    """Θ ← WΘ − γ(Θ − means − shift·Θ), the paper's scheme without noise."""
    current = np.array(initial, float)
    for gamma in step_sizes:
        current = weights @ current - gamma * (current - means - shift @ current)
    return current


def random_setting(rng):
    """A noiseless scenario on a random graph, with the arrays that describe it."""
    count, dimension = int(rng.integers(2, 9)), int(rng.integers(1, 4))
    graph = nx.gnp_random_graph(count, rng.uniform(0.3, 0.9), seed=int(rng.integers(1000)))
    means, initial = rng.normal(5, 3, (2, count, dimension))
    sensitivity = rng.uniform(-0.3, 1.1, count)
    scenario = sw.load(
        {
            "steps": 25,
            "population": {"mean": means, "variance": 0, "sensitivity": sensitivity},
            "agents": {"initial": initial, "step_size": {"a0": 2, "a1": 15}},
            "network": {"topology": graph},
        }
    )
    return scenario, graph, means, sensitivity, initial, 2 / (15 + np.arange(1, 26))


def random_scenario(seed):
    """Any mixture of features that a file can hold."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    def duration():
        return pick(
            0.5,
            1.0,
            2.0,
            {"kind": "exponential", "mean": 1.0},
            {"kind": "uniform", "low": 0.2, "high": 2},
            {"kind": "lognormal", "median": 1, "sigma": 0.6},
            {"kind": "pareto", "minimum": 0.5, "shape": 2.5},
            {"kind": "empirical", "values": [0.5, 1, 3]},
        )

    mode = pick("async", "async", "sync")
    schedule = pick(
        None,
        None,
        {"kind": "b-connected", "b": 3},
        {"kind": "matching"},
        {"kind": "periodic", "slots": [[[0, 1], [2, 3]], [], [[1, 2], [3, 4], [4, 5]]]},
    )
    reweight = schedule is not None and pick(False, True)
    faults = [
        {"kind": "cut", "edges": [[1, 2]], "at": 3, "until": 9},
        {"kind": "partition", "groups": [[0, 1], [2, 3, 4]], "at": 6.5, "until": pick(12, None)},
        *(
            [{"kind": "crash", "agents": [pick(0, 3), 4], "at": 4, "until": pick(8, 10.5, None)}]
            * (mode == "async")
        ),
    ]
    population = pick(
        {"mean": MEANS, "variance": 2.0, "dimension": pick(1, 3)},
        {"mean": 3.0, "variance": 1.0},
        {
            "kind": "leaf",
            "dimension": 4,
            "rows": 12,
            "intercept": pick(False, True),
            "response": pick("raise", "lower"),
        },
    )
    population |= {
        "sensitivity": {"mean": 0.3, "spread": 0.5},
        "influence": pick("local", "all", "neighbours", {"matrix": rng.uniform(0, 0.3, (6, 6))}),
        "memory": pick(0, 0, 0.6),
    }
    return sw.load(
        {
            "seed": seed,
            **pick({"steps": 25}, {"until": 24.0}, {"steps": 20, "until": 21.5}),
            "population": population,
            "agents": {
                "count": 6,
                "initial": rng.normal(size=6),
                "step_size": pick(0.05, {"a0": 1, "a1": 10}, {"a0": 1, "a1": 10, "clock": "time"}),
                "batch": pick(1, 4),
                "compute_time": pick(1.0, duration(), [duration() for _ in range(6)]),
                "mode": mode,
                "max_staleness": pick(None, None, 0, 2),
                "timeout": pick(0.5, 1.0, 3.0),
                "on_missing": "self" if reweight else pick("self", "reuse"),
                "reuse_for": pick(2.0, 50.0),
                "algorithm": pick(
                    "dsgd-gd",
                    "dsgd-gd",
                    "tracking",
                    "isolated",
                    "blind",
                    {"kind": "lazy", "every": 3},
                    {"kind": "local-steps", "every": 2},
                ),
            },
            "network": {
                "topology": pick("ring", "path", "complete"),
                "weights": "metropolis"
                if reweight
                else pick("metropolis", "lazy-metropolis", "max-degree", 0.1),
                "delay": pick(0.0, duration(), duration()),
                "loss": pick(0, 0.25),
                "dropout": pick(0, 0.2, {"mean_up": 4, "mean_down": 3}),
                "schedule": schedule,
                "reweight": reweight,
                "links": pick([], [{"sender": 2, "receiver": 3, "loss": 0.7, "delay": duration()}]),
            },
            "faults": [fault for fault in faults if rng.random() < 0.4],
        }
    )


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def start_command(*arguments, **options):
    command = [sys.executable, "-m", "swaynet.cli", *map(str, arguments)]
    # A shell's background job ignores Ctrl-C, and its children inherit that unless it has a handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
