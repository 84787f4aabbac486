"""A rule of your own: DSGD-GD with momentum, beside the plain rule under the same noise and losses."""

import swaynet as sw


class Momentum(sw.Rule):
    """v ← βv + g, then θ ← θ + Σ w (x − θ) − γv"""

    def __init__(self, beta):
        self.beta = beta

    def start(self, agent):
        agent.state["velocity"] = 0.0

    def update(self, agent, inbox, gradient, step_size):
        velocity = agent.state["velocity"] = self.beta * agent.state["velocity"] + gradient
        pull = sum(message.weight * (message.payload - agent.theta) for message in inbox)
        return agent.theta + pull - step_size * velocity


scenario = sw.load("ring").set({"agents.count": 8, "steps": 1000, "network.loss": 0.1})
study = sw.sweep(scenario, {"agents.algorithm": ["dsgd-gd", Momentum(0.5), Momentum(0.8)]}, seeds=3)

for rule, difference in sw.analysis.paired_differences(study).select("agents.algorithm", "gap").rows():
    print(f"{rule}: the gap differs from dsgd-gd's by {difference:,.0f}")
