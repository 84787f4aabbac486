"""Contact traces: single contacts, intervals, or a log of links that go up and down."""

import functools
import itertools
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_EDGES, refuse_above
from swaynet.primitives.structs import Floats, IntRows, Ints
from swaynet.scenarios.files.accounting import Reading
from swaynet.scenarios.files.document import Document, read
from swaynet.scenarios.files.edge_lists import konect_sheet
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.headers import (
    BEGINS,
    ENDS,
    RECEIVER,
    SENDER,
    TIME,
    FirstRow,
    named_column,
    split_header,
)
from swaynet.scenarios.files.inputs import Source
from swaynet.scenarios.files.node_pairs import (
    node_pairs,
    overlap,
    without_commented_rows,
    without_totals_of_pairs,
)
from swaynet.scenarios.files.numerals import CLOCK_OR_DATE, mostly_numbers
from swaynet.scenarios.files.sheet import Sheet, read_sheet

_CLOCKS = (" %H:%M:%S%.f%#z", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_PLAIN_DATES = ("%Y-%m-%d", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_UNITS = ((1e12, 3e12, "milliseconds since 1970"), (36_000, 55_000, "a spreadsheet's days"))


@dataclass(frozen=True)
class Trace(Reading):
    """Contact k joins `graph.pairs[k]` from `times[k]` to `ends[k]`, both included."""

    graph: GraphRecords
    times: Floats
    ends: Floats

    def sizes(self) -> dict[str, int]:
        return {"nodes": len(self.graph.names), "rows": len(self.times)}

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
    return read(source, dict.fromkeys((PLAIN, "contacts", "one", "konect"), _read_contacts), "a trace")


def _read_contacts(document: Document) -> Trace:
    source, form = document.source, document.format
    if form == "konect":
        document.source = replace(source, columns=source.columns or (3, 0, 1))
        sheet = _with_states(konect_sheet(document)[0])
    else:
        sheet = _join_date_and_clock(without_commented_rows(read_sheet(document)))
        sheet = split_header(sheet if form == "contacts" else _only_connections(sheet), _is_header)
        sheet = without_totals_of_pairs(sheet)
    if sheet.cells.width < 3:
        raise document.error(
            "a trace needs a time and two nodes on each row. Separate them by a space, tab or comma."
        )
    state = None if form == "contacts" else state_column(sheet)
    if form == "one" and state is None:
        raise document.error("no column says up or down. Write: time CONN node node up")
    end = None if source.end is None else sheet.find(source.end, "end")
    time, one, other = _columns(sheet, end, state)
    if form == PLAIN:
        document.chosen["format"] = "contacts" if state is None else "one"
    document.chosen["columns"] = [sheet.header[k] or k if sheet.header else k for k in (time, one, other)]
    names, pairs = node_pairs(sheet, (one, other))
    times = ends = _times(sheet, time)
    for low, high, unit in _UNITS if "decimal" in document.chosen else ():
        if low < times.min() <= times.max() < high and (low > 1e9 or (times % 1).any()):
            document.note(f"the times look like {unit}. If they are, so is the window.")
    if state is not None:
        ups, ends = _intervals_up(sheet, state, pairs, times)
        pairs, times = pairs[ups], times[ups]
    elif end is not None:
        ends, document.chosen["end"] = _times(sheet, end), source.end
        sheet.refuse(ends < times, "this contact ends before it begins. Correct it, or the key end.")
    elif (idle := named_column(sheet.header, ENDS)) not in (None, time, one, other):
        document.note(f"column {sheet.title(idle or 0)} is ignored. If contacts last until then, set end.")
    return Trace(GraphRecords(names, pairs, False, one_to_a_line=True), times, ends)


def state_column(sheet: Sheet) -> int | None:
    """The column that says up or down on most rows."""
    for index in range(3, sheet.cells.width):
        if 2 * sheet.column(index)[:200].str.contains("(?i)^(up|down)$").sum() > min(len(sheet), 200):
            return index
    return None


def _is_header(sheet: Sheet, first: FirstRow) -> bool:
    return first.is_wordy or not re.search(
        r"\d", "".join(first.cells[:3] if first.recurring else first.cells[:1])
    )


def _with_states(sheet: Sheet) -> Sheet:
    """Adds a column of up and down to a dynamic KONECT file, in which the weight −1 removes an edge."""
    if sheet.cells.width != 4 or not re.match(r"(?i)\s*% *\w+\s+dynamic", sheet.document.text):
        return sheet
    states = pl.Series("state", np.where(sheet.numbers([2])[0] < 0, "down", "up"))
    return replace(sheet, cells=sheet.cells.with_columns(states), widths=sheet.widths + 1)


def _only_connections(sheet: Sheet) -> Sheet:
    """The sheet without the rows about messages, which the ONE simulator logs among its connections."""
    if sheet.cells.width < 5:
        return sheet
    others = (sheet.column(1).str.to_uppercase() != "CONN").to_numpy()
    if others.all():
        return sheet
    messages = sheet.column(1).str.contains("^(C|S|DE|A|DR|R)$")
    return sheet.leave_out(messages, "about messages").without_margins()


def _intervals_up(sheet: Sheet, state: int, pairs: IntRows, times: Floats) -> tuple[Ints, Floats]:
    """The rows at which a link goes up, and when it next goes down, or else the log's last time."""
    said = sheet.column(state).str.to_lowercase()
    sheet.refuse(~said.is_in(["up", "down"]), "this row says neither up nor down. Correct it.")
    # The simulator may name an interface after the state. Each has a link of its own.
    interface = sheet.column(state + 1) if not sheet.header and sheet.cells.width > state + 1 else ""
    link = ["low", "high", "interface"]
    log = pl.DataFrame(
        {"low": pairs.min(1), "high": pairs.max(1), "interface": interface, "up": said == "up", "time": times}
    )
    changes = (
        log.with_row_index()
        .sort("time", maintain_order=True)
        .filter(pl.col("up") != pl.col("up").shift(fill_value=False).over(link))
    )
    sheet.leave_out(~np.isin(np.arange(len(log)), changes["index"].to_numpy()), "repeat").use()
    ups = changes.with_columns(end=pl.col("time").shift(-1, fill_value=times.max()).over(link)).filter("up")
    if not len(ups):
        raise sheet.document.error("no link ever goes up. Give a log with a contact in it.")
    return ups["index"].to_numpy().astype(np.int64), ups["end"].to_numpy()


def _times(sheet: Sheet, column: int) -> Floats:
    cells = sheet.column(column)
    times = sheet.numbers([column])[0] if mostly_numbers(cells) else dates_as_seconds(sheet, cells)
    sheet.refuse(
        np.isnan(times),
        f"{cells[int(np.isnan(times).argmax())]!r} is not a time. Write a number or a date such as "
        "2013-06-24 08:00:20, or set columns = [time, node, node] beside file.",
    )
    return times


def dates_as_seconds(sheet: Sheet, cells: pl.Series) -> Floats:
    """Dates as seconds since 1970, and NaN for a cell that is no date."""
    day_first = sheet.document.source.day_first
    text = cells.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r"\s*(Z|UTC)$", "").str.replace_all(",", "")
    text = text.str.replace(r"^(\d+)[/.](\d+)[/.](\d+)", "$1-$2-$3")
    short_year = r"^(\d{1,2}-\w{1,3})-(\d{2})\b"
    text = text.str.replace(short_year, "$1-20$2")
    by_day, by_month = (_parse_dates(text, (*_PLAIN_DATES, order)) for order in ("%d-%m-%Y", "%m-%d-%Y"))
    if day_first is None:
        unread_by_day, unread_by_month = np.isnan(by_day).sum(), np.isnan(by_month).sum()
        differ = (by_day - by_day[0]) != (by_month - by_month[0])
        if not unread_by_day and not unread_by_month and differ.any():
            row = int(differ.argmax())
            raise sheet.document.ambiguity(
                f"{cells[row]!r} could have the day or the month first.",
                sheet.lines[row],
                {"for the day": {"day_first": True}, "for the month": {"day_first": False}},
            )
        day_first = bool(unread_by_day <= unread_by_month)
    if not np.array_equal(by_day, by_month, equal_nan=True):
        sheet.document.chosen["day_first"] = day_first
    return by_day if day_first else by_month


def _parse_dates(text: pl.Series, dates: tuple[str, ...]) -> Floats:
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


def _columns(sheet: Sheet, end: int | None, state: int | None) -> list[int]:
    if given := sheet.document.source.columns:
        found = [sheet.find(column, "columns") for column in given]
        if len({*found, end}) < 4:
            raise InputError(f"{sheet.document.source.key}.columns: one column has two uses. Name it once.")
        return found
    indexed = sheet.header is not None and not sheet.header[0] and sheet.cells.width > 3
    free = [k for k in range(indexed, sheet.cells.width) if k not in (end, state)]
    if state is not None:
        free = [k for k in free if sheet.cells[0, k].upper() != "CONN"]
    if len(free) < 3:
        raise sheet.document.error("too few columns are left for a time and two nodes. Add them.")
    header = tuple(name if k in free else "" for k, name in enumerate(sheet.header or ()))
    time, begins, ends = (named_column(header, word) for word in (TIME, BEGINS, ENDS))
    if time is None and None not in (begins, ends) and len(free) > 3:
        nodes = [k for k in free if k not in (begins, ends)][:2]
        raise sheet.document.ambiguity(
            "by the header, this row has a beginning and an end.",
            sheet.lines[0],
            {"for intervals": {"columns": (begins, *nodes), "end": ends}},
        )
    is_time_named = time is not None or (end is not None and begins is not None)
    time = next(k for k in (time, None if end is None else begins, free[0]) if k is not None)
    one, other = named_column(header, SENDER), named_column(header, RECEIVER)
    if one is not None and other is not None and time not in (one, other):
        return [time, one, other]
    one, other = [k for k in free if k != time][:2]
    _refuse_times_as_nodes(sheet, free, (time, one, other), is_time_named)
    return [time, one, other]


def _refuse_times_as_nodes(
    sheet: Sheet, free: list[int], taken: tuple[int, int, int], is_time_named: bool
) -> None:
    """Refuses columns that were taken by their places, if those of the nodes have too little in common."""
    (_, one, other), top = taken, sheet.cells[:100_000].get_columns()
    if (shared := overlap(top[one], top[other])) >= 0.1:
        return
    for left, right in itertools.pairwise(free[:5]):
        # Two columns beyond the guessed ones may well be the nodes' groups or rooms.
        if left <= other and top[left].n_unique() > 1 and overlap(top[left], top[right]) > 0.5:
            moment = next(k for k in free if k not in (left, right))
            raise sheet.document.ambiguity(
                f"columns {left} and {right} look more like the nodes than {one} and {other} do.",
                sheet.lines[0],
                {"if they are": {"columns": (moment, left, right)}, "if not": {"columns": taken}},
            )
    remedy = "Name the time's and the nodes' columns beside file: columns = [time, node, node]."
    if any(top[end].str.contains(CLOCK_OR_DATE).all() for end in (one, other)):
        raise sheet.document.error(f"a column that was taken for nodes holds times. {remedy}", sheet.lines[0])
    if not shared and not is_time_named and mostly_numbers(top[other]) and mostly_numbers(top[taken[0]]):
        problem = (
            f"columns {sheet.title(one)} and {sheet.title(other)} share no value, so they may not be nodes."
        )
        if sheet.header:
            raise sheet.document.error(f"the header names no node, and {problem} {remedy}", sheet.lines[0])
        sheet.document.warn(f"{problem} {remedy}")


def _join_date_and_clock(sheet: Sheet) -> Sheet:
    """Joins '2013-06-24 08:00:20' again, which is split in two where spaces separate the cells."""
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
