"""The steps, compiled for calls from Python."""

from swaynet.agents.inbox import awaits
from swaynet.engine import steps
from swaynet.engine.world import World
from swaynet.primitives.jit import entry


@entry
def send(world: World, agent: int) -> int:
    return steps.send(world, agent)


@entry
def deliver(world: World, parcel: int) -> int:
    return steps.deliver(world, parcel)


@entry
def must_wait(world: World, agent: int) -> bool:
    return steps.must_wait(world, agent)


@entry
def update(world: World, agent: int) -> None:
    steps.update(world, agent)


@entry
def close_instant(world: World) -> bool:
    return steps.close_instant(world)


@entry
def begin_update(world: World, agent: int) -> None:
    steps.begin_update(world, agent)


@entry
def sample_gradient(world: World, agent: int) -> None:
    steps.sample_gradient(world, agent)


@entry
def apply_built_in_rule(world: World, agent: int) -> None:
    steps.apply_built_in_rule(world, agent)


@entry
def end_update(world: World, agent: int) -> None:
    steps.end_update(world, agent)


@entry
def is_awaited(world: World, agent: int, inbox: int) -> bool:
    return awaits(world.inboxes, world.messages, inbox, world.agents.version[agent])
