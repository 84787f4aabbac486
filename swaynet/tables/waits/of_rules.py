"""The waits of a rule's agents, which the log has in their updates."""

import operator
from functools import cached_property
from itertools import takewhile

from swaynet.primitives.ticks import NEVER, to_ticks
from swaynet.records.run import Run
from swaynet.tables.log_search import Query, of, on
from swaynet.tables.waits.tracer import MOST_TURNS, Awaited, Turn, WaitTracer

_SILENT = 5  # times its mean compute time. A real program that is killed logs no crash


class RuleTracer(WaitTracer):
    key = "version"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._settings = run.settings.agents

    def turn(self, agent: int, tick: int, process: int = 0) -> Turn:
        turn = self._turn(agent, tick)
        usual = self._run.agents["compute_time"][agent] if self._run.is_measured else None
        is_silent = usual and not turn.is_down and turn.computed - turn.begins > to_ticks(_SILENT * usual)
        return turn._replace(doing="silent") if is_silent else turn

    def _turn(self, agent: int, tick: int) -> Turn:
        own = of(agent, "update", "crash", "recover")
        before = next(self._log.backwards(own, tick), None)
        after = next(self._log.forwards(own, tick + 1), None)
        begins, ends = before["tick"] if before else 0, after["tick"] if after else self.last_tick + 1
        if before and before["event"] == "crash":
            return Turn(agent, -1, begins, ends, ends, None, is_down=True)
        if after and after["event"] == "update":
            turn = Turn(
                agent, after["version"] - 1, begins, ends - to_ticks(after["waited"] or 0), ends, after
            )
            # A real program's clock runs on while it only looks at what it has.
            is_idle = self._run.is_measured and after["waited_for"] is None and not self._missing(turn)
            return turn._replace(computed=ends) if is_idle else turn
        sending = next(self._log.backwards(Query("sender", agent, ("send",)), tick), None)
        version = max((event and event["version"]) or 0 for event in (before, sending))
        computed = (
            begins + to_ticks(min(self._run.agents["compute_time"].fill_null(1e9)[agent], 1e9))
            if self._has_agents
            else ends
        )
        turn = Turn(agent, version, begins, min(computed, ends), ends, None)
        is_done = self._settings.mode == "sync" and version == self._run.settings.steps
        return (
            turn
            if self._settings.waits and not is_done and self._lacking(turn)
            else turn._replace(computed=ends)
        )

    def _awaited(self, turn: Turn) -> Awaited:
        sender, version = self._last_sender(turn), self._needed(turn)
        sends = self._log.backwards(on(sender, turn.agent, "send"), min(turn.ends, self.last_tick))
        # If it skipped that version, or sent it in no slot, the next one is the message.
        sent = [*takewhile(lambda event: event["version"] >= version, sends)]
        if self._settings.mode == "sync":
            sent = [event for event in sent if event["version"] == version]
        return Awaited(sender, {"version": version}, sent[-1] if sent else None)

    @cached_property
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

    def _last_sender(self, turn: Turn) -> int:
        """Returns the sender whose message ended the wait or, of those that were missing, came last."""
        if turn.update and turn.update["waited_for"] is not None:
            return turn.update["waited_for"]
        missing = self._missing(turn)
        if len(missing) == 1:
            return missing[0]
        # One that comes after as long again counts as one that never does.
        last, needed = min(turn.ends + 2 * turn.wait, NEVER), self._needed(turn)
        arrivals = [self._arrival(sender, turn.agent, needed, turn.ends, last) for sender in missing]
        return missing[arrivals.index(max(arrivals))]

    def _missing(self, turn: Turn) -> list[int]:
        timeout = next(self._log.forwards(of(turn.agent, "timeout"), turn.ends, turn.ends), None)
        return (timeout and timeout["missing_peers"]) or self._lacking(turn)

    def _arrival(self, sender: int, receiver: int, version: int, first: int, last: int) -> int:
        will_do = operator.eq if self._settings.mode == "sync" else operator.ge
        brings_it = on(sender, receiver, "deliver").where(lambda event: will_do(event["version"], version))
        found = next(self._log.forwards(brings_it, first, last), None)
        return found["tick"] if found else NEVER

    def _lacking(self, turn: Turn) -> list[int]:
        """Returns the senders from whom nothing that will do has come by the turn's end."""
        needed, lacking = self._needed(turn), []
        for sender in self._graph.senders_of(turn.agent).tolist() if needed >= 0 else ():
            heard = self._log.backwards(on(sender, turn.agent, "deliver"), turn.ends - 1)
            versions = [event["version"] for event, _ in zip(heard, range(MOST_TURNS), strict=False)]
            if self._settings.mode != "sync":
                lacking += [sender] * (max(versions, default=-1) < needed)
            elif needed not in versions and self._counts_on(turn, sender):
                lacking.append(sender)
        return lacking

    def _counts_on(self, turn: Turn, sender: int) -> bool:
        """Tells whether it expects that message: in `sync`, only over edges on which it could send."""
        own = list(self._log.forwards(on(turn.agent, sender, "send", "drop"), turn.begins, turn.computed))
        return self._graph.directed or (bool(own) and all(event["reason"] != "edge_down" for event in own))
