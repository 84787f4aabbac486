"""What happens when an agent sends, waits or updates, and when a message arrives.

Both engines call these. All that is their own is when.
"""

from swaynet.agents.inbox import awaits, count_missing, file_message, gather
from swaynet.agents.influence import deploy, feel_shift, reveal_pending
from swaynet.agents.populations.gaussian import gaussian_gradient
from swaynet.agents.populations.logistic import logistic_gradient
from swaynet.agents.rules.catalogue import apply_rule
from swaynet.agents.state import (
    DOWN,
    WAITING,
    has_diverged,
    is_multiple,
    start_computing,
    start_waiting,
    step_size,
)
from swaynet.engine.world import World
from swaynet.network.links import CRASHED, LOST, TRAVELS, delay, fate, has_dropped_out, slot_of
from swaynet.network.schedules import UNSCHEDULED, scheduled_weight
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.messages import NONE, claim, release
from swaynet.primitives.ticks import NEVER, after
from swaynet.records.buffer import (
    ABSENT,
    DELIVER,
    DROP,
    SEND,
    TIMEOUT,
    UPDATE,
    is_nearly_full,
    note,
    note_decision,
    note_missing,
    note_used,
)


@kernel
def send(world: World, agent: int) -> int:
    """Sends the agent's version and starts it computing. Returns how many parcels are in the outbox.

    A parcel is a chain of messages that arrive at one tick, and costs the scheduler one event.
    """
    agents, links, inboxes, now = world.agents, world.links, world.inboxes, world.now
    version, attempt = agents.version[agent], agents.attempts[agent]
    sends, slot = is_multiple(version, agents.send_every), slot_of(links, inboxes.sync, version, now)
    count, previous = 0, NONE
    for arc in range(links.first[agent], links.first[agent + 1]):
        receiver, weight = links.receiver[arc], UNSCHEDULED
        if sends:
            weight = scheduled_weight(links.timetable, arc, agent, receiver, slot, links.weights[arc])
        scheduled = weight != UNSCHEDULED
        dropped_out = scheduled and has_dropped_out(links, arc, agent, slot)
        if inboxes.sync:
            inboxes.expected[arc] = scheduled and not dropped_out
        if not scheduled:
            continue
        world.sent += 1
        links.sent[arc] += 1
        outcome = fate(links, arc, agent, dropped_out, attempt)
        if world.log.logs_traffic:
            tries = 1 if outcome >= LOST else 0
            note(
                world.log,
                now,
                SEND,
                agent,
                receiver,
                version,
                0,
                tries,
                tries * 64 * world.messages.payload.shape[1],
            )
        if outcome != TRAVELS:
            _drop(world, arc, agent, version, now, outcome)
            continue
        arrival = after(now, delay(links, arc, agent, attempt))
        world.in_flight += 1
        world.travelling += arrival != NEVER
        if arrival > world.horizon:
            continue
        message = _write_message(world, agent, arc, version, weight)
        if count and world.arrivals[count - 1] == arrival:
            world.messages.following[previous] = message
        else:
            world.outbox[count], world.arrivals[count] = message, arrival
            count += 1
        previous = message
    start_computing(agents, agent, now)
    world.last_active = now
    if world.messages.free_count < world.max_degree or is_nearly_full(world.log):
        world.must_pause = 1
    return count


@kernel
def _write_message(world: World, agent: int, arc: int, version: int, weight: float) -> int:
    messages = world.messages
    message = claim(messages)
    messages.arc[message] = world.links.reverse[arc]
    messages.version[message] = version
    messages.sent_at[message] = world.now
    messages.weight[message] = weight
    messages.following[message] = NONE
    for k in range(messages.payload.shape[1]):
        messages.payload[message, k] = world.agents.state[agent, k]
    return message


@outlined_kernel
def _drop(world: World, arc: int, sender: int, version: int, sent_at: int, reason: int) -> None:
    world.dropped += 1
    world.links.dropped[arc] += 1
    if world.log.logs_faults:
        note(world.log, world.now, DROP, sender, world.links.receiver[arc], version, sent_at, reason, 0)


@kernel
def deliver(world: World, parcel: int) -> int:
    """Returns how many agents are in `woken`."""
    count, message = 0, parcel
    while message != NONE:
        following = world.messages.following[message]
        agent = _deliver_message(world, message)
        if agent != NONE:
            world.woken[count] = agent
            count += 1
        message = following
    world.last_active = world.now
    if is_nearly_full(world.log):
        world.must_pause = 1
    return count


