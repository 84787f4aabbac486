"""What a run owes its user beyond numbers: why it stalled, and what of the network it never used."""

import numpy as np

from swaynet.agents.state import COMPUTING, DOWN, WAITING
from swaynet.engine.entries import is_awaited
from swaynet.engine.world import World
from swaynet.network.links import slot_of
from swaynet.network.schedules import Cycle
from swaynet.primitives.errors import first_few
from swaynet.primitives.jit import in_python
from swaynet.scenarios.model import Model

_LONG_STREAK = 20


def why_stalled(model: Model, world: World) -> str:
    graph, phase = model.network.graph, world.agents.phase

    def names(agents: np.ndarray) -> str:
        return first_few(graph.names[agent] for agent in agents)

    def wait_of(agent: int) -> str:
        inboxes = range(graph.first[agent], graph.first[agent + 1])
        awaited = graph.receiver[[inbox for inbox in inboxes if is_awaited(world, agent, inbox)]]
        return f"agent {graph.names[agent]} waits for {names(awaited)}"

    crashed, computing, waiting = (np.flatnonzero(phase == state) for state in (DOWN, COMPUTING, WAITING))
    causes = [f"crashed for good: {names(crashed)}"] if len(crashed) else []
    causes += [f"computing past the limit of time: {names(computing)}"] if len(computing) else []
    causes += [wait_of(int(agent)) for agent in waiting[:6]]
    causes += [f"{len(waiting) - 6:,} more wait"] if len(waiting) > 6 else []
    return "; ".join(causes)


def network_warnings(model: Model, world: World) -> list[str]:
    graph, inboxes, warnings = model.network.graph, world.inboxes, []
    if not model.agents.rule.send_every:
        return []
    unused = (inboxes.fresh_uses[graph.reverse] == 0) & _was_scheduled(model, world)
    behind = inboxes.late_in_a_row[graph.reverse] > np.maximum(world.links.sent // 4, _LONG_STREAK)
    for arcs, problem in (
        (np.flatnonzero(unused), "were scheduled and never used"),
        (np.flatnonzero(behind & ~unused), "fell behind for good, so that every message now comes too late"),
    ):
        if len(arcs):
            listed = ", ".join(graph.arc_name(arc) for arc in arcs[:5]) + (", …" if len(arcs) > 5 else "")
            warnings.append(f"{len(arcs):,} of {graph.arc_count:,} directions {problem}: {listed}.")
    return warnings


def _was_scheduled(model: Model, world: World) -> np.ndarray:
    """Arcs with a slot that had begun before the run's last one."""
    network = model.network
    if not isinstance(network.schedule, Cycle):
        return world.links.sent > 0
    last = in_python(slot_of)(world.links, model.agents.sync, world.agents.version.max(), world.now)
    return np.isin(network.graph.edge_of_arc, network.schedule.edges[network.schedule.slots < last])
