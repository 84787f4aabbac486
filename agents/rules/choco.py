"""CHOCO-SGD (Koloskova, Stich and Jaggi, 2019), which sends compressed changes to a public copy x̂ of θ.

At each sending, q = Q(θ − x̂) and x̂ ← x̂ + q. An update adds every q that it uses to its copy x̂_j, and then

    θ ← θ + η Σ_j w_ij (x̂_j − x̂) − γ g

over all its senders. One q that goes missing leaves a copy wrong for good.
"""

from swaynet.agents.parameters import Share
from swaynet.agents.rules.base import Rule, broadcast
from swaynet.agents.rules.compressors import Quantize, RandomK, TopK
from swaynet.agents.rules.layout import VECTOR, Layout, Reads
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox, Outbox
from swaynet.network.description import BITS_PER_NUMBER
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


@short_route
class Choco(Rule):
    """CHOCO-SGD: sends compressed changes to a copy of the decision that the receivers keep.

    It uses every message, however late in `async`, and reuses none.

    Args:
        consensus_step: scales the mixing. The harder the compression, the smaller it must be.
        compress: a table whose kind is `top-k`, `random-k` or `quantize`.
    """

    layout = Layout(
        agent={"public": VECTOR, "change": VECTOR, "sizes": VECTOR},
        sender={"public": VECTOR},
        reads=Reads.EVERY,
    )
    needs = (Need.EVERY_MESSAGE, Need.BALANCED_WEIGHTS, Need.EQUAL_STEP_SIZES)

    def __init__(self, consensus_step: Share, compress: TopK | RandomK | Quantize) -> None:
        self.consensus_step, self.compress = consensus_step, compress

    def usual_bits(self, dimension: int, precision: int = BITS_PER_NUMBER) -> int:
        return self.compress.bits(dimension, precision)

    @broadcast
    def send(self, agent: Agent, outbox: Outbox) -> None:
        change = agent.change
        for k in range(len(change)):
            change[k] = agent.theta[k] - agent.public[k]
        self.compress.apply(change, agent.sizes, agent.rng)
        for k in range(len(change)):
            agent.public[k] += change[k]
        for message in outbox:
            message.payload = change

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        theta = agent.theta
        for k in range(len(theta)):
            for message in inbox:
                message.link.public[k] += message.payload[k]
            pull = 0.0
            for sender in agent.senders:
                pull += sender.weight * (sender.public[k] - agent.public[k])
            theta[k] = theta[k] + self.consensus_step * pull - step_size * gradient[k]
        return theta
