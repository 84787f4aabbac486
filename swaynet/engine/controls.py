"""What a script can read and change in a simulation. An integer is an agent's index, a string its name."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError

from swaynet.agents.state import DOWN
from swaynet.engine.session import Session
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import in_python_types, refusal
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.scenarios.building.lookup import find_agent, find_arcs
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.schema.validation import Probability, as_input_error
from swaynet.scenarios.schema.values import Duration, duration_of

AgentRef = int | str
Agents = AgentRef | Iterable[AgentRef] | Iterable[bool] | None
Method = TypeVar("Method", bound=Callable[..., None])
_CHANGES: set[str] = set()
_DURATION: TypeAdapter[Any] = TypeAdapter(Duration)
_PROBABILITY: TypeAdapter[float] = TypeAdapter(Probability)


def _change(call: str) -> Callable[[Method], Method]:
    """Marks a method that changes the run, and that a stored run may name."""
    _CHANGES.add(call)

    def guarded(method: Method) -> Method:
        @functools.wraps(method)
        def changing(self: Any, *arguments: Any, **options: Any) -> None:
            with self._session.open_to(call):
                method(self, *arguments, **options)

        return cast(Method, changing)

    return guarded


class _Part:
    def __init__(self, session: Session) -> None:
        self._session, self._world, self._graph = session, session.world, session.model.network.graph

    def _agents(self, agents: Any, call: str) -> list[int]:
        return chosen_agents(self._graph, agents, call)

    def _agent(self, agent: Any, call: str) -> int:
        return one_agent(self._graph, agent, call)

    def _changed(self, call: str, *arguments: Any) -> None:
        """The arguments are plain data with which the same call makes the same change."""
        self._session.note_change(call, list(arguments))


class NetworkControls(_Part):
    """`sim.network`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._cut: set[int] = set()

    @property
    def edges(self) -> list[tuple[int, int]]:
        return [(low, high) for low, high in self._graph.edges.tolist()]

    def neighbours(self, agent: AgentRef) -> list[int]:
        return self._graph.neighbours(self._agent(agent, "network.neighbours")).tolist()

    def is_cut(self, one: AgentRef, other: AgentRef) -> bool:
        return bool(self._world.links.cuts[self._arc(one, other, "network.is_cut")])

    @_change("network.cut")
    def cut(self, one: AgentRef, other: AgentRef) -> None:
        """Cuts both directions. Messages that are under way still arrive."""
        arc = self._arc(one, other, "network.cut")
        arcs = self._both_ways(arc) - self._cut
        self._cut |= arcs
        self._session.faults.hold_arcs(sorted(arcs), 1)
        self._changed("network.cut", *self._ends(arc))

    @_change("network.restore")
    def restore(self, one: AgentRef, other: AgentRef) -> None:
        """Ends the script's cut. One from the scenario's faults holds until its own end."""
        arc = self._arc(one, other, "network.restore")
        arcs = self._both_ways(arc) & self._cut
        self._cut -= arcs
        self._session.faults.hold_arcs(sorted(arcs), -1)
        self._changed("network.restore", *self._ends(arc))

    @_change("network.set_delay")
    def set_delay(self, sender: AgentRef, receiver: AgentRef, delay: float | dict[str, Any]) -> None:
        """For one direction, from its next message on. `delay` is a duration, as in a scenario."""
        arc, duration = (
            self._arc(sender, receiver, "network.set_delay"),
            _checked(_DURATION, delay, "network.set_delay"),
        )
        self._session.faults.conditions.set_base(Setting.DELAY, arc, duration_of(duration))
        self._note("delay", arc, delay)

    @_change("network.set_loss")
    def set_loss(self, sender: AgentRef, receiver: AgentRef, loss: float) -> None:
        """For one direction, from its next message on."""
        arc = self._arc(sender, receiver, "network.set_loss")
        self._session.faults.conditions.set_base(
            Setting.LOSS, arc, _checked(_PROBABILITY, loss, "network.set_loss")
        )
        self._note("loss", arc, loss)

    def _arc(self, sender: AgentRef, receiver: AgentRef, call: str) -> int:
        self._agent(sender, call), self._agent(receiver, call)
        return int(find_arcs(self._graph, [(in_python_types(sender), in_python_types(receiver))], call)[0])

    def _both_ways(self, arc: int) -> set[int]:
        return set(self._graph.whole_edges(np.array([arc])).tolist())

    def _ends(self, arc: int) -> tuple[int, int]:
        return int(self._graph.sender[arc]), int(self._graph.receiver[arc])

    def _note(self, name: str, arc: int, value: Any) -> None:
        self._session.log.add(self._world.now, f"set_{name}", *self._ends(arc), {name: value})
        self._changed(f"network.set_{name}", *self._ends(arc), in_python_types(value))


