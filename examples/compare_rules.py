"""Every built-in rule on perfect, slow and lossy links. It prints the table in docs/rules.md."""

import swaynet as sw

RULES = {
    "dsgd-gd": "dsgd-gd",
    "lazy, every 10": {"kind": "lazy", "every": 10},
    "local-steps, every 10": {"kind": "local-steps", "every": 10},
    "tracking": "tracking",
    "isolated": "isolated",
    "blind": "blind",
}
LINKS = {"perfect": {}, "slow": {"delay": {"kind": "exponential", "mean": 2}}, "lossy": {"loss": 0.3}}

# Six unlike agents with a constant step, whose stable point is 33.3.
scenario = sw.load("lopsided-loss").set({"agents.step_size": 0.01, "population.variance": 1, "steps": 20_000})
study = sw.sweep(scenario, {"agents.algorithm": RULES.values(), "network": LINKS.values()}, seeds=20)


def gap(cell):
    if cell["diverged"]:
        return f"{cell['diverged']} of {cell['runs']} diverge"
    return f"{cell['gap']:.3g} ± {cell['gap_high'] - cell['gap']:.2g}"


print("| rule | messages |", " | ".join(f"gap on {name} links" for name in LINKS), "|")
print("|---" * (2 + len(LINKS)) + "|")
by_rule = sw.analysis.cell_means(study, ["gap", "sent"]).partition_by("agents.algorithm")
for name, cells in zip(RULES, by_rule, strict=True):
    sent = "–" if cells["sent"][0] is None else f"{cells['sent'][0]:,.0f}"
    print(f"| {name} | {sent} |", " | ".join(map(gap, cells.iter_rows(named=True))), "|")
