"""Inboxes: which messages an agent keeps, waits for and uses.

An agent has one inbox for each neighbour, numbered like its arc to that neighbour.
"""

from typing import Self

import numpy as np

from swaynet.agents.settings import AgentSettings
from swaynet.agents.turn import Turn
from swaynet.primitives.jit import kernel, outlined_kernel
from swaynet.primitives.messages import NONE, Messages, release
from swaynet.primitives.structs import Counter, Ints, Struct
from swaynet.primitives.ticks import NEVER


class Inboxes(Struct):
    waits: bool
    sync: bool
    max_staleness: int
    send_every: int
    reuse_for: int  # −1 without reuse
    rescale: bool
    first: Ints
    unread: Ints  # in `sync`, the start of a list in order of version
    last_unread: Ints
    newest: Ints
    held: Ints  # the last message used
    held_since: Ints
    expected: Ints  # whether `sync` counts on this neighbour in the agent's present slot
    missing: Ints  # for each agent, the neighbours that it still waits for
    fresh_uses: Ints
    late_in_a_row: Ints
    late_counts: Ints
    late: Counter
    last_awaited: Ints  # for each agent, the sender of the last message that it waited for
    last_awaited_at: Ints

    @classmethod
    def of(cls, settings: AgentSettings, first: Ints, rescale: bool) -> Self:
        arcs = int(first[-1])
        reuse_for = NEVER if settings.reuse_for is None else settings.reuse_for
        return cls(
            waits=settings.waits,
            sync=settings.sync,
            max_staleness=settings.max_staleness or 0,
            send_every=settings.rule.send_every,
            reuse_for=reuse_for if settings.reuse else -1,
            rescale=rescale,
            first=first,
            **{name: np.zeros(len(first) - 1) for name in ("missing", "last_awaited", "last_awaited_at")},
            **{name: np.full(arcs, NONE) for name in ("unread", "last_unread", "newest", "held")},
            **{
                name: np.zeros(arcs, np.int64)
                for name in ("held_since", "expected", "fresh_uses", "late_in_a_row", "late_counts")
            },
        )


@kernel
def file_message(inboxes: Inboxes, messages: Messages, message: int, own_version: int) -> bool:
    """Keeps a message that has arrived, or counts it as late. Returns whether it is late."""
    arc, version = messages.arc[message], messages.version[message]
    if version < own_version if inboxes.sync else version <= inboxes.newest[arc]:
        inboxes.late += 1
        inboxes.late_in_a_row[arc] += 1
        inboxes.late_counts[arc] += 1
        release(messages, message)
        return True
    inboxes.late_in_a_row[arc] = 0
    if inboxes.sync:
        _insert_in_order(inboxes, messages, arc, message)
    else:
        if inboxes.unread[arc] != NONE:
            release(messages, inboxes.unread[arc])
        inboxes.unread[arc] = message
        inboxes.newest[arc] = version
    return False


@outlined_kernel
def _insert_in_order(inboxes: Inboxes, messages: Messages, arc: int, message: int) -> None:
    version = messages.version[message]
    before, behind = NONE, inboxes.unread[arc]
    if behind != NONE and messages.version[inboxes.last_unread[arc]] < version:
        before, behind = inboxes.last_unread[arc], NONE
    while behind != NONE and messages.version[behind] < version:
        before, behind = behind, messages.following[behind]
    messages.following[message] = behind
    if before == NONE:
        inboxes.unread[arc] = message
    else:
        messages.following[before] = message
    if behind == NONE:
        inboxes.last_unread[arc] = message


@kernel
def _has_news(inboxes: Inboxes, messages: Messages, arc: int, own_version: int) -> bool:
    message = inboxes.unread[arc]
    return message != NONE and (not inboxes.sync or messages.version[message] == own_version)


@outlined_kernel
def awaits(inboxes: Inboxes, messages: Messages, arc: int, own_version: int) -> bool:
    """Whether the update after `own_version` still lacks something from this neighbour."""
    if inboxes.sync:
        return inboxes.expected[arc] != 0 and not _has_news(inboxes, messages, arc, own_version)
    oldest = own_version - inboxes.max_staleness
    # Rounded down to a version that is really sent, or both ends would wait for each other.
    return oldest >= 0 and inboxes.newest[arc] < oldest - oldest % inboxes.send_every


@kernel
def count_missing(inboxes: Inboxes, messages: Messages, agent: int, own_version: int) -> int:
    missing = 0
    for arc in range(inboxes.first[agent], inboxes.first[agent + 1]):
        missing += awaits(inboxes, messages, arc, own_version)
    inboxes.missing[agent] = missing
    return missing


@kernel
def gather(inboxes: Inboxes, turn: Turn, agent: int, own_version: int, now: int) -> None:
    """Puts into the turn the messages that this update uses, with their weights."""
    messages, count, total = turn.messages, 0, 0.0
    for arc in range(inboxes.first[agent], inboxes.first[agent + 1]):
        message = inboxes.held[arc]
        if _has_news(inboxes, messages, arc, own_version):
            if message != NONE:
                release(messages, message)
            message = inboxes.unread[arc]
            inboxes.unread[arc] = messages.following[message] if inboxes.sync else NONE
            inboxes.held[arc] = message
            inboxes.held_since[arc] = now
            inboxes.fresh_uses[arc] += 1
        elif message == NONE or now - inboxes.held_since[arc] > inboxes.reuse_for:
            continue
        turn.used[count] = message
        turn.weights[count] = messages.weight[message]
        total += messages.weight[message]
        count += 1
    turn.count = count
    if inboxes.rescale and total > 1.0:
        for place in range(count):
            turn.weights[place] /= total
