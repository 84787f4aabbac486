"""The compiled engine: a Numba event loop around the same steps that SimPy's agents take."""

import time
from itertools import chain, compress

from swaynet.agents.state import COMPUTING, STARTING
from swaynet.engine.core.agenda import Agenda, next_tick, pop, push
from swaynet.engine.core.churn import ChurnState, switch_next
from swaynet.engine.core.steps import (
    awaits_timeout,
    clear_lines,
    close_instant,
    deliver,
    must_wait,
    send,
    update,
)
from swaynet.engine.core.world import IDLE, MILESTONE, PAUSED, World
from swaynet.engine.schedulers.base import Scheduler
from swaynet.engine.schedulers.pending import Pending
from swaynet.network.messages import NONE
from swaynet.primitives.jit import COMPILES, bind
from swaynet.primitives.structs import BoundKernel, Counter, IntHook, Specialised, Struct

_SECONDS_PER_CALL = 0.05
_FEATURES = (
    ("waits", "sync", "add_to_list", "take_every_message"),
    ("uses_slots", "look_at_inboxes", "rescale", "has_absences"),
    (
        *("draw", "jittered_delay", "transmit", "shares"),
        *("mark_lies", "forge_lies", "alert_defence", "direct", "enclose_buffers", "mix_buffers"),
    ),
    ("enter_line", "recall_passage", "share_pipes"),
    ("logs_traffic", "logs_faults"),
)


class _Loop(Struct):
    world: World
    timeouts: Agenda
    arrivals: Agenda
    timers: Agenda
    untimed: Counter  # how many agents still lack their first timer
    switch_next: IntHook


class CompiledScheduler(Scheduler):
    name = "compiled"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        count = len(world.agents.due)
        self._loop = _Loop(
            world=world,
            timeouts=Agenda.of(16),
            arrivals=Agenda.of(len(world.links.receiver) + 2 * world.most_at_once + 16),
            timers=Agenda.of(count + 16),
            untimed=count,
        )
        self._unused: tuple[bool, ...] = ()
        self._specialise()
        self._actions_per_call = 1 if world.calls_python else 16

    def _specialise(self) -> None:
        """Picks the loop that lacks what the run does not use. Few groups keep its variants few."""
        loop, world = self._loop, self._loop.world
        links, mailboxes = world.links, world.mailboxes
        laws = links.delays.draw or world.agents.compute_times.draw
        has_more_code = world.lies or world.defence or world.optimizer or world.buffer_mixing
        unused = (
            not (mailboxes.waits or mailboxes.add_to_list),
            not links.uses_slots,
            not (laws or links.jittered_delay or links.transmit or world.messages.shares or has_more_code),
            not links.lines,
            not world.log.logs_faults,
        )
        if unused != self._unused:  # a fault or a replayed script may bring something new
            names = frozenset(chain.from_iterable(compress(_FEATURES, unused)))
            self._run = bind(_run, Specialised(loop, names) if COMPILES else loop, 0, 0, releases_gil=True)
            self._unused = unused

    def run(self, limit: int) -> int:
        loop = self._loop
        self._specialise()
        loop.timeouts.reserve(len(loop.world.agents.due) if loop.world.mailboxes.waits else 0)
        loop.arrivals.reserve(loop.world.most_at_once)
        loop.timers.reserve(loop.untimed + loop.world.most_at_once + 1)
        started = time.monotonic()
        try:
            outcome = self._run(limit, self._actions_per_call)
        except Exception as error:
            raise loop.world.attributed(error)  # noqa: B904 (it has its cause)
        # Python sees Ctrl-C only between calls, so their length is kept short whatever an update costs.
        if time.monotonic() - started > _SECONDS_PER_CALL:
            self._actions_per_call = max(self._actions_per_call // 2, 1)
        elif outcome == PAUSED:
            self._actions_per_call = min(self._actions_per_call * 2, 1 << 18)
        return outcome

    def move_to(self, tick: int) -> None:
        self._loop.world.now = tick

    def wake(self, agent: int) -> None:
        loop, world = self._loop, self._loop.world
        if world.agents.due[agent] <= world.horizon:
            agenda = loop.timeouts if awaits_timeout(world, agent) else loop.timers
            agenda.reserve(1)
            push(agenda, int(world.agents.due[agent]), agent)

    def follow(self, churn: ChurnState | None) -> None:
        self._loop.switch_next = churn and BoundKernel(switch_next, churn)

    def pending(self) -> Pending:
        loop = self._loop
        return Pending(loop.timeouts.entries(), loop.arrivals.entries(), loop.timers.entries())

    def restore(self, pending: Pending) -> None:
        loop = self._loop
        loop.timeouts, loop.arrivals, loop.timers, loop.untimed = *map(Agenda.holding, pending), 0

    def interrupt(self, agent: int) -> None:
        """Does nothing, since a timer counts only if its agent is still due at that tick."""


def _run(loop: _Loop, limit: int, actions: int) -> int:
    world, agents, waits = loop.world, loop.world.agents, loop.world.mailboxes.waits
    timeouts, arrivals, timers = loop.timeouts, loop.arrivals, loop.timers
    transmitter = world.links.transmitter
    for agent in range(loop.untimed):
        push(timers, 0, agent)
    loop.untimed = 0
    while True:
        now, timer = next_tick(arrivals), next_tick(timers)
        now = timer if timer < now else now
        now = next_tick(timeouts) if waits and next_tick(timeouts) < now else now
        now = world.next_churn if world.next_churn < now else now
        now = transmitter.lines_due_at if world.links.enter_line and transmitter.lines_due_at < now else now
        if now > limit:
            return IDLE
        world.now = now
        while world.next_churn == now:
            if world.must_pause or actions <= 0 or timers.free_count < 1:
                return PAUSED
            actions -= 1
            agent = loop.switch_next()
            if agent != NONE and agents.phase[agent] == STARTING:
                push(timers, now, agent)
        while world.links.enter_line and transmitter.lines_due_at == now:
            if world.must_pause or actions <= 0 or arrivals.free_count < world.most_at_once:
                return PAUSED
            actions -= 1
            for place in range(clear_lines(world)):
                push(arrivals, world.links.arrivals[place], world.links.parcels[place])
        while True:
            is_timeout = waits and next_tick(timeouts) == now
            while not is_timeout and next_tick(arrivals) == now:
                if world.must_pause or timers.free_count < world.most_at_once:
                    return PAUSED
                for place in range(deliver(world, pop(arrivals))):
                    push(timers, now, world.woken[place])
            if not is_timeout and next_tick(timers) != now:
                break
            if world.must_pause or actions <= 0 or arrivals.free_count < world.most_at_once:
                return PAUSED
            if waits and (timers.free_count < 1 or timeouts.free_count < 1):
                return PAUSED
            actions -= 1
            agent = pop(timeouts) if is_timeout else pop(timers)
            if agents.due[agent] != now or (is_timeout and not awaits_timeout(world, agent)):
                continue
            if agents.phase[agent] == COMPUTING and waits and must_wait(world, agent):
                if agents.due[agent] <= world.horizon:
                    push(timeouts, agents.due[agent], agent)
                continue
            if agents.phase[agent] != STARTING:
                update(world, agent)
            for place in range(send(world, agent)):
                push(arrivals, world.links.arrivals[place], world.links.parcels[place])
            if agents.due[agent] <= world.horizon:
                push(timers, agents.due[agent], agent)
        if close_instant(world):
            return MILESTONE
