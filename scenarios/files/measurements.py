"""Tables of measurements: a log of messages, of outages, or of a link's conditions over time."""

import functools
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.units import RATE, TIME, WITH_UNIT, Quantity
from swaynet.scenarios.files.accounting import HEADER, TITLE, Reading
from swaynet.scenarios.files.document import Document, read
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.headers import without_totals
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.files.numerals import is_empty, is_number
from swaynet.scenarios.files.sheet import Sheet, read_sheet
from swaynet.scenarios.files.traces import dates_as_seconds

# Each column: the words that may head it, and what it holds. "from" heads a time where there is an agent.
_NAMES = {
    "agent": "agent|node|site|host",
    "sender": "sender|source|src|from",
    "receiver": "receiver|target|dst|dest|destination|to",
}
_MOMENTS = {
    "time": "time|t|timestamp|date|datetime",
    "sent": "sent|sentat|sendtime|senttime",
    "received": "received|receivedat|recv|receivetime|receivedtime|arrived",
    "from": "from|start|starttime|begin|down",
    "until": "until|end|endtime|to|up",
}
_VALUES = {"bandwidth": "bandwidth|rate|throughput", "delay": "delay|latency", "loss": "loss"}
_QUANTITIES = {**dict.fromkeys((*_MOMENTS, "delay"), TIME), "bandwidth": RATE}
_WITH_UNIT = re.compile(r"(.+?)(?:\s*[\[(]\s*(.*?)\s*[\])]|[\s_]+(?:in[\s_])?([^\s_]+))")
_TOP_ROWS = 200
_CALENDAR = 1e9  # times above this count from 1970
_PACKET_BITS, _MILLISECOND = 12_000, 1e-3


@dataclass(frozen=True)
class Measurements(Reading):
    """`names` are the columns of agents. `numbers` are in seconds and bits a second, with NaN where empty.

    `period` is the time after which a Mahimahi file begins again.
    """

    file: InputFile
    lines: Ints
    names: dict[str, pl.Series]
    numbers: dict[str, Floats]
    period: float | None = None

    def sizes(self) -> dict[str, int]:
        return {"rows": len(self.lines)}

    def refuse(self, rows: np.ndarray, problem: str) -> None:
        """Refuses the file if a row is marked, and names the first."""
        if rows.any():
            raise self.file.error(problem, int(self.lines[rows.argmax()]))


def origin_of(times: Floats) -> float:
    """The time from which a table counts: its earliest if they are dates, and else 0."""
    earliest = float(np.nanmin(times))
    return earliest if earliest > _CALENDAR else 0.0


@functools.lru_cache(maxsize=2)
def read_measurements(source: Source) -> Measurements:
    return read(source, {PLAIN: _read_table, "mahimahi": _read_mahimahi}, "measurements")


def _read_table(document: Document) -> Measurements:
    whole = read_sheet(document)
    if whole.cells.width == 1 and document.source.format is None:
        document.chosen["format"] = "mahimahi"
        return _packets(whole)
    sheet = without_totals(_below_header(whole))
    columns, units = _columns(sheet)
    if len(sheet) > 1 and not any(re.search(r"\d", cell) for cell in sheet.cells.row(0)):
        row = [cell.strip("[]():-– ") for cell in sheet.cells.row(0)]
        if not any(row[index] for name, index in columns.items() if name in _NAMES):
            units |= {name: row[index] for name, index in columns.items() if row[index]}
            sheet = sheet.below(1, "units")
    sheet.use()
    if idle := [
        sheet.title(k) for k, title in enumerate(sheet.header or ()) if title and k not in columns.values()
    ]:
        document.note(f"the columns {', '.join(idle)} are ignored.")
    if sheet.named_width < sheet.cells.width:
        spilled = sheet.cells[:, sheet.named_width :].select(pl.any_horizontal(pl.all() != "")).to_series()
        sheet.refuse(spilled, "this row has more cells than the header. Correct it.")
    names = {name: sheet.column(columns[name]) for name in _NAMES if name in columns}
    for name, cells in names.items():
        sheet.refuse(cells == "", f"this row has no {name}. Give one, or remove the row.")
    numeric = {name: index for name, index in columns.items() if name not in names}
    return Measurements(document.source.file, sheet.lines, names, _numbers(sheet, numeric, units))


def _below_header(sheet: Sheet) -> Sheet:
    """The rows below the first that names a time and something else. Joined files may repeat it."""
    for titles, cells in enumerate(sheet.cells[:_TOP_ROWS].iter_rows()):
        named = {found[0] for cell in cells if (found := _meaning(cell, _NAMES | _MOMENTS | _VALUES))}
        if len(named) > 1 and any(_meaning(cell, _MOMENTS) for cell in cells):
            body = sheet.below(titles, TITLE).below(1, HEADER)
            repeats = body.cells.select(pl.all_horizontal(pl.nth(k) == cell for k, cell in enumerate(cells)))
            if not len(body := body.leave_out(repeats.to_series(), HEADER)):
                raise sheet.document.error("the file has a header and no rows. Give a file with data in it.")
            return replace(body, header=cells)
    raise sheet.document.error(
        "no column is headed by a time. Begin with a row of names, such as: time, bandwidth. "
        "Or: sender, receiver, sent, received. Or: agent, from, until."
    )


