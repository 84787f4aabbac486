"""An agent's life, as a SimPy process."""

from collections.abc import Callable, Generator
from typing import NamedTuple

import simpy

from swaynet.agents.state import COMPUTING, STARTING, WAITING


class Actions(NamedTuple):
    """What an engine does for an agent. Each takes the agent's index."""

    send: Callable[[int], object]
    until_due: Callable[[int], simpy.Event]
    must_wait: Callable[[int], bool]
    update: Callable[[int], object]


def live(agent: int, actions: Actions, phase: int) -> Generator[simpy.Event, None, None]:
    """Sends, computes, waits and updates for ever, from a `phase`: the start, or that of a checkpoint."""
    send, until_due, must_wait, update = actions
    while True:
        try:
            yield until_due(agent)  # time 0, the recovery from a crash, or the end of that phase
            if phase == COMPUTING and must_wait(agent):
                yield until_due(agent)
            if phase in (COMPUTING, WAITING):
                update(agent)
            while True:
                send(agent)
                yield until_due(agent)  # it computes
                if must_wait(agent):
                    yield until_due(agent)  # the last message that it needs, or its timeout
                update(agent)
        except simpy.Interrupt:
            phase = STARTING  # a crash: its current step is lost
