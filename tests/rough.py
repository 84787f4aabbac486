"""Random scenarios with one-way links, pipes, cables, bursts, the further faults and the further rules."""

import numpy as np

import swaynet as sw
from support import ENGINES, MEANS, ROOT, random_scenario

FOLDERS = ("core", "members", "faults", "network", "transfers", "rules", "optimum", "lies", "optimizers")
CASES = [case for folder in FOLDERS for case in sorted((ROOT / "tests/cases" / folder).glob("*.toml"))]
ARCS = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 0], [0, 2], [0, 3], [4, 1], [2, 1]]
COMPRESSORS = [{"kind": "top-k", "k": 1}, {"kind": "random-k", "k": 1}, {"kind": "quantize", "levels": 4}]


def rough_scenario(seed):
    rng = np.random.default_rng([seed, 1])

    def pick(*options):
        return options[rng.integers(len(options))]

    def duration():
        return pick(0.3, 1.0, {"kind": "exponential", "mean": 0.7}, {"kind": "uniform", "low": 0, "high": 2})

    def loss():
        return pick(0.3, 1.0, {"mean_good": 4, "mean_bad": 3})

    def span():
        at = pick(0, 2, 3.5)
        return pick(
            {"at": at}, {"at": at, "until": at + 4}, {"at": at, "until": at + 2.5, "every": pick(3, 6)}
        )

    directed, mode = pick(False, True), pick("async", "sync")
    schedule = pick(None, None, {"kind": "b-connected", "b": 2}, "one-peer" if directed else "matching")
    reweight = schedule is not None and pick(False, True)
    faults = [
        {"kind": "cut", "edges": [[1, 2]]},
        {"kind": "crash", "agents": pick(0, [1, 2])},
        {"kind": "churn", "agents": pick(None, [2, 3]), "mean_up": 4, "mean_down": 1.5},
        {"kind": "degrade", "receiver": [1, 3], "loss": loss(), "delay": duration()},
        {"kind": "degrade", "sender": 0, "jitter": duration(), "bandwidth": 100},
        {"kind": "slow", "agents": [0, 4], "factor": pick(0.5, 3)},
        {"kind": "shift", "agents": [1], "mean": 30, "sensitivity": 0.1},
    ]
    rules = [
        "dsgd-gd",
        "robust-tracking",
        "robust-tracking" if directed else {"kind": "robust-tracking", "forget_after": 3},
        "push-sum",
        "extra",
        "gossip" if mode == "async" else {"kind": "local-steps", "every": 2},
        {"kind": "choco", "consensus_step": 0.3, "compress": pick(*COMPRESSORS)},
    ]
    links = [
        {"sender": 2, "receiver": 3, "loss": loss(), "jitter": duration()},
        {"sender": 0, "bandwidth": 90, "dropout": pick(0.3, {"mean_up": 3, "mean_down": 2})},
    ]
    scenario = sw.load(
        {
            "seed": seed,
            **pick({"steps": 20}, {"until": 24.0}),
            "population": {
                "mean": MEANS,
                "dimension": pick(1, 3),
                "sensitivity": pick(0.4, {"default": 0.2, "agents": {"3": 0.7}}),
                "influence": pick("local", "neighbours"),
            },
            "agents": {
                "count": 6,
                "initial": {"agents": {"2": 5.0}},
                "step_size": pick(0.02, {"a0": 1, "a1": 40}),
                "compute_time": pick(1.0, duration(), {"default": 1.0, "agents": {"4": duration()}}),
                "mode": mode,
                "max_staleness": pick(None, None, 1),
                "timeout": pick(0.5, 2.0),
                "on_missing": "self" if reweight else pick("self", "reuse"),
                "reuse_for": 3.0,
                "algorithm": pick(*rules),
            },
            "network": {
                "topology": pick("ring", "exponential", {"edges": ARCS}),
                "directed": directed,
                "weights": None if reweight else pick(None, "uniform", 0.1),
                "delay": pick(0.0, duration()),
                "jitter": pick(None, duration()),
                "loss": pick(0, 0.2, {"mean_good": 6, "mean_bad": 2}),
                "retries": pick(None, {"count": 2, "after": 0.25}),
                "dropout": pick(0, 0, 0.15),
                "model_size": pick(None, 100),
                "bandwidth": pick(None, 80, 400),
                "uplink": pick(None, None, 500, {"agents": {"0": 150}}),
                "max_wait": pick(None, 0, 1.0),
                "schedule": schedule,
                "reweight": reweight,
                "links": [link for link in links if rng.random() < 0.4],
            },
            "faults": [fault | span() for fault in faults if rng.random() < 0.3],
        }
    )
    cables = [{"ends": list(ends), "delay": duration()} for ends in ("AB", "BC", "CD", "DA", "AC")]
    underlay = {"cables": cables, "bandwidth": pick(None, 600), "place": list("ABCDAC")}
    underlay = pick(None, None, underlay, underlay | {"reroute_after": pick(0, 1.5)})
    on_cables = [
        {"kind": "cut", **pick({"cables": [["A", "B"]]}, {"nodes": "C"})},
        {"kind": "churn", "cables": "all", "mean_up": 6, "mean_down": 2, "together": pick(False, True)},
        {
            "kind": "degrade",
            "cables": [["C", "B"]],
            "bandwidth": pick(0, 90),
            "delay": duration(),
            "loss": 0.3,
        },
    ]
    further = [
        {"kind": "churn", "edges": [[1, 2], [0, 1]], "mean_up": 4, "mean_down": 2},
        {"kind": "degrade", "agents": [1, 2], pick("uplink", "downlink"): pick(0, 120)},
        *(on_cables if underlay else ()),
    ]
    faults = [*scenario.get("faults"), *(fault | span() for fault in further if rng.random() < 0.25)]
    return scenario.set(
        {"network.underlay": underlay, "network.downlink": pick(None, None, 450), "faults": faults}
    )


def outcomes(stride, seeds):
    """Of some cases and some random scenarios, on both engines."""
    scenarios = [
        *CASES[::stride],
        *(make(seed) for seed in range(seeds) for make in (rough_scenario, random_scenario)),
    ]
    summaries = (sw.run(scenario, engine=engine).summary for scenario in scenarios for engine in ENGINES)
    return [[summary.messages, summary.time, summary.theta] for summary in summaries]
