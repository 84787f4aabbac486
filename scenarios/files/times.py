"""A file's times: dates in one order of day and month, and numbers that count from some calendar's start."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.numerals import is_empty, is_number
from swaynet.scenarios.files.quantities import has_unit
from swaynet.scenarios.files.sheet import Sheet

SINCE_1970, SPREADSHEET_DAYS = "milliseconds or less since 1970", "a spreadsheet's days"
CALENDAR = 1e9  # seconds above this count from 1970
_RESPELLINGS = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", ""),
    (r"^(\d{4})(\d\d)(\d\d)[T_](\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6"),
    (r"^(\d+)[/.](\d+)[/.](\d+)", "$1-$2-$3"),
    (r"^(\d{1,2}-\w{1,3})-(\d{2})([\sT_,]|$)", "$1-20$2$3"),
    (r"(\d)[T_](\d)", "$1 $2"),
    (r" (\d\d?)[.-](\d\d)[.-](\d\d)", " $1:$2:$3"),
    (r"(:\d\d),(\d)", "$1.$2"),
    (r"\s*(Z|UTC|GMT)$", ""),
    (r"(:[\d.]+) ?(?:UTC|GMT)?([+-]\d\d(:?\d\d)?)$", "$1$2"),
    (r"^(\w+) +(\d+) ([\d:.]+) (\d{4})$", "$1 $2 $4 $3"),
    (",", ""),
)
_ISO = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"
_OFFSET = r":[\d.]+[+-](0[1-9]|1\d|00:?[1-9])"
_CLOCKS = (
    *(f" {clock}{zone}" for clock in ("%H:%M:%S%.f", "%H:%M") for zone in ("%#z", "")),
    *(" %I:%M:%S%.f %p", " %I:%M %p", ""),
)
_PLAIN_DATES = ("%Y-%m-%d", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def origin_of(times: Floats) -> float:
    """Returns the time from which a table counts: its earliest if they are dates, and else 0."""
    earliest = float(np.nanmin(times))
    return earliest if earliest > CALENDAR else 0.0


def start_of_a_log(first: float, last: float) -> float:
    """Returns the time from which a log counts. Times that begin near 0 stay as they are."""
    return 0.0 if 0 <= first <= (last - first) / 10 else first


def calendar_of(times: np.ndarray) -> str | None:
    """Returns what times without a unit seem to count, if that is not seconds."""
    times = times[~np.isnan(times)]
    if (times > 1e11).any():
        return SINCE_1970
    are_days = len(times) and times.min() > 36_000 and times.max() < 55_000 and (times % 1).any()
    return SPREADSHEET_DAYS if are_days else None


def holds_dates(cells: pl.Series) -> bool:
    """Tells whether a column of times has something other than numbers on most rows."""
    sample = cells.filter(~is_empty(cells))[:200]
    return bool(2 * (is_number(sample) | has_unit(sample)).sum() < len(sample))


def read_dates(sheet: Sheet, columns: Sequence[int], remedy: str = "Correct it.") -> np.ndarray:
    """Returns a row of seconds since 1970 for each column, with NaN for an empty cell."""
    if not columns:
        return np.zeros((0, len(sheet)))
    cells = pl.concat([sheet.column(index) for index in columns])
    filled, text, lines = ~is_empty(cells).to_numpy(), cells, np.tile(sheet.lines, len(columns))
    for pattern, replacement in () if cells.filter(filled).str.contains(_ISO).all() else _RESPELLINGS:
        text = text.str.replace_all(pattern, replacement)
    seconds = _parsed(text, filled, _PLAIN_DATES)
    if (unread := filled & np.isnan(seconds)).any():
        seconds = _in_one_order(sheet, cells, text, seconds, unread)
    for k in np.flatnonzero(filled & np.isnan(seconds))[:1].tolist():
        order = {True: ", with the day first", False: ", with the month first", None: ""}
        raise sheet.document.error(
            f"{cells[k]!r} is no number, and no date such as 2026-03-24 08:00:20"
            f"{order[sheet.document.chosen.get('day_first')]}. {remedy}",
            lines[k],
        )
    if (zoned := text.str.contains(_OFFSET)).any():
        local = filled & ~(zoned | cells.str.contains(r"(Z|UTC|GMT|[+-]00:?00)$")).to_numpy()
        for k in np.flatnonzero(local)[:1].tolist():
            problem = f"{cells[k]!r} has no time zone, but other dates have one. Give all one, or none."
            raise sheet.document.error(problem, lines[k])
    return seconds.reshape(len(columns), len(sheet))


def _in_one_order(
    sheet: Sheet, cells: pl.Series, text: pl.Series, seconds: Floats, unread: np.ndarray
) -> Floats:
    """Fills in dates such as 01/02/2024, by the order that the key gives or that more of them allow."""
    document, day_first = sheet.document, sheet.document.source.day_first
    by_day, by_month = (
        np.where(unread, _parsed(text, unread, [order]), seconds) for order in ("%d-%m-%Y", "%m-%d-%Y")
    )
    if np.array_equal(by_day, by_month, equal_nan=True):
        return by_day
    if day_first is None:
        fail_by_day, fail_by_month = (unread & np.isnan(times) for times in (by_day, by_month))
        gaps = (by_day - by_month)[~np.isnan(by_day - by_month)]
        # Within one day the order changes no duration, unless the rest of the file is yet to come.
        if not (fail_by_day | fail_by_month).any() and (np.ptp(gaps) > 1 or document.source.is_part):
            first = int((unread & (by_day != by_month)).argmax())
            raise document.ambiguity(
                f"{cells[first]!r} could have the day or the month first.",
                sheet.lines[first % len(sheet)],
                {"for the day": {"day_first": True}, "for the month": {"day_first": False}},
            )
        day_first = bool(fail_by_day.sum() <= fail_by_month.sum())
        either = (np.abs(by_day - by_month) > 0).reshape(-1, len(sheet)).any(axis=1)
        if not day_first and (either & ~fail_by_day.reshape(-1, len(sheet)).any(axis=1)).any():
            document.read_differently.append(f"{document.name}: all its columns have the month first")
    document.chosen["day_first"] = day_first
    return by_day if day_first else by_month


def _parsed(text: pl.Series, wanted: np.ndarray, dates: Sequence[str]) -> Floats:
    seconds = np.full(len(text), np.nan)
    for layout in (date + clock for date in dates for clock in _CLOCKS):
        if not (unread := wanted & np.isnan(seconds)).any():
            break
        moments = text.filter(unread).str.to_datetime(layout, strict=False, time_unit="us")
        # A layout that starts with the year would read the 24 of 24-06-2013 as one.
        plausible = (moments.dt.year() >= 1000).fill_null(False).to_numpy()
        seconds[unread] = np.where(plausible, moments.dt.epoch("us").to_numpy() / 1e6, np.nan)
    return seconds


def with_whole_dates(sheet: Sheet) -> Sheet:
    """Joins a date in the first column to a clock in the second, as where spaces separate the cells."""
    if sheet.cells.width < 3 or not sheet.column(0)[-1:].str.contains(r"\d[-/.]\w+[-/.]\d|\w \d{4}$")[0]:
        return sheet
    split = sheet.column(1).str.contains(r"^\d{1,2}:\d{2}(:[\d.,]+)?$")
    if not split[-1]:
        return sheet
    split |= sheet.column(1).str.to_lowercase() == "time"
    joined = [pl.when(split).then(pl.concat_str(pl.nth(0), pl.nth(1), separator=" ")).otherwise(pl.nth(0))]
    joined += [
        pl.when(split).then(pl.nth(k + 1)).otherwise(pl.nth(k)) for k in range(1, sheet.cells.width - 1)
    ]
    cells = sheet.cells.select(column.alias(str(index)) for index, column in enumerate(joined))
    return replace(sheet, cells=cells, widths=sheet.widths - split.to_numpy())
