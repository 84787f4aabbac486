"""An agent's steps: each hands over between `agents/` and `network/`, and notes it in the log.

Both engines call these. All that is their own is when.
"""

from typing import Any

from swaynet.agents.mailboxes import (
    awaits,
    count_missing,
    count_tie,
    file_message,
    gather,
    give_up,
    strike_off,
)
from swaynet.agents.settings import is_multiple
from swaynet.agents.state import (
    DOWN,
    WAITING,
    has_finished,
    start_computing,
    start_waiting,
    step_size,
)
from swaynet.engine.core.world import World
from swaynet.network.links import address, carry, drop, last_transmission, pack, slot_of
from swaynet.network.messages import (
    NONE,
    TRUE,
    WITHHELD,
    lacks_contents,
    release,
    share_content,
    show_whole_outbox,
)
from swaynet.network.transmission import CRASHED, TRAVELS
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.records.buffer import (
    ABSENT,
    DELIVER,
    DROP,
    SEND,
    TIMEOUT,
    UPDATE,
    is_nearly_full,
    note,
    note_arrival,
    note_crashed_sender,
    note_decision,
    note_drop,
    note_lie,
    note_missing,
    note_passage,
    note_transmission,
    note_used,
    note_wait,
)


@kernel
def send(world: World, agent: int) -> int:
    """Sends the agent's version and starts it computing. Returns how many parcels the links then hold."""
    if _address_outbox(world, agent):
        world.compose(agent)
        if world.enclose_buffers:
            world.enclose_buffers(agent)
    return _carry_outbox(world, agent)


@kernel
def _address_outbox(world: World, agent: int) -> bool:
    """Returns whether this version is sent. If so, the outbox has a message for each receiver."""
    version, now = world.agents.version[agent], world.now
    world.workspace.now, world.messages.outbox_count = now, 0
    if not is_multiple(version, world.agents.send_every):
        return False
    slot = slot_of(world.links, world.mailboxes.sync, version, now)
    address(world.links, agent, version, slot, world.usual_bits, now)
    if world.mark_lies:
        world.mark_lies(agent)
    if world.messages.shares:
        share_content(world.messages)
    return True


@kernel
def _carry_outbox(world: World, agent: int) -> int:
    """Settles each message's fate, and starts the agent computing."""
    links, messages, now = world.links, world.messages, world.now
    links.parcel_count = 0
    if messages.shares:
        show_whole_outbox(messages)
    for place in range(messages.outbox_count):
        message = messages.outbox[place]
        if messages.bits[message] == WITHHELD:
            release(messages, message)
            continue
        carry_message(world, message, world.agents.attempts[agent])
    start_computing(world.agents, agent, now)
    world.last_active = now
    pause_if_cramped(world)
    return links.parcel_count


@kernel
def carry_message(world: World, message: int, attempt: int) -> int:
    """Hands a message to its link, and returns its fate so far. `attempt` keys its draws."""
    links, messages = world.links, world.messages
    # Only a line knows of a crash. Other messages find out when they arrive.
    is_down = bool(links.enter_line) and world.agents.phase[links.receiver[messages.arc[message]]] == DOWN
    fate = carry(links, message, attempt, is_down, world.now)
    if world.log.logs_traffic:
        tries, size = last_transmission(links, message, fate)
        _note_message(world, SEND, message)
        note_transmission(world.log, tries, size)
        if world.mark_lies and messages.lie[message] != TRUE:
            note_lie(world.log)
    if fate < TRAVELS:
        _drop(world, message, fate)
    return fate


@kernel
def pause_if_cramped(world: World) -> None:
    messages = world.messages
    if messages.free_count < world.max_degree or lacks_contents(messages) or is_nearly_full(world.log):
        world.must_pause = 1


@kernel
def clear_lines(world: World) -> int:
    """Takes some of the messages that are done with their lines now. Returns how many parcels they make."""
    links = world.links
    links.parcel_count = 0
    for _ in range(len(links.parcels)):
        if take_from_line(world) == NONE or links.transmitter.lines_due_at != world.now:
            break
    if is_nearly_full(world.log):
        world.must_pause = 1
    return links.parcel_count


@kernel
def take_from_line(world: World) -> int:
    """Packs or drops a message that is done with its line now, and returns it, or NONE."""
    links, transmitter = world.links, world.links.transmitter
    message = links.leave_line(world.now)
    if message != NONE:
        world.last_active = world.now
        if transmitter.fate == TRAVELS:
            pack(links, message, transmitter.arrives_at)
        else:
            _drop(world, message, transmitter.fate)
            is_down = world.agents.phase[links.sender[world.messages.arc[message]]] == DOWN
            if world.log.logs_faults and transmitter.fate == CRASHED and is_down:
                note_crashed_sender(world.log)
    return message


@outlined_kernel
def _drop(world: World, message: int, reason: int) -> None:
    drop(world.links, message)
    if world.log.logs_faults:
        _note_message(world, DROP, message)
        note_drop(world.log, world.messages.sent_at[message], reason)
        _note_passage(world, message)


@kernel
def _note_passage(world: World, message: int) -> None:
    if world.links.recall_passage and world.links.recall_passage(message):
        last = world.links.transmitter
        note_passage(world.log, last.size, last.queued, last.tries, last.transfer, last.pipe)


