"""How a protocol's run ends: no computation ends any more, and the last round is finished."""

from collections.abc import Callable

from swaynet.engine.schedulers.protocols.waits import Compute, Receive, Timers, Wait


class Ending:
    """It is over when no message is under way, and nobody waits for a timeout that still counts.

    Each agent's next timeout or sleep counts, unless it has sent something since the ending began. Nor does
    a timeout count if the message `is_owed` by one whose computing the ending holds up: in a longer run that
    message might have come.
    """

    def __init__(
        self, timers: Timers, has_messages: Callable[[], bool], is_owed: Callable[[Receive], bool]
    ) -> None:
        self._timers, self._has_messages, self._is_owed, self._since = timers, has_messages, is_owed, 0
        self.because: str | None = None
        self.done: set[int] = set()  # the agents whose timers no longer count
        self.endless_talker: str | None = None  # who has made it end early
        self.fruitless: tuple[int, str] | None = None  # since when nobody has stepped, and that in words

    def begin(self, because: str, now: int) -> None:
        if self.because is None:
            self.because, self._since = because, now
            for wait in [wait for wait in self._timers.open if isinstance(wait, Compute)]:
                self._timers.clear(wait)

    @property
    def is_over(self) -> bool:
        if self.because is None:
            return False
        return bool(self.endless_talker) or not (
            self._has_messages() or any(map(self._holds, self._timers.open))
        )

    def counts(self, wait: Wait) -> bool:
        receives = (part for part in wait.process.parts if isinstance(part, Receive))
        return wait.owner.index not in self.done and not any(map(self._is_owed, receives))

    def _holds(self, wait: Wait) -> bool:
        """A plain sleep from before is no part of the last round."""
        is_timeout = any(isinstance(part, Receive) for part in wait.process.parts)
        return (is_timeout or wait.since >= self._since) and self.counts(wait)