@kernel
def _deliver_message(world: World, message: int) -> int:
    """Returns the receiver if this message ends its wait, and NONE otherwise."""
    agents, links, inboxes, messages = world.agents, world.links, world.inboxes, world.messages
    inbox = messages.arc[message]
    arc = links.reverse[inbox]
    sender, agent, woken = links.receiver[inbox], links.receiver[arc], NONE
    world.in_flight -= 1
    world.travelling -= 1
    if agents.phase[agent] == DOWN:
        _drop(world, arc, sender, messages.version[message], messages.sent_at[message], CRASHED)
        release(messages, message)
    else:
        world.delivered += 1
        version, sent_at = messages.version[message], messages.sent_at[message]
        own_version = agents.version[agent]
        awaited = agents.phase[agent] == WAITING and awaits(inboxes, messages, inbox, own_version)
        late = file_message(inboxes, messages, message, own_version)
        if world.log.logs_traffic:
            note(world.log, world.now, DELIVER, sender, agent, version, sent_at, late, 0)
        if awaited and not awaits(inboxes, messages, inbox, own_version):
            inboxes.missing[agent] -= 1
            if inboxes.last_awaited_at[agent] != world.now or sender < inboxes.last_awaited[agent]:
                inboxes.last_awaited[agent], inboxes.last_awaited_at[agent] = sender, world.now
            if inboxes.missing[agent] == 0:
                agents.due[agent] = world.now
                woken = agent
    return woken


@kernel
def must_wait(world: World, agent: int) -> bool:
    """For an agent that has just finished computing."""
    inboxes = world.inboxes
    if not inboxes.waits or count_missing(inboxes, world.messages, agent, world.agents.version[agent]) == 0:
        return False
    start_waiting(world.agents, agent, world.now)
    world.last_active = world.now
    return True


@kernel
def begin_update(world: World, agent: int) -> None:
    """Fills the turn with the messages to use, the step size and the population's shift."""
    agents, turn, version = world.agents, world.turn, world.agents.version[agent]
    if world.log.logs_faults and agents.phase[agent] == WAITING and world.inboxes.missing[agent] > 0:
        _note_timeout(world, agent)
    gather(world.inboxes, turn, agent, version, world.now)
    turn.step_size = step_size(agents, version + 1, world.now)
    if world.sees_shift:
        feel_shift(world.deployment, agent, turn.shift)


@kernel
def sample_gradient(world: World, agent: int) -> None:
    state, step = world.agents.state, world.agents.version[agent] + 1
    if world.is_gaussian:
        gaussian_gradient(world.gaussian, world.turn, state, agent, step)
    else:
        logistic_gradient(world.logistic, world.turn, state, agent, step)


@kernel
def apply_built_in_rule(world: World, agent: int) -> None:
    apply_rule(world.agents.rule, world.turn, world.agents.state, agent)


@kernel
def end_update(world: World, agent: int) -> None:
    agents = world.agents
    agents.version[agent] += 1
    agents.step_total[agent] += world.turn.step_size
    world.updates += 1
    if is_multiple(agents.version[agent], agents.deploy_every):
        deploy(world.deployment, agents.state, agent)
    if has_diverged(agents, agent):
        world.diverged = 1
    if world.log.logs_traffic:
        _note_update(world, agent)


@kernel
def update(world: World, agent: int) -> None:
    begin_update(world, agent)
    sample_gradient(world, agent)
    apply_built_in_rule(world, agent)
    end_update(world, agent)


@outlined_kernel
def _note_timeout(world: World, agent: int) -> None:
    inboxes, version = world.inboxes, world.agents.version[agent]
    for arc in range(inboxes.first[agent], inboxes.first[agent + 1]):
        if awaits(inboxes, world.messages, arc, version):
            note_missing(world.log, world.links.receiver[arc])
    note(world.log, world.now, TIMEOUT, agent, ABSENT, version + 1, 0, inboxes.missing[agent], 0)


@outlined_kernel
def _note_update(world: World, agent: int) -> None:
    agents, turn, messages = world.agents, world.turn, world.messages
    waited = world.now - agents.computed_at[agent]
    answered = agents.phase[agent] == WAITING and world.inboxes.missing[agent] == 0
    waited_for = world.inboxes.last_awaited[agent] if answered else ABSENT
    note(world.log, world.now, UPDATE, agent, ABSENT, agents.version[agent], waited, turn.count, waited_for)
    note_decision(world.log, turn.step_size, agents.state, agent)
    for place in range(turn.count):
        message = turn.used[place]
        note_used(
            world.log,
            world.links.receiver[messages.arc[message]],
            messages.version[message],
            turn.weights[place],
        )


@kernel
def close_instant(world: World) -> bool:
    """Shows the instant's decisions to the populations. Returns whether the session must take a look."""
    if world.deployment.pending_count:
        reveal_pending(world.deployment, world.agents.state)
    return world.updates >= world.next_milestone or world.diverged != 0
