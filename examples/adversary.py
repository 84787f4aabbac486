"""An adversary keeps one edge cut: whichever carries the largest disagreement."""

import numpy as np

import swaynet as sw

scenario = sw.load("ring").set({"steps": 5000})
sim = sw.Simulation(scenario)


def adversary():
    while True:
        theta = sim.agents.theta
        one, other = max(sim.network.edges, key=lambda edge: np.linalg.norm(theta[edge[0]] - theta[edge[1]]))
        sim.network.cut(one, other)
        sim.log("attack", disagreement=np.linalg.norm(theta[one] - theta[other]))
        yield sim.env.timeout(10.0)
        sim.network.restore(one, other)


sim.env.process(adversary())
attacked, undisturbed = sim.run().summary, sw.run(scenario).summary

print(f"The adversary dropped {attacked.messages.dropped / attacked.messages.sent:.0%} of the messages.")
print(
    f"Consensus error: {attacked.consensus_error:.2f}, against {undisturbed.consensus_error:.2f} without it."
)
