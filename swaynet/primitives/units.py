"""Times, sizes and rates with their units, which become seconds, bits, and bits a second."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

_POWERS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_PREFIXES = _POWERS | {f"{letter}i": 1024**power for power, letter in enumerate("kmgt", 1)}
_SECONDS = {
    "ns nsec nano nanosecond": "1e-9",
    "us µs μs usec µsec μsec micro microsecond": "1e-6",
    "ms msec milli millisec millisecond": "1e-3",
    "s sec second": "1",
    "min minute": "60",
    "h hr hrs hour": "3600",
    "d day": "86400",
    "week": "604800",
}
_BY_NAME = {name: Decimal(seconds) for names, seconds in _SECONDS.items() for name in names.split()}
_SIZE = r"(?i:(?P<prefix>[kmgt]i?|))(?P<unit>(?i:bits?|bytes?)|b|B)"
_A_SECOND = "(?i:ps|/s|/sec|/second|(?<=bit))"  # tc and Shadow write a rate as 100mbit
WITH_UNIT = r"^([-+]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?)\s*([A-Za-zµμ][A-Za-zµμ/]*)$"


class Quantity(NamedTuple):
    noun: str
    examples: str

    def factor(self, unit: str) -> Decimal:
        """Returns what one `unit` is in seconds, bits, or bits a second. Raises ValueError with a remedy."""
        folded = unit.casefold()
        if self is TIME:
            if found := _BY_NAME.get(folded) or (len(folded) > 3 and _BY_NAME.get(folded.removesuffix("s"))):
                return found
        elif self is SHARE:
            if folded in ("%", "pct", "percent"):
                return Decimal("0.01")
        elif size := re.fullmatch(_SIZE + (_A_SECOND if self is RATE else ""), unit):
            # People write mbps and MBPS for megabits. Only a B beside a small letter is surely a byte.
            if self is SIZE and unit == folded and size["unit"] == "b" and size["prefix"]:
                raise ValueError(f"{unit!r} could be bits or bytes. Write {unit[:-1].upper()}B or {unit}it.")
            is_bytes = "byte" in folded or (size["unit"] == "B" and not unit.endswith("PS"))
            return Decimal(_PREFIXES[size["prefix"].casefold()] * (8 if is_bytes else 1))
        raise ValueError(f"{unit!r} is no unit of {self.noun}. Use one such as {self.examples}.")

    def parse(self, text: str) -> float | None:
        """Returns the value of a text such as "20ms", or None if it is no number with a unit."""
        found = re.match(WITH_UNIT, text.strip())
        if found is None:
            if re.fullmatch(r"([\d.]+\s*[A-Za-z]+\s*){2,}", text) and self is TIME:
                raise ValueError(f"{text!r} has several units. Give one, as in 90min.")
            return None
        if "," in found[1] or found[1].count(".") > 1:
            self.factor(found[2])
            raise ValueError(f"{text!r} is unclear. Write a decimal point, and no mark for thousands.")
        return (
            float(found[1])
            if abs(Decimal(found[1])) > 1e100
            else float(Decimal(found[1]) * self.factor(found[2]))
        )


TIME = Quantity("time", "ms, s, min, h or days")
SIZE = Quantity("size", "bit, kB, MB or GiB")
RATE = Quantity("rate", "kbps, Mbps or MB/s")
SHARE = Quantity("share", "%")
_SHOWN = {"days": 86_400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


def quantity_of(unit: str) -> Quantity | None:
    """Returns the quantity that a unit measures, if it is known."""
    for quantity in (TIME, RATE, SIZE, SHARE):
        with suppress(ValueError):
            quantity.factor(unit)
            return quantity
    return None


def in_base_units(value: Any) -> Any:
    """Returns the number for a text with a unit of any quantity, and any other value as it is."""
    for quantity in (TIME, SIZE, RATE) if isinstance(value, str) else ():
        with suppress(ValueError):
            if (number := quantity.parse(value)) is not None:
                return number
    return value


def unit_for(seconds: float) -> tuple[str, float]:
    """Returns the largest unit of which a time has one, or above seconds two, and that unit's seconds."""
    fitting = (unit for unit in _SHOWN.items() if abs(seconds) >= unit[1] * (2 if unit[1] > 1 else 1))
    return next(fitting, ("s", 1))
