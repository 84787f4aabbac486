"""An agent's life, as a SimPy process."""

from collections.abc import Callable, Generator
from typing import NamedTuple

import simpy


class Actions(NamedTuple):
    """What an engine does for an agent. Each takes the agent's index."""

    send: Callable[[int], object]
    until_due: Callable[[int], simpy.Event]
    must_wait: Callable[[int], bool]
    update: Callable[[int], object]


def live(agent: int, actions: Actions) -> Generator[simpy.Event, None, None]:
    send, until_due, must_wait, update = actions
    while True:
        try:
            yield until_due(agent)  # time 0, or the recovery from a crash
            while True:
                send(agent)
                yield until_due(agent)  # it computes
                if must_wait(agent):
                    yield until_due(agent)  # the last message that it needs, or its timeout
                update(agent)
        except simpy.Interrupt:
            continue  # a crash: the step in hand is lost
