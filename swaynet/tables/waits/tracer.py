"""Follows a wait back through a run's log. A subclass knows how rules, or protocols, log their waits."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice, takewhile
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from swaynet.primitives.ticks import NEVER, to_ticks, to_time
from swaynet.records.buffer import PROTOCOL_COLUMNS
from swaynet.records.run import Run
from swaynet.records.summary import Record
from swaynet.tables.log_search import Event, LogSearch, of, on
from swaynet.tables.reading import graph_of

_COLUMNS = (
    "tick event agent sender receiver version reason waited waited_for missing_peers queued tries bits "
    "transfer pipe sent_at details"
)
MOST_STEPS = 500
MOST_TURNS = 50  # of a sender, while one agent waits for it
_MOST_STEPS_IN_LINE = 1000


class Turn(NamedTuple):
    """An agent's time between two updates. It computes from `begins`, and waits from `computed` to `ends`.

    `version` is the one that it has meanwhile, and `update` the event that ends the turn, if one does.
    Without that, the log does not say when it had computed, and its mean compute time stands in.
    """

    agent: int
    version: int
    begins: int
    computed: int
    ends: int
    update: Event | None
    is_down: bool = False
    doing: str = "computing"  # until it waits
    last_wait: Event | None = None  # of a protocol's, as the log has it

    @property
    def wait(self) -> int:
        return self.ends - self.computed


class Awaited(NamedTuple):
    """The message that a wait was for: its `sender`, its version or tag as its `name`, and its sending.

    Under a protocol, the sender's `process` may first have waited for a `request` from the one who waits.
    """

    sender: int
    name: dict[str, Any]
    message: Event | None
    process: int = 0
    request: Event | None = None


class Hold(NamedTuple):
    """One thing that kept a message from its receiver: for how many `ticks`, and the `root` or `turn`."""

    ticks: int
    root: Record | None
    turn: Turn | None = None


class WaitTracer:
    """Follows waits in a run with a full log. Agents are indices, and times are ticks."""

    key: str  # the column by which a direction's messages differ

    def __init__(self, run: Run) -> None:
        columns = [*_COLUMNS.split(), *(PROTOCOL_COLUMNS if run.has_protocol else ())]
        self._run, self._log, self._graph = run, LogSearch(run, columns), graph_of(run)
        self._link = cache(lambda *ends: run.links.row(int(self._graph.arcs(*ends)), named=True))
        self._steps: dict[tuple[object, ...], tuple[Awaited, dict[int, Hold]]] = {}  # chains share many
        self.last_tick = (
            self._log.last_tick if run.summary.status == "incomplete" else to_ticks(run.summary.time)
        )

    @property
    def work(self) -> int:
        """Its effort so far, in events that it has looked at."""
        return self._log.work

    def turn(self, agent: int, tick: int, process: int = 0) -> Turn:
        """Returns the turn that an agent is in once all at `tick` has happened."""
        raise NotImplementedError

    def _awaited(self, turn: Turn) -> Awaited:
        raise NotImplementedError

    def _tag_of(self, message: Event) -> dict[str, Any]:
        return {"tag": message["tag"]} if "tag" in message else {}

    def chain(self, turn: Turn) -> tuple[list[Record], Record]:
        """Follows a turn's wait back to its root. Each step goes by what held its message longest."""
        steps, followed, horizon = list[Record](), set[tuple[object, ...]](), self.last_tick
        while len(steps) < MOST_STEPS:
            ends = min(turn.ends, self.last_tick)
            horizon = min(horizon, ends)
            awaited, hold = self._step(turn, horizon)
            sender = awaited.sender
            followed.add(turn[:4])
            steps.append(
                Record(
                    agent=turn.agent,
                    waited_for=sender,
                    **awaited.name,
                    since=to_time(turn.computed),
                    until=to_time(ends),
                    ended=_ending(turn),
                )
            )
            if hold.turn is None or hold.turn[:4] in followed:
                return steps, Record(
                    hold.root or {"kind": "unknown", "time": steps[-1].since, "agent": sender}
                )
            turn = hold.turn
        return steps, Record(kind="unknown", time=steps[-1].since, agent=steps[-1].waited_for)

    def _step(self, turn: Turn, horizon: int) -> tuple[Awaited, Hold]:
        """Returns what a turn waits for, and what held that longest. The first wait ends at the `horizon`."""
        key = *turn[:5], turn.last_wait and turn.last_wait["process"]
        self._log.work += 1
        if key not in self._steps:
            self._steps[key] = self._awaited(turn), {}
        awaited, holds = self._steps[key]
        if awaited.message and awaited.message["tick"] > horizon:  # too late to matter
            turn, awaited = turn._replace(ends=horizon), awaited._replace(message=None)
        if turn.ends not in holds:
            holds[turn.ends] = max(self._holds(turn, awaited), key=lambda hold: hold.ticks)
        return awaited, holds[turn.ends]

    def _holds(self, turn: Turn, awaited: Awaited) -> Iterator[Hold]:
        """Yields what kept the message. Of two that did so equally long, the first counts."""
        first, last = turn.computed, min(turn.ends, self.last_tick)
        if message := awaited.message:
            if (fate := self._fate(message, last)) and (
                crash := self._crash_of(turn.agent, fate["tick"], turn.begins)
            ):
                yield Hold(NEVER, self._root_of_crash(turn.agent, crash["tick"], message))
            yield from self._holds_on_the_way(message, last)
            last = message["tick"]
        if request := awaited.request:
            yield from self._holds_on_the_way(request, last)
            if (first := (self._fate(request, last) or {"tick": last})["tick"]) == last:
                return
            if not message and (crash := self._crash_of(awaited.sender, first, last)):
                yield Hold(NEVER, self._root_of_crash(awaited.sender, crash["tick"], request))
        yield from self._holds_at_the_sender(awaited.sender, awaited.process, first, last)

    def _fate(self, message: Event, last: int) -> Event | None:
        ends = on(message["sender"], message["receiver"], "deliver", "drop")
        same = ends.where(lambda event: event[self.key] == message[self.key])
        return next(self._log.forwards(same, message["tick"], last), None)

    def _holds_on_the_way(self, message: Event, last: int) -> Iterator[Hold]:
        fate = self._fate(message, last)
        about = {name: message[name] for name in ("sender", "receiver", "version")}
        about = {"time": to_time(message["tick"]), **about, **self._tag_of(message)}
        if fate and fate["event"] == "drop":
            yield Hold(NEVER, self._root_of_drop(message, fate, about))
            return
        flight = (fate["tick"] if fate else last) - message["tick"]
        about |= {} if fate else {"unfinished": True}
        in_line, pipe = self._time_in_line(message, last)
        in_line = min(in_line, flight)
        yield Hold(flight - in_line, Record(kind="delay", **about, lasted=to_time(flight - in_line)))
        yield Hold(in_line, Record(kind="queue", **about, lasted=to_time(in_line), **pipe))

    def _crash_of(self, agent: int, delivered_at: int, last: int) -> Event | None:
        """Returns a crash by which a protocol's agent lost a message that it had been given."""
        if not self._run.has_protocol:
            return None
        return next(self._log.forwards(of(agent, "crash"), delivered_at + 1, last), None)

    def _root_of_crash(self, agent: int, tick: int, message: Event) -> Record:
        down = self.turn(agent, tick)
        times = {"time": to_time(down.begins), "lasted": to_time(down.ends - down.begins)}
        how = "missed" if agent == message["receiver"] else "unsent"
        return Record(kind="down", **times, agent=agent, **{how: message["version"]}, **self._tag_of(message))

    def _root_of_drop(self, message: Event, drop: Event, about: dict[str, Any]) -> Record:
        sender, receiver, tick = message["sender"], message["receiver"], drop["tick"]
        if drop["reason"] == "crashed":
            return self._root_of_crash(receiver if drop["agent"] is None else drop["agent"], tick, message)
        root = Record(kind="drop", **about | {"time": to_time(tick)}, reason=drop["reason"])
        if drop["reason"] == "congestion":
            root.update(self._bottleneck(message, drop, tick))
        if drop["reason"] == "cut" and len(self._run.nodes):
            cut = next(self._log.backwards(on(sender, receiver, "cut"), tick), None)
            root.update(json.loads((cut and cut["details"]) or "{}"))
        return root

    def _time_in_line(self, message: Event, last: int) -> tuple[int, dict[str, Any]]:
        """Returns a message's ticks in line and in transfer up to `last`, and what is known of its pipe."""
        if not self._run.logs("queued"):
            return 0, {}
        link = self._link(message["sender"], message["receiver"])
        if message["tries"] is not None:  # it had no pipe, or an earlier release settled all at the sending
            sending = message["tries"] * (message["bits"] or 0) / link["bandwidth"]
            return to_ticks(min((message["queued"] or 0) + sending, 1e9)), {}
        if (fate := self._fate(message, NEVER)) and fate["transfer"] is not None:
            left_at = min(to_ticks(_left_line_at(fate)), last)
            return left_at - message["tick"], self._bottleneck(message, fate, left_at)
        if link["oldest"] and to_ticks(self._run.summary.time - link["oldest"]) <= message["tick"] + 1:
            return last - message["tick"], {"pipe": link["pipe"] or None, "stayed": True}
        return max(last - message["tick"] - to_ticks(min(link["delay"], 1e9)), 0), {}  # it was in flight

    def _bottleneck(self, message: Event, fate: Event, last: int) -> dict[str, Any]:
        """Names the pipe that held back longest the transfers in a message's line, from its sending on.

        The log has one pipe for each whole transfer, so `judged` is the span that those cover, if far wider.
        """
        first, until = to_time(message["tick"]), to_time(last)
        held, spans = Counter[str | None]({fate["pipe"]: 0}), {fate["pipe"]: [first, until]}
        ends = on(message["sender"], message["receiver"], "deliver", "drop").where(itemgetter("transfer"))
        ahead = takewhile(
            lambda other: other["tick"] >= message["tick"], self._log.backwards(ends, fate["tick"])
        )
        for other in islice(ahead, _MOST_STEPS_IN_LINE):
            began, ended = other["sent_at"] + other["queued"], _left_line_at(other)
            if (shared := min(ended, until) - max(began, first)) > 0:
                held[other["pipe"]] += shared
                span = spans.setdefault(other["pipe"], [first, until])
                span[:] = min(span[0], began), max(span[1], ended)
        if (pipe := held.most_common(1)[0][0]) is None:
            return {}
        return {"pipe": pipe} | ({"judged": spans[pipe]} if np.ptp(spans[pipe]) > 2 * (until - first) else {})

    def _holds_at_the_sender(self, sender: int, process: int, first: int, last: int) -> Iterator[Hold]:
        """Yields what held the sender up, from `first`, when the receiver began to wait, to `last`."""
        turns: list[Turn] = []
        while (tick := (turns[-1].begins if turns else last) - 1) >= 0 and len(turns) < MOST_TURNS:
            turns.append(self.turn(sender, tick, process))
            if turns[-1].begins <= first:
                break
        # A wait or a crash counts whole, since what began before may have made it late.
        idle = [
            min(turn.ends, last) - (turn.begins if turn.is_down else min(turn.computed, last))
            for turn in turns
        ]
        steps = [turn for turn in turns if not turn.is_down]
        if slowest := max(steps, key=lambda turn: min(turn.computed, last) - turn.begins, default=None):
            lasted = min(slowest.computed, last) - slowest.begins
            root = Record(
                kind=slowest.doing, time=to_time(slowest.begins), agent=sender, lasted=to_time(lasted)
            )
            yield Hold(max(last - first - sum(idle), 0), root)
        for turn, ticks in zip(turns, idle, strict=True):
            if turn.is_down:
                down = to_time(min(turn.ends, self.last_tick) - turn.begins)
                yield Hold(ticks, Record(kind="down", time=to_time(turn.begins), agent=sender, lasted=down))
            elif ticks:
                yield Hold(ticks, None, turn)


def _left_line_at(fate: Event) -> float:
    return fate["sent_at"] + fate["queued"] + fate["transfer"]


def _ending(turn: Turn) -> str:
    if turn.update is None:
        return "never"
    return "timeout" if turn.update["waited_for"] is None else "message"
