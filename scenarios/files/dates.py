"""Dates and times of day as people and spreadsheets write them."""

import numpy as np
import polars as pl

from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.sheet import Sheet

_CLOCKS = (" %H:%M:%S%.f%#z", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_PLAIN_DATES = ("%Y-%m-%d", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def seconds(sheet: Sheet, cells: pl.Series) -> Floats:
    """Since 1970, and NaN for a cell that is no date."""
    day_first = sheet.document.source.day_first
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
            raise sheet.document.error(
                f"{cells[row]!r} could have the day or the month first. "
                "Set network.schedule.day_first to true or false.",
                sheet.lines[row],
            )
        day_first = bool(unread_by_day <= unread_by_month)
    if not np.array_equal(by_day, by_month, equal_nan=True):
        sheet.document.chosen["day_first"] = day_first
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
