"""The choice between the engines."""

from swaynet.engine.core.world import World
from swaynet.engine.schedulers.base import Scheduler
from swaynet.engine.schedulers.compiled import CompiledScheduler
from swaynet.engine.schedulers.protocols.scheduler import ProtocolScheduler
from swaynet.engine.schedulers.rule_scheduler import RuleScheduler
from swaynet.primitives.errors import InputError, suggest
from swaynet.records.log import EventLog
from swaynet.scenarios.model import Model

ENGINES = ("simpy", "compiled")


def choose_engine(engine: str | None, *, scripted: bool = False) -> str:
    """Returns the engine's name. None asks for the compiled one, unless a script takes part."""
    if engine is None:
        return "simpy" if scripted else "compiled"
    if engine.casefold() not in ENGINES:
        raise InputError(f"engine: {engine!r} is not known. {suggest(engine, ENGINES)}")
    if engine.casefold() == "compiled" and scripted:
        raise InputError('engine: the compiled engine runs no scripts. Use "simpy".')
    return engine.casefold()


def make_scheduler(engine: str, world: World, model: Model, log: EventLog) -> Scheduler:
    """A protocol is Python, so it runs on SimPy whichever engine is asked for."""
    if model.agents.protocol:
        return ProtocolScheduler(world, model, model.agents.protocol, log)
    return CompiledScheduler(world) if engine == "compiled" else RuleScheduler(world, model)