class AgentControls(_Part):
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
        return bool(self._world.agents.phase[self._agent(agent, "agents.is_crashed")] == DOWN)

    @_change("agents.crash")
    def crash(self, agents: Agents) -> None:
        if self._session.model.agents.sync and self._session.model.agents.timeout is None:
            raise InputError("agents.crash: in sync the others would wait for ever. Set agents.timeout.")
        chosen = self._agents(agents, "agents.crash")
        if self._session.acting_agent in chosen:
            raise InputError(
                "agents.crash: an agent cannot crash in its own update. Do it from a SimPy process."
            )
        crashing = set(chosen) - self._crashed
        self._crashed |= crashing
        self._session.faults.hold_agents(sorted(crashing), 1)
        self._changed("agents.crash", chosen)

    @_change("agents.revive")
    def revive(self, agents: Agents) -> None:
        """Ends the script's crash. One from the scenario's faults holds until its own end."""
        chosen = self._agents(agents, "agents.revive")
        reviving = set(chosen) & self._crashed
        self._crashed -= reviving
        self._session.faults.hold_agents(sorted(reviving), -1)
        self._changed("agents.revive", chosen)


class PopulationControls(_Part):
    """`sim.population`. After a change, the gap is measured to the new stable point."""

    @_change("population.set_mean")
    def set_mean(self, agents: Agents, mean: ArrayLike) -> None:
        """`agents` may be None, for all of them. `mean` is a number or a vector."""
        population = self._session.model.population.linear_model()
        if population is None:
            raise InputError(
                "population.set_mean: only a gaussian population has a mean. Use set_sensitivity."
            )
        self._assign("mean", population.means, agents, mean)

    @_change("population.set_sensitivity")
    def set_sensitivity(self, agents: Agents, sensitivity: float) -> None:
        """`agents` may be None, for all of them."""
        self._assign("sensitivity", self._session.model.influence.sensitivity, agents, sensitivity)

    def _assign(self, name: str, values: np.ndarray, agents: Any, value: Any) -> None:
        call = f"population.set_{name}"
        chosen = self._agents(agents, call)
        try:
            checked = np.broadcast_to(np.asarray_chkfinite(value, float), values.shape[1:])
        except (TypeError, ValueError, OverflowError):
            vector = f", or {values.shape[1]} of them" if values[0].size > 1 else ""
            raise InputError(f"{call}: got {value!r}. Give a finite number{vector}.") from None
        self._session.faults.conditions.set_base(Setting(name), chosen, checked)
        for agent in chosen:
            self._session.log.add(self._world.now, f"set_{name}", agent, details={name: value})
        self._changed(call, None if agents is None else chosen, checked.tolist())


class Controls:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.network = NetworkControls(session)
        self.agents = AgentControls(session)
        self.population = PopulationControls(session)

    @_change("stop")
    def stop(self, reason: str) -> None:
        self._session.log.add(self._session.world.now, "stop", details={"because": reason})
        self._session.note_change("stop", [reason])
        self._session.stop(reason)

    def by_name(self, call: str) -> Callable[..., None]:
        if call not in _CHANGES:
            raise InputError(
                f"changes.parquet: {call!r} is not a change that this swaynet knows. Upgrade it."
            )
        return operator.attrgetter(call)(self)


def one_agent(graph: Graph, agent: Any, call: str) -> int:
    plain = in_python_types(agent)
    if isinstance(plain, bool) or not isinstance(plain, int | str):
        raise refusal(agent, call, "an agent's index or name")
    return find_agent(graph.names, graph.index_of, plain, call)


def chosen_agents(graph: Graph, agents: Any, call: str) -> list[int]:
    """One agent, several, a mask with True or False for each, or None for all."""
    if agents is None:
        return list(range(graph.count))
    plain = in_python_types(agents)
    listed = (
        [*map(in_python_types, plain)]
        if isinstance(plain, Iterable) and not isinstance(plain, str)
        else [plain]
    )
    if not any(isinstance(agent, bool) for agent in listed):
        return [one_agent(graph, agent, call) for agent in listed]
    if len(listed) != graph.count or not all(isinstance(flag, bool) for flag in listed):
        raise refusal(
            agents, call, f"indices, names, or a mask with True or False for all {graph.count} agents"
        )
    return np.flatnonzero(listed).tolist()


def _checked(adapter: TypeAdapter[Any], value: Any, call: str) -> Any:
    try:
        return adapter.validate_python(in_python_types(value))
    except ValidationError as error:
        raise as_input_error(error, call) from None
