"""AD-PSGD (Lian, Zhang, Zhang and Liu, ICML 2018), with messages in place of its atomic average."""

from swaynet.agents.protocols.agent import Life, ProtocolAgent
from swaynet.agents.protocols.base import Protocol
from swaynet.agents.protocols.messages import Message
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError


class AdPsgd(Protocol):
    """After computing, an agent averages with one random neighbour, who answers even while it computes.

    Both move by the same half difference, so their sum stays as it is, unless the answer is lost.
    """

    def live(self, agent: ProtocolAgent) -> Life:
        agent.start(self.answer(agent))
        while True:
            gradient = yield agent.compute()
            for late in agent.received("answer"):
                self.follow(agent, late)
            if neighbours := agent.receivers:
                other = neighbours[agent.rng.integers(len(neighbours))]
                agent.send(other, (agent.theta, agent.buffers), "offer", agent.model_bits)
                if answer := (yield agent.receive("answer", other, agent.timeout)):
                    self.follow(agent, answer)
            agent.step(agent.weight * gradient)

    def answer(self, agent: ProtocolAgent) -> Life:
        while True:
            offer = yield agent.receive("offer")
            theta, buffers = offer.payload
            half = (theta - agent.theta) / 2
            agent.theta, agent.buffers = agent.theta + half, (agent.buffers + buffers) / 2
            agent.send(offer.sender, (half, agent.buffers), "answer", agent.model_bits)

    def follow(self, agent: ProtocolAgent, answer: Message) -> None:
        half, agent.buffers = answer.payload
        agent.theta = agent.theta - half

    def check(self, graph: Graph, steps: int | None) -> None:
        if (graph.reverse < 0).any():
            raise InputError(
                "network.directed: ad-psgd needs an answer over each link, and some are one-way. Use an "
                "undirected graph."
            )
