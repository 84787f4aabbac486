"""A ring splits in two. Each half heads for a point of its own, and they agree again once it heals."""

import swaynet as sw

split = {"kind": "partition", "groups": [[0, 1, 2], [3, 4, 5]], "at": 2000, "until": 3000}
scenario = sw.load("lopsided-loss").set({"network.links": None, "steps": 8000, "faults": [split]})
sim = sw.Simulation(scenario)

for time, moment in ((2000, "before the split"), (3000, "as it heals"), (8000, "at the end")):
    sim.advance(time)
    theta = sim.agents.theta[:, 0]
    print(f"{moment:17} one half {theta[:3].mean():7.2f}   the other {theta[3:].mean():7.2f}")

run = sim.run()
print(f"The stable point is {run.summary.stable_point[0]:.2f}.")
print(sw.analysis.outages(run))
