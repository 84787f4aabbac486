"""STORM (Cutkosky and Orabona, 2019): one batch, taken at two points, corrects a running gradient."""

import swaynet as sw


class Storm(sw.Rule):
    layout = sw.Layout(agent={"estimate": sw.VECTOR, "previous": sw.VECTOR})

    def __init__(self, fresh):
        self.fresh = fresh  # the share of the old estimate that each update forgets

    def update(self, agent, inbox, gradient, step_size):
        kept = 0.0 if agent.version == 0 else 1 - self.fresh
        agent.estimate = gradient + kept * (agent.estimate - agent.gradient_at(agent.previous))
        agent.previous = agent.theta
        return agent.theta + inbox.pull() - step_size * agent.estimate


population = {"mean": 10, "variance": 50, "sensitivity": 0.5, "dimension": 20}
agents = {"count": 6, "step_size": 0.01}
scenario = sw.load({"steps": 5000, "population": population, "agents": agents, "record": {"events": "off"}})
for name, rule in {"DSGD-GD": "dsgd-gd", "STORM": Storm(0.02)}.items():
    summary = sw.run(scenario.set({"agents.algorithm": rule}), engine="compiled").summary
    print(f"{name}: a gap of {summary.gap:.2f}, and a consensus error of {summary.consensus_error:.4f}.")
