"""Chains of waits: for whom an agent waited, for whom that one had waited, and what began it."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from swaynet.primitives.ticks import NEVER, to_ticks, to_time
from swaynet.records.buffer import EVENT_SCHEMA
from swaynet.records.run import Run
from swaynet.records.summary import Record
from swaynet.tables.log_pass import Piece, Tally
from swaynet.tables.log_search import Event, LogSearch
from swaynet.tables.reading import graph_of

_COLUMNS = (
    "tick event agent sender receiver version reason waited waited_for missing_peers queued tries bits "
    "transfer pipe sent_at details"
)
MOST_STEPS = 500
_MOST_TURNS = 50  # of a sender, while one agent waits for it
_MOST_STEPS_IN_LINE = 1000
_MOST_WAITS = 3
_EVENT = pl.col("event")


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

    @property
    def wait(self) -> int:
        return self.ends - self.computed


class Hold(NamedTuple):
    """One thing that kept a message from its receiver: for how many `ticks`, and the `root` or `turn`."""

    ticks: int
    root: Record | None
    turn: Turn | None = None


class WaitTracer:
    """Follows waits in a run with a full log. Agents are indices, and times are ticks."""

    def __init__(self, run: Run) -> None:
        self._run, self._log, self._graph = run, LogSearch(run, _COLUMNS.split()), graph_of(run)
        self._settings = run.scenario.settings.agents
        self.last_tick = (
            self._log.last_tick if run.summary.status == "incomplete" else to_ticks(run.summary.time)
        )

    def turn(self, agent: int, tick: int) -> Turn:
        """Returns the turn that an agent is in once all at `tick` has happened."""
        own = (pl.col("agent") == agent) & _EVENT.is_in(["update", "crash", "recover"])
        before = next(self._log.backwards(own, tick), None)
        after = next(self._log.forwards(own, tick + 1), None)
        begins, ends = before["tick"] if before else 0, after["tick"] if after else self.last_tick + 1
        if before and before["event"] == "crash":
            return Turn(agent, -1, begins, ends, ends, None, is_down=True)
        if after and after["event"] == "update":
            return Turn(agent, after["version"] - 1, begins, ends - to_ticks(after["waited"]), ends, after)
        sending = next(self._log.backwards((_EVENT == "send") & (pl.col("sender") == agent), tick), None)
        version = max((event and event["version"]) or 0 for event in (before, sending))
        computed = (
            begins + to_ticks(min(self._run.agents["compute_time"][agent], 1e9)) if self._has_agents else ends
        )
        turn = Turn(agent, version, begins, min(computed, ends), ends, None)
        is_done = self._settings.mode == "sync" and version == self._run.scenario.settings.steps
        return (
            turn
            if self._settings.waits and not is_done and self._lacking(turn)
            else turn._replace(computed=ends)
        )

    def chain(self, turn: Turn) -> tuple[list[Record], Record]:
        """Follows a turn's wait back to its root. Each step goes by what held its message longest."""
        steps, followed = list[Record](), set[tuple[object, ...]]()
        while len(steps) < MOST_STEPS:
            sender, version = self._awaited(turn), self._needed(turn)
            ends = min(turn.ends, self.last_tick)
            followed.add(turn[:4])
            steps.append(
                Record(
                    agent=turn.agent,
                    waited_for=sender,
                    version=version,
                    since=to_time(turn.computed),
                    until=to_time(ends),
                    ended=_ending(turn),
                )
            )
            hold = max(self._holds(turn, sender, version), key=lambda hold: hold.ticks)
            if hold.turn is None or hold.turn[:4] in followed:
                return steps, hold.root or Record(kind="unknown", time=steps[-1].since, agent=sender)
            turn = hold.turn
        return steps, Record(kind="unknown", time=steps[-1].since, agent=steps[-1].waited_for)

    @property
    def _has_agents(self) -> bool:
        """A large run that was killed has no table of agents."""
        return self._run.store.read("agents.parquet") is not None

    def _needed(self, turn: Turn) -> int:
        """Returns the oldest version that will do."""
        if self._settings.mode == "sync":
            return turn.version
        oldest = turn.version - (self._settings.max_staleness or 0)
        every = (
            getattr(self._settings.algorithm, "every", 1)
            if self._settings.algorithm.kind == "local-steps"
            else 1
        )
        return oldest - oldest % every

    def _awaited(self, turn: Turn) -> int:
        """Returns the sender whose message ended the wait or, of those that were missing, came last."""
        if turn.update and turn.update["waited_for"] is not None:
            return turn.update["waited_for"]
        gave_up = (_EVENT == "timeout") & (pl.col("agent") == turn.agent)
        timeout = next(self._log.forwards(gave_up, turn.ends, turn.ends), None)
        missing = timeout["missing_peers"] if timeout else self._lacking(turn)
        if len(missing) == 1:
            return missing[0]
        # One that comes after as long again counts as one that never does.
        last, needed = min(turn.ends + 2 * turn.wait, NEVER), self._needed(turn)
        arrivals = [self._arrival(sender, turn.agent, needed, turn.ends, last) for sender in missing]
        return missing[arrivals.index(max(arrivals))]

    def _arrival(self, sender: int, receiver: int, version: int, first: int, last: int) -> int:
        brings_it = (
            pl.col("version") == version if self._settings.mode == "sync" else pl.col("version") >= version
        )
        found = next(self._log.forwards(_on(sender, receiver, "deliver") & brings_it, first, last), None)
        return found["tick"] if found else NEVER

    def _lacking(self, turn: Turn) -> list[int]:
        """Returns the senders from whom nothing that will do has come by the turn's end."""
        needed, lacking = self._needed(turn), []
        for sender in self._graph.senders_of(turn.agent).tolist() if needed >= 0 else ():
            heard = self._log.backwards(_on(sender, turn.agent, "deliver"), turn.ends - 1)
            versions = [event["version"] for event, _ in zip(heard, range(_MOST_TURNS), strict=False)]
            if self._settings.mode != "sync":
                lacking += [sender] * (max(versions, default=-1) < needed)
            elif needed not in versions and self._counts_on(turn, sender):
                lacking.append(sender)
        return lacking

    def _counts_on(self, turn: Turn, sender: int) -> bool:
        """Tells whether it expects that message: in `sync`, only over edges on which it could send."""
        own = list(self._log.forwards(_on(turn.agent, sender, "send", "drop"), turn.begins, turn.begins))
        return self._graph.directed or (bool(own) and all(event["reason"] != "edge_down" for event in own))

    def _holds(self, turn: Turn, sender: int, version: int) -> Iterator[Hold]:
        """Yields what kept the message. Of two that did so equally long, the first counts."""
        last, link = min(turn.ends, self.last_tick), {"sender": sender, "receiver": turn.agent}
        sends = self._log.backwards(_on(sender, turn.agent, "send"), last)
        # If it skipped that version, or sent it in no slot, the next one is the message.
        sent = [*takewhile(lambda event: event["version"] >= version, sends)]
        if self._settings.mode == "sync":
            sent = [event for event in sent if event["version"] == version]
        if sent:
            message = sent[-1]
            same = (pl.col("version") == message["version"]) & _on(sender, turn.agent, "deliver", "drop")
            fate = next(self._log.forwards(same, message["tick"], last), None)
            about = {"time": to_time(message["tick"]), **link, "version": message["version"]}
            if fate and fate["event"] == "drop":
                yield Hold(NEVER, self._root_of_drop(message, fate, about))
                return
            flight = (fate["tick"] if fate else last) - message["tick"]
            about |= {} if fate else {"unfinished": True}
            in_line, pipe = self._time_in_line(message, last)
            in_line = min(in_line, flight)
            yield Hold(flight - in_line, Record(kind="delay", **about, lasted=to_time(flight - in_line)))
            yield Hold(in_line, Record(kind="queue", **about, lasted=to_time(in_line), **pipe))
            last = message["tick"]
        yield from self._holds_at_the_sender(sender, turn.computed, last)

    def _root_of_drop(self, message: Event, drop: Event, about: dict[str, Any]) -> Record:
        sender, receiver, tick = message["sender"], message["receiver"], drop["tick"]
        if drop["reason"] == "crashed":
            agent = receiver if drop["agent"] is None else drop["agent"]
            down = self.turn(agent, tick)
            times = {"time": to_time(down.begins), "lasted": to_time(down.ends - down.begins)}
            how = "missed" if agent == receiver else "unsent"
            return Record(kind="down", **times, agent=agent, **{how: message["version"]})
        root = Record(kind="drop", **about | {"time": to_time(tick)}, reason=drop["reason"])
        if drop["reason"] == "congestion":
            root.update(self._bottleneck(message, drop, tick))
        if drop["reason"] == "cut" and len(self._run.nodes):
            cut = next(self._log.backwards(_on(sender, receiver, "cut"), tick), None)
            root.update(json.loads((cut and cut["details"]) or "{}"))
        return root

    def _time_in_line(self, message: Event, last: int) -> tuple[int, dict[str, Any]]:
        """Returns a message's ticks in line and in transfer up to `last`, and what is known of its pipe."""
        link = self._run.links.row(int(self._graph.arcs(message["sender"], message["receiver"])), named=True)
        if message["tries"] is not None:  # it had no pipe, or an earlier release settled all at the sending
            sending = message["tries"] * message["bits"] / link["bandwidth"]
            return to_ticks(min(message["queued"] + sending, 1e9)), {}
        ends = _on(message["sender"], message["receiver"], "deliver", "drop")
        fate = next(
            self._log.forwards(ends & (pl.col("version") == message["version"]), message["tick"]), None
        )
        if fate is not None:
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
        ends = _on(message["sender"], message["receiver"], "deliver", "drop") & (pl.col("transfer") > 0)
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

    def _holds_at_the_sender(self, sender: int, first: int, last: int) -> Iterator[Hold]:
        """Yields what held the sender up, from `first`, when the receiver began to wait, to `last`."""
        turns: list[Turn] = []
        while (tick := (turns[-1].begins if turns else last) - 1) >= 0 and len(turns) < _MOST_TURNS:
            turns.append(self.turn(sender, tick))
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
                kind="computing", time=to_time(slowest.begins), agent=sender, lasted=to_time(lasted)
            )
            yield Hold(max(last - first - sum(idle), 0), root)
        for turn, ticks in zip(turns, idle, strict=True):
            if turn.is_down:
                yield Hold(
                    ticks, Record(kind="down", time=to_time(turn.begins), agent=sender, lasted=to_time(ticks))
                )
            elif ticks:
                yield Hold(ticks, None, turn)


