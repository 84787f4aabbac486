"""What `strongest` finds, in words and as tables."""

from collections.abc import Sequence

import polars as pl

from swaynet.primitives.wording import counted, number
from swaynet.records.notebooks import as_html
from swaynet.records.summary import Record
from swaynet.scenarios.assignments import set_options


class Gains(Record):
    """The JSON object of `strongest`."""

    def lines(self) -> list[str]:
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
                "Later rounds tried only the edges that had done best. A larger --budget tries more."
            )
        if len(rounds) > 1:
            lines.append(
                f"Each was the best in its turn, and another set of {len(rounds)} may do better together."
            )
        return lines + self.notes

    def tables(self) -> list[tuple[str, pl.DataFrame]]:
        """Captions, and tables of text."""
        alone = f"Each spare edge alone, against runs with the same {counted(self.seeds, 'seed')} without it."
        tables = {
            alone: self.ranking,
            "The edges that are added, in turn.": self.rounds if self.add > 1 else [],
        }
        return [(caption, self._table(entries)) for caption, entries in tables.items() if entries]

    def _name(self, entry: Record) -> str:
        return ("→" if self.directed else "–").join(entry.edge)

    def _table(self, entries: Sequence[Record]) -> pl.DataFrame:
        columns = {
            "edge": [self._name(one) for one in entries],
            f"gain in {self.metric}": [
                f"{one.diverged} of {self.seeds} diverged" if one.diverged else number(one.gain, 3)
                for one in entries
            ],
            "95% interval": [
                "–" if one.low is None else f"{number(one.low, 3)} to {number(one.high, 3)}"
                for one in entries
            ],
        }
        return pl.DataFrame(
            columns | ({self.cost: [number(one.cost, 3) for one in entries]} if self.cost else {})
        )

    def _repr_html_(self) -> str:
        return as_html(self.lines(), self.tables())
