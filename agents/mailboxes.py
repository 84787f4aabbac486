"""Mailboxes: which messages an agent keeps, waits for and uses. It has one inbox for each of its senders."""

from typing import Annotated, Self, TypeAlias

import numpy as np

from swaynet.agents.rules.layout import Reads
from swaynet.agents.settings import AgentSettings, is_multiple
from swaynet.agents.workspace import Workspace
from swaynet.network.graph import Graph
from swaynet.network.messages import NONE, Messages, release
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import BoundKernel, Counter, Floats, Hook, IntHook, Ints, Pack, Struct
from swaynet.primitives.ticks import NEVER

_PerInbox: TypeAlias = Annotated[Ints, Pack("inbox")]


class Mailboxes(Struct):
    waits: bool
    sync: bool
    max_staleness: int
    send_every: int
    reuse_for: int  # −1 without reuse
    rescale: bool
    has_absences: bool
    messages: Messages
    workspace: Workspace
    first: Ints
    sender: Ints
    inbox_of_arc: Ints
    expected: Ints  # whether `sync` counts on this sender in the agent's present slot
    unread: _PerInbox
    last_unread: _PerInbox
    newest: _PerInbox
    held: _PerInbox  # the last message used
    held_since: _PerInbox
    fresh_uses: _PerInbox
    late_in_a_row: _PerInbox
    late_counts: _PerInbox
    late: Counter
    # These are empty until an edge is absent. The first version to wait for is then NEVER.
    awaited_from: Ints
    held_weight: Floats  # before it was scaled
    # For each agent: how many senders it still waits for, and the last one that it did wait for.
    missing: Ints
    last_awaited: Ints
    last_awaited_at: Ints
    gave_up_at: Ints  # its last timeout, unless that has been counted as a tie
    timeouts: Counter
    ties: Counter  # timeouts at the very tick of a message that the update would have used

    add_to_list: IntHook  # where the newest unread message is not the only one that counts
    take_every_message: Hook

    @classmethod
    def of(
        cls, settings: AgentSettings, graph: Graph, workspace: Workspace, expected: Ints, rescale: bool
    ) -> Self:
        arcs, reads_all = graph.arc_count, settings.reads is Reads.EVERY and not settings.sync
        reuse_for = NEVER if settings.reuse_for is None else settings.reuse_for
        mailboxes = cls(
            waits=settings.waits,
            sync=settings.sync,
            max_staleness=settings.max_staleness or 0,
            send_every=settings.rule.send_every,
            reuse_for=reuse_for if settings.reuse else -1,
            rescale=rescale,
            messages=workspace.messages,
            workspace=workspace,
            first=graph.first_inbox,
            sender=graph.inbox_sender,
            inbox_of_arc=graph.inbox_of_arc,
            expected=expected,
            awaited_from=[],
            held_weight=[],
            **{
                name: np.zeros(graph.count, np.int64)
                for name in ("missing", "last_awaited", "last_awaited_at", "gave_up_at")
            },
            **{name: np.full(arcs, NONE) for name in ("unread", "last_unread", "newest", "held")},
        )
        if settings.sync or reads_all:
            mailboxes.add_to_list = BoundKernel(_insert_by_version if settings.sync else _append, mailboxes)
        if reads_all:
            mailboxes.take_every_message = BoundKernel(_take_every_message, mailboxes)
        return mailboxes

    def allow_absences(self) -> None:
        if not self.has_absences:
            self.has_absences, self.awaited_from = True, np.full(len(self.held), NONE)

    def begin_to_rescale(self) -> None:
        if not self.rescale:
            self.rescale, self.held_weight = True, self.messages.weight[self.held]


