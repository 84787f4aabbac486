"""Delay against dropout on the ring, with 20 seeds. Run it again, and it does only what is missing."""

import swaynet as sw

study = sw.sweep(
    sw.load("ring").set({"steps": 10_000, "network.delay": {"kind": "exponential", "mean": 1}}),
    vary={"network.delay.mean": [0, 1, 4], "network.dropout": [0, 0.2, 0.5]},
    seeds=20,
    out="runs/delay-dropout",
    goal="gap<=100",
)

print("delay  dropout  consensus error  gap (95% interval)")
for cell in sw.analysis.cell_means(study).iter_rows(named=True):
    delay, dropout = (cell[key] for key in study.keys)
    gap = f"{cell['gap']:.3g} ({cell['gap_low']:.3g} to {cell['gap_high']:.3g})"
    print(f"{delay:5} {dropout:8} {cell['consensus_error']:16.3g}  {gap}")
print("The report is", sw.report(study, "runs/delay-dropout.html"))
