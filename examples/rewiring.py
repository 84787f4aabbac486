"""A failure detector: a site whose messages stop is taken for dead, and its neighbours are joined."""

import swaynet as sw

scenario = sw.load(
    {
        "until": 1500,
        "population": {"mean": [4, 6, 8, 12, 14, 16, 18], "sensitivity": 0.5},
        "agents": {"count": 7, "step_size": {"a0": 10, "a1": 100}},
        "network": {"topology": "path", "spare": "all"},
        "faults": [{"kind": "crash", "agents": 3, "at": 50}],
        "record": {"events": "off", "judged": [0, 1, 2, 4, 5, 6]},
    }
)


def detector(sim, site, patience=5.0):
    while (heard := sim.on("deliver", sender=site)) in (yield heard | sim.env.timeout(patience)):
        pass
    one, other = sim.network.neighbours(site)
    sim.agents.leave(site)
    sim.network.connect(one, other)
    print(f"At time {sim.env.now:.0f}, site {site} is taken for dead, and {one} is joined to {other}.")


sim = sw.Simulation(scenario)
for site in range(1, 6):
    sim.env.process(detector(sim, site))
rewired, left_alone = sim.run(), sw.run(scenario)
print(
    f"The error is {rewired.summary.error:.3f} with the detector, and {left_alone.summary.error:.1f} without."
)
