"""The base class of protocols."""

from collections.abc import Mapping, Sequence
from typing import Any

from swaynet.agents.parameters import Parametrised
from swaynet.agents.protocols.agent import Life, ProtocolAgent
from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.layout import Layout
from swaynet.agents.rules.views import Agent, Inbox, Outbox
from swaynet.network.graph import Graph
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


class Protocol(Parametrised):
    """An agent's whole life, as a SimPy process.

    Subclass it with a `live`, and give an instance as `agents.algorithm`. Its constructor's arguments, and
    any other public number or text, are scenario keys. One instance serves all agents. It runs as Python,
    on the SimPy engine.

    >>> import numpy as np, swaynet as sw
    >>> class Averaging(sw.Protocol):
    ...     def live(self, agent):
    ...         while True:
    ...             agent.step((yield agent.compute()))
    ...             agent.send(agent.receivers, agent.theta)
    ...             heard = [message.payload for message in agent.received()]
    ...             agent.theta = np.mean([agent.theta, *heard], axis=0)
    >>> sw.run(sw.load("ring").set({"steps": 10, "agents.algorithm": Averaging()})).summary.updates
    250
    """

    has_server: bool = False
    """True adds an agent named `server`, whose edges to all the others take the place of the topology's."""
    outer: Any = None
    """The optimizer of `agent.outer_direction`, given as for `agents.optimizer`. By default plain SGD."""

    def live(self, agent: ProtocolAgent) -> Life:
        """Lives the life of an `agent`, and yields what it waits for. After a crash it starts anew."""
        raise NotImplementedError("a protocol needs live(self, agent)")

    def report(self, agents: Sequence[ProtocolAgent]) -> Mapping[str, float]:
        """Returns numbers by name for the metrics, the summary and sweeps. It may read all the `agents`."""
        return {}

    def warnings(self, agents: Sequence[ProtocolAgent]) -> Sequence[str]:
        """Returns what the run should say first of how it went, from the `agents` as they are at its end."""
        return ()

    # The rest is no part of the public interface.

    def most_steps(self) -> int | None:
        """Returns how many steps an agent makes at most, if the protocol ends by itself."""
        return None

    def check(self, graph: Graph, steps: int | None) -> None:
        """Refuses a scenario in which it cannot work."""


@short_route
class NoRule(Rule):
    """Stands in for the rule where there is a protocol. It has the usual aim, and is never called."""

    layout = Layout(message={})

    def send(self, agent: Agent, outbox: Outbox) -> None:
        pass

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> Floats:
        return agent.theta
