"""KEY=VALUE, as it is typed on a command line."""

import re
import shlex
import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_SWEEP_RUNS, refuse_above

_RANGE = re.compile(r"(lin|log):([^:]+):([^:]+):(\d+)")
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", re.DOTALL)


def parse_assignment(text: str) -> tuple[str, Any]:
    key, value = _split(text, "KEY=VALUE, such as network.loss=0.1")
    return key, parse_value(key, value)


def parse_label(text: str) -> tuple[str, str]:
    """Reads OLD=NEW. Within its brackets, the old name may hold = too."""
    match = re.fullmatch(r"(\{.*\}\s*|[^=(]+(?:\(.*?\)[^=]*)?)=(.+)", text)
    if match is None:
        raise InputError(f"`labels`: {text!r} is incomplete. Write OLD=NEW, such as dsgd-gd=DSGD.")
    return match[1].strip(), match[2].strip()


def parse_variation(text: str) -> tuple[str, list[Any]]:
    """Reads KEY=V1,V2,…. A value may be a table, a list, or a range: lin:LOW:HIGH:COUNT, or log:…."""
    key, listed = _split(text, "KEY=V1,V2,…, such as network.loss=0,0.1,0.2")
    pieces, depth = [""], 0
    for token in _TOKEN.findall(listed):
        depth += (token in "[{") - (token in "]}")
        if token == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
    values: list[Any] = []
    for piece in filter(None, map(str.strip, pieces)):
        values += _range(key, piece) if piece.startswith(("lin:", "log:")) else [parse_value(key, piece)]
    return key, values


def parse_value(key: str, text: str) -> Any:
    """Returns a TOML value. A bare word is a string, and `none` removes the key."""
    if text.casefold() in ("none", "true", "false"):
        return {"true": True, "false": False}.get(text.casefold())
    if re.fullmatch(r"[-+]?(\.\d+|\d+\.)", text):
        return float(text)
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if not text.startswith(("{", "[")):
            return text
    # A shell strips the quotes from {kind="ring"}, so bare words inside tables are strings too.
    quoted = re.sub(
        r"([=\[,]\s*)(?!true\b|false\b)([A-Za-z_./~][^\s,=\]}\"']*|[\d.]+ ?[A-Za-zµ/]+)(?=\s*[,\]}])",
        r"\1'\2'",
        text,
    )
    try:
        return tomllib.loads(f"value = {quoted}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"{key}: {text!r} is not a TOML value. Write a list as [1, 2] and a table as "
            '{kind = "exponential", mean = 2}, inside quotes for the shell.'
        ) from None


def spell(value: Any) -> str:
    """Returns a value as `parse_value` reads it back, on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_spell_nested(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_spell_nested, value)) + "]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _spell_nested(value: Any) -> str:
    return (
        '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        if isinstance(value, str)
        else spell(value)
    )


def _split(text: str, form: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip() and value.strip()):
        raise InputError(f"{text!r} is incomplete. Write {form}.")
    return key.strip(), value.strip()


def _range(key: str, text: str) -> list[float]:
    match = _RANGE.fullmatch(text)
    try:
        low, high = (float(match[2]), float(match[3])) if match else (np.nan, np.nan)
    except ValueError:
        low = high = np.nan
    if not match or not np.isfinite([low, high]).all() or (match[1] == "log" and min(low, high) <= 0):
        raise InputError(
            f"{key}: {text!r} is not a range. Write lin:0:0.5:6, or log:0.1:10:5 with ends above 0."
        )
    refuse_above(MAX_SWEEP_RUNS, int(match[4]), key, "values", "Use fewer.")
    points = (np.geomspace if match[1] == "log" else np.linspace)(low, high, int(match[4]))
    return [float(f"{point:.12g}") for point in points]  # 0.3, and not 0.30000000000000004


def set_options(changes: Mapping[str, Any]) -> str:
    """Changes as the options that a shell takes for them."""
    return " ".join(f"--set {shlex.quote(f'{key}={spell(value)}')}" for key, value in changes.items())
