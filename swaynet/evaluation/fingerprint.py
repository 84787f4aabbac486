"""Tells whether a sweep in a folder was made from the same scenario, files and code."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from swaynet.evaluation.branches import ARGUMENTS_BY_STORED_KEY
from swaynet.evaluation.grid import Grid
from swaynet.evaluation.labels import Label, code_in, digest, labels_of
from swaynet.primitives.code_digest import CodeDigest, read_code
from swaynet.primitives.errors import InputError
from swaynet.records.sweep import ARM
from swaynet.records.upgrade import has_digests
from swaynet.scenarios.assignments import parse_value
from swaynet.scenarios.plain import flattened, storable, users_objects
from swaynet.scenarios.scenario import Scenario
from swaynet.scenarios.upgrade import means_the_same

_INCIDENTAL = ("name", "inputs", "format_version")
Marker = Mapping[str, Any]


def fingerprint(settings: Mapping[str, Any], inputs: Mapping[str, str]) -> dict[str, Any]:
    """Returns what must stay the same for runs to belong together. A file counts by its content."""

    def by_content(value: object) -> object:
        if isinstance(value, list):
            return digest(value)
        return inputs.get(value, value) if isinstance(value, str) else value

    flat = flattened(storable(dict(settings)))
    return {key: by_content(value) for key, value in flat.items() if key.split(".")[0] not in _INCIDENTAL}


def changed_settings(old: Marker, new: Marker, stored: Mapping[str, Any] | None) -> list[str]:
    """Returns the keys and files that differ. Keys newer than the `stored` scenario take their defaults."""
    before, inputs = old["fingerprint"], old["inputs"]
    if before != new["fingerprint"] and stored is not None and fingerprint(stored, inputs) == before:
        try:
            before = fingerprint(Scenario(dict(stored)).to_dict(), inputs)
        except InputError:
            return ["scenario.toml"]
    now = new["fingerprint"]
    changed = sorted(key for key in before.keys() | now.keys() if before.get(key) != now.get(key))
    if old["format_version"] < 4:
        changed = [key for key in changed if not means_the_same(key, before.get(key), now.get(key))]
    changed = [ARGUMENTS_BY_STORED_KEY.get(key, key) for key in changed]
    return changed + [path for path, sha256 in inputs.items() if new["inputs"].get(path, sha256) != sha256]


def changed_grid(old: Marker, new: Marker) -> list[str]:
    """Returns what makes the cells of two sweeps unlike. An arm that only one has may vary any keys."""
    before, now = (
        {request["values"].get(ARM, [None])[0]: set(request["values"]) for request in marker["requests"]}
        for marker in (old, new)
    )
    if (None in before) != (None in now) or any(before.get(arm, keys) != keys for arm, keys in now.items()):
        return [f"the varied keys ({', '.join(old['keys']) or 'none'})"]
    return [f"the arm {name!r}" for name, arm in new["arms"].items() if old["arms"].get(name, arm) != arm]


def code_readings(grid: Grid) -> dict[str, CodeDigest]:
    """Returns digests of the user's code, by the part that it plays. A varied class has one of its own."""
    setup = grid.baseline.setup
    parts: dict[str, object] = {} if setup is None else {"setup": setup}
    parts |= {
        key.removesuffix(".model"): value
        for key, value in flattened(grid.baseline.scenario.to_dict()).items()
        if code_in(key, value)
    }
    classes: dict[str, dict[str, type]] = defaultdict(dict)
    for key, values in grid.values.items():
        parts |= {
            _part(key, label): value
            for label, value in zip(grid.labels[key], values, strict=True)
            if code_in(key, value)
        }
        for kind in {type(item) for item in users_objects(values)}:
            classes[f"the class {kind.__qualname__}"][read_code(kind).digest] = kind
    parts |= {name: frozenset(kinds.values()) for name, kinds in classes.items()}
    return {name: read_code(part) for name, part in parts.items()}


def with_stored_labels(grid: Grid, old: Marker) -> Grid:
    """Returns the grid with the labels that its objects have in the folder, whatever else is given now."""
    digests, labels = old["code"], dict(grid.labels)
    for key, values in grid.values.items():
        earlier = {digests.get(_part(key, label)): label for label in _labels(old, key)}
        adopted = [
            earlier.get(read_code(value).digest, label) if key != ARM and code_in(key, value) else label
            for label, value in zip(labels[key], values, strict=True)
        ]
        labels[key] = adopted if len(set(adopted)) == len(set(labels[key])) else labels[key]
    return replace(grid, labels=labels)


def grid_of_cell(grid: Grid, labels: Mapping[str, Label], marker: Marker) -> Grid | None:
    """Returns the grid of one stored cell. None if it has a value that neither `grid` nor its label gives."""
    values = {}
    try:
        # In the grid's order, since a key may lie within another.
        for key in (key for key in dict.fromkeys([*grid.labels, *labels]) if key in labels):
            label = labels[key]
            known = dict(zip(grid.labels.get(key, ()), grid.values.get(key, ()), strict=True))
            if label not in known and key != ARM and _part(key, label) not in marker["code"]:
                value = parse_value(key, label) if isinstance(label, str) else label
                known = {labels_of(key, [value])[0]: value}
            if label not in known:
                return None
            values[key] = [known[label]]
        named, part = {key: [labels[key]] for key in values}, {key: [0] for key in values}
        return Grid(grid.baseline, values, named, grid.seeds, [part]).validated()
    except InputError:
        return None


def changed_code(old: Marker, readings: Mapping[str, CodeDigest]) -> tuple[list[str], str | None]:
    """Returns the parts that differ, and why nothing can be said of one, if that is so."""
    stored = old["code"]
    varied = {_part(key, label) for key in old["keys"] for label in _labels(old, key)}
    if not has_digests(old) and (stored or varied & readings.keys()):
        return [], "the release that stored it kept no record of what your code closes over or reads"
    for name, reading in readings.items():
        if name in stored and (reading.obstacle or stored[name] is None):
            return [], f"{name} cannot be compared: {reading.obstacle or 'it could not be read when it ran'}"
    changed = [
        name for name, reading in readings.items() if stored.get(name, reading.digest) != reading.digest
    ]
    if ("setup" in stored) != ("setup" in readings):
        changed.append("setup")
    return changed, None


def _part(key: str, label: Label) -> str:
    return f"{key} = {label}"


def _labels(marker: Marker, key: str) -> list[Label]:
    return [label for request in marker["requests"] for label in request["values"].get(key, ())]
