"""The steps of a protocol's agents. Each is about one message, whose payload and tag stay in Python."""

from swaynet.agents.influence import deploy
from swaynet.agents.state import note_divergence, start_computing, step_size
from swaynet.engine.core.steps import (
    carry_message,
    count_update,
    note_delivery,
    pause_if_cramped,
    reaches,
    take_from_line,
)
from swaynet.engine.core.world import World
from swaynet.network.links import look_at_arc, slot_of, weight_in_slot
from swaynet.network.messages import NONE, envelope, release
from swaynet.network.transmission import IN_LINE
from swaynet.primitives.jit import kernel, on_arrays
from swaynet.primitives.structs import Floats
from swaynet.records.buffer import ABSENT, ASSIGN, note, note_arrival, note_decision, note_wait


@kernel
def post(world: World, arc: int, version: int, size: int) -> int:
    """Sends a message. Returns it if it is in line or in the links' one parcel, and else NONE."""
    links, now = world.links, world.now
    if links.uses_slots:
        look_at_arc(links, arc, slot_of(links, False, version, now))
    message, links.parcel_count = envelope(world.messages, arc, version, 0.0, size, now), 0
    fate = carry_message(world, message, links.sent[arc])
    _act(world)
    return message if fate == IN_LINE or links.parcel_count else NONE


@kernel
def leave_line(world: World) -> int:
    """Returns a message that is done with its line now, or NONE. If it goes on, it is the one parcel."""
    world.links.parcel_count = 0
    message = take_from_line(world)
    pause_if_cramped(world)
    return message


@kernel
def land(world: World, message: int) -> int:
    """Returns the receiver of a message that has arrived, or NONE if that is down."""
    receiver = world.links.receiver[world.messages.arc[message]]
    if reaches(world, message, receiver):
        note_delivery(world, message, False)
        release(world.messages, message)
    else:
        receiver = NONE
    _act(world)
    return receiver


@kernel
def weight_now(world: World, arc: int) -> float:
    return weight_in_slot(world.links, arc, slot_of(world.links, False, 0, world.now))


@kernel
def begin_computing(world: World, agent: int) -> int:
    """Returns the tick at which it is done."""
    start_computing(world.agents, agent, world.now)
    return world.agents.due[agent]


@on_arrays
def descend(theta: Floats, direction: Floats, step_size: float, limit: float) -> bool:
    """Steps, and tells whether the decision stays within the `limit`. In one pass, since it may be large."""
    is_within = True
    for k in range(len(theta)):
        theta[k] = moved = theta[k] - step_size * direction[k]
        is_within &= abs(moved) <= limit
    return is_within


@kernel
def next_step_size(world: World, agent: int) -> float:
    return step_size(world.agents, world.agents.version[agent] + 1, world.now)


@kernel
def count_step(world: World, agent: int) -> float:
    """Makes the agent's next version, and returns its step size."""
    world.workspace.step_size = next_step_size(world, agent)
    world.agents.version[agent] += 1
    return world.workspace.step_size


@kernel
def end_step(world: World, agent: int, has_run_away: bool) -> None:
    agents = world.agents
    agents.diverged |= has_run_away & agents.is_judged[agent]
    agents.computed_at[agent] = world.now
    deploy(world.deployment, agent, agents.theta.shape[1])
    count_update(world, agent)
    _act(world)


@kernel
def take_decision(world: World, agent: int) -> None:
    """Deploys the decision that has just been written. A server's makes a version, which is no update."""
    agents, dimension = world.agents, world.agents.theta.shape[1]
    if agent < len(world.deployment.sensitivity):
        deploy(world.deployment, agent, dimension)
    else:
        agents.version[agent] += 1
        agents.skipped[agent] += 1
    note_divergence(agents, agent, dimension)
    if world.log.logs_traffic:
        note(world.log, world.now, ASSIGN, agent, ABSENT, agents.version[agent])
        note_decision(world.log, 0.0, agents.theta, agent)
    _act(world)


@kernel
def note_event(
    world: World, kind: int, who: int, receiver: int, version: int, ticks: int, count: int, extra: int
) -> None:
    note(world.log, world.now, kind, who, receiver, version)
    note_arrival(world.log, ticks, count != 0)
    note_wait(world.log, ticks, extra)
    _act(world)


@kernel
def _act(world: World) -> None:
    world.last_active = world.now
    pause_if_cramped(world)
