"""`sim.agents`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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
    chosen_learners,
    one_agent,
)
from swaynet.engine.scripting.handles.one_agent import OneAgent
from swaynet.engine.scripting.handles.read_only import read_only
from swaynet.primitives.arguments import as_choice, refusal
from swaynet.primitives.divergence import DIVERGENCE
from swaynet.primitives.durations import Durations
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Ints
from swaynet.primitives.ticks import NEVER, ONE_TICK
from swaynet.scenarios.checks.consistency import refuse_setting_theta
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.faults.absent import STARTS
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
        self._gone: set[int] = set()

    def __getitem__(self, agent: AgentRef) -> OneAgent:
        return OneAgent(self._session, one_agent(self._graph, agent, "agents[…]"))

    def __len__(self) -> int:
        return self._graph.count

    def __iter__(self) -> Iterator[OneAgent]:
        return (OneAgent(self._session, agent) for agent in range(len(self)))

    @property
    def names(self) -> list[str]:
        """The agents' names, by index."""
        return read_only(list(self._graph.names), "names")

    @property
    def theta(self) -> FloatRows:
        """The decisions as they are now, with a row for each agent. To change one, use `set_theta`."""
        return read_only(self._world.agents.theta.copy())

    @property
    def versions(self) -> Ints:
        """The number of each agent's current version."""
        return read_only(self._world.agents.version.copy())

    def is_crashed(self, agent: AgentRef) -> bool:
        """Tells whether `agent` is down now, whatever the cause."""
        return bool(self._world.agents.phase[one_agent(self._graph, agent, "agents.is_crashed")] == DOWN)

    @change("agents.crash")
    def crash(self, agents: Agents) -> None:
        """Stops these `agents`. Each loses its current step."""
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

    @change("agents.leave")
    def leave(self, agents: Agents) -> None:
        """Takes these `agents` out of the network. Unlike a crash, that is known, and weights follow."""
        self._admit_absence("agents.leave")
        chosen = self._at_rest(agents, "agents.leave")
        leaving, self._gone = set(chosen) - self._gone, self._gone | set(chosen)
        self._session.faults.members.hold_agents(np.array(sorted(leaving), np.int64), 1, STARTS[0])
        self._changed("agents.leave", chosen)

    @change("agents.join")
    def join(self, agents: Agents, start: str = "own") -> None:
        """Brings back `agents` that left, with the `start` "own" or "neighbours", as after an absence."""
        start, chosen = (
            as_choice(start, "agents.join", STARTS),
            chosen_agents(self._graph, agents, "agents.join"),
        )
        self._admit_absence("agents.join", start == "neighbours")
        joining, self._gone = set(chosen) & self._gone, self._gone - set(chosen)
        self._session.faults.members.hold_agents(np.array(sorted(joining), np.int64), -1, start)
        self._changed("agents.join", chosen, start)

    @change("agents.set_theta")
    def set_theta(self, agents: Agents, theta: ArrayLike) -> None:
        """Sets the decision of these `agents` to `theta`, a number or a vector."""
        call, dimension = "agents.set_theta", self._session.model.dimension
        refuse_setting_theta(self._session.model, call)
        chosen = self._at_rest(agents, call)
        try:
            value = np.broadcast_to(np.asarray(theta, float), dimension)
        except (TypeError, ValueError, OverflowError):
            value = np.full(1, np.nan)
        if not np.abs(value).max() <= DIVERGENCE:
            raise refusal(theta, call, f"a number up to 1e12 in size, or a vector of {dimension:,}")
        for agent in chosen:
            self._session.faults.members.set_theta(agent, value)
            self._session.log.add(self._world.now, "set_theta", agent)
        self._session.measures.decisions_changed()
        self._changed(call, chosen, value)

    def _at_rest(self, agents: Agents, call: str) -> list[int]:
        chosen = chosen_agents(self._graph, agents, call)
        if self._session.acting_agent in chosen:
            raise InputError(f"{call}: an agent cannot do that in its own update. Do it from a process.")
        return chosen

    @change("agents.set_compute_time")
    def set_compute_time(self, agents: Agents, compute_time: float | dict[str, Any]) -> None:
        """Sets the `compute_time` of these `agents`, a duration as in a scenario, from their next step on."""
        call = "agents.set_compute_time"
        chosen, duration = (
            chosen_learners(self._graph, agents, call),
            duration_of(checked(DURATION, compute_time, call)),
        )
        trial = Durations(1)
        trial.assign(0, duration)
        if trial.means[0] <= ONE_TICK and self._session.model.steps is None:
            raise InputError(f"{call}: the run would hardly get nearer to until. Give a time above 0.")
        self._set_for_agents(Setting.COMPUTE_TIME, chosen, duration, compute_time)
        self._changed(call, None if agents is None else chosen, compute_time)
