"""Shops agree on one price, while each shop's customers buy less as its price rises."""

import swaynet as sw


class Customers(sw.Population):
    def __init__(self, demands):
        self.demands = demands

    def sample(self, agent, shift, rng):
        """Units sold in a day. The shift is the shop's price times its (negative) sensitivity."""
        return rng.poisson(max(self.demands[agent] + shift[0], 0))

    def gradient(self, theta, sample):
        """The loss is price² − price × sales: revenue, less a penalty on high prices."""
        return 2 * theta - sample


scenario = {
    "steps": 2000,
    "population": {"kind": "custom", "model": Customers([20, 30, 40, 50]), "sensitivity": -1.5},
    "agents": {"count": 4, "step_size": {"a0": 1, "a1": 20}},
    "network": {"topology": "ring", "loss": 0.1},
}
summary = sw.run(scenario).summary

print(f"The shops agree on a price of {summary.theta_mean[0]:.1f}.")
print(f"The stable point is {summary.stable_point[0]:.1f}, {summary.stable_point_remark}.")
print(f"By hand it is 35 / (2 + 1.5) = {35 / 3.5:.1f}.")
