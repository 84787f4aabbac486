"""`sim.agents[a]`."""

import copy
from typing import Any

import simpy

from swaynet.agents.rules.base import layout_of
from swaynet.agents.state import DOWN
from swaynet.engine.control.session import Session
from swaynet.engine.schedulers.simpy_scheduler import SimpyScheduler
from swaynet.primitives.structs import Floats
from swaynet.records.summary import Record


class OneAgent:
    """An agent as it is whenever it is read. What it gives is a copy, and changing that changes nothing.

    It can stand for its index in any call.

    >>> import swaynet as sw
    >>> sim = sw.Simulation(sw.load("ring").set({"population.sensitivity": 0.5}))
    >>> agent = sim.agents[3]
    >>> sim.advance(5)
    >>> agent.version, agent.population.sensitivity, agent.process.is_alive
    (5, 0.5, True)
    """

    def __init__(self, session: Session, index: int) -> None:
        assert isinstance(session.scheduler, SimpyScheduler)
        self._model, self._world, self._scheduler = session.model, session.world, session.scheduler
        self._index = index

    @property
    def index(self) -> int:
        return self._index

    @property
    def name(self) -> str:
        return self._model.network.graph.names[self._index]

    @property
    def theta(self) -> Floats:
        """Its decision."""
        return self._world.agents.theta[self._index].copy()

    @property
    def version(self) -> int:
        return int(self._world.agents.version[self._index])

    @property
    def is_crashed(self) -> bool:
        return bool(self._world.agents.phase[self._index] == DOWN)

    @property
    def population(self) -> Record:
        """Its `sensitivity` and `gain`, the decision that it has `deployed`, and a Gaussian's `mean`.

        `model` is the population's object itself, which all agents share.
        """
        model, index, linear = self._model, self._index, self._model.population.linear_model()
        return Record(
            model=model.population,
            sensitivity=float(model.influence.sensitivity[index]),
            gain=float(model.influence.gains[index]),
            deployed=self._world.deployment.deployed[index].copy(),
            **({"mean": linear.means[index].copy()} if linear else {}),
        )

    @property
    def state(self) -> Record:
        """What its rule keeps for it, by name."""
        if self._world.desk is None:
            return Record(copy.deepcopy(self._undeclared().state))
        return self._fields("agent", self._index)

    @property
    def neighbour_state(self) -> dict[int, Record]:
        """What its rule keeps for each agent that it hears from or sends to.

        A name that its layout has for both is given as `sender_<name>` and `receiver_<name>`.
        """
        if self._world.desk is None:
            return {
                peer: Record(kept) for peer, kept in copy.deepcopy(self._undeclared().neighbour_state).items()
            }
        graph, index, layout = self._model.network.graph, self._index, layout_of(self._model.agents.rule)
        inwards = graph.arc_of_inbox[graph.first_inbox[index] : graph.first_inbox[index + 1]]
        outwards, shared = (
            range(graph.first[index], graph.first[index + 1]),
            layout.sender.keys() & layout.receiver,
        )
        kept: dict[int, Record] = {}
        for role, arcs in (("sender", inwards), ("receiver", outwards)):
            for arc in arcs:
                fields = kept.setdefault(int(getattr(graph, role)[arc]), Record())
                for name, value in self._fields(role, arc).items():
                    fields[f"{role}_{name}" if name in shared else name] = value
        return kept

    @property
    def process(self) -> simpy.Process:
        """The SimPy process that lives its life. It never ends, and only `sim.agents.crash` interrupts it."""
        return self._scheduler.processes[self._index]

    def __index__(self) -> int:
        return self._index

    def __repr__(self) -> str:
        return f"<Agent {self.name!r}: version {self.version:,}{', crashed' if self.is_crashed else ''}>"

    def _fields(self, holder: str, row: int) -> Record:
        names = getattr(layout_of(self._model.agents.rule), holder)
        return Record(
            {name: copy.copy(getattr(self._world.desk.table, f"{holder}_{name}")[row]) for name in names}
        )

    def _undeclared(self) -> Any:
        parts = self._scheduler.python_parts
        assert parts is not None and parts.undeclared is not None
        return parts.undeclared.agent(self._index)
