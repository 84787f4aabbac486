"""An agent of a protocol in a run: it checks what the protocol asks for, and has it done."""

import math
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import simpy
from numpy.typing import ArrayLike
from simpy.events import PENDING

from swaynet.agents.protocols.agent import Life, ProtocolAgent, Whom
from swaynet.agents.protocols.messages import Content, Inbox, Message, Senders
from swaynet.engine.core.world import World
from swaynet.engine.schedulers.environment import TickEnvironment
from swaynet.engine.schedulers.protocols.ending import Ending
from swaynet.engine.schedulers.protocols.journal import Journal
from swaynet.engine.schedulers.protocols.learning import Learning
from swaynet.engine.schedulers.protocols.post import Post
from swaynet.engine.schedulers.protocols.waits import Compute, Process, Receive, Timers, Wait
from swaynet.network.graph import SERVER
from swaynet.network.schedules import UNSCHEDULED
from swaynet.primitives.draws import RULE, generator
from swaynet.primitives.errors import brief, first_few
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.structs import Floats
from swaynet.primitives.ticks import NEVER, TICKS_PER_UNIT
from swaynet.scenarios.model import Model


@dataclass(slots=True)
class Services:
    """What all agents share. `review` returns how many more calls an agent may make before its next."""

    model: Model
    world: World
    env: TickEnvironment
    timers: Timers
    journal: Journal
    post: Post
    learning: Learning
    ending: Ending
    weight_now: Callable[[int], float]
    review: Callable[["RunningAgent"], int]
    failure: Callable[["RunningAgent", BaseException], BaseException]
    on_return: Callable[["RunningAgent"], None]
    on_overflow: Callable[[], None]
    has_read_timeout: bool = False
    has_slept: bool | None = None  # None until it has made a sleep


