"""The names of varied values in a sweep's results, and of its runs."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from swaynet.primitives.code_digest import read_code
from swaynet.records.sweep import ARM
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.plain import describe, storable, to_plain, users_objects
from swaynet.scenarios.populations.base import PopulationSection, UsersData
from swaynet.scenarios.populations.classifier import ClassifierSection

SETUP = "setup."
_LONGEST_LABEL = 120
Label = int | float | str


def labels_of(key: str, values: list[object]) -> list[Label]:
    """Returns each value's label. Objects that read alike but differ get labels that differ."""
    identities = [identity_of(key, value) for value in values]
    alike: dict[Label, dict[object, object]] = defaultdict(dict)
    for (label, code), value in zip(identities, values, strict=True):
        alike[label][code] = value
    labels: dict[object, Label] = {}
    for label, found in alike.items():
        names = [_functions_held(code_in(key, value)) for value in found.values()]
        if len(set(names)) < len(names) or "" in names:
            names = [f"#{place + 1}" for place in range(len(names))]
        for code, name in zip(found, names, strict=True):
            labels[label, code] = label if len(names) == 1 else f"{label} {name}"
    return [labels[identity] for identity in identities]


def identity_of(key: str, value: object) -> tuple[Label, object]:
    """Returns what tells a value from every other: its plain label, and a mark of any code in it."""
    reading = read_code(value) if code_in(key, value) else None
    return _label(key, value), reading and (id(value) if reading.obstacle else reading.digest)


def code_in(key: str, value: object) -> list[object]:
    """Returns the parts of a value that its label does not describe in full."""
    if key == ARM and isinstance(value, dict):
        return [item for inner in value for item in code_in(inner, value[inner])]
    if key.startswith(SETUP):
        return [] if value is None or isinstance(value, int | float | str | np.generic) else [value]
    return users_objects(value) or ([value] if callable(value) else [])


def run_name(labels: Mapping[str, object], seed: int) -> str:
    """Returns a run's name. It depends on the values alone, so it stays when the sweep is extended."""
    return digest([sorted(labels.items()), seed])


def untuned(labels: Mapping[str, object], tuned: Collection[str]) -> str:
    """Returns a name that cells share if they differ only in the `tuned` keys."""
    return run_name({key: label for key, label in labels.items() if key not in tuned}, 0)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


def _label(key: str, value: object) -> Label:
    """Returns a number as itself, and all else as it would be typed. 1 and 1.0 are one value."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < np.inf:
        return value
    text = spell(_described(value) if key.startswith(SETUP) or callable(value) else _as_stored(key, value))
    return text if len(text) <= _LONGEST_LABEL else f"{text[:40]}… {digest(text)[:8]}"


def _as_stored(key: str, value: object) -> object:
    last = key.rsplit(".")[-1]
    if isinstance(value, UsersData):
        return describe(value)
    section = ClassifierSection if last == "test_data" else PopulationSection
    plain = storable({last: to_plain(value, last, Path.cwd(), {}, section)})[last]
    if isinstance(plain, dict) and plain.get("kind") == "custom":
        others = {name: item for name, item in plain.items() if name not in ("kind", "model")}
        name = str(plain.get("model")).removeprefix("__main__.")
        return f"{name} {spell(others)}" if others else name
    return plain


def _described(value: object) -> object:
    """Returns the value as plain data, without an address in memory, which differs between processes."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple | set | frozenset):
        items = [_described(item) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=str)
    if isinstance(value, dict):
        return {str(name): _described(item) for name, item in value.items()}
    if value is None or isinstance(value, int | float | str):
        return value
    text = getattr(value, "__name__", None) or " ".join(str(value).split())
    return describe(value).removeprefix("__main__.") if " at 0x" in text else text


def _functions_held(objects: list[object]) -> str:
    held = [pair for item in objects for pair in getattr(item, "__dict__", {}).items() if callable(pair[1])]
    return ", ".join(f"{name}={getattr(function, '__name__', '')}" for name, function in held)
