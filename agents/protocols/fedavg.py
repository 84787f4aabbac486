"""FedAvg (McMahan et al., AISTATS 2017). With its keys it is also FedProx, FedAvgM, FedAdam and DiLoCo."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from swaynet.agents.parameters import AnOptimizer, NonNegative, Positive, Whole
from swaynet.agents.protocols.agent import Life, ProtocolAgent
from swaynet.agents.protocols.local_training import LocalTraining
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError


class FedAvg(LocalTraining):
    """Federated averaging: in each round a server sends its decision, and steps by its clients' mean change.

    Args:
        local_steps: how many updates a client makes in a round.
        clients: how many are drawn for each round. By default all take part.
        quorum: how many changes end a round. By default it takes all, or what `agents.timeout` allows.
        rounds: the run ends after this many, or at `steps` or `until` if that comes first.
        proximal: the μ of FedProx, which adds μ(θ − the round's start) to each gradient.
        outer: the optimizer that turns the mean change into a direction, given as for `agents.optimizer`.
        outer_step: the step size along that direction.
    """

    has_server = True

    def __init__(
        self,
        local_steps: Whole = 1,
        clients: Whole | None = None,
        quorum: Whole | None = None,
        rounds: Whole | None = None,
        proximal: NonNegative = 0.0,
        outer: AnOptimizer | None = None,
        outer_step: Positive = 1.0,
    ) -> None:
        super().__init__(local_steps, proximal, outer, outer_step)
        self.clients, self.quorum, self.rounds = clients, quorum, rounds

    def live(self, agent: ProtocolAgent) -> Life:
        return self.serve(agent) if agent.is_server else self.work(agent)

    def serve(self, server: ProtocolAgent) -> Life:
        state = server.state
        while state.get("ended", 0) != self.rounds:
            number = state["begun"] = state.get("begun", 0) + 1
            chosen = list(server.receivers or range(server.count))  # all may be absent
            if self.clients and self.clients < len(chosen):
                chosen = sorted(server.rng.choice(chosen, self.clients, replace=False).tolist())
            server.discard()
            server.send(chosen, (server.theta, server.buffers), number, server.model_bits, replace=True)
            missing, deadline, heard = set(chosen), server.time + server.timeout, 0
            sums: tuple[Any, ...] = 0, 0, 0
            while missing and heard != self.quorum:
                message = yield server.receive(number, missing, deadline - server.time)
                if message is None:
                    break
                missing.remove(message.sender)
                sums, heard = tuple(map(sum, zip(sums, message.payload, strict=True))), heard + 1
            if heard:
                change, buffers, weight = sums
                self.step_outside(server, change / weight, buffers / heard)
            state["ended"] = state.get("ended", 0) + 1

    def work(self, agent: ProtocolAgent) -> Life:
        while True:
            newest = max([(yield agent.receive()), *agent.received()], key=attrgetter("tag"))
            agent.theta, agent.buffers = newest.payload
            answer = (yield from self.train(agent, newest.payload[0])), agent.buffers, agent.weight
            agent.send(newest.sender, answer, newest.tag, agent.model_bits)
            del newest, answer  # or each waiting client would hold two more decisions

    def report(self, agents: Sequence[ProtocolAgent]) -> Mapping[str, float]:
        return {"round": agents[-1].state.get("ended", 0), **super().report(agents)}

    def most_steps(self) -> int | None:
        return self.rounds and self.rounds * self.local_steps

    def check(self, graph: Graph, steps: int | None) -> None:
        asked = self.clients or graph.learners
        for key, given, most in (("clients", self.clients, graph.learners), ("quorum", self.quorum, asked)):
            if given and given > most:
                raise InputError(
                    f"agents.algorithm.{key}: {given:,} is more than the {most:,} clients that can take "
                    "part. Give at most that many."
                )
        self.require_an_outer_step(graph.learners, steps, self.quorum or asked)