class RunningAgent(ProtocolAgent):
    __slots__ = (
        *ProtocolAgent.__annotations__,
        *("timers", "inbox", "processes", "computing", "calls_left", "last_tag"),
        *("_run", "_arc_to", "_arc_from", "_looking", "_started", "_rng", "_seed"),
    )
    env: TickEnvironment

    def __init__(self, index: int, run: Services) -> None:
        graph, self._run, self.env, self.timers = run.model.network.graph, run, run.env, run.timers
        self.index, self.name, self.count, self.server = (
            index,
            graph.names[index],
            graph.learners,
            graph.server,
        )
        self.is_server, self.state, self.model_bits = index == graph.server, {}, run.model.network.model_bits
        self.weight = 1.0 if self.is_server else run.learning.weights[index]
        inboxes = graph.arc_of_inbox[graph.first_inbox[index] : graph.first_inbox[index + 1]]
        self._arc_from = dict(zip(graph.senders_of(index).tolist(), inboxes.tolist(), strict=True))
        self._arc_to = {
            other: arc
            for arc, other in enumerate(graph.receivers_of(index).tolist(), int(graph.first[index]))
        }
        self.inbox, self._looking, self.processes = Inbox(), dict[Receive, None](), list[Process]()
        self.computing: Compute | None = None
        self._started, self.calls_left, self._seed = 0, 0, -1
        self.last_tag: Hashable = None  # that it has sent

    @property
    def theta(self) -> Floats:
        return self._run.learning.theta(self.index)

    @theta.setter
    def theta(self, theta: ArrayLike) -> None:
        process, first = self._acting(), self._run.journal.rows[0]
        self._run.learning.set_theta(self.index, theta)
        self._run.journal.label(first, process)

    @property
    def buffers(self) -> Floats:
        return self._run.learning.buffers(self.index)

    @buffers.setter
    def buffers(self, buffers: ArrayLike) -> None:
        self._acting()
        self._run.learning.set_buffers(self.index, buffers)

    @property
    def version(self) -> int:
        return int(self._run.world.agents.version[self.index])

    @property
    def step_size(self) -> float:
        return self._run.learning.next_step_size(self.index)

    @property
    def time(self) -> float:
        return self.env._now / TICKS_PER_UNIT

    @property
    def timeout(self) -> float:
        self._run.has_read_timeout, ticks = True, self._run.world.agents.timeout
        return math.inf if ticks == NEVER else ticks / TICKS_PER_UNIT

    @property
    def receivers(self) -> tuple[int, ...]:
        return tuple(self._present(self._arc_to))

    @property
    def senders(self) -> tuple[int, ...]:
        return tuple(self._present(self._arc_from))

    @property
    def weights(self) -> Mapping[int, float]:
        return {other: self._run.weight_now(arc) for other, arc in self._present(self._arc_from).items()}

    @property
    def rng(self) -> np.random.Generator:
        if self._seed != (seed := self._run.world.rule_state.stream.seed):  # a branch may bring another
            self._seed, self._rng = seed, generator(seed, RULE, self.index)
        return self._rng

    def compute(self) -> Compute:
        self._acting()
        self._require_population("compute")
        if self.computing:
            if self.computing.callbacks:
                raise RuntimeError("it computes one batch at a time, and something still waits for the last")
            self.timers.clear(self.computing)
        wait = self.computing = Compute(self.env, self, self._run.learning.begin(self.index))
        if wait.ends_at != NEVER and self._run.ending.because is None:
            self.timers.set(wait)
        return wait

    def step(self, gradient: ArrayLike) -> None:
        process, first = self._acting(), self._run.journal.rows[0]
        self._require_population("step")
        self._run.learning.step(self.index, gradient)
        self._run.journal.label(first, process)

    def outer_direction(self, change: ArrayLike) -> Floats:
        self._acting()
        return self._run.learning.outer_direction(self.index, change)

    def send(
        self, to: Whom, payload: Any, tag: Hashable = None, bits: float | None = None, replace: bool = False
    ) -> None:
        run, arc_to, process = self._run, self._arc_to, self._acting()
        arcs = (
            [arc_to[to]]
            if type(to) is int and to in arc_to
            else [arc_to[one] for one in self._among(to, arc_to, "receivers")]
        )
        hash(tag)
        if not (bits is None or (isinstance(bits, int | float | np.number) and 0 <= bits < math.inf)):
            raise ValueError(f"bits must be a number from 0 on, and this is {brief(bits)}")
        run.post.send(self.index, process, arcs, Content(payload), tag, bits, replace)
        self.calls_left, self.last_tag = self.calls_left - len(arcs), tag
        if run.ending.because:
            run.ending.done.add(self.index)
        if run.post.is_overfull:
            run.on_overflow()

    def receive(
        self, tag: Hashable = None, sender: Whom | None = None, timeout: float | None = None
    ) -> Receive:
        self._acting()
        wait = Receive(
            self.env, self, NEVER if timeout is None else self._after(timeout, "a timeout", -math.inf)
        )
        wait.tag, wait.senders = tag, self._senders(sender)
        return wait

    def received(self, tag: Hashable = None, sender: Whom | None = None) -> list[Message]:
        return self._take_all(tag, sender, is_late=False)

    def discard(self, tag: Hashable = None, sender: Whom | None = None) -> None:
        self._take_all(tag, sender, is_late=True)

    def sleep(self, time: float) -> Wait:
        self._acting()
        self._run.has_slept = bool(self._run.has_slept)
        return Wait(self.env, self, self._after(time, "a sleep", 0))

    def start(self, life: Life) -> Process:
        self._acting()
        if not isinstance(life, Generator):
            raise TypeError(f"start() takes a call of a function that yields, and this is {brief(life)}")
        return self.run_as_process(life)

    # The rest is for the scheduler and the waits.

    def run_as_process(self, life: Life) -> Process:
        self.processes.append(Process(self.env, life, self, self._started))
        self._started += 1
        return self.processes[-1]

    def crash(self) -> None:
        acting, self.env._active_proc = self.env._active_proc, None
        for process in self.processes:
            process.crash()
        if self.computing:
            self.timers.clear(self.computing)
        for message in self.inbox.take_all(None, None):
            self._run.post.forget(message)
        self.env._active_proc, self.processes, self.computing, self._started = acting, [], None, 0

    def deliver(self, message: Message) -> None:
        for wait in self._looking:
            if (wait.tag is None or wait.tag == message.tag) and (
                wait.senders is None or message.sender in wait.senders
            ):
                self._run.post.hand_over(self.index, wait.process.number, message, self.env._now - wait.since)
                wait.end(message)
                return
        self.inbox.put(message)

    def look_for(self, wait: Receive) -> Message | None:
        if self.inbox.by_tag and (message := self.inbox.take(wait.tag, wait.senders)):
            self._run.post.hand_over(self.index, wait.process.number, message, 0)
            return message
        self._looking[wait] = None
        return None

    def stop_looking(self, wait: Receive) -> None:
        self._looking.pop(wait, None)

    def note_wait(self, process: Process, event: simpy.Event) -> None:
        journal = self._run.journal
        if self._run.has_slept is False:
            self._run.has_slept = any(type(part) is Wait for part in process.parts)
        if journal.logs_traffic[0] and not any(part.triggered for part in process.parts):
            for part in process.parts:
                journal.wait(self.index, process.number, part.reason, part.tag, part.senders)
            if not process.parts:
                journal.wait(self.index, process.number, "other", None, None)

    def time_is_up(self, wait: Wait) -> Any:
        """Returns what the wait gives, or PENDING if the run is ending and it no longer counts."""
        run = self._run
        if run.ending.because:
            if not run.ending.counts(wait):
                return PENDING
            run.ending.done.add(self.index)
        run.world.last_active = self.env._now
        if wait is self.computing:
            self.computing = None
            return run.learning.gradient(self.index)
        if isinstance(wait, Receive) and run.journal.logs_faults[0]:
            run.journal.timeout(
                self.index, wait.process.number, self.env._now - wait.since, wait.tag, wait.senders
            )
        return None

    def let_go(self, process: Process) -> None:
        self.processes.remove(process)
        if not self.processes:
            self._run.on_return(self)

    def failure(self, error: BaseException) -> BaseException:
        return self._run.failure(self, error)

    def _acting(self) -> int:
        """Returns the number of the process that calls, and counts the call."""
        process: Any = self.env._active_proc
        if type(process) is not Process or process.owner is not self:
            raise RuntimeError(f"only its own processes can make agent {self.name} act")
        self.calls_left -= 1
        if self.calls_left < 0:
            self.calls_left = self._run.review(self)
        return process.number

    def _require_population(self, call: str) -> None:
        if self.is_server:
            raise RuntimeError(f"the server has no population, so it cannot {call}(). Assign its theta")

    def _after(self, time: Any, noun: str, least: float) -> int:
        """Returns the tick at which a `time` is over. One above 0 lasts at least a tick."""
        if not (isinstance(time, int | float | np.integer | np.floating) and time >= least):
            raise ValueError(f"{noun} must be a time from 0 on, and this is {brief(time)}")
        if (time := float(time)) > MAX_TIME:
            return NEVER
        return min(self.env._now + (max(round(time * TICKS_PER_UNIT), 1) if time > 0 else 0), NEVER)

    def _present(self, arcs: dict[int, int]) -> dict[int, int]:
        if not self._run.world.links.uses_slots:
            return arcs
        return {other: arc for other, arc in arcs.items() if self._run.weight_now(arc) != UNSCHEDULED}

    def _senders(self, given: Whom | None) -> Senders:
        if given is None:
            return None
        if type(given) is int and given in self._arc_from:
            return (given,)
        if isinstance(given, set) and given <= self._arc_from.keys():
            return frozenset(given)
        return frozenset(self._among(given, self._arc_from, "senders"))

    def _among(self, given: Any, neighbours: Mapping[int, int], noun: str) -> list[int]:
        """Returns the indices of one agent or several, each of which must be one of these `neighbours`."""
        graph, found = self._run.model.network.graph, []
        for one in given if isinstance(given, Iterable) and not isinstance(given, str) else (given,):
            index = graph.index_of.get(one) if isinstance(one, str) else one
            if not (type(index) is int or isinstance(index, Integral)) or index not in neighbours:
                known = first_few(
                    graph.names[other] if other == self.server else other for other in neighbours
                )
                shown = one if isinstance(one, Integral) else brief(one)
                hint = ". For a server, set has_server = True" if one is None or str(one) == SERVER else ""
                raise ValueError(
                    f"{shown} is not one of its {noun}, which are {known or 'none'}{hint * (not self.server)}"
                )
            found.append(int(index))
        return found

    def _take_all(self, tag: Hashable, sender: Whom | None, is_late: bool) -> list[Message]:
        process, found = self._acting(), self.inbox.take_all(tag, self._senders(sender))
        for message in found:
            self._run.post.hand_over(self.index, process, message, 0, is_late)
        return found

    def __repr__(self) -> str:
        return f"<Agent {self.name!r} of a protocol>"
