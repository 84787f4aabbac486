"""FedBuff (Nguyen et al., AISTATS 2022). With a buffer of 1 it is asynchronous SGD."""

from operator import attrgetter

from swaynet.agents.parameters import AnOptimizer, NonNegative, Positive, Whole
from swaynet.agents.protocols.agent import Life, ProtocolAgent
from swaynet.agents.protocols.local_training import LocalTraining
from swaynet.network.graph import Graph


class FedBuff(LocalTraining):
    """Buffered asynchronous averaging: clients work at their own pace, and a server steps by their changes.

    Args:
        buffer: how many changes make an outer step, which goes by their sum over this number.
        local_steps: how many updates make a change.
        staleness: a change that is τ outer steps old counts (1 + τ) to the power of minus this.
        proximal: the μ of FedProx, which adds μ(θ − the change's start) to each gradient.
        outer: the optimizer that turns the mean change into a direction, given as for `agents.optimizer`.
        outer_step: the step size along that direction.
    """

    has_server = True

    def __init__(
        self,
        buffer: Whole = 10,
        local_steps: Whole = 1,
        staleness: NonNegative = 0.5,
        proximal: NonNegative = 0.0,
        outer: AnOptimizer | None = None,
        outer_step: Positive = 1.0,
    ) -> None:
        super().__init__(local_steps, proximal, outer, outer_step)
        self.buffer, self.staleness = buffer, staleness

    def live(self, agent: ProtocolAgent) -> Life:
        return self.serve(agent) if agent.is_server else self.work(agent, agent.count)

    def serve(self, server: ProtocolAgent) -> Life:
        state = server.state
        while True:
            message = yield server.receive()
            if message.payload is not None:
                share = (1 + server.version - message.tag) ** -self.staleness
                change, buffers, held = state.get("buffer", (0, 0, 0))
                state["buffer"] = change + share * message.payload[0], buffers + message.payload[1], held + 1
                if held + 1 == self.buffer:
                    change, buffers, held = state.pop("buffer")
                    self.step_outside(server, change / held, buffers / held)
            decision = server.theta, server.buffers
            server.send(message.sender, decision, server.version, server.model_bits, replace=True)

    def work(self, agent: ProtocolAgent, server: int) -> Life:
        agent.send(server, None)
        while True:
            newest = yield agent.receive(timeout=agent.timeout)
            if newest is None:
                agent.send(server, None)
                continue
            newest = max([newest, *agent.received()], key=attrgetter("tag"))
            agent.theta, agent.buffers = newest.payload
            answer = (yield from self.train(agent, newest.payload[0])), agent.buffers
            agent.send(server, answer, newest.tag, agent.model_bits)
            del newest, answer  # or each waiting client would hold two more decisions

    def check(self, graph: Graph, steps: int | None) -> None:
        self.require_an_outer_step(graph.learners, steps, self.buffer)
