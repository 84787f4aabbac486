"""Tables of measurements: a log of messages, of outages, or of a link's conditions over time."""

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl

from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.units import RATE, SHARE, TIME
from swaynet.scenarios.files.accounting import Reading, as_keys
from swaynet.scenarios.files.document import Document, read
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.inputs import InputFile, Source
from swaynet.scenarios.files.iperf import read_iperf
from swaynet.scenarios.files.measured_columns import MOMENTS, NAMES, Columns, find_columns
from swaynet.scenarios.files.pings import read_pings
from swaynet.scenarios.files.quantities import read_columns, units_beside
from swaynet.scenarios.files.sheet import Sheet, read_sheet
from swaynet.scenarios.files.times import SINCE_1970, calendar_of, holds_dates, read_dates, with_whole_dates

_QUANTITIES = {"bandwidth": RATE, "delay": TIME, "loss": SHARE}
_PACKET_BITS, _MILLISECOND = 12_000, 1e-3


@dataclass(frozen=True)
class Measurements(Reading):
    """A table of measurements: agents' `names`, and `numbers` in seconds and bits a second, NaN if empty.

    `period` is the time after which a Mahimahi file begins again. `calendar` is what times without a unit
    seem to count, and `doubt` then says so. `others` is a hash of each row's cells that are not used.
    """

    file: InputFile
    lines: Ints
    names: dict[str, pl.Series]
    numbers: dict[str, Floats]
    period: float | None = None
    calendar: str | None = None
    doubt: str = ""
    others: pl.Series | None = None

    def sizes(self) -> dict[str, int]:
        return {"rows": len(self.lines)}

    def refuse(self, rows: np.ndarray, problem: str) -> None:
        """Refuses the file if a row is marked, and names the first."""
        if rows.any():
            raise self.file.error(problem, int(self.lines[rows.argmax()]))


@functools.lru_cache(maxsize=2)
def read_measurements(source: Source) -> Measurements:
    readers = {PLAIN: _read_table, "mahimahi": lambda file: _packets(read_sheet(file)), "ping": _read_ping}
    readers["iperf3"] = lambda file: Measurements(file.source.file, *read_iperf(file))
    return read(source, readers, "measurements")


def _read_table(document: Document) -> Measurements:
    whole = read_sheet(document)
    if whole.cells.width == 1 and document.source.format is None:
        document.chosen["format"] = "mahimahi"
        return _packets(whole)
    sheet, columns = find_columns(with_whole_dates(whole))
    sheet.use()
    if sheet.named_width < sheet.cells.width:
        spilled = sheet.cells[:, sheet.named_width :].select(pl.any_horizontal(pl.all() != "")).to_series()
        sheet.refuse(spilled, "this row has more cells than there are columns. Correct it.")
    names = {name: sheet.column(columns[name].place) for name in NAMES if name in columns}
    for name, cells in names.items():
        sheet.refuse(cells == "", f"this row has no {name}. Give one, or remove the row.")
    numbers, calendar = read_numbers(sheet, {name: one for name, one in columns.items() if name not in names})
    idle = sorted({*range(sheet.cells.width)} - {one.place for one in columns.values()})
    if titles := [sheet.title(k) for k in idle if sheet.header and sheet.header[k]]:
        document.note(f"the columns {', '.join(titles)} are ignored.")
    others = sheet.cells[:, idle].hash_rows() if idle and "sent" in numbers else None
    doubt = _doubt(sheet, columns, calendar) if calendar else ""
    return Measurements(document.source.file, sheet.lines, names, numbers, None, calendar, doubt, others)


def marks_of_loss(sent: Floats, received: Floats) -> tuple[np.ndarray, str]:
    """Returns the rows that have a number for "lost" in place of a time, and why those are refused."""
    is_mark = np.isin(received, (0, -1)) & (received < sent)
    return is_mark, "it is received at 0 or -1, before it is sent. Leave the cell empty if it was lost."


def read_numbers(sheet: Sheet, columns: Columns) -> tuple[dict[str, Floats], str | None]:
    """Returns each column's values, and what the times seem to count if they have no unit."""
    dated = {
        name: one.place
        for name, one in columns.items()
        if name in MOMENTS and holds_dates(sheet.column(one.place))
    }
    numbers = dict(zip(dated, read_dates(sheet, list(dated.values())), strict=True))
    rest = [name for name in columns if name not in dated]
    bare, with_unit = [], []
    for name, cells in zip(
        rest, read_columns(sheet, dict(columns[name] for name in rest), rest), strict=True
    ):
        if units_beside(sheet, columns[name].place) and not columns[name].unit and not cells.own:
            sheet.document.read_differently.append(f"{sheet.document.name}: the {name} has a column of units")
        if name not in MOMENTS:
            numbers[name] = cells.values(_QUANTITIES[name])
            continue
        numbers[name] = cells.numbers * cells.factors(TIME)
        if cells.own or cells.stated:
            with_unit.append(name)
        elif np.nan_to_num(cells.numbers).any():
            bare.append(name)
    if bare and with_unit:
        raise sheet.document.error(
            f"column {sheet.title(columns[bare[0]].place)} has no unit, but column "
            f"{sheet.title(columns[with_unit[0]].place)} has one. Give both one."
        )
    return numbers, calendar_of(np.concatenate([numbers[name] for name in bare])) if bare else None


def _doubt(sheet: Sheet, columns: Columns, calendar: str) -> str:
    unit = "ms" if calendar == SINCE_1970 else "days"
    headings = [""] * (max(one.place for one in columns.values()) + 1)
    for name, (index, own) in columns.items():
        headings[index] = f"{name} ({unit if name in MOMENTS else own})".removesuffix(" ()")
    problem = (
        f"the times have no unit, and look like {calendar}. Give their unit in the header, or beside file, "
        f"as in {as_keys({'columns': headings})[0]}."
    )
    return str(sheet.document.error(problem, sheet.lines[0]))


def _read_ping(document: Document) -> Measurements:
    return Measurements(document.source.file, *read_pings(document))


def _packets(sheet: Sheet) -> Measurements:
    """Reads a Mahimahi file. A line lets 1,500 bytes pass in its millisecond; the last ends the period."""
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
