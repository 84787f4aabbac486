"""Short names for a sweep's keys, values and metrics, as legends and printed tables have room for."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from swaynet.comparison.selection import RULE_KEY
from swaynet.primitives.wording import cell_label

_LONGEST_VALUE = 36


def key_names(keys: Sequence[str]) -> dict[str, str]:
    """Without the table that a key is in, unless two would then be alike."""
    short = {key: _short_key(key) for key in keys}
    uses = Counter(short.values())
    return {key: name if uses[name] == 1 else key for key, name in short.items()}


def shorten_keys(text: str, names: dict[str, str]) -> str:
    for key in sorted(names, key=len, reverse=True):
        text = text.replace(key, names[key])
    return text


def value_names(values: Iterable[Any]) -> dict[Any, str]:
    """Values that differ keep names that differ."""
    short = {value: _short(value) for value in values}
    uses, numbered = Counter(short.values()), enumerate(short.items(), 1)
    return {
        value: name if uses[name] == 1 else f"{name} #{place}" if isinstance(value, str) else repr(value)
        for place, (value, name) in numbered
    }


def metric_name(metric: str) -> str:
    return metric.replace("_", " ").replace("train ", "training ")


def _short_key(key: str) -> str:
    name = re.sub(r"^(network|agents|population|setup)\.", "", re.sub(rf"^{RULE_KEY}\b", "rule", key))
    return name if re.search(r"\.\d", name) else re.sub(r"[._]", " ", name)


def _short(value: Any) -> str:
    name = re.sub(r"^(?:[\w<>]+\.)+(?=\w+\()|\(\)$", "", cell_label(value))
    return name if len(name) <= _LONGEST_VALUE else f"{name[: _LONGEST_VALUE - 1]}…"
