"""A run's longest waits, and the tracer that suits it."""

import polars as pl

from swaynet.records.buffer import EVENT_SCHEMA
from swaynet.records.run import Run
from swaynet.tables.log_pass import Piece, Tally, wait_columns
from swaynet.tables.reading import agents_wait
from swaynet.tables.waits.of_protocols import ProtocolTracer
from swaynet.tables.waits.of_rules import RuleTracer
from swaynet.tables.waits.tracer import WaitTracer

_MOST_WAITS = 5


def tracer_of(run: Run) -> WaitTracer:
    return ProtocolTracer(run) if run.has_protocol else RuleTracer(run)


def longest_chain(
    run: Run, between: tuple[float, float] | None = None
) -> tuple[list[int], float, float] | None:
    """Returns the agents along the longest wait's chain, from its root on, and its start and end."""
    for agent, tick in longest_waits(run, between and (between[0], between[1])):
        tracer = tracer_of(run)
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
        if agents_wait(run) and run.logs_waits:
            self.columns = wait_columns(run)

    def add(self, piece: Piece) -> None:
        waits = piece.waits().select(self.longest.columns).filter(self._has_ended, pl.col("waited") > 1e-8)
        self.longest = (
            pl.concat([self.longest, waits])
            .sort("waited", descending=True, maintain_order=True)
            .unique("agent", keep="first", maintain_order=True)
            .head(_MOST_WAITS)
        )
