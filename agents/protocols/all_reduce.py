"""The ring all-reduce (Patarasuk and Yuan, 2009): central SGD, or with local steps DiLoCo, with no server."""

from collections.abc import Mapping, Sequence

import numpy as np

from swaynet.agents.parameters import AnOptimizer, NonNegative, Positive, Whole
from swaynet.agents.protocols.agent import Life, ProtocolAgent
from swaynet.agents.protocols.local_training import LocalTraining
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError


class AllReduce(LocalTraining):
    """All average their changes round the ring of indices. It has no timeout, so a lost message stalls it.

    Args:
        local_steps: how many updates each agent makes in a round.
        proximal: the μ of FedProx, which adds μ(θ − the round's start) to each gradient.
        outer: the optimizer that turns the mean change into a direction, given as for `agents.optimizer`.
        outer_step: the step size along that direction.
    """

    def __init__(
        self,
        local_steps: Whole = 1,
        proximal: NonNegative = 0.0,
        outer: AnOptimizer | None = None,
        outer_step: Positive = 1.0,
    ) -> None:
        super().__init__(local_steps, proximal, outer, outer_step)

    def live(self, agent: ProtocolAgent) -> Life:
        count, index, state = agent.count, agent.index, agent.state
        if "start" in state:  # a crash has broken off its local steps
            agent.theta = state["start"]
        while True:
            start = state["start"] = agent.theta
            change = yield from self.train(agent, start)
            parts = np.array_split(np.concatenate([change, agent.buffers]), count)
            first = state.get("outer_steps", 0) * 2 * (count - 1)
            # In the first half each part is summed on its way round, and in the second the sums go round.
            for hop in range(2 * (count - 1)):
                agent.send(
                    (index + 1) % count, parts[(index - hop) % count], first + hop, agent.model_bits / count
                )
                message = yield agent.receive(first + hop, (index - 1) % count)
                place = (index - hop - 1) % count
                parts[place] = message.payload + parts[place] if hop < count - 1 else message.payload
            mean, agent.theta = np.concatenate(parts) / count, start
            self.step_outside(agent, mean[: len(start)].astype(start.dtype), mean[len(start) :])

    def report(self, agents: Sequence[ProtocolAgent]) -> Mapping[str, float]:
        return {"round": min(agent.state.get("outer_steps", 0) for agent in agents), **super().report(agents)}

    def check(self, graph: Graph, steps: int | None) -> None:
        agents = np.arange(graph.count if graph.count > 1 else 0)
        for agent in agents[graph.arcs(agents, np.roll(agents, -1)) < 0][:1]:
            raise InputError(
                f"network.topology: all-reduce passes its messages from each agent to the next, and no edge "
                f'leads from {graph.names[agent]} to {graph.names[(agent + 1) % graph.count]}. Use a "ring".'
            )
        if steps is not None and steps % self.local_steps:
            raise InputError(
                f"steps: {steps:,} is no multiple of local_steps = {self.local_steps:,}, so the last round "
                f"of all-reduce would never end. Give {steps + -steps % self.local_steps:,}."
            )
