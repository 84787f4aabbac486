"""A compiled population of your own: least squares on a table, whose targets follow what is deployed."""

import numpy as np

import swaynet as sw


class Regression(sw.Population):
    compiled = True

    def __init__(self, features, targets, agents):
        self.features, self.targets, self.agents = features, targets, agents
        self.dimension = features.shape[1]

    def sample(self, agent, shift, rng):
        """One of the agent's rows. Its target moves by what the shift predicts for it."""
        row = agent + self.agents * int(rng.random() * (len(self.targets) // self.agents))
        return self.features[row], self.targets[row] + (self.features[row] * shift).sum()

    def gradient(self, theta, sample):
        x, y = sample
        return ((x * theta).sum() - y) * x

    def scores(self, theta, gains):
        misses = self.features @ theta * (1 - gains.mean()) - self.targets
        return {"squared_error": np.mean(misses**2)}

    def stable_point(self, gains):
        """Exact while all agents have one sensitivity."""
        return np.linalg.lstsq(self.features, self.targets)[0] / (1 - gains.mean())


rng = np.random.default_rng(0)
features = rng.normal(size=(1200, 3))  # or the columns of your own table
targets = features @ [1.0, -2.0, 0.5] + 0.3 * rng.normal(size=1200)
scenario = {
    "steps": 20_000,
    "population": {"kind": "custom", "model": Regression(features, targets, 6), "sensitivity": 0.5},
    "agents": {"count": 6, "step_size": {"a0": 4, "a1": 100}},
    "network": {"topology": "ring", "loss": 0.1},
    "record": {"events": "off"},
}
summary = sw.run(scenario, engine="compiled").summary

found, exact = np.round([summary.theta_mean, summary.stable_point], 2)
print(f"The agents agree on {found}, and the stable point is {exact}.")
print(f"The squared error is {summary.squared_error:.3f}, and the noise alone makes 0.09.")