@outlined_kernel
def _note_message(world: World, kind: int, message: int) -> None:
    """Notes a message's event. One that was just released can be read, as nothing was sent since."""
    arc, version = world.messages.arc[message], world.messages.version[message]
    note(world.log, world.now, kind, world.links.sender[arc], world.links.receiver[arc], version)


@kernel
def deliver(world: World, parcel: int) -> int:
    """Returns how many agents are in `woken`."""
    agents, links, mailboxes, messages = world.agents, world.links, world.mailboxes, world.messages
    count, following = 0, parcel
    while following != NONE:
        message, following = following, messages.following[following]
        agent, inbox = links.receiver[messages.arc[message]], mailboxes.inbox_of_arc[messages.arc[message]]
        if not reaches(world, message, agent):
            continue
        awaited = agents.phase[agent] == WAITING and awaits(mailboxes, inbox, agents.version[agent])
        is_late = file_message(mailboxes, inbox, message, agents.version[agent])
        if mailboxes.waits and mailboxes.gave_up_at[agent] == world.now:
            count_tie(mailboxes, agent, messages.version[message], agents.version[agent], is_late)
        note_delivery(world, message, is_late)
        has_come = awaited and not awaits(mailboxes, inbox, agents.version[agent])
        if has_come and strike_off(mailboxes, agent, inbox, world.now):
            agents.due[agent] = world.now
            world.woken[count] = agent
            count += 1
    world.last_active = world.now
    if is_nearly_full(world.log):
        world.must_pause = 1
    return count


@kernel
def reaches(world: World, message: int, receiver: int) -> bool:
    """Counts a message that has arrived as delivered, or drops it if its receiver is down."""
    if world.agents.phase[receiver] == DOWN:
        _drop(world, message, CRASHED)
        return False
    world.links.delivered_count += 1
    return True


@kernel
def note_delivery(world: World, message: int, is_late: bool) -> None:
    if world.log.logs_traffic:
        _note_message(world, DELIVER, message)
        note_arrival(world.log, world.messages.sent_at[message], is_late)
        _note_passage(world, message)


@kernel
def must_wait(world: World, agent: int) -> int:
    """Starts the wait of an agent that has computed, if it must. Returns for how many senders."""
    missing = count_missing(world.mailboxes, agent, world.agents.version[agent])
    if missing:
        start_waiting(world.agents, agent, world.now)
        world.last_active = world.now
    return missing


@kernel
def awaits_timeout(world: World, agent: Any) -> Any:
    """Tells whether the agent is next due for a timeout, which comes before the messages of its tick."""
    return (world.agents.phase[agent] == WAITING) & (world.mailboxes.missing[agent] > 0)


@kernel
def update(world: World, agent: int) -> None:
    """Makes the agent's next version, from its messages and its population's gradient."""
    agents, workspace, version = world.agents, world.workspace, world.agents.version[agent]
    if world.mailboxes.waits and awaits_timeout(world, agent):
        give_up(world.mailboxes, agent, world.now)
        if world.log.logs_faults:
            _note_timeout(world, agent)
    gather(world.mailboxes, agent, version, world.now)
    workspace.now, workspace.step_size = world.now, step_size(agents, version + 1, world.now)
    if world.forge_lies:
        world.forge_lies(agent)
    if world.alert_defence:
        world.alert_defence(agent)
    world.sample(agent)
    if world.direct:
        world.direct(agent)
    world.decide(agent)
    if world.mix_buffers:
        world.mix_buffers(agent)
    count_update(world, agent)


@kernel
def count_update(world: World, agent: int) -> None:
    world.agents.step_total[agent] += world.workspace.step_size
    world.updates += 1
    if world.log.logs_traffic:
        _note_update(world, agent)


@outlined_kernel
def _note_timeout(world: World, agent: int) -> None:
    mailboxes, version = world.mailboxes, world.agents.version[agent]
    note(world.log, world.now, TIMEOUT, agent, ABSENT, version + 1)
    for inbox in range(mailboxes.first[agent], mailboxes.first[agent + 1]):
        if awaits(mailboxes, inbox, version):
            note_missing(world.log, mailboxes.sender[inbox])


@outlined_kernel
def _note_update(world: World, agent: int) -> None:
    agents, workspace, messages = world.agents, world.workspace, world.messages
    waited = world.now - agents.computed_at[agent]
    answered = agents.phase[agent] == WAITING and world.mailboxes.missing[agent] == 0
    waited_for = world.mailboxes.last_awaited[agent] if answered else ABSENT
    note(world.log, world.now, UPDATE, agent, ABSENT, agents.version[agent])
    note_wait(world.log, waited, waited_for)
    note_decision(world.log, workspace.step_size, agents.theta, agent)
    for place in range(workspace.count):
        message = workspace.used[place]
        sender = world.links.sender[messages.arc[message]]
        note_used(world.log, sender, messages.version[message], messages.weight[message])


@kernel
def close_instant(world: World) -> bool:
    """Shows decisions to the populations, and shares the pipes. Returns whether the session must look."""
    if world.links.share_pipes:
        world.links.share_pipes(world.now)
    if world.deployment.pending_count:
        world.deployment.reveal_pending()
    return world.updates >= world.next_milestone or world.agents.diverged != 0 or has_finished(world.agents)
