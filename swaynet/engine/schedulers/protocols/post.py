"""A protocol's messages on the run's links, from their sending until they are taken or dropped."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from heapq import heappush
from typing import Any

from swaynet.agents.protocols.messages import Content, Message
from swaynet.engine.core import protocol_steps
from swaynet.engine.core.world import World
from swaynet.engine.schedulers.environment import ARRIVAL, ModelEvent, TickEnvironment
from swaynet.engine.schedulers.protocols.journal import Journal
from swaynet.network.description import Network
from swaynet.network.messages import NONE
from swaynet.network.transfers import drop_waiting
from swaynet.primitives.jit import bind
from swaynet.primitives.limits import MAX_BYTES_UNDER_WAY
from swaynet.primitives.ticks import TICKS_PER_UNIT
from swaynet.records.buffer import ABSENT

_BYTES_PER_MESSAGE = 600  # as Python's objects, beside its numbers


class Post:
    """Hands each message that arrives to `deliver`, with its receiver."""

    def __init__(
        self,
        world: World,
        network: Network,
        env: TickEnvironment,
        journal: Journal,
        deliver: Callable[[int, Message], None],
    ) -> None:
        self._world, self._network, self._env, self._journal, self._deliver = (
            world,
            network,
            env,
            journal,
            deliver,
        )
        self.under_way: dict[int, Message] = {}  # by their rows in the store
        self.useful_arcs: set[int] = set()  # from which a payload has been taken
        self._sent = self._bytes = 0
        self._most_bytes = MAX_BYTES_UNDER_WAY + 3 * world.agents.theta.nbytes
        self._precision, self._on_arrival = 8 * world.agents.theta.itemsize, [self._arrive]
        self._post, self._land = (
            bind(protocol_steps.post, world, 0, 0, 0),
            bind(protocol_steps.land, world, 0),
        )
        links, self._version = world.links, world.agents.version.data
        self._parcels, self._arrivals = links.cell("parcel_count"), links.arrivals.data
        # A size may be a fraction of a bit until it is scaled, so that is done here, and not by the links.
        links.transmitter.model_bits = links.transmitter.model_size = 1
        self._inbox_of_arc = network.graph.inbox_of_arc.data
        self._uses, self._lates = world.mailboxes.fresh_uses.data, world.mailboxes.late_counts.data

    def send(
        self,
        sender: int,
        process: int,
        arcs: Sequence[int],
        content: Content,
        tag: Hashable,
        bits: float | None,
        replace: bool,
    ) -> None:
        network, journal, now = self._network, self._journal, self._env._now
        size = content.size * self._precision if bits is None else bits
        if network.model_size != network.model_bits or type(size) is not int:
            size = math.ceil(round(size * network.model_size / network.model_bits, 6))
        size, sent_at, version = min(size, 2**62), now / TICKS_PER_UNIT, self._version[sender]
        for arc in arcs:
            if replace and self._world.links.lines:
                self._drop_waiting(arc, now)
            number, first = self._sent, journal.rows[0]
            self._sent, row = number + 1, self._post(arc, version, size)
            if row != NONE:
                message = self.under_way[row] = Message(sender, tag, content, sent_at, version, arc, number)
                self._bytes += _bytes_of_one_more(content)
                content.readers += 1
                if self._parcels[0]:
                    self._expect(row, message)
            journal.label(first, process, number, tag)

    @property
    def is_overfull(self) -> bool:
        return self._bytes > self._most_bytes

    def clear_lines(self) -> None:
        """Takes a message that is done with its line now."""
        first = self._journal.rows[0]
        if (row := self._leave_line()) != NONE:
            message = self.under_way[row]
            if self._parcels[0]:
                self._expect(row, message)
            else:
                self.forget(self.under_way.pop(row))
            self._journal.label(first, ABSENT, message.number, message.tag)

    def hand_over(
        self, agent: int, process: int, message: Message, waited: int, is_late: bool = False
    ) -> None:
        """Counts a message as taken by its receiver, or as thrown away."""
        self.forget(message)
        (self._lates if is_late else self._uses)[self._inbox_of_arc[message.arc]] += 1
        if is_late:
            self._world.mailboxes.late += 1
        elif message.payload is not None:
            self.useful_arcs.add(message.arc)
        if self._journal.logs_traffic[0]:
            self._journal.receive(agent, process, message, waited, is_late)

    def forget(self, message: Message) -> None:
        content = message.content
        content.readers -= 1
        self._bytes -= _bytes_of_one_more(content)

    def _expect(self, row: int, message: Message) -> None:
        event = ModelEvent(self._env, self._on_arrival)
        event._value = row  # type: ignore[assignment]
        order = (message.sender << 40) + message.number
        heappush(self._env._queue, (self._arrivals[0], ARRIVAL, order, event))

    def _arrive(self, event: Any) -> None:
        message, first = self.under_way.pop(event._value), self._journal.rows[0]
        receiver = self._land(event._value)
        self._journal.label(first, ABSENT, message.number, message.tag)
        if receiver == NONE:
            self.forget(message)
        else:
            self._deliver(receiver, message)

    @cached_property
    def _leave_line(self) -> Callable[[], int]:
        return bind(protocol_steps.leave_line, self._world)

    @cached_property
    def _drop_waiting(self) -> Callable[[int, int], None]:
        assert self._world.links.lines
        return bind(drop_waiting, self._world.links.lines.transfers, 0, 0)


def _bytes_of_one_more(content: Content) -> int:
    return _BYTES_PER_MESSAGE + (0 if content.readers else content.stored)
