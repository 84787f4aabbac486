"""Agents and arcs going down and coming back. What is in their lines is dropped."""

from swaynet.agents.mailboxes import discard_before
from swaynet.agents.state import DOWN, STARTING
from swaynet.engine.core.world import World
from swaynet.network.messages import NONE
from swaynet.network.transmission import CRASHED, CUT
from swaynet.primitives.jit import kernel
from swaynet.primitives.ticks import NEVER
from swaynet.records.buffer import ABSENT, CRASH, RECOVER, is_nearly_full, note


@kernel
def hold_agent(world: World, agent: int, change: int) -> bool:
    """Adds a fault's hold, with a `change` of 1, or ends it, with −1. Returns whether the agent switches."""
    agents, crashes = world.agents, change > 0
    agents.crashes[agent] += change
    if agents.crashes[agent] != (1 if crashes else 0):
        return False
    if world.mailboxes.sync and not crashes:
        _join_round(world, agent)
    agents.running -= change
    if agents.version[agent] < agents.last_version:
        agents.unfinished -= change
    agents.phase[agent], agents.due[agent] = DOWN if crashes else STARTING, NEVER if crashes else world.now
    agents.switched_at[agent] = NONE if agents.switched_at[agent] == world.now else world.now
    world.last_active = world.now
    if crashes and world.links.empty_line:
        _empty_lines(world, agent)
    if world.log.logs_faults:
        note(world.log, world.now, CRASH if crashes else RECOVER, agent, ABSENT, ABSENT)
    if is_nearly_full(world.log):
        world.must_pause = 1
    return True


@kernel
def _empty_lines(world: World, agent: int) -> None:
    links = world.links
    for arc in range(links.first[agent], links.first[agent + 1]):
        links.empty_line(arc, CRASHED, world.now)
    for inbox in range(links.first_inbox[agent], links.first_inbox[agent + 1]):
        links.empty_line(links.arc_of_inbox[inbox], CRASHED, world.now)


@kernel
def hold_arc(world: World, arc: int, change: int) -> bool:
    """Adds a cut, with a `change` of 1, or ends it, with −1. Returns whether the arc switches."""
    world.links.cuts[arc] += change
    world.last_active = world.now
    if change > 0 and world.links.empty_line:
        world.links.empty_line(arc, CUT, world.now)
    return world.links.cuts[arc] == (change > 0)


@kernel
def _join_round(world: World, agent: int) -> None:
    """Gives it the highest version among itself and its senders that were up just before this instant."""
    agents, mailboxes = world.agents, world.mailboxes
    version = agents.version[agent]
    for inbox in range(mailboxes.first[agent], mailboxes.first[agent + 1]):
        sender = mailboxes.sender[inbox]
        was_up = (agents.phase[sender] == DOWN) == (agents.switched_at[sender] == world.now)
        is_present = not mailboxes.has_absences or not world.links.is_absent[world.links.arc_of_inbox[inbox]]
        if was_up and is_present and agents.version[sender] > version:
            version = agents.version[sender]
    agents.skipped[agent] += version - agents.version[agent]
    agents.version[agent] = version
    discard_before(mailboxes, agent, version)
