"""What `weakest` finds, in words and as a table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from swaynet.comparison.statistics import half_width
from swaynet.network.graph import Graph
from swaynet.primitives.wording import counted, moment, number
from swaynet.records.summary import Record

_MOST_SETS_SHOWN = 5


class Harms(Record):
    """The JSON object of `weakest`. `graph` is there for the picture, and is no part of it."""

    graph: Graph

    def name_of(self, entry: Record) -> str:
        link = "→" if self.graph.directed else "–"
        return ", ".join(part if isinstance(part, str) else link.join(part) for part in entry.failed)

    def lines(self) -> list[str]:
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
            interval = "" if worst.low is None else f" ({number(worst.low, 3)} to {number(worst.high, 3)})"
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
                "others. A larger --budget tries more."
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

    def tables(self) -> list[tuple[str, pl.DataFrame]]:
        """Captions, and tables of text."""
        alone = f"Each of the {self.fail} alone, against runs with the same seeds in which nothing fails."
        sets = (
            [("The worst sets.", self._table(self.worst_sets[:_MOST_SETS_SHOWN]))] if self.up_to > 1 else []
        )
        return [(alone, self._table(self.ranking)), *sets]

    def _table(self, entries: Sequence[Record]) -> pl.DataFrame:
        rows = [
            (
                self.name_of(entry),
                f"{entry.diverged} of {self.seeds} diverged"
                if entry.diverged
                else "no value"
                if entry.harm is None
                else number(entry.harm, 3),
                "–" if entry.low is None else f"{number(entry.low, 3)} to {number(entry.high, 3)}",
            )
            for entry in entries
        ]
        return pl.DataFrame(
            rows, dict.fromkeys(("failed", f"harm to {self.metric}", "95% interval"), pl.String), orient="row"
        )

    def _doubts(self) -> list[str]:
        if self.worst.low is None:
            return ["One seed gives no interval."]
        if self.worst.low <= 0:
            return ["That is within what chance does: more seeds would tell."]
        if self.lead is not None and self.lead.low is not None and self.lead.low <= 0:
            return [f"These seeds do not tell it from the next, {self.name_of(self.worst_sets[1])}."]
        return []


def harm_entry(failed: list[Any], by_seed: np.ndarray, statuses: Sequence[str]) -> Record:
    """One failure's mean harm. A seed without a value leaves it unknown, since the others would flatter."""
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
    """The key that sorts the most harmful first. To diverge is worst."""
    return -entry.diverged, math.inf if entry.harm is None else -float(f"{entry.harm:.12g}")
