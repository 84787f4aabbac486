"""What `strongest` finds, in words and as tables."""

from collections.abc import Iterator, Sequence

import polars as pl

from swaynet.comparison.harms import MOST_ENTRIES_SHOWN, effect_text, interval_text
from swaynet.primitives.wording import counted, number
from swaynet.records.answers import Answer, Block, TextTable
from swaynet.records.summary import Record
from swaynet.scenarios.assignments import set_options


class StrongPoints(Answer, Record):
    """What `strongest` found.

    An entry has the `edge` as a pair of names, its mean `gain` with the 95% interval `low` to `high`, the
    metric's `value` with it, its `cost`, how many seeds `diverged`, and the `seeds_that_meet_the_goal`.
    With a goal over a span, it has the mean `time_unmet`.

    Attributes:
        verdict: the answer in words.
        added: the edges to add, in turn, as `network.connected` takes them.
        rounds: an entry for each of those.
        ranking: an entry for each spare edge alone, the best first.
        baseline: the metric's mean without any.
        goal_met: whether every seed then meets the goal, or None without one.
        exhaustive: whether each turn tried every edge that was left.
        notes: what else to know in reading it.
        name, metric, goals, cost, seeds, add, directed: what was asked, and of which kind of graph.
    """

    def blocks(self) -> Iterator[Block]:
        yield from self.lines()
        alone = f"Each spare edge alone, against runs with the same {counted(self.seeds, 'seed')} without it."
        if self.ranking:
            yield self._table(alone, self.ranking)
        if self.rounds and self.add > 1:
            yield self._table("The edges that are added, in turn.", self.rounds)

    def lines(self) -> list[str]:
        """Returns the verdict, a sentence to a line."""
        lines, rounds = [], self.rounds
        if rounds:
            lines += [
                f"Add {', then '.join(map(self._name, rounds))}: {self.metric} goes from "
                f"{number(self.baseline, 3)} to {number(rounds[-1].value, 3)}.",
                f"To run with that: {set_options({'network.connected': self.added})}",
            ]
        if self.goals:
            so_far = "" if rounds else " without any further edge"
            lines.append(f"{'Every' if self.goal_met else 'Not every'} seed meets the goal{so_far}.")
        if len(rounds) == len(self.ranking) < self.add:
            lines.append("No spare edge is left.")
        elif len(rounds) < self.add and not self.goal_met:
            lines.append(
                f"No {'further ' if rounds else ''}spare edge that was tried makes {self.metric} better."
            )
        if rounds and self.seeds == 1:
            lines.append("One seed gives no interval.")
        elif doubtful := [self._name(one) for one in rounds if one.low is None or one.low <= 0]:
            lines.append(
                f"The gain of {', '.join(doubtful)} is within what chance does: more seeds would tell."
            )
        if not self.exhaustive:
            lines.append(
                "Later rounds tried only the edges that had done best. A larger `budget` tries more."
            )
        if len(rounds) > 1:
            lines.append(
                f"Each was the best in its turn, and another set of {len(rounds)} may do better together."
            )
        return lines + self.notes

    def _name(self, entry: Record) -> str:
        return ("→" if self.directed else "–").join(entry.edge)

    def _table(self, caption: str, entries: Sequence[Record]) -> TextTable:
        columns = {
            "edge": [self._name(one) for one in entries],
            f"gain in {self.metric}": [effect_text(one, one.gain, self.seeds) for one in entries],
            "95% interval": list(map(interval_text, entries)),
        }
        columns |= {self.cost: [number(one.cost, 3) for one in entries]} if self.cost else {}
        return TextTable.of(caption, pl.DataFrame(columns), MOST_ENTRIES_SHOWN)
