"""What a protocol sends, and the inbox where that lies until it is taken."""

from collections.abc import Collection, Hashable, Mapping
from operator import attrgetter
from types import MappingProxyType
from typing import Any

import numpy as np

from swaynet.primitives.errors import brief

Senders = Collection[int] | None  # None stands for anyone
_ORDER = attrgetter("arrival")


class Content:
    """A payload, as all the messages of one sending share it. It is a copy that nobody can write into."""

    __slots__ = ("payload", "readers", "size", "stored")

    def __init__(self, payload: object) -> None:
        self.size = self.stored = self.readers = 0  # its numbers, their bytes, and its messages
        self.payload: Any = None if payload is None else self._fixed(payload)

    def _fixed(self, part: Any) -> Any:
        if type(part) is not np.ndarray:
            if part is None or isinstance(part, int | float | np.number | np.bool_):
                self.size += part is not None
                return part
            if isinstance(part, Mapping):
                return MappingProxyType({key: self._fixed(value) for key, value in part.items()})
            if isinstance(part, tuple | list):
                return getattr(type(part), "_make", tuple)(map(self._fixed, part))
        array = np.asarray(part)
        if array.dtype.kind not in "fiub":
            raise TypeError(
                f"a payload holds numbers and arrays, alone or in tuples and dicts, and not {brief(part)}. "
                "Words belong in the tag"
            )
        array = array.copy()
        array.flags.writeable = False
        self.size, self.stored = self.size + array.size, self.stored + array.nbytes
        return array


class Message:
    """A protocol's message, with its `sender`, `tag`, `payload`, `sent_at` and the sender's `version`."""

    __slots__ = ("arc", "arrival", "content", "number", "payload", "sender", "sent_at", "tag", "version")
    arrival: int  # its place among all that reached its receiver

    def __init__(
        self,
        sender: int,
        tag: Hashable,
        content: Content,
        sent_at: float,
        version: int,
        arc: int,
        number: int,
    ) -> None:
        self.sender, self.sent_at, self.payload = sender, sent_at, content.payload
        self.tag: Any = tag
        self.content, self.version, self.arc, self.number = content, version, arc, number

    def __repr__(self) -> str:
        return f"<Message from {self.sender} with the tag {self.tag!r}>"


class Inbox:
    """Messages by their tags, each in the order of arrival. The tag None asks for any."""

    def __init__(self) -> None:
        self.by_tag: dict[Hashable, dict[Message, None]] = {}
        self._arrivals = 0

    def __len__(self) -> int:
        return sum(map(len, self.by_tag.values()))

    def put(self, message: Message) -> None:
        message.arrival = self._arrivals = self._arrivals + 1
        self.by_tag.setdefault(message.tag, {})[message] = None

    def take(self, tag: Hashable, senders: Senders) -> Message | None:
        """Takes out the oldest that fits."""
        oldest = None
        for alike in self.by_tag.values() if tag is None else (self.by_tag.get(tag, ()),):
            for message in alike:
                if senders is None or message.sender in senders:
                    if oldest is None or message.arrival < oldest.arrival:
                        oldest = message
                    break
        if oldest:
            self._remove(oldest)
        return oldest

    def take_all(self, tag: Hashable, senders: Senders) -> list[Message]:
        groups = self.by_tag.values() if tag is None else (self.by_tag.get(tag, ()),)
        found = [one for alike in groups for one in alike if senders is None or one.sender in senders]
        for message in found:
            self._remove(message)
        return sorted(found, key=_ORDER)

    def _remove(self, message: Message) -> None:
        alike = self.by_tag[message.tag]
        del alike[message]
        if not alike:
            del self.by_tag[message.tag]
