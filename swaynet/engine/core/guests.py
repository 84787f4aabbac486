"""Starting a run's rule, and putting down to it, or to the population, what goes wrong inside them."""

from functools import partial

from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.desk import start
from swaynet.agents.turn import NOBODY, POPULATION, UPDATING_RULE
from swaynet.agents.user_code import failure
from swaynet.engine.core.world import World
from swaynet.primitives.jit import COMPILES, bind
from swaynet.primitives.structs import Hook, Struct

_TO_SEE_THE_LINE = ". To see the line, set `compiled = False` in the class."


class _Start(Struct):
    call: Hook


def start_rule(world: World) -> None:
    desk, count = world.desk, len(world.agents.theta)
    if desk is None or type(desk.owner).start is Rule.start:
        return
    starter = (
        bind(_start, _Start(call=desk.part(start, "start")), 0)
        if desk.compiles
        else partial(start, desk.table)
    )
    try:
        starter(count)
    except Exception as error:
        raise blamed(world, error)  # noqa: B904 (it has its cause)


def _start(starter: _Start, count: int) -> None:
    starter.call(count)


def blamed(world: World, error: Exception) -> Exception:
    """What to raise in place of an error that came out of a kernel."""
    caller, agent, world.turn.caller = world.turn.caller, world.turn.agent, NOBODY
    guest = world.sampler if caller == POPULATION else world.desk
    if caller == NOBODY or not guest.is_users:
        return error
    step = int(world.agents.version[agent]) + (caller in (UPDATING_RULE, POPULATION))
    found = failure(guest.owner, agent, step, error, _TO_SEE_THE_LINE if guest.compiles and COMPILES else "")
    found.__cause__ = error
    return found
