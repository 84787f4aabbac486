"""Starts and stops a protocol's agents, and watches for a protocol that gets nowhere."""

from collections import Counter
from collections.abc import Generator
from typing import NamedTuple

from swaynet.agents.protocols.agent import Life
from swaynet.agents.protocols.base import Protocol
from swaynet.agents.state import DOWN, IDLE
from swaynet.engine.core.protocol_steps import weight_now
from swaynet.engine.core.world import World
from swaynet.engine.schedulers.protocols.agent import RunningAgent, Services
from swaynet.engine.schedulers.protocols.ending import Ending
from swaynet.engine.schedulers.protocols.journal import Journal
from swaynet.engine.schedulers.protocols.learning import Learning
from swaynet.engine.schedulers.protocols.post import Post
from swaynet.engine.schedulers.protocols.waits import Receive, Timers
from swaynet.engine.schedulers.simpy_scheduler import SimpyScheduler
from swaynet.primitives.errors import InputError, UserCodeError
from swaynet.primitives.jit import bind, quietly
from swaynet.primitives.limits import MAX_BYTES_UNDER_WAY
from swaynet.primitives.users_lines import defined_at, in_words, paused_at, raised_at
from swaynet.primitives.wording import moment
from swaynet.records.log import EventLog
from swaynet.records.summary import ENDED_BY_THE_PROTOCOL
from swaynet.scenarios.model import Model

# How many calls an agent may make without any progress, and when the run is ending, beside 20 for each agent.
_CALLS, _CALLS_AT_THE_END = 100_000, 1000
_NO_TIME = 1_000_000  # ticks. A message takes at least one


class _Mistake(BaseException):
    """Ends the run. It is no `Exception`, so that a loop which catches those cannot go on."""


class _Progress(NamedTuple):
    tick: int
    batches: int
    updates: int


