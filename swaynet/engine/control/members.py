"""Who and what is present. An absence is known to all, so weights, waits, shifts and metrics follow."""

from collections.abc import Callable, Iterable

import numpy as np

from swaynet.agents.mailboxes import awaits, strike_off
from swaynet.agents.state import DOWN, STARTING, WAITING
from swaynet.engine.core.world import World
from swaynet.engine.schedulers.base import Scheduler
from swaynet.network.messages import NONE, release
from swaynet.network.transmission import CUT
from swaynet.network.weights import present_weights
from swaynet.primitives.divergence import has_run_away
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import NEVER
from swaynet.records.log import EventLog
from swaynet.scenarios.model import Model


class Members:
    """Counts what holds each edge and agent absent. `hold_down` stops and starts agents."""

    def __init__(
        self,
        model: Model,
        world: World,
        scheduler: Scheduler,
        log: EventLog,
        hold_down: Callable[[Iterable[int], int, bool], None],
        on_new_populations: Callable[[], None],
    ) -> None:
        self._model, self._world, self._scheduler, self._log = model, world, scheduler, log
        self._graph, self._hold_down, self._on_new_populations = (
            model.network.graph,
            hold_down,
            on_new_populations,
        )
        self._arc_holds = np.zeros(self._graph.arc_count, np.int64)
        self._agent_holds = np.zeros(model.count, np.int64)
        if model.network.is_spare is not None:
            self._arc_holds += model.network.is_spare
            self._follow()

    def hold_edges(self, arcs: Ints, change: int) -> None:
        """Takes arcs away, with a `change` of 1, or lets go of them, with −1."""
        self._arc_holds[arcs] += change
        switched = arcs[self._arc_holds[arcs] == (change > 0)]
        for arc in switched.tolist():
            ends = self._graph.sender[arc], self._graph.receiver[arc]
            self._log.add(self._world.now, "disconnect" if change > 0 else "connect", *ends)
        if self._model.network.is_spare is not None and change < 0:
            self._model.network.is_spare[switched] = False
        self._admit(self._reweigh(self._follow()))

    def hold_agents(self, agents: Ints, change: int, start: str, lasts: bool = True) -> None:
        """Takes agents away or lets go of them. One comes back with its own or its neighbours' `start`."""
        self._agent_holds[agents] += change
        switched = agents[self._agent_holds[agents] == (change > 0)].tolist()
        for agent in switched:
            self._log.add(self._world.now, "leave" if change > 0 else "join", agent)
            self._world.deployment.withdraw(agent, change > 0)
            (self._model.influence.absent.add if change > 0 else self._model.influence.absent.remove)(agent)
        if change > 0:  # first, so that they have no waits to end
            self._hold_down(agents.tolist(), change, lasts)
        joined = self._reweigh(self._follow())
        if change < 0:
            self._start_from_neighbours(switched if start == "neighbours" else [])
            self._hold_down(agents.tolist(), change, lasts)
        self._admit(joined)  # last, since in `sync` those that come back have skipped rounds
        self._model.judge_anew()
        self._world.population_state.forget()
        self._on_new_populations()

    def set_theta(self, agent: int, theta: Floats) -> None:
        """Sets a decision. Populations see it at once, and neighbours with the agent's next version."""
        self._world.population_state.forget()
        self._world.agents.theta[agent] = theta
        self._world.deployment.replace(agent, is_withdrawn=bool(self._agent_holds[agent]))

    def _start_from_neighbours(self, agents: list[int]) -> None:
        theta, mixing = self._world.agents.theta, self._world.buffer_mixing
        sources = {agent: self._running_senders(agent) for agent in agents}
        starts = {agent: theta[senders].mean(axis=0) for agent, senders in sources.items()}
        for agent, senders in sources.items():
            self.set_theta(agent, starts[agent])
            if mixing:
                mixing.take_mean(agent, senders)

    def _running_senders(self, agent: int) -> Ints:
        """Returns the agent itself if it has none."""
        agents, graph = self._world.agents, self._graph
        arcs = graph.arc_of_inbox[graph.first_inbox[agent] : graph.first_inbox[agent + 1]]
        senders = graph.sender[arcs[self._world.links.is_absent[arcs] == 0]]
        senders = senders[~has_run_away(agents.theta[senders])]
        was_up = (agents.phase[senders] == DOWN) == (agents.switched_at[senders] == self._world.now)
        return senders[was_up] if was_up.any() else np.array([agent])

    def _follow(self) -> Ints:
        """Ends the lines and waits of arcs that have gone, and returns those that have come."""
        world, graph, holds = self._world, self._graph, self._agent_holds
        links, mailboxes, agents = world.links, world.mailboxes, world.agents
        was_absent = links.is_absent > 0 if len(links.is_absent) else np.zeros(graph.arc_count, bool)
        is_absent = self._arc_holds + holds[graph.sender] + holds[graph.receiver] > 0
        links.mark_absent(is_absent, graph.directed and self._model.agents.sync)
        mailboxes.allow_absences()
        gone = np.flatnonzero(is_absent & ~was_absent)
        for arc in gone.tolist() if links.lines else ():
            links.empty_line(arc, CUT, world.now)
        for arc in gone[agents.phase[graph.receiver[gone]] == WAITING].tolist():
            agent, inbox = int(graph.receiver[arc]), int(graph.inbox_of_arc[arc])
            if awaits(mailboxes, inbox, agents.version[agent]) and strike_off(
                mailboxes, agent, inbox, world.now
            ):
                agents.due[agent] = world.now
                self._scheduler.wake(agent)
        mailboxes.awaited_from[graph.inbox_of_arc[gone]], mailboxes.expected[graph.inbox_of_arc[gone]] = (
            NEVER,
            0,
        )
        return np.flatnonzero(was_absent & ~is_absent)

    def _reweigh(self, joined: Ints) -> Ints:
        network, world = self._model.network, self._world
        world.last_active = world.now
        if network.weights_name is not None:
            network.weights[:] = present_weights(
                self._graph, network.weights_name, world.links.is_absent == 0
            )
            world.mailboxes.begin_to_rescale()
        return joined

    def _admit(self, arcs: Ints) -> None:
        """Opens arcs, so that nobody waits for a version made meanwhile, or reuses a value from before."""
        agents, mailboxes = self._world.agents, self._world.mailboxes
        inboxes, senders = self._graph.inbox_of_arc[arcs], self._graph.sender[arcs]
        mailboxes.awaited_from[inboxes] = agents.version[senders] + (agents.phase[senders] != STARTING)
        for message in mailboxes.held[inboxes].tolist():
            if message != NONE:
                release(mailboxes.messages, message)
        mailboxes.held[inboxes] = NONE
