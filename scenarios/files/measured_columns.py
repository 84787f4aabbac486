"""Which column of a table of measurements is which: by its header, or by the key `columns`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.units import RATE, quantity_of
from swaynet.scenarios.files.accounting import HEADER, TITLE, as_keys
from swaynet.scenarios.files.headers import FirstRow, split_header, without_totals
from swaynet.scenarios.files.quantities import split_heading, unit_in
from swaynet.scenarios.files.sheet import Sheet

# Each column, and the words that may head it. "from" heads a time where there is an agent.
NAMES = {
    "agent": "agent|node|site|host",
    "sender": "sender|source|src|from",
    "receiver": "receiver|target|dst|dest|destination|to",
}
MOMENTS = {
    "time": "time|t|timestamp|date|datetime",
    "sent": "sent|sentat|sendtime|senttime",
    "received": "received|receivedat|recv|receivetime|receivedtime|arrived",
    "from": "from|start|starttime|begin|down",
    "until": "until|end|endtime|to|up",
}
_VALUES = {"bandwidth": "bandwidth|rate|throughput", "delay": "delay|latency", "loss": "loss"}
_KNOWN = NAMES | MOMENTS | _VALUES
# What may be one of those values under another name.
_AKIN = {
    "bandwidth": "bandwidth|bitrate|throughput|goodput|capacity|(?<![a-z])bw",
    "delay": "delay|latency|rtt|owd",
    "loss": "loss|plr",
}
_TOP_ROWS = 200


class Column(NamedTuple):
    place: int
    unit: str


Columns = dict[str, Column]


def names_measurements(headings: Sequence[str]) -> bool:
    """Tells whether these head a trace of a link's conditions, or a log of messages or of outages."""
    named = {found[0] for cell in headings if (found := _meaning(cell, headings))}
    is_trace = "time" in named and bool(named & _VALUES.keys())
    return is_trace or named >= {"sent", "received"} or named >= {"agent", "from", "until"}


def find_columns(sheet: Sheet) -> tuple[Sheet, Columns]:
    """Returns the rows of data, and each column's place and the unit that its heading gives."""
    source = sheet.document.source
    is_headed = not source.columns and source.header is not False
    sheet = without_totals(
        below_header(sheet, _heads_measurements) if is_headed else split_header(sheet, _is_header)
    )
    columns = _given(sheet) if source.columns else _headed(sheet)
    top = [cell.strip("[]():-– ") for cell in sheet.cells.row(0)]
    has_names = any(top[one.place] for name, one in columns.items() if name in NAMES)
    if len(sheet) > 1 and not has_names and not re.search(r"\d", "".join(top)):
        sheet = sheet.below_units()
    return sheet, columns


def _is_header(sheet: Sheet, first: FirstRow) -> bool:
    return not any(re.search(r"^[-+.]?\d|\d:\d\d", cell) for cell in first.cells)


def _heads_measurements(cells: Sequence[str]) -> bool:
    named = {found[0] for cell in cells if (found := _meaning(cell, cells))}
    return len(named) > 1 and not named.isdisjoint(MOMENTS)


def below_header(sheet: Sheet, is_header: Callable[[Sequence[str]], bool]) -> Sheet:
    """Returns the rows below the first that is a header. Joined files may repeat it."""
    for titles, cells in enumerate(sheet.cells[:_TOP_ROWS].iter_rows()):
        if is_header(cells):
            body = sheet.below(titles, TITLE).below(1, HEADER)
            repeats = body.cells.select(pl.all_horizontal(pl.nth(k) == cell for k, cell in enumerate(cells)))
            if not len(body := body.leave_out(repeats.to_series(), HEADER)):
                raise sheet.document.error("the file has a header and no rows. Give a file with data in it.")
            return replace(body, header=cells)
    return sheet


