"""What a run says of its protocol: who waits for what, and whose work went unused."""

import numpy as np

from swaynet.engine.core.world import World
from swaynet.engine.schedulers.protocols.agent import RunningAgent
from swaynet.engine.schedulers.protocols.scheduler import ProtocolScheduler
from swaynet.engine.schedulers.protocols.waits import Process, Receive
from swaynet.primitives.errors import first_few
from swaynet.primitives.ticks import NEVER, to_time
from swaynet.primitives.users_lines import in_words, paused_at
from swaynet.primitives.wording import counted, moment
from swaynet.records.frames import tag_text
from swaynet.scenarios.model import Model


def open_waits(lives: ProtocolScheduler) -> list[str]:
    """Says what each agent's first process that is left waits for. The server comes first."""
    agents = sorted(
        (agent for agent in lives.agents if agent.processes), key=lambda agent: not agent.is_server
    )
    return [_wait_of(agent, agent.processes[0], lives) for agent in agents if not agent.computing]


def _wait_of(agent: RunningAgent, process: Process, lives: ProtocolScheduler) -> str:
    wanted = []
    for wait in (part for part in process.parts if isinstance(part, Receive)):
        tag = "" if wait.tag is None else f" with the tag {tag_text(wait.tag)}"
        senders = first_few(lives.agents[other].name for other in sorted(wait.senders or ()))
        wanted.append(f"a message{tag}{' from ' * bool(senders)}{senders}")
    what = " and ".join(wanted) or ("the end of a sleep" if process.parts else "an event")
    tags = first_few((tag_text(tag) or "none" for tag in agent.inbox.by_tag), 3)
    held = f", and holds others with the tag {tags}" if wanted and tags else ""
    return f"agent {agent.name} waits for {what}{paused_at(process.life)}{held}"


def protocol_warnings(model: Model, world: World, lives: ProtocolScheduler, status: str) -> list[str]:
    name, services = type(lives.protocol).__name__, lives.services
    try:
        own = lives.protocol.warnings(lives.agents) or ()
        warnings = [own] if isinstance(own, str) else [*map(str, own)]
    except Exception as error:  # they decide nothing, and must not cost the run
        warnings = [f"{name}.warnings() failed with {in_words(error)}."]
    warnings += _unused(model, world, lives) + _left_out(model, world, lives, name, bool(warnings))
    if world.agents.timeout == NEVER:
        warnings += _waiting_for_good(model, world, lives) if status == "finished" else []
    elif not services.has_read_timeout and status == "finished":
        warnings.append(f"agents.timeout had no effect, because {name} never asked for it.")
    if services.has_slept is False:
        warnings.append(f"{name} called agent.sleep() and never yielded it, so no time passed for it.")
    if talker := lives.ending.endless_talker:
        warnings.append(
            f"After the last step, agent {talker} went on sending and receiving, so the run was ended with "
            "messages under way. Its time includes that talk."
        )
    return warnings


def _left_out(model: Model, world: World, lives: ProtocolScheduler, name: str, has_spoken: bool) -> list[str]:
    """Tells of what a protocol has left as it was at the start, unless it `has_spoken` itself."""
    graph, learning, warnings = model.network.graph, lives.services.learning, []
    # One that has only ever answered is no mere straggler.
    talked = np.bincount(graph.sender, world.links.sent, model.count) > 2 * np.diff(graph.first)
    idle = np.flatnonzero((talked & (world.agents.version == 0))[: model.learners])
    if len(idle):
        warnings.append(
            f"No step was made by {graph.named(idle)}. Every agent but a server is dealt its share of the "
            "data, and counts in the stable point and in steps. Only agent.step() makes a step."
        )
    if graph.server is not None and world.updates and not has_spoken:
        if not world.agents.version[graph.server]:
            warnings.append(f"{name} never assigned the server's theta, which is what the metrics are of.")
        elif len(lives.agents[graph.server].buffers) and not learning.server_has_buffers:
            warnings.append(
                f"{name} never assigned the server's buffers, so its decision is scored with the clients' "
                "own. To share them, send agent.buffers too."
            )
    return warnings


def _unused(model: Model, world: World, lives: ProtocolScheduler) -> list[str]:
    """A direction counts once it has had two messages, since the last may still be under way."""
    graph, sent = model.network.graph, world.links.sent
    if graph.server is None:
        ignored = np.flatnonzero((world.mailboxes.fresh_uses[graph.inbox_of_arc] == 0) & (sent > 1)).tolist()
        arcs = first_few(map(graph.arc_name, ignored))
        return [f"No message was ever taken from {counted(len(ignored), 'direction')}: {arcs}."] * bool(
            ignored
        )
    asked = (graph.receiver == graph.server) & (np.maximum(sent, sent[graph.reverse]) > 1)
    clients = graph.sender[sorted(set(np.flatnonzero(asked).tolist()) - lives.services.post.useful_arcs)]
    return [
        f"The server never used the work of {graph.named(clients)}, which came too late or not at all."
    ] * bool(len(clients))


def _waiting_for_good(model: Model, world: World, lives: ProtocolScheduler) -> list[str]:
    """Names those that waited with no timeout for the last tenth of a run in which messages were lost."""
    stuck = {
        agent.index: wait.since
        for agent in lives.agents
        for process in agent.processes[:1]
        for wait in process.parts
        if isinstance(wait, Receive) and wait.ends_at == NEVER and wait.since < 0.9 * world.now
    }
    if not (stuck and world.links.dropped_count and lives.services.has_read_timeout):
        return []
    since = moment(to_time(max(stuck.values())), model.filled_in.get("time_unit"))
    return [
        f"Messages were dropped, and {model.network.graph.named(list(stuck))} waited for one from {since} or "
        "earlier until the end. Set agents.timeout, so that they give up."
    ]
