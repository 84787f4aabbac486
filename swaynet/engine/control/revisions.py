"""Carries a change of the scenario into a run that is under way."""

import numpy as np

from swaynet.agents.state import WAITING
from swaynet.engine.control.session import Session
from swaynet.network.dropout import Outages, handed_over
from swaynet.primitives.draws import SAMPLE, seed_key, stream_keys
from swaynet.primitives.ticks import NEVER
from swaynet.scenarios.live_changes import REROUTE_AFTER, SETTINGS, Revision


def apply_revision(session: Session, revision: Revision) -> None:
    world, model, new, reach = session.world, session.model, revision.model, revision.reach
    for key in sorted(reach.keys() & SETTINGS.keys()):
        session.faults.conditions.take_base(SETTINGS[key], reach[key], new)
    if "network.max_wait" in reach:
        model.network.max_wait = new.network.max_wait
        if world.links.lines:
            world.links.lines.follow_max_wait(world.now)
    if REROUTE_AFTER in reach and model.network.underlay and new.network.underlay and session.faults.cables:
        model.network.underlay.reroute_after = new.network.underlay.reroute_after
        session.faults.cables.settle()
    if "agents.step_size" in reach:
        world.agents.take_step_size(new.agents.step_size)
    if "agents.timeout" in reach:
        _set_timeout(session, NEVER if new.agents.timeout is None else new.agents.timeout)
    if "seed" in reach:
        _reseed(session, revision.scenario.set(revision.changes).settings.seed)
    if "network.dropout" in reach or "seed" in reach:
        model.network.dropout = new.network.dropout
        _renew_dropout(session)
    if "faults" in reach or "seed" in reach:  # churn that is to come has drawn its first spells
        session.faults.replace_later_ones(new.faults)


def _set_timeout(session: Session, timeout: int) -> None:
    """Sets it. A wait that has no limit gets one from now, since its message may now be lost."""
    world, agents = session.world, session.world.agents
    agents.timeout = timeout
    for agent in np.flatnonzero((agents.phase == WAITING) & (agents.due == NEVER)).tolist():
        agents.due[agent] = min(world.now + timeout, NEVER)
        session.scheduler.wake(agent)


def _reseed(session: Session, seed: int) -> None:
    world = session.world
    world.agents.seed = world.links.seed = world.links.transmitter.seed = seed_key(seed)
    world.agents.sample_stream[:] = stream_keys(seed_key(seed), SAMPLE, np.arange(session.model.count))
    for code in world.codes.values():
        code.stream.reseed(seed)


def _renew_dropout(session: Session) -> None:
    """Applies it from the first slot that nobody has begun, so that an edge's ends agree on each slot."""
    world, links, network, sync = (
        session.world,
        session.world.links,
        session.model.network,
        session.model.agents.sync,
    )
    if links.dropout or network.dropout.after_up.any():
        slot = int(world.agents.version.max()) if sync else world.now // network.period
        outages = Outages.of(network.dropout, network.graph, links.seed)
        first = slot + 1 if world.agents.attempts.any() else 0
        links.let_edges_drop_out(
            handed_over(links.dropout_kernel, outages, first), network.graph.directed and sync
        )
