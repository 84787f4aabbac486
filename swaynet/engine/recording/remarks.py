"""What a run owes its user beyond numbers: why it stalled, and what of the network it never used."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from swaynet.agents.mailboxes import awaits
from swaynet.agents.state import COMPUTING, DOWN, WAITING
from swaynet.engine.core.world import World
from swaynet.engine.recording.protocols import open_waits
from swaynet.engine.schedulers.protocols.scheduler import ProtocolScheduler
from swaynet.metrics.optimum import AIMS
from swaynet.network.links import slot_of
from swaynet.network.schedules import Cycle
from swaynet.primitives.errors import first_few
from swaynet.primitives.ticks import NEVER, to_time
from swaynet.primitives.wording import duration
from swaynet.scenarios.checks.traits import agents_differ
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.model import Model

_LANDED = 0.02  # as a share of the point's size
_LONG_STREAK = 20
_MANY_TIES = 0.1  # as a share of the timeouts
_LONG_BACKLOG = 0.1  # as a share of the run's time


def why_stalled(model: Model, world: World, lives: ProtocolScheduler | None) -> str:
    graph, phase = model.network.graph, world.agents.phase

    def names(agents: np.ndarray) -> str:
        return first_few(graph.names[agent] for agent in agents)

    def wait_of(agent: int) -> str:
        inboxes = range(graph.first_inbox[agent], graph.first_inbox[agent + 1])
        awaited = [inbox for inbox in inboxes if awaits(world.mailboxes, inbox, world.agents.version[agent])]
        return f"agent {graph.names[agent]} waits for {names(graph.inbox_sender[awaited])}"

    crashed, computing, waiting = (np.flatnonzero(phase == state) for state in (DOWN, COMPUTING, WAITING))
    computing = computing[world.agents.computed_at[computing] == NEVER]
    may_be_absent = any(Setting.ABSENCE in fault.effects for fault in model.faults)
    causes = [f"{'down or absent' if may_be_absent else 'crashed'} for good: {names(crashed)}"] * bool(
        len(crashed)
    )
    causes += [f"computing past the limit of time: {names(computing)}"] if len(computing) else []
    waits = open_waits(lives) if lives else [*map(wait_of, waiting[:6].tolist()), *[""] * (len(waiting) - 6)]
    causes += waits[:6] + ([f"{len(waits) - 6:,} more wait"] if len(waits) > 6 else [])
    if (lines := world.links.lines) and len(paused := np.unique(lines.transfers.held_by[lines.paused_arcs])):
        causes.append(f"nothing gets through the {first_few(map(model.network.pipe_name, paused))}")
    return "; ".join(causes)


def may_be_biased(model: Model, numbers: Mapping[str, Any]) -> bool:
    """Tells whether unequal say could matter: the agents differ, and have not landed where their rule aims.

    `numbers` are those of the run's summary. Where that point is unknown, nothing shows that they have.
    """
    aim = AIMS[model.agents.rule.seeks]
    point, gap = numbers.get(aim.key), numbers.get(aim.gap)
    if aim.worst and point is not None and gap is not None:
        unresolved = 2 * (numbers.get(aim.standard_error or "") or 0)
        if math.sqrt(gap) <= max(_LANDED * float(np.linalg.norm(point)), unresolved):
            return False
    return agents_differ(model)


def network_warnings(model: Model, world: World) -> list[str]:
    graph, mailboxes, sent, warnings = model.network.graph, world.mailboxes, world.links.sent, []
    if not model.agents.rule.send_every:
        return []
    unused = (mailboxes.fresh_uses[graph.inbox_of_arc] == 0) & _was_scheduled(model, world)
    behind = mailboxes.late_in_a_row[graph.inbox_of_arc] > np.maximum(sent // 4, _LONG_STREAK)
    problems = {
        "were scheduled and never used": unused & (model.agents.protocol is None),
        "fell behind for good, so that every message now comes too late": behind & ~unused,
    }
    if world.links.lines:
        waits = world.links.lines.backlogs(world.now)
        stuck = waits >= to_time(NEVER - world.now)
        long = (waits > _LONG_BACKLOG * to_time(world.now)) & (sent > _LONG_STREAK) & ~stuck
        long &= model.network.max_wait is None
        problems["never free their line, since its transfer does not get on, as at a rate of 0"] = stuck
        longest = duration(waits[long].max(initial=0), model.filled_in.get("time_unit"))
        problems[f"end with a long queue, of about {longest}"] = long
    for problem, applies in problems.items():
        arcs = np.flatnonzero(applies)
        if len(arcs):
            listed = ", ".join(graph.arc_name(arc) for arc in arcs[:5]) + (", …" if len(arcs) > 5 else "")
            warnings.append(
                f"{len(arcs):,} of {model.network.has_been_present.sum():,} directions {problem}: {listed}."
            )
    if mailboxes.ties > _MANY_TIES * mailboxes.timeouts:
        warnings.append(
            f"{mailboxes.ties:,} of {mailboxes.timeouts:,} timeouts were ties: a message arrived at that "
            "very moment, and so too late. Set network.jitter to see how much hangs on that."
        )
    return warnings


def _was_scheduled(model: Model, world: World) -> np.ndarray:
    """Marks the arcs with a slot that had begun before the run's last one."""
    network = model.network
    if not isinstance(network.schedule, Cycle):
        return world.links.sent > 0
    last = slot_of(world.links, model.agents.sync, world.agents.version.max(), world.now)
    return np.isin(network.graph.edge_of_arc, network.schedule.edges[network.schedule.slots < last])
