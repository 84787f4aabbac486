"""`sim.agents[a]`."""

import simpy

from swaynet.agents.state import DOWN
from swaynet.engine.control.session import Session
from swaynet.engine.schedulers.simpy_scheduler import SimpyScheduler
from swaynet.engine.scripting.handles.read_only import ReadOnly, ReadOnlyObject, read_only
from swaynet.primitives.structs import Floats
from swaynet.records.summary import Record
from swaynet.scenarios.lookup import find_learners


class OneAgent(ReadOnly):
    """An agent as it is whenever it is read. What it gives is read-only.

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
        self._index, self._lives = index, session.lives

    @property
    def index(self) -> int:
        """Its number, from 0."""
        return self._index

    @property
    def name(self) -> str:
        """Its name in the graph."""
        return self._model.network.graph.names[self._index]

    @property
    def theta(self) -> Floats:
        """Its decision."""
        return read_only(self._world.agents.theta[self._index].copy())

    @property
    def version(self) -> int:
        """The number of its current version."""
        return int(self._world.agents.version[self._index])

    @property
    def is_crashed(self) -> bool:
        """Whether it is down, whatever the cause."""
        return bool(self._world.agents.phase[self._index] == DOWN)

    @property
    def population(self) -> Record:
        """Its `sensitivity` and `gain`, the decision that it has `deployed`, and a Gaussian's `mean`.

        `model` shows the population's object, which all agents share.
        """
        find_learners(self._model.network.graph, self._index, "population")
        model, index, linear = self._model, self._index, self._model.population.linear_model()
        facts = Record(
            model=ReadOnlyObject(model.population),
            sensitivity=float(model.influence.sensitivity[index]),
            gain=float(model.influence.gains[index]),
            deployed=self._world.deployment.deployed[index].copy(),
            **({"mean": linear.means[index].copy()} if linear else {}),
        )
        return read_only(facts)

    @property
    def state(self) -> Record:
        """What its rule or protocol keeps for it, by name."""
        if self._lives:
            return read_only(self._lives.agents[self._index].state, "state")
        return read_only(self._world.rule_state.kept_for(self._index)[0], "state")

    @property
    def neighbour_state(self) -> dict[int, Record]:
        """What its rule keeps for each agent that it hears from or sends to.

        A name that its layout has for both is given as `sender_<name>` and `receiver_<name>`.
        """
        return read_only(self._world.rule_state.kept_for(self._index)[1], "neighbour_state")

    @property
    def process(self) -> simpy.Process:
        """The SimPy process that lives its life. A rule's never ends. Only a crash interrupts it."""
        return self._scheduler.processes[self._index]

    def __index__(self) -> int:
        return self._index

    def __repr__(self) -> str:
        return f"<Agent {self.name!r}: version {self.version:,}{', crashed' if self.is_crashed else ''}>"
