"""Checking the arguments of public calls. A NumPy number is a number, and True is not.

Each function takes the value and the name by which a message calls it, and returns a plain Python value.
Every message names an argument as Python does, in backticks: `seeds`, `force=True`, or for a change of the
scenario `record.events="all"`. The command shows those as its flags.
"""

import math
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from swaynet.primitives.errors import InputError, brief, suggest
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.units import TIME

Folder = str | os.PathLike[str]


def as_count(value: object, name: str, least: int = 1, most: int | None = None) -> int:
    """Returns a whole number. 1e5 is how people write a large one."""
    number = _real(value)
    if number is None or number % 1 != 0 or number < least or (most is not None and number > most):
        span = f"of {least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise refusal(value, name, f"a whole number {span}")
    return int(number)


def as_number(
    value: object,
    name: str,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    finite: bool = True,
) -> float:
    real = _real(value)
    number = math.nan if real is None else float(Decimal(real))  # a huge integer becomes infinite
    if not (
        (math.isfinite(number) if finite else not math.isnan(number))
        and (least is None or number >= least)
        and (above is None or number > above)
        and (most is None or number <= most)
    ):
        bounds = {"of at least": least, "above": above, "of at most": most}
        span = " and ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
        noun = "a finite number" if finite else "a number"
        raise refusal(value, name, f"{noun} {span}".strip())
    return number


def as_time(value: object, name: str, **bounds: Any) -> float:
    """Returns a time, which may be a text with a unit, as `as_number` does."""
    with suppress(ValueError):
        value = float(value) if isinstance(value, str) else value
    try:
        seconds = TIME.parse(value) if isinstance(value, str) else None
    except ValueError as error:
        raise InputError(f"{marked(name)}: {error}") from None
    return as_number(value if seconds is None else seconds, name, **bounds)


def as_span(value: object, name: str) -> tuple[float, float | None]:
    """Returns a start and an end, from a pair or from a text such as "2min:". Either may be left out."""
    ends = value.split(":") if isinstance(value, str) else list(value) if isinstance(value, Iterable) else []
    if len(ends) != 2:
        raise refusal(
            value, name, "a start and an end, of which either may be left out, as in 60:120 or 2min:"
        )
    start, end = (None if str(one).strip() in ("", "None", "inf") else one for one in ends)
    first = as_time(0 if start is None else start, name, least=0, most=MAX_TIME)
    return first, None if end is None else as_time(end, name, above=first, most=MAX_TIME)


def as_choice(value: object, name: str, choices: tuple[str, ...]) -> str:
    """Returns one of some words, in any letter case."""
    word = str(value).strip().casefold().replace("_", "-")
    for choice in choices:
        if choice.replace("_", "-") == word:
            return choice
    raise InputError(f"{marked(name)}: {value!r} is not known. {suggest(word, choices)}")


def as_path(value: object, name: str) -> Path:
    """Returns a path, with a leading ~ as the home folder."""
    if not isinstance(value, str | bytes | os.PathLike) or "\0" in os.fsdecode(value):
        raise refusal(value, name, "a path")
    return Path(os.path.expanduser(os.fsdecode(value)))  # noqa: PTH111 (it leaves an unknown ~name alone)


def as_function(value: Any, name: str) -> Callable[..., Any] | None:
    if value is not None and not callable(value):
        raise refusal(value, name, "a function")
    return value


def in_python_types(value: Any) -> Any:
    """Returns a copy with lists for arrays and tuples, and plain numbers for NumPy's."""
    if isinstance(value, dict):
        return {key: in_python_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [in_python_types(item) for item in value]
    if not hasattr(value, "tolist"):
        return value
    if getattr(getattr(value, "dtype", None), "kind", None) == "f":
        return value.astype(float).tolist()  # a long double has no Python type
    return value.tolist()


def refusal(value: object, name: str, wanted: str) -> InputError:
    plain = value.tolist() if hasattr(value, "tolist") else value
    return InputError(f"{marked(name)}: got {brief(plain)}. Give {wanted}.")


def marked(name: str) -> str:
    """Returns an argument's name in backticks, and a dotted key or a phrase as it is."""
    return f"`{name}`" if name.isidentifier() else name


def _real(value: Any) -> float | None:
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return None
    return int(value) if isinstance(value, Integral) else float(value)
