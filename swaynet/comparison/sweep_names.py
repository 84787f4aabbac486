"""Short names for a sweep's keys, values and metrics, as legends and printed tables have room for."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from swaynet.comparison.selection import RULE_KEY, Selection, name_and_parameters
from swaynet.primitives.arguments import refusal
from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.wording import cell_label, cut_to
from swaynet.records.sweep import ARM
from swaynet.scenarios.assignments import spell

_LONGEST_VALUE = 36
Labels = Mapping[Any, str] | None


class ShortNames:
    """What a figure or a table calls a sweep's keys and their values. `labels` replaces any of them."""

    def __init__(self, chosen: Selection, labels: Labels = None) -> None:
        if not isinstance(labels, Mapping | None):
            raise refusal(labels, "labels", 'a dict such as {"dsgd-gd": "DSGD"}')
        self.keys = _key_names(chosen.whole.keys)
        self.values = {key: _value_names(chosen.all_values(key)) for key in self.keys}
        if ARM in self.values:  # the user chose these names
            self.values[ARM] = {name: name for name in self.values[ARM]}
        named: dict[str, list[tuple[dict[Any, str], object]]] = {}
        for names in (self.keys, *self.values.values()):
            for thing, name in names.items():
                for text in {name, spell(thing)}:
                    named.setdefault(text, []).append((names, thing))
        for old, new in (labels or {}).items():
            if spell(old) not in named:
                raise InputError(f"`labels`: nothing is named {spell(old)!r}. {suggest(spell(old), named)}")
            for names, thing in named[spell(old)]:
                names[thing] = str(new)

    def shorten(self, text: str) -> str:
        """Puts these names in place of the keys, and of the values that are tables or objects."""
        short = dict(self.keys)
        for names in self.values.values():
            short |= {cell_label(value): names[value] for value in names if name_and_parameters(value)[0]}
        longs = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)(?:{longs})(?!\w)", lambda long: short[long[0]], text) if short else text


def _key_names(keys: Sequence[str]) -> dict[str, str]:
    """Returns each key's name, without the table that it is in unless two would then be alike."""
    short = {key: _short_key(key) for key in keys}
    uses = Counter(short.values())
    return {key: name if uses[name] == 1 else key for key, name in short.items()}


def _value_names(values: Iterable[object]) -> dict[Any, str]:
    """Returns each value's name. A long one keeps only the parameters that tell it from its like."""
    parts = {value: name_and_parameters(value) for value in values}
    short = {}
    for value, (name, parameters) in parts.items():
        text = re.sub(r"^(?:[\w<>]+\.)+(?=\w+\()|\(\)$", "", cell_label(value))
        if name and (len(text) > _LONGEST_VALUE or "{" in text):
            alike = [others for other, others in parts.values() if other == name]
            telling = [one for one in parameters if not all(one in others for others in alike)]
            text = f"{name} ({', '.join(telling)})" if telling else name
        short[value] = cut_to(text, _LONGEST_VALUE)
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
