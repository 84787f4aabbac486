"""The waits of a protocol's processes, each of which the log has from its `wait` on.

A turn is either work or a wait. Work is all computing in a row. A wait is all waits for one tag in a row,
with nothing sent in between, so that a server's wait for its clients ends with the last of them.
"""

from collections.abc import Iterator
from itertools import chain, groupby, islice, takewhile

from swaynet.primitives.ticks import NEVER
from swaynet.tables.log_search import Event, Query, of, on
from swaynet.tables.waits.tracer import Awaited, Turn, WaitTracer

_MOST_ROWS, _MOST_SENDERS = 100_000, 50
_DOING = {"compute": "computing", "sleep": "asleep", "other": "blocked"}
_LIFE = ("crash", "recover")


class ProtocolTracer(WaitTracer):
    key = "message"

    def turn(self, agent: int, tick: int, process: int = 0) -> Turn:
        own = Query("actor", agent).where(
            lambda event: event["process"] == process or event["event"] in _LIFE
        )
        before = islice(self._log.backwards(own, tick), _MOST_ROWS)
        after = islice(self._log.forwards(own, tick + 1), _MOST_ROWS)
        last, following = next(before, None), next(after, None)
        begins, ends = last["tick"] if last else 0, following["tick"] if following else self.last_tick + 1
        if last and last["event"] == "crash":
            return Turn(agent, -1, begins, ends, ends, None, is_down=True)
        if last is None or last["event"] != "wait":
            return Turn(agent, -1, begins, ends, ends, None, doing="done")
        # Where it waited for several things at once, what ended the wait counts.
        parts, earlier = next(groups := _by_waits(chain([last], before)))
        is_ended_by_one = following is None or following["event"] in ("receive", "timeout", *_LIFE)
        wait = min(
            parts,
            key=lambda part: (
                (part["reason"] == "message") != is_ended_by_one,
                following is not None and part["tag"] != following["tag"],
            ),
        )
        for parts, next_earlier in groups:
            if not (
                all(_goes_on(event, wait) for event in earlier)
                and len(parts) == 1
                and _is_alike(parts[0], wait)
            ):
                break
            begins, earlier = parts[0]["tick"], next_earlier
        ending, wait = self._end_of(wait, chain([following] if following else [], after))
        ends = ending["tick"] if ending else self.last_tick + 1
        if wait["reason"] != "message":
            return Turn(agent, wait["version"], begins, ends, ends, ending, doing=_DOING[wait["reason"]])
        if ending and ending["event"] in ("receive", "timeout"):
            return Turn(
                agent,
                wait["version"],
                begins,
                begins,
                ends,
                ending | {"waited_for": ending["sender"]},
                last_wait=wait,
            )
        return Turn(agent, wait["version"], begins, begins, ends, None, last_wait=wait)

    def _end_of(self, wait: Event, later: Iterator[Event]) -> tuple[Event | None, Event]:
        """Returns the event that ends the turn, if one does, and the turn's last wait."""
        ending = None
        for event in later:
            if ending is None:
                ending = event
            if event["event"] == "wait" and _is_alike(event, wait):
                ending, wait = None, event
            elif not _goes_on(event, wait):
                break
        return ending, wait

    def _awaited(self, turn: Turn) -> Awaited:
        """Takes the sender whose message ended the wait or, of those that were missing, came last."""
        wait, ending = turn.last_wait, turn.update
        assert wait is not None
        if ending and ending["event"] == "receive":
            return self._awaited_from(turn, wait, ending["sender"], ending)
        named = (ending or wait)["missing_peers"] or self._lacking(turn, wait)
        found = [self._awaited_from(turn, wait, sender, None) for sender in named[:_MOST_SENDERS]]
        return max(
            found,
            key=lambda one: self._lateness(turn, wait, one),
            default=Awaited(turn.agent, {"tag": wait["tag"]}, None),
        )

    def _lacking(self, turn: Turn, wait: Event) -> list[int]:
        """Returns the senders whose message with this tag it has not just taken."""
        taken = Query("receiver", turn.agent, ("receive",), wait["tag"])
        heard = {event["sender"] for event in self._log.forwards(taken, turn.begins, turn.ends)}
        senders = self._graph.senders_of(turn.agent).tolist()
        return [sender for sender in senders if sender not in heard] or senders

    def _awaited_from(self, turn: Turn, wait: Event, sender: int, taken: Event | None) -> Awaited:
        """Takes the first fitting message since it last heard from this sender, or gave up on it."""
        agent, last, since = turn.agent, min(turn.ends, self.last_tick), -1
        gave_up = of(agent, "timeout").tagged(wait["tag"]).where(lambda event: event["tag"] == wait["tag"])
        settled = on(sender, agent, "receive").tagged(wait["tag"])
        if heard := next(self._log.backwards(settled, turn.begins), None):
            since = heard["message"]
        timeout = next(self._log.backwards(gave_up, turn.begins), None)
        fitting = on(sender, agent, "send").tagged(wait["tag"])
        sent = takewhile(
            lambda event: event["message"] > since and (not timeout or event["tick"] > timeout["tick"]),
            self._log.backwards(fitting, last),
        )
        sends = list(islice(sent, _MOST_SENDERS))[::-1]
        if taken:
            sends = [
                event
                for event in sends
                if event["message"] < taken["message"] and self._was_lost(event, last)
            ]
            its = fitting.where(lambda event: event["message"] == taken["message"])
            sends += islice(self._log.backwards(its, last), 1)
        else:
            sends = [event for event in sends if (self._fate(event, last) or {}).get("reason") != "replaced"]
        message = sends[0] if sends else None
        known = next(
            chain(
                [message] if message else [],
                self._log.forwards(fitting, last),
                self._log.backwards(fitting, last),
            ),
            None,
        )
        awaited = Awaited(sender, {"tag": (taken or wait)["tag"]}, message, known["process"] if known else 0)
        return awaited._replace(request=self._request(turn, awaited, message["tick"] if message else last))

    def _request(self, turn: Turn, awaited: Awaited, answered_at: int) -> Event | None:
        """Returns what the agent sent as it began to wait, if the other was waiting for just that."""
        sends = self._log.forwards(on(turn.agent, awaited.sender, "send"), turn.begins, turn.begins)
        if (request := next(sends, None)) is None or request["tick"] >= answered_at:
            return None
        fate = self._fate(request, answered_at)
        tick = max(fate["tick"] - 1, request["tick"]) if fate else answered_at
        if (fate and fate["reason"] == "replaced") or not self.turn(
            awaited.sender, tick, awaited.process
        ).last_wait:
            return None
        its = of(awaited.sender, "wait").where(lambda event: event["process"] == awaited.process)
        wait = next(self._log.backwards(its, tick))
        fits = wait["tag"] in (None, request["tag"]) and turn.agent in (wait["missing_peers"] or [turn.agent])
        return request if fits else None

    def _was_lost(self, message: Event, last: int) -> bool:
        return (self._fate(message, last) or {}).get("reason") not in (None, "replaced")

    def _lateness(self, turn: Turn, wait: Event, awaited: Awaited) -> int:
        """Returns when that sender's message arrived after all, if it did."""
        comes = on(awaited.sender, turn.agent, "deliver").tagged(wait["tag"])
        found = next(self._log.forwards(comes, turn.ends, min(turn.ends + 2 * turn.wait, NEVER)), None)
        return found["tick"] if found else NEVER


def _by_waits(backwards: Iterator[Event]) -> Iterator[tuple[list[Event], list[Event]]]:
    """Yields the parts of each wait, the latest first, with what the process did just before it."""
    parts: list[Event] = []
    for tick, group in groupby(backwards, lambda event: event["tick"] if event["event"] == "wait" else None):
        events = list(group)
        if parts:
            yield parts, events if tick is None else []
        parts = [] if tick is None else events
    if parts:
        yield parts, []


def _is_alike(one: Event, other: Event) -> bool:
    return (one["reason"], one["tag"]) == (other["reason"], other["tag"])


def _goes_on(event: Event, wait: Event) -> bool:
    """Tells whether this event, between two such waits, leaves them one turn."""
    return event["event"] in (("receive", "assign") if wait["reason"] == "message" else ("update", "assign"))
