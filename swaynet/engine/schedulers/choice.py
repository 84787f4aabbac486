"""What a session needs from an engine, and the choice between the two."""

from typing import Protocol

from swaynet.agents.populations.batches import works_by_batch
from swaynet.agents.rules.base import has_layout
from swaynet.engine.core.outages import Churn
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
        """The agent has become due: now, or at a later tick."""

    def interrupt(self, agent: int) -> None:
        """The agent has crashed."""

    def follow(self, churn: Churn | None) -> None:
        """Carries out this churn, in place of any other."""

    def pending(self) -> Pending: ...

    def restore(self, pending: Pending) -> None:
        """Drops all that it had ahead, and goes on from the world's state with these."""

    def has_script_events(self) -> bool: ...


def choose_engine(engine: str | None, model: Model, scripted: bool) -> str:
    """Returns the engine's name. None asks for the fastest that can run the model."""
    rule = model.agents.rule
    has_hook = model.population.compiled or works_by_batch(model.population)
    needs_simpy = scripted or not (has_hook and has_layout(rule) and rule.compiled)
    if engine is None:
        return "simpy" if needs_simpy else "compiled"
    if engine.casefold() not in ENGINES:
        raise InputError(f"engine: {engine!r} is not known. {suggest(engine, ENGINES)}")
    if engine.casefold() == "compiled" and needs_simpy:
        raise InputError(
            "engine: the compiled engine runs no scripts, and only rules with a layout and populations with "
            '`compiled = True`. Use "simpy".'
        )
    return engine.casefold()


def make_scheduler(engine: str, world: World, model: Model) -> Scheduler:
    return CompiledScheduler(world) if engine == "compiled" else SimpyScheduler(world, model)
