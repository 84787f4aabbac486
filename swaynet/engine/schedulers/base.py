"""What a session needs from an engine."""

from swaynet.engine.core.churn import ChurnState
from swaynet.engine.core.world import World
from swaynet.engine.schedulers.pending import Pending
from swaynet.primitives.ticks import NEVER


class Scheduler:
    name: str

    def __init__(self, world: World) -> None:
        self._world, self._one_who_is_due = world, 0

    @property
    def has_agents_due(self) -> bool:
        """Whether some agent will act without a message or a fault."""
        due = self._world.agents.due
        if due[self._one_who_is_due] == NEVER:
            self._one_who_is_due = int(due.argmin())
        return bool(due[self._one_who_is_due] < NEVER)

    def run(self, limit: int) -> int:
        """Works through instants up to tick `limit`. Can go on after any outcome: IDLE, MILESTONE, PAUSED."""
        raise NotImplementedError

    def move_to(self, tick: int) -> None:
        """Sets the clock forward, past nothing that is due."""
        raise NotImplementedError

    def wake(self, agent: int) -> None:
        """Takes note that the agent has become due: now, or at a later tick."""
        raise NotImplementedError

    def interrupt(self, agent: int) -> None:
        """Takes note that the agent has crashed."""
        raise NotImplementedError

    def follow(self, churn: ChurnState | None) -> None:
        """Carries out this churn, in place of any other."""
        raise NotImplementedError

    def pending(self) -> Pending:
        raise NotImplementedError

    def restore(self, pending: Pending) -> None:
        """Drops all that it had ahead, and goes on from the world's state with these."""
        raise NotImplementedError

    def has_script_events(self) -> bool:
        return False
