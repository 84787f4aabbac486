"""The compiled engine: a Numba event loop around the same steps that SimPy's agents take."""

import time

from swaynet.agents.state import COMPUTING, STARTING
from swaynet.engine.agenda import Agenda, next_tick, pop, push
from swaynet.engine.steps import close_instant, deliver, must_wait, send, update
from swaynet.engine.world import IDLE, MILESTONE, PAUSED, World
from swaynet.primitives.jit import bind, entry, long_entry

_SECONDS_PER_CALL = 0.05


class CompiledScheduler:
    name = "compiled"

    def __init__(self, world: World) -> None:
        self._world = world
        self._arrivals = Agenda.of(len(world.links.receiver) + 2 * world.max_degree + 16)
        self._timers = Agenda.of(len(world.agents.due) + 16)
        self._loop = bind(_loop, world, self._arrivals, self._timers, 0, 0)
        self._add_timers = bind(_add_timers, world, self._timers, 0, 0)
        self._add_timers(world, self._timers, 0, len(world.agents.due))
        self._turns_per_call = 16

    def run(self, limit: int) -> int:
        self._arrivals.reserve(self._world.max_degree)
        self._timers.reserve(self._world.max_degree + 1)
        started = time.monotonic()
        outcome = self._loop(self._world, self._arrivals, self._timers, limit, self._turns_per_call)
        # Python sees Ctrl-C only between calls, so their length is kept short whatever an update costs.
        if time.monotonic() - started > _SECONDS_PER_CALL:
            self._turns_per_call = max(self._turns_per_call // 2, 1)
        elif outcome == PAUSED:
            self._turns_per_call = min(self._turns_per_call * 2, 1 << 18)
        return outcome

    def move_to(self, tick: int) -> None:
        self._world.now = tick

    def wake(self, agent: int) -> None:
        self._timers.reserve(1)
        self._add_timers(self._world, self._timers, agent, agent + 1)

    def interrupt(self, agent: int) -> None:
        """Nothing to do: a timer counts only if its agent is still due at that tick."""

    def has_script_events(self) -> bool:
        return False


@entry
def _add_timers(world: World, timers: Agenda, first: int, stop: int) -> None:
    for agent in range(first, stop):
        push(timers, world.agents.due[agent], agent)


@long_entry
def _loop(world: World, arrivals: Agenda, timers: Agenda, limit: int, turns: int) -> int:
    agents = world.agents
    while True:
        now = min(next_tick(arrivals), next_tick(timers))
        if now > limit:
            return IDLE
        world.now = now
        while next_tick(arrivals) == now:
            if world.must_pause or timers.free_count < world.max_degree:
                return PAUSED
            for place in range(deliver(world, pop(arrivals))):
                push(timers, now, world.woken[place])
        while next_tick(timers) == now:
            if world.must_pause or turns <= 0 or arrivals.free_count < world.max_degree:
                return PAUSED
            turns -= 1
            agent = pop(timers)
            if agents.due[agent] != now:
                continue
            if agents.phase[agent] != COMPUTING or not must_wait(world, agent):
                if agents.phase[agent] != STARTING:
                    update(world, agent)
                for place in range(send(world, agent)):
                    push(arrivals, world.arrivals[place], world.outbox[place])
            if agents.due[agent] <= world.horizon:
                push(timers, agents.due[agent], agent)
        if close_instant(world):
            return MILESTONE
