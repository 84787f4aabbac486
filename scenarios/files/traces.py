"""Contact traces: rows of time, node, node."""

import functools
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_EDGES, refuse_above
from swaynet.primitives.structs import Floats, Ints
from swaynet.scenarios.files.graphs import GraphRecords
from swaynet.scenarios.files.inputs import Source
from swaynet.scenarios.files.node_pairs import (
    RECEIVER_WORD,
    SENDER_WORD,
    named_column,
    node_pairs,
    without_commented_rows,
)
from swaynet.scenarios.files.numerals import mostly_numbers
from swaynet.scenarios.files.sheet import Sheet, find_column, read_sheet, split_header

_TIME_WORD = re.compile(r"t|ts|when|(date|time|datetime|timestamp)(s|sec|seconds|ms|utc)?|seconds")
_CLOCKS = (" %H:%M:%S%.f%#z", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_PLAIN_DATES = ("%Y-%m-%d", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


@dataclass(frozen=True)
class Trace:
    """Contact k joins `graph.pairs[k]` from `times[k]` to `ends[k]`, both included."""

    graph: GraphRecords
    times: Floats
    ends: Floats

    @property
    def notes(self) -> tuple[str, ...]:
        return self.graph.notes

    @property
    def duration(self) -> float:
        return float(self.ends.max() - self.times.min())

    def slots(self, window: float) -> tuple[Ints, Ints]:
        """An entry for each slot that a contact touches: the contact's number, and the slot."""
        key, remedy = "network.schedule.window", "Use a longer window."
        if self.duration / window > 1e15:
            raise InputError(f"{key}: the trace would have over 1e15 slots. {remedy}")
        # The allowance keeps a time such as 0.3 out of slot 2 when the window is 0.1.
        rounding = 4 * np.finfo(float).eps * max(np.abs(self.times).max(), np.abs(self.ends).max())
        first, last = (
            np.floor((times - self.times.min() + rounding) / window).astype(np.int64)
            for times in (self.times, self.ends)
        )
        spans = last - first + 1
        refuse_above(max(MAX_EDGES, len(spans)), spans.sum(dtype=float), key, "edges in all slots", remedy)
        contacts = np.repeat(np.arange(len(spans)), spans)
        return contacts, (last + 1 - np.cumsum(spans))[contacts] + np.arange(len(contacts))


@functools.lru_cache(maxsize=2)
def read_trace(source: Source) -> Trace:
    file, columns, case_sensitive = source.file, source.columns, source.case_sensitive
    sheet = _join_date_and_clock(without_commented_rows(read_sheet(file)))
    sheet = split_header(
        sheet, source.header, lambda top: not re.search(r"\d", "".join(top.cells.row(0)[:1]))
    )
    if sheet.cells.width < 3:
        raise file.error(
            "a trace needs a time and two nodes on each row. Separate them by a space, tab or comma."
        )
    time, one, other = _columns(sheet, columns)
    if sheet.header is None:
        _require_time_first(sheet)
    names, pairs = node_pairs(sheet, (one, other), case_sensitive)
    times = ends = _times(sheet, time, source.day_first)
    if source.end is not None:
        titles = sheet.header or [""] * sheet.cells.width
        ends = _times(sheet, find_column(file, titles, source.end, f"{source.key}.end"), source.day_first)
    if (ends < times).any():
        raise file.error(
            "this contact ends before it begins. Correct it.", sheet.lines[(ends < times).argmax()]
        )
    return Trace(GraphRecords(names, pairs, False, notes=sheet.notes), times, ends)


def _times(sheet: Sheet, time: int, day_first: bool | None) -> Floats:
    file, cells = sheet.file, sheet.column(time)
    times = sheet.numbers([time])[0] if mostly_numbers(cells) else _seconds(sheet, cells, day_first)
    if np.isnan(times).any():
        row = int(np.isnan(times).argmax())
        raise file.error(
            f"{cells[row]!r} is not a time. Write a number, or a date such as 2013-06-24 08:00:20.",
            sheet.lines[row],
        )
    return times


def _columns(sheet: Sheet, given: tuple[int | str, ...] | None) -> list[int]:
    if given:
        names = sheet.header or [""] * sheet.cells.width
        return [find_column(sheet.file, names, column, "network.schedule.columns") for column in given]
    indexed = sheet.header is not None and not sheet.header[0] and sheet.cells.width > 3
    time = named_column(sheet.header, _TIME_WORD) or int(indexed)
    one, other = named_column(sheet.header, SENDER_WORD), named_column(sheet.header, RECEIVER_WORD)
    if one is None or other is None or time in (one, other):
        one, other = [index for index in range(indexed, sheet.cells.width) if index != time][:2]
    return [time, one, other]


def _require_time_first(sheet: Sheet) -> None:
    """Without a header the first column is taken for the time. Say so when it looks like a node."""
    first, second, third = (set(sheet.column(index)) for index in range(3))
    if len(first) > 10 and 2 * len(first & second) > len(first) and 10 * len(second & third) < len(second):
        raise sheet.file.error(
            "the first two columns look like nodes, and the time is expected first. "
            "Set network.schedule.columns = [2, 0, 1] to give the time's and the nodes' columns."
        )


def _join_date_and_clock(sheet: Sheet) -> Sheet:
    """Where spaces separate cells, they also split '2013-06-24 08:00:20' in two."""
    if sheet.cells.width < 4:
        return sheet
    split = sheet.column(1).str.contains(r"^\d{1,2}:\d{2}(:[\d.]+)?$")
    if not split[-1]:
        return sheet
    split |= sheet.column(1).str.to_lowercase() == "time"
    joined = [pl.when(split).then(pl.concat_str(pl.nth(0), pl.nth(1), separator=" ")).otherwise(pl.nth(0))]
    joined += [
        pl.when(split).then(pl.nth(k + 1)).otherwise(pl.nth(k)) for k in range(1, sheet.cells.width - 1)
    ]
    cells = sheet.cells.select(column.alias(str(index)) for index, column in enumerate(joined))
    return replace(sheet, cells=cells, widths=sheet.widths - split.to_numpy())


def _seconds(sheet: Sheet, cells: pl.Series, day_first: bool | None) -> Floats:
    text = cells.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r"\s*(Z|UTC)$", "").str.replace_all(",", "")
    text = text.str.replace(r"^(\d+)[/.](\d+)[/.](\d+)", "$1-$2-$3")
    short_year = r"^(\d{1,2}-\w{1,3})-(\d{2})\b"
    text = text.str.replace(short_year, "$1-20$2")
    by_day, by_month = (_parse(text, (*_PLAIN_DATES, order)) for order in ("%d-%m-%Y", "%m-%d-%Y"))
    if day_first is None:
        unread_by_day, unread_by_month = np.isnan(by_day).sum(), np.isnan(by_month).sum()
        differ = (by_day - by_day[0]) != (by_month - by_month[0])
        if not unread_by_day and not unread_by_month and differ.any():
            row = int(differ.argmax())
            raise sheet.file.error(
                f"{cells[row]!r} could have the day or the month first. "
                "Set network.schedule.day_first to true or false.",
                sheet.lines[row],
            )
        day_first = bool(unread_by_day <= unread_by_month)
    return by_day if day_first else by_month


def _parse(text: pl.Series, dates: tuple[str, ...]) -> Floats:
    seconds = np.full(len(text), np.nan)
    for layout in (date + clock for date in dates for clock in _CLOCKS):
        unread = np.isnan(seconds)
        if not unread.any():
            break
        moments = text.filter(unread).str.to_datetime(layout, strict=False, time_unit="us")
        # A layout that starts with the year would read the 24 of 24-06-2013 as one.
        plausible = (moments.dt.year() >= 1000).fill_null(False).to_numpy()
        seconds[unread] = np.where(plausible, moments.dt.epoch("us").to_numpy() / 1e6, np.nan)
    return seconds
