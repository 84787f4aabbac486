"""Numbers and points as they appear in sentences."""

import math
import re
from collections.abc import Iterable, Sequence

from swaynet.primitives.units import unit_for


def number(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return "not finite" if value is not None else "none"
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e7 else f"{value:.{digits}g}"


def moment(time: float, unit: str | None, digits: int = 4) -> str:
    """Returns a text such as "time 214,211", or "2.479 days" if the `unit` of time is known."""
    if unit is None or not math.isfinite(time):
        return f"time {number(time, digits)}"
    name, size = unit_for(time)
    return f"{number(time / size)} {name}"


def duration(time: float, unit: str | None, digits: int = 4) -> str:
    """Returns a text such as "3 units of time", or "3 s" if the `unit` of time is known."""
    return moment(time, unit) if unit else f"{number(time, digits)} units of time"


def rounded(value: float, digits: int = 2) -> float:
    """Rounds to a few significant digits, for a setting that is offered to be typed."""
    return float(f"{value:.{digits}g}")


def point(theta: Iterable[float | None]) -> str:
    values = [math.nan if value is None else float(value) for value in theta]
    if len(values) > 3:
        return f"({', '.join(map(number, values[:3]))} and {len(values) - 3:,} more numbers)"
    listed = ", ".join(map(number, values))
    return listed if len(values) == 1 else f"({listed})"


def percent(share: float) -> str:
    return f"{number(100 * share, 2 if share < 0.1 else 3)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def on_one_line(text: str) -> str:
    """Blanks line breaks and other control characters."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def cut_to(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]], right: bool = False) -> list[str]:
    """Returns a table as lines, never cut to fit. With `right`, columns after the first end flush."""
    lines = [header, *rows] if header else rows
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pad = str.rjust if right else str.ljust
    return ["  ".join([line[0].ljust(widths[0]), *map(pad, line[1:], widths[1:])]).rstrip() for line in lines]


def cell_label(value: object) -> str:
    """Returns a value's text for a table or a legend. A scenario's table of keys loses its punctuation."""
    if isinstance(value, str):
        table = re.fullmatch(r'\{kind = "([\w-]+)", ([^{}\[\]]*)\}', value)
        return f"{table[1]} ({table[2].replace(' =', '')})" if table else value
    if value is None or isinstance(value, bool):
        return "–" if value is None else "yes" if value else "no"
    return (
        f"{value:,}" if isinstance(value, int) else number(value) if isinstance(value, float) else str(value)
    )
