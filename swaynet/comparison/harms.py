"""What `weakest` finds, in words and as tables."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from swaynet.comparison.statistics import half_width
from swaynet.network.description import Network
from swaynet.primitives.structs import Floats
from swaynet.primitives.wording import counted, duration, moment, number, rounded
from swaynet.records.answers import Answer, Block, TextTable
from swaynet.records.course import span_in_words
from swaynet.records.summary import Record

MOST_ENTRIES_SHOWN = 15
_MOST_SETS_SHOWN = 5


class Harms(Answer, Record):
    """`WeakPoints` without its picture. These three attributes are no part of the JSON."""

    network: Network
    is_fresh: bool
    has_script: bool

    def name_of(self, entry: Record) -> str:
        """Names its parts, and where several kinds can fail, which each is."""
        names = []
        for kind, part in zip(entry.kinds, entry.failed, strict=True):
            link = "→" if kind == "edges" and self.network.graph.directed else "–"
            name = part if kind == "agents" else link.join(part)
            names.append(f"{kind[:-1]} {name}" if "," in self.fail or name.isdecimal() else name)
        return ", ".join(names)

    def blocks(self) -> Iterator[Block]:
        yield from self.lines()
        seeds = "the first seed" if self.goals or self.seeds == 1 else f"the first {self.seeds} seeds"
        if self.is_fresh and self.confirmed and not self.goals:
            yield self._table(
                f"The worst, measured again on {self._seeds(self.confirmed[0])}.", self.confirmed
            )
        if self.ranking:
            caption = f"Each alone, on {seeds}, against runs in which nothing fails."
            yield self._table(caption, self.ranking, _MOST_SETS_SHOWN if self.goals else MOST_ENTRIES_SHOWN)
        if self.up_to > 1 and not self.goals:
            yield self._table(f"The worst sets, on {seeds}.", self.worst_sets[:_MOST_SETS_SHOWN])

    def lines(self) -> list[str]:
        """Returns the verdict, a sentence to a line."""
        lines = list(self._on_the_goal() if self.goals else self._on_the_harm())
        if stalled := sum(bool(entry.stalled) for entry in self.ranking):
            some = f"For {stalled:,} of {counted(len(self.ranking), self._noun)}"
            lines.insert(
                bool(self.calm.broken),
                f"{some}, that one failure stalls the run, which is judged as it was left.",
            )
        if helpful := sum(entry.high is not None and entry.high < 0 for entry in self.ranking):
            better = f"the run does better {'with its lies' if self.get('attack') else 'without it'}"
            lines.append(f"A harm below 0, as for {counted(helpful, self._noun)}, means that {better}.")
        if self.confirmed and not self.is_fresh:
            lines.append("The `budget` left no room for fresh seeds, so these figures may flatter.")
        if self.worst and self.has_script:
            lines.append("A scenario holds no script, so yours must be given again to repeat this.")
        return lines + self.notes

    @property
    def _noun(self) -> str:
        return "part" if "," in self.fail else self.fail.removesuffix("s")

    @property
    def _subject(self) -> str:
        kinds = self.fail.split(",")
        if self.up_to == 1:
            return " or ".join(kind[:-1] for kind in kinds)
        return f"set of at most {self.up_to} {' or '.join(kinds)}"

    def _on_the_harm(self) -> Iterator[str]:
        if self.worst:
            yield from self._on_the_worst(self.worst)
        elif self.confirmed[0].harm is None:
            yield f"No failure leaves a value of {self.metric} to compare."
        else:
            yield (
                f"No harm to {self.metric} stands out from 0, so no {self._subject} is named as the worst. "
                f"The most harmful were measured on {self._seeds(self.confirmed[0])}."
            )
        if self.up_to > 1 or len(self.moments) > 1:
            yield self._coverage("a worse one")

    def _on_the_worst(self, worst: Record) -> Iterator[str]:
        searched = "" if self.exhaustive else " that the search found"
        found = f"The worst {self._subject}{searched} is {self.name_of(worst)}"
        found += f": {'lying' if self.get('attack') else 'failing it'} {self._when(worst)}"
        first = next(one for one in self.worst_sets if (one.kinds, one.failed) == (worst.kinds, worst.failed))
        if diverged := worst.diverged + first.diverged * self.is_fresh:
            seeds = worst.seeds + first.seeds * self.is_fresh
            yield f"{found} makes {diverged} of {counted(seeds, 'seed')} diverge."
            return
        interval = "" if worst.low is None else f" ({interval_text(worst)})"
        change = f"{'lowers' if self.more_is_better else 'raises'} {self.metric}"
        yield f"{found} {change} by {'up to ' * bool(self.during)}{number(worst.harm, 3)}{interval}."
        yield self._peak(worst)
        if worst.low is None:
            yield "One seed gives no interval."
        elif self.lead is not None and self.lead.low is not None and self.lead.low <= 0:
            yield f"These seeds do not tell it from the next, {self.name_of(self.confirmed[1])}."

    def _on_the_goal(self) -> Iterator[str]:
        worst, calm = self.worst, self.calm
        span = span_in_words(self.during, self.time_unit) if self.during else "at the end"
        goal = f"{' and '.join(self.goals)} {span}"
        if calm.broken:
            yield (
                f"The goal {goal} is missed with no failure at all, in {calm.broken} of "
                f"{counted(calm.seeds, 'seed')}{self._unmet(calm)}. The mean of {self.metric}"
                f"{' at its worst' * bool(self.during)} is {number(self.baseline, 3)}."
            )
        if worst is None:
            later = ", or begin `during` later" * bool(self.during)
            yield f"So nothing was searched. Loosen the goal{later}."
            return
        what = (
            f"the {'lies' if self.get('attack') else 'failure'} of {self.name_of(worst)}, {self._when(worst)}"
        )
        if worst.breaks_goal:
            yield f"The least that was found to break the goal {goal} is {what}."
        else:
            yield f"No {self._subject} that was tried breaks the goal {goal} for most seeds."
            yield self._coverage("one that does")
            yield f"The nearest is {what}."
        doubt = "That is not confirmed. " * (worst.breaks_goal and 2 * worst.broken < worst.seeds)
        yield f"{doubt}It breaks the goal in {worst.broken} of {self._seeds(worst)}{self._unmet(worst)}."
        yield self._peak(worst)
        for asked in self.confirmed[1:]:
            lasting = "For good" if asked.lasting is None else f"Lasting {self._long(asked.lasting)}"
            other = "" if asked.failed == worst.failed else f", as {self.name_of(asked)}"
            peak = "" if asked.peak is None else f", and {self.metric} reaches {number(asked.peak, 3)}"
            yield f"{lasting}{other}, it does so in {asked.broken} of them{self._unmet(asked)}{peak}."
        if (fewer := self.smaller) and fewer.sets:
            some = f"Of the {fewer.sets:,} smaller sets, {fewer.tried:,} were tried."
            every = f"All {fewer.sets:,} smaller sets were tried"
            some = f"{every}, but not at every moment." if fewer.tried == fewer.sets else some
            tried = (
                f"{every}{self._at_all_moments}."
                if fewer.exhaustive
                else f"{some} A larger `budget` tries more."
            )
            yield f"No member can be left out. {tried}"

    @property
    def _at_all_moments(self) -> str:
        moments = f", at {len(self.moments)} moments each" * (len(self.moments) > 1)
        return moments + ", on the first seed" * (bool(self.goals) and self.seeds > 1)

    def _coverage(self, missed: str) -> str:
        if self.exhaustive:
            return f"All {self.sets_tried:,} sets were tried{self._at_all_moments}."
        return (
            f"This is a search: it tried {self.sets_tried:,} sets in {self.runs:,} runs, and may have missed "
            f"{missed}. A larger `budget` tries more."
        )

    def _peak(self, entry: Record) -> str:
        if entry.peak is None:
            return (
                f"{counted(entry.diverged, 'run')} diverged."
                if entry.diverged
                else f"{self.metric} then has no value."
            )
        when = (
            f"At its peak, near {moment(entry.peak_at, self.time_unit, 4)}," if self.during else "At the end"
        )
        line = f"{when} {self.metric} is {number(entry.peak, 3)} where it would be {number(entry.calm, 3)}."
        if entry.stalled:
            return f"{line} {counted(entry.stalled, 'run')} stalled."
        if not (self.during and entry.lasting):
            return line
        if entry.recovery_time is None:
            return f"{line} Not every run is seen to recover."
        back = (
            f"{self._long(entry.recovery_time)} after the failure ends"
            if entry.recovery_time
            else "as the failure ends"
        )
        return f"{line} The run is back near the calm one {back}."

    def _unmet(self, entry: Record) -> str:
        return f", for {self._long(entry.time_unmet)} on average" if entry.time_unmet else ""

    def _long(self, time: float) -> str:
        return duration(rounded(time, 3), self.time_unit, 3)

    def _when(self, entry: Record) -> str:
        begins = moment(entry.at, self.time_unit, 6)
        return f"from {begins} {'on' if entry.lasting is None else f'for {self._long(entry.lasting)}'}"

    def _seeds(self, entry: Record) -> str:
        return counted(entry.seeds, "fresh seed" if self.is_fresh else "seed")

    def _table(self, caption: str, entries: Sequence[Record], most: int = MOST_ENTRIES_SHOWN) -> TextTable:
        columns = {"failed": [self.name_of(one) for one in entries]}
        if len(self.moments) > 1:
            columns["at"] = [moment(one.at, self.time_unit, 6).removeprefix("time ") for one in entries]
        columns[f"harm to {self.metric}"] = [effect_text(one, one.harm, one.seeds) for one in entries]
        if entries[0].seeds > 1:
            columns["95% interval"] = list(map(interval_text, entries))
        return TextTable.of(caption, pl.DataFrame(columns), most)


def effect_text(entry: Record, effect: float | None, seeds: int) -> str:
    if entry.diverged:
        return f"{entry.diverged} of {seeds} diverged"
    return "no value" if effect is None else number(effect, 3)


def interval_text(entry: Record) -> str:
    return "–" if entry.low is None else f"{number(entry.low, 3)} to {number(entry.high, 3)}"


def interval_of(by_seed: Floats) -> tuple[float, float, float]:
    """Returns the mean, and the ends of its 95% interval."""
    mean = float(by_seed.mean())
    half = float(half_width(by_seed.std(ddof=1), len(by_seed))) if len(by_seed) > 1 else math.nan
    return mean, mean - half, mean + half


def harm_entry(failed: Sequence[str | list[str]], by_seed: Floats, statuses: Sequence[str]) -> Record:
    """Returns a failure's mean harm. A seed without a value leaves it unknown, as the others flatter."""
    known = zip(("harm", "low", "high"), interval_of(by_seed), strict=True)
    return Record(
        failed=failed,
        **{name: value if math.isfinite(value) else None for name, value in known},
        diverged=statuses.count("diverged"),
        stalled=statuses.count("stalled"),
    )
