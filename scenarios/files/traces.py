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
from swaynet.scenarios.files.quantities import split_heading, unit_in
from swaynet.scenarios.files.sheet import Sheet, read_sheet
from swaynet.scenarios.files.times import calendar_of, holds_dates, read_dates, with_whole_dates

_REMEDY = "Name the time's and the nodes' columns beside file: columns = [time, node, node]."


@dataclass(frozen=True)
class Trace(Reading):
    """A contact trace. Contact k joins `graph.pairs[k]` from `times[k]` to `ends[k]`, both included."""

    graph: GraphRecords
    times: Floats
    ends: Floats

    def sizes(self) -> dict[str, int]:
        return {"nodes": len(self.graph.names), "rows": len(self.times)}

    @property
    def duration(self) -> float:
        return float(self.ends.max() - self.times.min())

    def slots(self, window: float) -> tuple[Ints, Ints]:
        """Returns an entry for each slot that a contact touches: the contact's number, and the slot."""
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
        sheet = with_whole_dates(without_commented_rows(read_sheet(document)))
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
    times, *last = _times(sheet, [time] if end is None or state is not None else [time, end])
    ends = times
    if state is not None:
        ups, ends = _intervals_up(sheet, state, pairs, times)
        pairs, times = pairs[ups], times[ups]
    elif end is not None:
        ends, document.chosen["end"] = last[0], source.end
        sheet.refuse(ends < times, "this contact ends before it begins. Correct it, or the key end.")
    elif not source.columns and (idle := named_column(sheet.header, ENDS)) not in (None, time, one, other):
        raise document.ambiguity(
            f"column {sheet.title(idle or 0)} could be when the contacts end.",
            sheet.lines[0],
            {"if it is": {"end": idle}, "if not": {"columns": (time, one, other)}},
        )
    return Trace(GraphRecords(names, pairs, False, one_to_a_line=True), times, ends)


def state_column(sheet: Sheet) -> int | None:
    """Returns the column that says up or down on most rows."""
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
    """Leaves out the rows about messages, which the ONE simulator logs among its connections."""
    if sheet.cells.width < 5:
        return sheet
    others = (sheet.column(1).str.to_uppercase() != "CONN").to_numpy()
    if others.all():
        return sheet
    messages = sheet.column(1).str.contains("^(C|S|DE|A|DR|R)$")
    return sheet.leave_out(messages, "about messages").without_margins()


def _intervals_up(sheet: Sheet, state: int, pairs: IntRows, times: Floats) -> tuple[Ints, Floats]:
    """Returns the rows at which a link goes up, and when it next goes down, or else the log's last time."""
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


def _times(sheet: Sheet, columns: list[int]) -> list[Floats]:
    """Returns each column's times: seconds for dates, and else in the file's own unit, as the window is."""
    dated = [k for k in columns if holds_dates(sheet.column(k))]
    plain = [k for k in columns if k not in dated]
    times = dict(
        zip([*dated, *plain], [*read_dates(sheet, dated, _REMEDY), *sheet.numbers(plain)], strict=True)
    )
    for k in columns:
        sheet.refuse(np.isnan(times[k]), f"this row has no time. Give one. {_REMEDY}")
    if plain and (calendar := calendar_of(times[plain[0]])):
        sheet.document.note(f"the times look like {calendar}. If they are, so is the window.")
    return [times[k] for k in columns]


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
    names = (split_heading(name)[0] if unit_in(name) else name for name in sheet.header or ())
    header = tuple(name if k in free else "" for k, name in enumerate(names))
    time, begins, ends = (named_column(header, word) for word in (TIME, BEGINS, ENDS))
    if time is None and None not in (begins, ends) and len(free) > 3:
        nodes = [k for k in free if k not in (begins, ends)][:2]
        raise sheet.document.ambiguity(
            "by the header, this row has a beginning and an end.",
            sheet.lines[0],
            {"for intervals": {"columns": (begins, *nodes), "end": ends}},
        )
    dated = [k for k in free if sheet.column(k)[:200].str.contains(CLOCK_OR_DATE).all()]
    if time is None:
        time = begins if end is not None and begins is not None else dated[0] if len(dated) == 1 else None
    if time not in (None, free[0], named_column(sheet.header, TIME), named_column(sheet.header, BEGINS)):
        sheet.document.read_differently.append(f"{sheet.document.name}: column {time} is the time")
    one, other = named_column(header, SENDER), named_column(header, RECEIVER)
    if one is not None and other is not None and time not in (one, other):
        times = [k for k in free if k not in (one, other)] if time is None else [time]
        if len(times) == 1:
            return [times[0], one, other]
    first = free[0] if time is None else time
    one, other = [k for k in free if k != first][:2]
    _refuse_times_as_nodes(sheet, free, (first, one, other), time is not None)
    if header and (time is None or len(free) > 3):
        problem = (
            f"the header does not say which {'column is the time' if time is None else 'are the nodes'}."
        )
        raise sheet.document.error(f"{problem} {_REMEDY}", sheet.lines[0])
    return [first, one, other]


def _refuse_times_as_nodes(
    sheet: Sheet, free: list[int], taken: tuple[int, int, int], is_time_named: bool
) -> None:
    """Refuses columns that were taken by their places, if those of the nodes have too little in common."""
    (time, one, other), top = taken, sheet.cells[:100_000].get_columns()
    shared = overlap(top[one], top[other])
    in_doubt = not is_time_named and 2 * shared <= overlap(top[time], top[one])
    if shared >= 0.1 and not in_doubt:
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
    if any(top[end].str.contains(CLOCK_OR_DATE).all() for end in (one, other)):
        raise sheet.document.error(
            f"a column that was taken for nodes holds times. {_REMEDY}", sheet.lines[0]
        )
    if in_doubt and mostly_numbers(top[other]) and mostly_numbers(top[time]):
        raise sheet.document.error(
            f"columns {sheet.title(one)} and {sheet.title(other)} share "
            f"{'few values' if shared else 'no value'}, so they may not be nodes. {_REMEDY}",
            sheet.lines[0],
        )