def longest_chain(
    run: Run, between: tuple[float, float] | None = None
) -> tuple[list[int], float, float] | None:
    """Returns the agents along the longest wait's chain, from its root on, and its start and end."""
    for agent, tick in longest_waits(run, between and (between[0], between[1])):
        tracer = WaitTracer(run)
        chain, root = tracer.chain(tracer.turn(agent, tick))
        agents = [one for step in reversed(chain) for one in (step.waited_for, step.agent)]
        return list(dict.fromkeys(agents)), min(root.time, chain[0].since), chain[0].until
    return None


def longest_waits(run: Run, between: tuple[float, float] | None = None) -> list[tuple[int, int]]:
    """Returns the few agents that had the longest waits, each with the last tick of that wait."""
    return LongestWaits.of(run, between).longest.select("agent", pl.col("tick") - 1).rows()


class LongestWaits(Tally):
    """The `longest` waits that ended between two times, and no two of one agent."""

    def __init__(self, run: Run, between: tuple[float, float] | None) -> None:
        super().__init__(run, between)
        self._has_ended = between is None or pl.col("time").is_between(*between)
        self.longest = pl.DataFrame(schema=EVENT_SCHEMA).select("agent", "time", "tick", "waited")
        if run.scenario.settings.agents.waits and run.logs_waits:
            self.columns = self.longest.columns

    def add(self, piece: Piece) -> None:
        waits = piece.of("update").select(self.columns).filter(self._has_ended, pl.col("waited") > 1e-8)
        self.longest = (
            pl.concat([self.longest, waits])
            .sort("waited", descending=True, maintain_order=True)
            .unique("agent", keep="first", maintain_order=True)
            .head(_MOST_WAITS)
        )


def _on(sender: int, receiver: int, *events: str) -> pl.Expr:
    return (pl.col("sender") == sender) & (pl.col("receiver") == receiver) & _EVENT.is_in(events)


def _left_line_at(fate: Event) -> float:
    return fate["sent_at"] + fate["queued"] + fate["transfer"]


def _ending(turn: Turn) -> str:
    if turn.update is None:
        return "never"
    return "timeout" if turn.update["waited_for"] is None else "message"