class ProtocolScheduler(SimpyScheduler):
    ending: Ending

    def __init__(self, world: World, model: Model, protocol: Protocol, log: EventLog) -> None:
        super().__init__(world)
        self.protocol, self._model, self.events_per_call = protocol, model, self.events_per_call // 4
        self._timers, journal = Timers(self.env, world.horizon), Journal(world, log)
        self._post = Post(
            world, model.network, self.env, journal, lambda to, one: self.agents[to].deliver(one)
        )
        self.ending = Ending(self._timers, lambda: bool(self._post.under_way), self._is_owed)
        self.services = Services(
            *(model, world, self.env, self._timers, journal, self._post, Learning(world, model), self.ending),
            bind(weight_now, world, 0),
            *(self._review, self._failure, self._on_return, self._refuse_more_messages),
        )
        self.agents = [RunningAgent(index, self.services) for index in range(model.count)]
        self._reviewed: dict[int, _Progress] = {}
        self._idle_since = _Progress(0, 0, 0)
        self._returned: set[int] = set()
        self.processes = [agent.run_as_process(self._life(agent)) for agent in self.agents]
        world.agents.phase[:] = IDLE
        self._close_plainly, self._close_instant = self._close_instant, self._close_and_look

    @property
    def has_agents_due(self) -> bool:
        return bool(self._timers.open) or self.env.next_entry[0] <= self._world.now

    def run(self, limit: int) -> int:
        return quietly(super().run, limit)  # a run that diverges overflows

    def wake(self, agent: int) -> None:
        self._world.agents.phase[agent] = IDLE
        self._returned.discard(agent)
        self.processes[agent] = self.agents[agent].run_as_process(self._life(self.agents[agent]))

    def interrupt(self, agent: int) -> None:
        self.agents[agent].crash()

    def begin_to_end(self, because: str) -> None:
        if self.ending.because is None:
            self.ending.begin(because, self._world.now)
            for agent in self.agents:
                agent.calls_left = _CALLS_AT_THE_END + 20 * self._model.count

    def _close_and_look(self) -> bool:
        must_look = self._close_plainly()
        if self._returned and self._has_returned():
            self.begin_to_end(ENDED_BY_THE_PROTOCOL)
        return must_look or bool(self.ending.fruitless) or self.ending.is_over

    def _is_owed(self, wait: Receive) -> bool:
        """Tells whether one of its senders is computing, and has not sent a message with its tag yet."""
        senders = (self.agents[one] for one in wait.senders or self.agents[wait.owner.index].senders)
        return any(one.computing and (wait.tag is None or one.last_tag != wait.tag) for one in senders)

    def _has_returned(self) -> bool:
        """Tells whether the server's processes have all returned or, without one, those of all who are up."""
        server, agents = self._model.network.graph.server, self._world.agents
        if server is not None and server in self._returned:
            return True
        return len(self._returned) >= agents.running > 0 and all(
            index in self._returned or phase == DOWN for index, phase in enumerate(agents.phase.tolist())
        )

    def _clear_lines(self) -> None:
        self._post.clear_lines()

    def _life(self, agent: RunningAgent) -> Life:
        life = self.protocol.live(agent)
        if isinstance(life, Generator):
            return (yield from life)
        if len(agent.processes) == 1:
            raise TypeError("live() has no `yield`. Make it a generator, as with `yield agent.compute()`")

    def _on_return(self, agent: RunningAgent) -> None:
        self._returned.add(agent.index)

    def _review(self, agent: RunningAgent) -> int:
        agents, calls = self._world.agents, _CALLS + 20 * self._model.count
        now = _Progress(self._world.now, int(agents.batches[agent.index]), self._world.updates)
        last, self._reviewed[agent.index] = self._reviewed.get(agent.index), now
        if now.updates != self._idle_since.updates:
            self._idle_since = now
        if last and now.batches == last.batches and now.tick - last.tick < _NO_TIME:
            raise _Mistake(
                f"it made {calls:,} calls while hardly any time passed. Let each turn of its loop wait for "
                "something, such as agent.compute() or agent.sleep(1)"
            )
        if self.ending.because:
            self.ending.endless_talker = agent.name
        elif last and now.updates == last.updates:
            computing = (other.computing for other in self.agents if other.computing)
            if not any(wait.since <= last.tick and wait in self._timers.open for wait in computing):
                self.ending.fruitless = (
                    self._idle_since.tick,
                    f"nobody has called agent.step() while agent {agent.name} made {calls:,} other calls",
                )
        return calls

    def _refuse_more_messages(self) -> None:
        fullest = max(self.agents, key=lambda agent: len(agent.inbox))
        where = "most are still under way. Send less, with replace=True, or set network.max_wait"
        if sum(len(agent.inbox) for agent in self.agents) > len(self._post.under_way):
            tags = Counter({tag: len(alike) for tag, alike in fullest.inbox.by_tag.items()})
            where = (
                f"{len(fullest.inbox):,} lie in the inbox of agent {fullest.name}, some with the tag "
                f"{tags.most_common(1)[0][0]!r}. Receive them, or discard() them"
            )
        raise _Mistake(f"the messages hold more than the limit of {MAX_BYTES_UNDER_WAY:,} bytes, and {where}")

    def _failure(self, agent: RunningAgent, error: BaseException) -> BaseException:
        if isinstance(error, Exception) and (known := self._world.attributed(error)) is not error:
            return known
        if isinstance(error, InputError | OSError) and not raised_at(error):
            return error
        process = self.env._active_proc
        place = (
            raised_at(error) or paused_at(getattr(process, "life", None)) or defined_at(self.protocol.live)
        )
        what = str(error) if isinstance(error, _Mistake) else in_words(error)
        if "read-only" in what:
            what += (
                ". Decisions and payloads are fixed. Assign a new one, as in agent.theta = agent.theta - x"
            )
        if isinstance(error, AttributeError) and type(agent).__name__ in what:
            what = what.replace(type(agent).__name__, "ProtocolAgent").rstrip(".")
            what += "" if what.endswith("?") else ". Keep what is the agent's own in agent.state"
        when = moment(agent.time, self._model.filled_in.get("time_unit"), 6)
        failure = UserCodeError(
            f"{type(self.protocol).__name__} failed for agent {agent.name} at {when}{place}: "
            f"{what}{'' if what.endswith('?') else '.'}"
        )
        failure.__cause__ = error
        return failure
