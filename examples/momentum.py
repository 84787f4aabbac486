import swaynet as sw


class Momentum(sw.Rule):
    """A compiled rule of your own: v ← βv + g, then θ ← θ + Σ w (x − θ) − γv."""

    layout = sw.Layout(agent={"velocity": sw.VECTOR})

    def __init__(self, beta):
        self.beta = beta

    def update(self, agent, inbox, gradient, step_size):
        agent.velocity = self.beta * agent.velocity + gradient
        return agent.theta + inbox.pull() - step_size * agent.velocity


if __name__ == "__main__":
    scenario = sw.load("ring").set({"steps": 2000, "agents.algorithm": Momentum(0)})
    study = sw.sweep(scenario, {"agents.algorithm.beta": [0, 0.5, 0.8]}, seeds=3, workers=1)
    print(sw.analysis.cell_means(study, ["gap"]))
