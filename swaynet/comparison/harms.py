"""What `weakest` finds, in words and as a table."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from swaynet.comparison.statistics import half_width
from swaynet.network.graph import Graph
from swaynet.primitives.structs import Floats
from swaynet.primitives.wording import counted, moment, number
from swaynet.records.answers import Answer, Block, TextTable
from swaynet.records.summary import Record

MOST_ENTRIES_SHOWN = 15
_MOST_SETS_SHOWN = 5


class Harms(Answer, Record):
    """`WeakPoints` without its picture. `graph` is there for that, and is no part of the JSON."""

    graph: Graph

    def name_of(self, entry: Record) -> str:
        link = "→" if self.graph.directed else "–"
        return ", ".join(part if isinstance(part, str) else link.join(part) for part in entry.failed)

    def blocks(self) -> Iterator[Block]:
        yield from self.lines()
        alone = f"Each of the {self.fail} alone, against runs with the same seeds in which nothing fails."
        yield self._table(alone, self.ranking)
        if self.up_to > 1:
            yield self._table("The worst sets.", self.worst_sets[:_MOST_SETS_SHOWN])

    def lines(self) -> list[str]:
        """Returns the verdict, a sentence to a line."""
        worst, noun = self.worst, self.fail.removesuffix("s")
        span = f"from {moment(self.at, self.time_unit, 6)} " + (
            "on"
            if self.until is None
            else f"to {moment(self.until, self.time_unit, 6).removeprefix('time ')}"
        )
        subject = noun if self.up_to == 1 else f"set of at most {self.up_to} {self.fail}"
        lies = bool(self.get("attack"))
        without, failing = ("with its lies", "lying") if lies else ("without it", "failing it")
        searched = "" if self.exhaustive else " that the search found"
        found = f"The worst {subject}{searched} is {self.name_of(worst)}"
        if worst.diverged:
            lines = [f"{found}: {without} {span}, {worst.diverged} of {counted(self.seeds, 'seed')} diverge."]
        elif worst.harm is None:
            lines = [f"No failure of an {noun} leaves a value of {self.metric} to compare."]
        elif worst.harm <= 0:
            lines = [f"No {subject} that was tried makes {self.metric} worse by {failing.split()[0]} {span}."]
        else:
            change = "lowers" if self.more_is_better else "raises"
            interval = "" if worst.low is None else f" ({interval_text(worst)})"
            lines = [
                f"{found}: {failing} {span} {change} {self.metric} by {number(worst.harm, 3)}{interval}, "
                f"from {number(self.baseline, 3)}.",
                *self._doubts(),
            ]
        if self.up_to > 1:
            lines.append(
                f"All {self.sets_tried:,} sets were tried."
                if self.exhaustive
                else f"This is a search: it tried {self.sets_tried:,} sets, and a worse one may be among the "
                "others. A larger `budget` tries more."
            )
        if helpful := sum(entry.high is not None and entry.high < 0 for entry in self.ranking):
            lines.append(
                f"A harm below 0, as for {counted(helpful, noun)}, means that the run ends better {without}."
            )
        if stalled := sum(bool(entry.stalled) for entry in self.ranking):
            lines.append(
                f"{'With the lies of' if lies else 'Without'} {counted(stalled, noun)}, runs stalled and "
                "were judged where they stopped."
            )
        return lines + self.notes

    def _table(self, caption: str, entries: Sequence[Record]) -> TextTable:
        columns = {
            "failed": [self.name_of(one) for one in entries],
            f"harm to {self.metric}": [effect_text(one, one.harm, self.seeds) for one in entries],
            "95% interval": list(map(interval_text, entries)),
        }
        return TextTable.of(caption, pl.DataFrame(columns), MOST_ENTRIES_SHOWN)

    def _doubts(self) -> list[str]:
        if self.worst.low is None:
            return ["One seed gives no interval."]
        if self.worst.low <= 0:
            return ["That is within what chance does: more seeds would tell."]
        if self.lead is not None and self.lead.low is not None and self.lead.low <= 0:
            return [f"These seeds do not tell it from the next, {self.name_of(self.worst_sets[1])}."]
        return []


def effect_text(entry: Record, effect: float | None, seeds: int) -> str:
    if entry.diverged:
        return f"{entry.diverged} of {seeds} diverged"
    return "no value" if effect is None else number(effect, 3)


def interval_text(entry: Record) -> str:
    return "–" if entry.low is None else f"{number(entry.low, 3)} to {number(entry.high, 3)}"


def harm_entry(failed: Sequence[str | list[str]], by_seed: Floats, statuses: Sequence[str]) -> Record:
    """Returns a failure's mean harm. A seed without a value leaves it unknown, as the others flatter."""
    harm = float(by_seed.mean())
    half = float(half_width(by_seed.std(ddof=1), len(by_seed))) if len(by_seed) > 1 else math.nan
    known = {"harm": harm, "low": harm - half, "high": harm + half}
    return Record(
        failed=failed,
        **{name: value if math.isfinite(value) else None for name, value in known.items()},
        diverged=statuses.count("diverged"),
        stalled=statuses.count("stalled"),
    )


def harm_order(entry: Record) -> tuple[int, float]:
    """Returns the key that sorts the most harmful first. To diverge is worst."""
    return -entry.diverged, math.inf if entry.harm is None else -float(f"{entry.harm:.12g}")
