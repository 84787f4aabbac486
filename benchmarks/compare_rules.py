"""Every built-in rule on six kinds of link, each at its own best step size. Prints docs/rules.md's tables.

python benchmarks/compare_rules.py
"""

from typing import NamedTuple

import numpy as np

import swaynet as sw

LENGTH, TARGET = 2000, 0.01
STEP_SIZES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
TUNING_SEED, SEEDS = 100, range(5)


def choco(**compress):
    return [{"kind": "choco", "consensus_step": share, "compress": compress} for share in (0.1, 0.2, 0.5, 1)]


# Each row lists the forms of its rule among which the best is chosen.
RULES = {
    "dsgd-gd": ["dsgd-gd"],
    "lazy, every 5": [{"kind": "lazy", "every": 5}],
    "local-steps, every 5": [{"kind": "local-steps", "every": 5}],
    "tracking": ["tracking"],
    "extra": ["extra"],
    "robust-tracking": ["robust-tracking"],
    "push-sum": ["push-sum"],
    "gossip": ["gossip"],
    "choco, top-k of 2": choco(kind="top-k", k=2),
    "choco, random-k of 2": choco(kind="random-k", k=2),
    "choco, 4 levels": choco(kind="quantize", levels=4),
    "diffusion": ["diffusion"],
    "probing, radius 10": [{"kind": "probing", "radius": 10}],
    "isolated": ["isolated"],
    "blind": ["blind"],
}
LINKS = {
    "perfect": {},
    "slow": {"delay": {"kind": "exponential", "mean": 2}},
    "lossy": {"loss": 0.3},
    "lopsided": {"links": [{"receiver": [3, 4, 5], "loss": 0.6}]},
    "one-way": {"directed": True, "topology": {"edges": [[i, (i + 1) % 6] for i in range(6)] + [[0, 3]]}},
    "narrow": {"bandwidth": 256, "max_wait": 0},
}
SCENARIO = sw.load(
    {
        "until": LENGTH,
        "population": {
            "mean": np.add.outer([4, 6, 8, 12, 14, 16], np.zeros(16))
            + 4 * np.sin(np.arange(96)).reshape(6, 16),
            "variance": 25,
            "sensitivity": [0.2, 0.4, 0.6, 0.8, 1.0, 1.2],
        },
        "agents": {"count": 6, "step_size": 0.01},
        "record": {"events": "off", "per_decade": 6, "every": 125},
    }
)


class Outcome(NamedTuple):
    """The error in the last quarter as a share of the first, and the time and bits to reach the target."""

    error: float
    time: float = np.inf
    bits: float = np.inf


def outcome(scenario, seed):
    run = sw.run(scenario.set({"seed": seed}), engine="compiled")
    if run.summary.status == "diverged":
        return Outcome(np.inf)
    sought = "optimum_error" if run.summary.seeks == "optimum" else "error"
    time, bits, error = run.metrics.select("time", "bits", sought).to_numpy().T
    error = error / error[0]
    final = error[time > 0.75 * LENGTH].mean()
    if error.min() > TARGET:
        return Outcome(final)
    after = np.argmax(error <= TARGET)
    crossed = after - np.log(TARGET / error[after]) / np.log(error[after - 1] / error[after])
    return Outcome(final, *(np.interp(crossed, range(len(time)), cost) for cost in (time, bits)))


def best(forms, network):
    """For the error and for the time: the best step size on one seed, and its mean outcome on the others."""
    choices = [
        (size, SCENARIO.set({"network": network, "agents.algorithm": form, "agents.step_size": size}))
        for form in forms
        for size in STEP_SIZES
    ]
    errors, times, _ = np.array([outcome(scenario, TUNING_SEED) for _, scenario in choices]).T
    # Passing the target on the way to somewhere else does not count.
    goals, found = {"error": errors, "time": np.where(errors <= TARGET / 2, times, np.inf)}, {}
    for goal, scores in goals.items():
        size, scenario = choices[scores.argmin()]
        runs = [outcome(scenario, seed) for seed in SEEDS] if scores.min() < np.inf else [Outcome(np.inf)]
        found[goal] = size, Outcome(*np.mean(runs, axis=0))
    return found


def compare():
    return {rule: {link: best(forms, LINKS[link]) for link in LINKS} for rule, forms in RULES.items()}


def rounded(value):
    return np.format_float_positional(value, 2, fractional=False, trim="-")


def error_cell(found):
    size, mean = found["error"]
    return f"{rounded(1000 * mean.error)} ({size:g})" if mean.error < 1 else "fails"


def cost_cell(found):
    size, mean = found["time"]
    stays = mean.time < np.inf and mean.error <= TARGET
    return f"{rounded(mean.time)}, {rounded(mean.bits / 1e6)} ({size:g})" if stays else "–"


def table(results, cell):
    rows = [["rule", *LINKS], *([rule, *map(cell, row.values())] for rule, row in results.items())]
    header, *body = (f"| {' | '.join(row)} |\n" for row in rows)
    return header + "|---" * len(rows[0]) + "|\n" + "".join(body)


if __name__ == "__main__":
    compared = compare()
    print(table(compared, error_cell), table(compared, cost_cell), sep="\n", end="")
