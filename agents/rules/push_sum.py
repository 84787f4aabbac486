"""Stochastic gradient-push with running sums, after Spiridonoff, Olshevsky and Paschalidis (2020).

The mass m = (x, y) starts as (θ, 1). A message carries M, all that the agent has ever handed to each of its
o receivers, and R_j is the newest M used from sender j:

    m ← m − γ (g, 0) + Σ_j (M_j − R_j)        θ ← x / y        m ← m / (1 + o)        M ← M + m

Each update takes its own γ, where they sum the steps since the last. The step in θ is γ / y, so it is huge
when losses have drained y.
"""

from types import SimpleNamespace

from swaynet.agents.rules.base import Rule, broadcast
from swaynet.agents.rules.layout import NUMBER, VECTOR, Layout
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox, Outbox
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats

_SUMS = {"x_sum": VECTOR, "y_sum": NUMBER}


@short_route
class PushSum(Rule):
    """Push-sum: hands out shares of the decision and of a weight, and divides the one by the other.

    It ignores `network.weights`, and a message has d + 1 numbers. Its step is the step size over its weight,
    which long silences drain: the metrics have `least_weight`, which starts at 1.
    """

    layout = Layout(agent={"x": VECTOR, "y": NUMBER, "last_y": NUMBER, **_SUMS}, sender=_SUMS, message=_SUMS)
    needs = (Need.STRONGLY_CONNECTED, Need.LINKS_RETURN, Need.EQUAL_SPEEDS, Need.SAME_MEMBERS)
    catches_up = derives_theta = True

    def start(self, agent: Agent) -> None:
        agent.x, agent.y, agent.last_y = agent.theta, 1.0, 1.0

    @broadcast
    def send(self, agent: Agent, outbox: Outbox) -> None:
        for message in outbox:
            message.x_sum, message.y_sum = agent.x_sum, agent.y_sum

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        theta, x, y, shares = agent.theta, agent.x, agent.y, 1 + len(agent.receivers)
        for message in inbox:
            for k in range(len(x)):
                x[k] += message.x_sum[k] - message.link.x_sum[k]
            y += message.y_sum - message.link.y_sum
            message.link.x_sum, message.link.y_sum = message.x_sum, message.y_sum
        for k in range(len(x)):
            x[k] -= step_size * gradient[k]
            theta[k], x[k] = x[k] / y, x[k] / shares
            agent.x_sum[k] += x[k]
        agent.last_y, agent.y = y, y / shares
        agent.y_sum += agent.y
        return theta

    def report(self, agents: SimpleNamespace) -> dict[str, float]:
        return {"least_weight": agents.last_y.min()}
