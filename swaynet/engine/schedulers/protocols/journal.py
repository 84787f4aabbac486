"""Writes what a protocol's processes do into the log, and keeps room in the run's arrays."""

from collections.abc import Collection, Hashable

from swaynet.agents.protocols.messages import Message
from swaynet.engine.core.protocol_steps import note_event
from swaynet.engine.core.world import World
from swaynet.primitives.jit import bind
from swaynet.records.buffer import ABSENT, RECEIVE, TIMEOUT, WAIT, WAIT_REASONS, note_missing
from swaynet.records.log import EventLog

_MOST_NAMED = 20  # of the senders in a `wait`. A server's waits would else fill the log with n² of them


class Journal:
    """After each step that may have noted events, `label` says whose they are."""

    def __init__(self, world: World, log: EventLog) -> None:
        self._world, self._log, self._version = world, log, world.agents.version.data
        self.rows, self._must_pause = world.log.cell("count"), world.cell("must_pause")
        self.logs_traffic, self.logs_faults = world.log.cell("logs_traffic"), world.log.cell("logs_faults")
        self._note, self._note_missing = bind(note_event, world, *[0] * 7), bind(note_missing, world.log, 0)

    def label(self, first: int, process: int, number: int = ABSENT, tag: Hashable = None) -> None:
        """Labels the rows from `first` on. A process may do any amount at once, so it also makes room."""
        for row in range(first, self.rows[0]):
            self._log.labels.append((row, process, number, tag))
        if self._must_pause[0]:
            self._world.make_room_for_messages()
            self._log.make_room()

    def wait(
        self, agent: int, process: int, reason: str, tag: Hashable, senders: Collection[int] | None
    ) -> None:
        first = self.rows[0]
        self._note(WAIT, agent, ABSENT, self._version[agent], 0, 0, WAIT_REASONS.index(reason))
        for sender in sorted(senders) if senders and len(senders) <= _MOST_NAMED else ():
            self._note_missing(sender)
        self.label(first, process, ABSENT, tag)

    def timeout(
        self, agent: int, process: int, waited: int, tag: Hashable, senders: Collection[int] | None
    ) -> None:
        first = self.rows[0]
        self._note(TIMEOUT, agent, ABSENT, self._version[agent] + 1, waited, 0, 0)
        for sender in sorted(senders or ()):
            self._note_missing(sender)
        self.label(first, process, ABSENT, tag)

    def receive(self, agent: int, process: int, message: Message, waited: int, is_late: bool) -> None:
        first = self.rows[0]
        self._note(RECEIVE, message.sender, agent, message.version, waited, int(is_late), 0)
        self.label(first, process, message.number, message.tag)
