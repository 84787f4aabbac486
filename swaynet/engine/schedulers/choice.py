"""What a session needs from an engine, and the choice between the two."""

from typing import Protocol

from swaynet.engine.core.churn import ChurnState
from swaynet.engine.core.world import World
from swaynet.engine.schedulers.compiled import CompiledScheduler
from swaynet.engine.schedulers.pending import Pending
from swaynet.engine.schedulers.simpy_scheduler import SimpyScheduler
from swaynet.primitives.errors import InputError, suggest
from swaynet.scenarios.model import Model

ENGINES = ("simpy", "compiled")


class Scheduler(Protocol):
    name: str

    def run(self, limit: int) -> int:
        """Works through instants up to tick `limit`. Can go on after any outcome: IDLE, MILESTONE, PAUSED."""

    def move_to(self, tick: int) -> None:
        """Sets the clock forward, past nothing that is due."""

    def wake(self, agent: int) -> None:
        """Takes note that the agent has become due: now, or at a later tick."""

    def interrupt(self, agent: int) -> None:
        """Takes note that the agent has crashed."""

    def follow(self, churn: ChurnState | None) -> None:
        """Carries out this churn, in place of any other."""

    def pending(self) -> Pending: ...

    def restore(self, pending: Pending) -> None:
        """Drops all that it had ahead, and goes on from the world's state with these."""

    def has_script_events(self) -> bool: ...


def choose_engine(engine: str | None, *, scripted: bool = False) -> str:
    """Returns the engine's name. None asks for the compiled one, unless a script takes part."""
    if engine is None:
        return "simpy" if scripted else "compiled"
    if engine.casefold() not in ENGINES:
        raise InputError(f"engine: {engine!r} is not known. {suggest(engine, ENGINES)}")
    if engine.casefold() == "compiled" and scripted:
        raise InputError('engine: the compiled engine runs no scripts. Use "simpy".')
    return engine.casefold()


def make_scheduler(engine: str, world: World, model: Model) -> Scheduler:
    return CompiledScheduler(world) if engine == "compiled" else SimpyScheduler(world, model)