def _headed(sheet: Sheet) -> Columns:
    if sheet.header is None:
        raise sheet.document.error(
            "no row names a time and what was measured. Name the columns in their order beside file, as in "
            'columns = ["time", "bandwidth (Mbps)"], or ["sender", "receiver", "sent", "received"], or '
            '["agent", "from", "until"].'
        )
    columns = _named(sheet, list(enumerate(sheet.header)), strict=False)
    used = {one.place for one in columns.values()}
    for index, heading in enumerate(sheet.header if "time" in columns else ()):
        for name in _AKIN.keys() - columns.keys() if index not in used else ():
            is_rate = name == "bandwidth" and quantity_of(unit_in(heading)) is RATE
            if is_rate or re.search(_AKIN[name], heading.casefold()):
                others = {own: sheet.header[one.place] for own, one in columns.items()}
                keys = (as_keys({"columns": table})[0] for table in (others | {name: heading}, others))
                raise sheet.document.error(
                    f"column {heading!r} could be the {name}. Beside file, set "
                    "{} if it is, or {} if not.".format(*keys)
                )
    return columns


def _given(sheet: Sheet) -> Columns:
    """Returns the columns that the key names. One that it gives no unit keeps that of its heading."""
    given, header = sheet.document.source.columns or (), sheet.header or [""] * sheet.cells.width
    if isinstance(given[0], tuple):
        headings = [(sheet.find(column, "columns"), heading) for heading, column in given]
    else:
        headings = _listed(sheet, given)
    columns = _named(sheet, headings, strict=True)
    if len({one.place for one in columns.values()}) < len(columns):
        raise InputError(f"{sheet.document.source.key}.columns: one column has two uses. Name it once.")
    return {name: Column(index, unit or unit_in(header[index])) for name, (index, unit) in columns.items()}


def _listed(sheet: Sheet, given: Sequence[str]) -> list[tuple[int, str]]:
    """Returns each listed heading's column: the one that is headed alike, or else the one in its place."""
    header, key = sheet.header or (), f"{sheet.document.source.key}.columns"
    meanings = [(_meaning(cell, header) or [None])[0] for cell in header]
    wanted = {k: (_meaning(heading, given) or [heading])[0] for k, heading in enumerate(given) if heading}
    found = {k: meanings.index(name) for k, name in wanted.items() if meanings.count(name) == 1}
    if len(found) == len(wanted):
        return [(index, given[k]) for k, index in found.items()]
    is_whole = len(given) == sheet.named_width or (len(given) < sheet.named_width and "" in given)
    if not is_whole or any(k != index for k, index in found.items()):
        raise sheet.document.error(
            f'{key} does not fit its {sheet.named_width} columns. List each in its order, with "" for one '
            'that is not used. Or say which is which, as in columns = { time = 0, "delay (ms)" = 2 }.'
        )
    return [(k, given[k]) for k in wanted]


def _named(sheet: Sheet, headings: list[tuple[int, str]], strict: bool) -> Columns:
    columns: Columns = {}
    for index, heading in headings:
        if (found := _meaning(heading, [text for _, text in headings])) is None:
            if strict:
                hint = suggest(heading, _KNOWN)
                raise InputError(f"{sheet.document.source.key}.columns: {heading!r} is not known. {hint}")
        elif found[0] in columns:
            raise sheet.document.error(
                f"the columns {sheet.title(columns[found[0]].place)} and {sheet.title(index)} could both be "
                f"the {found[0]}. Say which is which beside file, as in columns = {{ time = 0, delay = 2 }}."
            )
        else:
            columns[found[0]] = Column(index, "" if found[0] in NAMES else found[1])
    return columns


def _known_among(headings: Sequence[str]) -> dict[str, str]:
    words = (word_of(text) for cell in headings for text in (cell, split_heading(cell)[0]))
    has_agent = any(re.fullmatch(NAMES["agent"], word) for word in words)
    absent = ("sender", "receiver") if has_agent else ("from", "until")
    return {name: words for name, words in _KNOWN.items() if name not in absent}


def _meaning(heading: str, headings: Sequence[str]) -> tuple[str, str] | None:
    """Returns the column that one of the headings names, and its unit."""
    for text, unit in ((heading, ""), split_heading(heading)):
        if re.fullmatch("|".join(_KNOWN.values()), word := word_of(text)):
            known = _known_among(headings)
            if name := next((name for name in known if re.fullmatch(known[name], word)), None):
                return name, unit if name in MOMENTS else unit_in(heading) or unit
    return None


def word_of(text: str) -> str:
    """Returns a heading as it is compared."""
    return re.sub(r"[\s_-]", "", text.casefold())
