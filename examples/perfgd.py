"""Like PerfGD (Izzo, Ying and Zou, 2021): learn how demand follows the price, and count that in."""

import swaynet as sw


class PerfGd(sw.Rule):
    """For one good without a ridge, where the gradient is minus the demand."""

    layout = sw.Layout(agent=dict.fromkeys(("price", "demand", "spread", "together"), sw.NUMBER))
    seeks = "optimum"

    def update(self, agent, inbox, gradient, step_size):
        price, demand, seen = agent.theta[0], -gradient[0], agent.version + 1
        news = price - agent.price  # a running regression of the demand on the price
        agent.price += news / seen
        agent.demand += (demand - agent.demand) / seen
        agent.spread += news * (price - agent.price)
        agent.together += news * (demand - agent.demand)
        reaction = agent.together / agent.spread if seen > 100 else 0.0
        return agent.theta + inbox.pull() + step_size * (demand + reaction * price)


for name, rule in {"DSGD-GD": "dsgd-gd", "PerfGD": PerfGd()}.items():
    summary = sw.run(sw.load("pricing").set({"agents.algorithm": rule}), engine="compiled").summary
    print(f"{name} ends at a price of {summary.theta_mean[0]:.2f}, and earns {-summary.risk:.2f}.")
print(f"The optimum is {summary.optimum[0]:.2f}, and earns {-summary.risk_at_optimum:.2f}.")