@kernel
def file_message(mailboxes: Mailboxes, inbox: int, message: int, own_version: int) -> bool:
    """Keeps a message that has arrived, or counts it as late. Returns whether it is late."""
    messages = mailboxes.messages
    if mailboxes.sync and mailboxes.unread[inbox] == NONE and messages.version[message] >= own_version:
        is_late = False
        _link_in(mailboxes, inbox, NONE, message, NONE)
    elif mailboxes.add_to_list:
        is_late = mailboxes.add_to_list(inbox, message, own_version) == 0
    else:
        is_late = messages.version[message] <= mailboxes.newest[inbox]
        if not is_late:
            if mailboxes.unread[inbox] != NONE:
                release(messages, mailboxes.unread[inbox])
            mailboxes.unread[inbox], mailboxes.newest[inbox] = message, messages.version[message]
    if is_late:
        mailboxes.late += 1
        mailboxes.late_in_a_row[inbox] += 1
        mailboxes.late_counts[inbox] += 1
        release(messages, message)
    else:
        mailboxes.late_in_a_row[inbox] = 0
    return is_late


@kernel
def _link_in(mailboxes: Mailboxes, inbox: int, before: int, message: int, behind: int) -> None:
    mailboxes.messages.following[message] = behind
    if before == NONE:
        mailboxes.unread[inbox] = message
    else:
        mailboxes.messages.following[before] = message
    if behind == NONE:
        mailboxes.last_unread[inbox] = message


def _insert_by_version(mailboxes: Mailboxes, inbox: int, message: int, own_version: int) -> int:
    """Files a message in `sync`. Returns 0 if its round is over, or if a recovered sender repeated it."""
    messages = mailboxes.messages
    version, first, behind = messages.version[message], mailboxes.unread[inbox], NONE
    # From the back: a sender that runs ahead leaves a long list, and its messages belong near the end.
    before = NONE if first == NONE else mailboxes.last_unread[inbox]
    if version < own_version:
        return 0
    while before != NONE and messages.version[before] > version:
        before, behind = NONE if before == first else messages.preceding[before], before
    if before != NONE and messages.version[before] == version:
        return 0
    messages.preceding[message] = before
    if behind != NONE:
        messages.preceding[behind] = message
    _link_in(mailboxes, inbox, before, message, behind)
    return 1


def _append(mailboxes: Mailboxes, inbox: int, message: int, own_version: int) -> int:
    """Files a message for a rule that reads every one in `async`, where none is late."""
    _link_in(
        mailboxes,
        inbox,
        NONE if mailboxes.unread[inbox] == NONE else mailboxes.last_unread[inbox],
        message,
        NONE,
    )
    if mailboxes.messages.version[message] > mailboxes.newest[inbox]:
        mailboxes.newest[inbox] = mailboxes.messages.version[message]
    return 1


@kernel
def discard_before(mailboxes: Mailboxes, agent: int, version: int) -> None:
    """Drops the unread messages of the rounds that an agent skips in `sync`."""
    messages = mailboxes.messages
    for inbox in range(mailboxes.first[agent], mailboxes.first[agent + 1]):
        while mailboxes.unread[inbox] != NONE and messages.version[mailboxes.unread[inbox]] < version:
            release(messages, mailboxes.unread[inbox])
            mailboxes.unread[inbox] = messages.following[mailboxes.unread[inbox]]


@kernel
def _has_news(mailboxes: Mailboxes, inbox: int, own_version: int) -> bool:
    message = mailboxes.unread[inbox]
    return message != NONE and (not mailboxes.sync or mailboxes.messages.version[message] == own_version)


@kernel
def awaits(mailboxes: Mailboxes, inbox: int, own_version: int) -> bool:
    """Tells whether the update after `own_version` still lacks something from this sender."""
    if mailboxes.has_absences and mailboxes.awaited_from[inbox] > (own_version if mailboxes.sync else NONE):
        return False
    if mailboxes.sync:
        is_due = mailboxes.expected[inbox] != 0 and is_multiple(own_version, mailboxes.send_every)
        return is_due and not _has_news(mailboxes, inbox, own_version)
    oldest = own_version - mailboxes.max_staleness
    # Rounded down to a version that is really sent, or both ends would wait for each other.
    return oldest >= 0 and mailboxes.newest[inbox] < oldest - oldest % mailboxes.send_every


