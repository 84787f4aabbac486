"""What a script can read and change in a simulation. An integer is an agent's index, a string its name."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError

from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.state import DOWN
from swaynet.engine.session import Session
from swaynet.primitives.durations import DurationTable
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.scenarios.building.lookup import find_agents, find_arcs
from swaynet.scenarios.schema.validation import Probability, as_input_error
from swaynet.scenarios.schema.values import Duration, duration_of

AgentRef = int | str
_DURATION: TypeAdapter[Any] = TypeAdapter(Duration)
_PROBABILITY: TypeAdapter[float] = TypeAdapter(Probability)


class _Controls:
    def __init__(self, session: Session) -> None:
        self._session, self._world, self._graph = session, session.world, session.model.network.graph

    def _agents(self, agents: Any, call: str) -> list[int]:
        self._require_running(call)
        return (
            list(range(self._graph.count))
            if agents is None
            else find_agents(self._graph, agents, call).tolist()
        )

    def _require_running(self, call: str) -> None:
        if self._session.has_ended:
            raise InputError(f"{call}: the run has ended and is stored. Make changes before its end.")


class NetworkControls(_Controls):
    """`sim.network`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._cut: set[int] = set()

    @property
    def edges(self) -> list[tuple[int, int]]:
        return [(low, high) for low, high in self._graph.edges.tolist()]

    def neighbours(self, agent: AgentRef) -> list[int]:
        return self._graph.neighbours(find_agents(self._graph, agent, "network.neighbours")[0]).tolist()

    def is_cut(self, one: AgentRef, other: AgentRef) -> bool:
        return bool(self._world.links.cuts[find_arcs(self._graph, [(one, other)], "network.is_cut")[0]])

    def cut(self, one: AgentRef, other: AgentRef) -> None:
        """Cuts both directions. Messages that are under way still arrive."""
        arcs = self._both_ways(one, other, "network.cut") - self._cut
        self._cut |= arcs
        self._session.faults.hold_arcs(sorted(arcs), 1)

    def restore(self, one: AgentRef, other: AgentRef) -> None:
        """Ends the script's cut. One from the scenario's faults holds until its own end."""
        arcs = self._both_ways(one, other, "network.restore") & self._cut
        self._cut -= arcs
        self._session.faults.hold_arcs(sorted(arcs), -1)

    def set_delay(self, sender: AgentRef, receiver: AgentRef, delay: float | dict[str, Any]) -> None:
        """For one direction, from its next message on. `delay` is a duration, as in a scenario."""
        arc, delays = self._arc(sender, receiver, "network.set_delay"), self._session.model.network.delays
        delays.assign(arc, duration_of(_checked(_DURATION, delay, "network.set_delay")))
        self._world.links.delays = DurationTable.of(delays)
        self._note("set_delay", arc, delay=delay)

    def set_loss(self, sender: AgentRef, receiver: AgentRef, loss: float) -> None:
        """For one direction, from its next message on."""
        arc = self._arc(sender, receiver, "network.set_loss")
        self._world.links.loss[arc] = _checked(_PROBABILITY, loss, "network.set_loss")
        self._note("set_loss", arc, loss=loss)

    def _arc(self, sender: AgentRef, receiver: AgentRef, call: str) -> int:
        self._require_running(call)
        return int(find_arcs(self._graph, [(sender, receiver)], call)[0])

    def _both_ways(self, one: AgentRef, other: AgentRef, call: str) -> set[int]:
        arc = self._arc(one, other, call)
        return {arc, int(self._graph.reverse[arc])}

    def _note(self, event: str, arc: int, **details: Any) -> None:
        self._session.log.add(
            self._world.now, event, self._graph.sender[arc], self._graph.receiver[arc], details
        )


class AgentControls(_Controls):
    """`sim.agents`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._crashed: set[int] = set()

    @property
    def names(self) -> list[str]:
        return list(self._graph.names)

    @property
    def theta(self) -> FloatRows:
        """A copy of the decisions, with a row for each agent."""
        return self._world.agents.theta.copy()

    @property
    def versions(self) -> Ints:
        return self._world.agents.version.copy()

    def is_crashed(self, agent: AgentRef) -> bool:
        return bool(self._world.agents.phase[find_agents(self._graph, agent, "agents.is_crashed")[0]] == DOWN)

    def crash(self, agents: AgentRef | list[AgentRef]) -> None:
        if self._session.model.agents.sync:
            raise InputError(
                'agents.crash: a crash needs agents.mode = "async". In sync, cut the agent\'s edges.'
            )
        crashing = set(self._agents(agents, "agents.crash")) - self._crashed
        self._crashed |= crashing
        self._session.faults.hold_agents(sorted(crashing), 1)

    def revive(self, agents: AgentRef | list[AgentRef]) -> None:
        """Ends the script's crash. One from the scenario's faults holds until its own end."""
        reviving = set(self._agents(agents, "agents.revive")) & self._crashed
        self._crashed -= reviving
        self._session.faults.hold_agents(sorted(reviving), -1)


class PopulationControls(_Controls):
    """`sim.population`. After a change, the gap is measured to the new stable point."""

    def set_mean(self, agents: AgentRef | list[AgentRef] | None, mean: ArrayLike) -> None:
        """`agents` may be None, for all of them. `mean` is a number or a vector."""
        population = self._session.model.population
        if not isinstance(population, Gaussian):
            raise InputError(
                "population.set_mean: only a gaussian population has a mean. Use set_sensitivity."
            )
        self._assign("mean", population.means, agents, mean)

    def set_sensitivity(self, agents: AgentRef | list[AgentRef] | None, sensitivity: float) -> None:
        """`agents` may be None, for all of them."""
        self._assign("sensitivity", self._session.model.influence.sensitivity, agents, sensitivity)

    def _assign(self, name: str, values: np.ndarray, agents: Any, value: Any) -> None:
        """The kernels read this same array."""
        call = f"population.set_{name}"
        chosen = self._agents(agents, call)
        try:
            checked = np.broadcast_to(np.asarray_chkfinite(value, float), values.shape[1:])
        except (TypeError, ValueError):
            vector = f", or {values.shape[1]} of them" if values[0].size > 1 else ""
            raise InputError(f"{call}: got {value!r}. Give a finite number{vector}.") from None
        values[chosen] = checked
        self._session.measures.populations_changed()
        for agent in chosen:
            self._session.log.add(self._world.now, f"set_{name}", agent, details={name: value})


def _checked(adapter: TypeAdapter[Any], value: Any, call: str) -> Any:
    try:
        return adapter.validate_python(value.item() if isinstance(value, np.generic) else value)
    except ValidationError as error:
        raise as_input_error(error, call) from None
