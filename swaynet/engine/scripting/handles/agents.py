"""`sim.agents`."""

from collections.abc import Iterator
from typing import Any

from swaynet.agents.state import DOWN
from swaynet.engine.control.session import Session
from swaynet.engine.scripting.handles.base import (
    DURATION,
    AgentRef,
    Agents,
    Handle,
    change,
    checked,
    chosen_agents,
    one_agent,
)
from swaynet.engine.scripting.handles.one_agent import OneAgent
from swaynet.primitives.durations import Durations
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.primitives.ticks import NEVER, ONE_TICK
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.schema.values import duration_of


class AgentControls(Handle):
    """Reads and changes the agents. `sim.agents[a]` is one of them.

    `agents` is one agent, several, a mask with True or False for each, or None for all.

    >>> import swaynet as sw
    >>> sim = sw.Simulation(sw.load("ring").set({"agents.count": 3}))
    >>> sim.agents.set_compute_time(0, 2.0)
    >>> sim.agents.crash([False, False, True])
    >>> sim.advance(6)
    >>> sim.agents.versions.tolist()
    [3, 6, 0]
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._crashed: set[int] = set()

    def __getitem__(self, agent: AgentRef) -> OneAgent:
        return OneAgent(self._session, one_agent(self._graph, agent, "agents[…]"))

    def __len__(self) -> int:
        return self._graph.count

    def __iter__(self) -> Iterator[OneAgent]:
        return (OneAgent(self._session, agent) for agent in range(len(self)))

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
        return bool(self._world.agents.phase[one_agent(self._graph, agent, "agents.is_crashed")] == DOWN)

    @change("agents.crash")
    def crash(self, agents: Agents) -> None:
        """Stops these `agents`. Each loses the step that it has in hand."""
        if self._session.model.agents.sync and self._world.agents.timeout == NEVER:
            raise InputError("agents.crash: in sync the others would wait for ever. Set agents.timeout.")
        chosen = chosen_agents(self._graph, agents, "agents.crash")
        if self._session.acting_agent in chosen:
            raise InputError("agents.crash: an agent cannot crash in its own update. Do it from a process.")
        crashing = set(chosen) - self._crashed
        self._crashed |= crashing
        self._session.faults.hold_agents(sorted(crashing), 1)
        self._changed("agents.crash", chosen)

    @change("agents.revive")
    def revive(self, agents: Agents) -> None:
        """Ends the script's crash of these `agents`. One from the scenario holds until its own end."""
        chosen = chosen_agents(self._graph, agents, "agents.revive")
        reviving = set(chosen) & self._crashed
        self._crashed -= reviving
        self._session.faults.hold_agents(sorted(reviving), -1)
        self._changed("agents.revive", chosen)

    @change("agents.set_compute_time")
    def set_compute_time(self, agents: Agents, compute_time: float | dict[str, Any]) -> None:
        """Sets the `compute_time` of these `agents`, a duration as in a scenario, from their next step on."""
        call = "agents.set_compute_time"
        chosen, duration = (
            chosen_agents(self._graph, agents, call),
            duration_of(checked(DURATION, compute_time, call)),
        )
        trial = Durations(1)
        trial.assign(0, duration)
        if trial.means[0] <= ONE_TICK and self._session.model.steps is None:
            raise InputError(f"{call}: the run would hardly get nearer to until. Give a time above 0.")
        self._set_for_agents(Setting.COMPUTE_TIME, chosen, duration, compute_time)
        self._changed(call, None if agents is None else chosen, compute_time)