@kernel
def count_missing(mailboxes: Mailboxes, agent: int, own_version: int) -> int:
    missing = 0
    for inbox in range(mailboxes.first[agent], mailboxes.first[agent + 1]):
        # Outside `sync`, waiting begins once an edge that has joined has brought a message.
        if (
            mailboxes.has_absences
            and not mailboxes.sync
            and mailboxes.awaited_from[inbox] <= mailboxes.newest[inbox]
        ):
            mailboxes.awaited_from[inbox] = NONE
        missing += awaits(mailboxes, inbox, own_version)
    mailboxes.missing[agent] = missing
    return missing


@kernel
def strike_off(mailboxes: Mailboxes, agent: int, inbox: int, now: int) -> bool:
    """Notes that what the agent lacked from this sender has come. Returns whether that was all."""
    mailboxes.missing[agent] -= 1
    # Of several in one instant the lowest counts, whatever the engine's order.
    if mailboxes.last_awaited_at[agent] != now or mailboxes.sender[inbox] < mailboxes.last_awaited[agent]:
        mailboxes.last_awaited[agent], mailboxes.last_awaited_at[agent] = mailboxes.sender[inbox], now
    return mailboxes.missing[agent] == 0


@kernel
def give_up(mailboxes: Mailboxes, agent: int, now: int) -> None:
    mailboxes.timeouts += 1
    mailboxes.gave_up_at[agent] = now


@kernel
def count_tie(mailboxes: Mailboxes, agent: int, version: int, own_version: int, is_late: bool) -> None:
    """Takes note of a message that arrives in the instant in which its receiver has timed out."""
    if version == own_version - 1 if mailboxes.sync else not is_late:
        mailboxes.ties += 1
        mailboxes.gave_up_at[agent] = NONE


@kernel
def gather(mailboxes: Mailboxes, agent: int, own_version: int, now: int) -> None:
    """Puts into the workspace the messages that this update uses."""
    if mailboxes.take_every_message:
        mailboxes.take_every_message(agent, now)
        return
    workspace, messages, count, total = mailboxes.workspace, mailboxes.messages, 0, 0.0
    for inbox in range(mailboxes.first[agent], mailboxes.first[agent + 1]):
        message = mailboxes.held[inbox]
        if _has_news(mailboxes, inbox, own_version):
            if message != NONE:
                release(messages, message)
            message = mailboxes.held[inbox] = mailboxes.unread[inbox]
            mailboxes.unread[inbox] = messages.following[message] if mailboxes.sync else NONE
            mailboxes.held_since[inbox] = now
            mailboxes.fresh_uses[inbox] += 1
            if mailboxes.has_absences and mailboxes.rescale:
                mailboxes.held_weight[inbox] = messages.weight[message]
        elif message == NONE or now - mailboxes.held_since[inbox] > mailboxes.reuse_for:
            continue
        elif mailboxes.has_absences:
            if mailboxes.awaited_from[inbox] == NEVER:
                continue
            if mailboxes.rescale:
                messages.weight[message] = mailboxes.held_weight[inbox]
        workspace.used[count] = message
        count += 1
    workspace.count = count
    if mailboxes.rescale:
        for place in range(count):
            total += messages.weight[workspace.used[place]]
        for place in range(count if total > 1.0 else 0):
            messages.weight[workspace.used[place]] /= total


def _take_every_message(mailboxes: Mailboxes, agent: int, now: int) -> None:
    workspace, messages, count = mailboxes.workspace, mailboxes.messages, 0
    for place in range(workspace.count):  # those of the last update, whoever made it
        release(messages, workspace.used[place])
    for inbox in range(mailboxes.first[agent], mailboxes.first[agent + 1]):
        while mailboxes.unread[inbox] != NONE:
            workspace.used[count] = mailboxes.unread[inbox]
            mailboxes.unread[inbox] = messages.following[workspace.used[count]]
            mailboxes.held_since[inbox] = now
            mailboxes.fresh_uses[inbox] += 1
            count += 1
    workspace.count = count