def _columns(sheet: Sheet) -> tuple[dict[str, int], dict[str, str]]:
    """Each column's place, and the unit that its heading gives."""
    header, known = sheet.header or (), _NAMES | _MOMENTS | _VALUES
    has_agent = any(_meaning(cell, {"agent": _NAMES["agent"]}) for cell in header)
    for name in ("sender", "receiver") if has_agent else ("from", "until"):
        del known[name]
    columns: dict[str, int] = {}
    units: dict[str, str] = {}
    for index, cell in enumerate(header):
        if (found := _meaning(cell, known)) is None:
            continue
        name, unit = found
        if name in columns:
            raise sheet.document.error(
                f"the columns {sheet.title(columns[name])} and {sheet.title(index)} could both be the "
                f"{name}. Rename one."
            )
        columns[name] = index
        units |= {name: unit} if unit and name not in _NAMES else {}
    return columns, units


def _meaning(heading: str, known: dict[str, str]) -> tuple[str, str | None] | None:
    """The column that a heading names, and its unit, as in "delay (ms)" or "sent_at_ms"."""
    parts = _WITH_UNIT.fullmatch(heading)
    readings = [(heading, None), *([(parts[1], parts[2] or parts[3])] if parts else [])]
    found = (
        (name, unit) for text, unit in readings for name in known if re.fullmatch(known[name], _word(text))
    )
    return next(found, None)


def _word(text: str) -> str:
    return re.sub(r"[\s_-]", "", text.casefold())


def _numbers(sheet: Sheet, columns: dict[str, int], units: dict[str, str]) -> dict[str, Floats]:
    """A cell's own unit goes before its column's."""
    numbers, plain, own_units = {}, {}, {}
    for name, index in columns.items():
        cells = sheet.column(index)
        sample = cells.filter(~is_empty(cells))[:200]
        if name in _MOMENTS and 2 * (is_number(sample) | sample.str.contains(WITH_UNIT)).sum() < len(sample):
            numbers[name] = dates_as_seconds(sheet, cells)
            unread = np.isnan(numbers[name]) & ~is_empty(cells).to_numpy()
            sheet.refuse(
                unread, f"the {name} is no number, and no date such as 2026-03-24 08:00:20. Correct it."
            )
        elif name in _QUANTITIES and cells.str.contains(r"[A-Za-z]$").any():
            plain[name], own_units[name] = cells.str.replace(WITH_UNIT, "$1"), cells.str.extract(WITH_UNIT, 2)
        else:
            plain[name] = cells
    bare = replace(sheet, cells=sheet.cells.with_columns(plain.values()))
    for name, values in zip(plain, bare.numbers([columns[name] for name in plain]), strict=True):
        factors = np.full(len(values), _factor(sheet, _QUANTITIES.get(name), units.get(name), name))
        for unit in own_units[name].drop_nulls().unique(maintain_order=True) if name in own_units else ():
            rows = (own_units[name] == unit).fill_null(False).to_numpy()
            factors[rows] = _factor(sheet, _QUANTITIES[name], unit, name, int(sheet.lines[rows.argmax()]))
        if name == "loss":
            factors[plain[name].str.ends_with("%").to_numpy()] = 1
        numbers[name] = values * factors
    return numbers


def _factor(
    sheet: Sheet, quantity: Quantity | None, unit: str | None, name: str, line: int | None = None
) -> float:
    if (
        unit is None
        or unit.casefold() == "utc"
        or (quantity is None and unit.casefold() in ("rate", "share", "probability"))
    ):
        return 1.0
    if quantity is None and unit.casefold() in ("%", "pct", "percent"):
        return 0.01
    try:
        if quantity is None:
            raise ValueError(f"{unit!r} is no unit of a share. Use % or none.")
        return float(quantity.factor(unit))
    except ValueError as error:
        raise sheet.document.error(f"in the column of the {name}, {error}", line) from None


def _read_mahimahi(document: Document) -> Measurements:
    return _packets(read_sheet(document))


def _packets(sheet: Sheet) -> Measurements:
    """Each line lets 1,500 bytes pass in the millisecond that ends then. The last line ends the period."""
    cells = sheet.column(0)
    problem = "a Mahimahi file has one whole number of milliseconds on each line."
    is_odd = ~cells.str.contains(r"^\d{1,12}$").to_numpy() | (sheet.cells.width > 1)
    sheet.refuse(is_odd, f"{problem} Correct this line, or give a table with a header.")
    sheet.use()
    stamps = cells.cast(pl.Int64).to_numpy()
    sheet.refuse(np.diff(stamps, prepend=0) < 0, "the clock runs backwards here. Sort the lines.")
    if not (period := int(stamps[-1])):
        raise sheet.document.error(f"{problem} The last must be above 0.")
    busy, packets = np.unique((stamps - 1) % period, return_counts=True)
    starts = np.unique(np.concatenate([[0], busy, busy + 1]))
    starts, rates = starts[starts < period], np.zeros(np.count_nonzero(starts < period))
    rates[np.searchsorted(starts, busy)] = packets * _PACKET_BITS / _MILLISECOND
    lines = sheet.lines[np.minimum(np.searchsorted(stamps, starts), len(stamps) - 1)]
    numbers = {"time": starts * _MILLISECOND, "bandwidth": rates}
    return Measurements(sheet.document.source.file, lines, {}, numbers, period * _MILLISECOND)
